"""The conditions that hold for one row, as sides of a box, with the sample rows that they keep."""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.search.kernels.index import NONE, rows_in
from sapwood.search.kernels.jit import bit, inner, leaf
from sapwood.search.reasons.reference import Reference

NOBODY = -1  # in the place of a normal row to leave out

# Besides the side that ends at the row, looser ones that keep about these shares of the rows.
_LOOSE_SHARES = (0.018, 0.035, 0.07, 0.14, 0.28, 0.52, 0.77)
_MOST_KEPT = 0.9
_ROOM = 0.2  # of the rows on the smaller side of the row
_AMPLE_ROOM = 0.3  # in spreads

_NEAR_GAPS = 10
_FAR_WIDER = 15.0
_FEWEST_BEYOND = 5


class Sides(NamedTuple):
    boxes: Floats  # [side, 3]
    rows: Bits
    counts: Ints
    tight: Bools  # it ends at the row
    roomy: Bools  # the row is not at its edge


@leaf
def first_at_least(ordered: Floats, count: int, value: float) -> int:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@leaf
def set_side(box: Floats, at: int, feature: int, low: float, high: float) -> None:
    box[at, 0], box[at, 1], box[at, 2] = feature, low, high


@leaf
def tight_side(
    reference: Reference, row: Floats, feature: int, above: bool, box: Floats, at: int
) -> None:
    """The side that ends at the row's value. A category or a gap has only one."""
    value = row[feature]
    if np.isnan(value) or reference.categorical[feature]:
        set_side(box, at, feature, value, value)
    else:
        set_side(box, at, feature, value if above else -np.inf, np.inf if above else value)


@leaf
def _leave_out(left_out: int, rows: Bits) -> int:
    """Take the row out of `rows`. Return 1 if it was there, or else 0."""
    if left_out == NOBODY or not rows[left_out >> 6] & bit(left_out):
        return 0
    rows[left_out >> 6] ^= bit(left_out)
    return 1


@inner
def count_without(reference: Reference, box: Floats, left_out: int, found: Bits, most: int) -> int:
    """The normal rows in the box but for the one left out. Over `most`, it is not exact."""
    count = rows_in(reference.rows, box, found, most + (left_out != NOBODY))
    return count - _leave_out(left_out, found)


@inner
def is_empty(reference: Reference, box: Floats, left_out: int, found: Bits) -> bool:
    return count_without(reference, box, left_out, found, NONE) == 0


@leaf
def _sample_rows(reference: Reference, side: Floats, left_out: int, rows: Bits) -> int:
    """Set `rows` to the sample's rows within one side, and count them. They are a run of ranks."""
    feature, low, high = int(side[0]), side[1], side[2]
    ordered, present = reference.ordered[feature], reference.present[feature]
    start, stop = present, len(ordered)
    if not np.isnan(low):
        start = first_at_least(ordered, present, low)
        beyond = np.nextafter(high, np.inf)
        stop = present if high == np.inf else first_at_least(ordered, present, beyond)
    for word in range(len(rows)):
        rows[word] = 0
    _flip_ranks_below(reference, feature, start, rows)
    _flip_ranks_below(reference, feature, stop, rows)
    return int(stop - start) - _leave_out(left_out, rows)


@leaf
def _flip_ranks_below(reference: Reference, feature: int, rank: int, rows: Bits) -> None:
    """Flip the bins below the nearest bin edge, and then each row between it and the rank."""
    masses, nearest = reference.masses[feature], 0
    for edge in range(reference.rows.bins[feature] + 1):
        nearest = edge if abs(masses[edge] - rank) < abs(masses[nearest] - rank) else nearest
    below, mass = reference.rows.below[feature, nearest], masses[nearest]
    for word in range(len(rows) if mass else 0):
        rows[word] ^= below[word]
    for row in reference.order[feature, min(mass, rank) : max(mass, rank)]:
        rows[np.uint64(row >> 6)] ^= bit(row)


