"""Where a text file's rows and cells are. DuckDB splits them, unless the file is small."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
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
from sapwood.read.spelling.escapes import unescaped

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_SMALL_FILE = 2**21  # bytes, which Python splits in less time than DuckDB takes to start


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
    has_strays: bool = True  # as a sheet may have totals, whereas a log has only data
    escaped: bool = False  # as Zeek escapes backslashes and bytes
    date_and_time: tuple[str, str] | None = None  # two columns that make one moment

    def read(self) -> Sheet:
        if (body := self._split_if_plain()) is None:
            with self.explaining_errors(), duck.connect(self.text.path.parent) as connection:
                body = pl.DataFrame(self.relation(connection))
        sheet = self.sheet(body)
        return sheet.without(sheet.padding)

    def _split_if_plain(self) -> pl.DataFrame | None:
        """The cells of a small file, unless it has anything that CSV readers disagree on."""
        check_width(len(self.header))
        if self.text.path.stat().st_size > _SMALL_FILE or len(self.header) < 2:
            return None
        source = self.text.path.read_text("utf-8")
        if self.quote and re.search(f'(?m)(?:^|{re.escape(self.delimiter)}) +"', source):
            return None
        reader = csv.reader(
            io.StringIO(source),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            strict=True,
        )
        try:
            rows = list(filter(None, islice(reader, len(self.above), None)))
        except csv.Error:
            return None
        if set(map(len, rows)) != {len(self.header)}:
            return None
        columns = {f"c{at}": cells for at, cells in enumerate(zip(*rows, strict=True))}
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))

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
            columns={f"c{i}": "VARCHAR" for i in range(len(self.header))},
            max_line_size=MOST_LINE_CHARACTERS,
        )

    def sheets(self, batches: Iterable[pl.DataFrame]) -> Iterator[Sheet]:
        """Of the rows of `relation`, a batch at a time."""
        for at, (batch, following) in enumerate(pairwise(chain(batches, [None]))):
            assert batch is not None
            yield self.sheet(batch, has_head=at == 0, has_foot=following is None)

    def sheet(self, body: pl.DataFrame, *, has_head: bool = True, has_foot: bool = True) -> Sheet:
        """Of all the rows, or of a batch, which may lack the file's head or its foot."""
        above = self.above if self.has_strays else None
        notes = list(self.notes)
        sheet = text_sheet(self.header, body, notes, above, has_head=has_head, has_foot=has_foot)
        written = {name: self._without_gaps(cells) for name, cells in sheet.cells.items()}
        changed = self._respelled(written)
        sheet.cells = written | changed
        sheet.sources = {
            name: replace(source, respelled=name in changed)
            for name, source in sheet.sources.items()
        }
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        decimal = None if self.delimiter == ";" else "."
        return replace(sheet, decimal=decimal, declared=self.declared)

    def _without_gaps(self, cells: pl.Series) -> pl.Series:
        cells = cells.set(cells == self.unset, None) if self.unset else cells
        return cells.replace(self.empty, "") if self.empty else cells

    def _respelled(self, written: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
        """The columns whose values are not what the file writes."""
        changed = {}
        for name, cells in written.items() if self.escaped else ():
            is_list = name in self.declared and self.declared[name].separator  # once it is split
            if not is_list and not (plain := unescaped(cells)).equals(cells):
                changed[name] = plain
        if self.date_and_time:
            date, time = self.date_and_time
            changed[time] = written[date] + " " + written[time]
        return changed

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
