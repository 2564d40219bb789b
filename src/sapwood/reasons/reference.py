"""A sample of the normal rows, in order by each feature, and where other rows fall among them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.features.feature import spreads
from sapwood.kernels.index import Side
from sapwood.kernels.jit import kernel
from sapwood.reasons.tuning import TUNING

NOBODY = -1  # in the place of a normal row to leave out
FAR = 1e6  # in spreads: for infinity, and for any step away from a constant

Ranks: TypeAlias = NDArray[np.int32]


class PlacedRows(NamedTuple):
    """Rows to be explained. Each array is [row, feature]."""

    values: Floats
    first: Ints  # the sample's equal values are those from this rank
    last: Ints  # up to this one
    exact: Bools  # a category or a gap, to which nothing is nearer than anything else
    alone: Bools  # no other row of the sample has the value, and no normal row the category
    unusable: Bools  # a value that no rule may name, such as a secret or the lack of a word
    left_out: Ints  # [row]: its place in the sample if it is one of those rows, or NOBODY

    def take(self, rows: Ints) -> "PlacedRows":
        return PlacedRows._make(part[rows] for part in self)

    @property
    def in_sample(self) -> Bools:
        """[row, 1]: whether the row is in the sample, and so counts among its own equals."""
        return np.asarray(self.left_out[:, None] != NOBODY)


class Reference:
    def __init__(
        self,
        values: Floats,
        totals: Mapping[int, Ints],
        rows: int,
        optional: Sequence[int] = (),
        whole: Sequence[int] = (),
    ) -> None:
        """`values` is [feature, row]. `totals` counts each category in all the normal `rows`.

        No rule may say that one of the `optional` features is missing. The `whole` ones have no
        fractions.
        """
        self.whole = np.isin(np.arange(len(values)), whole)
        self._optional = np.isin(np.arange(len(values)), optional)
        self.values, self.size, self._totals = values, values.shape[1], totals
        self.categorical = categorical = np.isin(np.arange(len(values)), list(totals))
        self.order = np.argsort(values, axis=1, kind="stable").astype(np.int32)  # missing last
        self.ordered = np.take_along_axis(values, self.order, axis=1)
        self.present = np.count_nonzero(~np.isnan(values), axis=1)
        finite = np.isfinite(values)
        least = values.min(axis=1, where=finite, initial=np.inf)
        varies = least < values.max(axis=1, where=finite, initial=-np.inf)
        self.mean = (values / np.maximum(finite.sum(axis=1), 1)[:, None]).sum(axis=1, where=finite)
        self.mean = np.where(varies | np.isinf(least), self.mean, least)
        self.spread = np.where(varies, spreads(values), 0.0)
        # A heavy tail sets the spread, and by that spread 100 bytes would lie next to 2,000.
        self._heavy = np.flatnonzero((least >= 0) & (self.spread > self.mean) & ~categorical)
        heavy = values[self._heavy]
        self._log_shift = heavy.min(axis=1, where=heavy > 0, initial=np.inf)
        self._log_spread = spreads(np.log(heavy.clip(0) + self._log_shift[:, None]))
        # Categories seen once estimate how often a normal row brings a new one (Good and Turing).
        once, once_here = np.ones((2, len(values)))
        for feature, counts in totals.items():
            once[feature] += np.sum(counts == 1)
            once_here[feature] += np.sum(np.unique(values[feature], return_counts=True)[1] == 1)
        self.commonest = np.count_nonzero(values == 0, axis=1)  # the rows of the first category
        self.new_share = once / (rows + 1)
        self.new_category = _as_distance(self.new_share)
        self.other_category = _as_distance(once_here / (self.size + 1))
        self.new_gap = _as_distance((self.size - self.present + 1) / (self.size + 1))

    def place(
        self, rows: Floats, left_out: Ints | None = None, secret: Bools | bool = False
    ) -> PlacedRows:
        first, last = np.empty((2, *rows.shape), dtype=np.int64)
        _rank(self.ordered, self.present, rows := np.array(rows, order="C"), first, last)
        left_out = np.full(len(rows), NOBODY) if left_out is None else left_out
        alone = last - first == (left_out != NOBODY)[:, None]
        for feature, counts in self._totals.items():
            known = np.flatnonzero(rows[:, feature] >= 0)
            alone[known, feature] &= counts[rows[known, feature].astype(int)] == (
                left_out[known] != NOBODY
            )
        exact = np.isnan(rows) | self.categorical
        unusable = (np.isnan(rows) & self._optional) | secret
        return PlacedRows(rows, first, last, exact, alone & ~unusable, unusable, left_out)

    def quantiles(self, rows: PlacedRows) -> Floats:
        """[row, feature]: the share of the sample below each value, with half of its equals."""
        return np.asarray((rows.first + rows.last) / (2 * self.size))

    def at_ranks(self, ranks: Ints) -> Floats:
        """[row, feature]: the values at these ranks, or at the nearest that have one."""
        last = np.maximum(self.present - 1, 0)
        values: Floats = self.ordered[np.arange(len(last)), ranks.clip(0, last)]
        return values

    def loosened(self, side: Side) -> tuple[float, float]:
        """The values that a side meets below and above once it has grown by its slack, or NaN."""
        feature, low, high = side
        ordered = np.r_[np.nan, self.ordered[feature, : self.present[feature]], np.nan]
        first, last = ordered[1:-1].searchsorted(low), ordered[1:-1].searchsorted(high, "right")
        if first == last:  # the sample cannot say how near the next of all the normal rows is
            return math.nan, math.nan
        slack = int((last - first) * TUNING.slack)
        below, above = ordered.take([first - slack, last + 1 + slack], mode="clip")
        return below, above

    def scaled(self, rows: Floats) -> Floats:
        """[row, feature]: the distance from the mean, in spreads."""
        with np.errstate(all="ignore"):
            scores = np.where(rows == self.mean, 0, (rows - self.mean) / self.spread)
        return scores.clip(-FAR, FAR)

    def logarithms(self, rows: Floats) -> Floats:
        """The same on a logarithmic scale, for features with a heavy tail. Others are 0."""
        logs = np.zeros(rows.shape)
        shifted = rows[:, self._heavy].clip(0) + self._log_shift
        logs[:, self._heavy] = np.nan_to_num(np.log(shifted) / self._log_spread, posinf=FAR)
        return logs

    def widening(self, rows: PlacedRows) -> Floats:
        """How many times wider each spread is for having the row in the sample.

        Its distances are multiplied by this, so that it is measured as a new row would be.
        """
        if not rows.in_sample.any():
            return np.ones(rows.values.shape)
        others = np.maximum(self.present - 1, 1)
        scores = np.where(rows.exact | np.isinf(rows.values), 0, self.scaled(rows.values))
        left = (1 - scores**2 / others) * (others + 1) / others
        return np.where(rows.in_sample, 1 / np.sqrt(left.clip(FAR**-2)), 1)


@kernel
def _rank(ordered: Floats, present: Ints, rows: Floats, first: Ints, last: Ints) -> None:
    """As `searchsorted` from the left and the right, for thousands of features in one call."""
    for feature in range(len(ordered)):
        values = ordered[feature]
        for row in range(len(rows)):
            value, low, left = rows[row, feature], 0, present[feature]
            while left:
                half = left >> 1
                low += (left - half) * (values[low + half] < value)
                left = half
            high = low
            left = present[feature] - low if low < len(values) and values[low] == value else 0
            while left:
                half = left >> 1
                high += (left - half) * (values[high + half] <= value)
                left = half
            first[row, feature] = low if value == value else present[feature]
            last[row, feature] = high if value == value else len(values)


def _as_distance(share: Floats) -> Floats:
    """What one normal row in ten does is no distance; each tenfold rarer is one spread more."""
    distance: Floats = np.maximum(-np.log10(10 * share), 0)
    return distance
