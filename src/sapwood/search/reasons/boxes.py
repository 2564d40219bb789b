"""Chooses a row's box: the simplest one that holds the row and no normal row.

In order: one side; an interval in an empty stretch; the smallest hole too large to be chance;
and failing those, the shortest box that a sapling or the beam found.
"""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.search.kernels.index import ALL, NONE, list_rows
from sapwood.search.kernels.jit import inner, kernel
from sapwood.search.reasons.beam import deepen, new_beam, start_beam, tightest_pair
from sapwood.search.reasons.distance import distance_to_normal, find_twin, margin
from sapwood.search.reasons.reference import Reference
from sapwood.search.reasons.sapling import copy_sides, grow_sapling, pruned, tighten
from sapwood.search.reasons.sides import (
    Sides,
    count_without,
    empty_stretch,
    gather_sides,
    is_empty,
    set_side,
)

# Chance leaves holes of about ln(2 × columns) rows for each side. A real one is this much larger.
_REAL_HOLE = 3.0
_CONFIRMING = 4  # times as many normal rows as the sample has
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
                    count_without(reference, box[:size], skip, found, ALL)
                    out.twins[at] = find_twin(reference, row, list_rows(found, matched))
                    break
                # An alternative must be short, and no likelier to be chance than the reason.
                limit, needs_merit = min(limit, 2 if has_merit else size), has_merit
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
    best = (limit + 1, 0.0)  # the size of the best empty box, and its distance made negative
    for depth in range(2, limit + 1):
        grown, real = new_beam(width, limit, words), _REAL_HOLE * depth * np.log(2 * len(row))
        least = real if needs_merit and depth == limit else 0.0
        states, merit = deepen(sides, usable, sample, beam, states, depth - 1, grown, path, least)
        beam = grown
        if merit < 0:
            break
        copy_sides(sides.boxes, path[:depth], trial)
        if merit >= real:
            if not is_empty(reference, trial[:depth], skip, found):
                tighten(reference, row, trial[:depth])
            if is_empty(reference, trial[:depth], skip, found):
                return pruned(reference, skip, trial[:depth], NONE, box, found), 0, True
        if not needs_merit:
            best = _keep_better(reference, row, skip, trial[:depth], best, box, found)
        if states and not needs_merit:
            copy_sides(sides.boxes, beam.paths[np.argmax(beam.thinning[:states]), :depth], trial)
            best = _keep_better(reference, row, skip, trial[:depth], best, box, found)
        # A box that the sample pointed to, and that the other rows leave empty too, is no accident.
        if best[0] <= depth and len(found) > _CONFIRMING * words:
            return best[0], 0, True
    if needs_merit:
        return 0, 0, False
    size = tightest_pair(sides, _usable(sides, sides.tight, banned), path)
    copy_sides(sides.boxes, path[:size], trial)
    size, matched = grow_sapling(reference, row, skip, banned, trial, size, found)
    if matched and best[0] > limit:
        return pruned(reference, skip, trial[:size], matched, box, found), matched, False
    return _keep_better(reference, row, skip, trial[:size], best, box, found)[0], 0, False


@inner
def _keep_better(
    reference: Reference,
    row: Floats,
    skip: int,
    trial: Floats,
    best: tuple[int, float],
    box: Floats,
    found: Bits,
) -> tuple[int, float]:
    """Of empty boxes, the better has fewer sides, and then the row farther from the rest."""
    tighten(reference, row, trial)
    if not is_empty(reference, trial, skip, found):
        return best
    shorter = np.empty_like(trial)
    size = pruned(reference, skip, trial, NONE, shorter, found)
    standing = (size, -distance_to_normal(reference, row, skip, shorter[:size]))
    if standing >= best:
        return best
    copy_sides(shorter, np.arange(size), box)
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
            if room > widest and is_empty(reference, sides.boxes[side : side + 1], skip, found):
                widest = room
                set_side(box, 0, feature, sides.boxes[side, 1], sides.boxes[side, 2])
    for feature in range(len(row) if widest < 0 and len(box) > 1 else 0):
        inside = 0.0 if banned[feature] else empty_stretch(reference, feature, row[feature])
        set_side(trial, 0, feature, row[feature] - inside / 2, row[feature] + inside / 2)
        if (
            inside
            and inside / reference.spread[feature] > widest
            and is_empty(reference, trial, skip, found)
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
