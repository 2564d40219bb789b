"""A sapling grown against all the normal rows.

The forest's kernel grows the same sapling, but takes seconds to compile. One row has one sapling
at most, and for that NumPy is quick enough.
"""

import math
from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Bools, Floats
from sapwood.kernels.index import Box, Side


def side_at(feature: int, value: float, *, exact: bool, downward: bool) -> Side:
    """The side that ends at the value. A category or a gap has only one."""
    if exact:
        value = math.nan if math.isnan(value) else value  # this one NaN equals itself in a key
        return feature, value, value
    return (feature, -np.inf, value) if downward else (feature, value, np.inf)


def grow_sapling(
    box: Box,
    row: Floats,
    exact: Bools,
    others: Floats,
    spread: Floats,
    most_sides: int,
    enough: int = 0,
    unusable: Sequence[int] = (),
) -> list[Side]:
    """Add the side that keeps the fewest of the `others` in the box, until few `enough` are left.

    `others` is [feature, row]. Of equal sides, the one with the widest gap beyond it wins.
    """
    grown, point, missing = list(box), row[:, None], np.flatnonzero(np.isnan(row))
    while others.shape[1] > enough and len(grown) < most_sides:
        keeps = np.stack([others >= point, others <= point], axis=1)
        keeps[exact] = keeps[exact].all(axis=1, keepdims=True)
        keeps[missing] = np.isnan(others[missing, None])
        keeps[[*unusable, *(feature for feature, _, _ in grown)]] = True
        kept = keeps.sum(axis=2)
        if kept.min() == others.shape[1]:
            break
        features, ways = np.nonzero(kept == kept.min())
        best = 0
        if len(features) > 1:
            with np.errstate(all="ignore"):
                steps = np.abs(others[features] - point[features]) / spread[features, None]
            gaps = np.fmin.reduce(steps, axis=1, where=~keeps[features, ways], initial=np.inf)
            best = int(np.where(exact[features] | np.isinf(gaps), 0, gaps).argmax())
        feature, way = int(features[best]), ways[best]
        grown.append(side_at(feature, float(row[feature]), exact=exact[feature], downward=way))
        others = others[:, keeps[feature, way]]
    return grown
