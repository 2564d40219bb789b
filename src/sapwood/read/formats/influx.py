"""InfluxDB's annotated CSV: several tables in a row, each under its annotations and its header."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteTemplate, Severity
from sapwood.read.formats.decode import Text
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.rewriting import Row, rewritten
from sapwood.read.sheet import Declared

_ANNOTATION = re.compile(r"#(group|datatype|default)(?: (.+))?")
_START = re.compile(r'"?#(?:group|datatype|default)(?: \S+?)?"?(?P<delimiter>[,;\t])')
_MOST_TITLES = 10
_BOOKKEEPING = ("", "result", "table")  # the first columns of a query's answer
_KINDS = {"string": "category", "tag": "category", "boolean": "boolean"} | dict.fromkeys(
    ("double", "long", "unsignedLong"), "number"
)

ANNOTATIONS = NoteTemplate(
    Severity.INFO,
    "Skipped InfluxDB's annotations, and its columns for the result and the table.",
    topic="annotations",
)


def influx_delimiter(lines: Sequence[str]) -> str | None:
    """None unless the file has such annotations at its start."""
    starts = filter(None, map(_START.match, lines[:_MOST_TITLES]))
    return next((found["delimiter"] for found in starts), None)


def influx_layout(text: Text, delimiter: str) -> Layout:
    """The tables may have different columns. A type counts where they all agree on it."""
    kinds: dict[str, set[str | None]] = defaultdict(set)
    for names, types in dict.fromkeys((row.names, types) for row, types in _rows(text, delimiter)):
        for name, datatype in zip(names, types or [""] * len(names), strict=False):
            kinds[name].add(_KINDS.get(datatype.partition(":")[0]))
    if not kinds:
        raise InputError(f"{text.name} has a header and no rows.")
    header = list(kinds)
    is_answer = tuple(header[: len(_BOOKKEEPING)]) == _BOOKKEEPING
    header = header[len(_BOOKKEEPING) * is_answer :]
    agreed = {name: held.pop() for name, held in kinds.items() if len(held) == 1}
    declared = {name: Declared(kind) for name, kind in agreed.items() if kind}
    layout = rewritten(text, header, (row for row, _ in _rows(text, delimiter)))
    return replace(layout, declared=declared, notes=[ANNOTATIONS()] * is_answer)


def _rows(text: Text, delimiter: str) -> Iterator[tuple[Row, tuple[str, ...]]]:
    """Each row with its defaults filled in, and its table's types."""
    names: tuple[str, ...] = ()
    says: dict[str, tuple[str, ...]] = {}
    with text.path.open(encoding="utf-8", newline="") as stream:
        for cells in (reader := csv.reader(stream, delimiter=delimiter, skipinitialspace=True)):
            if not any(cells) or tuple(cells) == names:
                continue
            if found := _ANNOTATION.fullmatch(cells[0]):
                says, names = {} if names else says, ()
                says[found[1]] = (found[2] or "", *cells[1:])
            elif not names:
                names = tuple(cells) if says else ()  # a title may come before the annotations
            else:
                defaults = says.get("default", ())
                cells[: len(defaults)] = (c or d for c, d in zip(cells, defaults, strict=False))
                yield Row(reader.line_num, names, cells), says.get("datatype", ())
