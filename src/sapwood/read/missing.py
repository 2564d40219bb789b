"""Whether the codes that the user declared missing occur at all."""

from collections.abc import Iterable

import polars as pl

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Code, Options, missing_codes
from sapwood.base.table import Table, standardized, without_codes
from sapwood.read.sheet import Sheet
from sapwood.read.spelling.numbers import read_numbers

NOWHERE = NoteTemplate(
    Severity.WARNING, "{--missing} matches no cell, so it changes nothing.", topic="nowhere"
)
NOT_IN_COLUMN = NoteTemplate(
    Severity.WARNING,
    "{--missing} matches no cell of {columns}, so it changes nothing.",
    topic="not in column",
)


def absent_code_notes(sheet: Sheet, table: Table, options: Options) -> list[Note]:
    """A note for each `missing=` code that occurs nowhere. The table was read from the sheet."""
    notes = []
    for column, codes in missing_codes(options).items():
        names = [name for name in sheet.cells if column in (None, name) and name in table.cells]
        lost = [_lost_cells(sheet.cells[name], table.cells[name]) for name in names]
        for code in codes:
            if not any(_holds(cells, code) for cells in lost):
                absent = NOWHERE if column is None else NOT_IN_COLUMN
                notes.append(absent(*([] if column is None else [column]), missing=code))
    return notes


def _lost_cells(written: pl.Series, read: pl.Series) -> pl.Series:
    return standardized(written.filter(read.is_null()).drop_nulls())


def _holds(cells: pl.Series, code: Code) -> bool:
    if cells.dtype.is_float():
        cells = cells.drop_nans()
    return any(without_codes(v, [code])[0].null_count() > v.null_count() for v in _readings(cells))


def _readings(cells: pl.Series) -> Iterable[pl.Series]:
    yield cells
    if cells.dtype == pl.String and len(cells):
        yield from (read_numbers(cells.unique(), mark, pl.Float64).drop_nans() for mark in ".,")
