"""Features: the terms that a search may use, and their values as plain floats."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.base.table import Column, Table, is_among
from sapwood.rules.evaluate import evaluate
from sapwood.rules.terms import TERMS, lower_term
from sapwood.rules.window import Window

UNSEEN = -1.0  # the code of a category that the encoding does not know
NO_SENTINEL = 0  # zero is never taken for a code
_EXACT_IN_FLOAT = 2**53
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


class Tie(Enum):
    """What a rule on a feature would rest on, where that may not recur."""

    DATES = auto()
    TIMES = auto()  # an hour, a weekday or a month that only stands in for a few dates
    GROWTH = auto()  # a measurement that only grows, such as an odometer
    ADDRESSES = auto()
    PORTS = auto()
    VALUES = auto()
    SOURCES = auto()  # the words of names that all come from a domain or two


class Numbering(Enum):
    """A scheme of codes in which neighbours are alike, with the numbers that begin its classes."""

    STATUS = (100, 200, 300, 400, 500)
    PORT = (1024, 32_768, 49_152)
    CODE = ()  # any other, whose classes are not known


@dataclass(frozen=True)
class Feature:
    term: str
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    categorical: bool = False
    op: str = ""  # of a pattern: "contains", "starts with", "ends with" or "in network"
    phrases: bool = False  # whether "contains" names those, in place of words
    private: bool = False  # whether "in network" names only the private networks, as one
    tied_to: Tie | None = field(default=None, compare=False)
    tests_presence: bool = field(default=True, compare=False)  # "is missing" and "is present"
    window: Window | None = None  # of a term over earlier rows; `names` then holds its column
    numbering: Numbering | None = None  # of a status or a port, which may be bounded but not added
    # Codes such as -999 that its column holds. A category tells only these apart, and has
    # NO_SENTINEL for all other numbers. A number has them if they are its only missing values.
    sentinels: tuple[float, ...] = ()

    @classmethod
    def of_window(cls, window: Window) -> "Feature":
        categorical = window.column.kind == "boolean"
        named = (window.statistic.value, (window.name,), (window.column,))
        # A term is missing where its key or its history is, which is no behaviour.
        return cls(*named, categorical, tests_presence=False, window=window)

    def __str__(self) -> str:
        return TERMS[self.term].text(self.names)

    @property
    def is_pair(self) -> bool:
        return len(self.names) == 2

    @property
    def is_shape(self) -> bool:
        """Whether it is a string's length, or a share of its characters."""
        return self.columns[0].kind == "text" and self.term != "column" and not self.window

    @property
    def names_words(self) -> bool:
        """Whether it is a pattern of whole words, or of a list's items."""
        return self.op == "contains" and not self.phrases

    @property
    def is_plain_number(self) -> bool:
        return self.term == "column" and self.columns[0].kind == "number" and not self.categorical

    @property
    def is_amount(self) -> bool:
        """Whether its size means something, so that it can be multiplied or subtracted."""
        return self.is_plain_number and not self.numbering

    def values(self, table: Table) -> pl.Series:
        # Declared codes are null in the table already, but the sentinels among numbers are not.
        columns = [c if c.kind == "number" else replace(c, missing=()) for c in self.columns]
        values = evaluate(lower_term(self.term, self.names, columns), table)
        if self.sentinels and self.categorical:
            return values.set(~is_among(values, self.sentinels).fill_null(True), NO_SENTINEL)
        return values


