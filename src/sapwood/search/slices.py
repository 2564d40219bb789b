"""Keeps a slice whole where it fails more often than the other rows, but not always.

A slice is the rows with one value in each of a few columns. The F score would leave out any part of
it whose rate is under half the score, however far above the usual rate that part still is. So a
condition that splits a slice needs more than its price: it must also add to the rule's evidence.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits
from sapwood.kernels.jit import to_bools
from sapwood.rules.rule import PlainRule
from sapwood.search.evidence import GridRule
from sapwood.search.grid import Grid
from sapwood.search.layout import NONE_OF
from sapwood.search.objective import Objective
from sapwood.search.tuning import TUNING
from sapwood.stats.evidence import evidence_between

_NEARLY_ALWAYS = 0.9  # rules this precise describe anomalies, not a rate


class Excess(NamedTuple):
    """A slice's anomalies beyond those that it would have at the other rows' rate."""

    rate: float
    others_rate: float
    anomalies: float
    share: float  # of all the anomalies


def whole_slice(rule: GridRule, open_rows: Bits, objective: Objective) -> GridRule:
    """Drop the conditions that only split a slice. Any other rule comes back as it is."""
    grid, tested = objective.grid, set(rule.features)
    if not all(map(grid.has_levels, tested)):
        return rule
    fixed = [feature for feature in sorted(tested) if _has_one_value(rule.only({feature}), grid)]
    # A caller who weighs precision above recall asks less of a condition that gives precision.
    share = min(TUNING.slice_share / min(objective.tilt, 1), 2)

    def merit(rule: GridRule) -> float:
        """Each value that a rule names must bring its share of the evidence."""
        values = sum(min(max(c.items, 1) + (c.form == NONE_OF), 2) for c in rule.used.values())
        return float(_evidence(rule, open_rows, grid) * share**values)

    sizes = range(1, min(len(fixed) + 1, len(tested)))
    slices = [rule.only(set(kept)) for size in sizes for kept in combinations(fixed, size)]
    return max([rule, *(each for each in slices if _is_a_minority(each, grid))], key=merit)


def excess_of(rule: PlainRule) -> Excess | None:
    """From the counts of a rule that is a slice, and that fails more often but not always."""
    stats = rule.stats
    is_slice = all(c.op == "in" and c.term == "column" and not c.value[1:] for c in rule.conditions)
    if not (is_slice and stats and stats.lift > 1 and stats.precision < _NEARLY_ALWAYS):
        return None
    others = (stats.total_anomalies - stats.anomalies) / (stats.total_rows - stats.matched)
    excess = stats.anomalies - others * stats.matched
    return Excess(stats.precision, others, excess, excess / stats.total_anomalies)


def _has_one_value(rule: GridRule, grid: Grid) -> bool:
    """Test whether nearly all the rows that a condition keeps have the same value."""
    feature, first_list = rule.features[0], len(grid.numbers)
    values = grid.values[feature] if feature < first_list else grid.listed[feature - first_list]
    _, counts = np.unique(values[to_bools(rule.rows, len(grid.odd))], return_counts=True)
    return bool(counts.max() >= _NEARLY_ALWAYS * counts.sum())


def _is_a_minority(rule: GridRule, grid: Grid) -> bool:
    """Most of a table is no slice of it."""
    return bool(2 * grid.weights[to_bools(rule.rows, len(grid.odd))].sum() < grid.weights.sum())


def _evidence(rule: GridRule, open_rows: Bits, grid: Grid) -> float:
    """Measure how well two rates, one inside the rule and one outside, fit the open rows."""
    inside, outside = grid.sums(np.array([rule.rows, ~rule.rows]) & open_rows)
    rows, other_rows = inside.hits + inside.alarms, outside.hits + outside.alarms
    return float(evidence_between(inside.hits, rows, outside.hits, other_rows))
