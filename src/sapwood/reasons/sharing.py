"""Among many normal rows each count is dear, so like rows share one box.

A row is moved to a point of a coarse grid, and takes that point's box if it lies in it. Which box
a row gets therefore depends on no other row that is explained.
"""

import math
from collections.abc import Sequence

from sapwood.features.feature import Encoding
from sapwood.kernels.index import Box, Side, holds
from sapwood.reasons.normal import BoxCounts, side_at
from sapwood.reasons.reference import PlacedRows, Reference
from sapwood.reasons.rounding import round_box

_NEARLY = 1 / 32  # of a gap is left for a round threshold to lie in


class SharedBoxes:
    def __init__(
        self, reference: Reference, counts: BoxCounts, encodings: Sequence[Encoding]
    ) -> None:
        self._reference, self._counts, self._encodings = reference, counts, encodings
        self._boxes: dict[tuple[Side, ...], tuple[tuple[Side, ...], Box] | None] = {}

    def beyond_all(self, feature: int, value: float) -> float:
        """If the value is beyond all the normal ones, one that is at least half as far."""
        least, most, _ = self._counts.normal.extremes(feature)
        end = most if value > most else least
        if not math.isfinite(value - end) or least <= value <= most:
            return value
        step = math.copysign(2.0 ** math.floor(math.log2(abs(value - end))), value - end)
        return end + step if min(end, value) < end + step < max(end, value) else value

    def hole(
        self, rows: PlacedRows, at: int, sides: Sequence[tuple[int, int]]
    ) -> tuple[Side, ...] | None:
        """The grid's lines are 16, 64, 256 and so on ranks from each end of the sample."""
        levels = {}
        for feature, downward in sides:
            if not rows.exact.item(at, feature):
                above = self._reference.present.item(feature) - rows.first.item(at, feature)
                kept = rows.last.item(at, feature) if downward else above
                levels[feature] = max((kept.bit_length() - 1) // 2, 2)
        # Where every side is as loose as the loosest, more rows share the box.
        for least in (max(levels.values(), default=0), 0):
            start = tuple(
                self._on_grid(feature, downward, 4 ** max(levels[feature], least))
                if feature in levels
                else side_at(feature, rows.values.item(at, feature), exact=True, downward=False)
                for feature, downward in sides
            )
            if start not in self._boxes:
                self._boxes[start] = None if self._counts.within(start) else self._widened(start)
            if (shared := self._boxes[start]) and holds(shared[1], rows.values, at):
                return shared[0]
        return None

    def _on_grid(self, feature: int, downward: int, kept: int) -> Side:
        present = self._reference.present.item(feature)
        rank = min(kept, present) - 1 if downward else max(present - kept, 0)
        edge = self._reference.ordered.item(feature, rank)
        return side_at(feature, edge, exact=False, downward=bool(downward))

    def _widened(self, start: Box) -> tuple[tuple[Side, ...], Box]:
        """Each bound moves nearly to the normal row that it keeps out. Also the box as printed."""
        box, normal = list(self._counts.pruned(start)), self._counts.normal
        for at, (feature, low, high) in enumerate(box):
            if low < high:
                below = high == math.inf
                nearest = normal.nearest_cut_off(box, at, below=below)
                edge = nearest + _NEARLY * ((low if below else high) - nearest)
                if math.isfinite(edge) and self._encodings[feature].whole:
                    edge = float(math.ceil(edge) if below else math.floor(edge))
                if math.isfinite(edge) and edge != nearest:
                    box[at] = side_at(feature, edge, exact=False, downward=not below)
        rounded = round_box(self._counts, self._reference, self._encodings, box)
        return tuple(box), [part.side for part in rounded]
