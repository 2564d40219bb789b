"""Finds the rows that are copies of each other, so that work on them is done once."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.base.table import Table, distinct_rows

Result = TypeVar("Result")

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def cell_keys(bits: Bits) -> Bits:
    """[row, column]: each cell scrambled with its column, so that a row's sum is a hash of it."""
    keys, salts = bits, np.arange(bits.shape[1], dtype=np.uint64) * _MULTIPLIER
    for _ in range(2):
        keys = (keys ^ (keys >> _HALF) ^ salts) * _MULTIPLIER
    return keys ^ (keys >> _HALF)


def row_keys(*matrices: Floats | Ints | Bools) -> Bits:
    """A 64-bit hash of each row of some matrices, side by side."""
    cells = np.hstack(matrices, dtype=float)
    plain = np.where(np.isnan(cells), np.nan, cells + 0.0)  # one NaN, and one zero
    return np.asarray(cell_keys(plain.view(np.uint64)).sum(axis=1))


def distinct(keys: Bits) -> tuple[Ints, Ints]:
    """The first row with each key and, for each row, which of those it is a copy of."""
    _, originals, copied = np.unique(keys, return_index=True, return_inverse=True)
    return originals, copied


def once_each(keys: Bits, work: Callable[[int], Result]) -> list[Result]:
    """Give each row's result. The work is done for the first row with each key, and shared."""
    originals, copied = distinct(keys)
    results = list(map(work, originals.tolist()))
    return list(map(results.__getitem__, copied.tolist()))


class DistinctCells(NamedTuple):
    """The different cells of one column. A log has few, and text is slow to work on."""

    table: Table
    copied: Ints  # for each row, which of them it has

    @classmethod
    def of(cls, table: Table, name: str) -> "DistinctCells":
        originals, copied = distinct_rows(table.cells[name])
        return cls(table.select([name]).take(originals), copied)
