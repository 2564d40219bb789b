"""A rule keeps the clock that it was found on, however new data writes the same instants."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial

import polars as pl

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Column, Table
from sapwood.engines.population import Population
from sapwood.rules.tree import Field

_SUMMER_TIME = 60  # minutes

UNKNOWN_CLOCK = NoteTemplate(
    Severity.WARNING,
    "The rules read {columns} at {then}, and this data has it at {now}. Where daylight saving "
    "applies, their clock is not known, so the times are read {reading}.",
)


def on_saved_clocks(rows: Population, fields: Iterable[Field], notes: list[Note]) -> Population:
    for name, saved in {field.name: field.column for field in fields}.items():
        if saved.kind == "time" and not saved.source.extract and name in rows.columns:
            rows = _on_saved_clock(rows, name, saved, notes)
    return rows


def _on_saved_clock(rows: Population, name: str, saved: Column, notes: list[Note]) -> Population:
    """Times with offsets are held as they were written, and times with a zone as instants."""
    new, then = rows.columns[name], set(saved.source.offsets)
    if (
        (saved.zone and new.zone)
        or not (saved.zone or then)
        or not (new.zone or new.source.offsets)
    ):
        return rows
    now = _offsets(rows.glance().cells[name], new.zone) if new.zone else set(new.source.offsets)
    if saved.zone:
        target = None
        is_known = len(now) == 1
    else:
        target = min(then)
        is_seasonal = any(abs(one - other) == _SUMMER_TIME for one in then for other in now - then)
        is_known = now <= then or (
            len(then) == 1 and not is_seasonal and bool(new.zone or len(now) == 1)
        )
    is_local = now <= then or not (is_known or new.zone == "UTC")
    if not is_known:
        reading = "as they stand" if is_local else f"at {_offsets_text([target or 0])}"
        before = saved.zone or _offsets_text(then)
        notes.append(UNKNOWN_CLOCK(name, then=before, now=_offsets_text(now), reading=reading))
    if is_local and not new.zone:
        return rows
    shift = None if is_local else (target or 0) - (0 if new.zone else min(now))
    return rows.with_columns(partial(_shifted, name, new.zone, shift, saved))


def _shifted(
    name: str, zone: str | None, minutes: int | None, saved: Column, table: Table
) -> Table:
    """Moved so many minutes from UTC or from what was written; else on the zone's own clock."""
    times = table.cells[name]
    if zone:
        times = times.dt.convert_time_zone(zone if minutes is None else "UTC")
    times = times.dt.replace_time_zone(None) + timedelta(minutes=minutes or 0)
    cells = times.dt.replace_time_zone("UTC") if saved.zone else times
    column = Column("time", zone=saved.zone and "UTC", source=saved.source)
    return Table({name: cells}, {name: column}, table.height)


def _offsets(times: pl.Series, zone: str) -> set[int]:
    local = times.drop_nulls().dt.convert_time_zone(zone).dt
    return set((local.base_utc_offset() + local.dst_offset()).dt.total_minutes().unique())


def _offsets_text(offsets: Iterable[int]) -> str:
    signed = (f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in sorted(offsets))
    return " and ".join(signed)
