"""The built-in detector: an isolation forest on the numbers, with a say for the other columns.

A forest picks its columns at random, so it overlooks a row that is extreme in just one, and
one-hot columns would drown the numbers. So lone values, rare categories, rare words,
contradictions and departures from the earlier rows are scored beside it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.base.table import Table
from sapwood.detect.context import departures
from sapwood.detect.contradictions import Contradictions
from sapwood.detect.noise import Noise
from sapwood.detect.probing import Probes
from sapwood.detect.tails import LONE, Tails
from sapwood.features.feature import Feature, encode, fit_encodings
from sapwood.features.vocabulary import Vocabulary

NAME = "the built-in detector"

_FITTED_CELLS, _FITTED_ROWS = 5_000_000, (10_000, 100_000)
_NOISE_ROWS = 20_000
_WEIGHTS = np.array([1, 0.35, 1])  # of the forest, categories and words, in standard deviations
_LEAST_SPREADS = np.array([1e-12, 0.5, 0.5])  # or the luck of even categories would be magnified
_DEPARTING, _TOP = 0.1, 0.01  # of the rows: those whose departures count at all, and the top ones
_DEPARTURE = 2.0  # the weight of the top departures, beside the top scores by all other signs
_SURPRISE = 4.0  # the weight of a contradiction and of a spike
_LEAST_SURPRISES = np.log([2, 1000])  # of each of those, to count at all
_MOST_SURPRISING = (0.015, 0.03)  # the share of the rows for which each of those counts
_EXCEPTION = 1.5  # the weight of the log of an exception's rarity
_RARE = 0.0005  # of the rows
_LIFTED_TO = 0.998  # the quantile of scores above which lone values are put
_BATCH_CELLS = 1_000_000


class _Signs(NamedTuple):
    """Of oddness, in some rows. The last axis of each is the row."""

    rarities: Floats  # by the forest, of its categories, and of its words
    surprises: Floats  # its contradictions, and its highest spike
    exception: Floats  # to a pairing of categories that nearly always holds
    departures: Floats  # from the earlier rows, by each term
    loneness: Floats  # at least LONE with a lone value or a rare category


class BuiltInDetector:
    """Fitted on a sample. Each row's score then depends on that row's cells alone."""

    def __init__(self, table: Table, features: Sequence[Feature], run: Run) -> None:
        """`features` includes the patterns, and the terms over earlier rows."""
        from sklearn.ensemble import IsolationForest

        features = sorted(features, key=lambda feature: feature.names)
        self.columns = list(dict.fromkeys(feature.names[0] for feature in features))
        table = table.select(self.columns)
        if table.height > (most := int(np.clip(_FITTED_CELLS / len(features), *_FITTED_ROWS))):
            drawn = run.random(8).choice(table.height, most, replace=False)
            table = table.take(np.sort(drawn))
        plain = [feature for feature in features if not (feature.op or feature.window)]
        self._encodings = fit_encodings(list(map(_as_judged, plain)), table)
        self._listed = np.array([e.feature.categorical for e in self._encodings], dtype=bool)
        self._vocabularies = [
            Vocabulary(f, table.cells[f.names[0]])
            for f in features
            if f.names_words and replace(f, op="", categorical=True) not in plain
        ]
        self._terms = fit_encodings([feature for feature in features if feature.window], table)
        self._windows = [feature.window for feature in features if feature.window]
        self._rare = max(1, int(_RARE * table.height))

        values = encode(self._encodings, table)
        # A reading that seldom fails is as odd when it does as any far value would be.
        has_codes = np.array([bool(e.feature.sentinels) for e in self._encodings], dtype=bool)
        self._seldom_coded = has_codes & (np.isnan(values).mean(axis=1) < _TOP)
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

        signs = self._signs(table, values)
        spread = np.maximum(signs.rarities.std(axis=1), _LEAST_SPREADS)
        self._weights = _WEIGHTS / spread * (np.ptp(signs.rarities, axis=1) > 0)
        usual = list(map(np.quantile, signs.surprises, 1 - np.array(_MOST_SURPRISING)))
        self._tolerated = np.maximum(_LEAST_SURPRISES, usual)
        self._exceptions, self._departures = np.sort(signs.exception), np.sort(signs.departures)
        middle, top = np.quantile(self._by_itself(signs), [0.5, 1 - _TOP])
        self._departure_weight = _DEPARTURE * max(top - middle, 1) / np.log(_DEPARTING / _TOP)
        self._lifted_to = np.quantile(self._summed(signs), _LIFTED_TO)
        may_be_noise = not (self._windows or self._vocabularies)
        self._noise = _as_noise(numbers, shuffled) if may_be_noise else None

    def scores(self, table: Table, run: Run) -> Floats:
        """Higher is odder."""

        def score(part: slice) -> Floats:
            rows = table.take(part)
            signs = self._signs(rows, encode(self._encodings, rows))
            summed, is_lone = self._summed(signs), signs.loneness >= LONE
            lifted = np.maximum(summed, self._lifted_to) + np.log(signs.loneness.clip(LONE)) / 4
            scores: Floats = np.where(is_lone, lifted, summed)
            return scores

        step = max(256, _BATCH_CELLS // (1 + len(self._encodings) + 10 * len(self._vocabularies)))
        return np.concatenate(run.map("Scoring rows", score, chunks(table.height, step)))

    def oddness(self, probes: Probes, run: Run) -> Floats:
        return self.scores(probes.as_table(self.columns), run)

    def finds_only_noise(self, alerts: Table, rows: int) -> bool:
        """Whether the rows that it flagged among so many are only the extremes that chance gives.

        Free text and bursts are never taken for noise.
        """
        if self._noise is None:
            return False
        values = encode(self._encodings, alerts)
        signs = self._signs(alerts, values)
        is_plain = (signs.loneness < LONE) & (signs.surprises[0] <= self._tolerated[0])
        return bool(is_plain.all()) and self._noise.accounts_for(values[~self._listed], rows)

    def _summed(self, signs: _Signs) -> Floats:
        each = list(map(_extremity, self._departures, signs.departures))
        departure = (np.max(each, axis=0, initial=0) + np.log(_DEPARTING)).clip(0)
        return np.asarray(self._by_itself(signs) + self._departure_weight * departure)

    def _by_itself(self, signs: _Signs) -> Floats:
        """A row's score without its departures from the earlier rows."""
        beyond = np.log1p(np.maximum(signs.surprises - self._tolerated[:, None], 0)).sum(axis=0)
        total = (self._weights[:, None] * signs.rarities).sum(axis=0) + _SURPRISE * beyond
        return np.asarray(total + _EXCEPTION * _rarity(self._exceptions, signs.exception))

    def _signs(self, table: Table, values: Floats) -> _Signs:
        by_forest, of_categories, of_words = rarities = np.zeros((3, table.height))
        numbers = values[~self._listed]
        loneness, spike = self._tails.measure(numbers)
        loneness = np.maximum(loneness, LONE * np.isnan(values[self._seldom_coded]).any(axis=0))
        contradictions, exception = self._contradictions.of(values)
        if self._forest is not None:
            by_forest -= self._forest.score_samples(self._tails.scaled(numbers))
        for codes, counts in zip(values[self._listed], self._counts, strict=True):
            seen = counts[_slots(codes)]
            of_categories -= np.log((seen + 1) / (counts.sum() + 1))
            # Where many categories are rare, a rare one is nothing to remark on.
            if counts[counts <= self._rare].sum() <= 2 * self._rare and counts.sum() >= 50:
                loneness = np.maximum(loneness, LONE * (seen <= self._rare))
        for vocabulary in self._vocabularies:
            rows, _, having = vocabulary.look_up(table.cells[vocabulary.pattern.names[0]])
            rarest = np.zeros(table.height)
            np.maximum.at(rarest, rows, np.log(vocabulary.rows / having.clip(1)))
            of_words += rarest
        in_context = departures(self._windows, encode(self._terms, table))
        return _Signs(rarities, np.array([contradictions, spike]), exception, in_context, loneness)


