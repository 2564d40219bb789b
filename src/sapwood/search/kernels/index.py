"""Finds the rows inside a box, exactly, without looking at most of them.

A box is an array with one side in each row: (feature, low, high), both ends included.
Two NaN ends stand for "is missing".
"""

from typing import NamedTuple, cast

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.search.kernels.jit import ONE, bit, inner, kernel, leaf, lowest_bit, popcount

SAMPLE_ROWS = 8_192
# For `most`. Given a plain int, Numba would compile a function again for that very value.
ALL, NONE = cast("int", np.int64(2**62)), cast("int", np.int64(0))
_BLOCK_WORDS = 512
_GAPS = -1  # in the place of a first bin: the side takes the missing values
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
    has_gaps: Bools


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
        np.zeros(features, dtype=bool),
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
            if np.isnan(value):
                index.has_gaps[feature] = True
            else:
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
def rows_in(index: Index, box: Floats, found: Bits, most: int) -> int:
    """Set `found` to the rows in the box, and count them. A short `found` sees the first rows.

    Once the count is over `most` it may stop, leaving the count and `found` incomplete.
    """
    spans = np.empty((len(box), 5), dtype=np.int64)
    for side in range(len(box)):
        _span(index, int(box[side, 0]), box[side, 1], box[side, 2], spans[side])
    count, start, queue = 0, 0, np.empty(65 * min(len(found), _BLOCK_WORDS), dtype=np.int64)
    while start < len(found) and count <= most:
        block = found[start : start + _BLOCK_WORDS]
        _touched(index, spans, start, block)
        for side in range(len(box)):
            _check(index, spans[side], box[side, 1], box[side, 2], start, block, queue)
        for word in block:
            count += popcount(word)
        start += _BLOCK_WORDS
    return count


@leaf
def _span(index: Index, feature: int, low: float, high: float, span: Ints) -> None:
    """Write the feature, the bins that a side touches, and the bins that it wholly covers."""
    lows, highs = index.lows[feature], index.highs[feature]
    start, stop = 0, index.bins[feature]
    while start < stop and highs[start] < low:
        start += 1
    while start < stop and lows[stop - 1] > high:
        stop -= 1
    span[0], span[1], span[2] = feature, _GAPS if np.isnan(low) else start, stop
    span[3] = start + (start < stop and lows[start] < low)
    span[4] = stop - (start < stop and highs[stop - 1] > high)


@leaf
def _touched(index: Index, spans: Ints, start: int, block: Bits) -> None:
    """The rows in the bins that every side touches. Bitsets that rule out no row are not read."""
    everyone = index.everyone[start:]
    for at in range(len(block)):
        block[at] = everyone[at]
    for side in range(len(spans)):
        feature, first, stop = spans[side, 0], spans[side, 1], spans[side, 2]
        if first:
            unwanted = index.below[feature, stop if first == _GAPS else first, start:]
            for at in range(len(block)):
                block[at] &= ~unwanted[at]
        if first != _GAPS and (stop < index.bins[feature] or index.has_gaps[feature]):
            wanted = index.below[feature, stop, start:]
            for at in range(len(block)):
                block[at] &= wanted[at]


@leaf
def _check(
    index: Index, span: Ints, low: float, high: float, start: int, block: Bits, queue: Ints
) -> None:
    """Look up the values of the rows that are in a bin which the side only partly covers.

    The rows are queued first, so that the waits for their scattered values overlap.
    """
    feature, first, stop, sure_first, sure_stop = span[0], span[1], span[2], span[3], span[4]
    if first == _GAPS or (sure_first == first and sure_stop == stop):
        return
    before, upto = index.below[feature, sure_first, start:], index.below[feature, sure_stop, start:]
    values = index.values[feature, 64 * start :]
    words, rows, busy = queue[: len(block)], queue[len(block) :], 0
    for at in range(len(block)):
        words[np.uint64(busy)] = at
        busy += block[at] & (before[at] | ~upto[at]) != 0
    queued = 0
    for word in words[:busy]:
        doubtful = block[word] & (before[word] | ~upto[word])
        while doubtful:
            rows[np.uint64(queued)] = word * 64 + lowest_bit(doubtful)
            doubtful &= doubtful - ONE
            queued += 1
    for row in rows[:queued]:
        value = values[np.uint64(row)]
        block[np.uint64(row >> 6)] ^= np.uint64((value < low) | (value > high)) << np.uint64(
            row & 63
        )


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
        counts[i] = rows_in(index, sides[starts[i] : starts[i + 1]], found, ALL)
    return counts


@kernel
def count_in(index: Index, box: Floats, first_rows: int) -> int:
    """The number of rows in one box, among the first rows or ALL."""
    found = np.empty(min(len(index.everyone), first_rows // 64), dtype=np.uint64)
    return rows_in(index, box, found, ALL)
