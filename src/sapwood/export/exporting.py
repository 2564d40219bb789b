"""Rules in any of the languages that they can be exported to."""

from collections.abc import Sequence
from dataclasses import replace

from sapwood.base.errors import InputError, require_choice
from sapwood.base.output import PathLike
from sapwood.base.words import option
from sapwood.export.backends import BACKENDS
from sapwood.export.cautions import Export, Numbered
from sapwood.export.dialects import DIALECTS
from sapwood.export.siem import export_queries
from sapwood.export.sigma import export_sigma
from sapwood.export.sql import export_sql
from sapwood.export.targets import TARGETS, ignores_case
from sapwood.export.unsettled import require_exportable
from sapwood.rules.condition import Condition, on_window, window_of
from sapwood.rules.rule import PlainRule, export_facts_of


def export(
    rules: Sequence[PlainRule],
    target: str,
    *,
    table: str | None = None,
    pipeline: PathLike | None = None,
    logsource: dict[str, str] | None = None,
    allow: bool = False,
    taken: Sequence[str] = (),
    first_number: int = 1,
) -> Export:
    """The text, with notes on what may change. What cannot be said raises an `InputError`.

    `allow` says that the rules are an allow-list, so that a SIEM must drop what they match.
    `taken` has the names that SQL must not give its result.
    """
    require_choice("The target", target, TARGETS)
    if logsource and target in DIALECTS:
        raise InputError(f"{option('logsource')} is for sigma, splunk, esql and kusto.")
    if pipeline and target not in BACKENDS:
        raise InputError(f"{option('pipeline')} is for splunk, esql and kusto.")
    require_exportable(rules, to_sql=target in DIALECTS)
    numbered = dict(enumerate(rules, first_number))
    if target in DIALECTS:
        return export_sql(numbered, target, table, taken)
    numbered = {number: _for_a_siem(rule) for number, rule in numbered.items()}
    if allow and ignores_case(target):
        _refuse_cased(numbered, target)
    if target in BACKENDS:
        return export_queries(numbered, target, table, pipeline, logsource, allow=allow)
    if table:
        raise InputError(f"Sigma names no table. Give {option('logsource')} instead.")
    return export_sigma(numbered, logsource, allow=allow)


def _for_a_siem(rule: PlainRule) -> PlainRule:
    """To a SIEM, spaces around cells that the rule does not match make no difference."""
    unpadded = export_facts_of(rule).unpadded

    def trimmed(condition: Condition) -> Condition:
        if (window := window_of(condition)) and window.where:
            window = replace(window, where=tuple(map(trimmed, window.where)))
            return on_window(window, condition.op, condition.value)
        if condition.columns and condition.columns[0] in unpadded:
            sources = [replace(source, padded=False) for source in condition.sources]
            return replace(condition, sources=tuple(sources))
        return condition

    return replace(rule, conditions=tuple(map(trimmed, rule.conditions)))


def _refuse_cased(rules: Numbered, target: str) -> None:
    for number, rule in rules.items():
        if cased := export_facts_of(rule).cased:
            raise InputError(
                f"Cannot export rule {number}: {target} ignores case, so it would also hide true "
                f"anomalies whose {cased[0]!r} differs only by case. Find the list again with "
                f"{option('target', target)}."
            )
