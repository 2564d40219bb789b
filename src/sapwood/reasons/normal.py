"""Exact answers about all the normal rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.kernels.index import Box, Index, Side
from sapwood.reasons.tuning import TUNING

_GLANCE = 1 / 32  # of the rows, looked through first; it changes no result


def side_at(feature: int, value: float, *, exact: bool, downward: bool) -> Side:
    """The side that ends at the value. A category or a gap has only one."""
    if exact:
        value = math.nan if math.isnan(value) else value  # this one NaN equals itself in a key
        return feature, value, value
    return (feature, -np.inf, value) if downward else (feature, value, np.inf)


class Extremes(NamedTuple):
    least: float
    most: float


class NormalRows(Index):
    def __init__(self, columns: Sequence[Floats], members: Bools) -> None:
        super().__init__(columns, members)
        self._is_member, self.size = members, int(np.count_nonzero(members))
        self._extremes: dict[int, Extremes] = {}

    def values(self, rows: Ints, features: Sequence[int] | None = None) -> Floats:
        """[feature, row]"""
        chosen = range(len(self.columns)) if features is None else features
        return np.array([self.columns[at][rows] for at in chosen]).reshape(len(chosen), len(rows))

    def extremes(self, feature: int) -> Extremes:
        if feature not in self._extremes:
            values = self.columns[feature][self._is_member]
            ends = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
            self._extremes[feature] = Extremes(*ends)
        return self._extremes[feature]

    def count(self, box: Box) -> int:
        if len(box) == 1:
            least, most = self.extremes(box[0][0])
            if box[0][1] > most or box[0][2] < least:
                return 0
        return super().count(box)

    def beside(self, side: Side, others: Box) -> Floats:
        """The nearest values below and above a side, in the rows that the others keep, or NaN."""
        return np.array(
            [self.nearest_cut_off([side, *others], 0, below=end) for end in (True, False)]
        )

    def nearest_cut_off(self, box: Box, at: int, *, below: bool) -> float:
        """The value nearest to one end of a side, among the rows that only that end keeps out.

        The nearest among the first rows leaves a narrow stretch to look through in all of them.
        """
        (feature, low, high), others = box[at], [*box[:at], *box[at + 1 :]]
        if (low if below else -high) == -math.inf:
            return math.nan
        start, end = (-math.inf, math.nextafter(low, -math.inf))
        if not below:
            start, end = math.nextafter(high, math.inf), math.inf
        if not others and start <= (extreme := self.extremes(feature)[below]) <= end:
            return extreme
        nearest = math.nan
        for share in (_GLANCE, 1.0) if self.size > TUNING.sample_rows else (1.0,):
            values = self.columns[feature][self.rows([(feature, start, end), *others], share)]
            if len(values):
                nearest = float(values.max() if below else values.min())
                start, end = (nearest, end) if below else (start, nearest)
        return nearest


class BoxCounts:
    """For the rows of one call. Their boxes recur, so each is counted once."""

    def __init__(self, normal: NormalRows) -> None:
        self.normal = normal
        self._known: dict[tuple[Side, ...], int] = {}

    def within(self, box: Box) -> int:
        if (key := tuple(box)) not in self._known:
            self._known[key] = self.normal.count(box)
        return self._known[key]

    def pruned(self, box: Box) -> tuple[Side, ...]:
        """Without the sides that keep no further normal row out, and in the features' order.

        Of two sides that do the same, the earlier stays.
        """
        kept, matched = sorted(box), self.within(box)
        for side in reversed(box):
            shorter = [other for other in kept if other is not side]
            kept = shorter if shorter and self.within(shorter) == matched else kept
        return tuple(kept)
