"""Reasons on the parts of a cell: a word, an end of a path, a network or a list's item.

A cell has many parts, and by luck one of them is often new. So a new part counts for as much as
it is rare for a normal row to bring one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.features.feature import Feature
from sapwood.features.thresholds import condition_on
from sapwood.features.vocabulary import Matcher, Vocabulary, is_widest, value_of
from sapwood.reasons.tuning import TUNING
from sapwood.rules.condition import Condition
from sapwood.rules.evaluate import all_hold
from sapwood.rules.text import fold_case
from sapwood.stats.rarity import count_as_high, tail_probability

_NESTED = 3  # ends or networks that a cell has, at most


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


class RarePart(NamedTuple):
    pattern: Feature
    condition: Condition
    matched: int  # normal rows that have it
    anomalies: int | None
    search: int = 0  # which of the baseline's found it


class PartSearch:
    def __init__(
        self, pattern: Feature, cells: pl.Series, members: Ints, sample: Ints, guard: Guard
    ) -> None:
        self.pattern, self._guard = pattern, guard
        self._normal = Matcher(pattern, cells.gather(members))
        self._vocabulary = Vocabulary(pattern, sampled := cells.gather(sample))
        rows, _, seen = self._vocabulary.look_up(sampled)
        new = self._newness(rows, seen == 1, len(sample))
        self._usual = np.sort(new)
        self.normal_novelty = self._novelty(new, in_sample=True)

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
                (ending, "ends with")
                if ended >= TUNING.nearly_always_last * rows
                else (word, "contains")
            )
            features.append(HasPart("column", names, columns, True, part=part, test=test))
        return features

    def _newness(self, rows: Ints, is_new: Bools, count: int) -> Ints:
        """A row's new words. Ends and networks are nested, so there the shorter counts for more."""
        new = np.bincount(rows[is_new], minlength=count)
        if self.pattern.op == "contains":
            return new
        return np.where(new > 0, 1 + _NESTED - np.bincount(rows[~is_new], minlength=count), 0)

    def _novelty(self, new: Ints, *, in_sample: bool = False) -> Floats:
        """The log of how rare it is for a normal row to be this new."""
        as_new = count_as_high(self._usual, new) - in_sample
        return -np.log(tail_probability(as_new, len(self._usual) - in_sample))

    def search(
        self, cells: pl.Series, anomalies: Matcher | None, wanted: Bools
    ) -> tuple[Floats, dict[int, RarePart]]:
        """Each row's novelty and, where it has one, its best new part that is more than luck.

        A row that is `wanted`, as a detector responds to its cell, gets its rarest part anyway.
        """
        rows, parts, seen = self._vocabulary.look_up(cells)
        novelty = self._novelty(self._newness(rows, seen == 0, len(cells)))
        fewest = np.full(len(cells), np.inf)
        np.minimum.at(fewest, rows, seen)
        is_tried = (seen == 0) | (wanted[rows] & (seen == fewest[rows]))
        rows, parts = rows[is_tried], parts.filter(is_tried)
        shared = anomalies.count(parts.unique().to_list()) if anomalies else {}
        needs_no_more = wanted | (novelty >= -np.log(TUNING.seldom_new))
        hopeful = [
            (row, part)
            for row, part in zip(rows.tolist(), parts, strict=True)
            if needs_no_more[row] or shared.get(part, 0) >= TUNING.sharing_anomalies
        ]
        hopeful = self._without_secrets(cells, hopeful)
        matched = self._normal.count(list({part for _, part in hopeful}))
        # The part that the fewest normal rows have comes first, and then the most anomalies.
        hopeful.sort(key=lambda found: (matched.get(found[1], 0), -shared.get(found[1], 0)))
        best: dict[int, object] = {}
        for row, part in hopeful:
            if wanted[row] or part not in matched:
                best.setdefault(row, part)
        named = {
            part: self._named(part, matched.get(part, 0), anomalies, shared.get(part, 0))
            for part in set(best.values())
        }
        return novelty, {row: named[part] for row, part in best.items()}

    def _without_secrets(
        self, cells: pl.Series, found: list[tuple[int, object]]
    ) -> list[tuple[int, object]]:
        """A token or a password is always new, and a rule that quotes one may be passed on."""
        name = self.pattern.names[0]
        if not found or self.pattern.op == "in network":
            return found
        if cells.dtype != pl.String:  # a list's items are named whole
            items = pl.Series([part for _, part in found])
            return list(compress(found, self._guard.may_quote(name, items)))
        texts = fold_case(self._guard.without_secrets(name, cells)).to_list()
        return [(row, part) for row, part in found if str(part) in texts[row]]

    def _named(
        self, part: object, matched: int, anomalies: Matcher | None, shared: int
    ) -> RarePart:
        pattern, op = self.pattern, self.pattern.op
        # Where an address is from says less than that it is from outside.
        if op == "in network" and not matched and is_widest(part) and (home := self._normal.home):
            op, part, shared = "not in network", home, anomalies.outside(home) if anomalies else 0
        condition = condition_on(pattern, op, [value_of(pattern, part)])
        return RarePart(pattern, condition, matched, shared if anomalies else None)