def _rarity(ordered: Floats, sizes: Floats) -> Floats:
    """The log of one over the share of the `ordered` sizes that are as large as each of these."""
    as_large = len(ordered) - ordered.searchsorted(sizes)
    return np.asarray(np.log((len(ordered) + 1) / (as_large + 1)))


def _extremity(ordered: Floats, sizes: Floats) -> Floats:
    """A rank says nothing of how far beyond the others a size is, so that is added."""
    top = ordered[int((1 - _TOP) * len(ordered))]
    return _rarity(ordered, sizes) + (np.log((sizes / top).clip(1, 1e6)) if top > 0 else 0)


def _as_judged(feature: Feature) -> Feature:
    """No hour is at the edge of the day, and no status or port is far out, so they are kinds."""
    is_kind = feature.term == "hour" or feature.numbering
    return replace(feature, categorical=True) if is_kind else feature


def _as_noise(numbers: Floats, shuffled: Ints) -> Noise | None:
    sample = numbers[:, shuffled[:_NOISE_ROWS]]
    noise = Noise(sample)
    return noise if noise.accounts_for(sample, sample.shape[1]) else None


def _slots(codes: Floats) -> np.ndarray:
    """0 for a missing value, 1 for an unseen category, and the others from 2."""
    return (np.nan_to_num(codes, nan=-2) + 2).astype(np.int64)
