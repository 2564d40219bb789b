"""Times as numbers, and the parts of a time that a rule may use."""

from dataclasses import replace

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.calendars import DAY, HOUR
from sapwood.base.table import TICKS_PER_SECOND, TIME_KINDS, Kind, Table
from sapwood.features.feature import Feature
from sapwood.read.spelling.times import ONLY_DIGITS
from sapwood.stats.sampling import sampled

_EPOCH_RANGE = (8e8, 2.6e9)  # seconds, 1995 to 2052
_LEAST_DAYS = {"hour": 1.5, "weekday": 13.5}
_JUDGED = 5_000  # rows
_UNITS = (("day", DAY), ("hour", HOUR), ("minute", 60), ("second", 1))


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
            digits = sampled(values, _JUDGED).cast(pl.Int64).cast(pl.String)
            # 2024031507 is an hour in 2024, not a second in 2034.
            return None if digits.str.contains(ONLY_DIGITS).all() else kind
    return None


def ticks_per_second(unix_times: pl.Series) -> int:
    """Seconds, milliseconds or finer: whichever first puts the times before the year 5000."""
    middle = abs(float(unix_times.median() or 0))  # type: ignore[arg-type]
    fitting = (ticks for ticks in TICKS_PER_SECOND.values() if middle < 1e11 * ticks)
    return next(fitting, TICKS_PER_SECOND["epoch nanoseconds"])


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


def recurring_parts(time: Feature, values: pl.Series) -> list[Feature]:
    """Offer the hour and the weekday, once they have come round again and so are no dates."""
    (name,), (column,) = time.names, time.columns
    if column.source.date_and_time:  # its two columns have the hour and the weekday
        return []
    if values.dtype == pl.Time:
        return [replace(time, term="hour")]
    days = days_spanned(values)
    terms = [term for term, least in _LEAST_DAYS.items() if days >= least]
    if column.source.lacks_year:
        terms = [term for term in terms if term != "weekday"]  # it would be of a made-up year
    parts = [replace(time, term=term, categorical=term == "weekday") for term in terms]
    table = Table({name: values}, {name: column}, len(values))
    return [part for part in parts if part.values(table).n_unique() > 1]


def days_spanned(times: pl.Series) -> float:
    """Measure the time from the earliest to the latest."""
    seconds = seconds_of(times.drop_nulls())
    return float(np.nanmax(seconds) - np.nanmin(seconds)) / DAY if len(seconds) else 0.0
