"""Chooses a row's box: the simplest one that holds the row and no normal row.

In order: one side; an interval in an empty stretch; the smallest hole too large to be chance;
and failing those, the shortest box that a sapling or the beam found.
"""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.search.index import list_rows
from sapwood.search.jit import inner, kernel
from sapwood.search.reasons.beam import deepen, new_beam, start_beam, tightest_pair
from sapwood.search.reasons.distance import distance_to_normal, find_twin, margin
from sapwood.search.reasons.reference import Reference
from sapwood.search.reasons.sides import (
    Sides,
    count_without,
    empty_stretch,
    gather_sides,
    set_side,
    tight_side,
)

# Chance leaves holes of about ln(2 × columns) rows for each side. A real one is this much larger.
_REAL_HOLE = 3.0
_PAIR_WORK, _BEAM_WORK = (
    2_000_000,
    150_000,
)  # words compared, at the second side and at each later one
_NARROWEST_BEAM, _WIDEST_BEAM = 8, 64
_MOST_SIDES_PER_FEATURE = 18


class Found(NamedTuple):
    boxes: Floats  # [row, rank, side, 3]: the reason, and then alternatives on other features
    sizes: Ints  # [row, rank]
    matched: Ints  # normal rows in the first box
    twins: Ints  # a normal row equal to the row, or -1
    distances: Floats


@kernel
def find_boxes(reference: Reference, rows: Floats, left_out: Ints, out: Found) -> None:
    features, words = len(reference.present), (reference.ordered.shape[1] + 63) // 64
    room = features * _MOST_SIDES_PER_FEATURE
    sides = Sides(
        np.empty((room, 3)),
        np.empty((room, words), dtype=np.uint64),
        np.empty(room, dtype=np.int64),
        np.empty(room, dtype=np.bool_),
        np.empty(room, dtype=np.bool_),
    )
    found = np.empty(len(reference.rows.everyone), dtype=np.uint64)
    for at in range(len(rows)):
        row, skip, banned = rows[at], left_out[at], np.zeros(features, dtype=np.bool_)
        count = gather_sides(reference, row, skip, sides)
        own = Sides(
            sides.boxes[:count],
            sides.rows[:count],
            sides.counts[:count],
            sides.tight[:count],
            sides.roomy[:count],
        )
        limit, needs_merit = out.boxes.shape[2], False
        for rank in range(out.boxes.shape[1]):
            box = out.boxes[at, rank]
            size, matched, has_merit = _best_box(
                reference, row, skip, own, banned, needs_merit, box[:limit], found
            )
            if rank and (matched or (needs_merit and not has_merit)):
                break
            out.sizes[at, rank] = size
            if rank == 0:
                out.matched[at], out.twins[at] = matched, -1
                # With each side that chance may have supplied, any row is farther from the rest.
                out.distances[at] = distance_to_normal(reference, row, skip, box[:size]) / (
                    1 if has_merit else max(size, 1)
                )
                if matched:
                    count_without(reference, box[:size], skip, found)
                    out.twins[at] = find_twin(reference, row, list_rows(found, matched))
                    break
                # An alternative must be as good as the reason: no longer, and no likelier to be chance.
                limit, needs_merit = min(limit, max(size, 2 * has_merit)), has_merit
            for side in range(size):
                banned[int(box[side, 0])] = True


