"""Allows for rows having been flagged as the extremes of a table.

Take the top 1% out of pure noise, and each of those rows lies beyond nearly all that are left. So
being far out counts only as far as it is rare among the extremes that noise would give.
"""

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.detect.noise import Noise
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.standing import Standing, single_measures
from sapwood.reasons.tuning import TUNING


class PickedExtremes:
    def __init__(self, baseline: Baseline, share: float) -> None:
        """That `share` of all the rows was flagged."""
        self._is_amount = np.array([e.feature.is_amount for e in baseline.encodings], dtype=bool)
        self._noise = Noise(baseline.reference.values[self._is_amount])
        self._baseline, self._share = baseline, share

    def chance(self, standing: Standing) -> Floats:
        """The least that each row's chance can be."""
        chance = self._noise.chance(standing.rows.values.T[self._is_amount]) / self._share
        doubted = np.flatnonzero(chance > TUNING.strong_chance)
        if len(doubted):
            # A hole, a gap, a new category and a new word are no part of a tail, and count as ever.
            standing, judge = standing.take(doubted), self._baseline.judge
            has_tail = self._is_amount & ~standing.rows.exact
            margin = standing.margins.max(axis=1, where=~has_tail, initial=0)
            hole = judge.measure(standing)[0].hole
            others = single_measures(standing)._replace(margin=margin, hole=hole)
            is_in_tail = has_tail[np.arange(len(doubted)), standing.rarity.argmax(axis=1)]
            chance[doubted] = np.minimum(chance[doubted], judge.chance(others)) * is_in_tail
        return chance
