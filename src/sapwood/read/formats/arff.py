"""ARFF, Weka's format. Neither SciPy's reader nor liac-arff takes all that it specifies."""

import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.source import Source
from sapwood.base.words import shorten
from sapwood.read.limits import MOST_SPARSE_CELLS, check_width
from sapwood.read.sheet import Declared, Sheet, name_columns
from sapwood.read.spelling.times import read_pattern

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"{_QUOTED}|[{{}}]|%.*|[^\s,{{}}%]+")
_BETWEEN_COMMAS = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|$)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
# Java's SimpleDateFormat, the longer runs of a letter first.
_DATE_PARTS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM?": "%m",
    "dd?": "%d",
    "DD?D?": "%j",
    "HH?": "%H",
    "hh?": "%I",
    "mm?": "%M",
    "ss?": "%S",
    "SSS": "%3f",
    "a": "%p",
    "EEEE": "%A",
    "EE?E?": "%a",
    "[XZ]+": "%#z",
    "z+": "%Z",
}
_DATE_PART = re.compile("|".join(f"({part})" for part in _DATE_PARTS) + "|'([^']*)'")

WEIGHTS = NoteTemplate(
    Severity.INFO, "The rows' weights are in the column {columns}.", topic="weights"
)


class _Attribute(NamedTuple):
    name: str
    kind: str  # "number", "category", "text" or "date"
    zero: str | None = None  # the value where a sparse row leaves it out
    date_format: str | None = None


def read_arff(path: Path, name: str) -> Sheet:
    attributes: list[_Attribute] = []
    rows, weights, in_data = [], [], False
    lines = path.read_text("utf-8").split("\n")
    for number, line in enumerate(lines, 1):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        where = f"{name}, line {number:,}"
        if tokens and in_data:
            is_weighted = len(tokens) > 3 and tokens[-3::2] == ["{", "}"]
            weights.append(tokens[-2] if is_weighted else None)
            rows.append(_row(tokens[:-3] if is_weighted else tokens, line, attributes, where))
        elif tokens and tokens[0].lower() == "@attribute":
            attributes.append(_attribute(tokens[1:], where))
        elif tokens:
            in_data = tokens[0].lower() == "@data"
            _check_size(name, len(attributes), lines[number:] if in_data else [])
    if not attributes or not in_data:
        raise InputError(f"{name} is not ARFF: it needs @attribute lines and then @data.")
    columns = [list(cells) for cells in zip(*rows, strict=True)] or [[] for _ in attributes]
    if has_weights := any(weights):
        attributes.append(_Attribute("weight", "number"))
        columns.append([weight or "1" for weight in weights])
    return _sheet(attributes, columns, has_weights=has_weights)


def _check_size(name: str, columns: int, lines: list[str]) -> None:
    """A sparse row takes a few bytes, and is written out in full."""
    check_width(columns)
    cells = columns * sum(line.lstrip().startswith("{") for line in lines)
    if cells > MOST_SPARSE_CELLS:
        raise InputError(
            f"The sparse rows of {name} have {cells:,} cells; the limit is {MOST_SPARSE_CELLS:,}, "
            "as they are made dense. Keep fewer rows or attributes."
        )


def _attribute(tokens: list[str], where: str) -> _Attribute:
    if len(tokens) < 2:
        raise InputError(f"{where}: an attribute needs a name and a type.")
    name, kind, more = _unquoted(tokens[0]).strip(), tokens[1].lower(), tokens[2:]
    if kind == "{":
        return _Attribute(name, "category", _unquoted(more[0]) if more else None)
    if kind == "date":
        return _Attribute(name, "date", date_format=" ".join(map(_unquoted, more)) or None)
    if kind.startswith(_NUMERIC):  # a range may follow
        return _Attribute(name, "number", "0")
    if kind == "string":
        return _Attribute(name, "text")
    raise InputError(f"{where}: {name!r} is of the type {shorten(kind)!r}, which is not read.")


def _row(
    tokens: list[str], line: str, attributes: list[_Attribute], where: str
) -> list[str | None]:
    if tokens[0] == "{" and tokens[-1] == "}":
        cells, places, values = [a.zero for a in attributes], tokens[1:-1:2], tokens[2:-1:2]
        if len(tokens) % 2 or not all(p.isdecimal() and int(p) < len(cells) for p in places):
            raise InputError(f"{where}: a sparse row needs an attribute's index before each value.")
        for place, value in zip(places, values, strict=True):
            cells[int(place)] = _value(value)
        return cells
    if len(tokens) != len(attributes):
        # Some programs leave values unquoted that have spaces in them, or that are empty.
        loose = _BETWEEN_COMMAS.findall(line)[: len(attributes) + 1]
        if loose[len(attributes) :] not in ([""], []) or line.count(",") < len(attributes) - 1:
            raise InputError(
                f"{where}: the row has {len(tokens)} values for {len(attributes)} attributes."
            )
        tokens = loose[: len(attributes)]
    return list(map(_value, tokens))


def _value(token: str) -> str | None:
    return None if token in ("?", "") else _unquoted(token)


def _unquoted(token: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1]
        if len(code) == 1:
            return _CONTROLS.get(code, code)
        return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))

    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    text = _ESCAPE.sub(character, token[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Java's pairs


def _sheet(
    attributes: list[_Attribute], columns: list[list[str | None]], *, has_weights: bool
) -> Sheet:
    notes: list[Note] = []
    names = name_columns((attribute.name for attribute in attributes), notes)
    cells, declared, sources = {}, {}, {}
    for name, attribute, column in zip(names, attributes, columns, strict=True):
        cells[name] = pl.Series("", column, pl.String)
        sources[name] = Source(delimited=True, respelled=bool(attribute.date_format))
        if attribute.date_format:
            cells[name] = _dates(name, cells[name], attribute.date_format)
        elif attribute.kind != "date":
            declared[name] = Declared(attribute.kind)
    weights = names[-1] if has_weights else None
    notes += [WEIGHTS(weights)] if weights else []
    return Sheet(cells, notes, all_text=True, declared=declared, sources=sources, weights=weights)


def _dates(name: str, text: pl.Series, java_format: str) -> pl.Series:
    directives = list(_DATE_PARTS.values())

    def directive(found: re.Match[str]) -> str:
        at = (found.lastindex or 1) - 1
        return directives[at] if at < len(directives) else found[0][1:-1] or "'"

    dates = read_pattern(text, _DATE_PART.sub(directive, java_format))
    if len(unread := text.filter(dates.is_null()).drop_nulls()):
        raise InputError(
            f"{name!r} is declared as dates like {java_format!r}, but has {shorten(unread[0])!r}."
        )
    return dates
