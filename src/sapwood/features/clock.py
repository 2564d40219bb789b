"""Which columns tell the time, and which parts of a time a rule may use."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.table import TICKS_PER_SECOND, TIME_KINDS, Kind, Table
from sapwood.features import naming
from sapwood.features.feature import Feature
from sapwood.read.spelling.times import ONLY_DIGITS

_EPOCH_RANGE = (8e8, 2.6e9)  # seconds, 1995 to 2052
_LEAST_DAYS = {"hour": 1.5, "weekday": 13.5}
_ENOUGH_ROWS = 20  # fewer can run in order by chance
_OUT_OF_ORDER = 0.1  # of the changes from one row to the next
_JUDGED = 50_000  # rows
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))

# Words in the name of a column of numbers.
_STAMPS = {"ts", "timestamp"}
_TIME_OR_SECONDS = naming.TIME - {"at"} | {"t", "sec", "secs", "second", "seconds", "elapsed"}
_STEPS = {
    *("step", "timestep", "tick", "cycle", "frame", "iteration", "sample"),
    *("ms", "millis", "minute", "minutes", "hour", "hours", "day", "days", "week"),
}
_DURATIONS = {"duration", "latency", "response", "taken", "wait", "delay", "since", "to", "per"}


def is_time(feature: Feature) -> bool:
    return feature.columns[0].kind in TIME_KINDS


def is_moment(feature: Feature) -> bool:
    """A time as a whole, and not its hour or its weekday."""
    return is_time(feature) and feature.term == "column"


def epoch_kind(values: pl.Series) -> Kind | None:
    """The kind of Unix time that these numbers could be."""
    if not values.count() or values.min() < _EPOCH_RANGE[0]:  # type: ignore[operator]
        return None
    for kind, ticks in TICKS_PER_SECOND.items():
        low, high = (end * ticks for end in _EPOCH_RANGE)
        if values.is_between(low, high).all():
            if values.head(_JUDGED).cast(pl.Int64).cast(pl.String).str.contains(ONLY_DIGITS).all():
                return None  # 2024031507 is an hour in 2024, not a second in 2034
            return kind
    return None


def runs_in_order(values: pl.Series) -> bool:
    """Nearly every change is a step up, or nearly every one is a step down."""
    numbers = values.drop_nulls().head(_JUDGED).to_physical().to_numpy()
    ups, downs = np.sum(numbers[1:] > numbers[:-1]), np.sum(numbers[1:] < numbers[:-1])
    return len(numbers) > _ENOUGH_ROWS and bool(min(ups, downs) <= _OUT_OF_ORDER * (ups + downs))


def find_clock(table: Table, preferred: Iterable[str] = ()) -> str | None:
    """The column that says when each row happened. The order of the columns has no say.

    Times and Unix times come first, and among them the `preferred`, the finest, and one that the
    rows follow. Failing those, a number of seconds or steps will do.
    """
    names = [name for name, values in table.cells.items() if tells_dates(name, values)]
    if chosen := [name for name in preferred if name in names]:
        return chosen[0]
    names = names or [name for name, values in table.cells.items() if _counts_time(name, values)]
    ticks = {name: _some(table.cells[name]).n_unique() for name in names}
    fine = [name for name in sorted(names) if 2 * ticks[name] >= max(ticks.values())]
    return max(fine, key=lambda name: (runs_in_order(table.cells[name]), ticks[name]), default=None)


def tells_dates(name: str, values: pl.Series) -> bool:
    """Whether the column holds dates, times with their dates, or Unix times."""
    if not values.dtype.is_numeric():
        return values.dtype in (pl.Datetime, pl.Date) and values.count() > 0
    if epoch_kind(values) is None:
        return False
    is_serial = naming.ends_in(name, naming.SERIAL)
    return naming.mentions(name, naming.TIME) or (runs_in_order(values) and not is_serial)


def counts_steps(name: str, values: pl.Series) -> bool:
    """Whether a clock's numbers are in some unit other than seconds."""
    return naming.mentions(name, _STEPS) or ticks_per_second(values) > 1


