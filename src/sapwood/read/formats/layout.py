"""Where a text file's rows and cells are. DuckDB splits them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.words import option
from sapwood.read import duck
from sapwood.read.formats.decode import Text
from sapwood.read.formats.grid import text_sheet
from sapwood.read.limits import MOST_LINE_CHARACTERS, check_width
from sapwood.read.sheet import Declared, Sheet

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


@dataclass(frozen=True)
class Layout:
    text: Text
    header: list[str]
    delimiter: str
    above: Sequence[Sequence[str]] = ()  # the rows before the data
    notes: list[Note] = field(default_factory=list)
    quote: str = '"'
    unset: str = ""
    empty: str = ""  # the word for a string or a list with nothing in it
    declared: Mapping[str, Declared] = field(default_factory=dict)

    def read(self) -> Sheet:
        with self.explaining_errors(), duck.connect(self.text.path.parent) as connection:
            sheet = self.sheet(pl.DataFrame(self.relation(connection)), has_foot=True)
        return sheet.without(sheet.padding)

    def relation(self, connection: "DuckDBPyConnection") -> "DuckDBPyRelation":
        check_width(len(self.header))
        return connection.read_csv(
            duck.literal_path(self.text.path),
            auto_detect=False,
            header=False,
            hive_partitioning=False,
            sep=self.delimiter,
            quotechar=self.quote,
            escapechar=self.quote,
            skiprows=len(self.above),
            na_values=self.unset,
            columns={f"c{i}": "VARCHAR" for i in range(len(self.header))},
            max_line_size=MOST_LINE_CHARACTERS,
        )

    def sheet(self, body: pl.DataFrame, *, has_foot: bool) -> Sheet:
        """Of all the rows, or of a batch. Only the last batch `has_foot`."""
        above = self.above if self.quote else None  # a log has only data
        sheet = text_sheet(self.header, body, list(self.notes), above, has_foot=has_foot)
        if self.empty:
            sheet.cells = {n: cells.replace(self.empty, "") for n, cells in sheet.cells.items()}
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        decimal = None if self.delimiter == ";" else "."
        return replace(sheet, decimal=decimal, declared=self.declared)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            raise InputError(self._explain(str(error))) from error

    def _explain(self, message: str) -> str:
        line = re.search(r"Line: (\d+)", message)
        where = f"{self.text.name}, line {int(line[1]):,}" if line else self.text.name
        if found := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
            size = "more" if int(found[2]) > int(found[1]) else "fewer"
            return (
                f"{where}: the row has {size} fields than the header's {found[1]}. The file is "
                f"ragged or cut short, or its header is elsewhere ({option('skip_rows')})."
            )
        if "unterminated quote" in message:
            return f"{where}: a quote is never closed. The file may be cut short."
        return f"{where}: {message.splitlines()[0]}"
