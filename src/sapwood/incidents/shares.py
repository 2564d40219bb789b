"""Finds, for many stretches of rows, the value whose share differs most from its baseline's.

The distance is between the arcsines of the shares' square roots, which chance moves alike for any
share. So 0.1% → 10% is more than 50% → 60%.
"""

import math
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.incidents.ordered import NO_ROW, Stretches
from sapwood.kernels.jit import kernel, leaf

_FALL = 0.5  # one value's rise is another's fall, and says more


class HeldValues(NamedTuple):
    """The values in each row: its category, or its words. Rows with equal cells share them."""

    cells: Ints  # which of the different cells each row has
    starts: Ints  # where each cell's codes begin, and where the last one's end
    codes: Ints  # of values that changed alike, the lowest code is named


def largest_changes(held: HeldValues, weights: Floats, stretches: Stretches) -> tuple[Floats, Ints]:
    """Give each stretch's distance, and its value's code. NaN means nothing to compare."""
    count = len(stretches.during)
    distances, codes = np.full(count, np.nan), np.zeros(count, dtype=np.int64)
    sums = np.zeros((2, held.codes.max(initial=0) + 1))
    _find_largest(held, weights, stretches.during, stretches.baseline, sums, distances, codes)
    return distances, codes


@kernel
def _find_largest(
    held: HeldValues,
    weights: Floats,
    during: Ints,
    baseline: Ints,
    sums: Floats,
    distances: Floats,
    codes: Ints,
) -> None:
    """Only the values that a stretch holds are visited, since a log has thousands of words."""
    now, usual = sums[0], sums[1]
    for line in range(len(during)):
        all_now = _add_values(held, weights, during[line], now)
        all_usual = _add_values(held, weights, baseline[line], usual)
        largest = -1.0
        for rows in (during[line], baseline[line]):
            for row in rows:
                for at in _places(held, row):
                    code = held.codes[at]
                    if not (now[code] or usual[code]):  # it has been seen
                        continue
                    rise = _arcsine(now[code] / all_now) - _arcsine(usual[code] / all_usual)
                    distance = max(rise, -_FALL * rise)
                    if distance > largest or (distance == largest and code < codes[line]):
                        largest, codes[line] = distance, code
                    now[code] = usual[code] = 0.0
        if largest >= 0 and all_now and all_usual:
            distances[line] = largest


@leaf
def _add_values(held: HeldValues, weights: Floats, rows: Ints, sums: Floats) -> float:
    """Add each row's weight to the sums of its values. Return the weight of all the rows."""
    total = 0.0
    for row in rows:
        if row != NO_ROW:
            total += weights[row]
        for at in _places(held, row):
            sums[held.codes[at]] += weights[row]
    return total


@leaf
def _places(held: HeldValues, row: int) -> range:
    cell = held.cells[row]
    return range(held.starts[cell], held.starts[cell + (row != NO_ROW)])


@leaf
def _arcsine(share: float) -> float:
    return math.asin(math.sqrt(share))
