"""Dates and clock times as people write them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

ISO = "%Y/%m/%d"
CLOCK_ONLY = "clock"
PATTERN = "pattern"  # the one that the user gave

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
EITHER_ORDER = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y")
_SEPARATORS = r"[-./,\s]+"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_DAY = (
    r"(?P<day>\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./] ?\d\d?[-./] ?\d{4}|\d\d?[-/]\d\d?[-/]\d\d"
    r"|\d\d\.\d\d\.\d\d|\d\d?[-./ ]+[a-z]{3,9}[-./, ]+\d\d(?:\d\d)?|[a-z]{3,9}\.? \d\d?,? \d{4})"
)
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3])(?:[:.h](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?|h)?\s*(?P<half>[ap]\.?m\.?)?"
    r"\s*(?P<zone>z|(?:utc|gmt)?[-+]\d\d?(?::?\d\d)?|[a-z]{3,4})?(?: \(?[a-z]{3,4}\)?)?"
)
_STAMP = rf"(?i)^{_WEEKDAY}{_DAY}(?:(?:,?\s+(?:(?:@|at|-)\s+)?|T|(?P<tight>[-:_.])){_CLOCK})?$"
_FIXED_WIDTH = r"^[0-9]{4}-\d\d-\d\d[T ]([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]+)?Z?$"
# 2024031507, or with minutes and seconds too
ONLY_DIGITS = (
    r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])(?:[0-5]\d){0,2}$"
)
YEARLESS = (
    r"^(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d\d? (\d\d:\d\d:[\d.]+)$"  # syslog
)
# Stamps whose parts run together or come in another order, and how _STAMP would have them.
_RESPELLINGS = {
    r"^(\d{4})(\d\d)(\d\d)[T_ -](\d\d):?(\d\d):?(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)$": "$1-$2-$3 $4:$5:$6",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)T?(\d\d)(\d\d)$": "$1-$2-$3 $4:$5",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)T?(\d\d)$": "$1-$2-$3 $4",
    r"^(\d{4}-\d\d-\d\d)[T_ -](\d\d)-(\d\d)-(\d\d)": "$1 $2:$3:$4",
    r"^(?:[A-Za-z]{3} )?([A-Za-z]{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$": "$1 $2 $4 $3",
    r"\b(\d\d?)(?:st|nd|rd|th)\b": "$1",
}
_TIME_OF_DAY = r"^\d\d?(:\d\d|\.\d\d\.\d\d$)"
_UTC = r"(?i)^(z|utc|gmt|(utc|gmt)?[-+]00?(:?00)?)$"
_PATTERN_CLOCK = re.compile(r"[\sT,:]*%[HIT].*")
AS_ENGINES_WRITE = (
    r"^(\d{4}-\d\d-\d\d|(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)$"
)
LOOKS_TIMELY = (
    rf"(?i)^{_WEEKDAY}(\d+(st|nd|rd|th)?[-./: ]+[a-z0-9]+[-./, ]+\d|\d\d?:\d\d|\d{{8}}[T_ -]\d\d"
    r"|[a-z]{3,9}\.? +\d\d?(st|nd|rd|th)?,? (\d{4}|\d\d:\d\d:\d\d( \S+)? \d{4}$))"
    f"|{ONLY_DIGITS}|{YEARLESS}"
)


class Parts(NamedTuple):
    day: pl.Series  # text, with slashes for separators
    microseconds: pl.Series  # since midnight; null without a clock time
    zone: pl.Series


def split_stamps(text: pl.Series) -> Parts:
    if text.str.contains(_FIXED_WIDTH).all():
        return _sliced(text)
    if text.str.contains("|".join(_RESPELLINGS)).any():
        for written, usual in _RESPELLINGS.items():
            text = text.str.replace(written, usual)
    groups = text.str.extract_groups(_STAMP).struct.unnest()
    numbered = groups["tight"].is_not_null() & groups["minute"].is_null()  # 2024-03-15_02 is an id
    day = groups["day"].set(numbered, None).str.replace_all(_SEPARATORS, "/")
    return Parts(day, _microseconds(groups), groups["zone"])


def _sliced(text: pl.Series) -> Parts:
    """A short cut for the commonest stamps, several times quicker than matching groups."""
    cell = pl.first().str
    groups = text.to_frame().select(
        day=cell.head(10).str.replace_all("-", "/", literal=True),
        hour=cell.slice(11, 2),
        minute=cell.slice(14, 2),
        second=cell.slice(17).str.strip_suffix("Z"),
        half=pl.lit(None, pl.String),
        zone=pl.when(cell.ends_with("Z")).then(pl.lit("Z")),
    )
    return Parts(groups["day"], _microseconds(groups), groups["zone"])


def _microseconds(groups: pl.DataFrame) -> pl.Series:
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.head(1).str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    whole_minutes = (hour * 60 + pl.col("minute").cast(pl.Int64).fill_null(0)) * 60_000_000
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
    text = text.str.replace(YEARLESS, "$1")
    clocks = text.set(~text.str.contains(_TIME_OF_DAY).fill_null(False), None)
    groups = clocks.str.extract_groups(f"(?i)^{_CLOCK}$").struct.unnest()
    return (_microseconds(groups) * 1000).cast(pl.Time)


def read_stamps(text: pl.Series, form: str) -> pl.Series:
    """Timestamps on the clock that they were written in."""
    if form not in _SHAPES:
        return read_pattern(text, form)
    parts = split_stamps(text)
    days = read_days(parts.day, form).cast(pl.Datetime("us"))
    return days + parts.microseconds.fill_null(0).cast(pl.Duration("us"))


def read_pattern(text: pl.Series, pattern: str) -> pl.Series:
    """Timestamps in a pattern of the user's, as Python's `strptime` would take it."""
    pattern = pattern.replace(".%f", "%.f")
    # Polars takes neither an hour without its minute nor a month without its day.
    for given, finer, added in (("HI", "M", "%M"), ("mbB", "de", "%d")):
        if re.search(f"%-?[{given}]", pattern) and not re.search(f"%-?[{finer}]", pattern):
            text, pattern = text + (" 00" if added == "%M" else " 01"), f"{pattern} {added}"
    try:
        stamps = text.str.to_datetime(pattern, strict=False, time_unit="us")
    except pl.exceptions.PolarsError:
        return pl.Series("", [None] * len(text), pl.Datetime("us"))
    return stamps.dt.replace_time_zone(None)


def is_utc(zones: pl.Series) -> pl.Series:
    return zones.str.contains(_UTC).fill_null(False)


def offsets(zones: Iterable[str]) -> tuple[int, ...]:
    """Minutes east of UTC, of the zones that are written as figures.

    >>> offsets(["+02:00", "Z", "GMT-0330", "CET"])
    (-210, 0, 120)
    """
    minutes = set()
    for zone in zones:
        if found := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
            minutes.add(int(f"{found[1]}1") * (60 * int(found[2]) + int(found[3] or 0)))
        elif re.match(_UTC, zone):
            minutes.add(0)
    return tuple(sorted(minutes))
