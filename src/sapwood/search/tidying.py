"""Placed rules as a reader wants them: in order, and with nothing that could be left out."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.rules.condition import Condition, tested_columns, window_of
from sapwood.rules.rule import PlainRule
from sapwood.search.grid import Grid
from sapwood.search.items import is_list_of
from sapwood.search.kinds import split_by_kind
from sapwood.search.thresholds import PlacedRule
from sapwood.search.tuning import TUNING

Hits = dict[PlainRule, Bools]  # the anomalies that each rule matches


def tidy(rules: Sequence[PlacedRule], grid: Grid, most: int) -> list[PlainRule]:
    """Each next rule adds the most anomalies. Those that may not recur come last.

    Unlike kinds get a rule each, for as long as there are at most so many rules.
    """
    odd = grid.odd & grid.real
    general, tied = Hits(), Hits()
    for rule in rules:
        (tied if rule.tied else general)[tidied(rule, grid)] = rule.rows[odd]
    general, tied = _with_lists_united(general, grid), _with_lists_united(tied, grid)
    for hits in (tied, general):
        for plain in sorted(hits, key=lambda plain: np.count_nonzero(hits[plain])):
            others = [rows for other, rows in (general | hits).items() if other != plain]
            if _is_needless(hits[plain], others, is_tied=hits is tied):
                del hits[plain]
    anomalies = grid.take(np.flatnonzero(odd))
    for plain in sorted(general, key=lambda plain: -np.count_nonzero(general[plain])):
        rows = general.pop(plain)
        general |= split_by_kind(plain, rows, anomalies, most - len(general) - len(tied))
    ordered, uncovered = [], np.ones(odd.sum(), dtype=bool)
    for hits in (general, tied):
        while hits:
            ordered.append(max(hits, key=lambda plain: np.count_nonzero(hits[plain] & uncovered)))
            uncovered &= ~hits.pop(ordered[-1])
    return ordered


def _is_needless(matched: Bools, others: list[Bools], *, is_tied: bool) -> bool:
    """Whether the other rules match all of a rule's anomalies, or as good as all."""
    covered = np.any([np.zeros_like(matched), *others], axis=0)
    added = np.count_nonzero(matched & ~covered)
    if not added:
        return True
    if is_tied:
        return bool(covered[matched].mean() >= TUNING.absorbed)
    is_slight = bool(added < TUNING.worthwhile_share * len(matched))
    return is_slight and any(rows[matched].mean() >= TUNING.absorbed for rows in others)


def tidied(rule: PlacedRule, grid: Grid) -> PlainRule:
    """The rule without the conditions that cut off no row, and the others in a reader's order."""
    passes: dict[Condition, Bools] = {c: rows[grid.real] for c, rows in rule.passes.items()}
    matched = rule.rows[grid.real]
    for condition in list(passes):
        others = [rows for other, rows in passes.items() if other != condition]
        # No row shows the need for the end of a range of dates, which keeps out the future.
        starts = (c for c in passes if c in rule.tied and c.op[0] == ">")
        is_end = condition.op[0] == "<" and any(c.columns == condition.columns for c in starts)
        if others and not is_end and np.array_equal(np.all(others, axis=0), matched):
            del passes[condition]
    conditions: list[Condition] = []
    for condition in passes:
        joint = _joined(conditions[-1], condition) if conditions else None
        conditions[len(conditions) - bool(joint) :] = [joint or condition]
    return PlainRule(sorted(conditions, key=_place_in_rule))


def _place_in_rule(condition: Condition) -> tuple[bool, bool, tuple[str, ...], bool]:
    """Categories and words come first, then numbers, then terms over earlier rows; each by name."""
    is_named = condition.term == "column" and condition.kind in ("text", "boolean", "list")
    is_negated = condition.op.startswith("not")
    return bool(window_of(condition)), not is_named, tested_columns(condition), is_negated


def _joined(one: Condition, other: Condition) -> Condition | None:
    """One condition that says what the two do."""
    if (one.term, tested_columns(one)) != (other.term, tested_columns(other)):
        return None
    is_moment = one.kind == "time" and one.term == "column"
    if (one.op, other.op) == (">=", "<=") and one.value == other.value and not is_moment:
        return replace(one, op="in", value=(one.value,))
    if one.op == other.op and one.op.startswith("not"):
        return replace(one, value=(*one.value, *other.value))
    return None


def _with_lists_united(hits: Hits, grid: Grid) -> Hits:
    for one, other in combinations(hits, 2):
        if both := _united(one, other, grid):
            rest = {rule: rows for rule, rows in hits.items() if rule not in (one, other)}
            return _with_lists_united(rest | {both: hits[one] | hits[other]}, grid)
    return hits


def _united(one: PlainRule, other: PlainRule, grid: Grid) -> PlainRule | None:
    """One rule for two that differ only in what one list names."""
    differences = [set(a.conditions) - set(b.conditions) for a, b in ((one, other), (other, one))]
    if list(map(len, differences)) != [1, 1]:
        return None
    (first,), (second,) = differences
    features = (itemized.feature for itemized in grid.lists)
    is_one_list = any(is_list_of(first, f) and is_list_of(second, f) for f in features)
    if not is_one_list or first.op.startswith("not") or second.op.startswith("not"):
        return None
    both = replace(first, value=(*first.value, *second.value))
    return PlainRule(both if condition == first else condition for condition in one.conditions)
