"""Reads a rule from its text. `grammar.lark` has the grammar.

The text does not say how a column is stored, so each condition is `Typed` until it is settled.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import cache, partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from sapwood.base.calendars import LEAP_YEAR
from sapwood.base.errors import InputError
from sapwood.base.extract import MONTHS
from sapwood.base.table import Column
from sapwood.rules import quoting
from sapwood.rules.addresses import PRIVATE_NETWORKS
from sapwood.rules.alphabet import SEPARATOR_FIRST
from sapwood.rules.condition import Condition
from sapwood.rules.quoting import Amount, as_amount, unquoted
from sapwood.rules.settling import in_unit
from sapwood.rules.terms import TERMS, WEEKDAYS, ContextTerm, Pair
from sapwood.rules.tree import Field
from sapwood.rules.typed import UNKNOWN_CLOCK, Typed
from sapwood.rules.window import Season, Window, as_span

if TYPE_CHECKING:  # Lark is imported only where there is text to read
    from lark import Lark, Token

Node = Any  # a tree of Lark's, whose children are tokens or trees as the grammar says

_PAIRS = {
    sign: term.name
    for term in TERMS.values()
    if isinstance(term, Pair)
    for sign in (term.sign, term.symbol)
}
_CALLED = [name for name in TERMS if name not in ("column", *_PAIRS.values())]
_REVERSED = str.maketrans("<>", "><")
_DAY_NUMBERS = {name.lower(): number for number, name in WEEKDAYS.items()}
_TRUTHS = {"true": True, "false": False}

# What to say of text that does not parse: by what stands there, or else by what could have.
_FOUND = {
    r"(?i)or\b|\|": "A rule has no `or`. Write each side as a rule of its own, or use in {a, b}.",
    r"(?i)between\b": "Write a range as 3 <= x <= 7.",
    r"(?i)like\b": "Test a text with contains, starts with or ends with.",
    r"""(["'`])(?!.*\1)""": "This quote is never closed.",
    "[\u2018-\u201f]": "A word processor has curled this quote. Use \" or '.",
    "…": "This list was shortened for a table. rules.txt has all of it.",
}
_EXPECTED = {
    "SIGN": 'Expected a test, such as > 5, = ssh, in {a, b}, contains "x" or is missing. A name '
    "with symbols or such words in it goes in quotes.",
    "VALUE": "Expected a value. One with symbols in it goes in quotes.",
    "$END": "Expected `and`, or the end of the rule. A value with symbols in it goes in quotes.",
    "LBRACE": "Expected a list, such as {a, b}. A name with the word `in` goes in quotes.",
    "RBRACE": "Expected a comma or }.",
    "RSQB": "Expected a comma or ].",
    "NAME": "Expected a column. A name with symbols or words such as `in` goes in quotes.",
    "CLASSES": "Expected letters, digits or non-ASCII letters.",
    "SPAN": "Expected a key or a span, as in count(per ip, 10m).",
    "RPAR": "Expected a comma or ).",
}


def parse_rule(text: str, place: str = "") -> list[Condition]:
    """Read a rule's conditions. `place` says in an error where the text came from.

    >>> parse_rule("3 < a <= 7 AND b*c > 2")
    [Condition(a > 3), Condition(a <= 7), Condition(b × c > 2)]
    """
    from lark import UnexpectedInput

    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise _syntax_error(error, Typed(text, place)) from None
    return list(_conditions(tree, Typed(text, place)))


@cache
def _parser() -> Lark:
    from lark import Lark

    grammar = files(__package__).joinpath("grammar.lark").read_text("utf-8")
    for name, priority in {"NAME": 1, "VALUE": 1, "QUOTED": 2, "LOW": 3}.items():
        pattern = getattr(quoting, name).replace("/", r"\/")
        grammar += f"\n{name}.{priority}: /{pattern}/"
    return Lark(grammar, start="rule", parser="lalr", propagate_positions=True)


def _syntax_error(error: Any, whole: Typed) -> InputError:
    has_ended = getattr(getattr(error, "token", None), "type", "") == "$END"
    start = len(whole.text.rstrip()) if has_ended else error.pos_in_stream
    accepted = error.interactive_parser.accepts()
    causes = [cause for found, cause in _FOUND.items() if re.match(found, whole.text[start:])]
    causes += [cause for name, cause in _EXPECTED.items() if name in accepted]
    return replace(whole, start=start).error([*causes, "Expected a term such as hour(time)."][0])


def _conditions(rule: Node, whole: Typed) -> Iterator[Condition]:
    for test in rule.children:
        typed = replace(whole, start=test.meta.start_pos)
        with typed.pointing():
            yield from _test(test, typed)


def _test(test: Node, typed: Typed) -> list[Condition]:
    match test.data, test.children:
        case "bound", [term, sign, limit]:
            return [_compared(term, str(sign), [limit], typed)]
        case "range", [low, low_sign, term, sign, high]:
            first = _compared(term, low_sign.translate(_REVERSED), [low], typed)
            return [first, _compared(term, str(sign), [high], typed)] if sign else [first]
        case "listed", [term, sign, values]:
            op = "in" if sign.lower() in ("=", "==", "in") else "not in"
            return [_compared(term, op, values.children, typed)]
        case "matching", [term, words, values]:
            return [_matching(term, _spaced(words), values.children, typed)]
        case "private", [term, words]:
            op = _spaced(words).replace("a private ", "")
            return [_condition(term, op, PRIVATE_NETWORKS, typed)]
        case "presence", [term, words]:
            is_present = ("present" in _spaced(words)) != ("not" in _spaced(words))
            return [_condition(term, "is present" if is_present else "is missing", None, typed)]
        case "alphabet", [term, classes, separated, separators]:
            allowed = re.split(r"(?i),\s*|\s+and\s+", classes)
            if separated:
                allowed += map(_text, separators.children)
                allowed += [SEPARATOR_FIRST] if _spaced(separated).startswith("led") else []
            return [_condition(term, "consists of", allowed, typed)]
    negation, call = test.children
    if _gives(_term_name(call, typed)) != "boolean":
        raise replace(typed, start=call.meta.end_pos).error("Expected a test, such as > 5.")
    return [_condition(call, "in", not negation, typed)]


# Values


def _compared(term: Node, op: str, tokens: Sequence[Token], typed: Typed) -> Condition:
    """Make a bound or a list. A value is what it looks like, until a column says otherwise."""
    name, texts, amounts = _term_name(term, typed), list(map(_text, tokens)), _amounts(tokens)
    is_list = op in ("in", "not in")
    if is_list and all(token.lower() in _TRUTHS for token in tokens):
        return _condition(term, op, [_TRUTHS[text.lower()] for text in texts], typed)
    if is_list and name == "column":
        is_plain = amounts and not any(a.unit or re.match("0[0-9]", a.text) for a in amounts)
        values = [amount.number for amount in amounts] if is_plain else texts
        return _condition(term, op, values, replace(typed, amounts=amounts))
    limits = [_limit(token, name, typed) for token in tokens]
    if any(amount.unit for amount in amounts) and name != "since_previous":
        typed = replace(typed, amounts=amounts)
    return _condition(term, op, limits if is_list else limits[0], typed)


def _matching(term: Node, op: str, tokens: Sequence[Token], typed: Typed) -> Condition:
    """Make a test of text. A bare number after `contains` may also be an item of a list."""
    amounts = _amounts(tokens)
    if op.endswith("contains") and amounts and not any(amount.unit for amount in amounts):
        numbers = [amount.number for amount in amounts]
        return _condition(term, op, numbers, replace(typed, amounts=amounts))
    return _condition(term, op, list(map(_text, tokens)), typed)


def _amounts(tokens: Sequence[Token]) -> tuple[Amount, ...]:
    """Give the values in order, if each is a bare number, with a unit or without."""
    amounts = [amount for token in tokens if (amount := as_amount(token))]
    return tuple(sorted(amounts, key=lambda a: a.number)) if len(amounts) == len(tokens) else ()


def _limit(token: Token, term: str, typed: Typed) -> float | datetime:
    text = _text(token)
    with replace(typed, start=token.start_pos or 0).pointing():
        if amount := as_amount(text):
            return in_unit(amount, "s") if term == "since_previous" else amount.number
        if term == "weekday" and re.fullmatch("(?i)[a-z]{3}([a-z]*day)?", text):
            with suppress(KeyError):
                return _DAY_NUMBERS[text[:3].lower()]
        with suppress(ValueError):
            return datetime.fromisoformat(re.sub("^([A-Z][a-z]{2}) ([0-9]+)", _as_iso, text))
        raise InputError(
            f"{text!r} is not a number, or a time such as 2024-03-01 18:00. To compare two "
            "columns, write a - b > 0."
        )


def _as_iso(day: re.Match[str]) -> str:
    """Put a day such as `Dec 30` in the year that stands for none."""
    return f"{LEAP_YEAR}-{MONTHS.index(day[1].lower()) // 3 + 1:02}-{int(day[2]):02}"


def _text(token: Token) -> str:
    return unquoted(token) if token.type == "QUOTED" else str(token)


def _spaced(words: Token) -> str:
    return " ".join(words.lower().split())


# Terms


def _term_name(term: Node, typed: Typed) -> str:
    if term.data != "call":
        return _PAIRS[term.children[1]] if term.data == "pair" else "column"
    name = term.children[0].lower()
    if name not in _CALLED:
        close = get_close_matches(name, _CALLED, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else "A name with brackets goes in quotes."
        fault = replace(typed, start=term.meta.start_pos)
        raise fault.error(f"There is no term {str(term.children[0])!r}. {advice}")
    return str(name)


def _gives(name: str) -> str:
    return TERMS[name].gives("number")


def _condition(term: Node, op: str, value: Any, typed: Typed) -> Condition:
    name = _term_name(term, typed)
    make = partial(Condition, op=op, value=value, term=name, _typed=typed)
    if term.data != "call":
        return make([_text(token) for token in term.children if token.type != "OPERATOR"])
    _, column, where, per, span, season = term.children
    columns = [_text(column)] if column else []
    context = TERMS[name]
    if not isinstance(context, ContextTerm):
        if where or per or span or season or not column:
            raise InputError(f"The term {name!r} takes one column, as in {name}(x).")
        return make(columns)
    operand = Column("number" if context.statistic.takes_number else "other")
    window = Window(
        context.statistic,
        Field(columns[0], operand) if column else None,
        Field(_text(per), Column("other")) if per else None,
        UNKNOWN_CLOCK,
        as_span(_spaced(span).removeprefix("fixed ")) if span else None,
        Season(_spaced(season).removeprefix("by ")) if season else None,
        fixed=bool(span) and _spaced(span).startswith("fixed"),
        where=tuple(_conditions(where, replace(typed, amounts=()))) if where else (),
    )
    return make(columns, _window=window)
