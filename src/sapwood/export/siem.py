"""Rules as Splunk, ES|QL and Kusto queries, which pySigma's own backends write."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from sapwood.base.errors import InputError, require_choice
from sapwood.base.output import PathLike
from sapwood.base.words import option
from sapwood.export.backends import BACKENDS, backend_fault, name_fault
from sapwood.export.cautions import refuse_faults, warn
from sapwood.export.sigma import case_notes, document
from sapwood.export.sigma_searches import searches
from sapwood.read.files import explaining_os_errors
from sapwood.rules.condition import Condition, lower
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet

if TYPE_CHECKING:
    from sigma.processing.pipeline import ProcessingPipeline

_CLASSES = {
    "splunk": ("splunk", "SplunkBackend"),
    "esql": ("elasticsearch", "ESQLBackend"),
    "kusto": ("kusto", "KustoBackend"),
}
# ES|QL minds case. The strings that Sapwood looks for are in lower case already.
_ESQL_IGNORING_CASE = {
    "startswith_expression": "starts_with(to_lower({field}), {value})",
    "endswith_expression": "ends_with(to_lower({field}), {value})",
    "wildcard_match_expression": "to_lower({field}) like {value}",
}


def to_query(
    saved: PlainRuleSet,
    name: str,
    pipeline: PathLike | None = None,
    logsource: dict[str, str] | None = None,
) -> str:
    """One query for each rule, with a blank line between. The pipeline is pySigma's YAML."""
    require_choice("The query language", name, BACKENDS)
    backend = _backend_class(name)(None if pipeline is None else _read_pipeline(Path(pipeline)))
    if name == "esql":
        vars(backend).update(_ESQL_IGNORING_CASE)

    def check(condition: Condition) -> None:
        test = lower(condition)
        searches(test)
        if fault := backend_fault(name, test):
            raise InputError(fault)
        # A name counts as the pipeline leaves it.
        for field in _converted(backend, PlainRule([condition]), logsource)[1]:
            if fault := name_fault(name, field):
                raise InputError(f"{fault}, unless {option('pipeline')} maps it to a plain name")

    refuse_faults([rule.conditions for rule in saved.rules], name, check)
    warn(() if name == "esql" else case_notes(saved))  # its equality minds case, as rules do
    return "\n\n".join(_converted(backend, rule, logsource)[0] for rule in saved.rules)


def _backend_class(name: str) -> Any:
    module, backend = _CLASSES[name]
    try:
        return getattr(import_module(f"sigma.backends.{module}"), backend)
    except ImportError as error:
        raise InputError(
            f"Queries for {name} need the extra `siem`. "
            "In Sapwood's folder, run pip install '.[siem]'."
        ) from error


def _read_pipeline(path: Path) -> "ProcessingPipeline":
    from sigma.processing.pipeline import ProcessingPipeline

    with explaining_os_errors(path):
        content = path.expanduser().read_bytes()
    with _explaining(f"{path.name} is not a pySigma pipeline"):
        return ProcessingPipeline.from_yaml(content.decode("utf-8-sig"), source_path=str(path))


def _converted(
    backend: Any, rule: PlainRule, logsource: dict[str, str] | None
) -> tuple[str, list[str]]:
    """The query, and the fields that it tests."""
    from sigma.collection import SigmaCollection

    kusto = type(backend).__name__ == "KustoBackend"
    # Kusto has no null text, and its backend would put a list of numbers in quotes.
    numbers = any(c.kind != "text" for c in rule.conditions)
    backend.convert_or_as_in = not (kusto and numbers)
    parsed = SigmaCollection.from_dicts([document(rule, logsource, by_exists=kusto)])
    with _explaining("pySigma could not convert it"):
        converted = backend.convert(parsed)
    detections = parsed.rules[0].detection.detections.values()  # type: ignore[union-attr]
    # A pipeline's finalizer makes one text of the list of queries.
    query = converted if isinstance(converted, str) else "\n".join(map(str, converted))
    return query, [field for detection in detections for field in _fields(detection)]


def _fields(detection: Any) -> Iterator[str]:
    for item in detection.detection_items:
        if hasattr(item, "detection_items"):
            yield from _fields(item)
        elif item.field:
            yield item.field


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    # pySigma lets Python's own errors through where the YAML has the wrong shape.
    try:
        yield
    except (ValueError, TypeError, AttributeError, KeyError, yaml.YAMLError) as error:
        raise InputError(f"{failure}: {' '.join(str(error).split()).rstrip('.')}.") from error
