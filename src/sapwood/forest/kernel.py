"""Grows saplings.

With one anomaly in a grow set, weighted entropy and weighted Gini both rise with the number of
normal rows left beside it. So the best split is the one that keeps the fewest, and counting
finds it without sorting.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.kernels.jit import kernel, leaf, random_below

# How a split keeps the anomaly. An item is `feature * WAYS + way`.
ABOVE, BELOW, EQUAL, MISSING, PRESENT = range(5)
WAYS = 5
NO_ITEM = -1


class GrowSettings(NamedTuple):
    normal: Floats  # [row, feature]
    categorical: Bools
    spread: Floats
    size: int  # normal rows in a grow set
    reach: float  # how far a threshold lies from the anomaly toward the nearest row cut off
    widest_tie: bool


class Saplings(NamedTuple):
    items: NDArray[np.int32]  # [anomaly, sapling, depth]
    thresholds: Floats


@kernel
def grow(
    settings: GrowSettings, anomalies: Floats, neighbours: Ints, states: Bits, out: Saplings
) -> None:
    """Fill `out`. Grow sets are the rows of `neighbours`, or drawn afresh if it has no columns."""
    rows, features = settings.normal.shape
    grow_set = np.empty(settings.size, dtype=np.int64)
    drawn_for = np.zeros(rows, dtype=np.int32)
    kept = np.empty((2, features), dtype=np.int64)
    used = np.empty(features, dtype=np.bool_)
    draw = 0
    for i in range(len(anomalies)):
        for sapling in range(out.items.shape[1]):
            draw += 1
            for at in range(settings.size):
                if neighbours.shape[1]:
                    grow_set[at] = neighbours[i, at]
                else:  # Floyd's sampling without replacement
                    last = rows - settings.size + at
                    row = random_below(states[i], last + 1)
                    grow_set[at] = last if drawn_for[row] == draw else row
                    drawn_for[grow_set[at]] = draw
            path, thresholds = out.items[i, sapling], out.thresholds[i, sapling]
            _grow_one(settings, anomalies[i], grow_set, states[i], kept, used, path, thresholds)


@leaf
def _grow_one(
    settings: GrowSettings,
    anomaly: Floats,
    grow_set: Ints,
    state: Bits,
    kept: Ints,
    used: Bools,
    path: NDArray[np.int32],
    thresholds: Floats,
) -> None:
    used[:] = False  # two cuts on one column would isolate any point, and mean nothing
    left = len(grow_set)
    for depth in range(len(path)):
        _count_kept(settings, anomaly, grow_set[:left], kept)
        feature, way = _best_split(settings, anomaly, grow_set[:left], state, kept, used)
        if feature < 0:
            return
        value, threshold = anomaly[feature], anomaly[feature]
        if way <= BELOW:
            gap = _gap(settings.normal, feature, way, value, grow_set[:left])
            threshold += settings.reach * (-gap if way == ABOVE else gap)
        remaining = 0
        for row in grow_set[:left]:
            grow_set[remaining] = row
            remaining += _keeps(way, settings.normal[row, feature], value)
        if way <= BELOW and np.isinf(threshold):  # it cut off only rows without a value
            way = PRESENT
        path[depth], thresholds[depth] = feature * WAYS + way, threshold if way <= EQUAL else 0.0
        used[feature], left = True, remaining
        if left == 0:
            return


@leaf
def _keeps(way: int, other: float, value: float) -> bool:
    if way == MISSING:
        return bool(np.isnan(other))
    return other >= value if way == ABOVE else other <= value if way == BELOW else other == value


@leaf
def _count_kept(settings: GrowSettings, anomaly: Floats, rows: Ints, kept: Ints) -> None:
    above, below = kept[ABOVE], kept[BELOW]
    above[:], below[:] = 0, 0
    for row in rows:
        values = settings.normal[row]
        for feature in range(len(anomaly)):
            above[feature] += values[feature] >= anomaly[feature]
            below[feature] += values[feature] <= anomaly[feature]
    for feature in range(len(anomaly)):
        way = _only_way(settings, anomaly, feature)
        if way != ABOVE:
            above[feature], below[feature] = 0, len(rows)
            for row in rows:
                above[feature] += _keeps(way, settings.normal[row, feature], anomaly[feature])


@leaf
def _only_way(settings: GrowSettings, anomaly: Floats, feature: int) -> int:
    """A gap or a category can be split one way only; its count takes the place of ABOVE's."""
    return (
        MISSING if np.isnan(anomaly[feature]) else EQUAL if settings.categorical[feature] else ABOVE
    )


@leaf
def _best_split(
    settings: GrowSettings, anomaly: Floats, rows: Ints, state: Bits, kept: Ints, used: Bools
) -> tuple[int, int]:
    best, best_way, fewest, ties, widest = -1, 0, len(rows), 0, 0.0
    for feature in range(len(anomaly)):
        for side in range(2):
            count = kept[side, feature]
            if count > fewest or count == len(rows) or used[feature]:
                continue
            if count < fewest:
                fewest, ties, widest = count, 0, -1.0
            ties += 1
            way = side or _only_way(settings, anomaly, feature)
            if settings.widest_tie:
                gap = (
                    _gap(settings.normal, feature, way, anomaly[feature], rows)
                    if way <= BELOW
                    else np.inf
                )
                margin = 1.0 if np.isinf(gap) else gap / settings.spread[feature]
                if margin > widest:
                    best, best_way, widest = feature, way, margin
            elif ties == 1 or random_below(state, ties) == 0:
                best, best_way = feature, way
    return best, best_way


@leaf
def _gap(normal: Floats, feature: int, way: int, value: float, rows: Ints) -> float:
    """The distance from the anomaly to the nearest row that a bound cuts off."""
    sign, nearest = (1.0 if way == ABOVE else -1.0), np.inf
    for row in rows:
        distance = sign * (value - normal[row, feature])
        nearest = min(nearest, distance if distance > 0 else np.inf)
    return nearest
