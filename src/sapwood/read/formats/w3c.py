"""W3C's extended log format, whose `#Fields:` lines name the columns: IIS, CloudFront, proxies."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from sapwood.read.formats.decode import Text
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.rewriting import Row, numbered_lines, rewritten, split_at_spaces
from sapwood.read.sheet import name_columns

_FIELDS = re.compile(r"\ufeff?#\s?Fields:", re.IGNORECASE)
_DIRECTIVE = ("#", "\ufeff#")  # joined files bring their byte-order marks along


def is_w3c(lines: Sequence[str]) -> bool:
    return any(map(_FIELDS.match, takewhile(lambda line: line[0] in "#\n", lines)))


def w3c_layout(text: Text) -> Layout:
    """A server writes the directives again when it restarts, and may then log other fields."""
    headers = [_names(line) for _, line in numbered_lines(text) if _FIELDS.match(line)]
    header = list(dict.fromkeys(name for names in headers for name in names))
    by_case = {name.lower(): name for name in header}
    dated = (by_case["date"], by_case["time"]) if {"date", "time"} <= by_case.keys() else None
    layout = rewritten(text, header, _rows(text))
    return replace(layout, unset="-", date_and_time=dated, notes=text.notes)


def _names(line: str) -> tuple[str, ...]:
    return tuple(name_columns(re.findall(r"[^\s,]+", line.partition(":")[2]), []))


def _rows(text: Text) -> Iterator[Row]:
    names: tuple[str, ...] = ()
    has_commas = False  # as Exchange writes
    for number, line in numbered_lines(text):
        if not line.startswith(_DIRECTIVE):
            if has_commas:
                yield Row(number, names, next(csv.reader([line])))
            elif line.count("\t") == len(names) - 1:
                yield Row(number, names, line.split("\t"))
            else:
                yield Row(number, names, split_at_spaces(line))
        elif _FIELDS.match(line):
            names, has_commas = _names(line), "," in line
