"""From a box to conditions with round thresholds, and to what the normal rows have instead."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.secrets import Guard
from sapwood.features.clock import is_moment
from sapwood.features.feature import Encoding
from sapwood.features.thresholds import bound_between, condition_on
from sapwood.kernels.index import Box, Side
from sapwood.reasons.evidence import (
    EmptyStretch,
    Remark,
    Usual,
    UsualAmong,
    UsualCategories,
    UsualRange,
)
from sapwood.reasons.normal import BoxCounts
from sapwood.reasons.reference import Reference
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
        _, low, high = self.side
        return not self.encoding.feature.categorical and (math.isfinite(low) or math.isfinite(high))

    @property
    def on_word(self) -> bool:
        return isinstance(self.encoding.feature, HasPart)


def round_box(
    counts: BoxCounts, reference: Reference, encodings: Sequence[Encoding], box: Box
) -> list[RoundedSide]:
    """Move each end of the box outward to a round value. A category is left as it is.

    A box that holds no normal row stays empty. Any other may take in a few more.
    """
    sides, parts = list(box), []
    for at, (feature, *ends) in enumerate(box):
        encoding, conditions = encodings[feature], []
        if math.isnan(ends[0]):
            conditions = [condition_on(encoding.feature, "is missing")]
        elif not encoding.feature.categorical:
            outside = [_outside(counts, reference, sides, at, below=end) for end in (True, False)]
            sides[at], conditions = _rounded(encoding, sides[at], outside)
        parts.append(RoundedSide(sides[at], encoding, conditions))
    return parts


def _outside(counts: BoxCounts, reference: Reference, box: Box, at: int, *, below: bool) -> float:
    """The value that one end of a side must stop short of. NaN if the end is not needed."""
    feature, low, high = side = box[at]
    nearest = counts.normal.nearest_cut_off(box, at, below=below)
    if (low if below else -high) == -math.inf:
        return nearest
    matched, is_idle = counts.within(box), math.isnan(nearest)
    if is_idle and counts.within([*box[:at], *box[at + 1 :]]) > matched:
        return nearest  # it keeps out only rows without a value
    if is_idle:  # a detector responds to the column, though the other sides leave it nothing to do
        nearest = counts.normal.nearest_cut_off([side], 0, below=below)
    if not (matched or is_idle) or low == high:
        return nearest
    loose = reference.loosened(feature, low if below else high, downward=not below)
    return float((np.fmin if below else np.fmax)(nearest, loose))


def _rounded(
    encoding: Encoding, side: Side, outside: Sequence[float]
) -> tuple[Side, list[Condition]]:
    ends, conditions = [-math.inf, math.inf], []
    for end, (inside, beyond) in enumerate(zip(side[1:], outside, strict=True)):
        if not math.isnan(beyond):
            condition, ends[end] = bound_between(encoding, inside, beyond)
            conditions.append(condition)
    if not conditions:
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
    box = [part.side, *others]
    nearest = (counts.normal.nearest_cut_off(box, 0, below=end) for end in (True, False))
    return [None if math.isnan(value) else part.encoding.decode(value) for value in nearest]


def _usual_alone(counts: BoxCounts, part: RoundedSide, guard: Guard) -> Usual:
    (feature, low, _), encoding = part.side, part.encoding
    least, most, _ = counts.normal.extremes(feature)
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
