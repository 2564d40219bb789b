"""From a box to a rule with round thresholds, and to the sentences that let a reader check it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sapwood.base.words import exact, listing, printable, rounded, shorten
from sapwood.features.clock import is_moment
from sapwood.features.feature import Encoding
from sapwood.features.thresholds import bound_between, condition_on
from sapwood.kernels.index import Box, Side
from sapwood.reasons.normal import Counts, NormalRows
from sapwood.reasons.words import HasPart
from sapwood.rules.condition import Condition
from sapwood.rules.terms import TERMS
from sapwood.rules.tests import quoted, value_text

_OWN = "\0"  # where a row's own value goes. Users' text is made printable, so it has none
_LISTED = 6  # categories


@dataclass
class Part:
    """One feature's part of a reason."""

    side: Side
    encoding: Encoding
    conditions: list[Condition]
    below: float = math.nan  # the nearest normal values that it cuts off, given the other parts
    above: float = math.nan

    @property
    def bounded(self) -> bool:
        return not (math.isnan(self.below) and math.isnan(self.above))

    @property
    def on_word(self) -> bool:
        return isinstance(self.encoding.feature, HasPart)

    @property
    def name(self) -> str:
        return printable(str(self.encoding.feature))

    @property
    def state(self) -> str:
        """Of a part that has no bound."""
        (condition,) = self.conditions
        if condition.value is None:
            return condition.op.removeprefix("is ")
        return shown(self.encoding, condition.value[0])

    def edges(self, *encoded: float) -> list[str]:
        """Normal values, in as many digits as tell them from each other and from the bounds."""
        ends = [end for end in self.side[1:] if math.isfinite(end)]
        return rounded(*map(self.encoding.decode, (*encoded, *ends)))[: len(encoded)]


class Evidence(NamedTuple):
    """Sentences with places for a row's own values, so that like rows can share them."""

    text: str
    features: Sequence[int] = ()

    def of(self, own_value: Callable[[int], str]) -> str:
        first, *rest = self.text.split(_OWN)
        return first + "".join(own_value(f) + t for f, t in zip(self.features, rest, strict=True))


def shown(encoding: Encoding, value: object) -> str:
    if not encoding.feature.categorical:
        return exact(value) if encoding.feature.term == "column" else rounded(value)[0]
    return printable(shorten(value_text(TERMS[encoding.feature.term], value), 200))


def round_box(normal: NormalRows, encodings: Sequence[Encoding], box: Box) -> list[Part]:
    """Move each end of the box to a round value in the gap beyond it. A category is left as is."""
    sides, parts = list(box), []
    for at, (feature, low, _) in enumerate(box):
        encoding = encodings[feature]
        part = Part(sides[at], encoding, [])
        if math.isnan(low):
            part.conditions = [condition_on(encoding.feature, "is missing")]
        elif not encoding.feature.categorical:
            _round_part(normal, sides, at, part)
        sides[at] = part.side
        parts.append(part)
    return parts


def _round_part(normal: NormalRows, box: Box, at: int, part: Part) -> None:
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


def tell(counts: Counts, parts: Sequence[Part], matched: int) -> Evidence:
    """Dwell on the part that keeps the most normal rows out, with the others as its context.

    A threshold comes before a category, since it has a usual range to show.
    """
    if len(parts) == 1 and not matched and not parts[0].on_word:
        return _alone(counts, parts[0])

    def context(part: Part) -> list[Side]:
        return [other.side for other in parts if other is not part]

    focus = max(parts, key=lambda part: (part.bounded, part.on_word, counts.within(context(part))))
    others, feature = [part for part in parts if part is not focus], focus.side[0]
    where = " and ".join(str(condition) for other in others for condition in other.conditions)
    usual = _usual(focus, matched)
    if focus.bounded and counts.normal.extremes(feature)[2]:
        gaps = counts.within([*context(focus), (feature, math.nan, math.nan)])
        usual += f" (it is missing in {gaps:,})" if gaps else ""
    rows = counts.within(context(focus))
    among = "In the one normal row" if rows == 1 else f"Among the {rows:,} normal rows"
    own = f"; here it is {_OWN}" * focus.bounded
    has_verb = any(o.on_word or o.conditions[0].value is None for o in others)
    joint = " where " if has_verb else " with " * bool(others)
    text = f"{among}{joint}{where}, {usual}{own}".removesuffix(".") + "."
    if bounded := [other for other in others if other.bounded]:
        text += (
            f" In this row, {listing((f'{shorten(o.name, 50)} is {_OWN}' for o in bounded), 12)}."
        )
    return Evidence(text, [feature] * focus.bounded + [other.side[0] for other in bounded])


def _usual(part: Part, matched: int) -> str:
    if part.on_word:
        (condition,), rows = part.conditions, f"only {matched:,}" if matched else "none"
        return f"{part.name} {condition.op} {printable(quoted(condition.value[0]))} in {rows}"
    if not part.bounded:
        state = f"{part.state} in only {matched:,}" if matched else f"never {part.state}"
        return f"{part.name} is {state}"
    bound, edge = ("at most", part.below) if math.isnan(part.above) else ("at least", part.above)
    return f"{part.name} is {bound} {part.edges(edge)[0]}" + f" in all but {matched:,}" * bool(
        matched
    )


def _alone(counts: Counts, part: Part) -> Evidence:
    feature = part.side[0]
    least, most, _ = counts.normal.extremes(feature)
    if math.isnan(part.side[1]):
        usual = "every normal row has it"
    elif math.isnan(least):
        usual = "it is missing in every normal row"
    elif part.encoding.feature.categorical:
        usual = _usual_categories(
            part.encoding, counts.within([(feature, 0.0, 2.0)]) / counts.normal.size
        )
    elif not math.isnan(part.below + part.above):
        usual = "no normal row lies between {} and {}".format(*part.edges(part.below, part.above))
    else:
        low, high = part.edges(least, most)
        usual = "normal rows " + (
            f"always have {low}" if low == high else f"run from {low} to {high}"
        )
    return Evidence(f"{part.name} is {_OWN}; {usual}.", [feature])


def _usual_categories(encoding: Encoding, commonest: float) -> str:
    """`commonest` is the share of the first three. A few of many identifiers would say nothing."""
    names = [shown(encoding, encoding.decode(code)) for code in range(min(encoding.size, _LISTED))]
    if encoding.size <= _LISTED:
        return f"normal rows have {listing(names, _LISTED, 'or')}"
    never = f"that is none of the {encoding.size:,} values that normal rows have"
    return f"{never}, most often {listing(names[:3], joint='or')}" if commonest > 0.5 else never