@leaf
def gather_sides(reference: Reference, row: Floats, left_out: int, sides: Sides) -> int:
    """Fill `sides` for the row, and return how many there are."""
    sample, at = reference.ordered.shape[1], 0
    for feature in range(len(row)):
        one_sided = np.isnan(row[feature]) or reference.categorical[feature]
        for way in range(1 if one_sided else 2):
            tight_side(reference, row, feature, way == 0, sides.boxes, at)
            kept = _sample_rows(reference, sides.boxes[at], left_out, sides.rows[at])
            usually_new = (
                one_sided and not np.isnan(row[feature]) and reference.new_category[feature] == 0
            )
            if (kept > _MOST_KEPT * sample and not one_sided) or (kept == 0 and usually_new):
                continue
            sides.counts[at], sides.tight[at], sides.roomy[at] = kept, True, one_sided
            at += 1
            if not one_sided:
                at = _add_roomy_sides(
                    reference, feature, way == 0, row[feature], left_out, sides, at
                )
    return at


@leaf
def _add_roomy_sides(
    reference: Reference,
    feature: int,
    above: bool,
    value: float,
    left_out: int,
    sides: Sides,
    at: int,
) -> int:
    """Sides that leave room. Any row is at the corner of some hole; few are inside one."""
    ordered, present = reference.ordered[feature], reference.present[feature]
    kept = sides.counts[at - 1]
    rank = min(kept + int(_ROOM * min(kept, present - kept)), present - 1)
    if rank < 0:
        return at
    edge = ordered[present - 1 - rank] if above else ordered[rank]
    if (
        abs(edge - value) > _AMPLE_ROOM * reference.spread[feature]
    ):  # the gap beside the row is room enough
        edge = value + (-1 if above else 1) * _AMPLE_ROOM * reference.spread[feature]
    edge = min(edge, value) if above else max(edge, value)
    for step in range(len(_LOOSE_SHARES) + 1):
        if step:
            most = int(_LOOSE_SHARES[step - 1] * reference.ordered.shape[1])
            edge = _loose_edge(reference, feature, above, most, kept + kept // 4 + 1)
        if not np.isnan(edge):
            set_side(
                sides.boxes, at, feature, edge if above else -np.inf, np.inf if above else edge
            )
            kept = _sample_rows(reference, sides.boxes[at], left_out, sides.rows[at])
            sides.counts[at], sides.tight[at], sides.roomy[at] = kept, False, True
            at += 1
    return at


@leaf
def _loose_edge(reference: Reference, feature: int, above: bool, most: int, fewest: int) -> float:
    """The edge of the bins that keeps the most rows within the limits, or NaN."""
    bins, masses = reference.rows.bins[feature], reference.masses[feature]
    for step in range(bins):
        kept = masses[bins] - masses[step] if above else masses[bins - step]
        if kept <= most:
            edge = (
                reference.rows.lows[feature, step]
                if above
                else reference.rows.highs[feature, bins - 1 - step]
            )
            return edge if kept >= fewest else np.nan
    return np.nan


@leaf
def empty_stretch(reference: Reference, feature: int, value: float) -> float:
    """How far the value lies inside a stretch far wider than the gaps around it, or 0."""
    ordered, present = reference.ordered[feature], reference.present[feature]
    if np.isnan(value) or reference.categorical[feature]:
        return 0.0
    above = first_at_least(ordered, present, value)
    if above < _FEWEST_BEYOND or present - above < _FEWEST_BEYOND:
        return 0.0
    usual = 0.0
    for way in range(2):
        at, step, gaps = (above, 1, 0) if way else (above - 1, -1, 0)
        start = at
        while gaps < _NEAR_GAPS and 0 <= at + step < present:
            gaps += ordered[at + step] != ordered[at]
            at += step
        usual = max(usual, abs(ordered[at] - ordered[start]) / max(gaps, 1))
    inside = min(value - ordered[above - 1], ordered[above] - value)
    wide = ordered[above] - ordered[above - 1] > _FAR_WIDER * usual
    return inside if wide and inside > 2 * usual else 0.0
