"""Looks for holes: boxes that would hold many normal rows were the features independent.

Any row is at the corner of some hole, and few are inside one. So a box grows from the row, by as
many ranks on every side, until it meets a normal row. What counts is the rows that it should
have met by then.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.kernels.jit import kernel
from sapwood.reasons.dependence import GROUP_SIZE
from sapwood.reasons.reference import PlacedRows, Ranks, Reference
from sapwood.reasons.tuning import TUNING

NO_SIDE = -1  # a side is 2 × feature for the values from the row's up, and 1 more for those down


class Shapes(NamedTuple):
    """The sets of sides to try."""

    sides: Ints  # [shape, side], ending in at least one NO_SIDE
    weights: Floats


class Holes(NamedTuple):
    sides: Ints  # [row, side]
    room: Ints  # ranks by which each side can move away from the row
    merit: Floats  # the sample's rows that are lacking, weighted; 0 without a hole


class _Sides(NamedTuple):
    """Each array is [row, side], and counts ranks in the sample."""

    start: Ints  # the side's rank that is nearest the row
    inside: Ints  # the ranks in it, or -1 if it is not to be tried
    beyond: Ints  # the ranks that it can grow by


class _Bests(NamedTuple):
    """For each row, of the best hole so far."""

    shape: Ints
    room: Ints
    merit: Floats


def shapes_of(sets: Iterable[Sequence[int]]) -> Shapes:
    """Each set of features, with every choice of directions."""
    sides = [
        [2 * f + way for f, way in zip(features, ways, strict=True)]
        + [NO_SIDE] * (GROUP_SIZE + 1 - len(features))
        for features in sets
        for ways in product((0, 1), repeat=len(features))
    ]
    table = np.array(sides, dtype=np.int64).reshape(-1, GROUP_SIZE + 1)
    return Shapes(table, TUNING.side_price ** (2.0 - (table != NO_SIDE).sum(axis=1)))


def subsets(groups: Sequence[Sequence[int]], most: int) -> list[tuple[int, ...]]:
    """Those of three features or more, the smallest first."""
    sizes = range(3, most + 1)
    return list(dict.fromkeys(s for n in sizes for group in groups for s in combinations(group, n)))


class HoleSearch:
    def __init__(self, reference: Reference, shapes: Shapes) -> None:
        # A category has no downward side. Leaving those shapes out now spares each row the look.
        downward = 2 * np.flatnonzero(reference.categorical) + 1
        is_possible = ~np.isin(shapes.sides, downward).any(axis=1)
        self._reference = reference
        self._shapes = Shapes(shapes.sides[is_possible], shapes.weights[is_possible])
        # [row, feature], so that all that the search needs of one row lies together.
        self._ranks = np.ascontiguousarray(reference.order.argsort(axis=1).T, dtype=np.int32)

    def best(self, rows: PlacedRows) -> Holes:
        """Each row's hole of the greatest merit."""
        count, shapes = len(rows.values), self._shapes
        best = _Bests(np.full(count, -1), np.zeros(count, np.int64), np.zeros(count))
        if count:
            order = self._reference.order
            _search(order, self._ranks, self._sides(rows), rows.left_out, shapes, best)
        chosen = np.vstack([shapes.sides, np.full(GROUP_SIZE + 1, NO_SIDE)])[best.shape]
        return Holes(chosen, best.room, best.merit)

    def _sides(self, rows: PlacedRows) -> _Sides:
        """A category or a gap has only the upward side, which holds its equals and cannot grow."""
        present, exact = self._reference.present, rows.exact
        above, below = np.where(exact, rows.last, present) - rows.first, rows.last.copy()
        most = TUNING.widest_side * self._reference.size
        above[rows.unusable | np.where(exact, above == rows.in_sample, above > most)] = -1
        below[rows.unusable | exact | (below > most)] = -1
        upward = _Sides(rows.first, above, np.where(exact, 0, rows.first))
        downward = _Sides(rows.last - 1, below, present - rows.last)
        both = zip(upward, downward, strict=True)
        return _Sides._make(np.stack(pair, axis=2).reshape(len(exact), -1) for pair in both)


@kernel
def _search(
    order: Ranks, ranks: Ranks, every_side: _Sides, left_out: Ints, shapes: Shapes, best: _Bests
) -> None:
    """A shape is dropped as soon as the rows met so far leave it less merit than the best."""
    size = order.shape[1]
    unit = 1 / size
    for row in range(len(left_out)):
        start, inside = every_side.start[row], every_side.inside[row]
        beyond, best_merit = every_side.beyond[row], best.merit[row]
        for shape in range(len(shapes.sides)):
            sides, count, corner, room = shapes.sides[shape], 0, 1.0, 0
            narrowest = sides[0]
            while sides[count] != NO_SIDE:
                side = sides[count]
                corner *= inside[side] * unit
                narrowest = side if inside[side] < inside[narrowest] else narrowest
                room = max(room, beyond[side])
                count += 1
            kept, inward = inside[narrowest], 1 - 2 * (narrowest & 1)
            # Any row is at the corner of some empty box, so that part earns nothing.
            discount = corner if room else 0.0
            step, merit, met = 0, 0.0, True
            # Go through the rows of the narrowest side: those in it, and then those beyond it.
            while kept >= 0:
                if met:
                    share = 1.0
                    for at in range(count):
                        share *= (inside[sides[at]] + min(beyond[sides[at]], room)) * unit
                    merit = (share - discount) * size * shapes.weights[shape] if room >= 0 else 0.0
                    if merit <= best_merit:
                        break
                if step - kept >= room or step - kept >= beyond[narrowest]:
                    best.shape[row], best.room[row], best_merit = shape, room, merit
                    break
                depth = step if step < kept else kept - step - 1
                other = order[narrowest >> 1, start[narrowest] + inward * depth]
                step, met, away = step + 1, other != left_out[row], 0
                for at in range(count):
                    side = sides[at]
                    depth = (ranks[other, side >> 1] - start[side]) * (1 - 2 * (side & 1))
                    met &= (depth < inside[side]) & (-depth <= beyond[side]) & (-depth <= room)
                    away = max(away, -depth)
                room = away - 1 if met else room
        best.merit[row] = best_merit
