"""Among many normal rows each count is dear, so like rows share one box.

A row is moved to a point of a coarse grid, and takes that point's box if it lies in it. Which box
a row gets therefore depends on no other row that is explained.
"""

import math
from collections.abc import Sequence
from functools import cache

from sapwood.kernels.index import Box, holds
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.normal import BoxCounts, side_at
from sapwood.reasons.reference import PlacedRows
from sapwood.reasons.rounding import round_box

_NEARLY = 1 / 32  # of a gap is left for a round threshold to lie in
_STEP = 4  # the grid's lines are 16, 64, 256 and so on ranks from each end of the sample


class SharedBoxes:
    def __init__(self, baseline: Baseline, counts: BoxCounts) -> None:
        self._baseline, self._counts, self._widened = baseline, counts, cache(self._widen)

    def beyond_all(self, feature: int, value: float) -> float:
        """If the value is beyond all the normal ones, one that is at least half as far."""
        least, most = self._counts.normal.extremes(feature)
        end = min(max(value, least), most)
        if not 0 < abs(value - end) < math.inf:
            return value
        snapped = end + math.copysign(2.0 ** math.floor(math.log2(abs(value - end))), value - end)
        return snapped if min(end, value) < snapped < max(end, value) else value

    def hole(self, rows: PlacedRows, at: int, sides: Sequence[tuple[int, int]]) -> Box:
        """Empty if the row is not in the shared box. Each side is as loose as the loosest."""
        reference, loosest = self._baseline.reference, _STEP**2
        for feature, downward in sides:
            kept = reference.present[feature] - rows.first[at, feature], rows.last[at, feature]
            loosest = max(loosest, kept[downward] * ~rows.exact[at, feature])
        line, start = _STEP ** int(math.log2(loosest) / math.log2(_STEP)), []
        for feature, downward in sides:
            edge, exact = rows.values.item(at, feature), rows.exact.item(at, feature)
            if not exact:
                ranks = reference.present[feature] - line, line - 1
                edge = reference.ordered[feature].take(ranks[downward], mode="clip").item()
            start.append(side_at(feature, edge, exact=exact, downward=bool(downward)))
        if self._counts.within(start):
            return ()
        box, as_printed = self._widened(tuple(start))
        return box if holds(as_printed, rows.values, at) else ()

    def _widen(self, start: Box) -> tuple[Box, Box]:
        """Each bound moves nearly to the normal row that it keeps out. Also the box as printed."""
        box = list(self._counts.pruned(start))
        for at, (feature, low, high) in enumerate(box):
            if low < high:
                below = high == math.inf
                nearest = self._counts.normal.nearest_cut_off(box, at, below=below)
                gap = (low if below else high) - nearest
                step = _NEARLY * gap
                if self._baseline.encodings[feature].whole and math.isfinite(gap):
                    step = math.copysign(math.ceil(abs(step)), gap)
                if math.isfinite(gap) and nearest + step != nearest:
                    box[at] = side_at(feature, nearest + step, exact=False, downward=not below)
        return tuple(box), [part.side for part in round_box(self._baseline, self._counts, box)]
