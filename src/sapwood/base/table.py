"""Typed columns: the form in which every other part sees data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Ints
from sapwood.base.options import Code
from sapwood.base.source import Source

Kind: TypeAlias = Literal[
    "number",
    "text",
    "boolean",
    "time",
    "epoch seconds",
    "epoch milliseconds",
    "epoch microseconds",
    "epoch nanoseconds",
    "list",
    "other",
]
TICKS_PER_SECOND: dict[Kind, int] = {
    "epoch seconds": 1,
    "epoch milliseconds": 10**3,
    "epoch microseconds": 10**6,
    "epoch nanoseconds": 10**9,
}
TIME_KINDS: tuple[Kind, ...] = ("time", *TICKS_PER_SECOND)


@dataclass(frozen=True)
class Column:
    """How a column is stored, which is what reading it again or writing SQL for it takes."""

    kind: Kind
    missing: tuple[Code | int, ...] = ()
    zone: str | None = None
    source: Source = field(default=Source(), compare=False)


@dataclass(frozen=True)
class Table:
    cells: dict[str, pl.Series]  # nameless; every missing value is null, NaN and codes too
    columns: dict[str, Column]
    height: int

    def take(self, rows: Ints | Bools | slice) -> "Table":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.height)
            cells = {name: values.slice(start, stop - start) for name, values in self.cells.items()}
            return Table(cells, self.columns, stop - start)
        positions = pl.Series(np.flatnonzero(rows) if rows.dtype == bool else rows, dtype=pl.UInt32)
        # Gathering a frame at once is far quicker than gathering its series one by one.
        frame = pl.DataFrame([values.alias(str(i)) for i, values in enumerate(self.cells.values())])
        taken = frame[positions].get_columns() if self.cells else []
        cells = {name: values.alias("") for name, values in zip(self.cells, taken, strict=True)}
        return Table(cells, self.columns, len(positions))

    def select(self, names: Iterable[str]) -> "Table":
        cells = {name: self.cells[name] for name in names}
        return Table(cells, {name: self.columns[name] for name in cells}, self.height)

    def plus(self, other: "Table") -> "Table":
        """With the other's columns too, which replace any of the same name."""
        return Table(self.cells | other.cells, self.columns | other.columns, self.height)

    def renamed(self, names: Mapping[str, str]) -> "Table":
        cells = {names.get(name, name): values for name, values in self.cells.items()}
        columns = {names.get(name, name): column for name, column in self.columns.items()}
        return Table(cells, columns, self.height)

    @classmethod
    def of(cls, name: str, values: pl.Series) -> "Table":
        """One column."""
        return cls({name: values.alias("")}, {name: Column(kind_of(values.dtype))}, len(values))


def stack(tables: Sequence[Table]) -> Table:
    first = tables[0]
    cells = {name: pl.concat([table.cells[name] for table in tables]) for name in first.cells}
    return Table(cells, first.columns, sum(table.height for table in tables))


def distinct_rows(cells: pl.Series) -> tuple[Ints, Ints]:
    """Find the first row with each value and, for each row, which of those it is a copy of.

    >>> distinct_rows(pl.Series(["b", None, "b", "a", None]))
    (array([0, 1, 3]), array([0, 1, 0, 2, 1]))
    """
    rows = cells.to_frame("cell").with_row_index("row")
    firsts = rows.select(pl.col("row").first().over("cell")).to_series().to_numpy()
    is_first = firsts == np.arange(len(firsts))
    return np.flatnonzero(is_first), is_first.cumsum()[firsts] - 1


def kind_of(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Datetime, pl.Date, pl.Time):
        return "time"
    if isinstance(dtype, pl.List) and (dtype.inner == pl.String or dtype.inner.is_numeric()):
        return "list"
    return "text" if dtype == pl.String else "boolean" if dtype == pl.Boolean else "other"


def standardized(values: pl.Series) -> pl.Series:
    """The series in one of the few types that the rest of Sapwood has to know."""
    dtype = values.dtype
    if dtype in (pl.Int64, pl.Float64, pl.String):
        return values
    if dtype.is_integer() and dtype != pl.UInt64:
        narrow = values.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == values.null_count() else values.cast(pl.Float64)
    if dtype.is_decimal():
        whole = not getattr(dtype, "scale", 0)
        return (
            standardized(values.cast(pl.Int128))
            if whole
            else values.cast(pl.String).cast(pl.Float64)
        )
    if isinstance(dtype, pl.Duration):
        return values.dt.total_microseconds() / 1e6
    if isinstance(dtype, pl.Datetime):
        return values.dt.cast_time_unit("us")
    if isinstance(dtype, pl.List | pl.Array):
        textual = dtype.inner in (pl.Categorical, pl.Enum, pl.Null)
        return values.cast(pl.List(pl.String if textual else dtype.inner))
    if dtype in (pl.Categorical, pl.Enum):
        return values.cast(pl.String)
    return values.cast(pl.Float64) if dtype in (pl.Null, pl.Float16) else values


def as_number(code: Code) -> float | None:
    for number in (int, float):
        try:
            return number(code) if isinstance(code, str) else code
        except ValueError:
            continue
    return None


def number_codes(codes: Iterable[Code]) -> list[float]:
    """The codes that are numbers, each also as a float32 column would hold it."""
    given = [code for code in map(as_number, codes) if code is not None and code == code]
    with np.errstate(over="ignore"):
        narrowed = [float(np.float32(code)) for code in given if isinstance(code, float)]
    return list(dict.fromkeys(given + narrowed))


def is_among(values: pl.Series, numbers: Sequence[float]) -> pl.Series:
    """Exact membership: whole numbers are never compared as floats."""
    if not values.dtype.is_integer():
        return values.cast(pl.Float64).is_in([float(number) for number in numbers])
    whole = [int(n) for n in numbers if abs(n) < 2**64 and n == int(n)]
    return values.cast(pl.Int128).is_in(pl.Series(whole, dtype=pl.Int128).implode())


def without_codes(values: pl.Series, codes: Sequence[Code]) -> tuple[pl.Series, tuple[Code, ...]]:
    """Make NaN and the missing-value codes null. Also say which codes can apply to the column."""
    if values.dtype.is_float() and math.isnan(values.sum()):
        values = values.fill_nan(None)
    if codes and values.dtype.is_numeric():
        usable = tuple(code if (n := as_number(code)) is None else n for code in codes)
        coded = is_among(values, number_codes(codes))
    elif codes and values.dtype == pl.String:
        usable = tuple(map(str, codes))
        coded = values.is_in(usable)
    else:
        return values, ()
    return values.set(coded.fill_null(False), None), tuple(dict.fromkeys(usable))
