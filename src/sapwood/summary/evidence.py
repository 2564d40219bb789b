"""Whether a rule and each of its conditions pay for themselves.

Evidence is a log-likelihood ratio, and a condition's length is the logarithm of the number of
others that could have stood in its place. Both are in nats. On random labels, the best of all
those others would have about as much evidence as it has length.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.features.feature import spreads
from sapwood.kernels.jit import to_bools
from sapwood.summary.bounds import FEATURE, FORM, LOW, NONE_OF, RANGE, UNUSED
from sapwood.summary.grid import ANOMALIES, NORMAL, SAMPLED_NORMAL, UNITS, Grid

RELEVANT = 0.6
PAIR_TERMS = 3


class GridRule(NamedTuple):
    """One rule on the grid, as a draft has it."""

    bounds: Ints
    named: Bools
    passes: Bits

    @property
    def slots(self) -> list[int]:
        return [slot for slot, at in enumerate(self.bounds[:, FEATURE].tolist()) if at != UNUSED]

    @property
    def rows(self) -> Bits:
        rows: Bits = np.bitwise_and.reduce(self.passes)
        return rows

    def is_tied(self, slot: int, grid: Grid) -> bool:
        feature, form, _, high = self.bounds[slot].tolist()
        return bool(grid.features[feature].tied_to) and not (form == NONE_OF and high)

    def may_not_recur(self, grid: Grid) -> bool:
        return any(self.is_tied(slot, grid) for slot in self.slots)

    def shifted(self, first: int, by: int) -> "GridRule":
        """For a grid in which so many features have been put before this one."""
        bounds = self.bounds.copy()
        bounds[bounds[:, FEATURE] >= first, FEATURE] += by
        return self._replace(bounds=bounds)

    def without(self, slot: int) -> "GridRule":
        bounds, passes = self.bounds.copy(), self.passes.copy()
        bounds[slot], passes[slot] = UNUSED, ~np.uint64(0)
        return GridRule(bounds, self.named, passes)


class Surplus(NamedTuple):
    """Evidence less length."""

    rule: float  # against the other open rows
    conditions: dict[int, float]  # by slot, against the rows that it alone cuts off


def surplus(rule: GridRule, open_rows: Bits, grid: Grid) -> Surplus:
    slots, rows = rule.slots, rule.rows
    failed = ~rule.passes[slots]
    twice = np.bitwise_or.reduce(failed[1:] & np.bitwise_or.accumulate(failed)[:-1])
    sets = np.concatenate([[rows, ~rows], failed & ~twice]) & open_rows
    inside, outside, *cut_off = grid.sums(sets).tolist()
    features = rule.bounds[slots, FEATURE].tolist()
    dependence = grid.dependence[features].tolist()
    # Two bounds on one feature can fence in any row, so they pay for every place they might be.
    places = [inside[UNITS] if features.count(own) == 1 else math.inf for own in features]
    lengths = [length(rule.bounds[slot], places[at], grid) for at, slot in enumerate(slots)]
    each = {
        slot: evidence(inside, cut_off[at], dependence[at], grid.spared) - lengths[at]
        for at, slot in enumerate(slots)
    }
    return Surplus(
        evidence(inside, outside, min(dependence, default=0), grid.spared) - sum(lengths),
        each,
    )


def crosses_a_gap(rule: GridRule, grid: Grid) -> bool:
    """Its anomalies lie a standard deviation beyond all normal rows, which counts cannot show."""
    inside = to_bools(rule.rows, len(grid.odd)) & grid.odd
    features = rule.bounds[rule.slots, FEATURE]
    values = grid.values[features[features < len(grid.numbers)]]
    own, normal = values[:, inside], values[:, ~grid.odd]
    spread = spreads(normal)
    above = own.min(axis=1) - spread > np.fmax.reduce(normal, axis=1)
    return bool(np.any(above | (own.max(axis=1) + spread < np.fmin.reduce(normal, axis=1))))


def length(bound: Ints, anomalies: float, grid: Grid) -> float:
    feature, count = bound[FEATURE], len(grid.numbers)
    features = math.log(len(grid.dependence))
    if feature >= count:
        named = 0 if bound[FORM] == RANGE else bound[LOW]
        return math.log(2) + features + _log_choose(grid.lists[feature - count].choices, named)
    if grid.numbers[feature].feature.is_pair:
        features = 2 * features + math.log(PAIR_TERMS / 2)
    # A threshold is only worth placing at one of the rule's anomalies.
    bins = grid.arrays[0].last[feature]
    whole = features + math.log(2 * max(min(anomalies, bins / 2), 1))
    return RELEVANT * whole if grid.has_copies and grid.relevant[feature] else whole


def evidence(
    inside: Sequence[float], outside: Sequence[float], dependence: float, spared: float = 0.0
) -> float:
    """That rows with these counts are anomalies at a higher rate than the others are."""
    cells = (inside, outside)
    odd = [independent(cell[ANOMALIES], cell[UNITS], dependence) for cell in cells]
    # A normal row may stand for many, but is no more evidence for that. The odds ratio stays.
    stands_for = max((c[NORMAL] / c[SAMPLED_NORMAL] for c in cells if c[NORMAL]), default=1)
    design_effect = inside[ANOMALIES] / odd[0] if odd[0] else 1.0
    normal = [cell[NORMAL] / stands_for / design_effect for cell in cells]
    odd[0] -= spared * dependence
    if odd[0] * normal[1] <= odd[1] * normal[0]:
        return 0.0
    return sum(map(_log_likelihood, odd, normal)) - _log_likelihood(sum(odd), sum(normal))


def independent(rows: float, units: float, dependence: float | Floats) -> float:
    """How many independent rows these are worth, by Kish's design effect."""
    return rows / (1 + (rows / units - 1) * dependence) if units else 0.0 * dependence  # type: ignore[return-value]


def _log_likelihood(odd: float, normal: float) -> float:
    return sum(count * math.log(count / (odd + normal)) for count in (odd, normal) if count > 0)


def _log_choose(count: int, chosen: int) -> float:
    rest = max(count - chosen, 0)
    return math.lgamma(rest + chosen + 1) - math.lgamma(chosen + 1) - math.lgamma(rest + 1)
