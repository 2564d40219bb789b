"""The built-in detector's score for a single row.

To rank rows it adds four signs: an isolation forest on the numbers, the rarity of the categories,
the rarity of the words, and the row's oddest cell. To say which rows of a log stand out alone it
takes only that cell, since most lines of a log are rare in some way.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.detect.actions import Log
from sapwood.detect.cells import Cells, OddCell
from sapwood.detect.noise import Noise
from sapwood.detect.probing import Probes
from sapwood.features.feature import Encoding, Feature, Tie, encode, fit_encodings, spreads
from sapwood.features.vocabulary import Vocabulary
from sapwood.schema.schema import Schema
from sapwood.stats.rarity import tail_probability

NAME = "the built-in detector"

_FITTED_CELLS, _FITTED_ROWS = 5_000_000, (10_000, 100_000)
_NOISE_ROWS = 20_000
_WEIGHTS = np.array([1, 0.35, 1])  # of the forest, categories and words, in standard deviations
_LEAST_SPREADS = np.array([1e-12, 0.5, 0.5])  # or the luck of even categories would be magnified
_ODD = 6.5  # the surprise from which a cell counts; a normal number has it 4.6 deviations out
_CELL_WEIGHT = 8
_SELDOM_CODED, _AS_CODE = 0.01, 20  # a share of the rows, and the surprise of a code that rare
# From these surprises a row of a log stands out alone: a normal number 7 deviations out, and an
# exception in one of an entity's 25 rows, to a habit that others keep in 99% of theirs.
_ALONE = np.array([8.0, 17.0])
_FAR_ROWS = 10  # at most, where rows come in runs
_BATCH_CELLS = 1_000_000


class RowScorer:
    """It is fitted on a sample. Each row's score then depends on that row's cells alone."""

    def __init__(
        self,
        table: Table,
        schema: Schema,
        terms: Sequence[Feature],
        log: Log | None,
        run: Run,
        guard: Guard,
    ) -> None:
        """The table has the `terms`' columns. With a `log`, a row stands out if it is above 0."""
        self._guard = guard
        codes = [feature for feature in schema.second_readings if feature.sentinels]
        features = [*schema.features, *codes, *terms, *(() if log else schema.patterns)]
        features = sorted(features or schema.dates, key=lambda feature: feature.names)
        self.columns = list(dict.fromkeys(feature.names[0] for feature in features))
        most = int(np.clip(_FITTED_CELLS / (len(features) + 1), *_FITTED_ROWS))
        sample = table.select(self.columns).take(run.random(8).permutation(table.height)[:most])

        plain = [_as_judged(f) for f in features if not f.op and not (log and _is_incidental(f))]
        self._encodings = fit_encodings(plain, sample)
        self._listed = np.array([feature.categorical for feature in plain], dtype=bool)
        values = encode(self._encodings, sample)
        event_type, keys = schema.who_and_when.event_type, log.keys if log else ()
        self._cells = Cells(
            self._encodings, values, event_type.name if event_type else "", [k.name for k in keys]
        )
        # A reading that seldom fails is as odd when it does as any far value would be.
        is_code = np.array([feature in codes for feature in plain], dtype=bool)
        self._seldom_coded = is_code & ((values > 0).mean(axis=1) < _SELDOM_CODED)
        self._rarities = None if log else _Rarities(sample, features, self._encodings, values, run)

        self._may_be_noise = not terms and not (self._rarities and self._rarities.vocabularies)
        self._numbers, self._alone = values[~self._listed, :_NOISE_ROWS], _ALONE
        if log and log.comes_in_runs:
            # The sizes and durations of connections have many modes, which no tail describes.
            tolerated = np.quantile(
                self._surprises(values)[0], max(1 - _FAR_ROWS / table.height, 0)
            )
            self._alone = np.maximum(_ALONE, [tolerated, 0])

    def scores(self, table: Table, run: Run) -> Floats:
        """Higher is odder."""

        def score(part: slice) -> Floats:
            rows = table.take(part)
            values = encode(self._encodings, rows)
            surprises = self._surprises(values)
            if self._rarities is None:
                return np.asarray((surprises - self._alone[:, None]).max(axis=0))
            beyond = np.log1p(np.maximum(surprises.max(axis=0) - _ODD, 0))
            return np.asarray(self._rarities.summed(rows, values) + _CELL_WEIGHT * beyond)

        step = max(256, _BATCH_CELLS // (len(self._encodings) + 10))
        return np.concatenate(run.map("Scoring rows", score, chunks(table.height, step)))

    def oddness(self, probes: Probes, run: Run) -> Floats:
        return self.scores(probes.as_table(self.columns), run)

    def odd_cells(self, table: Table) -> dict[int, OddCell]:
        """Give the oddest cell of each row that has an odd one."""
        cells = self._cells.oddest(encode(self._encodings, table), _ODD)
        return {row: _masked(cell, self._guard) for row, cell in cells.items()}

    def finds_only_noise(self, alerts: Table, rows: int) -> bool:
        """Test whether the rows flagged among so many are only the extremes that chance gives.

        Free text, seasons and odd categories are never taken for noise.
        """
        values = encode(self._encodings, alerts)
        # In a small table, even a category that comes once is no great surprise.
        if not self._may_be_noise or self._surprises(values)[1].max() > min(
            _ODD, math.log(rows / 2)
        ):
            return False
        noise = Noise(self._numbers)
        is_noise = noise.accounts_for(self._numbers, self._numbers.shape[1])
        return is_noise and noise.accounts_for(values[~self._listed], rows)

    def _surprises(self, values: Floats) -> Floats:
        """[number or category, row]"""
        surprises = self._cells.surprises(values)
        is_coded = (values[self._seldom_coded] > 0).any(axis=0)
        surprises[1] = np.maximum(surprises[1], _AS_CODE * is_coded)
        return surprises


class _Rarities:
    """How rare a row is as a whole: in its numbers, its categories and its words.

    One-hot columns would drown the numbers in a forest, so each kind of column has its own measure.
    """

    def __init__(
        self,
        sample: Table,
        features: Sequence[Feature],
        encodings: Sequence[Encoding],
        values: Floats,
        run: Run,
    ) -> None:
        from sklearn.ensemble import IsolationForest

        self._listed = np.array([e.feature.categorical for e in encodings], dtype=bool)
        self.vocabularies = [
            Vocabulary(f, sample.cells[f.names[0]])
            for f in features
            if f.names_words and replace(f, op="", categorical=True) not in features
        ]
        self._counts = [np.bincount(_slots(codes)) for codes in values[self._listed]]
        numbers, self._forest = values[~self._listed], None
        if len(numbers):
            marks = np.array(list(map(_ends_and_middle, numbers)))
            self._lowest, self._middle, self._highest = marks.T[:, :, None]
            self._spread = spreads(numbers)[:, None]
            self._forest = IsolationForest(random_state=run.seed).fit(self._scaled(numbers))
        rarities = self._each(sample.take(slice(_NOISE_ROWS)), values[:, :_NOISE_ROWS])
        spread = np.maximum(rarities.std(axis=1), _LEAST_SPREADS)
        self._weights = _WEIGHTS / spread * (np.ptp(rarities, axis=1) > 0)

    def summed(self, table: Table, values: Floats) -> Floats:
        return np.asarray((self._weights[:, None] * self._each(table, values)).sum(axis=0))

    def _each(self, table: Table, values: Floats) -> Floats:
        by_forest, of_categories, of_words = rarities = np.zeros((3, table.height))
        if self._forest is not None:
            by_forest -= self._forest.score_samples(self._scaled(values[~self._listed]))
        for codes, counts in zip(values[self._listed], self._counts, strict=True):
            seen = np.r_[counts, 0].take(_slots(codes), mode="clip")
            of_categories -= np.log(tail_probability(seen, counts.sum()))
        for vocabulary in self.vocabularies:
            rows, _, having = vocabulary.look_up(table.cells[vocabulary.pattern.names[0]])
            rarest = np.zeros(table.height)
            np.maximum.at(rarest, rows, np.log(vocabulary.rows / having.clip(1)))
            of_words += rarest
        return rarities

    def _scaled(self, numbers: Floats) -> Floats:
        """The forest works in float32, takes no gaps, and overlooks steps below 1e-7."""
        within = np.clip(numbers, self._lowest, self._highest)
        return np.asarray(np.nan_to_num((within - self._middle) / self._spread).T)


def _as_judged(feature: Feature) -> Feature:
    """No hour is at the edge of the day, and no status or port is far out, so they are listed."""
    is_listed = feature.term == "hour" or feature.numbering
    return replace(feature, categorical=True) if is_listed else feature


def _masked(cell: OddCell, guard: Guard) -> OddCell:
    value, *usual = guard.shown(cell.feature.names[0], [cell.value, *cell.usual])
    given = cell.given and guard.shown(cell.given.names[0], cell.given_value)
    return cell._replace(value=value, usual=tuple(usual), given_value=given)


def _is_incidental(feature: Feature) -> bool:
    """Test for what may rank a row, but is no ground to flag it: a serial number, a length."""
    is_handed_out = feature.tied_to in (Tie.PORTS, Tie.VALUES) and not feature.categorical
    return is_handed_out or not (feature.term == "column" or feature.window)


def _ends_and_middle(numbers: Floats) -> Floats:
    ordered = np.sort(numbers[np.isfinite(numbers)])
    return ordered[[0, len(ordered) // 2, -1]] if len(ordered) else np.zeros(3)


def _slots(codes: Floats) -> Ints:
    """0 for a missing value, 1 for an unseen category, and the others from 2."""
    return (np.nan_to_num(codes, nan=-2) + 2).astype(np.int64)
