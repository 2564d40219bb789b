"""PlacedRule rules as a reader wants them: in order, and with nothing that could be left out."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.rules.condition import Condition, tested_columns, window_of
from sapwood.rules.rule import PlainRule
from sapwood.summary.grid import Grid
from sapwood.summary.thresholds import PlacedRule
from sapwood.summary.tuning import TUNING


def tidy(rules: Sequence[PlacedRule], grid: Grid) -> list[PlainRule]:
    """Each next rule adds the most anomalies. Those that may not recur come last."""
    odd = grid.odd & grid.real
    hits = {tidied(rule, grid): rule.rows[odd] for rule in rules}
    while pair := next((pair for pair in combinations(hits, 2) if _united(*pair, grid)), None):
        hits[_united(*pair, grid) or pair[0]] = hits.pop(pair[0]) | hits.pop(pair[1])
    ties = {(c.term, tested_columns(c), c.op) for rule in rules for c in rule.tied}
    tied = {
        rule
        for rule in hits
        if any((c.term, tested_columns(c), c.op) in ties for c in rule.conditions)
    }
    for rule in sorted(hits, key=lambda rule: (rule not in tied, np.count_nonzero(hits[rule]))):
        matched = hits[rule]
        others = [
            hits[other] for other in hits if other != rule and (rule in tied or other not in tied)
        ]
        together = np.any([np.zeros_like(matched), *others], axis=0)
        rivals = [together] if rule in tied else others
        added = np.count_nonzero(matched & ~together)
        is_slight = rule in tied or added < TUNING.worthwhile_share * len(matched)
        is_absorbed = added and any(rows[matched].mean() >= TUNING.absorbed for rows in rivals)
        if not added or (is_slight and is_absorbed):
            del hits[rule]
    ordered, uncovered = [], np.ones(odd.sum(), dtype=bool)
    while hits:
        ordered.append(
            max(hits, key=lambda r: (r not in tied, np.count_nonzero(hits[r] & uncovered)))
        )
        uncovered &= ~hits.pop(ordered[-1])
    return ordered


def tidied(rule: PlacedRule, grid: Grid) -> PlainRule:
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


def _united(one: PlainRule, other: PlainRule, grid: Grid) -> PlainRule | None:
    """One rule for two that differ only in what one list names."""
    only_one, only_other = (
        set(a.conditions) - set(b.conditions) for a, b in ((one, other), (other, one))
    )
    if not len(only_one) == len(only_other) == 1:
        return None
    (mine,), (theirs,) = only_one, only_other
    lists = (tested_columns(mine), mine.op) in {
        (each.feature.names, each.op) for each in grid.lists
    }
    if not lists or (mine.term, tested_columns(mine), mine.op) != (
        theirs.term,
        tested_columns(theirs),
        theirs.op,
    ):
        return None
    both = replace(mine, value=(*mine.value, *theirs.value))
    return PlainRule(both if condition == mine else condition for condition in one.conditions)
