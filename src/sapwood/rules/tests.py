"""The tests that a condition can put a term to. A test is one class."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, ClassVar

from sapwood.base.errors import InputError
from sapwood.base.options import as_tuple
from sapwood.base.table import Kind
from sapwood.base.words import exact
from sapwood.rules.addresses import PRIVATE_NETWORKS, parse_network
from sapwood.rules.quoting import needs_quotes, quote_mark, quoted
from sapwood.rules.terms import Term
from sapwood.rules.text import Place
from sapwood.rules.tree import (
    Compare,
    Field,
    HasItem,
    HasText,
    InNetwork,
    IsMissing,
    OneOf,
    Predicate,
    Value,
)

TESTS: dict[str, "Test"] = {}


class Test(ABC):
    ops: ClassVar[tuple[str, ...]]

    def __init__(self, op: str) -> None:
        self.op = op

    def __init_subclass__(cls) -> None:
        TESTS.update({op: cls(op) for op in vars(cls).get("ops", ())})

    @abstractmethod
    def checked(self, value: Any) -> Any:
        """The value in its one standard form."""

    @abstractmethod
    def accepts(self, kind: Kind, value: Any) -> bool:
        """Whether a term of this kind can be tested against the value."""

    @abstractmethod
    def text(self, term: Term, value: Any) -> str: ...

    @abstractmethod
    def lower(self, tested: Value, value: Any) -> Predicate: ...


class Bound(Test):
    ops = (">", ">=", "<", "<=")

    def checked(self, value: Any) -> Any:
        if isinstance(value, date) and not isinstance(value, datetime):
            return datetime.combine(value, datetime.min.time())
        value = value.item() if getattr(value, "shape", None) == () else value
        if _kind_of(value) not in ("number", "time"):
            raise InputError(f"{self.op!r} takes a number or a datetime; got {value!r}.")
        return value

    def accepts(self, kind: Kind, value: Any) -> bool:
        return kind == _kind_of(value)

    def text(self, term: Term, value: Any) -> str:  # noqa: ARG002
        return f"{self.op} {exact(value)}"

    def lower(self, tested: Value, value: Any) -> Predicate:
        return Compare(tested, self.op, value)


class Membership(Test):
    ops = ("in", "not in")

    def checked(self, value: Any) -> Any:
        values = as_tuple(value)
        if set(map(_kind_of, values)) not in ({"number"}, {"text"}, {"boolean"}):
            raise InputError(
                f"{self.op!r} takes one or more numbers, texts or booleans; got {value!r}."
            )
        return tuple(sorted(set(values)))

    def accepts(self, kind: Kind, value: Any) -> bool:
        return kind == _kind_of(value[0])

    def text(self, term: Term, value: Any) -> str:
        sign = self.op if len(value) > 1 else "=" if self.op == "in" else "!="
        return f"{sign} {set_text(_value_texts(term, value))}"

    def lower(self, tested: Value, value: Any) -> Predicate:
        return OneOf(tested, value, negated=self.op == "not in")


class Presence(Test):
    ops = ("is missing", "is present")

    def checked(self, value: Any) -> Any:
        if value is not None:
            raise InputError(f"{self.op!r} takes no value; got {value!r}.")

    def accepts(self, kind: Kind, value: Any) -> bool:  # noqa: ARG002
        return True

    def text(self, term: Term, value: Any) -> str:  # noqa: ARG002
        return self.op

    def lower(self, tested: Value, value: Any) -> Predicate:  # noqa: ARG002
        return IsMissing(tested, negated=self.op == "is present")


class Containment(Test):
    """A text has any of the parts, ignoring case, or a list holds any of the values."""

    ops = (
        *("contains", "starts with", "ends with"),
        *("not contains", "not starts with", "not ends with"),
    )
    places: ClassVar[dict[str, Place]] = {"starts with": "start", "ends with": "end"}

    def checked(self, value: Any) -> Any:
        values = as_tuple(value)
        if set(map(_kind_of, values)) not in ({"number"}, {"text"}):
            raise InputError(f"{self.op!r} takes one or more texts; got {value!r}.")
        return tuple(sorted(set(values)))

    def accepts(self, kind: Kind, value: Any) -> bool:
        if kind == "list":
            return self.op.endswith("contains")
        return kind == _kind_of(value[0]) == "text"

    def text(self, term: Term, value: Any) -> str:  # noqa: ARG002
        return f"{self.op} {set_text(_all_quoted(value))}"

    def lower(self, tested: Value, value: Any) -> Predicate:
        negated = self.op.startswith("not ")
        if isinstance(tested, Field) and tested.column.kind == "list":
            return HasItem(tested, value, negated)
        place = self.places.get(self.op.removeprefix("not "), "anywhere")
        return HasText(tested, place, value, negated)


class NetworkMembership(Test):
    ops = ("in network", "not in network")

    def checked(self, value: Any) -> Any:
        values = as_tuple(value)
        if set(map(_kind_of, values)) != {"text"}:
            raise InputError(f"{self.op!r} takes networks such as '10.0.0.0/8'; got {value!r}.")
        networks = sorted(set(map(parse_network, values)), key=lambda n: (n.version, n))
        return tuple(map(str, networks))

    def accepts(self, kind: Kind, value: Any) -> bool:  # noqa: ARG002
        return kind == "text"

    def text(self, term: Term, value: Any) -> str:  # noqa: ARG002
        if value == PRIVATE_NETWORKS:
            return self.op.replace("network", "a private network")
        return f"{self.op} {set_text(list(value))}"

    def lower(self, tested: Value, value: Any) -> Predicate:
        return InNetwork(tested, value, negated=self.op == "not in network")


def _all_quoted(values: Sequence[object]) -> list[str]:
    mark = quote_mark(values)
    return [quoted(value, mark) for value in values]


def value_text(term: Term, value: object) -> str:
    return _value_texts(term, [value])[0]


def _value_texts(term: Term, values: Sequence[object]) -> list[str]:
    """If one needs quotes, all get them."""
    if any(isinstance(value, str) and needs_quotes(value) for value in values):
        return _all_quoted(values)
    return list(map(term.value_text, values))


def set_text(shown: list[str]) -> str:
    return shown[0] if len(shown) == 1 else f"{{{', '.join(shown)}}}"


def _kind_of(value: object) -> Kind:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        if not abs(value) <= sys.float_info.max:
            raise InputError(f"A condition's number must be finite; got {value}.")
        return "number"
    return "text" if isinstance(value, str) else "time" if isinstance(value, datetime) else "other"
