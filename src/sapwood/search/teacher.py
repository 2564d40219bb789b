"""The model that labels synthetic rows. It is more flexible than rules."""

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.engines.population import draw
from sapwood.features.feature import spreads
from sapwood.kernels.jit import random_states
from sapwood.search.grid import Grid
from sapwood.search.trees import vote

_NORMAL_ROWS = 10_000  # that the trees grow on, besides those asked for
_MOST_TRIES = 48  # random cuts at a node


class Teacher:
    def __init__(self, grid: Grid, random: np.random.Generator) -> None:
        self.odd, self.random = grid.odd, random
        shares = [_share_of_anomalies(values, grid.odd) for values in grid.listed]
        values = np.vstack([grid.values, *shares])
        self.spreads = spreads(values[:, :: values.shape[1] // 2_000 + 1])[:, None]
        scaled = values / self.spreads
        finite = np.isfinite(scaled)
        self._low = scaled.min(axis=1, where=finite, initial=0, keepdims=True)
        self._high = scaled.max(axis=1, where=finite, initial=0, keepdims=True)
        self.values = self.made_finite(scaled)  # [feature, row], in standard deviations

    def made_finite(self, scaled: Floats) -> Floats:
        """Infinities and gaps, placed a step beyond the values of their feature."""
        if np.isfinite(scaled).all():
            return scaled
        return np.where(np.isnan(scaled), self._low - 2, scaled.clip(self._low - 1, self._high + 1))

    def votes(self, values: Floats, known: Ints, trees: int) -> Floats:
        """Votes on other rows, by trees grown on the known rows and on some normal ones."""
        known = np.union1d(known, draw(np.flatnonzero(~self.odd), _NORMAL_ROWS, self.random))
        both = np.hstack([self.values.take(known, axis=1), values])
        tries = min(round(1.5 * len(values)), _MOST_TRIES)
        return vote(both, self.odd[known], trees, tries, random_states(self.random, 1)[0])


def _share_of_anomalies(values: Ints, odd: Bools) -> Floats:
    """A value of a list as something that a tree can cut."""
    shares: Floats = (np.bincount(values, odd) + odd.mean()) / (np.bincount(values) + 1)
    return shares[values]
