"""From a box to conditions with round thresholds, and to what the normal rows have instead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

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
from sapwood.reasons.normal import BoxCounts, NormalRows
from sapwood.reasons.words import HasPart
from sapwood.rules.condition import Condition

_LISTED = 6  # categories


@dataclass
class RoundedSide:
    """One feature's part of a reason."""

    side: Side
    encoding: Encoding
    conditions: list[Condition]
    below: float = math.nan  # the nearest normal values that it cuts off, given the other sides
    above: float = math.nan

    @property
    def bounded(self) -> bool:
        return not (math.isnan(self.below) and math.isnan(self.above))

    @property
    def on_word(self) -> bool:
        return isinstance(self.encoding.feature, HasPart)


def round_box(normal: NormalRows, encodings: Sequence[Encoding], box: Box) -> list[RoundedSide]:
    """Move each end of the box to a round value in the gap beyond it. A category is left as is."""
    sides, parts = list(box), []
    for at, (feature, low, _) in enumerate(box):
        encoding = encodings[feature]
        part = RoundedSide(sides[at], encoding, [])
        if math.isnan(low):
            part.conditions = [condition_on(encoding.feature, "is missing")]
        elif not encoding.feature.categorical:
            _round_side(normal, sides, at, part)
        sides[at] = part.side
        parts.append(part)
    return parts


def _round_side(normal: NormalRows, box: Box, at: int, part: RoundedSide) -> None:
    (feature, *ends), encoding = part.side, part.encoding
    nearest = [normal.nearest_cut_off(box, at, below=below) for below in (True, False)]
    for end, outside in enumerate(nearest):
        if math.isnan(outside):  # this end keeps out only rows without a value
            ends[end] = (-math.inf, math.inf)[end]
        else:
            condition, ends[end] = bound_between(encoding, ends[end], outside)
            part.conditions.append(condition)
    part.side, (part.below, part.above) = (feature, ends[0], ends[1]), nearest
    if not part.conditions:
        part.conditions = [condition_on(encoding.feature, "is present")]
    elif ends[0] == ends[1] and encoding.whole and not is_moment(encoding.feature):
        part.conditions = [condition_on(encoding.feature, "in", encoding.decode(ends[0]))]


def usual_beside(counts: BoxCounts, parts: Sequence[RoundedSide], matched: int) -> Usual:
    """Dwell on the side that keeps the most normal rows out, among those that the others keep.

    A threshold comes before a category, since it has a usual range to show.
    """
    if len(parts) == 1 and not matched and not parts[0].on_word:
        return _usual_alone(counts, parts[0])

    def without(part: RoundedSide) -> list[Side]:
        return [other.side for other in parts if other is not part]

    focus = max(parts, key=lambda part: (part.bounded, part.on_word, counts.within(without(part))))
    others = tuple(c for other in parts if other is not focus for c in other.conditions)
    usual = UsualAmong(tuple(focus.conditions), others, counts.within(without(focus)))
    if not focus.bounded:
        return usual
    if counts.normal.extremes(feature := focus.side[0]).has_gaps:
        usual = usual._replace(gaps=counts.within([*without(focus), (feature, math.nan, math.nan)]))
    if math.isnan(focus.above):
        return usual._replace(at_most=focus.encoding.decode(focus.below))
    return usual._replace(at_least=focus.encoding.decode(focus.above))


def _usual_alone(counts: BoxCounts, part: RoundedSide) -> Usual:
    (feature, low, _), encoding = part.side, part.encoding
    least, most, _ = counts.normal.extremes(feature)
    if math.isnan(low):
        return Remark.NEVER_MISSING
    if math.isnan(least):
        return Remark.ALWAYS_MISSING
    if encoding.feature.categorical:
        commonest = tuple(map(encoding.decode, range(min(encoding.size, _LISTED))))
        share = counts.within([(feature, 0.0, 2.0)]) / counts.normal.size
        return UsualCategories(commonest, encoding.size, share)
    if not math.isnan(part.below + part.above):
        return EmptyStretch(encoding.decode(part.below), encoding.decode(part.above))
    return UsualRange(encoding.decode(least), encoding.decode(most))
