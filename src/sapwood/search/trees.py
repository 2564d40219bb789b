"""Extremely randomized trees (Geurts, Ernst and Wehenkel, 2006), which vote on synthetic rows."""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.kernels.jit import kernel, leaf, random_below
from sapwood.search.layout import Records, record_type

_JUDGES = 256  # rows of each side, where a node has more, that a cut is judged on


class RowRange(NamedTuple):
    start: int
    stop: int


_ROW_RANGE = record_type(RowRange)


def vote(values: Floats, odd: Bools, trees: int, tries: int, state: Bits) -> Floats:
    """The mean share of anomalies in the leaves that each unknown row falls into.

    `values` is by feature and row, and finite. The rows that `odd` tells of come first.
    """
    known, count = len(odd), values.shape[1]
    rows = np.r_[np.flatnonzero(odd), np.flatnonzero(~odd), known:count].astype(np.uint32)
    root = [RowRange(0, odd.sum()), RowRange(odd.sum(), known), RowRange(known, count)]
    votes, pending = np.zeros(count), np.empty((known + 2, len(root)), _ROW_RANGE)
    for _ in range(trees):
        pending[0] = root
        _grow(np.ascontiguousarray(values), rows, tries, state, pending, votes)
    return votes[known:] / trees


@kernel
def _grow(
    values: Floats, rows: Ints, tries: int, state: Bits, pending: Records, votes: Floats
) -> None:
    """No tree is kept: the unknown rows go down each one as it grows.

    A pending node is three ranges of `rows`: its anomalies, normal rows and unknown rows.
    """
    top = 0
    while top >= 0:
        node, child = pending[top], pending[top + 1]
        odd, normal, unknown = (
            rows[node[0].start : node[0].stop],
            rows[node[1].start : node[1].stop],
            rows[node[2].start : node[2].stop],
        )
        feature, cut = -1, 0.0
        if len(odd) and len(normal) and len(unknown):
            feature, cut = _best_random_cut(values, odd, normal, tries, state)
        if feature < 0:
            for at in range(len(unknown) if len(odd) else 0):
                votes[unknown[at]] += len(odd) / (len(odd) + len(normal))
            top -= 1
            continue
        column = values[feature]
        for side in range(3):
            stretch, below = rows[node[side].start : node[side].stop], 0
            for at in range(len(stretch)):
                row = stretch[at]
                stretch[at], stretch[below] = stretch[below], row
                below += column[row] <= cut
            child[side].start, child[side].stop = node[side].start, node[side].start + below
            node[side].start += below
        top += 1


@leaf
def _best_random_cut(
    values: Floats, odd: Ints, normal: Ints, tries: int, state: Bits
) -> tuple[int, float]:
    """Of a few cuts, each between an anomaly and a normal row, the purest by Gini."""
    best, best_cut, purest, tried = -1, 0.0, -1.0, 0
    for _ in range(8 * tries):
        feature = random_below(state, len(values))
        column = values[feature]
        one = column[odd[random_below(state, len(odd))]]
        other = column[normal[random_below(state, len(normal))]]
        low, high = min(one, other), max(one, other)
        cut = low + (high - low) * random_below(state, 2**20) / 2**20
        if cut >= high:
            continue
        odd_below = _count_below(column, odd, cut)
        below = odd_below + _count_below(column, normal, cut)
        above = len(odd) + len(normal) - below
        purity = odd_below**2 / max(below, 1) + (len(odd) - odd_below) ** 2 / max(above, 1)
        if purity > purest:
            best, best_cut, purest = feature, cut, purity
        tried += 1
        if tried == tries:
            break
    return best, best_cut


@leaf
def _count_below(values: Floats, rows: Ints, cut: float) -> float:
    step, below = len(rows) // _JUDGES + 1, 0
    for at in range(0, len(rows), step):
        below += values[rows[np.uint64(at)]] <= cut
    return min(below * step, len(rows))
