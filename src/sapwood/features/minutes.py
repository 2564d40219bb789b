"""When each row happened, to the minute."""

from collections.abc import Iterable

import polars as pl

from sapwood.base.table import Table
from sapwood.features import clock, naming

_GLANCE = 1_000


def find_clock(table: Table, preferred: Iterable[str] = ()) -> str | None:
    """The first column of times or Unix times, trying the preferred ones before the others."""
    names = dict.fromkeys([*preferred, *table.cells])
    return next((name for name in names if _is_clock(name, table.cells[name])), None)


def ticks_per_second(unix_times: pl.Series) -> int:
    """Seconds, milliseconds or finer: whichever first puts the times before the year 5000."""
    middle = abs(float(unix_times.median() or 0))  # type: ignore[arg-type]
    return next((ticks for ticks in (1, 10**3, 10**6) if middle < 1e11 * ticks), 10**9)


def minutes_of(times: pl.Series) -> pl.Series:
    """Whole minutes since 1970."""
    if times.dtype.is_numeric():
        minutes = times.cast(pl.Float64) / (60 * ticks_per_second(times))
        return minutes.floor().cast(pl.Int64, strict=False)
    return times.dt.epoch("s") // 60


def _is_clock(name: str, values: pl.Series) -> bool:
    if not values.dtype.is_numeric():
        return values.dtype in (pl.Datetime, pl.Date) and values.count() > 0
    head = values.head(_GLANCE).drop_nulls()
    is_likely = naming.mentions(name, naming.TIME) or clock.runs_in_order(head)
    return is_likely and clock.epoch_kind(head) is not None
