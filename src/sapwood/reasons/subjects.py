"""The rows to be explained, as the searches see them."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Table
from sapwood.features.feature import encode
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.drafts import AnomalyIndex
from sapwood.reasons.evidence import Readings
from sapwood.reasons.standing import Standing
from sapwood.reasons.words import RarePart


class Subjects:
    def __init__(self, baseline: Baseline, table: Table, anomalies: AnomalyIndex | None) -> None:
        self.baseline, self.table, self._anomalies = baseline, table, anomalies
        self.values = np.ascontiguousarray(encode(baseline.encodings, table).T)
        self.readings = Readings(table, baseline.guard)
        unwanted = np.zeros((table.height, len(baseline.searches)), dtype=bool)
        self.novelty, self.new_parts = self.parts(unwanted)
        self._secret = np.zeros(self.values.shape, dtype=bool)
        for at, feature in enumerate(encoding.feature for encoding in baseline.encodings):
            if feature.categorical and feature.columns[0].kind == "text":
                self._secret[:, at] = ~baseline.guard.may_quote(
                    feature.names[0], feature.values(table)
                )

    def parts(self, wanted: Bools) -> tuple[Floats, list[list[RarePart]]]:
        """Each row's novelty by each pattern, and its new parts, the most telling first.

        Where a pattern is `wanted` for a row, the part need only be the rarest in its cell.
        """
        novelty: Floats = np.empty(wanted.shape)
        by_row: list[list[RarePart]] = [[] for _ in novelty]
        for at, search in enumerate(self.baseline.searches):
            cells = self.table.cells[search.pattern.names[0]]
            matcher = self._anomalies.matchers[at] if self._anomalies else None
            novelty[:, at], found = search.search(cells, matcher, wanted[:, at])
            for row, part in found.items():
                by_row[row].append(part._replace(search=at))
        for parts, newness in zip(by_row, novelty.round().tolist(), strict=True):
            parts.sort(key=partial(_rank, newness))
        return novelty, by_row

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


def _rank(novelty: Sequence[float], part: RarePart) -> tuple[int, int, float]:
    """First the part that fewest normal rows and most anomalies have, and then the least likely."""
    return part.matched, -(part.anomalies or 0), -novelty[part.search]
