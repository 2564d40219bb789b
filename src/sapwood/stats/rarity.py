"""How rare a value is beside those of some reference rows."""

import numpy as np
from numpy.typing import ArrayLike

from sapwood.base.arrays import Floats, Ints


def tail_probability(as_extreme: ArrayLike, rows: ArrayLike) -> Floats:
    """The chance that a new row is this extreme, if `as_extreme` of the reference `rows` are.

    The new row counts as one more of each, so the chance is never 0.

    >>> tail_probability([0, 9], 99).tolist()
    [0.01, 0.1]
    """
    return np.asarray(np.add(as_extreme, 1) / np.add(rows, 1))


def count_as_high(ordered: Floats | Ints, values: Floats | Ints) -> Ints:
    """For each value, how many of the `ordered` ones are at least as high."""
    return np.asarray(len(ordered) - ordered.searchsorted(values), dtype=np.int64)
