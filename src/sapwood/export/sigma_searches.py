"""One test of an event as Sigma's searches."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.extract import Quantity
from sapwood.base.table import TICKS_PER_SECOND, number_codes
from sapwood.base.words import exact
from sapwood.export.siem_names import siem_name
from sapwood.read.spelling.survey import TRUTHS
from sapwood.rules.alphabet import ConsistsOf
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
)

Search = dict[str, Any]

SIGNS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_PLACES = {"anywhere": "contains", "start": "startswith", "end": "endswith"}
_EVERY_ADDRESS = ["0.0.0.0/0", "::/0"]
_MOST_WILDCARDS = 1000


class UnsupportedError(InputError):
    """Its message completes "The Splunk export …", for whichever export the user chose."""


class Searches(NamedTuple):
    """In each list, any one search is a match. An empty list asks for nothing."""

    wanted: list[Search]
    unwanted: list[Search]


def searches(test: Predicate, target: str = "sigma") -> Searches:
    """For any of pySigma's backends, or for the one that writes the target's queries."""
    field = fields_in(test.value)[0]
    name, codes = field_key(field), field.column.missing
    gaps = [exact(code) for code in codes] if field.column.kind == "text" else number_codes(codes)
    coded, present = _equals(name, gaps, target), [{f"{name}|exists": True}]
    # pySigma's EQL backend has no `exists`, and its Kusto backend takes no text for null.
    absent = [{name: None} if target == "sigma" else {f"{name}|exists": False}]
    if not isinstance(test, IsMissing):
        require_plain(field)
    match test:
        case IsMissing(Field() | TimePart(), negated=True):
            return Searches(present, coded)
        case IsMissing(Field() | TimePart()):
            return Searches(absent + coded, [])
        case Compare(CharacterCount(_, None), sign, int() | float() as limit):
            found, negated = [_at_least(name, sign, limit, target)], sign in ("<", "<=")
        case Compare(value, sign, limit):
            found, negated = [{f"{field_key(value)}|{SIGNS[sign]}": _number(limit)}], False
        case OneOf(value, choices, negated) | HasItem(value, choices, negated):
            found = _equals(field_key(value), _as_written(field, choices), target)
        case HasText(_, place, parts, negated):
            found = [{f"{name}|{_PLACES[place]}": list(map(_escaped, parts))}]
        case ConsistsOf(separators=separators):
            found, negated = [{f"{name}|re": f"^{test.pattern}$"}], False
            if target == "sigma" and not any(run.endswith("\n") for run in separators):
                coded.append({f"{name}|re": r"\n$"})  # in PCRE, $ also matches before one
        case InNetwork(_, networks, negated):
            found = [{f"{name}|cidr": list(networks)}]
            if negated:  # what is no address must fail
                return Searches([{f"{name}|cidr": _EVERY_ADDRESS}], [*found, *coded])
        case _:
            field_key(test.value)
            raise UnsupportedError(f"cannot express {type(test).__name__}")
    if not negated:
        return Searches(found, coded)
    if target == "sigma":
        return Searches([], absent + coded + found)
    return Searches([] if hides_empty(field, target) else present, found + coded)


def require_plain(field: Field) -> None:
    """A SIEM holds `2.9s` or `2,834.50` as that text, and compares no number with it."""
    source = field.column.source
    is_duration = source.extract is not None and source.extract.quantity == Quantity.SECONDS
    if field.column.kind == "number" and (source.respelled or is_duration):
        raise UnsupportedError(
            f"needs plain numbers, and the data writes {field.name!r} with units, separators or "
            "the like; convert it where the events are loaded, and in this file"
        )


def _as_written(field: Field, values: Sequence[Any]) -> Sequence[Any]:
    """Booleans as the data spells them, such as Zeek's T and F."""
    written = field.column.source.truths
    if not written:
        return values
    spelled = [text for text in written if TRUTHS[text.lower()] in values]
    if not spelled:
        raise UnsupportedError(f"cannot tell how the data would write that in {field.name!r}")
    return spelled


def hides_empty(field: Field, target: str) -> bool:
    """Whether asking that the field exists would drop rows whose text is merely empty."""
    return field.column.source.empty and target in ("splunk", "kusto")


def field_key(node: Value) -> str:
    """The name of the field, with any modifier that gives the value."""
    match node:
        case Field(_, column):
            if not (name := siem_name(node)) or "|" in name:
                raise UnsupportedError("takes no field name that is empty or holds '|'; rename it")
            if parts := column.source.date_and_time:
                raise UnsupportedError("cannot join {!r} and {!r}; store one time".format(*parts))
            if column.source.duration:
                raise UnsupportedError(f"has no durations; store {name!r} as a number")
            return name
        case TimePart("hour", field):
            if field.column.kind in TICKS_PER_SECOND:
                raise UnsupportedError("has no hour of a Unix time")
            if field.column.zone not in (None, "UTC") or field.column.source.offsets:
                raise UnsupportedError(f"has no time zones, and {field.name!r} is in one")
            return f"{field_key(field)}|hour"
        case TimePart(part):
            raise UnsupportedError(f"has no {part}")
        case CharacterCount():
            raise UnsupportedError("can only bound a length")
        case Arithmetic(left=CharacterCount()):
            raise UnsupportedError("has no shares of characters")
        case Arithmetic():
            raise UnsupportedError("has no product, ratio or difference of two fields")
    raise UnsupportedError(f"cannot express {type(node).__name__}")


def _at_least(name: str, sign: str, limit: float, target: str) -> Search:
    """The texts at or past the bound's cut, by one wildcard for each character."""
    fewest = math.ceil(limit) if sign in (">=", "<") else math.floor(limit) + 1
    if not 0 < fewest <= _MOST_WILDCARDS:
        raise UnsupportedError(f"bounds only lengths from 1 to {_MOST_WILDCARDS:,}")
    if target in ("splunk", "kusto"):  # they have no such wildcard
        return {f"{name}|re": f"(?s)^.{{{fewest}}}"}
    return {name: "?" * fewest + "*"}


def _number(value: object) -> object:
    if isinstance(value, datetime):
        raise UnsupportedError("does not compare times")
    if isinstance(value, int) and abs(value) > 2**53:
        raise UnsupportedError("has no exact numbers past 2^53; read the column as text")
    return value


def _equals(key: str, values: Sequence[Any], target: str) -> list[Search]:
    """pySigma's Lucene backend leaves a minus sign bare, which parses only in a bound."""
    written = [_escaped(v) if isinstance(v, str) else _number(v) for v in values]
    negative = [v for v in written if target == "sigma" and isinstance(v, int | float) and v < 0]
    listed = [value for value in written if value not in negative]
    bounded = [{f"{key}|gte": value, f"{key}|lte": value} for value in negative]
    return [{key: listed}, *bounded] if listed else bounded


def _escaped(text: str) -> str:
    """Wildcards lose their meaning. A backslash is doubled only where Sigma would use it up."""
    return re.sub(r"([*?]|\\(?=[\\*?]|\Z))", r"\\\1", text)
