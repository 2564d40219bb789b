"""Cells under their column names, before anything is known of what they mean."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.io.limits import check_width

RENAMED = NoteKind(Severity.INFO, "Repeated column names were numbered: {columns}.")
EMPTY_ROWS = NoteKind(Severity.INFO, "Empty rows were skipped; row numbers count the others.")


@dataclass
class Sheet:
    # The series are nameless, since Polars would read a name such as "^x$" as a pattern.
    cells: dict[str, pl.Series]
    notes: list[Note] = field(default_factory=list)
    all_text: bool = False  # from a format that writes numbers as text
    decimal: str | None = "."  # the mark to assume where nothing else tells
    text_columns: frozenset[str] = frozenset()  # the format itself declares them text
    unnamed: frozenset[str] = frozenset()  # their header cells were blank
    native: Any = None  # the caller's own frame or array
    height: int = -1

    def __post_init__(self) -> None:
        if self.height < 0:
            self.height = next(map(len, self.cells.values()), 0)

    @property
    def padding(self) -> set[str]:
        """The columns with neither a name nor a value."""
        return {name for name in self.unnamed if self.cells[name].null_count() == self.height}

    def without(self, names: Collection[str]) -> "Sheet":
        return self.select(name for name in self.cells if name not in names)

    def select(self, names: Iterable[str]) -> "Sheet":
        cells = {name: self.cells[name] for name in names}
        return replace(self, cells=cells, unnamed=self.unnamed.intersection(cells))


def cells_of(frame: pl.DataFrame) -> dict[str, pl.Series]:
    return {column.name: column.alias("") for column in frame.get_columns()}


def name_columns(header: Iterable[object], notes: list[Note]) -> list[str]:
    """Give each column a name of its own, keeping the names that are already unique."""
    given = ["" if name is None else str(name) for name in header]
    check_width(len(given))
    taken, seen, names, repeats = set(given), set(), [], []
    for position, written in enumerate(given):
        name = written
        if not written or written in seen:
            stem, copy = written or "column", 2 if written else position + 1
            while (name := f"{stem}_{copy}") in taken:
                copy += 1
            taken.add(name)
            repeats += [name] if written else []
        seen.add(written)
        names.append(name)
    if repeats:
        notes.append(RENAMED(*repeats))
    return names


def tidy_text(body: pl.DataFrame) -> pl.DataFrame:
    """Trim every cell, and drop the rows in which nothing is left."""
    # One long series is trimmed far faster than thousands of short ones.
    stacked = pl.concat([column.alias("") for column in body.get_columns()], rechunk=False)
    trimmed = stacked.str.strip_chars()
    filled = (trimmed.str.len_bytes() > 0).fill_null(False)
    if not filled.all():
        trimmed = trimmed.set(~filled, None)
    tidy = pl.DataFrame(
        [trimmed.slice(i * body.height, body.height).alias(n) for i, n in enumerate(body.columns)]
    )
    return tidy.filter(np.asarray(filled.to_numpy().reshape(body.width, body.height).any(axis=0)))


def text_sheet(
    header: list[str], body: pl.DataFrame, notes: list[Note], *, whole: bool = True
) -> Sheet:
    """Trimmed text without empty rows or, if it is the `whole` table, columns of padding."""
    tidy = tidy_text(body)
    if tidy.height < body.height:
        notes.append(EMPTY_ROWS())
    names = name_columns(header, notes)
    cells = {name: column.alias("") for name, column in zip(names, tidy, strict=True)}
    unnamed = frozenset(name for name, written in zip(names, header, strict=True) if not written)
    sheet = Sheet(cells, notes, all_text=True, unnamed=unnamed)
    return sheet.without(sheet.padding) if whole else sheet
