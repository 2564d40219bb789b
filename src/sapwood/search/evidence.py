"""Whether a rule and each of its conditions pay for themselves.

Evidence is a log-likelihood ratio, and a condition's length is the logarithm of the number of
others that could have stood in its place. Both are in nats. On random labels, the best of all
those others would have about as much evidence as it has length.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools
from sapwood.features.feature import Tie, spreads
from sapwood.kernels.jit import to_bools
from sapwood.search.bounds import independent
from sapwood.search.families import family_of
from sapwood.search.grid import Grid
from sapwood.search.layout import UNUSED, GridCondition, Records, Totals
from sapwood.search.tuning import TUNING
from sapwood.stats.evidence import evidence_between


class GridRule(NamedTuple):
    """One rule on the grid, as a draft has it."""

    conditions: Records
    named: Bools
    passes: Bits

    @property
    def used(self) -> dict[int, GridCondition]:
        """Its conditions, by slot."""
        conditions = enumerate(map(GridCondition._make, self.conditions.tolist()))
        return {slot: c for slot, c in conditions if c.feature != UNUSED}

    @property
    def features(self) -> list[int]:
        return [feature for feature in self.conditions["feature"].tolist() if feature != UNUSED]

    @property
    def rows(self) -> Bits:
        rows: Bits = np.bitwise_and.reduce(self.passes)
        return rows

    def open_dates(self, grid: Grid) -> list[int]:
        """The dates in which it has no upper bound, and so would match every future row."""
        last, ends = grid.arrays[0].last, dict[int, list[int]]()
        for c in self.used.values():
            if c.feature < len(last) and grid.features[c.feature].tied_to == Tie.DATES:
                ends.setdefault(c.feature, []).append(c.high)
        return [feature for feature, highs in ends.items() if min(highs) == last[feature]]

    def shifted(self, first: int, by: int) -> "GridRule":
        """For a grid in which so many features have been put before this one."""
        conditions = self.conditions.copy()
        conditions["feature"][conditions["feature"] >= first] += by
        return self._replace(conditions=conditions)

    def only(self, features: set[int]) -> "GridRule":
        """Keep the conditions on these features."""
        others = (slot for slot, c in self.used.items() if c.feature not in features)
        return reduce(GridRule.without, others, self)

    def without(self, slot: int) -> "GridRule":
        conditions, passes = self.conditions.copy(), self.passes.copy()
        conditions[slot], passes[slot] = GridCondition(), ~np.uint64(0)
        return GridRule(conditions, self.named, passes)


class Surplus(NamedTuple):
    """Evidence less length."""

    rule: float  # against the other open rows
    conditions: dict[int, float]  # by slot, against the rows that it alone cuts off


def surplus(rule: GridRule, open_rows: Bits, grid: Grid) -> Surplus:
    """What a rule and each of its conditions have to spare, among the open rows."""
    used, features, rows = rule.used, rule.features, rule.rows
    failed = ~rule.passes[list(used)]
    failed_twice = np.bitwise_or.reduce(failed[1:] & np.bitwise_or.accumulate(failed)[:-1])
    sets = np.concatenate([[rows, ~rows], failed & ~failed_twice]) & open_rows
    inside, outside, *cut_off = grid.sums(sets)
    # Two bounds on one feature can fence in any row, so they pay for every place they might be.
    lengths = [
        length(c, inside.units if features.count(c.feature) == 1 else math.inf, grid)
        for c in used.values()
    ]
    of_each = grid.dependence[features]
    rivals = zip([outside, *cut_off], [of_each.min(), *of_each], strict=True)
    whole, *each = _evidence([_two_by_two(inside, *rival, grid.spared) for rival in rivals])
    spare = {slot: each[at] - lengths[at] for at, slot in enumerate(used)}
    return Surplus(whole - sum(lengths), spare)


def crosses_a_gap(rule: GridRule, grid: Grid) -> bool:
    """Its anomalies lie a standard deviation beyond all normal rows, which counts cannot show."""
    values = grid.values[[feature for feature in rule.features if feature < len(grid.numbers)]]
    odd, normal = values[:, to_bools(rule.rows, len(grid.odd)) & grid.odd], values[:, ~grid.odd]
    spread = spreads(normal)
    above = odd.min(axis=1) - spread > np.fmax.reduce(normal, axis=1)
    return bool(np.any(above | (odd.max(axis=1) + spread < np.fmin.reduce(normal, axis=1))))


def length(condition: GridCondition, anomalies: float, grid: Grid) -> float:
    """The description length of a condition, in a rule that has so many anomalies."""
    feature, first_list = condition.feature, len(grid.numbers)
    of_feature = family_of(grid.features[feature]).length_among(len(grid.features))
    if feature >= first_list:
        choices = grid.lists[feature - first_list].choices
        return math.log(2) + of_feature + _log_choose(choices, condition.items)
    # A threshold is only worth placing at one of the rule's anomalies.
    bins = grid.arrays[0].last[feature]
    whole = of_feature + math.log(2 * max(min(anomalies, bins / 2), 1))
    is_relevant = grid.has_synthetic_rows and grid.relevant[feature]
    return TUNING.relevant_length * whole if is_relevant else whole


def evidence(inside: Totals, outside: Totals, dependence: float, spared: float = 0.0) -> float:
    """That the rows inside are anomalies at a higher rate than those outside."""
    return _evidence([_two_by_two(inside, outside, dependence, spared)])[0]


def _two_by_two(
    inside: Totals, outside: Totals, dependence: float, spared: float
) -> tuple[list[float], list[float]]:
    """The independent anomalies on each side, and the normal rows."""
    sides = (inside, outside)
    odd = [independent(side.anomalies, side.units, dependence) for side in sides]
    # A normal row may stand for many, but is no more evidence for that. The odds ratio stays.
    stands_for = max((s.normal / s.sampled_normal for s in sides if s.normal), default=1)
    design_effect = inside.anomalies / odd[0] if odd[0] else 1.0
    odd[1] = min(odd[1], outside.anomalies / design_effect)
    odd[0] = max(odd[0] - spared * dependence, 0.0)
    return odd, [side.normal / stands_for / design_effect for side in sides]


def _evidence(tables: Sequence[tuple[list[float], list[float]]]) -> list[float]:
    """Half of each table's G statistic, or 0 unless its first side has the higher rate."""
    odd, normal = np.array(tables).transpose(1, 2, 0)
    rows = odd + normal
    evidence: list[float] = evidence_between(odd[0], rows[0], odd[1], rows[1]).clip(0).tolist()
    return evidence


def _log_choose(count: int, chosen: int) -> float:
    rest = max(count - chosen, 0)
    return math.lgamma(rest + chosen + 1) - math.lgamma(chosen + 1) - math.lgamma(rest + 1)
