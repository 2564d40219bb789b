"""The quantities that a condition can test, and their value in each row."""

from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.errors import InputError
from sapwood.table.table import TICKS_PER_SECOND, Column, Table

Term: TypeAlias = Literal["column", "difference", "product", "ratio", "hour", "weekday"]

PAIR_SIGNS = {"difference": "−", "product": "×", "ratio": "÷"}
TIME_PARTS = ("hour", "weekday")
WEEKDAYS = dict(enumerate(("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"), 1))


def term_text(term: Term, names: tuple[str, ...]) -> str:
    if term in PAIR_SIGNS:
        return f" {PAIR_SIGNS[term]} ".join(names)
    return f"{term}({names[0]})" if term in TIME_PARTS else names[0]


def term_values(term: Term, operands: list[pl.Series], column: Column) -> pl.Series:
    """The term for each row, null where it is missing. `column` describes the operands."""
    if term in PAIR_SIGNS:
        left, right = (values.cast(pl.Float64).to_numpy() for values in operands)
        return pl.Series("", combine(term, left, right), nan_to_null=True)
    values = operands[0]
    if column.zone and getattr(values.dtype, "time_zone", None):
        values = values.dt.convert_time_zone(column.zone)
    if term == "column":
        return values
    if column.kind in TICKS_PER_SECOND:
        return _epoch_part(term, values, TICKS_PER_SECOND[column.kind])
    if values.dtype == pl.Time and term == "weekday":
        raise InputError("A weekday needs a date, but the column holds only times of day.")
    if values.dtype == pl.Date:
        values = values.cast(pl.Datetime("us"))
    return (values.dt.hour() if term == "hour" else values.dt.weekday()).cast(pl.Int64)


def term_in(table: Table, term: Term, names: tuple[str, ...], column: Column) -> pl.Series:
    return term_values(term, [table.cells[name] for name in names], column)


def combine(term: Term, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A two-column term. A zero divisor gives a missing value."""
    with np.errstate(all="ignore"):
        if term == "ratio":
            return np.where(right == 0, np.nan, left / right)
        return np.asarray(left - right if term == "difference" else left * right)


def _epoch_part(term: Term, values: pl.Series, ticks: int) -> pl.Series:
    with np.errstate(invalid="ignore"):
        hours = np.floor(values.cast(pl.Float64).to_numpy() / (3600 * ticks))
        part = (
            hours % 24 if term == "hour" else (hours // 24 + 3) % 7 + 1
        )  # 1970 began on a Thursday
    return pl.Series("", part, nan_to_null=True).cast(pl.Int64)
