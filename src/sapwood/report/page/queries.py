"""One rule in every language that it can be exported to, with what each export has to say."""

from importlib.util import find_spec
from typing import NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.notes import worded
from sapwood.export.backends import BACKENDS
from sapwood.export.dialects import DIALECTS
from sapwood.export.exporting import export
from sapwood.rules.condition import window_of
from sapwood.rules.rule_set import PlainRuleSet

_TABLE = "events"  # for the reader to replace, where a rule's SQL must be a whole query


class Query(NamedTuple):
    text: str | None  # None where the export refuses
    messages: list[str]


def queries_for(saved: PlainRuleSet, number: int) -> dict[str, Query]:
    """The SIEM languages are there only with the extra `siem`."""
    targets = [*DIALECTS, "sigma", *(BACKENDS if find_spec("sigma") else ())]
    return {target: _query(saved, target, number) for target in targets}


def _query(saved: PlainRuleSet, target: str, number: int) -> Query:
    rule, allow = saved.rules[number - 1], saved.origin.is_allow_list
    table = _TABLE if target in DIALECTS and any(map(window_of, rule.conditions)) else None
    try:
        text, notes = export(
            [rule],
            target,
            table=table,
            allow=allow,
            taken=saved.origin.names_taken,
            first_number=number,
        )
    except InputError as error:
        return Query(None, [str(error)])
    return Query(text, list(worded(notes)))
