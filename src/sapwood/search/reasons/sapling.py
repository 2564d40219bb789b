"""A sapling grown against all the normal rows, and the steps that tidy any box."""

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.search.kernels.index import ALL, list_rows
from sapwood.search.kernels.jit import inner, leaf
from sapwood.search.reasons.reference import Reference
from sapwood.search.reasons.sides import count_without, set_side, tight_side


@leaf
def copy_sides(source: Floats, which: Ints, target: Floats) -> None:
    for at, side in enumerate(which):
        set_side(target, at, int(source[side, 0]), source[side, 1], source[side, 2])


@leaf
def tighten(reference: Reference, row: Floats, box: Floats) -> None:
    for side in range(len(box)):
        tight_side(reference, row, int(box[side, 0]), box[side, 2] == np.inf, box, side)


@inner
def grow_sapling(
    reference: Reference, row: Floats, skip: int, banned: Bools, box: Floats, size: int, found: Bits
) -> tuple[int, int]:
    """Add the side that keeps the fewest of all normal rows, until none is left or none helps."""
    matched = count_without(reference, box[:size], skip, found, ALL)
    while matched and size < len(box):
        rows, fewest, widest = list_rows(found, matched), matched, 0.0
        for feature in range(len(row)):
            free = not banned[feature]
            for side in range(size):
                free &= box[side, 0] != feature
            value, values = row[feature], reference.rows.values[feature]
            one_sided = np.isnan(value) or reference.categorical[feature]
            for way in range(free * (1 if one_sided else 2)):
                kept, gap = 0, np.inf
                for other in rows:
                    beyond = (value - values[other]) * (1 if way == 0 else -1)
                    if np.isnan(value):
                        kept += np.isnan(values[other])
                    elif values[other] == value or (beyond < 0 and not one_sided):
                        kept += 1
                    elif beyond > 0:
                        gap = min(gap, beyond / reference.spread[feature])
                gap = 0.0 if one_sided or np.isinf(gap) else gap
                if kept < fewest or (kept == fewest < matched and gap > widest):
                    fewest, widest = kept, gap
                    tight_side(reference, row, feature, way == 0, box, size)
        if fewest == matched:
            break
        size += 1
        matched = count_without(reference, box[:size], skip, found, ALL)
    return size, matched


@inner
def pruned(
    reference: Reference, skip: int, box: Floats, matched: int, target: Floats, found: Bits
) -> int:
    """Copy the box without the sides that keep no further normal row out, and return its size."""
    kept, size = np.arange(len(box)), len(box)
    for at in range(len(box) - 1, -1, -1):
        if size > 1:
            kept[at], kept[size - 1] = kept[size - 1], kept[at]
            copy_sides(box, kept[: size - 1], target)
            size -= count_without(reference, target[: size - 1], skip, found, matched) == matched
    copy_sides(box, kept[:size], target)
    return size
