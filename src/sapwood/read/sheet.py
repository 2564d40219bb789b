"""Cells under their column names, before anything is known of what they mean."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple, TypeAlias, TypeVar

import polars as pl

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.source import Source
from sapwood.read.limits import check_width

Keys: TypeAlias = tuple[str, ...]  # those that lead to a nested field
_Fact = TypeVar("_Fact")

_NO_NAME = re.compile(r"Unnamed: \d+(\.\d+)*|\.\.\.\d+")  # as pandas and R fill a blank one in
_ENGINE_NAME = re.compile(r"(_c|column)\d+")
_PARQUET_INDEX = re.compile(r"__index_level_\d+__")
_MOST_ROW_NUMBER = 8e8  # Unix times are data

RENAMED = NoteTemplate(
    Severity.INFO, "Repeated column names were numbered: {columns}.", topic="renamed"
)


class Declared(NamedTuple):
    """What the format itself says that a column of text holds."""

    kind: str  # "text", "category", "boolean", "whole" or "number"
    separator: str | None = None  # between the items, if each cell is a list of that kind


@dataclass
class Sheet:
    # The series are nameless, since Polars would read a name such as "^x$" as a pattern.
    cells: dict[str, pl.Series]
    notes: list[Note] = field(default_factory=list)
    all_text: bool = False  # from a format that writes numbers as text
    decimal: str | None = "."  # the mark to assume where nothing else tells
    declared: Mapping[str, Declared] = field(default_factory=dict)
    sources: Mapping[str, Source] = field(default_factory=dict)  # as far as the format knows
    sparse: bool = False  # from JSON, where a key that no row has is no column
    index: frozenset[str] = frozenset()  # columns that were a pandas index
    unnamed: frozenset[str] = frozenset()  # their header cells were blank
    weights: str | None = None  # the column that the format gives as each row's weight
    open_lines: tuple[str, ...] = ()  # a log's last line, if it has no end and so may be cut short
    native: Any = None  # the caller's own frame or array
    height: int = -1

    def __post_init__(self) -> None:
        if self.height < 0:
            self.height = next(map(len, self.cells.values()), 0)

    @property
    def padding(self) -> set[str]:
        """The columns with neither a name nor a value."""
        return {name for name in self.unnamed if self.cells[name].null_count() == self.height}

    @property
    def row_numbers(self) -> list[str]:
        """The columns that are a frame's index of whole numbers, in whatever order."""
        blank = [*takewhile(lambda n: n in self.unnamed or _NO_NAME.fullmatch(n), self.cells)]
        # Spark and DuckDB number all the columns of a file without a header, else only a blank one.
        numbered = [name for name in self.cells if _ENGINE_NAME.fullmatch(name)]
        blank += [n for n in numbered if numbered == [*self.cells][:1] and n.endswith("0")]
        unique = (name for name in sorted(self.index) if self.cells[name].is_unique().all())
        suspects = [*blank, *filter(_PARQUET_INDEX.fullmatch, self.cells), *unique]
        return [name for name in suspects if _could_number_rows(self.cells[name])]

    def without(self, names: Collection[str]) -> "Sheet":
        return self.select(name for name in self.cells if name not in names)

    def renamed(self, names: Mapping[str, str]) -> "Sheet":
        """`names` has the new name for each column that is to change."""

        def keyed(facts: Mapping[str, _Fact]) -> dict[str, _Fact]:
            return {names.get(name, name): fact for name, fact in facts.items()}

        return replace(
            self,
            cells=keyed(self.cells),
            declared=keyed(self.declared),
            sources=keyed(self.sources),
            index=frozenset(names.get(name, name) for name in self.index),
            unnamed=frozenset(names.get(name, name) for name in self.unnamed),
        )

    def select(self, names: Iterable[str]) -> "Sheet":
        cells = {name: self.cells[name] for name in names}
        return replace(
            self, cells=cells, unnamed=self.unnamed & {*cells}, index=self.index & {*cells}
        )


def _could_number_rows(cells: pl.Series) -> bool:
    if not (cells.dtype == pl.String or cells.dtype.is_integer()):
        return False
    numbers = cells.cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and numbers.is_between(0, _MOST_ROW_NUMBER).all()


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


def flat_sheet(frame: pl.DataFrame) -> Sheet:
    def flatten(keys: Keys, column: pl.Series) -> Iterator[tuple[Keys, pl.Series]]:
        if not isinstance(column.dtype, pl.Struct):
            yield keys, column
            return
        for inner, values in cells_of(column.struct.unnest()).items():
            yield from flatten((*keys, inner), values)

    columns = [pair for name, cells in cells_of(frame).items() for pair in flatten((name,), cells)]
    return nested_sheet(columns, [])


def nested_sheet(columns: Sequence[tuple[Keys, pl.Series]], notes: list[Note]) -> Sheet:
    """Nested objects become columns named `outer.inner`."""
    names = name_columns((".".join(keys) for keys, _ in columns), notes)
    named = dict(zip(names, columns, strict=True))
    # Elasticsearch wraps each event in `_source`, and Splunk's export in `result`.
    wrappers = ("_source", "result") if "preview" in named else ("_source",)
    sources = {
        name: Source(keys, enveloped=keys[0] in wrappers)
        for name, (keys, _) in named.items()
        if len(keys) > 1
    }
    return Sheet({name: cells for name, (_, cells) in named.items()}, notes, sources=sources)
