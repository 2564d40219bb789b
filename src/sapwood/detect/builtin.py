"""The built-in detector: an isolation forest on the numbers, with a say for the other columns.

A forest picks its columns at random, so it overlooks a row that is extreme in just one, and
one-hot columns would drown the numbers. So lone values, rare categories, rare words and
contradictions are scored beside it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.running import Run, chunks
from sapwood.base.table import Table
from sapwood.detect.contradictions import Contradictions
from sapwood.detect.probing import Probes
from sapwood.detect.tails import LONE, Tails
from sapwood.features.feature import Feature, encode, fit_encodings
from sapwood.features.vocabulary import Vocabulary

NAME = "the built-in detector"

_FITTED_CELLS, _FITTED_ROWS = 5_000_000, (10_000, 100_000)
_WEIGHTS = np.array([1, 0.2, 1])  # of the forest, categories and words, in standard deviations
_LEAST_SPREADS = np.array([1e-12, 0.5, 0.5])  # or the luck of even categories would be magnified
_SURPRISE = 4.0  # the weight of a contradiction and of a spike
_LEAST_SURPRISES = np.log([2, 1000])  # of each of those, to count at all
_MOST_SURPRISING = 0.03  # of the rows
_RARE = 0.0005  # of the rows
_LIFTED_TO = 0.998  # the quantile of scores above which lone values are put
_BATCH_CELLS = 1_000_000


class BuiltInDetector:
    """Fitted on a sample. Each row's score then depends on that row alone."""

    def __init__(self, table: Table, features: Sequence[Feature], run: Run) -> None:
        """`features` includes the patterns."""
        from sklearn.ensemble import IsolationForest

        self.columns = list(dict.fromkeys(feature.names[0] for feature in features))
        table = table.select(self.columns)
        if table.height > (most := int(np.clip(_FITTED_CELLS / len(features), *_FITTED_ROWS))):
            drawn = run.random(8).choice(table.height, most, replace=False)
            table = table.take(np.sort(drawn))
        # No hour is at the edge of the day, so the parts of a time count as categories.
        plain = [f for f in features if not f.op]
        self._encodings = fit_encodings(
            [replace(f, categorical=True) if f.term == "hour" else f for f in plain], table
        )
        self._listed = np.array([e.feature.categorical for e in self._encodings], dtype=bool)
        self._vocabularies = [
            Vocabulary(f, table.cells[f.names[0]])
            for f in features
            if f.names_words and replace(f, op="", categorical=True) not in plain
        ]
        self._rare = max(1, int(_RARE * table.height))

        values = encode(self._encodings, table)
        numbers = values[~self._listed]
        self._tails = Tails(numbers, self._rare)
        self._forest = None
        if len(numbers):
            self._forest = IsolationForest(random_state=run.seed).fit(self._tails.scaled(numbers))
        sizes = [e.size + 2 for e in self._encodings if e.feature.categorical]
        self._counts = [
            np.bincount(_slots(codes), minlength=size)
            for codes, size in zip(values[self._listed], sizes, strict=True)
        ]
        shuffled = run.random(9).permutation(table.height)
        self._contradictions = Contradictions(values[:, shuffled], self._listed)

        parts, surprises, _ = self._parts(table, values)
        spread = np.maximum(parts.std(axis=1), _LEAST_SPREADS)
        self._weights = _WEIGHTS / spread * (np.ptp(parts, axis=1) > 0)
        self._tolerated = np.maximum(
            _LEAST_SURPRISES, np.quantile(surprises, 1 - _MOST_SURPRISING, axis=1)
        )
        self._lifted_to = np.quantile(self._usual(parts, surprises), _LIFTED_TO)

    def scores(self, table: Table, run: Run) -> Floats:
        """Higher is odder."""

        def score(part: slice) -> Floats:
            rows = table.take(part)
            parts, surprises, loneness = self._parts(rows, encode(self._encodings, rows))
            usual = self._usual(parts, surprises)
            lifted = np.maximum(usual, self._lifted_to) + np.log(np.maximum(loneness, LONE)) / 4
            scores: Floats = np.where(loneness >= LONE, lifted, usual)
            return scores

        step = max(256, _BATCH_CELLS // (1 + len(self._encodings) + 10 * len(self._vocabularies)))
        return np.concatenate(run.map("Scoring rows", score, chunks(table.height, step)))

    def oddness(self, probes: Probes, run: Run) -> Floats:
        return self.scores(probes.as_table(self.columns), run)

    def _usual(self, parts: Floats, surprises: Floats) -> Floats:
        beyond = np.log1p(np.maximum(surprises - self._tolerated[:, None], 0))
        return np.asarray(
            (self._weights[:, None] * parts).sum(axis=0) + _SURPRISE * beyond.sum(axis=0)
        )

    def _parts(self, table: Table, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's weighted parts, its contradictions and spike, and its loneliest value."""
        parts, numbers = np.zeros((3, table.height)), values[~self._listed]
        loneness, rarity = self._tails.measure(numbers)
        if self._forest is not None:
            parts[0] = -self._forest.score_samples(self._tails.scaled(numbers))
        for codes, counts in zip(values[self._listed], self._counts, strict=True):
            seen = counts[_slots(codes)]
            parts[1] -= np.log((seen + 1) / (counts.sum() + 1))
            # Where many categories are rare, a rare one is nothing to remark on.
            if counts[counts <= self._rare].sum() <= 2 * self._rare and counts.sum() >= 50:
                loneness = np.maximum(loneness, LONE * (seen <= self._rare))
        for vocabulary in self._vocabularies:
            rows, _, having = vocabulary.look_up(table.cells[vocabulary.pattern.names[0]])
            rarest = np.zeros(table.height)
            np.maximum.at(rarest, rows, np.log(vocabulary.rows / having.clip(1)))
            parts[2] += rarest
        return parts, np.array([self._contradictions.of(values), rarity]), loneness


def _slots(codes: Floats) -> np.ndarray:
    """0 for a missing value, 1 for an unseen category, and the others from 2."""
    return (np.nan_to_num(codes, nan=-2) + 2).astype(np.int64)
