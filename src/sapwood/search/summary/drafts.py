"""Drafts of rules on the grid: grown as saplings, then improved one bound at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Bytes, Floats, Ints
from sapwood.search.kernels.jit import ONE, inner, kernel, leaf, lowest_bit, random_below
from sapwood.search.summary.bounds import (
    FEATURE,
    FORM,
    HIGH,
    LISTED,
    LOW,
    RANGE,
    UNUSED,
    Gains,
    Scratch,
    best_bound,
    cost,
    new_scratch,
)
from sapwood.search.summary.grid import Grid

_MOST_SWEEPS = 8


class Drafts(NamedTuple):
    bounds: Ints  # [draft, slot, 4]
    masks: Bools  # [draft, slot, code], for bounds that are lists

    def take(self, chosen: Ints | slice) -> "Drafts":
        return Drafts(self.bounds[chosen], self.masks[chosen])


class DraftPool:
    """Earlier searches' drafts. One that lost then may be the best once other rules are in."""

    def __init__(self) -> None:
        self._lots: list[tuple[Drafts, Bits]] = []

    def put(self, drafts: Drafts, covers: Bits) -> None:
        self._lots.append((drafts, covers))

    def best(self, stakes: Gains, count: int) -> list[Drafts]:
        if not self._lots:
            return []
        drafts = joined([drafts for drafts, _ in self._lots])
        covers = np.concatenate([covers for _, covers in self._lots])
        self._lots = [(drafts, covers)]
        return [drafts.take(ranked(rescore(stakes, drafts.bounds, covers))[:count])]


def joined(lots: Sequence[Drafts]) -> Drafts:
    return Drafts(*map(np.concatenate, zip(*lots, strict=True)))


def ranked(scores: Floats) -> Ints:
    """From best to worst. Drafts with the same score are nearly always the same, so one stays."""
    return np.unique(-scores.round(6), return_index=True)[1]


def blank_drafts(grid: Grid, count: int, slots: int) -> Drafts:
    codes = np.diff(grid.starts)[grid.categories > 0].max(initial=1)
    return Drafts(np.full((count, slots, 4), UNUSED), np.zeros((count, slots, codes), dtype=bool))


@kernel
def grow_saplings(
    grid: Grid, odd: Ints, normal: Ints, room: int, state: Bits, drafts: Drafts
) -> None:
    """Fill the drafts with saplings for random anomalies, on grow sets of 16 to 256 rows."""
    features = len(grid.widths)
    rows, kept = np.empty(256, dtype=np.int64), np.empty((2, features), dtype=np.int64)
    for draft in range(len(drafts.bounds)):
        anomaly = grid.by_row[odd[random_below(state, len(odd))]]
        left, free = 16 << random_below(state, 5), room
        for at in range(left):
            rows[at] = normal[random_below(state, len(normal))]
        for slot in range(room):
            bound = drafts.bounds[draft, slot]
            if not _split(grid, anomaly, rows[:left], free, state, kept, bound):
                break
            feature, remaining = bound[FEATURE], 0
            for row in rows[:left]:
                rows[remaining] = row
                remaining += bound[LOW] <= grid.by_row[row, feature] <= bound[HIGH]
            if grid.categories[feature] and bound[LOW]:
                drafts.masks[draft, slot, bound[LOW]] = True
                bound[FORM], bound[LOW] = LISTED, 1
            left, free = remaining, free - grid.widths[feature]


@leaf
def _split(
    grid: Grid, anomaly: Ints, rows: Ints, room: int, state: Bits, kept: Ints, bound: Ints
) -> bool:
    """Write the range that keeps the anomaly and the fewest rows, if any range cuts one off."""
    for feature in range(len(anomaly)):
        kept[0, feature], kept[1, feature] = 0, 0
    for row in rows:
        for feature in range(len(anomaly)):
            code = grid.by_row[row, feature]
            kept[0, feature] += code >= anomaly[feature]
            kept[1, feature] += (code <= anomaly[feature]) & (code > 0)
    fewest, ties = len(rows), 0
    for feature in range(len(anomaly)):
        code, last = np.int64(anomaly[feature]), grid.starts[feature + 1] - grid.starts[feature] - 1
        for side in range(2 if grid.widths[feature] <= room else 0):
            count, low, high = kept[side, feature], (1 if side else code), (code if side else last)
            if code == 0 or grid.categories[feature]:
                count, low, high = 0, code, code
                for row in rows:
                    count += grid.by_row[row, feature] == code
            ties = 0 if count < fewest else ties
            if count <= fewest and count < len(rows):
                fewest, ties = count, ties + 1
                if random_below(state, ties) == 0:
                    bound[FEATURE], bound[FORM], bound[LOW], bound[HIGH] = feature, RANGE, low, high
    return ties > 0


