"""ARFF, Weka's format. SciPy's reader takes neither string attributes nor non-ASCII values."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from sapwood.base.errors import InputError
from sapwood.read.formats.grid import text_sheet
from sapwood.read.sheet import Declared, Sheet

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|(\S+))\s*(\{|\w+)""", re.IGNORECASE)
_OPENING_QUOTE = re.compile(r"""(?:^|,)\s*(['"])""")


def read_arff(path: Path, name: str) -> Sheet:
    header: list[str] = []
    nominal: set[str] = set()
    rows: list[list[str | None]] = []
    in_data = False
    for number, line in enumerate(map(str.strip, path.read_text("utf-8").split("\n")), 1):
        if not line or line.startswith("%"):
            continue
        if in_data:
            rows.append(_row(line, len(header), f"{name}, line {number:,}"))
        elif found := _ATTRIBUTE.match(line):
            header.append((found[1] or found[2] or found[3] or "").strip())
            nominal.update(header[-1:] if found[4].lower() in ("{", "string") else ())
        else:
            in_data = line.lower().startswith("@data")
    if not header or not in_data:
        raise InputError(f"{name} is not ARFF: it needs @attribute lines and then @data.")
    body = pl.DataFrame(rows, {f"c{i}": pl.String for i in range(len(header))}, orient="row")
    return replace(
        text_sheet(header, body, []), declared=dict.fromkeys(nominal, Declared("category"))
    )


def _row(line: str, width: int, where: str) -> list[str | None]:
    if line.startswith("{"):
        raise InputError(f"{where}: sparse ARFF is not read. Save the data as dense ARFF or CSV.")
    quote = found[1] if (found := _OPENING_QUOTE.search(line)) else "'"
    try:
        cells = next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{where}: {error}.") from error
    if len(cells) != width:
        raise InputError(f"{where}: the row has {len(cells)} values for {width} attributes.")
    return [None if cell.strip() == "?" else cell for cell in cells]
