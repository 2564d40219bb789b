"""Seeded random samples of a column. Every n-th row would miss whatever takes turns."""

from functools import lru_cache

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints


@lru_cache(maxsize=8)
def random_rows(count: int, most: int) -> Ints:
    """Draw at most so many of `count` positions, in order, and always the same ones."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def sampled(values: pl.Series, most: int) -> pl.Series:
    """Draw at most so many cells, in order. Columns of one length give the same rows."""
    return values if len(values) <= most else values.gather(random_rows(len(values), most))
