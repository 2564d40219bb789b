"""A reason's evidence, in words."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sapwood.base.words import counted, exact, listing, printable, rounded, shorten
from sapwood.reasons.evidence import (
    EmptyStretch,
    Reading,
    Remark,
    Usual,
    UsualAmong,
    UsualCategories,
    UsualPart,
    UsualRange,
)
from sapwood.reasons.reason import PlainReason
from sapwood.report.words.cases import unusual_text
from sapwood.report.words.reason_context import in_context, usual_in_context
from sapwood.report.words.reason_limits import BOUNDS, limit_text
from sapwood.rules.condition import Condition, quoted_term, term_text, window_of
from sapwood.rules.quoting import quoted
from sapwood.rules.terms import TERMS
from sapwood.rules.tests import value_text
from sapwood.schema.sentinels import is_past_a_limit

_ON_WORDS = ("contains", "ends with")
_LONGEST_VALUE = 200  # characters
_WITHOUT_RULE: dict[Usual, str] = {
    Remark.EQUALS_A_NORMAL_ROW: "It equals {} in every column used.",
    Remark.ORDINARY: "It lies among the normal rows, so any rule would be luck.",
    Remark.ONLY_AN_EXTREME: "Any table has such extremes, and it was flagged for being one.",
}


def evidence_text(reason: PlainReason) -> str:
    """The row's values beside the usual ones."""
    usual, focus, readings, oddities = reason._evidence
    if usual == Remark.IN_A_CASE:
        return f"It is part of a case. {unusual_text(oddities)}."
    if oddities:  # observed against expected says it more plainly than the rule's bounds do
        return f"{unusual_text(oddities)}."
    if reason.rule is None:
        which = "a normal row" if reason.equals is None else f"the normal row {reason.equals}"
        return _WITHOUT_RULE[usual].format(which)
    sentences: list[str] = []
    untold = []
    for reading in readings:
        context = in_context(reading)
        if reading.condition in focus:
            sentences[:0] = _beside_normal_rows(reason, reading, context)
        elif context:
            sentences.append(context)
        elif reading.condition.op in BOUNDS or not focus:  # any other condition gives the value
            untold.append(_is(reading))
    if untold:
        *first, last = untold
        sentences.append(f"In this row, {' and '.join(filter(None, [', '.join(first), last]))}")
    return printable(" ".join(f"{text.removesuffix('.')}." for text in filter(None, sentences)))


def _beside_normal_rows(reason: PlainReason, reading: Reading, context: str) -> list[str]:
    """The sentences on the term that the evidence dwells on."""
    usual, focus, *_ = reason._evidence
    if reading.condition.op == "is missing" and isinstance(reading.value, str):
        return [f"{_is(reading)}, which is read as missing; {_alone(usual, focus)}"]
    if isinstance(usual, UsualPart):
        return [_part(reading.condition, usual.rows, reason.normal_checked)]
    if isinstance(usual, UsualAmong):
        return [context, _among(usual, focus, reading, reason.normal_matched)]
    return [
        f"{context or _is(reading)}; {usual_in_context(reading, usual) or _alone(usual, focus)}"
    ]


def _part(condition: Condition, rows: int, checked: int) -> str:
    (name,), (value,) = condition.columns, condition.value
    claim, verbs = {
        "in network": (f"is in the network {value}", ("is", "are")),
        "not in network": (f"is outside the network {value}", ("is", "are")),
    }.get(condition.op, (f"{condition.op} {quoted(value)}", ("does", "do")))
    few = f"only {rows:,}" if rows else "none"
    return f"{name} {claim}, as {few} of {counted(checked, 'normal row')} {verbs[rows > 1]}"


def _is(reading: Reading) -> str:
    name = shorten(term_text(reading.condition))
    return f"{name} is {_shown(reading.condition, reading.value)}"


def _shown(condition: Condition, value: object) -> str:
    if value is None:
        return "missing"
    if isinstance(value, str) or condition.term == "weekday":
        return shorten(value_text(TERMS[condition.term], value), _LONGEST_VALUE)
    is_exact = condition.term == "column"
    return shorten(cell_text(value), _LONGEST_VALUE) if is_exact else rounded(value)[0]


def cell_text(value: object) -> str:
    """With every digit. A cell such as `>1000` was read as the next float beyond its limit."""
    if isinstance(value, float) and is_past_a_limit(value):
        limit = float(f"{value:.9g}")
        if limit.is_integer() or limit == float(f"{limit:.2g}"):  # or it is a rounding error
            return f"{'over' if value > limit else 'under'} {exact(limit)}"
    return exact(value)


def _alone(usual: Usual, conditions: Sequence[Condition]) -> str:
    match usual:
        case UsualRange(least, most):
            if least == most:
                return f"normal rows always have {exact(least)}"
            low, high = (
                limit_text(least, conditions, up=False),
                limit_text(most, conditions, up=True),
            )
            return f"normal rows run from {low} to {high}"
        case EmptyStretch(below, above):
            return f"no normal row lies {_between(below, above, conditions)}"
        case UsualCategories(commonest, total, share_of_three):
            names = [_shown(conditions[0], category) for category in commonest]
            if total == len(names):
                return f"normal rows have {listing(names, total, 'or')}"
            # A few of many identifiers would say nothing.
            often = f", most often {listing(names[:3], joint='or')}" * (share_of_three > 0.5)
            return f"that is none of the {total:,} values that normal rows have{often}"
        case Remark.NEVER_MISSING if conditions[0].value is not None:  # a code such as −999
            return "every normal row has a real value"
        case Remark.NEVER_MISSING:
            return "every normal row has it"
    return "it is missing in every normal row"


def _between(below: Any, above: Any, conditions: Sequence[Condition]) -> str:
    low, high = limit_text(below, conditions, up=True), limit_text(above, conditions, up=False)
    return f"between {low} and {high}"


def _among(usual: UsualAmong, focus: Sequence[Condition], reading: Reading, matched: int) -> str:
    text = f"Among the {usual.rows:,} normal rows" if usual.rows != 1 else "In the one normal row"
    if usual.others:
        has_verb = any(c.op in _ON_WORDS or c.value is None for c in usual.others)
        text += f" {'where' if has_verb else 'with'} {' and '.join(map(str, usual.others))}"
    name, limit = term_text(focus[0]), _limit(usual, focus)
    if not limit:
        return f"{text}, {name} {_how_often(focus[0], matched)}"
    text += f", {name} is {limit}"
    if matched:
        text += f" in all but {matched:,}"
    if usual.gaps:
        text += f" (it is missing in {usual.gaps:,})"
    if window_of(reading.condition):  # it has a sentence of its own
        return text
    return f"{text}; here it is {_shown(reading.condition, reading.value)}"


def _limit(usual: UsualAmong, focus: Sequence[Condition]) -> str:
    if usual.below is not None and usual.above is not None:
        return f"not {_between(usual.below, usual.above, focus)}"
    if usual.below is not None:
        return f"at most {limit_text(usual.below, focus, up=True)}"
    return "" if usual.above is None else f"at least {limit_text(usual.above, focus, up=False)}"


def _how_often(condition: Condition, matched: int) -> str:
    if condition.op in _ON_WORDS:
        rows = f"only {matched:,}" if matched else "none"
        return f"{condition.op} {quoted(condition.value[0])} in {rows}"
    if condition.op == "in":
        state = listing(map(partial(_shown, condition), condition.value), joint="or")
    else:
        state = str(condition).removeprefix(f"{quoted_term(condition)} ").removeprefix("is ")
    return f"is {state} in only {matched:,}" if matched else f"is never {state}"
