"""A plain log: a row for each line, with any stack trace that follows it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING

import polars as pl

from sapwood.base.notes import NoteTemplate, Severity
from sapwood.base.source import Source
from sapwood.read import duck
from sapwood.read.formats.decode import Text
from sapwood.read.formats.grid import EMPTY_ROWS
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.stray_rows import CONTINUED
from sapwood.read.sheet import Declared, Sheet

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_BLOCK = 2**25  # bytes
_CLOCK = r"\d:\d\d?:\d|\d\d\.\d\d\.\d\d\.\d|\b\d{6} \d{6}\b|\b1\d{9}"
_TIMED = rf"^.{{0,120}}?(?:{_CLOCK})"
_NAME = re.compile(r"(?!.*\d:\d\d)\S*( \S+){0,3}")  # a few words, and no time of day
_TIMED_WORDS = re.compile(r"\d:\d\d:\d\d\S*( \S+){3}")
_WORD = r'[^\s,;|"]+'
_ENTRY = re.compile(rf'[^\t,;|"]{{0,120}}(?:(?:{_CLOCK})[^\s,;|"]*(?: +{_WORD}){{3}}| \{{")')
_MILLISECONDS = re.compile(r"\d:\d\d:\d\d,\d{3}\]?\s")
_EVENT_FORMAT = re.compile(r"(^|\s)(CEF: ?\d|LEEF:[\d.]+)\||^\w[\w.-]*=.*[\s,;|]\w[\w.-]*=")

PLAIN_LINES = NoteTemplate(
    Severity.INFO,
    "Each line is read as text, in the column 'line'. If the file is a table with a header, set "
    "{--skip_rows}.",
    topic="plain lines",
)


def is_plain_log(
    lines: Sequence[str], rows: Sequence[Sequence[str]], delimiter: str, ending: str
) -> bool:
    """Lines of words, in which a delimiter is only punctuation and which no header names.

    None of the `lines` is blank. The `rows` are those lines, split at the likeliest delimiter.
    """
    widths = [len(row) for row in rows]
    width = max(dict.fromkeys(widths), key=widths.count)
    first = rows[widths.index(width)]
    is_named = all(_NAME.fullmatch(cell.strip()) for cell in first)
    if ending in (".csv", ".tsv"):  # the name says table, so it takes a time of day to say not
        return width == 1 and all(map(_TIMED_WORDS.search, lines))
    if all(map(_EVENT_FORMAT.search, lines[:2])) or _begin_as_entries(lines):
        return True
    if width == 1:
        words = median(len(line.split()) for line in lines)
        is_named = is_named and first == rows[0] and len(first[0].split()) < max(2, words / 2)
        is_entry = re.search(_CLOCK, lines[0]) and len(lines[0].split()) > 3  # a trace may follow
        return ending == ".log" or bool(is_entry) or (words > 2 and not is_named)
    if sum(row[0].count("[") > row[0].count("]") for row in rows) == len(rows):
        return True  # the delimiter is within brackets
    if is_named:
        return False
    begins_with_words = median(len(row[0].split()) for row in rows) > 3
    has_milliseconds = delimiter == "," and all(map(_MILLISECONDS.search, lines[:2]))
    ends_in_message = median(len(row[-1].split()) for row in rows) > 1
    is_timed = bool(re.search(_CLOCK, first[0]))
    is_ragged = widths.count(width) < len(rows) * (1 if is_timed else 3 / 4)
    return begins_with_words or has_milliseconds or is_ragged or (is_timed and ends_in_message)


def _begin_as_entries(lines: Sequence[str]) -> bool:
    """Whether words or JSON follow a time before any delimiter does, as in no table's cell."""
    entries = [bool(_ENTRY.match(line)) for line in lines if not line[0].isspace()]
    return any(entries[:1]) and 2 * sum(entries) > len(entries)


