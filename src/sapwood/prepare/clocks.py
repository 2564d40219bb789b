"""A rule keeps the clock that it was found on, however new data writes the same instants.

New rows are first read on their own clock, on which windows are right. Only then do the times that
rules test go on the clock of those rules.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from sapwood.base.calendars import Calendar, in_year, placeholder_start
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Column, Table
from sapwood.engines.population import Population
from sapwood.read.spelling.clocks import local_name, offsets_in, offsets_text, zone_at
from sapwood.rules.condition import fields_read, window_of
from sapwood.rules.rule import PlainRule, conditions_in
from sapwood.rules.tree import Field

_SUMMER_TIME = 60  # minutes
_MINUTES_A_DAY = 1_440

UNKNOWN_CLOCK = NoteTemplate(
    Severity.WARNING,
    "The rules read {columns} at {then}, and this data has it at {now}. Where daylight saving "
    "applies, their clock is not known, so the times are read {reading}.",
)
ASSUMED_YEAR = NoteTemplate(
    Severity.INFO,
    "Times in {columns} have no year, and are placed from {first} on, as the rules' own were. For "
    "a later year, use {--year}.",
)


def tested_fields(rules: Iterable[PlainRule]) -> list[Field]:
    """The columns that the rules test by themselves, and not only within a window."""
    plain = (condition for condition in conditions_in(rules) if not window_of(condition))
    return fields_read(*plain)


def on_saved_clocks(rows: Population, fields: Iterable[Field], notes: list[Note]) -> Population:
    for name, saved in {field.name: field.column for field in fields}.items():
        if saved.kind == "time" and name in rows.columns:
            on_saved = _on_saved_calendar if saved.source.calendar else _on_saved_zone
            rows = on_saved(rows, name, saved, notes)
    return rows


def _on_saved_calendar(rows: Population, name: str, saved: Column, notes: list[Note]) -> Population:
    then, now = saved.source.calendar, rows.columns[name].source.calendar
    if not then or not now or (then.year_is_known and now.year_is_known):
        return rows
    if then.year_is_known:
        notes.append(ASSUMED_YEAR(name, first=then.first_day))
    return _on_calendar(rows, name, replace(then, span=now.span))


def _on_saved_zone(rows: Population, name: str, saved: Column, notes: list[Note]) -> Population:
    new, then = rows.columns[name], saved.source.offsets
    if not new.zone:  # its times are taken to be on the rules' clock
        return _in_zone(rows, name, saved.zone) if then else rows
    if not (then or new.source.offsets):
        return rows
    if saved.zone == "UTC":
        then = then or (0,)
    instants = rows.only([name]).glance().cells[name].drop_nulls()
    now = new.source.offsets or tuple(offsets_in(instants, new.zone).unique().sort())
    zone = saved.zone or (zone_at(then[0]) if len(then) == 1 else None)
    # One offset does not show whether its place changes the clock in summer.
    is_seasonal = len(then) == 1 and any(abs(other - then[0]) == _SUMMER_TIME for other in now)
    is_unsure = is_seasonal if zone else bool(then) and not set(now) <= set(then)
    as_written = not zone or (is_unsure and "UTC" not in (zone, new.zone))
    if is_unsure:
        reading = "as they stand" if as_written else f"at {offsets_text(then)}"
        notes.append(
            UNKNOWN_CLOCK(name, then=offsets_text(then), now=offsets_text(now), reading=reading)
        )
    if saved.zone and not as_written:
        return rows  # a rule shows instants on its own clock by itself

    def on_rules_clock(table: Table) -> pl.Series:
        times = table.cells[name].dt.convert_time_zone((not as_written and zone) or new.zone or "")
        if as_written:
            times = table.cells.get(local_name(name), times)
        return _zoned(times.dt.replace_time_zone(None), saved.zone)

    return _recomputed(rows, name, replace(new, zone=saved.zone), on_rules_clock)


def on_one_clock(rows: Population, earlier: Population, name: str) -> tuple[Population, Population]:
    """A batch and its history, each read on its own, with their times in one zone or calendar."""
    own = rows.columns[name].source.calendar
    if not (own and earlier.columns[name].source.calendar):
        return rows, _in_zone(earlier, name, rows.columns[name].zone)
    own_days, earlier_days = _days(rows, name), _days(earlier, name)
    if not own_days:
        return rows, earlier
    # The history comes first, so the twelve months end soon after the batch does.
    first = min(own_days[-1] + timedelta(days=30), own_days[0] + timedelta(days=364))
    first = max(first, own_days[-1] + timedelta(days=1))
    first = in_year(first, first.year - 1)
    if not own.year_is_known:
        first = placeholder_start(first, [*own_days, *earlier_days])
    joint = replace(own, first_day=first)
    return _on_calendar(rows, name, joint), _on_calendar(earlier, name, joint)


def _days(rows: Population, name: str) -> list[date]:
    minutes = rows.by_minute([], name)[0].drop_nulls()
    return (minutes // _MINUTES_A_DAY).unique().sort().cast(pl.Date).to_list()


def _on_calendar(rows: Population, name: str, calendar: Calendar) -> Population:
    column = rows.columns[name]
    if column.source.calendar == calendar:
        return rows
    column = replace(column, source=replace(column.source, calendar=calendar))
    return _recomputed(rows, name, column, lambda table: calendar.placed(table.cells[name]))


def _in_zone(rows: Population, name: str, zone: str | None) -> Population:
    """Instants stay the same ones. A time that gains or loses a zone keeps what its clock shows."""
    column = rows.columns[name]
    if column.zone == zone or column.kind != "time":
        return rows

    def in_zone(table: Table) -> pl.Series:
        times = table.cells[name]
        if not column.zone:
            return _zoned(times, zone)
        times = times.dt.convert_time_zone(zone or column.zone)
        return times if zone else times.dt.replace_time_zone(None)

    return _recomputed(rows, name, replace(column, zone=zone), in_zone)


def _zoned(times: pl.Series, zone: str | None) -> pl.Series:
    if times.dtype == pl.Time:
        return times
    times = times.cast(pl.Datetime("us"))
    return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")


def _recomputed(
    rows: Population, name: str, column: Column, compute: Callable[[Table], pl.Series]
) -> Population:
    return rows.with_columns(lambda t: Table({name: compute(t)}, {name: column}, t.height))
