"""Which columns tell the time, and which parts of a time a rule may use."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.table import TICKS_PER_SECOND, TIME_KINDS, Kind, Table
from sapwood.features import naming
from sapwood.features.feature import Feature
from sapwood.read.spelling.times import ONLY_DIGITS

_EPOCH_RANGE = (8e8, 2.6e9)  # seconds, 1995 to 2052
_SHEET_DAYS = (32_874, 55_153)  # 1990 to 2050, as a spreadsheet counts days
_LEAST_DAYS = {"hour": 1.5, "weekday": 13.5}
_ENOUGH_ROWS = 20  # fewer can run in order by chance
_JUDGED = 50_000  # rows


def is_time(feature: Feature) -> bool:
    return feature.columns[0].kind in TIME_KINDS


def is_moment(feature: Feature) -> bool:
    """A time as a whole, and not its hour or its weekday."""
    return is_time(feature) and feature.term == "column"


def epoch_kind(values: pl.Series) -> Kind | None:
    """The kind of Unix time that these numbers could be."""
    for kind, ticks in TICKS_PER_SECOND.items():
        low, high = (end * ticks for end in _EPOCH_RANGE)
        if values.count() and all(v.is_between(low, high).all() for v in (values[:9], values)):
            if values.head(_JUDGED).cast(pl.Int64).cast(pl.String).str.contains(ONLY_DIGITS).all():
                return None  # 2024031507 is an hour in 2024, not a second in 2034
            return kind  # type: ignore[return-value]
    return None


def are_sheet_days(name: str, values: pl.Series) -> bool:
    return naming.mentions(name, naming.TIME) and values.is_between(*_SHEET_DAYS).all()


def runs_in_order(values: pl.Series) -> bool:
    numbers = values.drop_nulls().to_numpy()
    return len(numbers) > _ENOUGH_ROWS and bool(np.mean(numbers[1:] >= numbers[:-1]) >= 0.95)


def finest_clock(columns: Sequence[Feature], table: Table) -> Feature | None:
    """Failing a time, a number that is named as one and runs in order, such as seconds elapsed."""
    clocks = [f for f in columns if is_time(f) and f.values(table).dtype != pl.Time] or [
        f
        for f in columns
        if f.is_plain_number
        and naming.mentions(f.names[0], naming.TIME)
        and runs_in_order(f.values(table))
    ]
    return max(clocks, key=lambda f: f.values(table).head(_JUDGED).n_unique(), default=None)


def grows_with(values: pl.Series, by_time: pl.Series) -> bool:
    """`by_time` holds the rows' positions from the earliest to the latest."""
    if not values.gather(by_time.head(100)).drop_nulls().is_sorted():
        return False
    ordered = values.gather(by_time).drop_nulls()
    return ordered.is_sorted() and ordered.n_unique() > 3


def recurring_parts(time: Feature, table: Table) -> list[Feature]:
    """Until it has come round again, an hour or a weekday would only stand in for a date."""
    values = time.values(table)
    if values.dtype == pl.Time:
        return [replace(time, term="hour")]
    days = _days_spanned(values, time.columns[0].kind)
    terms = [term for term, least in _LEAST_DAYS.items() if days >= least]
    parts = [replace(time, term=term, categorical=term == "weekday") for term in terms]
    return [part for part in parts if part.values(table).n_unique() > 1]


def _days_spanned(values: Any, kind: Kind) -> float:
    if not values.count():
        return 0.0
    span = values.max() - values.min()
    seconds = span / TICKS_PER_SECOND[kind] if kind in TICKS_PER_SECOND else span.total_seconds()
    return float(seconds) / 86_400
