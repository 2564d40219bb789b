"""Chooses a row's boxes: the simplest that hold the row and no normal row.

In order: one side; a hole too large to be chance; any empty pair of sides; and a sapling.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats
from sapwood.kernels.index import Box, Side
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.holes import NO_SIDE
from sapwood.reasons.normal import BoxCounts
from sapwood.reasons.reference import PlacedRows
from sapwood.reasons.sapling import grow_sapling, side_at
from sapwood.reasons.sharing import SharedBoxes
from sapwood.reasons.standing import RowStanding
from sapwood.reasons.tuning import TUNING


class FoundBox(NamedTuple):
    box: tuple[Side, ...]
    matched: int = 0
    real: bool = True  # whether it is more than chance leaves empty around any row


class BoxFinder:
    """For the rows of one call, which share what it works out."""

    def __init__(self, baseline: Baseline, counts: BoxCounts) -> None:
        self._measurer, self._reference = baseline.measurer, baseline.measurer.reference
        self._normal, self._counts, self._most_sides = baseline.rows, counts, baseline.most_sides
        sampled, self._shared = self._reference.size / self._normal.size, None
        self._real = TUNING.real_hole * math.log(2 * len(baseline.encodings) or 2) * sampled
        if sampled < 1:
            self._shared = SharedBoxes(self._reference, counts, baseline.encodings)

    def find(self, standing: RowStanding, hole_first: Bools) -> list[list[FoundBox]]:
        """Each row's boxes, on different features. All but the first are real and empty."""
        rows, holes = standing.rows, standing.holes
        found: list[list[FoundBox]] = [[] for _ in rows.values]
        used = np.zeros(rows.values.shape, dtype=bool)

        def add(at: int, new: FoundBox | None) -> bool:
            if new is None or len(found[at]) == TUNING.most_rules:
                return False
            found[at].append(new)
            for feature, _, _ in new.box:
                used[at, feature] = True
            return True

        for at in np.flatnonzero(hole_first & (holes.merit >= self._real)).tolist():
            add(at, self._hole(rows, at, holes.sides[at].tolist(), holes.room.item(at)))
        for at, feature in _widest_first(standing):
            if len(found[at]) < TUNING.most_rules and not used[at, feature]:
                add(at, self._lone(rows, at, feature))
        active = np.flatnonzero(holes.merit >= self._real)  # searched again, without what is used
        while len(active):
            more = self._measurer.search.best(
                rows.take(active), self._measurer.dependent, used[active], self._real
            )
            tried = zip(active.tolist(), *(part.tolist() for part in more), strict=True)
            added = [
                at
                for at, shape, room, real in tried
                if real and add(at, self._hole(rows, at, shape, room))
            ]
            active = np.array(added, dtype=np.int64)
        left = np.flatnonzero([not boxes for boxes in found])
        for at, pair in zip(
            left.tolist(), self._measurer.farthest_pair(rows.take(left)), strict=True
        ):
            shape = pair if holes.merit[at] < self._real and pair[0] != NO_SIDE else holes.sides[at]
            found[at] = [self._by_chance(rows, at, shape.tolist())]
        return found

    def _lone(self, rows: PlacedRows, at: int, feature: int) -> FoundBox | None:
        value, exact = rows.values.item(at, feature), rows.exact.item(at, feature)
        rank, ordered = rows.first.item(at, feature), self._reference.ordered[feature]
        if not exact and 0 < rank < self._reference.present[feature]:
            stretch = feature, (ordered[rank - 1] + value) / 2, (ordered[rank] + value) / 2
            is_reason = self._most_sides > 1 and not self._counts.within([stretch])
            return FoundBox(((feature, value, value),)) if is_reason else None
        if self._shared and not exact:
            value = self._shared.beyond_all(feature, value)
        box = (side_at(feature, value, exact=exact, downward=not rank),)
        return None if self._counts.within(box) else FoundBox(box)

    def _hole(self, rows: PlacedRows, at: int, shape: list[int], room: int) -> FoundBox | None:
        """Half of the room is kept, so that the rule does not hang on the row's exact values."""
        sides = _sides(shape)
        if self._shared and (shared := self._shared.hole(rows, at, sides)):
            return FoundBox(shared)
        for ranks in (room, 0) if room > 1 else (0,):
            box = [self._side(rows, at, *side, ranks) for side in sides]
            if not self._counts.within(box):
                return FoundBox(self._counts.pruned(box, 0))
        return None

    def _side(self, rows: PlacedRows, at: int, feature: int, downward: int, room: int = 0) -> Side:
        edge, exact = rows.values.item(at, feature), rows.exact.item(at, feature)
        if room and not exact:
            ordered = self._reference.ordered[feature, : self._reference.present[feature]]
            steps = np.array([room // 2, room + 1])
            ranks = (
                rows.last[at, feature] - 1 + steps if downward else rows.first[at, feature] - steps
            )
            halfway, beyond = ordered.take(ranks, mode="clip").tolist()
            edge = edge if halfway == beyond else halfway  # equal values stay out together
        return side_at(feature, edge, exact=exact, downward=bool(downward))

    def _by_chance(self, rows: PlacedRows, at: int, shape: list[int]) -> FoundBox:
        """Go on from the shape, on the sample while many of its rows are left, and then on all."""
        reference, most = self._reference, self._most_sides
        if rows.unusable[at].all():
            return FoundBox((), self._normal.size, real=False)
        box = [self._side(rows, at, *side) for side in _sides(shape) or [self._narrowest(rows, at)]]
        grow = partial(
            grow_sapling,
            row=rows.values[at],
            exact=rows.exact[at],
            spread=reference.spread,
            unusable=np.flatnonzero(rows.unusable[at]).tolist(),
        )
        others = reference.values[:, _inside(reference.values, box)]
        if self._shared:
            box = grow(box, others=others, most_sides=most, enough=TUNING.sapling_rows)
            most_rows = TUNING.sapling_rows * reference.size if len(box) < most else 0
            inside = self._normal.rows(box)[:most_rows]
            others = np.array([column[inside] for column in self._normal.columns])
        box = grow(box, others=others, most_sides=most)
        box = self._rare_category(rows, at, box) or box
        matched = self._counts.within(box)
        return FoundBox(self._counts.pruned(box, matched), matched, real=False)

    def _rare_category(self, rows: PlacedRows, at: int, box: Box) -> list[Side]:
        """What parts a row from the one or two normal rows that share its category is luck."""
        few = min(TUNING.rare_rows, TUNING.rare_share * self._normal.size)
        listed = [[side] for side in box if rows.exact.item(at, side[0])]
        rarest = min(listed, key=self._counts.within, default=[])
        return rarest if rarest and self._counts.within(rarest) <= few else []

    def _narrowest(self, rows: PlacedRows, at: int) -> tuple[int, int]:
        """The side that keeps the fewest rows. A category that is usually new comes last."""
        reference, exact = self._reference, rows.exact[at]
        upward = np.where(exact, rows.last[at], reference.present) - rows.first[at]
        upward[exact & (upward == 0) & (reference.new_category == 0)] = reference.size - 1
        kept = np.column_stack([upward, np.where(exact, reference.size, rows.last[at])])
        kept[rows.unusable[at]] = reference.size + 1
        return divmod(int(kept.argmin()), 2)


def _sides(shape: list[int]) -> list[tuple[int, int]]:
    return [divmod(side, 2) for side in shape if side != NO_SIDE]


def _widest_first(standing: RowStanding) -> Iterator[tuple[int, int]]:
    rows, features = np.nonzero(standing.margins)
    order = np.argsort(-standing.margins[rows, features], kind="stable")
    return zip(rows[order].tolist(), features[order].tolist(), strict=True)


def _inside(values: Floats, box: Box) -> Bools:
    keeps = [
        np.isnan(values[f]) if low != low else (low <= values[f]) & (values[f] <= high)
        for f, low, high in box
    ]
    inside: Bools = np.logical_and.reduce(keeps)
    return inside
