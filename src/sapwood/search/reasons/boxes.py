"""Chooses a row's boxes: the simplest that hold the row and no normal row.

In order: one side; a hole too large to be chance; any empty pair of sides; and a sapling.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Ints
from sapwood.search.kernels.index import Box, Side
from sapwood.search.reasons.holes import NO_SIDE, Holes
from sapwood.search.reasons.normal import NormalRows
from sapwood.search.reasons.reference import Placed
from sapwood.search.reasons.sapling import grow_sapling, side_at
from sapwood.search.reasons.standing import Measurer, Standing

MOST_BOXES = 3  # the reason and its alternatives

_REAL_HOLE = 3.0  # times the log of the number of sides, which is about the merit that chance gives
_FEW_ROWS = 8  # of the sample, for a sapling to go on among all the rows that they stand for


class Found(NamedTuple):
    box: tuple[Side, ...]
    matched: int = 0
    real: bool = True  # whether it is more than chance leaves empty around any row


class BoxFinder:
    """For the rows of one call, which share what it works out."""

    def __init__(self, measurer: Measurer, normal: NormalRows, most_sides: int) -> None:
        self._measurer, self._reference, self._normal = measurer, measurer.reference, normal
        self._most_sides = most_sides
        self._sampled = self._reference.size / normal.size
        self._real = _REAL_HOLE * math.log(2 * len(normal.columns) or 2) * self._sampled
        self._counts: dict[tuple[Side, ...], int] = {}
        self._shared: dict[tuple[Side, ...], Found | None] = {}

    def count(self, box: Box) -> int:
        if (key := tuple(box)) not in self._counts:
            self._counts[key] = self._normal.count(box)
        return self._counts[key]

    def find(self, standing: Standing, hole_first: Bools) -> list[list[Found]]:
        """Each row's boxes, on different features. All but the first are real and empty."""
        rows, holes = standing.rows, standing.holes
        found: list[list[Found]] = [[] for _ in rows.values]
        used = np.zeros(rows.values.shape, dtype=bool)
        if not used.size:
            return [[Found((), self._normal.size, real=False)] for _ in found]

        def add(at: int, new: Found | None) -> bool:
            if new is None or len(found[at]) == MOST_BOXES:
                return False
            found[at].append(new)
            used[at, [side[0] for side in new.box]] = True
            return True

        for at in np.flatnonzero(hole_first & (holes.merit >= self._real)).tolist():
            add(at, self._hole(rows, at, holes.sides[at], holes.room[at]))
        for at, feature in _widest_first(standing):
            if len(found[at]) < MOST_BOXES and not used[at, feature]:
                add(at, self._lone(rows, at, feature))
        active = np.flatnonzero(holes.merit >= self._real)
        while len(active):
            more = self._measurer.search.best(
                rows.take(active), self._measurer.dependent, used[active], self._real
            )
            tried = zip(active.tolist(), more.sides, more.room, more.merit, strict=True)
            added = [
                at for at, *hole, real in tried if real and add(at, self._hole(rows, at, *hole))
            ]
            active = np.array(added, dtype=np.int64)
        left = np.flatnonzero([not boxes for boxes in found])
        pairs = self._measurer.search.best(rows.take(left), self._measurer.every_pair)
        for place, at in enumerate(left.tolist()):
            by_pair = holes.merit[at] < self._real and pairs.merit[place]
            start, index = (pairs, place) if by_pair else (holes, at)
            found[at] = [self._by_chance(rows, at, Holes(*(part[index] for part in start)))]
        return found

    def _lone(self, rows: Placed, at: int, feature: int) -> Found | None:
        value, exact = float(rows.values[at, feature]), rows.exact[at, feature]
        rank, ordered = rows.first[at, feature], self._reference.ordered[feature]
        side = checked = side_at(feature, value, exact=exact, downward=not rank)
        if not exact and 0 < rank < self._reference.present[feature]:
            if self._most_sides == 1:
                return None
            side = feature, value, value
            checked = feature, (ordered[rank - 1] + value) / 2, (ordered[rank] + value) / 2
        return None if self.count([checked]) else Found((side,))

    def _hole(self, rows: Placed, at: int, sides: Ints, room: int) -> Found | None:
        """Half of the room is kept, so that the rule does not hang on the row's own values."""
        if self._sampled < 1 and (shared := self._shared_hole(rows, at, sides)):
            return shared
        for ranks in (room // 2, 0) if room > 1 else (0,):
            if not self.count(box := self._box(rows, at, sides, ranks)):
                return Found(self._pruned(box, 0))
        return None

    def _box(self, rows: Placed, at: int, sides: Ints, room: int) -> list[Side]:
        box = []
        for feature, way in (divmod(side, 2) for side in sides.tolist() if side != NO_SIDE):
            edge, exact = rows.values[at, feature], rows.exact[at, feature]
            if room and not exact:
                ordered = self._reference.ordered[feature, : self._reference.present[feature]]
                rank = rows.last[at, feature] - 1 + room if way else rows.first[at, feature] - room
                beside = ordered[min(max(rank, 0), len(ordered) - 1)]
                # Among equal values, the room ends before all of them.
                edge = edge if beside == self._wall(ordered, rank, room, way) else beside
            box.append(side_at(feature, float(edge), exact=exact, downward=bool(way)))
        return box

    @staticmethod
    def _wall(ordered: np.ndarray, rank: int, room: int, way: int) -> float:
        rank += room + 1 if way else -room - 1
        return float(ordered[min(max(rank, 0), len(ordered) - 1)])

    def _shared_hole(self, rows: Placed, at: int, sides: Ints) -> Found | None:
        """Among many normal rows, like rows share one box: the widest around a point of a grid."""
        reference, start = self._reference, []
        for feature, way in (divmod(side, 2) for side in sides.tolist() if side != NO_SIDE):
            edge, exact = rows.values.item(at, feature), rows.exact.item(at, feature)
            if not exact:
                present = reference.present.item(feature)
                kept = (
                    rows.last.item(at, feature) if way else present - rows.first.item(at, feature)
                )
                kept = min(present, 4 ** max((kept.bit_length() - 1) // 2, 2))
                edge = reference.ordered.item(feature, kept - 1 if way else present - kept)
            edge = math.nan if edge != edge else edge  # this one NaN equals itself in a key
            start.append(side_at(feature, edge, exact=exact, downward=bool(way)))
        if (key := tuple(start)) not in self._shared:
            self._shared[key] = None if self.count(start) else Found(self._widened(start))
        shared = self._shared[key]
        holds = shared and all(
            not (rows.values.item(at, feature) < low or rows.values.item(at, feature) > high)
            for feature, low, high in shared.box
        )
        return shared if holds else None

    def _widened(self, start: Box) -> tuple[Side, ...]:
        """Each bound moves nearly all the way to the normal row that it keeps out."""
        box = list(self._pruned(start, 0))
        for at, (feature, low, high) in enumerate(box):
            if low < high:
                below = high == math.inf
                nearest = self._normal.nearest_cut_off(box, at, below=below)
                edge = nearest + ((low if below else high) - nearest) / 32
                if math.isfinite(edge) and edge != nearest:
                    box[at] = side_at(feature, edge, exact=False, downward=not below)
        return tuple(box)

    def _by_chance(self, rows: Placed, at: int, start: Holes) -> Found:
        """Go on from the start, on the sample while many of its rows are left, and then on all."""
        reference, row, exact = self._reference, rows.values[at], rows.exact[at]
        box = self._box(rows, at, start.sides, 0) or self._narrowest(rows, at)
        most = self._most_sides
        while self._sampled < 1 and len(box) < most:
            others = reference.values[:, _inside(reference.values, box)]
            if others.shape[1] <= _FEW_ROWS:
                break
            grown = grow_sapling(box, row, exact, others, reference.spread, len(box) + 1)
            if len(grown) == len(box):
                break
            box = grown
        if len(box) < most and self.count(box):
            if self._sampled < 1:
                inside = self._normal.rows(box)[: _FEW_ROWS * reference.size]
                others = np.array([column[inside] for column in self._normal.columns])
            else:
                others = reference.values[:, _inside(reference.values, box)]
            box = grow_sapling(box, row, exact, others, reference.spread, most)
        matched = self.count(box)
        return Found(self._pruned(box, matched), matched, real=False)

    def _narrowest(self, rows: Placed, at: int) -> list[Side]:
        """The side that keeps the fewest rows. A category that is usually new comes last."""
        reference, exact = self._reference, rows.exact[at]
        upward = np.where(exact, rows.last[at], reference.present) - rows.first[at]
        upward[exact & (upward == 0) & (reference.new_category == 0)] = reference.size - 1
        kept = np.column_stack([upward, np.where(exact, reference.size, rows.last[at])])
        return self._box(rows, at, np.array([kept.argmin()]), 0)

    def _pruned(self, box: Box, matched: int) -> tuple[Side, ...]:
        """Without the sides that keep no further normal row out, and in the features' order."""
        kept = sorted(box)
        for side in reversed(box):
            shorter = [other for other in kept if other is not side]
            kept = shorter if shorter and self.count(shorter) == matched else kept
        return tuple(kept)


def _widest_first(standing: Standing) -> Iterator[tuple[int, int]]:
    rows, features = np.nonzero(standing.margins)
    order = np.argsort(-standing.margins[rows, features], kind="stable")
    return zip(rows[order].tolist(), features[order].tolist(), strict=True)


def _inside(values: np.ndarray, box: Box) -> Bools:
    keeps = [
        np.isnan(values[f]) if low != low else (low <= values[f]) & (values[f] <= high)
        for f, low, high in box
    ]
    inside: Bools = np.logical_and.reduce(keeps)
    return inside
