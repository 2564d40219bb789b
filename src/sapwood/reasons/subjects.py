"""The rows to be explained, as the searches see them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Table
from sapwood.features.feature import encode
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.copies import once_each, row_keys
from sapwood.reasons.drafts import AnomalyIndex
from sapwood.reasons.evidence import Readings
from sapwood.reasons.standing import Standing
from sapwood.reasons.words import NO_PART, RarePart, SearchedCells


class Subjects:
    def __init__(self, baseline: Baseline, table: Table, anomalies: AnomalyIndex | None) -> None:
        self.baseline, self.table, self._anomalies = baseline, table, anomalies
        self.values = np.ascontiguousarray(encode(baseline.encodings, table).T)
        self.readings = Readings(table, baseline.guard)
        self._texts = {
            name: SearchedCells(table, name, baseline.guard) for name in baseline.texts.cells
        }
        unwanted = np.zeros((table.height, len(baseline.searches)), dtype=bool)
        self.novelty, self.new_parts = self.parts(unwanted)
        self._secret = np.zeros(self.values.shape, dtype=bool)
        for at, feature in enumerate(encoding.feature for encoding in baseline.encodings):
            if feature.categorical and feature.columns[0].kind == "text":
                self._secret[:, at] = ~baseline.guard.may_quote(
                    feature.names[0], feature.values(table)
                )

    def parts(self, wanted: Bools) -> tuple[Floats, list[dict[int, RarePart]]]:
        """Find each row's novelty by each search, and its new parts by search, the best first.

        Where a search is `wanted` for a row, the part need only be the rarest in its cell.
        """
        novelty, chosen, named = np.empty(wanted.shape), np.empty(wanted.shape, dtype=np.int64), []
        for at, search in enumerate(self.baseline.searches):
            texts = self._texts[search.pattern.names[0]]
            matcher = self._anomalies.matchers[at] if self._anomalies else None
            is_wanted = np.bincount(texts.copied, wanted[:, at]) > 0
            by_cell, places, parts = search.search(texts, matcher, is_wanted)
            novelty[:, at], chosen[:, at] = by_cell[texts.copied], places[texts.copied]
            named.append(parts)
        newness = novelty.round()

        def in_order(row: int) -> dict[int, RarePart]:
            """First the part that fewest normal rows and most anomalies have, then the newest."""
            searches = np.flatnonzero(chosen[row] != NO_PART).tolist()
            found = {at: named[at][chosen[row, at]] for at in searches}
            searches.sort(
                key=lambda at: (found[at].matched, -(found[at].anomalies or 0), -newness[row, at])
            )
            return {at: found[at] for at in searches}

        return novelty, once_each(row_keys(chosen, newness), in_order)

    def standing(self, rows: Ints | slice) -> Standing:
        return self.baseline.standing(self.values[rows], self.novelty[rows], self._secret[rows])

    def rarity(self, names: Sequence[str], rows: slice = slice(None)) -> Floats:
        """[row, column]. A column is as rare as the rarest of its features and patterns."""
        by_feature = self._rarity[rows].T
        rarity = np.zeros((len(names) + 1, by_feature.shape[1]))
        np.maximum.at(rarity, self.baseline.places(names), by_feature)
        return rarity[:-1].T

    @cached_property
    def _rarity(self) -> Floats:
        batches = self.baseline.batches(self.table.height)
        by_feature = np.vstack([self.standing(part).rarity for part in batches])
        return np.hstack([by_feature, self.novelty])
