"""From a grid of text, as CSV and spreadsheets have it, to a sheet."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.source import Source
from sapwood.read.formats.stray_rows import without_stray_rows
from sapwood.read.sheet import Sheet, name_columns

_MOST_PADDED = 1_000

EMPTY_ROWS = NoteTemplate(
    Severity.INFO, "Empty rows were skipped; row numbers count the others.", topic="empty rows"
)


def text_sheet(
    header: list[str],
    body: pl.DataFrame,
    notes: list[Note],
    above: Sequence[Sequence[str]] | None = None,
    *,
    has_head: bool = True,
    has_foot: bool = True,
) -> Sheet:
    """Trimmed text without empty rows. Given the rows `above` the data, strays go too."""
    tidy, padded = _trimmed(body)
    if tidy.height < body.height:
        notes.append(EMPTY_ROWS())
    if above is not None:
        tidy = without_stray_rows(tidy, above, notes, has_head=has_head, has_foot=has_foot)
    names = name_columns(header, notes)
    cells = {name: column.alias("") for name, column in zip(names, tidy, strict=True)}
    sources = dict.fromkeys(names, Source(delimited=True))
    for at, changed in padded.items():
        is_known = has_head and has_foot and len(changed) <= _MOST_PADDED
        texts = tuple(changed.drop_nulls().sort()) if is_known else None
        sources[names[at]] = Source(delimited=True, padded=True, padded_texts=texts)
    unnamed = frozenset(name for name, written in zip(names, header, strict=True) if not written)
    return Sheet(cells, notes, all_text=True, sources=sources, unnamed=unnamed)


def _trimmed(body: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, pl.Series]]:
    """Trim every cell, and drop the rows with nothing left. Also give the changed cells."""
    # One long series is trimmed far faster than thousands of short ones.
    stacked = pl.concat([column.alias("") for column in body.get_columns()], rechunk=False)
    trimmed, shape = stacked.str.strip_chars(), (body.width, body.height)
    before, after = (cells.str.len_bytes().fill_null(0).to_numpy() for cells in (stacked, trimmed))
    if not after.all():
        trimmed = trimmed.set(pl.Series(after == 0), None)
    tidy = pl.DataFrame(
        {f"c{i}": trimmed.slice(i * body.height, body.height) for i in range(body.width)}
    )
    filled = np.asarray(after.reshape(shape).any(axis=0))
    changed = (before != after).reshape(shape)
    columns = np.flatnonzero(changed.any(axis=1)).tolist()
    padded = {at: tidy.to_series(at).filter(changed[at]).unique() for at in columns}
    return tidy if filled.all() else tidy.filter(filled), padded
