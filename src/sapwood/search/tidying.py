"""Placed rules as a reader wants them: in order, and with nothing that could be left out."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.rules.condition import Condition, tested_columns, window_of
from sapwood.rules.rule import PlainRule
from sapwood.search.grid import Grid
from sapwood.search.items import is_list_of, is_test_of
from sapwood.search.space import SearchSpace
from sapwood.search.thresholds import PlacedRule

_FEW_ROWS = 30  # anomalies

Hits = dict[PlainRule, Bools]  # the anomalies that each rule matches


def tidy(rules: Sequence[PlacedRule], grid: Grid, space: SearchSpace) -> list[PlainRule]:
    """Put the rules in order: each next one adds the most anomalies, and tied ones come last."""
    odd = grid.odd & grid.real
    hits = _with_lists_united({tidied(rule, grid): rule.rows[odd] for rule in rules}, grid)
    # Synthetic rows, or the placing of thresholds, can leave a rule with only false alarms to add.
    for rule in sorted(hits, key=lambda rule: np.count_nonzero(hits[rule])):
        if np.all(np.sum(list(hits.values()), axis=0)[hits[rule]] > 1):
            del hits[rule]
    hits = {_anchored(rule, rows, grid, space): rows for rule, rows in hits.items()}
    ordered, uncovered = [], np.ones(odd.sum(), dtype=bool)

    def rank(rule: PlainRule) -> tuple[bool, int]:
        return not grid.tied_features(rule), int(np.sum(hits[rule] & uncovered))

    while hits:
        ordered.append(max(hits, key=rank))
        uncovered &= ~hits.pop(ordered[-1])
    return ordered


def _anchored(rule: PlainRule, hits: Bools, grid: Grid, space: SearchSpace) -> PlainRule:
    """Name the event type of a rule that rests on few rows, if they all have the same.

    So few rows cannot show which other events the rule would match by accident.
    """
    tested = tested_columns(*rule.conditions)
    has_room = sum(map(len, map(tested_columns, rule.conditions))) < space.options["max_conditions"]
    if hits.sum() >= _FEW_ROWS or space.event_type in tested or not has_room:
        return rule
    for itemized, values in zip(grid.lists, grid.listed, strict=True):
        if itemized.feature.names == (space.event_type,) and not itemized.feature.op:
            types = np.unique(values[grid.odd & grid.real][hits])
            if len(types) == 1 and (named := itemized.held_by(types)) is not None:
                return PlainRule([itemized.condition(named, negated=False), *rule.conditions])
    return rule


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
    conditions = list(passes)
    for one, other in pairwise(passes):
        joint = _joined(one, other, passes[one] & passes[other], grid)
        if joint and one in conditions:
            conditions = [joint if c == one else c for c in conditions if c != other]
    return PlainRule(sorted(conditions, key=_place_in_rule))


def _place_in_rule(condition: Condition) -> tuple[bool, bool, tuple[str, ...], bool]:
    """Categories and words come first, then numbers, then terms over earlier rows; each by name."""
    is_named = condition.term == "column" and condition.kind in ("text", "boolean", "list")
    is_negated = condition.op.startswith("not")
    return bool(window_of(condition)), not is_named, tested_columns(condition), is_negated


def _joined(one: Condition, other: Condition, rows: Bools, grid: Grid) -> Condition | None:
    """Say in one condition what two say, if that can be. `rows` are the real rows that pass."""
    if (one.term, tested_columns(one)) != (other.term, tested_columns(other)):
        return None
    if one.op == other.op and one.op.startswith("not"):
        return replace(one, value=(*one.value, *other.value))
    if (one.op, other.op) == (">=", "<="):
        at = next(at for at, feature in enumerate(grid.features) if is_test_of(one, feature))
        number, between = grid.numbers[at], np.unique(grid.values[at, grid.real][rows])
        # A narrow range around one value of many may hold others in new rows, and so stays.
        is_level = one.value == other.value or grid.has_levels(at)
        if len(between) == 1 and is_level and not number.is_time:
            return replace(one, op="in", value=(number.decode(between[0]),))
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
