"""The normal rows, prepared once for explaining any number of rows against them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.base.table import Table
from sapwood.detect.dependence import MOST_ROWS, dependent_pairs
from sapwood.engines.population import Rows
from sapwood.features.feature import Encoding, Feature
from sapwood.reasons.normal import NormalRows
from sapwood.reasons.reference import SAMPLE_ROWS, Reference
from sapwood.reasons.standing import CALIBRATION_ROWS, Calibration, Measurer
from sapwood.reasons.words import VOCABULARY_ROWS, HasPart, PartSearch

_DONORS = 2_000
_FEWEST_DATES = 5 * 7
_COMMON_PARTS, _PART_CELLS = 40, 4_000_000
_DRAWN_CELLS = 4_000_000
_BATCHES, _FEWEST_ROWS, _MOST_CELLS = 12, 128, 100_000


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
        used = {feature.names[0] for feature in features}
        self.columns = [name for name in table.cells if name in used]
        self.most_sides, self.positions = int(most_sides), normal.positions
        self.donors = table.select([*self.columns, *more]).take(drawn[:_DONORS])
        self.donor_positions = normal.positions[drawn[:_DONORS]]
        self.texts = table.select(feature.names[0] for feature in features if feature.op)
        self.searches = [
            PartSearch(f, table.cells[f.names[0]], members, drawn[:VOCABULARY_ROWS])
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
        most = min(_COMMON_PARTS, _PART_CELLS // rows) // max(len(open_ended), 1)
        return [feature for search in open_ended for feature in search.common(most, self.searches)]

    def _measurer(self, members: Ints, drawn: Ints) -> Measurer:
        columns = self.rows.columns
        drawn = drawn[: max(_DRAWN_CELLS // max(len(columns), 1), SAMPLE_ROWS)]
        values = np.array([column[drawn] for column in columns]).reshape(-1, len(drawn))
        totals = {
            feature: np.bincount((codes := columns[feature][members])[codes >= 0].astype(int))
            for feature, encoding in enumerate(self.encodings)
            if encoding.feature.categorical
        }
        words = [at for at, e in enumerate(self.encodings) if isinstance(e.feature, HasPart)]
        sample = np.ascontiguousarray(values[:, :SAMPLE_ROWS])
        reference = Reference(sample, totals, len(members), words)
        pairs = dependent_pairs(values, reference.categorical)
        return Measurer(reference, pairs, self.encodings, self.most_sides)

    def _calibration(self, run: Run) -> Calibration:
        rows = self.measurer.reference.values[:, :CALIBRATION_ROWS].T
        novelty = np.array([search.normal_novelty[: len(rows)] for search in self.searches])
        novelty, places = novelty.reshape(-1, len(rows)).T, np.arange(len(rows))

        def measures(part: slice) -> Floats:
            return self.measurer.measure(rows[part], novelty[part], places[part]).measures

        return Calibration(np.hstack(run.map("Calibrating", measures, self.batches(len(rows)))))

    def batches(self, rows: int) -> list[slice]:
        most = _MOST_CELLS // max(len(self.encodings), 1) + 1
        return chunks(rows, min(max(rows // _BATCHES, _FEWEST_ROWS), most))

    @cached_property
    def usual_donors(self) -> dict[str, int]:
        """For each column, the donor with its median or its commonest value."""
        listed = {e.feature.names[0] for e in self.encodings if e.feature.categorical}
        return {name: _usual(cells, name in listed) for name, cells in self.donors.cells.items()}


def _stands_for_dates(feature: Feature, normal: Table) -> bool:
    """Over a few weeks, what never happened on a Monday says nothing about Mondays.

    A weekday that no normal row has is still worth naming.
    """
    if feature.term != "weekday":
        return False
    weekdays = feature.values(normal).gather(normal.cells[feature.names[0]].arg_sort()).drop_nulls()
    return weekdays.n_unique() == 7 and len(weekdays.rle()) < _FEWEST_DATES


def _usual(cells: pl.Series, listed: bool) -> int:
    if 2 * cells.null_count() > len(cells):
        return int(cells.is_null().arg_true()[0])
    if cells.dtype.is_temporal() or (cells.dtype.is_numeric() and not listed):
        return int(cells.to_physical().to_numpy().argsort(kind="stable")[cells.count() // 2])
    if cells.dtype.is_object():
        return 0
    rows = cells.alias("cell").to_frame().select(pl.col("cell").count().over("cell"))
    return int(rows.to_series().to_numpy().argmax())
