"""A bound on a count or a mean as a Sigma correlation."""

import math
from datetime import timedelta
from typing import Any

from sapwood.export.sigma_searches import SIGNS, UnsupportedError, field_key, require_plain
from sapwood.rules.condition import Condition, fields_read, lower, window_of
from sapwood.rules.tree import Compare, Field, IsMissing, Predicate
from sapwood.rules.window import Statistic, Window, span_text

_TYPES = {
    Statistic.COUNT: "event_count",
    Statistic.DISTINCT: "value_count",
    Statistic.MEAN: "value_avg",
}


def correlation(condition: Condition, window: Window) -> dict[str, Any]:
    """All of the `correlation` section but the rule whose events it counts."""
    if window.statistic not in _TYPES or not window.span:
        raise UnsupportedError(f"has no {window.statistic}, only count, distinct and mean")
    test = lower(condition)
    if not (isinstance(test, Compare) and isinstance(limit := test.limit, int | float)):
        raise UnsupportedError(f"has no {window.statistic} but in a bound")
    if window.span % timedelta(seconds=1):
        raise UnsupportedError("has only windows of whole seconds")
    if window.statistic.is_count or limit % 1 == 0:
        limit = math.ceil(limit) if test.sign in (">=", "<") else math.floor(limit)
    if window.of and window.statistic.takes_number:
        require_plain(window.of)
    bound = {SIGNS[test.sign]: limit, **({"field": field_key(window.of)} if window.of else {})}
    return {
        "type": _TYPES[window.statistic],
        "group-by": [field_key(window.per)] if window.per else [],  # Sigma 2.1 requires it
        "timespan": span_text(window.span),
        "condition": bound,
    }


def counted_events(window: Window) -> list[Predicate]:
    """The tests that pick the rows of a window. Sigma needs at least one."""
    fields = [window.per] if window.per else []
    if window.of and (window.of.column.missing or not fields):  # a code would count as a value
        fields.append(window.of)
    return [IsMissing(field, negated=True) for field in fields or [window.time]]


def event_tests(condition: Condition) -> list[Predicate]:
    """What the condition's Sigma rules test of single events."""
    window = window_of(condition)
    return counted_events(window) if window else [lower(condition)]


def siem_fields(condition: Condition) -> list[Field]:
    """Those that the export names. A correlation goes by the SIEM's own time of each event."""
    fields = fields_read(condition)
    return (fields[:-1] or fields) if window_of(condition) else fields
