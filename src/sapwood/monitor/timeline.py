"""Each rule's rows, counted minute by minute in one pass, wherever the rows are kept."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError
from sapwood.base.table import Table
from sapwood.base.words import option
from sapwood.engines.population import Population
from sapwood.monitor.new_rows import columns_of
from sapwood.prepare.request import as_spelled, source_of
from sapwood.read.reader import Reader
from sapwood.read.sheet import Sheet
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.schema.clock import find_clock
from sapwood.stats.alerts import local_times

_GLANCE = 1_000
_UNITS = {
    "m": ("m", "min", "minute"),
    "h": ("h", "hour"),
    "d": ("d", "day"),
    "w": ("w", "week"),
    "mo": ("mo", "month"),
    "q": ("q", "quarter"),
    "y": ("y", "year"),
}


class Timeline(NamedTuple):
    """Counts by minute, by rule, and by normal (0) or anomalous (1)."""

    clock: str | None
    zone: str | None
    minutes: Ints  # since 1970, in order
    counts: Ints
    untimed: Ints  # the same for the rows that have no time

    def starts(self, every: str) -> pl.Series:
        """The period of each minute, on the column's own clock."""
        return local_times(self.minutes, self.zone).dt.truncate(every)


def as_period(every: object) -> str:
    """As Polars spells it.

    >>> as_period("week"), as_period("6 hours"), as_period(timedelta(hours=1))
    ('1w', '6h', '60m')
    """
    text = f"{every / timedelta(minutes=1):g}m" if isinstance(every, timedelta) else str(every)
    found = re.fullmatch(r"([1-9][0-9]{0,5})? ?([a-z]+?)s?", text.lower())
    if found and not text.endswith(("M", "ms", "MS")):  # a month to pandas; a millisecond
        for unit, names in _UNITS.items():
            if found[2] in names:
                return f"{found[1] or 1}{unit}"
    raise InputError(
        f"{option('every')} takes a period such as 15m, 1h, 1d, 1w or 1mo; got {every!r}."
    )


def likeliest_clock(saved: PlainRuleSet, sheet: Sheet) -> str | None:
    """The rules' own, unless the sheet lacks it and has another column that reads as times."""
    clock = saved.origin.clock
    if clock and (as_spelled(clock, sheet.cells) in sheet.cells or source_of(clock, sheet.cells)):
        return clock
    glance = Table({}, {}, _GLANCE)
    for name, values in sheet.cells.items():
        with suppress(InputError):  # a column that cannot be read is no clock
            some = values.drop_nulls().gather_every(max(1, len(values) // _GLANCE))
            column = replace(sheet, cells={name: some}, height=len(some))
            glance = glance.plus(Reader(remembered=saved.origin.conventions).table(column, [])[0])
    return find_clock(glance, (name for name in columns_of(saved) if name in glance.cells)) or clock


def count_by_minute(
    rules: Sequence[PlainRule], rows: Population, likely: str | None, named: str | None
) -> Timeline:
    clock = as_spelled(named or likely or "", rows.columns)
    if clock not in rows.columns:
        clock = find_clock(rows.glance()) or ""
    if clock and not tells_time(rows, clock):
        if named:
            raise InputError(
                f"{option('time')} needs dates or Unix times, and {named!r} has neither."
            )
        clock = ""
    minutes, counts = rows.by_minute(rules, clock or None)
    timed = minutes.is_between(-(10**9), 4 * 10**9).fill_null(False).to_numpy()  # years 69 to 9575
    return Timeline(
        clock or None,
        rows.columns[clock].zone if clock else None,
        minutes.filter(timed).to_numpy(),
        counts[timed],
        counts[~timed].sum(axis=0),
    )


def tells_time(rows: Population, name: str) -> bool:
    dtype = rows.only([name]).row_at(0).cells[name].dtype
    return dtype.is_numeric() or dtype in (pl.Datetime, pl.Date)
