"""Rules in any of the languages that they can be exported to."""

from collections.abc import Sequence

from sapwood.base.errors import InputError, require_choice
from sapwood.base.output import PathLike
from sapwood.base.words import option
from sapwood.export.backends import BACKENDS
from sapwood.export.cautions import Export
from sapwood.export.dialects import DIALECTS
from sapwood.export.siem import export_queries
from sapwood.export.sigma import export_sigma
from sapwood.export.sql import export_sql
from sapwood.export.targets import TARGETS
from sapwood.rules.rule import PlainRule


def export(
    rules: Sequence[PlainRule],
    target: str,
    *,
    table: str | None = None,
    pipeline: PathLike | None = None,
    logsource: dict[str, str] | None = None,
    allow: bool = False,
    first_number: int = 1,
) -> Export:
    """The text, with notes on what may change. What cannot be said raises an `InputError`.

    `allow` says that the rules are an allow-list, so that a SIEM must drop what they match.
    """
    require_choice("The target", target, TARGETS)
    if logsource and target in DIALECTS:
        raise InputError(f"{option('logsource')} is for sigma, splunk, esql and kusto.")
    if pipeline and target not in BACKENDS:
        raise InputError(f"{option('pipeline')} is for splunk, esql and kusto.")
    numbered = dict(enumerate(rules, first_number))
    if target in DIALECTS:
        return export_sql(numbered, target, table)
    if target in BACKENDS:
        return export_queries(numbered, target, table, pipeline, logsource, allow=allow)
    if table:
        raise InputError(f"Sigma names no table. Give {option('logsource')} instead.")
    return export_sigma(numbered, logsource, allow=allow)
