"""Reasons on the parts of a cell: a word, an end of a path, a network or a list's item.

A cell has many parts, and by luck one of them is often new. So a new part counts for as much as
it is rare for a normal row to bring one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Table
from sapwood.base.words import counted, printable
from sapwood.features.feature import Feature
from sapwood.features.thresholds import condition_on
from sapwood.features.vocabulary import Matcher, Vocabulary, is_widest, value_of
from sapwood.rules.condition import Condition
from sapwood.rules.evaluate import all_hold
from sapwood.rules.tests import quoted

VOCABULARY_ROWS = 50_000

_SELDOM = 0.2  # of the normal rows bring a new part, or else it is no reason by itself
_NEARLY_ALL = 0.8
_NESTED = 3  # parts of a cell, at most
_SHARED = 3  # anomalies with one new part are no accident


@dataclass(frozen=True)
class HasPart(Feature):
    """Whether a cell has a part that normal rows have too, though perhaps not beside the rest."""

    part: object = None
    test: str = "contains"

    @property
    def condition(self) -> Condition:
        return condition_on(self, self.test, [self.part])

    def values(self, table: Table) -> pl.Series:
        """True or missing. A reason never says what a cell lacks, since it lacks nearly all."""
        return pl.Series(all_hold([self.condition], table)).replace(False, None)


class NewPart(NamedTuple):
    pattern: Feature
    condition: Condition
    evidence: str
    anomalies: int | None  # those that have it
    novelty: float

    @property
    def rank(self) -> tuple[int, int]:
        """First the part that most anomalies share, and then the least likely."""
        return -(self.anomalies or 0), -round(self.novelty)


class PartSearch:
    def __init__(self, pattern: Feature, cells: pl.Series, members: Ints, sample: Ints) -> None:
        self.pattern, self._checked = pattern, len(members)
        self._normal = Matcher(pattern, cells.gather(members))
        self._vocabulary = Vocabulary(pattern, own := cells.gather(sample))
        rows, _, seen = self._vocabulary.look_up(own)
        new = self._newness(rows, seen == 1, len(sample))
        self._usual = np.sort(new)
        self.normal_novelty = self._novelty(new, own=True)

    def common(self, most: int, searches: Sequence["PartSearch"]) -> list[Feature]:
        """A word that is nearly always the cell's ending is named as one, such as ".biz"."""
        names, columns = self.pattern.names, self.pattern.columns
        endings = {
            str(ending)[1:]: (ending, rows)
            for search in searches
            if (search.pattern.names, search.pattern.op) == (names, "ends with")
            for ending, rows in search._vocabulary.common(most).items()
        }
        features: list[Feature] = []
        for word, rows in self._vocabulary.common(most).items():
            ending, ended = endings.get(str(word), (None, 0))
            part, test = (
                (ending, "ends with") if ended >= _NEARLY_ALL * rows else (word, "contains")
            )
            features.append(HasPart("column", names, columns, True, part=part, test=test))
        return features

    def _newness(self, rows: Ints, is_new: Bools, count: int) -> Ints:
        """A row's new words. Ends and networks are nested, so there the shorter counts for more."""
        new = np.bincount(rows[is_new], minlength=count)
        if self.pattern.op == "contains":
            return new
        return np.where(new > 0, 1 + _NESTED - np.bincount(rows[~is_new], minlength=count), 0)

    def _novelty(self, new: Ints, *, own: bool = False) -> Floats:
        """The log of how rare it is for a normal row to be this new."""
        others = len(self._usual) - own
        novelty: Floats = np.log((others + 1) / (others - self._usual.searchsorted(new) + 1))
        return novelty

    def search(
        self, cells: pl.Series, anomalies: Matcher | None
    ) -> tuple[Floats, dict[int, NewPart]]:
        """Each row's novelty and, where it has one, its best part that no normal row has."""
        rows, parts, seen = self._vocabulary.look_up(cells)
        novelty = self._novelty(self._newness(rows, seen == 0, len(cells)))
        rows, parts = rows[seen == 0], parts.filter(seen == 0)
        seldom = novelty >= -np.log(_SELDOM)
        shared = anomalies.count(parts.unique().to_list()) if anomalies else {}
        hopeful = [
            (row, part)
            for row, part in zip(rows.tolist(), parts, strict=True)
            if seldom[row] or shared.get(part, 0) >= _SHARED
        ]
        matched = self._normal.count(list({part for _, part in hopeful}))
        best: dict[int, object] = {}
        for row, part in sorted(hopeful, key=lambda found: -shared.get(found[1], 0)):
            if part not in matched:
                best.setdefault(row, part)
        told = {
            part: self._told(part, anomalies, shared.get(part, 0)) for part in set(best.values())
        }
        return novelty, {
            row: NewPart(self.pattern, *told[part], novelty[row]) for row, part in best.items()
        }

    def _told(
        self, part: object, anomalies: Matcher | None, shared: int
    ) -> tuple[Condition, str, int | None]:
        pattern, op, value = self.pattern, self.pattern.op, value_of(self.pattern, part)
        claim, verb = f"{op} {quoted(value)}", "does"
        if op == "in network":
            claim, verb = f"is in the network {value}", "is"
            # Where an address is from says less than that it is from outside.
            if is_widest(part) and (home := self._normal.home):
                op, value = "not in network", value_of(pattern, home)
                claim = f"is outside the network {value}"
                shared = anomalies.outside(home) if anomalies else 0
        rows = counted(self._checked, "normal row")
        text = printable(f"{pattern.names[0]} {claim}, as none of {rows} {verb}.")
        return condition_on(pattern, op, [value]), text, shared if anomalies else None
