"""Finds the rows inside a box, exactly, without looking at most of them.

A box is a sequence of sides: (feature, low, high), both ends included. Two NaN ends stand for
"is missing".
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.base.running import chunks
from sapwood.kernels.jit import ONE, kernel, lowest_bit, popcount, to_bits

Side: TypeAlias = tuple[int, float, float]
Box: TypeAlias = Sequence[Side]

_TAIL = 2.0 ** np.array([-10, -8, -6, -5, -4])  # anomalies live in the tails
_LEVELS = np.concatenate([_TAIL, np.arange(1, 8) / 8, 1 - _TAIL[::-1]])
_SAMPLE_ROWS = 8_192
_BLOCK_ROWS = 32_768  # they stay in the processor's cache


def holds(box: Box, rows: Floats, at: int) -> bool:
    """Whether one of the rows, which are [row, feature], is in the box."""
    for feature, low, high in box:
        value = rows.item(at, feature)
        if not (low <= value <= high or (low != low and value != value)):
            return False
    return True


class Index:
    """A feature's values fall into a few bins, with a bitset of the rows below each.

    A feature is binned when a box first names it. Only the `members` are ever found.
    """

    def __init__(self, columns: Sequence[Floats], members: Bools) -> None:
        self.columns, self._members = columns, to_bits(members)
        self._binned: dict[int, tuple[Floats, Floats, Bits]] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_binned": {}}

    def count(self, box: Box) -> int:
        return self._find(box, len(self._members))[1]

    def rows(self, box: Box, share: float = 1.0) -> Ints:
        """The rows in the box, among this first share of them."""
        found, count = self._find(box, int(share * len(self._members)))
        rows = np.empty(count, dtype=np.int64)
        _list_rows(found, rows)
        return rows

    def count_many(self, sides: Floats, starts: Ints) -> Ints:
        """The number of rows in each box. Box i is `sides[starts[i] : starts[i + 1]]`."""
        parts = zip(*map(self._bins, range(len(self.columns))), strict=True)
        values, edges, below = map(np.stack, parts)
        counts, found = np.empty(len(starts) - 1, dtype=np.int64), self._members.copy()
        _count_many(values, edges, below, self._members, sides, starts, found, counts)
        return counts

    def _find(self, box: Box, words: int) -> tuple[Bits, int]:
        found = self._members[:words].copy()
        if not box:
            return found, int(np.bitwise_count(found).sum())
        box = [(feature, float(low), float(high)) for feature, low, high in box]  # or two compile
        for feature, low, high in box[1:]:  # the bins rule out most rows before any is looked up
            _narrow(found, *self._bins(feature), low, high, False)
        for feature, low, high in box:
            count = _narrow(found, *self._bins(feature), low, high, True)
        return found, count

    def _bins(self, feature: int) -> tuple[Floats, Floats, Bits]:
        if feature not in self._binned:
            self._binned[feature] = _binned(self.columns[feature])
        return self._binned[feature]


@np.errstate(over="ignore")  # of the step beyond the largest float
def _binned(column: Floats) -> tuple[Floats, Floats, Bits]:
    """The values; each bin's least and greatest possible value; and the rows in earlier bins."""
    values = np.ascontiguousarray(column).view()
    values.flags.writeable = False  # as some are already, and each kind would compile anew
    sample = np.sort(values[:: max(1, len(values) // _SAMPLE_ROWS)])
    sample = np.append(sample[~np.isnan(sample)], np.inf)
    cuts = sample[(_LEVELS * (len(sample) - 1)).astype(int)]
    distinct, repeats = np.unique(cuts, return_counts=True)
    before = np.nextafter(distinct[repeats > 1], -np.inf)  # a common value gets a bin to itself
    highs = np.full(len(_LEVELS) + 1, np.inf)
    highs[: len(distinct) + len(before)] = np.sort(np.concatenate([distinct, before]))
    lows = np.append(-np.inf, np.nextafter(highs[:-1], np.inf))
    below = np.zeros((len(highs) + 1, (len(values) + 63) // 64), dtype=np.uint64)
    for part in chunks(len(values), _BLOCK_ROWS):
        packed = np.packbits(values[part] <= highs[:, None], axis=1, bitorder="little")
        below.view(np.uint8)[1:, part.start // 8 :][:, : packed.shape[1]] = packed
    return values, np.array([lows, highs]), below


@kernel
def _narrow(
    found: Bits, values: Floats, edges: Floats, below: Bits, low: float, high: float, exactly: bool
) -> int:
    """Keep the rows in the bins that the side touches or, `exactly`, in the side. Count them."""
    first, stop, count = 0, edges.shape[1], 0
    if low != low:
        for word in range(len(found)):
            found[word] &= ~below[stop, word]
            count += popcount(found[word])
        return count
    while edges[1, first] < low:
        first += 1
    while edges[0, stop - 1] > high:
        stop -= 1
    wanted, unwanted = below[stop], below[first]
    for word in range(len(found)):
        found[word] &= wanted[word] & ~unwanted[word]
    if not exactly:
        return 0
    before, upto = below[first + (edges[0, first] < low)], below[stop - (edges[1, stop - 1] > high)]
    for word in range(len(found)):
        doubtful = found[word] & (before[word] | ~upto[word])
        while doubtful:
            place = lowest_bit(doubtful)
            value = values[64 * word + place]
            found[word] ^= np.uint64((value < low) | (value > high)) << np.uint64(place)
            doubtful &= doubtful - ONE
    for word in range(len(found)):
        count += popcount(found[word])
    return count


@kernel
def _list_rows(found: Bits, rows: Ints) -> None:
    at = 0
    for word in range(len(found)):
        left = found[word]
        while left:
            rows[at] = 64 * word + lowest_bit(left)
            left &= left - ONE
            at += 1


@kernel
def _count_many(
    values: Floats,
    edges: Floats,
    below: Bits,
    members: Bits,
    sides: Floats,
    starts: Ints,
    found: Bits,
    counts: Ints,
) -> None:
    for box in range(len(counts)):
        for word in range(len(found)):
            found[word] = members[word]
        for turn in range(2):
            for at in range(starts[box], starts[box + 1]):
                feature, low, high = int(sides[at, 0]), sides[at, 1], sides[at, 2]
                counts[box] = _narrow(
                    found, values[feature], edges[feature], below[feature], low, high, turn == 1
                )
