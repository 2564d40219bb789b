"""Rules as Splunk, ES|QL and Kusto queries, which pySigma's backends write."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from sapwood.base.errors import InputError
from sapwood.base.output import PathLike
from sapwood.base.words import UNPRINTABLE, option
from sapwood.export.backends import BACKENDS, name_fault, query_fault
from sapwood.export.cautions import Export, Numbered, caution_lines, each_condition, refuse_faults
from sapwood.export.correlations import siem_fields
from sapwood.export.siem_names import siem_name
from sapwood.export.siem_notes import bucket_notes, case_notes, field_notes
from sapwood.export.sigma_documents import LogSource, document_groups
from sapwood.read.files import explaining_os_errors
from sapwood.rules.condition import Condition, windows_of
from sapwood.rules.rule import PlainRule

if TYPE_CHECKING:
    from sigma.processing.pipeline import ProcessingPipeline

    from sapwood.export.queries.mended import MendedBackend


def export_queries(
    rules: Numbered,
    name: str,
    table: str | None,
    pipeline: PathLike | None,
    logsource: LogSource,
    *,
    allow: bool = False,
) -> Export:
    """One query for each rule, with a blank line between. The pipeline is pySigma's YAML.

    To `allow`, it is one query, for the events that no rule matches.
    """
    backend = _backend_class(name)(None if pipeline is None else _read_pipeline(Path(pipeline)))
    if table is not None and (not table or UNPRINTABLE.search(table)):
        raise InputError(f"{option('table')} takes the name of an index or table; got {table!r}.")
    backend.table = table
    backend.fields = {siem_name(f): f for _, c in each_condition(rules) for f in siem_fields(c)}
    refuse_faults(rules, name, lambda condition: query_fault(name, condition))
    groups = document_groups(list(rules.values()), logsource, name, allow=allow)
    with _explaining("pySigma could not convert it"):
        queries = [
            backend.query(group, is_filtered=_is_filtered(rule))
            for group, rule in zip(groups, rules.values(), strict=False)
        ]
    covered = [rules] if allow else [{number: rule} for number, rule in rules.items()]
    queries = [
        backend.commented(q, caution_lines(r)) for q, r in zip(queries, covered, strict=False)
    ]
    _refuse_names(rules, name, backend.written)
    notes = [*bucket_notes(rules, name, BACKENDS[name].title), *field_notes(rules, backend.written)]
    notes += backend.notes()
    # In the others, equality minds case, as it does in rules.
    return Export("\n\n".join(queries), [*notes, *(case_notes(rules) if name == "splunk" else ())])


def _is_filtered(rule: PlainRule) -> bool:
    return any(window.where for window in windows_of(*rule.conditions))


def _refuse_names(rules: Numbered, backend: str, written: set[str]) -> None:
    """A name counts as the pipeline leaves it."""
    faults = {name: fault for name in sorted(written) if (fault := name_fault(backend, name))}

    def unmapped_fault(condition: Condition) -> str | None:
        found = next(filter(None, (faults.get(siem_name(f)) for f in siem_fields(condition))), None)
        return found and f"{found}; map it to a plain name with {option('pipeline')}"

    refuse_faults(rules, backend, unmapped_fault)
    if fault := next(iter(faults.values()), None):
        raise InputError(f"The pipeline gives a name that cannot be used: {fault}.")


def _backend_class(name: str) -> type["MendedBackend"]:
    try:
        backend: type[MendedBackend] = import_module(f"sapwood.export.queries.{name}").BACKEND
    except ImportError as error:
        raise InputError(
            f"Queries for {name} need the extra `siem`. "
            "In Sapwood's folder, run pip install '.[siem]'."
        ) from error
    return backend


def _read_pipeline(path: Path) -> "ProcessingPipeline":
    from sigma.processing.pipeline import ProcessingPipeline

    with explaining_os_errors(path):
        content = path.expanduser().read_bytes()
    with _explaining(f"{path.name} is not a pySigma pipeline"):
        return ProcessingPipeline.from_yaml(content.decode("utf-8-sig"), source_path=str(path))


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    # pySigma lets Python's own errors through where the YAML has the wrong shape.
    try:
        yield
    except (ValueError, TypeError, AttributeError, KeyError, yaml.YAMLError) as error:
        raise InputError(f"{failure}: {' '.join(str(error).split()).rstrip('.')}.") from error
