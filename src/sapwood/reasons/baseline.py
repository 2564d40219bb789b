"""The normal rows, prepared once for explaining any number of rows against them."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.engines.population import Rows
from sapwood.features.feature import Encoding, Feature
from sapwood.reasons.copies import DistinctCells, row_keys
from sapwood.reasons.dependence import MOST_ROWS, dependent_pairs
from sapwood.reasons.evidence import Readings
from sapwood.reasons.normal import NormalRows
from sapwood.reasons.reference import Reference
from sapwood.reasons.standing import Judge, Standing, standing_of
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
        guard: Guard,
        run: Run,
        more: Sequence[str] = (),
    ) -> None:
        """`features` includes the patterns. A detector may need `more` columns of the donors."""
        table, members = normal.table, normal.members
        self.most_sides, self.guard, self.run = int(most_sides), guard, run
        self.positions, self._members = normal.positions, members
        self._drawn = run.random(7).choice(members, min(len(members), MOST_ROWS), replace=False)
        features = sorted(features, key=_by_name)
        self.columns = list(dict.fromkeys(feature.names[0] for feature in features))
        # The donors are the first rows of the sample.
        self.donors = table.select([*self.columns, *more]).take(self._drawn[: TUNING.donors])
        self.donor_positions = normal.positions[self._drawn[: TUNING.donors]]
        self.donor_readings = Readings(self.donors, guard)
        self.texts = table.select(feature.names[0] for feature in features if feature.op)
        read = self._drawn[: TUNING.vocabulary_rows]
        self.searches = [
            PartSearch(f, table.cells[f.names[0]], members, read) for f in features if f.op
        ]
        plain = [f for f in features if not f.op and not _stands_for_dates(f, self.donors)]
        plain += self._common_parts(plain, table.height)
        self.features = [*plain, *(search.pattern for search in self.searches)]
        texts = {name: DistinctCells.of(table, name) for name in self.texts.cells}
        encoded = dict(_encoded(feature, normal, texts) for feature in plain)
        self.encodings = list(encoded)
        is_member = np.zeros(table.height, dtype=bool)
        is_member[members] = True
        self.rows = NormalRows(list(encoded.values()), is_member)
        self.reference = self._reference()

    def _common_parts(self, plain: Sequence[Feature], rows: int) -> list[Feature]:
        """Words and list items join the boxes, where the whole cell is no category."""
        whole = {feature.names for feature in plain if feature.categorical}
        open_ended = [
            s for s in self.searches if s.pattern.names_words and s.pattern.names not in whole
        ]
        most = min(TUNING.common_words, TUNING.most_cells // rows) // max(len(open_ended), 1)
        return [feature for search in open_ended for feature in search.common(most, self.searches)]

    def _reference(self) -> Reference:
        totals, optional, whole = {}, [], []
        for at, encoding in enumerate(self.encodings):
            if encoding.feature.categorical:
                codes = self.rows.columns[at][self._members]
                totals[at] = np.bincount(codes[codes >= 0].astype(int))
            # It is no reason that a row lacks a word, or has too few earlier rows for a term.
            if isinstance(encoding.feature, HasPart) or encoding.feature.window:
                optional.append(at)
            if encoding.whole:
                whole.append(at)
        sample = self.rows.values(self._drawn[: TUNING.sample_rows])
        return Reference(sample, totals, len(self._members), optional, whole)

    @cached_property
    def judge(self) -> Judge:
        """Made when first needed, which it seldom is where a detector can be asked."""
        tested = max(TUNING.most_cells // max(len(self.encodings), 1), TUNING.sample_rows)
        pairs = dependent_pairs(self.rows.values(self._drawn[:tested]), self.reference.categorical)
        rows = min(self.reference.size, TUNING.calibration_rows)
        novelty = np.array([search.normal_novelty[:rows] for search in self.searches])
        return Judge(self.reference, pairs, self.most_sides, novelty.reshape(-1, rows).T, self.run)

    def standing(self, values: Floats, novelty: Floats, secret: Bools | bool = False) -> Standing:
        return standing_of(self.reference, self.reference.place(values, secret=secret), novelty)

    def batches(self, rows: int) -> list[slice]:
        most = _MOST_CELLS // max(len(self.encodings), 1) + 1
        return chunks(rows, min(max(rows // _BATCHES, _FEWEST_ROWS), most))

    def places(self, names: Sequence[str]) -> Ints:
        """Among these columns, that of each feature and then of each pattern, or else -1.

        A field goes with the line that it is taken from, if only that is among them.
        """
        places = {name: at for at, name in enumerate(names)}
        found = []
        for feature in self.features:
            sources = (feature.names[0], *feature.columns[0].source.derived_from)
            found.append(next((places[name] for name in sources if name in places), -1))
        return np.array(found, dtype=np.int64)

    def twins(self, table: Table, rows: Ints, values: Floats) -> dict[int, int]:
        """For those of the table's rows that equal a normal row, the position of the first."""
        keys, members = self._by_key
        wanted, twins = row_keys(values), {}
        first, last = keys.searchsorted(wanted), keys.searchsorted(wanted, "right")
        for at in np.flatnonzero(last > first).tolist():
            row, equal = int(rows[at]), members[first[at] : last[at]]
            for name, cells in self.texts.cells.items():
                text = table.cells[name].slice(row, 1).cast(cells.dtype, strict=False)
                equal = equal[cells.gather(equal).eq_missing(text).to_numpy()]
            if len(equal):
                twins[row] = int(self.positions[equal[0]])
        return twins

    @cached_property
    def _by_key(self) -> tuple[Bits, Ints]:
        """The normal rows' hashes, in order, and their rows."""
        parts = (self._members[part] for part in self.batches(len(self._members)))
        keys = np.concatenate([row_keys(self.rows.values(rows).T) for rows in parts])
        order = np.argsort(keys, kind="stable")
        return keys[order], self._members[order]


def _encoded(
    feature: Feature, normal: Rows, texts: Mapping[str, DistinctCells]
) -> tuple[Encoding, Floats]:
    """Fit an encoding to the normal rows, and give the values of all the table's rows in it."""
    if feature.names[0] not in texts:
        encoding = Encoding.fit(feature, normal.table, normal.members)
        return encoding, encoding.encode(normal.table)
    cells, copied = texts[feature.names[0]]
    encoding = Encoding.fit(feature, cells, copied[normal.members])
    return encoding, encoding.encode(cells)[copied]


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
