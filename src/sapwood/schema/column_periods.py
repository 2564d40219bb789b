"""Columns that name a month, a year or another period, and whether it has come round again."""

from enum import Enum

import numpy as np
import polars as pl

from sapwood.base.table import Table
from sapwood.features import clock, naming
from sapwood.features.feature import Feature, Tie
from sapwood.schema.column_identifiers import whole_numbers

_JUDGED = 2_000  # rows
_FEW_YEARS = 5  # a column with more, in no order, is a year of birth or of manufacture


class Cycle(Enum):
    """The days that data must span for a period to have recurred often enough to judge it."""

    DAY = 1.5
    WEEK = 13.5
    MONTH = 75
    YEAR = 900
    NEVER = float("inf")


_WRITTEN = {
    Cycle.YEAR: (
        r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
        r"|oct(ober)?|nov(ember)?|dec(ember)?|spring|summer|autumn|fall|winter|q[1-4]"
    ),
    Cycle.WEEK: (r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?"),
    Cycle.NEVER: (
        r"(fy ?)?(19|20)\d\d[-/ ]?(0[1-9]|1[0-2]|[qh][1-4]|w[0-5]\d)|fy ?\d\d(\d\d)?"
        r"|(q[1-4]|0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
        r"[-/ ](19|20)\d\d"
    ),
}
# By the first such word in a column's name: the cycle of numbers from the least to the most.
_NUMBERED = {
    "hour": [(0, 24, Cycle.DAY)],
    "weekday": [(0, 7, Cycle.WEEK)],
    "day": [(0, 7, Cycle.WEEK), (1, 31, Cycle.MONTH), (1, 366, Cycle.YEAR)],
    "week": [(0, 6, Cycle.MONTH), (0, 53, Cycle.YEAR), (190_001, 210_000, Cycle.NEVER)],
    "month": [(0, 12, Cycle.YEAR), (190_001, 210_000, Cycle.NEVER)],
    "quarter": [(1, 4, Cycle.YEAR)],
    "season": [(0, 4, Cycle.YEAR)],
    "period": [(1, 13, Cycle.YEAR), (190_001, 210_000, Cycle.NEVER)],
    "date": [(19_000_101, 21_000_000, Cycle.NEVER)],
    "year": [(1900, 2100, Cycle.NEVER)],
}
_SHORTHAND = {"hr": "hour", "dow": "weekday", "mnth": "month", "qtr": "quarter", "yr": "year"}


def unrepeated_periods(table: Table, time: Feature | None) -> dict[str, Tie]:
    """The columns of periods that only stand in for dates, since the data spans too few cycles.

    With no clock, a column of years tells the span. With neither, the data is taken to be long
    enough for hours and days to recur, but not months.
    """
    cells = table.cells
    cycles = {name: cycle for name, values in cells.items() if (cycle := _cycle(name, values))}
    if not cycles:
        return {}
    if time and clock.is_time(time):
        seconds = clock.seconds_of(time.values(table))
        days = float(np.nanmax(seconds) - np.nanmin(seconds)) / 86_400
    else:
        years = clock.find_period(table)
        days = 365 * (cells[years].n_unique() if years else 1)
    return {
        name: Tie.DATES if cycle == Cycle.NEVER else Tie.TIMES
        for name, cycle in cycles.items()
        if days < cycle.value
    }


def _unit(name: str) -> str | None:
    words = [_SHORTHAND.get(word, word) for word in naming.name_words(name)]
    if {"per", "last", "past", "birth"} & set(words) or naming.AMOUNT & set(words):
        return None  # logins_per_day
    return next((word for word in words if word in _NUMBERED), None)


def _cycle(name: str, values: pl.Series) -> Cycle | None:
    if values.dtype == pl.String:
        return _written_cycle(values)
    unit = _unit(name)
    if not unit or not values.dtype.is_numeric() or not values.count():
        return None
    if (numbers := whole_numbers(values)) is None:
        return None
    if unit == "year" and values.n_unique() > _FEW_YEARS and not values.drop_nulls().is_sorted():
        return None
    least, most = numbers.min(), numbers.max()
    return next((c for low, high, c in _NUMBERED[unit] if low <= least and most <= high), None)


def _written_cycle(strings: pl.Series) -> Cycle | None:
    some = strings.gather_every(len(strings) // _JUDGED + 1).drop_nulls()
    for cycle, form in _WRITTEN.items():
        if some.str.contains(f"(?i)^(?:{form})$").sum() > 0.9 * len(some):
            return cycle
    return None
