"""Dates and clock times as people write them."""

import re
from typing import NamedTuple

import polars as pl

ISO = "%Y/%m/%d"
CLOCK_ONLY = "clock"

# Each date format, after its separators are made slashes, with the shape that it must have.
_SHAPES = {
    ISO: r"^\d{4}/\d\d?/\d\d?$",
    "%d/%m/%Y": r"^\d\d?/\d\d?/\d{4}$",
    "%m/%d/%Y": r"^\d\d?/\d\d?/\d{4}$",
    "%d/%m/%y": r"^\d\d?/\d\d?/\d\d$",
    "%m/%d/%y": r"^\d\d?/\d\d?/\d\d$",
    "%d/%B/%Y": r"^\d\d?/[A-Za-z]+/\d{4}$",
    "%d/%B/%y": r"^\d\d?/[A-Za-z]+/\d\d$",
    "%B/%d/%Y": r"^[A-Za-z]+/\d\d?/\d{4}$",
}
_SEPARATORS = r"[-./,\s]+"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_DAY = (
    r"(?P<day>\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./] ?\d\d?[-./] ?\d{4}|\d\d?[-/]\d\d?[-/]\d\d"
    r"|\d\d\.\d\d\.\d\d|\d\d?[-./ ]+[a-z]{3,9}[-./, ]+\d\d(?:\d\d)?|[a-z]{3,9}\.? \d\d?,? \d{4})"
)
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3])[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?P<zone>z|(?:utc|gmt)?[-+]\d\d?(?::?\d\d)?|[a-z]{3,4})?"
)
_STAMP = rf"(?i)^{_WEEKDAY}{_DAY}(?:(?:,?\s+|[T:_]){_CLOCK})?$"
_TIME_OF_DAY = r"^\d\d?(:\d\d|\.\d\d\.\d\d$)"
_UTC = r"(?i)^(z|utc|gmt|(utc|gmt)?[-+]00?(:?00)?)$"
_PATTERN_CLOCK = re.compile(r"[\sT,:]*%[HIT].*")
LOOKS_TIMELY = (
    rf"(?i)^{_WEEKDAY}(\d+[-./: ]+\w+[-./, ]+\d|\d\d?:\d\d|[a-z]{{3,9}}\.? \d\d?,? \d{{4}})"
)


class Parts(NamedTuple):
    day: pl.Series  # text, with slashes for separators
    microseconds: pl.Series  # since midnight; null without a clock time
    zone: pl.Series


def split_stamps(text: pl.Series) -> Parts:
    groups = text.str.extract_groups(_STAMP).struct.unnest()
    day = groups["day"].str.replace_all(_SEPARATORS, "/")
    return Parts(day, _microseconds(groups), groups["zone"])


def _microseconds(groups: pl.DataFrame) -> pl.Series:
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    whole_minutes = (hour * 60 + pl.col("minute").cast(pl.Int64)) * 60_000_000
    within = (second * 1e6).round().cast(pl.Int64).clip(upper_bound=59_999_999)
    return groups.select(whole_minutes + within).to_series()


def date_formats() -> list[str]:
    return list(_SHAPES)


def standard_format(pattern: str) -> str:
    """The date part of a user's pattern, as the formats here spell it."""
    return re.sub(_SEPARATORS, "/", _PATTERN_CLOCK.sub("", pattern)).replace("%b", "%B")


def read_days(day: pl.Series, form: str) -> pl.Series:
    """Dates in one format. ISO dates count in every format, as they can mean one thing only."""
    shaped = day.str.contains(_SHAPES.get(form, "")).fill_null(False)
    dates = day.set(~shaped, None).str.to_date(form, strict=False)
    if form == ISO or dates.null_count() in (day.null_count(), len(day)):
        return dates
    return dates.zip_with(dates.is_not_null(), read_days(day, ISO))


def read_times_of_day(text: pl.Series) -> pl.Series:
    clocks = text.set(~text.str.contains(_TIME_OF_DAY).fill_null(False), None)
    groups = clocks.str.extract_groups(f"(?i)^{_CLOCK}$").struct.unnest()
    return (_microseconds(groups) * 1000).cast(pl.Time)


def read_stamps(text: pl.Series, form: str) -> pl.Series:
    """Timestamps on the clock that they were written in."""
    if form in _SHAPES or form == standard_format(form):
        parts = split_stamps(text)
        days = read_days(parts.day, form).cast(pl.Datetime("us"))
        if days.null_count() < len(days):
            return days + parts.microseconds.fill_null(0).cast(pl.Duration("us"))
    try:
        stamps = text.str.to_datetime(form, strict=False, time_unit="us")
    except pl.exceptions.PolarsError:
        return pl.Series("", [None] * len(text), pl.Datetime("us"))
    return stamps.dt.replace_time_zone(None)


def is_utc(zones: pl.Series) -> pl.Series:
    return zones.str.contains(_UTC).fill_null(False)
