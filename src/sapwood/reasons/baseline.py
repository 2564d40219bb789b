"""The normal rows, prepared once for explaining any number of rows against them."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Ints
from sapwood.base.running import Run, chunks
from sapwood.base.table import Table
from sapwood.detect.dependence import MOST_ROWS, dependent_pairs
from sapwood.engines.population import Rows
from sapwood.features.feature import Encoding, Feature
from sapwood.reasons.normal import NormalRows
from sapwood.reasons.reference import Reference
from sapwood.reasons.standing import Calibration, Measurer, Measures
from sapwood.reasons.tuning import TUNING
from sapwood.reasons.words import HasPart, PartSearch

_BATCHES, _FEWEST_ROWS, _MOST_CELLS = 12, 128, 100_000  # they change no result


class Baseline:
    """Holds nothing that a result depends on and that changes, so threads can share it."""

    def __init__(
        self,
        normal: Rows,
        features: Sequence[Feature],
        most_sides: int,
        run: Run,
        more: Sequence[str] = (),
    ) -> None:
        """`features` includes the patterns. A detector may need `more` columns of the donors."""
        table, members = normal.table, normal.members
        drawn = run.random(7).choice(members, min(len(members), MOST_ROWS), replace=False)
        features = sorted(features, key=_by_name)
        self.columns = list(dict.fromkeys(feature.names[0] for feature in features))
        self.most_sides, self.positions = int(most_sides), normal.positions
        self.donors = table.select([*self.columns, *more]).take(drawn[: TUNING.donors])
        self.donor_positions = normal.positions[drawn[: TUNING.donors]]
        self.texts = table.select(feature.names[0] for feature in features if feature.op)
        self.searches = [
            PartSearch(f, table.cells[f.names[0]], members, drawn[: TUNING.vocabulary_rows])
            for f in features
            if f.op
        ]
        plain = [f for f in features if not f.op and not _stands_for_dates(f, self.donors)]
        plain += self._common_parts(plain, table.height)
        self.encodings = [Encoding.fit(feature, table, members) for feature in plain]
        is_member = np.zeros(table.height, dtype=bool)
        is_member[members] = True
        self.rows = NormalRows([encoding.encode(table) for encoding in self.encodings], is_member)
        self.measurer = self._measurer(members, drawn)
        self.calibration = self._calibration(run)

    def _common_parts(self, plain: Sequence[Feature], rows: int) -> list[Feature]:
        """Words and list items join the boxes, where the whole cell is no category."""
        whole = {feature.names for feature in plain if feature.categorical}
        open_ended = [
            s for s in self.searches if s.pattern.names_words and s.pattern.names not in whole
        ]
        most = min(TUNING.common_words, TUNING.most_cells // rows) // max(len(open_ended), 1)
        return [feature for search in open_ended for feature in search.common(most, self.searches)]

    def _measurer(self, members: Ints, drawn: Ints) -> Measurer:
        columns = self.rows.columns
        drawn = drawn[: max(TUNING.most_cells // max(len(columns), 1), TUNING.sample_rows)]
        values = np.array([column[drawn] for column in columns]).reshape(-1, len(drawn))
        totals = {
            feature: np.bincount((codes := columns[feature][members])[codes >= 0].astype(int))
            for feature, encoding in enumerate(self.encodings)
            if encoding.feature.categorical
        }
        # It is no reason that a row lacks a word, or has too few earlier rows for a term.
        features = enumerate(encoding.feature for encoding in self.encodings)
        optional = [at for at, f in features if isinstance(f, HasPart) or f.window]
        sample = np.ascontiguousarray(values[:, : TUNING.sample_rows])
        reference = Reference(sample, totals, len(members), optional)
        pairs = dependent_pairs(values, reference.categorical)
        return Measurer(reference, pairs, self.encodings, self.most_sides)

    def _calibration(self, run: Run) -> Calibration:
        rows = self.measurer.reference.values[:, : TUNING.calibration_rows].T
        novelty = np.array([search.normal_novelty[: len(rows)] for search in self.searches])
        novelty, places = novelty.reshape(-1, len(rows)).T, np.arange(len(rows))

        def measures(part: slice) -> Measures:
            return self.measurer.measure(rows[part], novelty[part], places[part]).measures

        batches = run.map("Calibrating", measures, self.batches(len(rows)))
        return Calibration(Measures._make(np.hstack(batches)))

    def batches(self, rows: int) -> list[slice]:
        most = _MOST_CELLS // max(len(self.encodings), 1) + 1
        return chunks(rows, min(max(rows // _BATCHES, _FEWEST_ROWS), most))

    @cached_property
    def usual_donors(self) -> dict[str, int]:
        """For each column, the donor with its median or its commonest value."""
        listed = {e.feature.names[0] for e in self.encodings if e.feature.categorical}
        usual = {}
        for name, cells in self.donors.cells.items():
            rows = np.flatnonzero(self.fit_donors.get(name, np.ones(len(cells))))
            given = cells if len(rows) == len(cells) else cells.gather(rows)
            usual[name] = int(rows[_usual(given, name in listed)]) if len(rows) else 0
        return usual

    @cached_property
    def fit_donors(self) -> dict[str, Bools]:
        """Where only some donors can give a column, which. A code such as −999 is no value to
        propose, and nor is the lack of a term over earlier rows.
        """
        fit = {}
        for feature in (encoding.feature for encoding in self.encodings):
            if feature.window or (feature.is_plain_number and feature.columns[0].missing):
                is_gap = self.donors.cells[feature.names[0]].is_null() & (not feature.window)
                fit[feature.names[0]] = (
                    feature.values(self.donors).is_not_null() | is_gap
                ).to_numpy()
        return fit


def _by_name(feature: Feature) -> list[tuple[str, int]]:
    """So that the order of the columns has no say. x2 comes before x10."""
    runs = re.findall("([^0-9]*)([0-9]{0,18})", feature.names[0])
    return [*((text, int(digits or -1)) for text, digits in runs), (feature.names[0], 0)]


def _stands_for_dates(feature: Feature, normal: Table) -> bool:
    """Over a few weeks, what never happened on a Monday says nothing about Mondays.

    A weekday that no normal row has is still worth naming.
    """
    if feature.term != "weekday":
        return False
    weekdays = feature.values(normal).gather(normal.cells[feature.names[0]].arg_sort()).drop_nulls()
    return weekdays.n_unique() == 7 and len(weekdays.rle()) < TUNING.fewest_dates


def _usual(cells: pl.Series, listed: bool) -> int:
    if 2 * cells.null_count() > len(cells):
        return int(cells.is_null().arg_true()[0])
    if cells.dtype.is_temporal() or (cells.dtype.is_numeric() and not listed):
        return int(cells.to_physical().to_numpy().argsort(kind="stable")[cells.count() // 2])
    if cells.dtype.is_object():
        return 0
    rows = cells.alias("cell").to_frame().select(pl.col("cell").count().over("cell"))
    return int(rows.to_series().to_numpy().argmax())
