"""Which rows a condition selects. Every export must agree with this module."""

import math
import operator
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError, require_columns
from sapwood.base.options import FileOptions
from sapwood.rules.condition import BOUNDS, Condition, storage
from sapwood.table.frames import open_sheet
from sapwood.table.reader import Reader
from sapwood.table.spelling.decide import Habits
from sapwood.table.table import Column, Table, as_number, is_among, without_codes
from sapwood.table.terms import term_values

_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def columns_needed(conditions: Iterable[Condition]) -> dict[str, Column]:
    """How to read each column. Only words go as codes here: they must not sway the typing."""
    needed: dict[str, Column] = {}
    for condition in conditions:
        for name, column in zip(condition.columns, storage(condition), strict=True):
            known = needed.get(name, column)
            words = [c for c in (*known.missing, *column.missing) if as_number(c) is None]
            kind = column.kind if known.kind == "other" else known.kind
            needed[name] = Column(kind, () if kind == "text" else tuple(dict.fromkeys(words)))
    return needed


def read_columns(
    data: Any, columns: dict[str, Column], files: FileOptions, habits: Habits
) -> Table:
    """Read some columns of new data, by name, as they were read before."""
    sheet = open_sheet(data, files)
    require_columns(columns, sheet.cells)
    return Reader.from_columns(columns, files, habits).table(sheet.select(columns), [])[0]


def values_tested(condition: Condition, table: Table) -> pl.Series:
    operands = [
        without_codes(table.cells[name], codes)[0] if codes else table.cells[name]
        for name, codes in zip(condition.columns, condition.missing, strict=True)
    ]
    return term_values(condition.term, operands, storage(condition)[0])


def holds(condition: Condition, table: Table) -> Bools:
    values = values_tested(condition, table)
    if condition.op == "is missing":
        return values.is_null().to_numpy()
    if condition.op == "is present":
        return values.is_not_null().to_numpy()
    if condition.op in BOUNDS:
        passes = _within_bound(values, condition.op, condition.value)
    else:
        passes = _listed(values, condition) == (condition.op == "in")
    return passes & values.is_not_null().to_numpy() if values.has_nulls() else passes


def all_hold(conditions: Iterable[Condition], table: Table) -> Bools:
    matched = np.ones(table.height, dtype=bool)
    for condition in conditions:
        matched &= holds(condition, table)
    return matched


def _within_bound(values: pl.Series, op: str, limit: Any) -> Bools:
    if isinstance(limit, datetime):
        values, limit = _on_one_clock(values, limit)
    if values.dtype.is_integer():
        limit = math.floor(limit) if op in (">", "<=") else math.ceil(limit)
        numbers = (values.fill_null(0) if values.has_nulls() else values).to_numpy()
    else:
        numbers, limit = values.cast(pl.Float64).to_numpy(), float(limit)
    passes: Bools = _COMPARE[op](numbers, limit)
    return passes


def _on_one_clock(values: pl.Series, limit: datetime) -> tuple[pl.Series, int]:
    """Microseconds on both sides. A limit without a zone is read off the column's own clock."""
    if values.dtype == pl.Time:
        raise InputError(f"Cannot compare times of day with {limit}.")
    stamps = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values
    if limit.tzinfo is None:
        stamps = stamps.dt.replace_time_zone(None)
    else:
        limit = limit.astimezone(UTC).replace(tzinfo=None)
    return stamps.to_physical(), int(np.datetime64(limit, "us").astype(np.int64))


def _listed(values: pl.Series, condition: Condition) -> Bools:
    if condition.kind == "boolean" and values.dtype == pl.String:
        found = values.str.to_lowercase().is_in([str(value).lower() for value in condition.value])
    elif values.dtype.is_numeric():
        found = is_among(values, condition.value)
    else:
        found = values.is_in(condition.value)
    return found.fill_null(False).to_numpy()
