"""Finds how a text file is laid out: as CSV or the like, as some tool's log, or as plain lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from sapwood.base.errors import InputError
from sapwood.base.words import counted
from sapwood.read.formats.decode import Text
from sapwood.read.formats.events import is_xml_events, with_an_event_on_each_line
from sapwood.read.formats.header import PREVIEW_ROWS, find_header
from sapwood.read.formats.influx import influx_delimiter, influx_layout
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.lines import LinesLayout, is_plain_log
from sapwood.read.formats.spaced import spaced_layout
from sapwood.read.formats.w3c import is_w3c, w3c_layout
from sapwood.read.formats.zeek import is_zeek, zeek_layout
from sapwood.read.limits import MOST_CELL_CHARACTERS

_DELIMITERS = "\t;|,"  # a comma is the likeliest to be inside a value, so it loses ties
_CELL_OF_LINES = re.compile(rf'(?<=[{_DELIMITERS}])"(?:[^"\n]|"")*+\n(?:[^"]|"")*+(?:"|\Z)')
_LONG_LINE = 100_000


def find_layout(text: Text, skip_rows: int | None) -> Layout:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    with text.path.open(encoding="utf-8", newline="\n") as stream:
        lines = list(islice(stream, PREVIEW_ROWS + (skip_rows or 0)))
    if is_w3c(lines):
        return w3c_layout(text)
    if is_zeek(lines):
        return zeek_layout(text, lines)
    if annotated_with := influx_delimiter(lines):
        text.require_decoded()
        return influx_layout(text, annotated_with)
    if skip_rows is None and is_xml_events(text):
        return LinesLayout.of(with_an_event_on_each_line(text))
    if spaced := spaced_layout(text, lines, skip_rows):
        return spaced
    # The lines within a quoted cell say nothing of the table, whichever its delimiter.
    unquoted = _CELL_OF_LINES.sub('""', "".join(lines[skip_rows:])).splitlines(keepends=True)
    delimiter = max(_DELIMITERS, key=lambda mark: _regularity(unquoted, mark))
    written = [line for line in lines if line.strip()]
    may_be_log = skip_rows is None and written
    if may_be_log and is_plain_log(written, _split(written, delimiter), delimiter, text.ending):
        return LinesLayout.of(text)
    text.require_decoded()
    rows = _split(lines, delimiter)
    header = find_header(rows, skip_rows)
    above = rows[: header.first_data_row]
    return Layout(text, header.names, delimiter, above, header.notes)


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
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
