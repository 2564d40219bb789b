"""A model that is more flexible than rules, and that the search consults."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.data.features import spreads
from sapwood.search.kernels.jit import random_states
from sapwood.search.population import Sample, draw
from sapwood.search.summary.grid import Binned
from sapwood.search.summary.trees import TreeRows, vote

_WITNESSES = 10_000  # normal rows that the trees grow on, besides those asked for
_MOST_TRIES = 48
_FOLDS, _FOLD_TREES = 4, 20


class Teacher:
    def __init__(
        self, sample: Sample, features: Sequence[Binned], random: np.random.Generator
    ) -> None:
        self.sample, self.random = sample, random
        self.values = np.stack([_ordered(binned, sample) for binned in features])
        self.spreads = spreads(self.values)[:, None]

    def votes(self, values: Floats, known: Ints, trees: int) -> Floats:
        """Votes on other rows, by trees grown on the known rows and on some normal ones."""
        witnesses = draw(np.flatnonzero(~self.sample.flags), _WITNESSES, self.random)
        return self._votes(values, np.union1d(known, witnesses), trees)

    def held_out_score(self, beta: float) -> float:
        """The F score at the best threshold, on rows that the trees did not see."""
        _, flags, weights = self.sample
        folds, votes = self.random.permutation(len(flags)) % _FOLDS, np.empty(len(flags))
        for held in (folds == fold for fold in range(_FOLDS)):
            known = draw(np.flatnonzero(~held & ~flags), _WITNESSES, self.random)
            known = np.r_[np.flatnonzero(~held & flags), known]
            votes[held] = self._votes(self.values[:, held], known, _FOLD_TREES)
        order = np.argsort(-votes, kind="stable")
        hits, matched = np.cumsum((weights * flags)[order]), np.cumsum(weights[order])
        return float(np.max((1 + beta**2) * hits / (matched + beta**2 * hits[-1])))

    def _votes(self, values: Floats, known: Ints, trees: int) -> Floats:
        scaled = made_finite(np.hstack([self.values[:, known], values]) / self.spreads)
        tries = min(round(1.5 * len(values)), _MOST_TRIES)
        state = random_states(self.random, 1)[0]
        return vote(TreeRows(scaled, self.sample.flags[known]), trees, tries, state)


def _ordered(binned: Binned, sample: Sample) -> Floats:
    """Values that a tree can cut: a category is its share of anomalies."""
    if not binned.encoding.feature.categorical:
        return binned.values
    hits, rows = np.bincount(binned.codes, sample.flags), np.bincount(binned.codes)
    shares: Floats = (hits + sample.flags.mean()) / (rows + 1)
    return shares[binned.codes]


def made_finite(scaled: Floats) -> Floats:
    """Infinities and gaps, placed a step beyond the values of their feature."""
    finite = np.isfinite(scaled)
    low = scaled.min(axis=1, where=finite, initial=0, keepdims=True)
    high = scaled.max(axis=1, where=finite, initial=0, keepdims=True)
    return np.ascontiguousarray(np.where(np.isnan(scaled), low - 2, scaled.clip(low - 1, high + 1)))