@kernel
def improve(grid: Grid, stakes: Gains, drafts: Drafts, thorough: bool) -> tuple[Floats, Bits]:
    """Improve each draft in place. Return their scores, and the rows that they match.

    Each step moves, drops or adds one bound. A thorough step may also swap it for any other.
    """
    count, slots, codes = drafts.masks.shape
    words = len(stakes.open_rows)
    scratch = new_scratch(grid, codes)
    scores, covers = np.empty(count), np.empty((count, words), dtype=np.uint64)
    passes, passed = np.empty((slots, words), dtype=np.uint64), np.zeros(words * 64, dtype=np.uint8)
    for draft in range(count):
        bounds, masks = drafts.bounds[draft], drafts.masks[draft]
        for slot in range(slots):
            _mark(grid, bounds[slot], masks[slot], passed, passes[slot])
        scores[draft] = _climb(grid, stakes, bounds, masks, passes, passed, scratch, thorough)
        for word in range(words):
            covers[draft, word] = passes[0, word]
            for slot in range(1, slots):
                covers[draft, word] &= passes[slot, word]
    return scores, covers


@kernel
def rescore(stakes: Gains, bounds: Ints, covers: Bits) -> Floats:
    """What drafts that match these rows would score at these stakes."""
    scores = np.zeros(len(covers))
    for draft in range(len(covers)):
        for slot in range(bounds.shape[1]):
            scores[draft] -= cost(stakes, bounds[draft, slot])
        for word in range(covers.shape[1]):
            left = covers[draft, word] & stakes.open_rows[word]
            while left:
                scores[draft] += stakes.gains[word * 64 + lowest_bit(left)]
                left &= left - ONE
    return scores


@inner
def _climb(
    grid: Grid,
    stakes: Gains,
    bounds: Ints,
    masks: Bools,
    passes: Bits,
    passed: Bytes,
    scratch: Scratch,
    thorough: bool,
) -> float:
    slots, rows = len(bounds), np.empty(len(stakes.open_rows), dtype=np.uint64)
    score, idle, tried_adding = -np.inf, 0, False
    for step in range(_MOST_SWEEPS * slots):
        bound, slot = bounds[step % slots], step % slots
        before = (bound[FEATURE], bound[FORM], bound[LOW], bound[HIGH])
        idle += 1
        if idle > slots:
            break
        if before[FEATURE] == UNUSED and tried_adding:
            continue
        room, others_cost = stakes.max_conditions, 0.0
        for word in range(len(rows)):
            rows[word] = stakes.open_rows[word]
        for other in range(slots):
            if other != slot and bounds[other, FEATURE] != UNUSED:
                room -= grid.widths[bounds[other, FEATURE]]
                others_cost += cost(stakes, bounds[other])
                for word in range(len(rows)):
                    rows[word] &= passes[other, word]
        anywhere = thorough or before[FEATURE] == UNUSED
        first, stop = (0, len(grid.widths)) if anywhere else (before[FEATURE], before[FEATURE] + 1)
        reached = (
            best_bound(grid, stakes, rows, first, stop, room, scratch, bound, masks[slot])
            - others_cost
        )
        tried_adding |= before[FEATURE] == UNUSED
        if before != (bound[FEATURE], bound[FORM], bound[LOW], bound[HIGH]) or bound[FORM] > RANGE:
            _mark(grid, bound, masks[slot], passed, passes[slot])
        if reached > score + 1e-9:
            idle, tried_adding = 1, False
        score = reached
    return score


@leaf
def _mark(grid: Grid, bound: Ints, mask: Bools, passed: Bytes, passes: Bits) -> None:
    """Set `passes` to the rows within the bound. `passed` is scratch space, a byte for each row."""
    if bound[FEATURE] == UNUSED:
        for word in range(len(passes)):
            passes[word] = ~np.uint64(0)
        return
    codes, low, high = (
        grid.by_feature[bound[FEATURE]],
        np.uint16(bound[LOW]),
        np.uint16(bound[HIGH]),
    )
    if bound[FORM] == RANGE:
        for row in range(len(codes)):
            passed[row] = (codes[row] >= low) & (codes[row] <= high)
    else:
        for row in range(len(codes)):
            passed[row] = mask[codes[row]]
    # The product gathers the lowest bit of eight bytes into one byte.
    eights, packed = passed.view(np.uint64), passes.view(np.uint8)
    for at in range(len(packed)):
        packed[at] = (eights[at] * np.uint64(0x0102040810204080)) >> np.uint64(56)
