"""Finds how a text file is laid out: as CSV or the like, as a Zeek log, or as plain lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from statistics import median

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteKind, Severity
from sapwood.base.words import counted
from sapwood.read.formats.decode import Text
from sapwood.read.formats.header import PREVIEW_ROWS, find_header
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.zeek import is_zeek, zeek_layout
from sapwood.read.limits import MOST_CELL_CHARACTERS
from sapwood.read.sheet import Declared

_DELIMITERS = "\t;|,"  # a comma is the likeliest to be inside a value, so it loses ties
_NO_DELIMITER = "\0"  # which no text has
_LONG_LINE = 100_000
_NAME = re.compile(r"(?!.*\d:\d\d)\S*( \S+){0,3}")  # a few words, and no time of day
_TIMED_WORDS = re.compile(r"\d:\d\d:\d\d\S*( \S+){3}")
_MILLISECONDS = re.compile(r"\d:\d\d:\d\d,\d{3}\]?\s")

PLAIN_LINES = NoteKind(
    Severity.INFO,
    "Each line is read as text, in the column 'line'. If the file is a table with a header, set "
    "{--skip_rows}.",
)


def find_layout(text: Text, skip_rows: int | None) -> Layout:
    with text.path.open(encoding="utf-8", newline="\n") as stream:
        lines = list(islice(stream, PREVIEW_ROWS + (skip_rows or 0)))
    if is_zeek(lines):
        return zeek_layout(text, lines)
    delimiter = max(_DELIMITERS, key=lambda mark: _regularity(lines[skip_rows:], mark))
    if skip_rows is None and _is_plain_log(lines, delimiter, text.ending):
        notes, declared = [PLAIN_LINES(skip_rows=0)], {"line": Declared("text")}
        return Layout(text, ["line"], _NO_DELIMITER, notes=notes, quote="", declared=declared)
    rows = _split(lines, delimiter)
    header = find_header(rows, skip_rows)
    above = rows[: header.first_data_row]
    return Layout(text, header.names, delimiter, above, header.notes)


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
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
    split = _split([line[:_LONG_LINE] for line in lines], delimiter)
    widths = Counter(len(row) for row in split if row)
    width, rows = widths.most_common(1)[0]
    if max(map(len, lines)) > _LONG_LINE:  # cut lines have no common width
        return sum(line.count(delimiter) for line in lines), False
    return (rows if width > 1 else 0), False


def _is_plain_log(lines: Sequence[str], delimiter: str, ending: str) -> bool:
    """Lines of words, in which a delimiter is only punctuation and which no header names."""
    lines = [line for line in lines if line.strip()]
    if not lines:
        return False
    rows = _split(lines, delimiter)
    width, regular = Counter(map(len, rows)).most_common(1)[0]
    first = next(row for row in rows if len(row) == width)
    is_named = all(_NAME.fullmatch(cell.strip()) for cell in first)
    if ending in (".csv", ".tsv"):  # the name says table, so it takes a time of day to say not
        return width == 1 and all(map(_TIMED_WORDS.search, lines))
    if width == 1:
        words = median(len(line.split()) for line in lines)
        is_named = is_named and first == rows[0] and len(first[0].split()) < max(2, words / 2)
        return ending == ".log" or (words > 2 and not is_named)
    if is_named:
        return False
    begins_with_words = median(len(row[0].split()) for row in rows) > 3
    has_milliseconds = delimiter == "," and all(map(_MILLISECONDS.search, lines[:2]))
    return begins_with_words or has_milliseconds or regular < len(rows) * 3 / 4
