"""Finds the rows inside a box, exactly, without looking at most of them.

A box is an array with one side in each row: (feature, low, high), both ends included.
Two NaN ends stand for "is missing".
"""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.search.jit import ONE, bit, inner, kernel, lowest_bit, popcount

SAMPLE_ROWS = 16_384
_TAIL = 2.0 ** np.array([-10, -8, -7, -6, -5])  # anomalies live in the tails
_LEVELS = np.concatenate([_TAIL, np.arange(1, 16) / 16, 1 - _TAIL[::-1]])


class Index(NamedTuple):
    """Each feature's values fall into a few bins, with a bitset of the rows below each."""

    values: Floats  # [feature, row]
    bins: Ints  # how many each feature has
    lows: Floats  # [feature, bin]: the least value in the bin
    highs: Floats
    below: Bits  # [feature, bin, word]: the rows in earlier bins; at `bins`, all but the missing
    everyone: Bits


def build_index(values: Floats, run: Run) -> Index:
    features, rows = values.shape
    words, most = (rows + 63) // 64, len(_LEVELS) + 1
    everyone = np.full(words, np.iinfo(np.uint64).max, dtype=np.uint64)
    everyone[-1:] >>= np.uint64(-rows % 64)
    index = Index(
        values,
        np.zeros(features, dtype=np.int64),
        np.full((features, most), np.inf),
        np.full((features, most), -np.inf),
        np.zeros((features, most + 1, words), dtype=np.uint64),
        everyone,
    )

    def fill(part: slice) -> None:
        ordered = np.sort(values[part, :: max(1, rows // SAMPLE_ROWS)], axis=1)
        _fill(index, part.start, ordered, _LEVELS)

    run.map("Indexing rows", fill, chunks(features, max(1, 2**20 // max(rows, 1))))
    return index


@kernel
def _fill(index: Index, first: int, ordered: Floats, levels: Floats) -> None:
    cuts = np.empty(len(levels))
    for offset in range(len(ordered)):
        feature, sample = first + offset, ordered[offset]
        present = 0
        while present < len(sample) and not np.isnan(sample[present]):
            present += 1
        count = 0
        for level in levels:
            if present:
                cut = sample[int(level * present)]
                if cut < sample[present - 1] and (count == 0 or cut > cuts[count - 1]):
                    cuts[count] = cut
                    count += 1
        below, lows, highs = index.below[feature], index.lows[feature], index.highs[feature]
        for row, value in enumerate(index.values[feature]):
            if not np.isnan(value):
                at = 0
                for step in range(count):
                    at += value > cuts[step]
                below[at + 1, row >> 6] |= bit(row)
                lows[at], highs[at] = min(lows[at], value), max(highs[at], value)
        for at in range(count + 1):
            for word in range(below.shape[1]):
                below[at + 1, word] |= below[at, word]
        index.bins[feature] = count + 1


@inner
def rows_in(index: Index, box: Floats, found: Bits) -> int:
    """Set `found` to the rows in the box, and count them. A short `found` sees the first rows."""
    words = len(found)
    doubtful = np.zeros(words, dtype=np.uint64)
    for word in range(words):
        found[word] = index.everyone[word]
    for side in range(len(box)):
        _narrow(index, int(box[side, 0]), box[side, 1], box[side, 2], found, doubtful)
    count = 0
    for word in range(words):
        unchecked = found[word] & doubtful[word]
        while unchecked:
            row = word * 64 + lowest_bit(unchecked)
            unchecked &= unchecked - ONE
            for side in range(len(box)):
                value = index.values[int(box[side, 0]), row]
                if value < box[side, 1] or value > box[side, 2]:
                    found[word] &= ~bit(row)
                    break
        count += popcount(found[word])
    return count


@inner
def _narrow(
    index: Index, feature: int, low: float, high: float, found: Bits, doubtful: Bits
) -> None:
    """Keep the bins that the side touches. Those that it only partly covers are doubtful."""
    bins, lows, highs = index.bins[feature], index.lows[feature], index.highs[feature]
    if np.isnan(low):
        present = index.below[feature, bins]
        for word in range(len(found)):
            found[word] &= ~present[word]
        return
    start, stop = 0, bins
    while start < stop and highs[start] < low:
        start += 1
    while start < stop and lows[stop - 1] > high:
        stop -= 1
    sure_start = start + (start < stop and lows[start] < low)
    sure_stop = stop - (start < stop and highs[stop - 1] > high)
    before, upto = index.below[feature, start], index.below[feature, stop]
    sure_before, sure_upto = index.below[feature, sure_start], index.below[feature, sure_stop]
    for word in range(len(found)):
        found[word] &= upto[word] & ~before[word]
    for word in range(len(found)):
        doubtful[word] |= sure_before[word] | ~sure_upto[word]


@inner
def list_rows(found: Bits, count: int) -> Ints:
    rows, at = np.empty(count, dtype=np.int64), 0
    for word in range(len(found)):
        left = found[word]
        while left:
            rows[at] = word * 64 + lowest_bit(left)
            left &= left - ONE
            at += 1
    return rows


@kernel
def count_rows(index: Index, sides: Floats, starts: Ints) -> Ints:
    """The number of rows in each box. Box i is `sides[starts[i] : starts[i + 1]]`."""
    found = np.empty(len(index.everyone), dtype=np.uint64)
    counts = np.empty(len(starts) - 1, dtype=np.int64)
    for i in range(len(counts)):
        counts[i] = rows_in(index, sides[starts[i] : starts[i + 1]], found)
    return counts


def count_in(index: Index, box: Floats) -> int:
    return int(count_rows(index, box, np.array([0, len(box)]))[0])
