"""Adds the fields of a table's log lines, and its dates joined to its times of day."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.table import Column, Table
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import find_fields
from sapwood.derive.moments import find_moment, moments_in
from sapwood.engines.population import Population
from sapwood.rules.tree import Field


def with_line_fields(
    rows: Population,
    known: Iterable[Field],
    lines: Collection[str],
    options: Options,
    notes: list[Note],
) -> Population:
    """The fields that are `known`, as they were defined, and any others found in these columns."""
    texts = [name for name in lines if rows.columns[name].kind == "text"]
    fields = (
        find_fields(rows.only(texts).glance(), (), notes, options["date_format"]) if texts else {}
    )
    for field in known:
        if (extract := field.column.source.extract) and extract.column in rows.columns:
            fields[field.name] = replace(field.column, missing=())
    fields = {name: column for name, column in fields.items() if name not in rows.columns}
    if not fields:
        return rows
    whole = rows.height

    def extract_from(table: Table) -> Table:
        # A count of one batch's lines would mislead.
        return with_fields(table, fields, notes if table.height == whole else []).select(fields)

    return rows.with_columns(extract_from)


def with_moments(rows: Population, known: Iterable[Field], among: Iterable[str] = ()) -> Population:
    """The joined columns that are `known`, or else one found among these columns."""
    joined = {f.name: f.column for f in known if f.column.source.date_and_time}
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
    """Each field with the column that it is taken from."""
    return {name: c.source.extract.column for name, c in columns.items() if c.source.extract}
