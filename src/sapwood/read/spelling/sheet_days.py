"""Dates saved as a spreadsheet counts them: in days since 1899, with the time as a fraction."""

import re
from collections import Counter

import polars as pl

from sapwood.base.calendars import DAY
from sapwood.read.spelling.numbers import read_numbers

_FIRST, _LAST = 32_874, 55_153  # 1990 and 2050
_UNIX_EPOCH = 25_569
_LOOKS_LIKE_A_DAY = r"^[345](?:\d\D?\d{3}|[.,]\d+[eE])"
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_DATES = {"date", "datetime", "timestamp", "ts", "datum", "fecha", "created"}
_WHOLE_NAMES = (["time"], ["day"])
_MOMENTS = {"event", "start", "end", "log", "sample", "local", "utc", "creation"}


def names_dates(name: str) -> bool:
    """`Order date` and `StartTime` do. `response_time` may be in the same range, and does not."""
    words = [word.lower() for word in _WORDS.findall(name)]
    if "to" in words or "since" in words:  # sales to date
        return False
    is_moment = words[-1:] == ["at"] or ("time" in words and not _MOMENTS.isdisjoint(words))
    return is_moment or words in _WHOLE_NAMES or not _DATES.isdisjoint(words)


def count_days(cells: pl.Series) -> Counter[str]:
    """How many of the cells could be such dates, and how many of those have a time of day."""
    is_text = cells.dtype == pl.String
    if not (cells.str.contains(_LOOKS_LIKE_A_DAY) if is_text else cells >= _FIRST).any():
        return Counter()
    days = _days(cells)
    return Counter({"sheet day": days.count(), "sheet time": int((days != days.floor()).sum())})


def read_days(cells: pl.Series) -> pl.Series:
    """Null where a cell is no such date. A float holds the time to about the millisecond."""
    milliseconds = ((_days(cells) - _UNIX_EPOCH) * DAY * 1000).round()
    # A sheet shows five decimals or so, which is enough to tell the second.
    seconds = (milliseconds / 1000).round() * 1000
    is_rounded = (_days(cells).round(6) == _days(cells)).fill_null(False)
    return (
        (seconds.zip_with(is_rounded, milliseconds) * 1000).cast(pl.Int64).cast(pl.Datetime("us"))
    )


def _days(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        point = read_numbers(cells, ".", pl.Float64)
        fits = point.is_between(_FIRST, _LAST).fill_null(False)
        others = cells.set(fits | ~cells.str.contains(r"^[345]\d.*[.,]").fill_null(False), None)
        cells = point.zip_with(fits, read_numbers(others, ",", pl.Float64))
    days = cells.cast(pl.Float64)
    return days.set(~days.is_between(_FIRST, _LAST).fill_null(False), None)