@dataclass(frozen=True)
class LinesLayout(Layout):
    @classmethod
    def of(cls, text: Text) -> "LinesLayout":
        return cls(text, ["line"], "\n", notes=[PLAIN_LINES("line", skip_rows=0), *text.notes])

    def read(self) -> Sheet:
        return self.sheet(pl.concat(self._entries()))

    def relation(self, connection: "DuckDBPyConnection") -> "DuckDBPyRelation":
        paths = []
        for at, entries in enumerate(self._entries()):
            paths.append(self.text.path.with_suffix(f".{at}.parquet"))
            entries.write_parquet(paths[-1], compression="lz4")
        return connection.read_parquet(list(map(duck.literal_path, paths)), hive_partitioning=False)

    def sheet(self, body: pl.DataFrame, *, has_head: bool = True, has_foot: bool = True) -> Sheet:  # noqa: ARG002
        lines = body.to_series().alias("")
        if padded := lines.str.contains(r"^\s").any() or lines.str.contains(r"\s$").any():
            lines = lines.str.strip_chars()
        notes = list(self.notes)
        if (is_blank := lines == "").any():
            lines = lines.filter(~is_blank)
            notes.append(EMPTY_ROWS())
        if joined := int(body["joined"].sum()):
            notes.append(CONTINUED(count=joined))
        source = Source(delimited=True, padded=padded, respelled=bool(joined))
        declared = {"line": Declared("text")}
        sheet = Sheet({"line": lines}, notes, True, declared=declared, sources={"line": source})
        if has_foot and not self._has_last_line_end():
            sheet.open_lines = tuple(lines.tail(1))
        return sheet

    def _has_last_line_end(self) -> bool:
        with self.text.path.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            return stream.read() == b"\n"

    def _entries(self) -> Iterator[pl.DataFrame]:
        """Each `line`, with the number of further lines that were `joined` to it."""
        with self.text.path.open("rb") as stream:
            held = pl.Series([], dtype=pl.String)
            while block := stream.read(_BLOCK) + stream.readline():
                lines = pl.concat([held, pl.read_lines(block).to_series().alias("")])
                continues = _continuations(lines)
                # The next block may go on with the last entry.
                end = _start_of_last(lines, continues) if stream.peek(1) else len(lines)
                yield _joined(lines[:end], continues[:end])
                held = lines[end:]


def _continuations(lines: pl.Series) -> pl.Series:
    """The indented lines. In a log with times, also the lines without one that adjoin them."""
    indented = lines.str.starts_with(" ") | lines.str.starts_with("\t")
    if not indented.any():
        return indented
    marks = pl.DataFrame({"indented": indented, "timed": lines.str.contains(_TIMED)})
    if marks["timed"].filter(indented).sum() > indented.sum() / 2 or indented.all():
        return indented & False  # these are entries, padded to a column
    if marks["timed"].sum() < (~indented).sum() / 4:
        return indented
    is_loose = pl.col("indented") | ~pl.col("timed")
    return marks.select(is_loose & pl.col("indented").any().over(is_loose.rle_id())).to_series()


def _start_of_last(lines: pl.Series, continues: pl.Series) -> int:
    """A trace begins with lines that are not indented, so the last few entries are held back."""
    starts = (~continues).arg_true().tail(100)
    timed = starts.filter(lines[starts].str.contains(_TIMED))
    return int((timed if len(timed) else starts).last() or 0)  # type: ignore[arg-type]


def _joined(lines: pl.Series, continues: pl.Series) -> pl.DataFrame:
    if not continues.any():
        return pl.DataFrame({"line": lines}).with_columns(joined=pl.lit(0, pl.UInt32))
    entries = pl.DataFrame({"line": lines, "entry": (~continues).cum_sum()})
    entries = entries.group_by("entry", maintain_order=True).agg("line")
    line = pl.col("line").list
    return entries.select(line.join("\n"), joined=line.len() - 1)
