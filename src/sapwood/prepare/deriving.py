"""Adds the fields of a table's log lines, and its dates joined to its times of day."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Options
from sapwood.base.table import Column, Table
from sapwood.derive.fields.extracting import Lines, with_fields
from sapwood.derive.fields.finding import Told, find_fields, refitted
from sapwood.derive.moments import find_moment, moments_in
from sapwood.engines.population import Population
from sapwood.rules.tree import Field

CUT_SHORT = NoteTemplate(
    Severity.WARNING,
    "The last line has no line end, so it may be cut short. Its {columns} is taken as missing.",
)


def with_line_fields(
    rows: Population,
    known: Iterable[Field],
    lines: Collection[str],
    options: Options,
    notes: list[Note],
    anomalies: Table | None = None,
) -> Population:
    """The fields that are `known`, as they were defined, and any others found in these columns."""
    texts = [name for name in lines if rows.columns[name].kind == "text"]
    told = Told(options["date_format"], options["year"], options["fields"] or {}, anomalies)
    fields = find_fields(rows.only(texts).glance(), notes, told) if texts or told.patterns else {}
    for name, saved in {field.name: field.column for field in known}.items():
        if (extract := saved.source.extract) and extract.column in rows.columns:
            fields[name] = replace(saved, missing=())
            if extract.stamp:
                raw = rows.only([extract.column]).glance()
                fields[name] = refitted(fields[name], raw, options["year"])
    fields = {name: column for name, column in fields.items() if name not in rows.columns}
    if not fields:
        return rows
    whole = rows.height

    def extract_from(table: Table) -> Table:
        # A count of one batch's lines would mislead.
        return with_fields(table, fields, notes if table.height == whole else []).select(fields)

    return rows.with_columns(extract_from)


def without_cut_values(
    rows: Population, fields: Iterable[Field], open_lines: Sequence[str], notes: list[Note]
) -> Population:
    """A log that is still being written may end within a value, as `bytes=8` of `bytes=8123`.

    A value is open if one more character would change it. Words that a message has so far stand.
    """
    extracts = {
        f.name: e for f in fields if (e := f.column.source.extract) and e.column in rows.columns
    }
    cut: dict[str, list[str]] = {}
    for line in open_lines:
        written = Lines(pl.Series([line, f"{line}0"])).written(extracts.values())
        for name, extract in extracts.items():
            value, longer = written[extract]
            if value is not None and value != longer and " " not in value and not extract.stamp:
                cut.setdefault(name, []).append(line)
    if not cut:
        return rows
    notes.append(CUT_SHORT(*cut))

    def emptied(table: Table) -> Table:
        cells = {}
        for name, ends in cut.items():
            raw = table.cells[extracts[name].column]
            is_cut = (raw.is_in(ends) & raw.is_last_distinct()).fill_null(False)
            cells[name] = table.cells[name].set(is_cut, None)
        return replace(table.select(cut), cells=cells)

    return rows.with_columns(emptied)


def with_moments(rows: Population, known: Iterable[Field], among: Iterable[str] = ()) -> Population:
    """The joined columns and local times that are `known`, or else one joined from these."""
    joined = {
        field.name: field.column
        for field in known
        if field.column.source.date_and_time or field.column.source.local_time_of
    }
    times = [name for name in among if rows.columns[name].kind == "time"]
    if not joined and len(times) > 1:
        joined = find_moment(rows.only(times).glance())
    joined = {
        name: column
        for name, column in joined.items()
        if name not in rows.columns and rows.columns.keys() >= {*column.source.derived_from}
    }
    return rows.with_columns(partial(moments_in, columns=joined)) if joined else rows


def lines_of(columns: Mapping[str, Column]) -> dict[str, str]:
    """Each field with the column that it is taken from, where the fields stand for that column."""
    extracts = {name: column.source.extract for name, column in columns.items()}
    return {name: e.column for name, e in extracts.items() if e and not e.is_partial}
