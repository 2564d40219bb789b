"""Formats that no CSV reader takes as they are get written again as CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sapwood.base.errors import InputError
from sapwood.read.formats.decode import Text
from sapwood.read.formats.layout import Layout

_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


class Row(NamedTuple):
    line: int
    names: tuple[str, ...]  # of the header that the row is under
    cells: Sequence[str]


def split_at_spaces(line: str) -> list[str]:
    """A cell with spaces in it is in double quotes."""
    if '"' not in line:
        return line.split()
    return [bare or quoted.replace('""', '"') for quoted, bare in _WORD.findall(line)]


def numbered_lines(text: Text) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without their ends."""
    with text.path.open(encoding="utf-8", newline="\n") as stream:
        yield from ((at, line.rstrip("\n")) for at, line in enumerate(stream, 1) if line.strip())


def rewritten(text: Text, header: list[str], rows: Iterable[Row]) -> Layout:
    """A row lacks the columns of the `header` that its own header does not name."""
    target, names = text.path.with_suffix(".rows"), tuple(header)
    with target.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        for row in rows:
            if len(row.cells) != len(row.names):
                raise InputError(
                    f"{text.name}, line {row.line:,}: the row has {len(row.cells)} fields, and its "
                    f"header {len(row.names)}. The file is ragged or cut short."
                )
            if row.names == names:
                writer.writerow(row.cells)
            else:
                writer.writerow(map(dict(zip(row.names, row.cells, strict=True)).get, names))
    target.replace(text.path)
    return Layout(text, header, ",", has_strays=False)
