"""From a box to conditions with round thresholds, and to what the normal rows have instead."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.secrets import Guard
from sapwood.features.clock import is_moment
from sapwood.features.feature import Encoding
from sapwood.features.thresholds import bound_between, condition_on
from sapwood.kernels.index import Box, Side
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.evidence import (
    EmptyStretch,
    Remark,
    Usual,
    UsualAmong,
    UsualCategories,
    UsualRange,
)
from sapwood.reasons.normal import BoxCounts
from sapwood.reasons.words import HasPart
from sapwood.rules.condition import Condition

_LISTED = 6  # categories


class RoundedSide(NamedTuple):
    """One feature's part of a reason."""

    side: Side
    encoding: Encoding
    conditions: list[Condition]

    @property
    def bounded(self) -> bool:
        return not self.encoding.feature.categorical and any(map(math.isfinite, self.side[1:]))

    @property
    def on_word(self) -> bool:
        return isinstance(self.encoding.feature, HasPart)


def round_box(baseline: Baseline, counts: BoxCounts, box: Box) -> list[RoundedSide]:
    """Move each end of the box outward to a round value. A category is left as it is.

    A box that holds no normal row stays empty. Any other may take in a few more.
    """
    sides, parts = list(box), []
    for at, (feature, low, _) in enumerate(box):
        encoding, conditions = baseline.encodings[feature], []
        if math.isnan(low):
            conditions = [condition_on(encoding.feature, "is missing")]
        elif not encoding.feature.categorical:
            sides[at], conditions = _rounded(
                encoding, sides[at], _outside(baseline, counts, sides, at)
            )
        parts.append(RoundedSide(sides[at], encoding, conditions))
    return parts


def _outside(baseline: Baseline, counts: BoxCounts, box: Box, at: int) -> Floats:
    """The values below and above a side that it must stop short of, or NaN."""
    matched, others = counts.within(box), [*box[:at], *box[at + 1 :]]
    # A detector may respond to a column on which the other sides leave no row to keep out.
    is_idle = counts.within(others) == matched
    nearest = counts.normal.beside(box[at], [] if is_idle else others)
    if not (matched or is_idle):
        return nearest
    loose = baseline.reference.loosened(box[at])
    return np.array([np.fmin(nearest[0], loose[0]), np.fmax(nearest[1], loose[1])])


def _rounded(encoding: Encoding, side: Side, outside: Floats) -> tuple[Side, list[Condition]]:
    ends, conditions = [-math.inf, math.inf], []
    for end in np.flatnonzero(~np.isnan(outside)).tolist():
        condition, ends[end] = bound_between(encoding, side[1 + end], outside.item(end))
        conditions.append(condition)
    if not conditions:  # the side keeps out only rows without a value
        conditions = [condition_on(encoding.feature, "is present")]
    elif ends[0] == ends[1] and encoding.whole and not is_moment(encoding.feature):
        conditions = [condition_on(encoding.feature, "in", encoding.decode(ends[0]))]
    return (side[0], ends[0], ends[1]), conditions


def usual_beside(
    counts: BoxCounts, parts: Sequence[RoundedSide], guard: Guard
) -> tuple[Usual, tuple[Condition, ...]]:
    """Dwell on the side that keeps the most normal rows out, among those that the others keep.

    A threshold comes before a category, since it has a usual range to show. Every figure is taken
    from the rounded sides, which are the conditions that the sentence names.
    """
    box = counts.pruned([part.side for part in parts])
    parts = [part for part in parts if part.side in box]

    def without(part: RoundedSide) -> list[Side]:
        return [other.side for other in parts if other is not part]

    focus = max(parts, key=lambda part: (part.bounded, part.on_word, counts.within(without(part))))
    if len(parts) == 1 and not counts.within(box) and not focus.on_word:
        return _usual_alone(counts, focus, guard), tuple(focus.conditions)
    others = tuple(c for other in parts if other is not focus for c in other.conditions)
    usual = UsualAmong(others, counts.within(without(focus)))
    if focus.bounded:
        gaps = counts.within([*without(focus), (focus.side[0], math.nan, math.nan)])
        below, above = _neighbours(counts, focus, without(focus))
        usual = usual._replace(below=below, above=above, gaps=gaps)
    return usual, tuple(focus.conditions)


def _neighbours(counts: BoxCounts, part: RoundedSide, others: Box) -> list[Any]:
    """The nearest values below and above a side, in the normal rows that the others keep."""
    nearest = counts.normal.beside(part.side, others).tolist()
    return [None if math.isnan(value) else part.encoding.decode(value) for value in nearest]


def _usual_alone(counts: BoxCounts, part: RoundedSide, guard: Guard) -> Usual:
    (feature, low, _), encoding = part.side, part.encoding
    least, most = counts.normal.extremes(feature)
    if math.isnan(low):
        return Remark.NEVER_MISSING
    if math.isnan(least):
        return Remark.ALWAYS_MISSING
    if encoding.feature.categorical:
        categories = map(encoding.decode, range(min(encoding.size, _LISTED)))
        commonest = tuple(guard.shown(encoding.feature.names[0], value) for value in categories)
        share = counts.within([(feature, 0.0, 2.0)]) / counts.normal.size
        return UsualCategories(commonest, encoding.size, share)
    if least < low < most:
        return EmptyStretch(*_neighbours(counts, part, []))
    return UsualRange(encoding.decode(least), encoding.decode(most))
