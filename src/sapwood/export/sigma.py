"""Rules as Sigma detections."""

import uuid
from collections.abc import Iterator
from typing import Any

import yaml

from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.words import UNPRINTABLE, percent, shorten
from sapwood.export.backends import is_plain_name, sigma_doubt
from sapwood.export.cautions import refuse_faults, warn
from sapwood.export.sigma_searches import searches
from sapwood.rules.condition import lower
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.tests import Membership

_ID_SPACE = uuid.uuid5(uuid.NAMESPACE_OID, "sapwood")

MAY_CHANGE = NoteKind(
    Severity.WARNING,
    "Rule {number} ({condition}) may select other rows once converted: {cause}. "
    "To find only rules that keep their meaning, search with {--target}.",
)
IGNORES_CASE = NoteKind(
    Severity.WARNING,
    "Rule {number} ({condition}) may select other rows: this export ignores case, "
    "and {columns} has values that differ only by case.",
)
KUSTO_NAMES = NoteKind(
    Severity.WARNING,
    "Rule {numbers}: pySigma's Kusto backend would read {columns} as text, not as a field. "
    "For Kusto, map such names with a pipeline.",
)


def to_sigma(saved: PlainRuleSet, logsource: dict[str, str] | None) -> str:
    conditions = [rule.conditions for rule in saved.rules]
    refuse_faults(conditions, "sigma", lambda condition: searches(lower(condition)))
    warn([*_doubts(saved), *case_notes(saved), *_name_notes(saved)])
    return "---\n".join(_as_yaml(document(rule, logsource)) for rule in saved.rules)


def document(
    rule: PlainRule, logsource: dict[str, str] | None, *, by_exists: bool = False
) -> dict[str, Any]:
    named, terms = {}, []
    for number, condition in enumerate(rule.conditions, 1):
        found = searches(lower(condition), by_exists=by_exists)
        for name, some in zip((f"selection_{number}", f"filter_{number}"), found, strict=True):
            if some:
                named[name] = some if some[1:] else some[0]
                terms.append(name if some is found.wanted else f"not {name}")
    description = f"Rows where {rule}."
    if rule.stats:
        description += (
            f" It matched {rule.stats.matched:,} rows, {percent(rule.stats.precision)} anomalous."
        )
    return {
        "title": shorten(str(rule), 200),
        "id": str(uuid.uuid5(_ID_SPACE, repr(named))),
        "status": "experimental",
        "description": description,
        "logsource": dict(logsource or {"category": "application"}),
        "detection": named | {"condition": " and ".join(terms)},
        "level": "medium",
    }


def case_notes(saved: PlainRuleSet) -> Iterator[Note]:
    for number, rule in enumerate(saved.rules, 1):
        for condition in rule.conditions:
            exact = condition.op in Membership.ops or condition.kind == "list"
            name = condition.columns[0]
            if exact and condition.term == "column" and name in saved.origin.cased:
                yield IGNORES_CASE(name, number=number, condition=str(condition))


def _doubts(saved: PlainRuleSet) -> Iterator[Note]:
    for number, rule in enumerate(saved.rules, 1):
        for condition in rule.conditions:
            if cause := sigma_doubt(lower(condition)):
                yield MAY_CHANGE(
                    number=number, condition=str(condition), cause=cause, target="sigma"
                )


def _name_notes(saved: PlainRuleSet) -> Iterator[Note]:
    """One note for all the rules, since a log's names are mostly alike."""
    names = [[name for name in rule.columns if not is_plain_name(name)] for rule in saved.rules]
    if numbers := [str(number) for number, some in enumerate(names, 1) if some]:
        distinct = dict.fromkeys(name for some in names for name in some)
        yield KUSTO_NAMES(*distinct, numbers=", rule ".join(numbers))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, _: object) -> bool:
        return True

    def analyze_scalar(self, scalar: str) -> Any:
        # Unless escaped, U+0085 is a line break to YAML, and others act on a terminal.
        self.allow_unicode = not UNPRINTABLE.search(scalar)
        return super().analyze_scalar(scalar)


def _as_yaml(content: dict[str, Any]) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, width=1000)
