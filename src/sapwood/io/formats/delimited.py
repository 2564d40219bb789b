"""CSV, TSV and Zeek logs. This module finds the layout; DuckDB splits the rows."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.words import counted, option
from sapwood.io import duck
from sapwood.io.formats.header import PREVIEW_ROWS, find_header
from sapwood.io.limits import MOST_CELL_CHARACTERS, MOST_LINE_CHARACTERS, check_width
from sapwood.io.sheet import Sheet, text_sheet

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_DELIMITERS = "\t;|,"  # a comma is the likeliest to be inside a value, so it loses ties
_ZEEK_TEXT_TYPES = ("string", "enum", "addr", "subnet")


@dataclass(frozen=True)
class Layout:
    path: Path
    name: str
    header: list[str]
    delimiter: str
    skipped_lines: int
    notes: list[Note] = field(default_factory=list)
    quote: str = '"'
    unset: str = ""
    text_columns: frozenset[str] = frozenset()

    def relation(self, connection: "DuckDBPyConnection") -> "DuckDBPyRelation":
        check_width(len(self.header))
        return connection.read_csv(
            duck.literal_path(self.path),
            auto_detect=False,
            header=False,
            sep=self.delimiter,
            quotechar=self.quote,
            escapechar=self.quote,
            skiprows=self.skipped_lines,
            na_values=self.unset,
            columns={f"c{i}": "VARCHAR" for i in range(len(self.header))},
            max_line_size=MOST_LINE_CHARACTERS,
        )

    def sheet(self, body: pl.DataFrame, *, whole: bool = True) -> Sheet:
        sheet = text_sheet(self.header, body, list(self.notes), whole=whole)
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        decimal = None if self.delimiter == ";" else "."
        return replace(sheet, decimal=decimal, text_columns=self.text_columns)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            raise InputError(self._explain(str(error))) from error

    def _explain(self, message: str) -> str:
        line = re.search(r"Line: (\d+)", message)
        where = f"{self.name}, line {int(line[1]):,}" if line else self.name
        if found := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
            size = "more" if int(found[2]) > int(found[1]) else "fewer"
            return (
                f"{where}: the row has {size} fields than the header's {found[1]}. The file is "
                f"ragged or cut short, or its header is elsewhere ({option('skip_rows')})."
            )
        if "unterminated quote" in message:
            return f"{where}: a quote is never closed. The file may be cut short."
        return f"{where}: {message.splitlines()[0]}"


def read_rows(layout: Layout) -> Sheet:
    with layout.explaining_errors(), duck.connect(layout.path.parent) as connection:
        return layout.sheet(pl.DataFrame(layout.relation(connection)))


def find_layout(path: Path, name: str, skip_rows: int | None) -> Layout:
    with path.open(encoding="utf-8", newline="\n") as text:
        lines = list(islice(text, PREVIEW_ROWS + (skip_rows or 0)))
    if lines[0].startswith(("#separator", "#fields")):
        return _zeek_layout(path, name, lines)
    delimiter = max(_DELIMITERS, key=lambda mark: _regularity(lines[skip_rows:], mark))
    rows = _split(lines, delimiter)
    header = find_header(rows, skip_rows)
    if header.first_data_row >= len(rows):
        raise InputError(f"{name} has a header and no rows.")
    return Layout(path, name, header.names, delimiter, header.first_data_row, header.notes)


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        limit = counted(MOST_CELL_CHARACTERS, "character")
        raise InputError(f"A cell is over the limit of {limit}, or a quote is open.") from error


def _regularity(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """How many rows this delimiter splits into the same number of fields."""
    if not any(delimiter in line for line in lines):
        return 0, delimiter == ","
    split = _split([line[:100_000] for line in lines], delimiter)
    widths = Counter(len(row) for row in split if row)
    width, rows = widths.most_common(1)[0]
    if max(map(len, lines)) > 100_000:  # cut lines have no common width
        return sum(line.count(delimiter) for line in lines), False
    return (rows if width > 1 else 0), False


def _zeek_layout(path: Path, name: str, lines: list[str]) -> Layout:
    written = lines[0].removeprefix("#separator").strip() if lines[0][1] == "s" else r"\t"
    delimiter = codecs.decode(written, "unicode_escape") or "\t"
    preamble = [line.rstrip("\n").split(delimiter) for line in lines if line.startswith("#")]
    says = {words[0]: words[1:] for words in preamble}
    if "#fields" not in says:
        raise InputError(f"{name} looks like a Zeek log, but has no #fields line.")
    # Rotated logs are joined with their '#' lines in the middle, and '#' may also be in a value.
    body = path.with_suffix(".rows")
    with path.open("rb") as source, body.open("wb") as target:
        for line in source:
            if not line.startswith(b"#"):
                target.write(line)
            elif line.startswith(b"#fields") and line.decode().split()[1:] != says["#fields"]:
                raise InputError(f"{name} joins Zeek logs whose #fields differ.")
    body.replace(path)
    types = dict(zip(says["#fields"], says.get("#types", ()), strict=False))
    text = frozenset(column for column, kind in types.items() if kind in _ZEEK_TEXT_TYPES)
    unset = (says.get("#unset_field") or ["-"])[0]
    return Layout(path, name, says["#fields"], delimiter, 0, [], "", unset, text_columns=text)
