"""A reason's evidence, in words."""

from collections.abc import Sequence
from typing import Any

from sapwood.base.words import counted, exact, listing, printable, rounded, shorten
from sapwood.reasons.evidence import (
    EmptyStretch,
    Reading,
    Remark,
    Usual,
    UsualAmong,
    UsualCategories,
    UsualRange,
)
from sapwood.reasons.reason import PlainReason
from sapwood.report.reason_context import in_context, usual_in_context
from sapwood.rules.condition import Condition, term_text, window_of
from sapwood.rules.terms import TERMS
from sapwood.rules.tests import quoted, value_text
from sapwood.schema.sentinels import is_past_a_limit

_BOUNDS = (">", ">=", "<", "<=")
_ON_WORDS = ("contains", "ends with")
_LONGEST_VALUE = 200  # characters


def evidence_text(reason: PlainReason) -> str:
    """The row's values beside the usual ones."""
    usual, readings = reason._evidence
    if reason.rule is None:
        return _without_rule(reason)
    conditions = reason.rule.conditions
    if usual is Remark.NEW_PART:
        return printable(_new_part(conditions[0], reason.normal_checked))
    contexts = [in_context(reading) for reading in readings]
    if usual is Remark.FROM_SUMMARY:
        plain = [reading for reading, told in zip(readings, contexts, strict=True) if not told]
        sentences = [*contexts, _in_this_row(plain)]
    elif isinstance(usual, UsualAmong):
        sentences = [*contexts, *_among(usual, readings, reason.normal_matched)]
    else:
        (reading,), (context,) = readings, contexts
        others = usual_in_context(reading, usual) or _alone(usual, conditions)
        sentences = [f"{context or _is(reading)}; {others}"]
    return printable(" ".join(f"{text.removesuffix('.')}." for text in sentences if text))


def _without_rule(reason: PlainReason) -> str:
    if reason._evidence.usual is Remark.AMONG_THE_NORMAL_ROWS:
        matched = reason.normal_matched
        return f"It lies among the normal rows: the best short rule matches {matched:,}."
    which = "a normal row" if reason.equals is None else f"the normal row {reason.equals}"
    return f"It equals {which} in every column used."


def _new_part(condition: Condition, checked: int) -> str:
    (name,), (value,) = condition.columns, condition.value
    claim, verb = {
        "in network": (f"is in the network {value}", "is"),
        "not in network": (f"is outside the network {value}", "is"),
    }.get(condition.op, (f"{condition.op} {quoted(value)}", "does"))
    return f"{name} {claim}, as none of {counted(checked, 'normal row')} {verb}."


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


def _edges(conditions: Sequence[Condition], *values: Any) -> list[str]:
    """Normal values, in as many digits as tell them from each other and from the bounds."""
    bounds = [condition.value for condition in conditions if condition.op in _BOUNDS]
    return rounded(*values, *bounds)[: len(values)]


def _alone(usual: Usual, conditions: Sequence[Condition]) -> str:
    match usual:
        case UsualRange(least, most):
            low, high = _edges(conditions, least, most)
            extent = f"always have {low}" if low == high else f"run from {low} to {high}"
            return f"normal rows {extent}"
        case EmptyStretch(below, above):
            return "no normal row lies between {} and {}".format(*_edges(conditions, below, above))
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


def _among(usual: UsualAmong, readings: Sequence[Reading], matched: int) -> list[str]:
    among = f"Among the {usual.rows:,} normal rows" if usual.rows != 1 else "In the one normal row"
    has_verb = any(c.op in _ON_WORDS or c.value is None for c in usual.others)
    joint = " where " if has_verb else " with " * bool(usual.others)
    text = f"{among}{joint}{' and '.join(map(str, usual.others))}, {_focus(usual, matched)}"
    text += f" (it is missing in {usual.gaps:,})" * bool(usual.gaps)
    bounded = []
    for reading in readings:
        if window_of(reading.condition):  # it has a sentence of its own
            continue
        if reading.condition not in usual.focus:
            bounded += [reading] * (reading.condition.op in _BOUNDS)
        elif (usual.at_most, usual.at_least) != (None, None):
            text += f"; here it is {_shown(reading.condition, reading.value)}"
    return [text, _in_this_row(bounded)]


def _in_this_row(readings: Sequence[Reading]) -> str:
    if not readings:
        return ""
    *first, last = map(_is, readings)
    return f"In this row, {' and '.join(filter(None, [', '.join(first), last]))}"


def _focus(usual: UsualAmong, matched: int) -> str:
    condition = usual.focus[0]
    name = term_text(condition)
    if condition.op in _ON_WORDS:
        rows = f"only {matched:,}" if matched else "none"
        return f"{name} {condition.op} {quoted(condition.value[0])} in {rows}"
    for bound, edge in (("at most", usual.at_most), ("at least", usual.at_least)):
        if edge is not None:
            exceptions = f" in all but {matched:,}" * bool(matched)
            return f"{name} is {bound} {_edges(usual.focus, edge)[0]}{exceptions}"
    if condition.value is None:
        state = condition.op.removeprefix("is ")
    else:
        state = listing((_shown(condition, value) for value in condition.value), joint="or")
        state = f"other than {state}" if condition.op == "not in" else state
    return f"{name} is {state} in only {matched:,}" if matched else f"{name} is never {state}"
