"""Numbers as small whole codes, so that a histogram can score every threshold at once."""

import numpy as np

from sapwood.base.arrays import Bools, Bytes, Floats, Ints
from sapwood.kernels.jit import kernel

# Anomalies live where few normal rows do, so most edges follow them. With the two ends of the
# normal rows there are 127, which seven steps of bisection need.
_BY_ANOMALIES, _BY_NORMAL = 84, 41
_NORMAL_ROWS = 2_000  # enough to place theirs


def bin_edges(values: Floats, flags: Bools) -> Floats:
    """For each feature, the greatest value of each bin but the last. Infinities pad the row."""
    normal = values.compress(~flags, axis=1)
    # Every second mark lies just below its anomaly, so that a range can begin there.
    marks, steps = _quantiles(values.compress(flags, axis=1), _BY_ANOMALIES)
    usual, _ = _quantiles(normal[:, :: normal.shape[1] // _NORMAL_ROWS + 1], _BY_NORMAL)
    least, most = (pick.reduce(normal, axis=1, initial=np.nan) for pick in (np.fmin, np.fmax))
    with np.errstate(over="ignore"):
        marks = np.where(steps % 2, marks, np.nextafter(marks, -np.inf))
        edges = np.sort(np.column_stack([marks, usual, np.nextafter(least, -np.inf), most]), axis=1)
    low, high = (pick.reduce(values, axis=1, keepdims=True) for pick in (np.fmin, np.fmax))
    useful = (edges >= low) & (edges < high)
    useful[:, 1:] &= edges[:, 1:] != edges[:, :-1]
    return np.sort(np.where(useful, edges, np.inf), axis=1)


def _quantiles(values: Floats, count: int) -> tuple[Floats, Ints]:
    """Also each one's place in half steps, of which every value has two."""
    ordered = np.sort(np.column_stack([values, np.full(len(values), np.nan)]), axis=1)
    present = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    steps = np.rint(np.linspace(0, 1, count) * np.maximum(2 * present - 1, 0)).astype(np.int64)
    return np.take_along_axis(ordered, steps // 2, axis=1), steps


def to_codes(values: Floats, edges: Floats) -> Bytes:
    """The bins count from 1, and 0 is a missing value."""
    codes = np.empty(values.shape, dtype=np.uint8)
    _bisect(np.ascontiguousarray(values), np.ascontiguousarray(edges), codes)
    return codes


@kernel
def _bisect(values: Floats, edges: Floats, codes: Bytes) -> None:
    for feature in range(len(values)):
        tops = edges[feature]
        for row in range(values.shape[1]):
            value, below = values[feature, row], 0
            for step in (64, 32, 16, 8, 4, 2, 1):
                below += step * (tops[np.uint64(below + step - 1)] < value)
            codes[feature, row] = (below + 1) * (value == value)
