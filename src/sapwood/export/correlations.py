"""A bound on a count or a mean as a Sigma correlation."""

import math
from datetime import timedelta
from typing import Any

from sapwood.export.sigma_searches import SIGNS, UnsupportedError, field_key, require_plain
from sapwood.rules.condition import Condition, fields_read, lower, window_of, windows_of
from sapwood.rules.rule import PlainRule
from sapwood.rules.tree import Compare, Field, IsMissing, Predicate
from sapwood.rules.window import Window, span_text


def correlation(condition: Condition, window: Window) -> dict[str, Any]:
    """All of the `correlation` section but the rule whose events it counts."""
    if not window.statistic.sigma_type or not window.span:
        raise UnsupportedError(f"has no {window.statistic}, only count, distinct and mean")
    test = lower(condition)
    if not (isinstance(test, Compare) and isinstance(limit := test.limit, int | float)):
        raise UnsupportedError(f"has no {window.statistic} but in a bound")
    if window.where and not _needs_an_event(test.sign, limit):
        raise UnsupportedError(
            "sees only the events that pass a filter, so it takes only a lower bound above 0"
        )
    if window.span % timedelta(seconds=1):
        raise UnsupportedError("has only windows of whole seconds")
    if window.statistic.is_count or limit % 1 == 0:
        limit = math.ceil(limit) if test.sign in (">=", "<") else math.floor(limit)
    if window.of and window.statistic.takes_number:
        require_plain(window.of)
    bound = {SIGNS[test.sign]: limit, **({"field": field_key(window.of)} if window.of else {})}
    return {
        "type": window.statistic.sigma_type,
        "group-by": [field_key(window.per)] if window.per else [],  # Sigma 2.1 requires it
        "timespan": span_text(window.span),
        "condition": bound,
    }


def _needs_an_event(sign: str, limit: float) -> bool:
    """Whether a count of 0 fails the bound, and larger ones pass it."""
    return (sign == ">" and limit >= 0) or (sign == ">=" and limit > 0)


def counted_events(window: Window) -> list[Predicate]:
    """The tests that pick the rows of a window, beside its filter. Sigma needs at least one."""
    fields = [window.per] if window.per else []
    is_empty = not (fields or window.where)
    if window.of and (window.of.column.missing or is_empty):  # a code would count as a value
        fields.append(window.of)
    elif is_empty:
        fields.append(window.time)
    return [IsMissing(field, negated=True) for field in fields]


def event_conditions(condition: Condition) -> tuple[Condition, ...]:
    """What it asks of single events: itself or, if it looks at earlier rows, its filter."""
    window = window_of(condition)
    return window.where if window else (condition,)


def event_tests(condition: Condition) -> list[Predicate]:
    """What the condition's Sigma rules test of single events."""
    window = window_of(condition)
    return [*(counted_events(window) if window else ()), *map(lower, event_conditions(condition))]


def own_conditions(rule: PlainRule) -> list[Condition]:
    """What the event that alerts must be, beside what any correlation asks of it.

    A lone correlation alerts on an event that it counts, so its filter need not be said twice.
    """
    plain = [condition for condition in rule.conditions if not window_of(condition)]
    windows = windows_of(*rule.conditions)
    return [] if len(windows) == 1 and set(plain) <= set(windows[0].where) else plain


def counts_of_others(rule: PlainRule) -> list[Window]:
    """The rule's filtered terms that need not count the event which alerts."""
    windows = windows_of(*rule.conditions)
    return [window for window in windows if not set(window.where) <= set(rule.conditions)]


def is_chain(rule: PlainRule) -> bool:
    """Whether it takes a correlation of correlations."""
    counts = len(windows_of(*rule.conditions))
    return counts > 1 or (counts == 1 and bool(own_conditions(rule)))


def siem_fields(condition: Condition) -> list[Field]:
    """Those that the export names. A correlation goes by the SIEM's own time of each event."""
    fields = fields_read(condition)
    return (fields[:-1] or fields) if window_of(condition) else fields
