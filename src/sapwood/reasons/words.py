"""Reasons on the parts of a cell: a word, an end of a path, a network or a list's item.

A cell has many parts, and by luck one of them is often new. So a new part counts for as much as
it is rare for a normal row to bring one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.secrets import Guard
from sapwood.base.table import Table, distinct_rows
from sapwood.features.feature import Feature
from sapwood.features.thresholds import condition_on
from sapwood.features.vocabulary import Matcher, Vocabulary, is_widest, split_counts, value_of
from sapwood.reasons.copies import DistinctCells
from sapwood.reasons.tuning import TUNING
from sapwood.rules.condition import Condition
from sapwood.rules.evaluate import all_hold
from sapwood.rules.text import fold_case
from sapwood.stats.rarity import count_as_high, tail_probability

NO_PART = -1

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


@dataclass(frozen=True, eq=False)
class RarePart:
    pattern: Feature
    condition: Condition
    matched: int  # normal rows that have it
    anomalies: int | None


class SearchedCells:
    """The different cells in one column of the rows to be explained. All its patterns share it."""

    def __init__(self, table: Table, name: str, guard: Guard) -> None:
        different, self.copied = DistinctCells.of(table, name)
        self.cells, self._name, self._guard = different.cells[name], name, guard

    def may_quote(self, places: Ints, parts: pl.Series) -> Bools:
        """Test each part, which is from the cell at its place, for being no part of a secret.

        A token or a password is always new, and a rule that quotes one may be passed on.
        """
        if self.cells.dtype != pl.String:  # a list's items are named whole
            return self._guard.may_quote(self._name, parts)
        pairs = pl.DataFrame({"text": self._quotable.gather(places), "part": parts})
        is_left = pl.col("text").str.contains(pl.col("part"), literal=True)
        return pairs.select(is_left).to_series().to_numpy()

    @cached_property
    def _quotable(self) -> pl.Series:
        return fold_case(self._guard.without_secrets(self._name, self.cells))


class PartSearch:
    def __init__(self, pattern: Feature, cells: pl.Series, members: Ints, sample: Ints) -> None:
        self.pattern, self._normal = pattern, Matcher(pattern, cells.gather(members))
        self._vocabulary = Vocabulary(pattern, cells.gather(sample))
        new = self._newness(*self._vocabulary.own_parts)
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

    def _newness(self, new: Ints, known: Ints) -> Ints:
        """A row's new words. Ends and networks are nested, so there the shorter counts for more."""
        if self.pattern.op == "contains":
            return new
        return np.where(new > 0, 1 + _NESTED - known, 0)

    def _novelty(self, new: Ints, *, in_sample: bool = False) -> Floats:
        """The log of how rare it is for a normal row to be this new."""
        as_new = count_as_high(self._usual, new) - in_sample
        return -np.log(tail_probability(as_new, len(self._usual) - in_sample))

    def search(
        self, searched: SearchedCells, anomalies: Matcher | None, wanted: Bools
    ) -> tuple[Floats, Ints, list[RarePart]]:
        """Find each cell's novelty and, where it has one, its best new part that is more than luck.

        That is given by its place in the list, or as NO_PART. A cell that is `wanted`, as a
        detector responds to it, gets its rarest part anyway.
        """
        count = len(searched.cells)
        if not searched.cells.count():
            return self._novelty(np.zeros(count, dtype=np.int64)), np.full(count, NO_PART), []
        cells, parts, seen = self._vocabulary.look_up(searched.cells)
        novelty = self._novelty(self._newness(*split_counts(cells, seen == 0, count)))
        fewest = np.full(count, np.inf)
        np.minimum.at(fewest, cells, seen)
        is_tried = (seen == 0) | (wanted[cells] & (seen == fewest[cells]))
        cells, parts = cells[is_tried], parts.filter(is_tried)

        shared = _rows_with(parts, anomalies)
        needs_no_more = wanted | (novelty >= -np.log(TUNING.seldom_new))
        hopeful = np.flatnonzero(needs_no_more[cells] | (shared >= TUNING.sharing_anomalies))
        if len(hopeful) and self.pattern.op != "in network":
            hopeful = hopeful[searched.may_quote(cells[hopeful], parts.gather(hopeful))]
        cells, parts, shared = cells[hopeful], parts.gather(hopeful), shared[hopeful]
        matched = _rows_with(parts, self._normal)

        # The part that the fewest normal rows have comes first, and then the most anomalies.
        ranked = np.lexsort((-shared, matched))
        ranked = ranked[wanted[cells[ranked]] | (matched[ranked] == 0)]
        best = ranked[np.unique(cells[ranked], return_index=True)[1]]
        originals, copied = distinct_rows(parts.gather(best))
        places = np.full(count, NO_PART)
        places[cells[best]] = copied
        named = [
            self._named(parts[at], matched.item(at), anomalies, shared.item(at))
            for at in best[originals].tolist()
        ]
        return novelty, places, named

    def _named(
        self, part: object, matched: int, anomalies: Matcher | None, shared: int
    ) -> RarePart:
        pattern, op = self.pattern, self.pattern.op
        # Where an address is from says less than that it is from outside.
        if op == "in network" and not matched and is_widest(part) and (home := self._normal.home):
            op, part, shared = "not in network", home, anomalies.outside(home) if anomalies else 0
        condition = condition_on(pattern, op, [value_of(pattern, part)])
        return RarePart(pattern, condition, matched, shared if anomalies else None)


def _rows_with(parts: pl.Series, rows: Matcher | None) -> Ints:
    """Count, for each of the parts, the rows that have it."""
    counts = rows.count(parts.unique().to_list()) if rows else {}
    return np.array([counts.get(part, 0) for part in parts.to_list()], dtype=np.int64)
