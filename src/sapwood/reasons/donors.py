"""Chooses the normal rows whose values a counterfactual proposes."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.running import chunks
from sapwood.base.table import TIME_KINDS
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.copies import distinct, row_keys

NO_DONOR = -1

_CHANGED = 0.01  # the weight of a changed feature, beside one that a rule names
_SAME_CATEGORY = 1e4  # the ranks of rare categories lie close, though they are not alike
_UNFIT = 1e9
_BATCH_ROWS = 512

_thread_pools = cache(ThreadpoolController)  # finding them takes longer than one row's search


class Donors:
    """For changes to the named columns."""

    def __init__(self, baseline: Baseline, names: Sequence[str]) -> None:
        self._reference, table = baseline.reference, baseline.donors
        self._places = baseline.places(names)[: len(baseline.encodings)]
        self._points = self._ranks(self._reference.values.T[: table.height])
        self._usual = np.median(self._points, axis=0)
        # When a row happened is a fact, and another row's moment would be no advice.
        self.movable = np.array([table.columns[name].kind not in TIME_KINDS for name in names])
        # A code such as −999 is no value to propose, nor is the lack of a term over earlier rows.
        self._unfit = np.zeros((len(names) + 1, table.height))
        for place, encoding in zip(self._places, baseline.encodings, strict=True):
            feature = encoding.feature
            if feature.window or (feature.is_plain_number and feature.columns[0].missing):
                is_gap = table.cells[feature.names[0]].is_null() & (not feature.window)
                self._unfit[place] += (feature.values(table).is_null() & ~is_gap).to_numpy()

    def nearest(self, values: Floats, changed: Bools, named: Bools, count: int) -> Ints:
        """[row, rank]: the donors most like each row would be, were its changed cells usual.

        `changed` and `named` are [row, column]. Likeness counts most in the named columns. Where
        too few donors are fit, the list ends in NO_DONOR.
        """
        is_changed, is_named = (self.by_feature(marks) for marks in (changed, named))
        points = np.where(is_changed, self._usual, self._ranks(values))
        in_context = np.where(self._reference.categorical, _SAME_CATEGORY, 1)
        weights = np.select(
            [is_changed, is_named], [_CHANGED, in_context], 1 / (len(in_context) + 1)
        )
        originals, copied = distinct(row_keys(points, weights, changed))
        donors = np.arange(len(self._points))
        nearest = np.empty((len(originals), min(count, len(donors))), dtype=np.int64)
        with _thread_pools().limit(limits=1):  # idle BLAS threads would spin
            for part in chunks(len(originals), _BATCH_ROWS):
                rows = originals[part]
                squares = weights[rows] @ self._points.T**2
                squares -= 2 * (weights[rows] * points[rows]) @ self._points.T
                squares += _UNFIT * changed[rows] @ self._unfit[:-1]
                squares += donors / _UNFIT  # ties go to the first, whatever the rounding errors
                for rank in range(nearest.shape[1]):
                    best = np.arange(len(rows)), squares.argmin(axis=1)
                    nearest[part, rank] = np.where(squares[best] < _UNFIT / 2, best[1], NO_DONOR)
                    squares[best] = np.inf
        return nearest[copied]

    def by_feature(self, marks: Bools) -> Bools:
        """From [row, column] to [row, feature]."""
        return marks[:, self._places] & (self._places >= 0)

    def _ranks(self, values: Floats) -> Floats:
        return self._reference.quantiles(self._reference.place(values))