def _counts_time(name: str, values: pl.Series) -> bool:
    if not values.dtype.is_numeric() or naming.mentions(name, _DURATIONS):
        return False
    is_named = naming.mentions(name, _TIME_OR_SECONDS) or naming.ends_in(name, _STEPS)
    if not is_named or _some(values).n_unique() <= _ENOUGH_ROWS:
        return False
    return naming.ends_in(name, _STAMPS) or runs_in_order(values)


def _some(values: pl.Series) -> pl.Series:
    return values.gather_every(len(values) // _JUDGED + 1)


def ticks_per_second(unix_times: pl.Series) -> int:
    """Seconds, milliseconds or finer: whichever first puts the times before the year 5000."""
    middle = abs(float(unix_times.median() or 0))  # type: ignore[arg-type]
    return next((ticks for ticks in (1, 10**3, 10**6) if middle < 1e11 * ticks), 10**9)


def seconds_of(times: pl.Series) -> Floats:
    """Seconds since 1970, or a clock's own count of seconds or steps. NaN is missing."""
    if times.dtype == pl.Time:
        return np.array(times.to_physical().cast(pl.Float64).to_numpy() / 1e9)
    if not times.dtype.is_numeric():
        return np.array(times.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)
    seconds = times.cast(pl.Float64).to_numpy() / ticks_per_second(times)
    return np.where(np.isfinite(seconds), seconds, np.nan)


def minutes_of(times: pl.Series) -> pl.Series:
    """Whole minutes since 1970."""
    return pl.Series(np.floor(seconds_of(times) / 60)).cast(pl.Int64, strict=False)


def duration(seconds: float) -> tuple[int, str]:
    """In the largest unit that it holds twice.

    >>> duration(2400)
    (40, 'minute')
    """
    unit, size = next((d for d in _UNITS if seconds >= 2 * d[1]), _UNITS[-1])
    return round(seconds / size), unit


def grows_with(values: pl.Series, by_time: pl.Series) -> bool:
    """`by_time` holds the rows' positions from the earliest to the latest."""
    if not values.gather(by_time.head(100)).drop_nulls().is_sorted():
        return False
    ordered = values.gather(by_time).drop_nulls()
    return ordered.is_sorted() and ordered.n_unique() > 3


def recurring_parts(time: Feature, table: Table) -> list[Feature]:
    """Until it has come round again, an hour or a weekday would only stand in for a date."""
    values = time.values(table)
    if time.columns[0].source.date_and_time:  # its two columns have the hour and the weekday
        return []
    if values.dtype == pl.Time:
        return [replace(time, term="hour")]
    days = _days_spanned(values, time.columns[0].kind)
    terms = [term for term, least in _LEAST_DAYS.items() if days >= least]
    if (extract := time.columns[0].source.extract) and extract.lacks_year:
        terms = [term for term in terms if term != "weekday"]  # it would be of a made-up year
    parts = [replace(time, term=term, categorical=term == "weekday") for term in terms]
    return [part for part in parts if part.values(table).n_unique() > 1]


def _days_spanned(values: Any, kind: Kind) -> float:
    if not values.count():
        return 0.0
    span = values.max() - values.min()
    seconds = span / TICKS_PER_SECOND[kind] if kind in TICKS_PER_SECOND else span.total_seconds()
    return float(seconds) / 86_400


def find_period(table: Table) -> str | None:
    """A column such as Year, which tells the time too coarsely to be a clock."""
    return min((name for name in table.cells if _holds_years(name, table)), default=None)


def _holds_years(name: str, table: Table) -> bool:
    """The years of the rows themselves, unlike `birth_year` or `model_year`."""
    words, values = set(naming.name_words(name)), table.cells[name]
    if words.isdisjoint({"year", "yr"}) or not values.dtype.is_numeric():
        return False
    is_plain = words <= {"year", "yr", "fiscal", "calendar"} or runs_in_order(values)
    return is_plain and values.is_between(1900, 2100).all() and values.drop_nulls().n_unique() > 1
