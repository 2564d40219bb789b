"""Looks for holes: boxes that would hold many normal rows were the features independent.

Any row is at the corner of some hole, and few are inside one. So a box grows from the row, by as
many ranks on every side, until it meets a normal row. What counts is the rows that it should
have met by then.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.detect.dependence import GROUP_SIZE
from sapwood.kernels.jit import kernel
from sapwood.reasons.reference import Placed, Ranks, Reference

NO_SIDE = -1  # a side is 2 × feature for the values from the row's up, and 1 more for those down

_MOST_KEPT = 0.9
_CORNER_WEIGHT = 0.2  # of the rows expected in the box that ends at the row
_SIDE_PRICE = 1.5  # a hole with one more side must be this many times as large


class Shapes(NamedTuple):
    """The sets of sides to try."""

    sides: Ints  # [shape, side], ending in at least one NO_SIDE
    weights: Floats


class Holes(NamedTuple):
    sides: Ints  # [row, side]
    room: Ints  # ranks by which each side can move away from the row
    merit: Floats  # the sample's rows that are lacking, weighted; 0 without a hole


def shapes_of(sets: Iterable[Sequence[int]], worth: Floats) -> Shapes:
    """Each set of features, with every choice of directions. Each feature weighs its `worth`."""
    sides = [
        [2 * f + way for f, way in zip(features, ways, strict=True)]
        + [NO_SIDE] * (GROUP_SIZE + 1 - len(features))
        for features in sets
        for ways in product((0, 1), repeat=len(features))
    ]
    table = np.array(sides, dtype=np.int64).reshape(-1, GROUP_SIZE + 1)
    weights = np.append(worth / _SIDE_PRICE, 1)[table >> 1].prod(axis=1)
    return Shapes(table, weights * _SIDE_PRICE**2)


def subsets(groups: Sequence[Sequence[int]], most: int) -> list[tuple[int, ...]]:
    """Those of three features or more, the smallest first."""
    sizes = range(3, most + 1)
    return list(dict.fromkeys(s for n in sizes for group in groups for s in combinations(group, n)))


class HoleSearch:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._ranks = np.empty_like(reference.order)
        np.put_along_axis(self._ranks, reference.order, np.arange(reference.size), axis=1)

    def best(
        self,
        rows: Placed,
        shapes: Shapes,
        banned: Bools | None = None,
        least: float = 0.0,
        enough: float = np.inf,
    ) -> Holes:
        """Each row's hole of the greatest merit above `least`, without its `banned` features.

        The first whose merit is above `enough` ends a row's search.
        """
        count = len(rows.values)
        chosen, room, merit = np.full(count, -1), np.zeros(count, np.int64), np.full(count, least)
        if len(shapes.sides) and count:
            spans = self._spans(rows, banned)
            order, left_out = self._reference.order, rows.left_out
            _search(order, self._ranks, spans, left_out, *shapes, enough, chosen, room, merit)
        sides = np.vstack([shapes.sides, np.full(GROUP_SIZE + 1, NO_SIDE)])[chosen]
        return Holes(sides, room, merit * (chosen >= 0))

    def _spans(self, rows: Placed, banned: Bools | None) -> Ints:
        """[row, side]: its rank nearest the row, the ranks in it or -1, and the ranks beyond."""
        reference, exact = self._reference, rows.exact
        spans = np.empty((*exact.shape, 2, 3), dtype=np.int64)
        up, down = np.moveaxis(spans, (2, 3), (0, 1))
        up[0], down[0] = rows.first, rows.last - 1
        up[1], down[1] = np.where(exact, rows.last, reference.present) - rows.first, rows.last
        up[2], down[2] = np.where(exact, 0, rows.first), reference.present - rows.last
        most = _MOST_KEPT * reference.size
        up[1][np.where(exact, up[1] == rows.own, up[1] > most)] = -1
        down[1][exact | (down[1] > most)] = -1
        banned = rows.barred if banned is None else banned | rows.barred
        up[1][banned] = down[1][banned] = -1
        return spans.reshape(len(spans), 2 * exact.shape[1], 3)


@kernel
def _search(
    order: Ranks,
    ranks: Ranks,
    spans: Ints,
    left_out: Ints,
    shapes: Ints,
    weights: Floats,
    enough: float,
    chosen: Ints,
    rooms: Ints,
    merits: Floats,
) -> None:
    """A shape is dropped as soon as the rows met so far leave it less merit than the best."""
    size = order.shape[1]
    for row in range(len(spans)):
        span = spans[row]
        for shape in range(len(shapes)):
            if merits[row] > enough:
                break
            sides, lead, count, corner, room = shapes[shape], shapes[shape, 0], 0, 1.0, 0
            while sides[count] != NO_SIDE:
                side = sides[count]
                corner *= span[side, 1] / size
                lead = side if span[side, 1] < span[lead, 1] else lead
                room = max(room, span[side, 2])
                count += 1
            kept, inward = span[lead, 1], 1 - 2 * (lead & 1)
            discount = (1 - _CORNER_WEIGHT) * corner if room else 0.0
            step, merit, met = 0, 0.0, True
            # Go through the rows of the narrowest side: those in it, and then those beyond it.
            while kept >= 0:
                if met:
                    share = 1.0
                    for at in range(count):
                        spare = span[sides[at], 2]
                        share *= (span[sides[at], 1] + (min(spare, room))) / size
                    merit = (share - discount) * size * weights[shape] if room >= 0 else 0.0
                    if merit <= merits[row]:
                        break
                if step - kept >= room or step - kept >= span[lead, 2]:
                    chosen[row], rooms[row], merits[row] = shape, room, merit
                    break
                depth = step if step < kept else kept - step - 1
                other = order[lead >> 1, span[lead, 0] + inward * depth]
                step, met, away = step + 1, other != left_out[row], 0
                for at in range(count):
                    side = sides[at]
                    depth = (ranks[side >> 1, other] - span[side, 0]) * (1 - 2 * (side & 1))
                    met &= (depth < span[side, 1]) & (-depth <= span[side, 2]) & (-depth <= room)
                    away = max(away, -depth)
                room = away - 1 if met else room
