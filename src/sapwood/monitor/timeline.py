"""Each rule's rows, counted minute by minute in one pass, wherever the rows are kept."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError
from sapwood.base.running import stage
from sapwood.base.table import Table
from sapwood.base.words import option
from sapwood.engines.in_sql import InEngine
from sapwood.engines.population import InMemory
from sapwood.export.dialects import DIALECTS
from sapwood.export.sql import any_sql, rule_sql
from sapwood.features.minutes import find_clock, minutes_of, ticks_per_second
from sapwood.monitor.new_rows import NewData, NewRows, NewRowsOutside, columns_of
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule

ANY, ALL = -2, -1  # after the rules: the rows that any of them matches, and all rows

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
        times = pl.Series(self.minutes * 60_000).cast(pl.Datetime("ms"))
        if self.zone:
            times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone)
        return times.dt.replace_time_zone(None).dt.truncate(every)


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


def count_by_minute(new: NewData, population: InMemory | InEngine, named: str | None) -> Timeline:
    """Without a `named` column of times, the saved one or the likeliest is taken."""
    head = _glance(new) if isinstance(new, NewRows) else _glance_outside(new)
    likely = [new.saved.origin.clock, *columns_of(new.saved)]
    clock = named or find_clock(head, (name for name in likely if name and name in head.cells))
    if named and not (named in head.cells and _tells_time(head.cells[named])):
        raise InputError(f"{option('time')} needs dates or Unix times, and {named!r} has neither.")
    if isinstance(population, InEngine):
        minutes, counts = _in_engine(new.saved.rules, population, clock, head)
    else:
        assert isinstance(new, NewRows)
        minutes, counts = _in_memory(new, population, clock)
    timed = minutes.is_between(-(10**9), 4 * 10**9).fill_null(False).to_numpy()  # years 69 to 9575
    return Timeline(
        clock,
        head.columns[clock].zone if clock else None,
        minutes.filter(timed).to_numpy(),
        counts[timed],
        counts[~timed].sum(axis=0),
    )


def _tells_time(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype in (pl.Datetime, pl.Date)


def _glance(new: NewRows) -> Table:
    """Some of each column's values, typed. One that cannot be read is no clock."""
    glance = Table({}, {}, _GLANCE)
    for name, values in new.sheet.cells.items():
        with suppress(InputError):
            part = values.drop_nulls().gather_every(max(1, len(values) // _GLANCE))
            table = _typed(new, name, part)
            glance.cells.update(table.cells)
            glance.columns.update(table.columns)
    return glance


def _typed(new: NewRows, name: str, values: pl.Series) -> Table:
    reader = replace(new.reader, expected={})
    sheet = replace(new.sheet, cells={name: values}, height=len(values))
    return reader.table(sheet, [])[0]


def _glance_outside(new: NewRowsOutside) -> Table:
    engine = new.opened.engine
    names = ", ".join(map(DIALECTS[engine.dialect].name, engine.names))
    return new.opened.typing(engine.select(names, f"LIMIT {_GLANCE}"))


def _in_memory(new: NewRows, rows: InMemory, clock: str | None) -> tuple[pl.Series, Ints]:
    rules, table = new.saved.rules, rows.table
    minutes = pl.repeat(None, table.height, dtype=pl.Int64, eager=True)
    if clock:
        times = table if clock in table.cells else _typed(new, clock, new.sheet.cells[clock])
        minutes = minutes_of(times.cells[clock]) if _tells_time(times.cells[clock]) else minutes
    distinct = minutes.unique().sort(nulls_last=True)
    places = minutes.rank("dense").fill_null(len(distinct)).to_numpy().astype(np.int64) - 1
    matches = [all_hold(rule.conditions, table) for rule in rules]
    everything = np.ones(table.height, dtype=bool)
    matches += [np.any([~everything, *matches], axis=0), everything]
    keys = 2 * places + rows.flags
    counts = [np.bincount(keys[m], minlength=2 * len(distinct)).reshape(-1, 2) for m in matches]
    return distinct, np.stack(counts, axis=1)


def _in_engine(
    rules: Sequence[PlainRule], rows: InEngine, clock: str | None, head: Table
) -> tuple[pl.Series, Ints]:
    dialect = rows.engine.dialect
    tests = [rule_sql(rule.conditions, dialect) for rule in rules]
    tests += [any_sql([rule.conditions for rule in rules], dialect), "TRUE"]
    columns = [_minute_sql(clock, head, dialect) if clock else "CAST(NULL AS BIGINT)"]
    for test in tests:
        sides = (f"NOT {rows.flag}", rows.flag)
        columns += (f"COUNT(CASE WHEN {side} AND {test} THEN 1 END)" for side in sides)
    named = ", ".join(f"{column} AS c{at}" for at, column in enumerate(columns))
    with stage("Counting rows"):
        frame = rows.engine.select(named, "GROUP BY 1").sort("c0")
    return frame["c0"], frame.drop("c0").to_numpy().reshape(-1, len(tests), 2)


def _minute_sql(clock: str, head: Table, dialect: str) -> str:
    """The session's time zone must play no part."""
    spelling, values = DIALECTS[dialect], head.cells[clock]
    name = spelling.name(clock)
    if values.dtype.is_numeric():
        seconds = f"{spelling.as_double(name)} / {ticks_per_second(values)}"
    elif dialect == "duckdb":
        seconds = f"epoch({name})"
    elif head.columns[clock].zone:
        seconds = f"unix_seconds({name})"
    else:
        local = f"CAST({name} AS TIMESTAMP_NTZ)"
        seconds = f"timestampdiff(SECOND, TIMESTAMP_NTZ '1970-01-01', {local})"
    return spelling.floor(f"({seconds} / 60)")
