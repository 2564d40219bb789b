"""JSON: an object on each line, an array of objects, or such an array under a key."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.source import Source
from sapwood.base.table import kind_of, standardized
from sapwood.base.words import listing
from sapwood.read.formats.decode import Text
from sapwood.read.limits import MOST_JSON_BYTES, MOST_JSON_DEPTH, check_width
from sapwood.read.objects import objects_to_series
from sapwood.read.sheet import Keys, Sheet, flat_sheet, name_columns, nested_sheet

LINE_ENDINGS = (".jsonl", ".ndjson")
_KEYS_KEPT_IN_ORDER = 32
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
# The key of the names and that of the cells, and the keys under which such pairs may stand.
_GRID_KEYS = [
    *product(("fields", "columns", "header", "headers", "meta"), ("rows", "values", "data")),
    ("fields", "columns"),
]
_GRID_HOLDERS, _GRID_DEPTH = ("tables", "results", "result", "series", "data"), 2

UNDER_A_KEY = NoteTemplate(
    Severity.INFO, "The rows are the objects listed under {key!r}.", topic="under a key"
)
SHAPE_VARIES = NoteTemplate(
    Severity.INFO,
    "The shape of {columns} varies between rows. An object's keys become columns of their own, and "
    "a lone value among lists a list of one.",
    topic="shape varies",
)


def read_json(texts: Sequence[Text], partitions: Sequence[Mapping[str, Any]] = ({},)) -> Sheet:
    """`partitions` has the columns that each file's place in its folder adds."""
    for text in texts:
        text.require_decoded()
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        if not partitions[0] and (sheet := _regular_lines(texts)):
            return replace(sheet, sparse=True)
    notes: list[Note] = []
    records = (
        {**added, **record} if added else record
        for text, added in zip(texts, partitions, strict=True)
        for record in _records(text, notes)
    )
    return replace(_gathered(records, notes), sparse=True)


def _regular_lines(texts: Sequence[Text]) -> Sheet | None:
    """The usual case, which Polars reads many times faster: each key keeps to one shape."""
    frames = []
    for text in texts:
        lines = pl.read_lines(text.path, glob=False).to_series()
        brackets: Any = lines.str.count_matches(r"[\[{]").max()
        if len(lines) < 2 or brackets > MOST_JSON_DEPTH:  # deep nesting would crash Polars
            return None
        del lines
        schema = pl.scan_ndjson(text.path, infer_schema_length=None).collect_schema()
        check_width(len(flat_sheet(schema.to_frame()).cells))
        frames.append(pl.read_ndjson(text.path, schema=schema))
    sheet = flat_sheet(pl.concat(frames, how="diagonal").rechunk())
    # Polars writes an object or a list out as text where the key also has a string.
    strings = (cells for cells in sheet.cells.values() if cells.dtype == pl.String)
    mixed = any(cells.str.contains(r'^(\{".*\}|\{\}|\[.*\])$').any() for cells in strings)
    nested = any(kind_of(standardized(cells).dtype) == "other" for cells in sheet.cells.values())
    return None if mixed or nested else _in_steady_order(sheet)


def _in_steady_order(sheet: Sheet) -> Sheet:
    """Polars shuffles the keys of a wide object anew in each run. These go by their first rows."""
    if len(sheet.cells) <= _KEYS_KEPT_IN_ORDER:
        return sheet
    firsts = {name: cells.is_not_null().arg_max() for name, cells in sheet.cells.items()}
    return sheet.select(sorted(firsts, key=lambda name: (firsts[name], name)))


def _records(text: Text, notes: list[Note]) -> Iterator[dict[str, Any]]:
    for value, is_whole_file in _values(text):
        rows = _rows_of(value, is_whole_file, text, notes) if isinstance(value, dict) else value
        if not isinstance(rows, list) or not _are_objects(rows):
            raise InputError(f"{text.name} is JSON, but its rows are not objects with named keys.")
        yield from rows


def _values(text: Text) -> Iterator[tuple[Any, bool]]:
    """Each value at the top, and whether it is a document by itself."""
    if text.path.stat().st_size > MOST_JSON_BYTES:
        raise InputError(
            f"{text.name} is over the limit of {MOST_JSON_BYTES >> 30} GB for JSON other than "
            "lines of one shape. Split it into a folder of files."
        )
    source, decoder, count = text.path.read_text("utf-8"), json.JSONDecoder(strict=False), 0
    at = _past_gap(source, 0)
    while at < len(source):
        try:
            value, at = decoder.raw_decode(source, at)
        except json.JSONDecodeError as error:
            ends = error.pos >= len(source.rstrip()) or error.msg.startswith("Unterminated")
            fault = "the last value is cut short" if ends else f"not JSON ({error.msg})"
            where = f"line {error.lineno:,}, column {error.colno:,}"
            raise InputError(f"{text.name}, {where}: {fault}.") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{text.name} nests too deeply, or has an endless number.") from error
        at, count = _past_gap(source, at), count + 1
        yield value, count == 1 and at == len(source) and text.ending not in LINE_ENDINGS


def _past_gap(source: str, at: int) -> int:
    return gap.end() if (gap := _BETWEEN_VALUES.match(source, at)) else at