@inner
def _best_box(
    reference: Reference,
    row: Floats,
    skip: int,
    sides: Sides,
    banned: Bools,
    needs_merit: bool,
    box: Floats,
    found: Bits,
) -> tuple[int, int, bool]:
    """Write the box. Return its size, the normal rows in it, and whether it is beyond chance."""
    if _lone_side(reference, row, skip, sides, banned, box, found):
        return 1, 0, True
    usable, limit = _usable(sides, sides.roomy, banned), len(box)
    sample, words = reference.ordered.shape[1], sides.rows.shape[1]
    width = min(max(_BEAM_WORK // max(len(usable) * words, 1), _NARROWEST_BEAM), _WIDEST_BEAM)
    beam, states = start_beam(sides, usable, limit), len(usable)
    path, trial = np.empty(limit, dtype=np.int64), np.empty((limit, 3))
    best = (reference.rows.values.shape[1] + 1, 0, 0.0)
    for depth in range(2, limit + 1):
        grown = new_beam(width, limit, words)
        states, merit = deepen(sides, usable, sample, beam, states, depth - 1, grown, path)
        beam = grown
        if merit >= _REAL_HOLE * depth * np.log(2 * len(row)):
            _copy_sides(sides.boxes, path[:depth], trial)
            if count_without(reference, trial[:depth], skip, found):
                _tighten(reference, row, trial[:depth])
            if count_without(reference, trial[:depth], skip, found) == 0:
                return _pruned(reference, skip, trial[:depth], 0, box, found), 0, True
        if merit >= 0 and not needs_merit:
            _copy_sides(sides.boxes, path[:depth], trial)
            best = _keep_better(reference, row, skip, trial[:depth], best, box, found)
        if states and not needs_merit:
            _copy_sides(sides.boxes, beam.paths[np.argmax(beam.thinning[:states]), :depth], trial)
            best = _keep_better(reference, row, skip, trial[:depth], best, box, found)
    if not needs_merit:
        size = tightest_pair(sides, _usable(sides, sides.tight, banned), path)
        _copy_sides(sides.boxes, path[:size], trial)
        size = _grow_sapling(reference, row, skip, banned, trial, size, found)
        best = _keep_better(reference, row, skip, trial[:size], best, box, found)
    return best[1], best[0], False


@inner
def _keep_better(
    reference: Reference,
    row: Floats,
    skip: int,
    trial: Floats,
    best: tuple[int, int, float],
    box: Floats,
    found: Bits,
) -> tuple[int, int, float]:
    """A box is better with fewer normal rows, then fewer sides, then the row farther from the rest."""
    _tighten(reference, row, trial)
    matched = count_without(reference, trial, skip, found)
    if matched > best[0]:
        return best
    shorter = np.empty_like(trial)
    size = _pruned(reference, skip, trial, matched, shorter, found)
    standing = (matched, size, -distance_to_normal(reference, row, skip, shorter[:size]))
    if standing >= best:
        return best
    _copy_sides(shorter, np.arange(size), box)
    return standing


@inner
def _lone_side(
    reference: Reference,
    row: Floats,
    skip: int,
    sides: Sides,
    banned: Bools,
    box: Floats,
    found: Bits,
) -> bool:
    """Write the empty side with the widest margin or, without one, the widest empty stretch."""
    widest, trial = -1.0, np.empty((1, 3))
    for side in range(len(sides.counts)):
        feature = int(sides.boxes[side, 0])
        if sides.counts[side] == 0 and sides.tight[side] and not banned[feature]:
            room = margin(reference, feature, row[feature], skip)
            if (
                room > widest
                and count_without(reference, sides.boxes[side : side + 1], skip, found) == 0
            ):
                widest = room
                set_side(box, 0, feature, sides.boxes[side, 1], sides.boxes[side, 2])
    for feature in range(len(row) if widest < 0 and len(box) > 1 else 0):
        inside = 0.0 if banned[feature] else empty_stretch(reference, feature, row[feature])
        set_side(trial, 0, feature, row[feature] - inside / 2, row[feature] + inside / 2)
        if (
            inside
            and inside / reference.spread[feature] > widest
            and count_without(reference, trial, skip, found) == 0
        ):
            widest = inside / reference.spread[feature]
            set_side(box, 0, feature, row[feature], row[feature])
    return widest >= 0


@inner
def _usable(sides: Sides, wanted: Bools, banned: Bools) -> Ints:
    """The wanted sides. In a wide table, only those that keep the fewest rows."""
    affordable = int(np.sqrt(2 * _PAIR_WORK / (sides.rows.shape[1] + 8)))
    usable, most_kept = np.empty(len(sides.counts), dtype=np.int64), 64 * sides.rows.shape[1]
    while True:
        count = 0
        for side in range(len(usable)):
            usable[count] = side
            count += (
                wanted[side]
                and sides.counts[side] <= most_kept
                and not banned[int(sides.boxes[side, 0])]
            )
        if count <= affordable or most_kept <= 1:
            return usable[: min(count, affordable)]
        most_kept = most_kept * 3 // 4


@inner
def _copy_sides(source: Floats, which: Ints, target: Floats) -> None:
    for at, side in enumerate(which):
        set_side(target, at, int(source[side, 0]), source[side, 1], source[side, 2])


@inner
def _tighten(reference: Reference, row: Floats, box: Floats) -> None:
    for side in range(len(box)):
        tight_side(reference, row, int(box[side, 0]), box[side, 2] == np.inf, box, side)


@inner
def _grow_sapling(
    reference: Reference, row: Floats, skip: int, banned: Bools, box: Floats, size: int, found: Bits
) -> int:
    """Add the side that keeps the fewest of all normal rows, until none is left or none helps."""
    matched = count_without(reference, box[:size], skip, found)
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
        matched = count_without(reference, box[:size], skip, found)
    return size


@inner
def _pruned(
    reference: Reference, skip: int, box: Floats, matched: int, target: Floats, found: Bits
) -> int:
    """Copy the box without the sides that keep no further normal row out, and return its size."""
    kept, size = np.arange(len(box)), len(box)
    for at in range(len(box) - 1, -1, -1):
        if size > 1:
            kept[at], kept[size - 1] = kept[size - 1], kept[at]
            _copy_sides(box, kept[: size - 1], target)
            size -= count_without(reference, target[: size - 1], skip, found) == matched
    _copy_sides(box, kept[:size], target)
    return size
