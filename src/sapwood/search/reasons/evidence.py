"""From a box to a rule with round thresholds, and to the sentences that let a reader check it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.words import counted, listing, printable, rounded, shorten
from sapwood.data.features import Encoding
from sapwood.data.thresholds import bound_between, condition_on
from sapwood.expr.condition import Condition
from sapwood.expr.terms import TERMS
from sapwood.expr.tests import value_text
from sapwood.search.kernels.index import ALL, SAMPLE_ROWS, Index, count_in
from sapwood.search.reasons.distance import nearest_cut_off
from sapwood.search.reasons.reference import Reference


@dataclass
class Side:
    """One feature's part of a reason."""

    feature: int
    encoding: Encoding
    value: Any  # the row's own
    conditions: list[Condition]
    below: float = np.nan  # the nearest normal values that it cuts off, given the other sides
    above: float = np.nan

    @property
    def bounded(self) -> bool:
        return not (np.isnan(self.below) and np.isnan(self.above))

    @property
    def name(self) -> str:
        return printable(str(self.encoding.feature))

    def shown(self, *encoded: float) -> list[str]:
        """The row's value and some others, in as many digits as tell them apart."""
        if self.value is None:
            return ["missing"]
        if self.encoding.feature.categorical:
            values = [self.value, *map(self.encoding.decode, encoded)]
            return [
                printable(shorten(value_text(TERMS[self.encoding.feature.term], v))) for v in values
            ]
        return rounded(self.value, *map(self.encoding.decode, encoded))


def round_box(
    reference: Reference, encodings: Sequence[Encoding], box: Floats, row: Floats, category: Any
) -> list[Side]:
    """Move each end of the box, in place, to a round value in the gap beyond it.

    `category(feature)` gives the row's own value of a categorical feature.
    """
    sides = []
    for at, (position, low, high) in enumerate(box.tolist()):
        feature = int(position)
        encoding = encodings[feature]
        if np.isnan(low):
            sides.append(
                Side(feature, encoding, None, [condition_on(encoding.feature, "is missing")])
            )
        elif encoding.feature.categorical:
            value = category(feature)
            sides.append(
                Side(feature, encoding, value, [condition_on(encoding.feature, "in", value)])
            )
        else:
            sides.append(Side(feature, encoding, encoding.decode(row[feature]), []))
            for end, edge in ((1, low), (2, high)):
                if edge != (-np.inf, np.inf)[end - 1]:
                    _round_end(reference, box, at, end, sides[-1])
            sides[-1].conditions = sides[-1].conditions or [
                condition_on(encoding.feature, "is present")
            ]
    return sides


def _round_end(reference: Reference, box: Floats, at: int, end: int, side: Side) -> None:
    nearest = nearest_cut_off(reference.rows, box, at, end == 1)
    if np.isnan(nearest):  # this end keeps out only rows without a value
        box[at, end] = (-np.inf, np.inf)[end - 1]
        return
    condition, box[at, end] = bound_between(side.encoding, box[at, end], nearest)
    side.conditions.append(condition)
    setattr(side, "below" if end == 1 else "above", nearest)


class Counts:
    """Counts the normal rows in boxes. Round thresholds recur, so each box is counted once."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._counts: dict[tuple[bytes, int], int] = {}

    def within(self, box: Floats, first_rows: int = ALL) -> int:
        key = (box.tobytes(), first_rows)
        if key not in self._counts:
            self._counts[key] = count_in(self._index, box, first_rows)
        return self._counts[key]


def tell(
    reference: Reference, sides: Sequence[Side], box: Floats, matched: int, counts: Counts
) -> str:
    """Dwell on the side that keeps the most normal rows out, with the others as its context.

    A threshold comes before a category, since it has a usual range to show.
    """
    if len(sides) == 1 and not matched:
        return _alone(reference, sides[0])
    contexts = [np.delete(box, at, axis=0) for at in range(len(sides))]
    focus = max(
        range(len(sides)),
        key=lambda at: (sides[at].bounded, counts.within(contexts[at], SAMPLE_ROWS)),
    )
    side, others = sides[focus], [*sides[:focus], *sides[focus + 1 :]]
    among = counts.within(contexts[focus])
    where = " and ".join(str(condition) for other in others for condition in other.conditions)
    usual = _usual(side, matched)
    if side.bounded and reference.rows.has_gaps[side.feature]:
        gaps = counts.within(np.vstack([contexts[focus], [side.feature, np.nan, np.nan]]))
        usual += f" (it is missing in {gaps:,})" if gaps else ""
    sentence = f"Among the {counted(among, 'normal row')}{' with ' * bool(where)}{where}, {usual}"
    bounded = [f"{other.name} is {other.shown()[0]}" for other in others if other.bounded]
    return f"{sentence}; here it is {_own(side)}." + (
        f" In this row, {listing(bounded, 12)}." if bounded else ""
    )


def _own(side: Side) -> str:
    return side.shown(*(edge for edge in (side.below, side.above) if not np.isnan(edge)))[0]


def _usual(side: Side, matched: int) -> str:
    if not side.bounded:
        state = "present" if side.conditions[0].op == "is present" else side.shown()[0]
        return (
            f"{side.name} is {state} in only {matched:,}"
            if matched
            else f"{side.name} is never {state}"
        )
    bound, edge = ("at most", side.below) if np.isnan(side.above) else ("at least", side.above)
    return f"{side.name} is {bound} {side.shown(edge)[1]}" + (
        f" in all but {matched:,}" if matched else ""
    )


def _alone(reference: Reference, side: Side) -> str:
    index, name = reference.rows, side.name
    if side.value is None:
        return f"{name} is missing; every normal row has it."
    least, most = (
        index.lows[side.feature, 0],
        index.highs[side.feature, index.bins[side.feature] - 1],
    )
    if least > most:
        return f"{name} is {side.shown()[0]}; it is missing in every normal row."
    if side.encoding.feature.categorical:
        own, *usual = side.shown(*range(min(side.encoding.size, 3)))
        rest = side.encoding.size - len(usual)
        usual += [f"{rest:,} more"] * (rest > 0)
        return f"{name} is {own}; normal rows have {listing(usual, joint='or')}."
    if len(side.conditions) == 2:
        own, below, above = side.shown(side.below, side.above)
        return f"{name} is {own}; no normal row lies between {below} and {above}."
    own, low, high = side.shown(least, most)
    span = f"always have {low}" if least == most else f"run from {low} to {high}"
    return f"{name} is {own}; normal rows {span}."
