"""Allows for rows having been flagged as the extremes of a table.

Take the top 1% out of pure noise, and each of those rows lies beyond nearly all that are left. So
being far out counts only as far as it is rare among the extremes that noise would give.
"""

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.detect.noise import Noise
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.standing import RowStanding


class PickedExtremes:
    def __init__(self, baseline: Baseline, share: float) -> None:
        """That `share` of all the rows was flagged."""
        self._is_amount = np.array([e.feature.is_amount for e in baseline.encodings], dtype=bool)
        self._noise = Noise(baseline.measurer.reference.values[self._is_amount])
        self._calibration, self._share = baseline.calibration, share

    def chance(self, standing: RowStanding) -> Floats:
        """The least that each row's chance can be."""
        if not self._is_amount.any():
            return np.zeros(len(standing.surprise))
        among_extremes = self._noise.chance(standing.rows.values.T[self._is_amount]) / self._share
        # A hole, a new category and a new word are no part of a tail, and count as ever.
        margin = standing.margins[:, ~self._is_amount].max(axis=1, initial=0)
        others = standing.measures._replace(margin=margin, distance=np.zeros(len(margin)))
        is_in_tail = self._is_amount[standing.surprise.argmax(axis=1)]
        return np.where(is_in_tail, np.minimum(among_extremes, self._calibration.chance(others)), 0)
