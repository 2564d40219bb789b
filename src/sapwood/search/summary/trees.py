"""Extremely randomized trees (Geurts, Ernst and Wehenkel, 2006), which vote on made-up rows."""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.search.kernels.jit import kernel, leaf, random_below


class TreeRows(NamedTuple):
    values: Floats  # [feature, row], all finite: the known rows, and then those to vote on
    odd: Bools  # of the known rows


@kernel
def vote(data: TreeRows, trees: int, tries: int, state: Bits) -> Floats:
    """The mean share of anomalies in the leaves that each unknown row falls into.

    No tree is kept: the unknown rows go down each one as it grows.
    """
    count = len(data.odd)
    known, unknown = np.arange(count), np.arange(count, data.values.shape[1])
    votes, pending = np.zeros(len(unknown)), np.empty((count + 1, 4), dtype=np.int64)
    for _ in range(trees):
        start, stop, first, last, waiting = 0, count, 0, len(unknown), 0
        while True:
            rows, odd = known[start:stop], 0
            for row in rows:
                odd += data.odd[row]
            feature, cut = -1, 0.0
            if 0 < odd < len(rows) and first < last:
                feature, cut = _best_random_cut(data, rows, odd, tries, state)
            if feature >= 0:
                middle = start + _partition(data.values[feature], rows, cut)
                split = first + _partition(data.values[feature], unknown[first:last], cut)
                saved = pending[waiting]
                saved[0], saved[1], saved[2], saved[3] = middle, stop, split, last
                stop, last, waiting = middle, split, waiting + 1
                continue
            for row in unknown[first : last if odd else first]:
                votes[row - count] += odd / len(rows) / trees
            if not waiting:
                break
            waiting -= 1
            saved = pending[waiting]
            start, stop, first, last = saved[0], saved[1], saved[2], saved[3]
    return votes


@leaf
def _best_random_cut(
    data: TreeRows, rows: Ints, odd: int, tries: int, state: Bits
) -> tuple[int, float]:
    """Of a few cuts, each between an anomaly and a normal row, the purest by Gini."""
    best, best_cut, purest, tried = -1, 0.0, -1.0, 0
    for _ in range(8 * tries):
        feature = random_below(state, len(data.values))
        values = data.values[feature]
        one = values[_random_row(data, rows, True, state)]
        other = values[_random_row(data, rows, False, state)]
        low, high = min(one, other), max(one, other)
        cut = low + (high - low) * random_below(state, 2**20) / 2**20
        if cut >= high:
            continue
        below, odd_below = 0, 0
        for row in rows:
            below += values[row] <= cut
            odd_below += (values[row] <= cut) & data.odd[row]
        purity = odd_below**2 / below + (odd - odd_below) ** 2 / (len(rows) - below)
        if purity > purest:
            best, best_cut, purest = feature, cut, purity
        tried += 1
        if tried == tries:
            break
    return best, best_cut


@leaf
def _random_row(data: TreeRows, rows: Ints, odd: bool, state: Bits) -> int:
    while True:
        row: int = rows[random_below(state, len(rows))]
        if data.odd[row] == odd:
            return row


@leaf
def _partition(values: Floats, rows: Ints, cut: float) -> int:
    below = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[below] = rows[below], row
        below += values[row] <= cut
    return below