@dataclass(frozen=True, eq=False)
class Encoding:
    """A feature's values as floats and back: NaN is missing, and a category is its code."""

    feature: Feature
    categories: pl.Series | None = field(repr=False)  # by code, commonest first
    whole: bool
    origin: int  # subtracted first, so that whole numbers past 2^53 stay exact
    is_time: bool

    @classmethod
    def fit(cls, feature: Feature, table: Table, rows: Ints | None = None) -> "Encoding":
        """`rows` are those whose categories get a code."""
        values = feature.values(table)
        if feature.categorical:
            values = values if rows is None else values.gather(rows)
            counts = values.drop_nulls().alias("value").value_counts()
            order = counts.sort(["count", "value"], descending=[True, False])
            return cls(feature, order["value"].alias(""), whole=True, origin=0, is_time=False)
        is_time = values.dtype.is_temporal()
        if is_time or not values.dtype.is_integer():
            whole = is_time or (not feature.is_pair and _all_whole(values))
            return cls(feature, None, whole, 0, is_time)
        largest = max(abs(int(end or 0)) for end in (values.min(), values.max()))  # type: ignore[arg-type]
        origin = (
            int(values.drop_nulls().sort()[values.count() // 2]) if largest > _EXACT_IN_FLOAT else 0
        )
        return cls(feature, None, whole=True, origin=origin, is_time=False)

    def encode(self, table: Table) -> Floats:
        values = self.feature.values(table)
        if self.categories is not None:
            return self._codes(values, self.categories)
        if values.dtype.is_temporal():
            values = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values
            values = values.to_physical()
        elif self.origin:
            values = values.cast(pl.Int128, strict=False) - pl.Series(
                [self.origin], dtype=pl.Int128
            )
        return values.cast(pl.Float64).to_numpy()

    @staticmethod
    def _codes(values: pl.Series, categories: pl.Series) -> Floats:
        found = np.full(len(values), np.nan)
        if values.count():  # in a wide log, most columns are empty in any few rows
            present = values.drop_nulls().cast(categories.dtype, strict=False)
            codes = np.arange(len(categories), dtype=np.float64)
            found[values.is_not_null().to_numpy()] = present.replace_strict(
                categories, codes, default=UNSEEN, return_dtype=pl.Float64
            )
        return found

    def decode(self, number: float) -> Any:
        """The user's own value for an encoded one."""
        if self.categories is not None:
            return self.categories[int(number)]
        if self.is_time:
            moment = _EPOCH + timedelta(microseconds=int(number))
            zone = self.feature.columns[0].zone
            return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)) if zone else moment
        if self.whole and abs(number) < 2**64 and number == int(number):
            return int(number) + self.origin
        return float(number)

    def number(self, value: float | datetime) -> float:
        """A threshold in the encoding's units."""
        if not isinstance(value, datetime):
            return value - self.origin
        moment = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return (moment - _EPOCH) / timedelta(microseconds=1)

    def code_of(self, category: object) -> float:
        return self._code_by_category.get(category, UNSEEN)

    @cached_property
    def _code_by_category(self) -> dict[object, float]:
        known = () if self.categories is None else self.categories.to_list()
        return {category: code for code, category in enumerate(known)}

    @property
    def size(self) -> int:
        return 0 if self.categories is None else len(self.categories)


def _all_whole(values: pl.Series) -> bool:
    """pandas keeps whole numbers with gaps as floats."""
    numbers = values.to_numpy()
    exact = 2**24 if values.dtype == pl.Float32 else _EXACT_IN_FLOAT
    # The head alone rules out nearly every column of fractions.
    return not any(
        np.any(((part != np.floor(part)) | (np.abs(part) >= exact)) & np.isfinite(part))
        for part in (numbers[:64], numbers)
    )


def fit_encodings(features: Sequence[Feature], table: Table) -> list[Encoding]:
    return [Encoding.fit(feature, table) for feature in features]


def encode(encodings: Sequence[Encoding], table: Table) -> Floats:
    """A matrix with one row for each feature."""
    matrix = np.empty((len(encodings), table.height))
    for target, encoding in zip(matrix, encodings, strict=True):
        target[:] = encoding.encode(table)
    return matrix


def spreads(matrix: Floats) -> Floats:
    """Each feature's standard deviation over its finite values, or 1 where there is none."""
    finite = np.isfinite(matrix)
    count = np.maximum(finite.sum(axis=1, keepdims=True), 1)
    values = np.where(finite, matrix, 0)
    size = np.maximum(np.abs(values).max(axis=1, keepdims=True, initial=0), 1e-300)
    values /= size  # squares of very large or very small values must not leave the floats
    deviations = np.where(finite, values - values.sum(axis=1, keepdims=True) / count, 0)
    spread = (size * np.sqrt((deviations**2).sum(axis=1, keepdims=True) / count))[:, 0]
    return np.where(spread > 0, spread, 1.0)
