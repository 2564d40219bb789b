"""How rare a value is beside those of some reference rows."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sapwood.base.arrays import Floats, Ints

_Z = np.linspace(0, 30, 601)
_LOG_TAIL = np.log([math.erfc(z / math.sqrt(2)) / 2 for z in _Z])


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


def log_normal_tail(z_scores: Floats) -> Floats:
    """The logarithm of the share of normal numbers above each z-score, from 0 to 30.

    >>> np.exp(log_normal_tail(np.array([0, 1.96]))).round(3).tolist()
    [0.5, 0.025]
    """
    return np.asarray(np.interp(z_scores, _Z, _LOG_TAIL))