def _rows_of(value: dict[str, Any], is_whole_file: bool, text: Text, notes: list[Note]) -> Any:
    """An object is one row, unless it only wraps the rows."""
    if grids := list(_grids(value, depth=_GRID_DEPTH if is_whole_file else 0)):
        return [row for grid in grids for row in grid]
    if not is_whole_file and len(value) > 1:
        return [value]
    if is_whole_file and (rows := _from_columns(value)):
        return rows
    lists = {".".join(keys): held for keys, held in _leaves(value) if isinstance(held, list)}
    tables = [key for key, held in lists.items() if held and _are_objects(held)]
    if not tables:
        return [] if list(value.values()) == [[]] else [value]
    tables = [key for key in tables if key != "schema.fields"]  # as pandas describes its columns
    if "results" in tables and set(tables) <= {"results", "fields", "messages"}:  # and Splunk
        tables = ["results"]
    if len(tables) != 1:
        raise InputError(
            f"{text.name} lists objects under {listing(map(repr, tables), joint='and under')}. "
            "Save the one that holds the rows as a file of its own."
        )
    if (note := UNDER_A_KEY(key=tables[0])) not in notes:
        notes.append(note)
    return lists[tables[0]]


def _grids(value: dict[str, Any], depth: int) -> Iterator[list[dict[str, Any]]]:
    """The tables whose names are listed once, beside lists of cells, as query APIs answer."""
    for names_key, cells_key in _GRID_KEYS:
        header, lists = value.get(names_key), value.get(cells_key)
        if not (isinstance(header, list) and isinstance(lists, list) and header):
            continue
        if not all(isinstance(cells, list) for cells in lists):
            continue
        names = name_columns(map(_name_of, header), [])
        is_by_column = cells_key == "columns" and len(set(map(len, lists))) == 1
        rows = list(zip(*lists, strict=True)) if is_by_column else lists
        if all(len(row) == len(names) for row in rows):
            tags = tags if isinstance(tags := value.get("tags"), dict) else {}  # of InfluxQL
            yield [tags | dict(zip(names, row, strict=True)) for row in rows]
            return
    for key in _GRID_HOLDERS if depth else ():
        held = value.get(key)
        for inner in held if isinstance(held, list) else [held]:
            if isinstance(inner, dict):
                yield from _grids(inner, depth - 1)


def _name_of(column: Any) -> Any:
    return column.get("name", column.get("text")) if isinstance(column, dict) else column


def _from_columns(value: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of a table that was written by column, or in another of pandas' orientations."""
    parts = list(value.values())
    if parts and _are_objects(parts):
        if all(map(str.isdecimal, value)):
            return parts
        rows = dict.fromkeys(row for column in parts for row in column)
        numbered = all(map(str.isdecimal, rows))
        return [{name: value[name].get(row) for name in value} for row in rows if numbered]
    if len(parts) < 2 or not all(isinstance(part, list) and part for part in parts):
        return []
    if len(set(map(len, parts))) > 1 or any(map(_are_objects, parts)):
        return []
    return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]


def _are_objects(values: Iterable[Any]) -> bool:
    return all(isinstance(value, dict) for value in values)


def _leaves(value: dict[str, Any], above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    if len(above) > MOST_JSON_DEPTH:
        raise InputError(f"The JSON nests deeper than the limit of {MOST_JSON_DEPTH} levels.")
    for key, held in value.items():
        if isinstance(held, dict):
            yield from _leaves(held, (*above, key))
        else:
            yield (*above, key), held


def _gathered(records: Iterable[dict[str, Any]], notes: list[Note]) -> Sheet:
    filled: dict[Keys, dict[int, Any]] = defaultdict(dict)
    height = 0
    for height, record in enumerate(records, 1):
        for keys, held in _leaves(record):
            filled[keys][height - 1] = held
        check_width(len(filled))
    filled = {keys: _with_bytes_as_text(cells) for keys, cells in filled.items()}
    objects = {keys[:depth] for keys in filled for depth in range(1, len(keys))}
    columns, varying = [], []
    for keys, cells in filled.items():
        are_lists = {isinstance(held, list) for held in cells.values() if held is not None}
        if len(are_lists) + (keys in objects) > 1:
            varying.append(".".join(keys))
        if are_lists or keys not in objects:
            columns.append((keys, _sparse_column(cells, height)))
    sheet = nested_sheet(columns, notes + [SHAPE_VARIES(name) for name in varying])
    named = zip(sheet.cells, columns, strict=True)
    sheet.sources = dict(sheet.sources) | {
        name: replace(sheet.sources.get(name, Source()), objects=True)
        for name, (keys, _) in named
        if all(isinstance(held, list | None) for held in filled[keys].values())
        and sheet.cells[name].dtype == pl.String
    }
    return sheet


def _with_bytes_as_text(cells: dict[int, Any]) -> dict[int, Any]:
    """journald writes a text that has a control character or a stray byte as a list of bytes."""
    lists = {row: held for row, held in cells.items() if isinstance(held, list)}
    if not lists or not any(isinstance(held, str) for held in cells.values()):
        return cells
    try:
        return cells | {
            row: bytes(held).decode(errors="backslashreplace") for row, held in lists.items()
        }
    except (TypeError, ValueError):
        return cells


def _sparse_column(cells: dict[int, Any], height: int) -> pl.Series:
    """Only the cells that are there are converted, since most keys are in few rows."""
    places = pl.repeat(None, height, dtype=pl.UInt32, eager=True)
    return _column(list(cells.values())).gather(places.scatter(list(cells), range(len(cells))))


def _column(cells: list[Any]) -> pl.Series:
    """Objects inside lists stay as JSON text, in which a rule can still look for words."""
    items = (item for cell in cells if isinstance(cell, list) for item in cell)
    kinds = set(map(type, cells)) - {type(None)}
    if any(isinstance(item, dict | list) for item in items) or (bool in kinds and len(kinds) > 1):
        cells = [
            cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
            for cell in cells
        ]
    try:
        return objects_to_series(cells)
    except UnicodeError as error:
        raise InputError("The JSON has half of a surrogate pair, which is no text.") from error
