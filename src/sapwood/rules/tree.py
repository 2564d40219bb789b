"""The expression tree that every condition lowers to, and that every back end renders.

A value is missing where any field in it is. A missing value fails every test but `IsMissing`,
negated tests included.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

from sapwood.base.errors import InputError
from sapwood.base.table import Column
from sapwood.rules.text import Place

Sign: TypeAlias = Literal["-", "*", "/"]


class Value:
    """A node with a value for each row."""


@dataclass(frozen=True)
class Field(Value):
    name: str
    column: Column


@dataclass(frozen=True)
class Arithmetic(Value):
    """In doubles. A zero divisor gives a missing value."""

    sign: Sign
    left: Value
    right: Value


@dataclass(frozen=True)
class TimePart(Value):
    part: Literal["hour", "weekday"]  # Monday is 1
    field: Field


@dataclass(frozen=True)
class CharacterCount(Value):
    """How many of a text's code points are `among` these, or else how many it has."""

    field: Field
    among: str | None = None


@dataclass(frozen=True)
class Predicate:
    """A node that is true or false for each row."""

    value: Value


@dataclass(frozen=True)
class Compare(Predicate):
    sign: str
    limit: float | datetime


@dataclass(frozen=True)
class OneOf(Predicate):
    choices: tuple[Any, ...]
    negated: bool


@dataclass(frozen=True)
class IsMissing(Predicate):
    negated: bool


@dataclass(frozen=True)
class HasText(Predicate):
    """Any of the parts, ignoring case as `text.fold_case` does."""

    place: Place
    parts: tuple[str, ...]
    negated: bool


@dataclass(frozen=True)
class HasItem(Predicate):
    """A list holds any of the choices, exactly. An empty list is not missing."""

    choices: tuple[Any, ...]
    negated: bool


@dataclass(frozen=True)
class InNetwork(Predicate):
    """A text that is no address counts as missing."""

    networks: tuple[str, ...]
    negated: bool


def fields_in(value: Value) -> list[Field]:
    if isinstance(value, Field):
        return [value]
    children = (child for child in vars(value).values() if isinstance(child, Value))
    return [field for child in children for field in fields_in(child)]


def unknown(node: Value | Predicate, back_end: str) -> InputError:
    return InputError(f"{back_end} cannot express {type(node).__name__}.")
