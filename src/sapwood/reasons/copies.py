"""Finds the rows that are copies of each other, so that work on them is done once."""

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def cell_keys(bits: Bits) -> Bits:
    """[row, column]: each cell scrambled with its column, so that a row's sum is a hash of it."""
    keys, salts = bits, np.arange(bits.shape[1], dtype=np.uint64) * _MULTIPLIER
    for _ in range(2):
        keys = (keys ^ (keys >> _HALF) ^ salts) * _MULTIPLIER
    return keys ^ (keys >> _HALF)


def row_keys(*matrices: Floats | Bools) -> Bits:
    """A 64-bit hash of each row of some matrices, side by side."""
    cells = np.hstack(matrices, dtype=float)
    plain = np.where(np.isnan(cells), np.nan, cells + 0.0)  # one NaN, and one zero
    return np.asarray(cell_keys(plain.view(np.uint64)).sum(axis=1))


def distinct(keys: Bits) -> tuple[Ints, Ints]:
    """The first row with each key and, for each row, which of those it is a copy of."""
    _, originals, copied = np.unique(keys, return_index=True, return_inverse=True)
    return originals, copied
