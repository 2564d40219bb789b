"""The quantities that a condition can test. A term is one class."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, get_args

from sapwood.base.table import TIME_KINDS, Column, Kind
from sapwood.base.words import exact
from sapwood.rules.statistics import Statistic
from sapwood.rules.tree import Arithmetic, CharacterCount, Field, Sign, TimePart, Value

TERMS: dict[str, "Term"] = {}
WEEKDAYS = dict(enumerate(("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"), 1))


class Term(ABC):
    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]  # of its operands; the first is the default
    operands: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TERMS[cls.name] = cls()

    @abstractmethod
    def lower(self, fields: Sequence[Field]) -> Value: ...

    def gives(self, kind: Kind) -> Kind:  # noqa: ARG002
        """The kind of the values that it is compared with, given that of its operands."""
        return "number"

    def text(self, names: Sequence[str]) -> str:
        return f"{self.name}({', '.join(names)})"

    def value_text(self, value: object) -> str:
        return exact(value)


class PlainColumn(Term):
    name, kinds = "column", ("other", *get_args(Kind))

    def lower(self, fields: Sequence[Field]) -> Value:
        return fields[0]

    def gives(self, kind: Kind) -> Kind:
        return "number" if kind.startswith("epoch") else kind

    def text(self, names: Sequence[str]) -> str:
        return names[0]


class ContextTerm(PlainColumn):
    """A term over earlier rows. Its one operand is the column that its `Window` defines."""

    def __init__(self, statistic: Statistic) -> None:
        self.statistic = statistic

    def gives(self, kind: Kind) -> Kind:  # noqa: ARG002
        return self.statistic.gives


TERMS.update({statistic.value: ContextTerm(statistic) for statistic in Statistic})


class Pair(Term):
    kinds, operands = ("number",), 2
    sign: ClassVar[Sign]
    symbol: ClassVar[str]

    def lower(self, fields: Sequence[Field]) -> Value:
        return Arithmetic(self.sign, *fields)

    def text(self, names: Sequence[str]) -> str:
        return f" {self.symbol} ".join(names)


class Difference(Pair):
    name, sign, symbol = "difference", "-", "−"


class Product(Pair):
    name, sign, symbol = "product", "*", "×"


class Ratio(Pair):
    name, sign, symbol = "ratio", "/", "÷"


class Hour(Term):
    name, kinds = "hour", TIME_KINDS

    def lower(self, fields: Sequence[Field]) -> Value:
        return TimePart("hour", fields[0])


class Weekday(Term):
    name, kinds = "weekday", Hour.kinds

    def lower(self, fields: Sequence[Field]) -> Value:
        return TimePart("weekday", fields[0])

    def value_text(self, value: object) -> str:
        return WEEKDAYS.get(value, exact(value))  # type: ignore[call-overload,no-any-return]


class Length(Term):
    name, kinds = "length", ("text",)

    def lower(self, fields: Sequence[Field]) -> Value:
        return CharacterCount(fields[0])


class CharacterShare(Term):
    """Of a text's characters. An empty text has none, so its share is missing."""

    kinds = ("text",)
    characters: ClassVar[str]

    def lower(self, fields: Sequence[Field]) -> Value:
        text = fields[0]
        return Arithmetic("/", CharacterCount(text, self.characters), CharacterCount(text))


class DigitShare(CharacterShare):
    name, characters = "digit_share", "0123456789"


class VowelShare(CharacterShare):
    name, characters = "vowel_share", "aeiouAEIOU"


def lower_term(term: str, names: Sequence[str], columns: Sequence[Column]) -> Value:
    return TERMS[term].lower(list(map(Field, names, columns)))
