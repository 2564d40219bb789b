"""One condition as Sigma's searches."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.table import TICKS_PER_SECOND, number_codes
from sapwood.base.words import exact
from sapwood.rules.text import folded
from sapwood.rules.tree import (
    Arithmetic,
    CharacterCount,
    Compare,
    Field,
    HasItem,
    HasText,
    InNetwork,
    IsMissing,
    OneOf,
    Predicate,
    TimePart,
    Value,
    fields_in,
    unknown,
)

Search = dict[str, Any]

_SIGNS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_PLACES = {"anywhere": "contains", "start": "startswith", "end": "endswith"}
_EVERY_ADDRESS = ["0.0.0.0/0", "::/0"]
_MOST_WILDCARDS = 1000


class Searches(NamedTuple):
    """In each list, any one search is a match. An empty list asks for nothing."""

    wanted: list[Search]
    unwanted: list[Search]


def searches(test: Predicate, *, by_exists: bool = False) -> Searches:
    """A missing value is a null, which every backend converts, or `by_exists` an absent field."""
    field = fields_in(test.value)[0]
    name, codes = _key(field), field.column.missing
    gaps = [exact(code) for code in codes] if field.column.kind == "text" else number_codes(codes)
    coded = [_equals(name, gaps)] if gaps else []
    missing = [{f"{name}|exists": False} if by_exists else {name: None}, *coded]
    match test:
        case IsMissing(Field() | TimePart(), negated):
            return Searches([], missing) if negated else Searches(missing, [])
        case Compare(CharacterCount(_, None), sign, int() | float() as limit):
            found, negated = _at_least(name, sign, limit), sign in ("<", "<=")
        case Compare(value, sign, limit):
            found, negated = {f"{_key(value)}|{_SIGNS[sign]}": _number(limit)}, False
        case OneOf(value, choices, negated) | HasItem(value, choices, negated):
            found = _equals(_key(value), choices)
        case HasText(_, place, parts, negated):
            found = {f"{name}|{_PLACES[place]}": list(map(_escaped, folded(parts)))}
        case InNetwork(_, networks, negated):
            found = {f"{name}|cidr": list(networks)}
            if negated:  # what is no address must fail
                return Searches([{f"{name}|cidr": _EVERY_ADDRESS}], [found, *coded])
        case _:
            _key(test.value)
            raise unknown(test, "Sigma")
    return Searches([], [*missing, found]) if negated else Searches([found], coded)


def _key(node: Value) -> str:
    match node:
        case Field(name, column):
            if not name or "|" in name:
                raise InputError("a field name cannot be empty or hold '|' in Sigma")
            if column.source.duration:
                raise InputError("Sigma has no durations")
            return name
        case TimePart("hour", field):
            if field.column.kind in TICKS_PER_SECOND:
                raise InputError("Sigma has no hour of a Unix time")
            if field.column.zone not in (None, "UTC") or field.column.source.offsets:
                raise InputError("Sigma has no time zones")
            return f"{_key(field)}|hour"
        case TimePart(part):
            raise InputError(f"Sigma has no {part}")
        case CharacterCount():
            raise InputError("Sigma can only bound a length")
        case Arithmetic(left=CharacterCount()):
            raise InputError("Sigma has no shares of characters")
        case Arithmetic():
            raise InputError("Sigma has no product, ratio or difference of two fields")
    raise unknown(node, "Sigma")


def _at_least(name: str, sign: str, limit: float) -> Search:
    """The texts at or past the bound's cut, by one wildcard for each character."""
    fewest = math.ceil(limit) if sign in (">=", "<") else math.floor(limit) + 1
    if not 0 < fewest <= _MOST_WILDCARDS:
        raise InputError(f"Sigma bounds only lengths from 1 to {_MOST_WILDCARDS:,}")
    return {name: "?" * fewest + "*"}


def _number(value: object) -> object:
    if isinstance(value, datetime):
        raise InputError("Sigma does not compare times")
    if isinstance(value, int) and abs(value) > 2**53:
        raise InputError("Sigma's numbers are not exact past 2^53")
    return value


def _equals(key: str, values: Sequence[Any]) -> Search:
    return {key: [_escaped(v) if isinstance(v, str) else _number(v) for v in values]}


def _escaped(text: str) -> str:
    """Wildcards lose their meaning. A backslash is doubled only where Sigma would use it up."""
    return re.sub(r"([*?]|\\(?=[\\*?]|\Z))", r"\\\1", text)
