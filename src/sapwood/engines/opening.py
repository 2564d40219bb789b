"""Decides whether data stays outside memory, and types its columns as they would be in it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.running import stage
from sapwood.base.table import Column, Table
from sapwood.data.reader import Reader
from sapwood.data.spelling.decide import Conventions
from sapwood.data.spelling.survey import Survey
from sapwood.engines.duck import DuckEngine, Workspace, batches, explaining_errors
from sapwood.engines.engine import Engine
from sapwood.engines.spark import SparkEngine
from sapwood.export.dialects import DIALECTS
from sapwood.io.files import as_path, explaining_os_errors, flat_sheet, format_of, lay_out
from sapwood.io.formats.delimited import Layout
from sapwood.io.frames import is_path, is_spark
from sapwood.io.limits import check_width
from sapwood.io.sheet import Sheet, cells_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

BIG_CELLS = 50_000_000
BIG_TEXT_BYTES = 400 * 2**20
_USUAL_PACKING = 5
_HEAD_ROWS = 10_000

MakeReader = Callable[[Sequence[str]], Reader]


@dataclass(frozen=True)
class Typing:
    """Turns rows fetched from an engine into a table. It is small, so it can go to executors."""

    reader: Reader
    columns: dict[str, Column]

    def __call__(self, frame: pl.DataFrame) -> Table:
        codes = {name: column.missing for name, column in self.columns.items()}
        table = replace(self.reader, codes=codes).convert(Sheet(cells_of(frame)), {})
        return replace(table, columns=self.columns)


@dataclass(frozen=True)
class Opened:
    engine: Engine
    typing: Typing
    conventions: Conventions
    notes: list[Note]


def is_relation(data: object) -> bool:
    return type(data).__name__ == "DuckDBPyRelation"


def must_stay_outside(data: object) -> bool:
    return is_spark(data) or (is_path(data) and as_path(data).is_dir())  # type: ignore[arg-type]


def belongs_outside(data: Any) -> bool:
    if must_stay_outside(data) or is_relation(data):
        return True
    if not is_path(data) or not (path := as_path(data)).is_file():
        return False
    if format_of(path) == "parquet":
        try:
            rows = pl.scan_parquet(path, glob=False)
            return bool(
                rows.select(pl.len()).collect().item() * len(rows.collect_schema()) > BIG_CELLS
            )
        except (pl.exceptions.PolarsError, OSError):
            return False  # the reader in memory explains what is wrong
    packing = _USUAL_PACKING if path.suffix == ".gz" else 1
    return format_of(path) == "delimited" and path.stat().st_size * packing > BIG_TEXT_BYTES


def open_outside(data: Any, options: Options, make_reader: MakeReader) -> Opened:
    if is_spark(data):
        engine = SparkEngine(data)
        head = engine.select(", ".join(map(DIALECTS["spark"].name, engine.names)), "LIMIT 1")
        reader = make_reader(engine.names)
        return Opened(
            engine,
            Typing(reader, reader.convert(Sheet(cells_of(head)), {}).columns),
            Conventions(),
            [],
        )
    workspace = Workspace()
    if is_relation(data):
        return _from_relation(data, {}, workspace, make_reader)
    path = as_path(data)
    paths = _files_in(path) if path.is_dir() else [path]
    if format_of(paths[0]) == "parquet":
        relation = workspace.read_parquet(paths, partitioned=path.is_dir())
        schema = pl.scan_parquet(paths[0], glob=False).collect_schema()
        zones = {
            name: zone
            for name, dtype in schema.items()
            if (zone := getattr(dtype, "time_zone", None))
        }
        return _from_relation(relation, zones, workspace, make_reader)
    with stage("Reading"):
        layouts = [
            lay_out(file, options, workspace.path / f"{at}.text") for at, file in enumerate(paths)
        ]
    opened = _converted(lambda: _text_sheets(layouts, workspace), {}, workspace, make_reader)
    for layout in layouts:
        layout.path.unlink()
    return opened


def _files_in(folder: Path) -> list[Path]:
    """The data files in name order. A leading dot or underscore marks a writer's own files."""
    with explaining_os_errors(folder):
        paths = sorted(
            path
            for path in folder.rglob("*")
            if path.is_file()
            and not any(part[0] in "._" for part in path.relative_to(folder).parts)
        )
    formats = {format_of(path) for path in paths}
    if formats not in ({"parquet"}, {"delimited"}):
        raise InputError(
            f"{folder} is a folder, so it must hold Parquet files only, or CSV files only."
        )
    return paths


def _text_sheets(layouts: Sequence[Layout], workspace: Workspace) -> Iterator[Sheet]:
    for layout in layouts:
        if sorted(layout.header) != sorted(layouts[0].header):
            raise InputError(f"{layout.name} does not have the same columns as {layouts[0].name}.")
        with layout.explaining_errors():
            for batch in batches(layout.relation(workspace.connection)):
                yield layout.sheet(batch, whole=False)


def _from_relation(
    relation: "DuckDBPyRelation",
    zones: dict[str, str],
    workspace: Workspace,
    make_reader: MakeReader,
) -> Opened:
    """Leave the rows where they are, unless some column's text or nesting has to be converted."""
    with explaining_errors():
        frame = pl.DataFrame(relation.limit(_HEAD_ROWS))
    check_width(frame.width)
    head, notes = flat_sheet(frame), list[Note]()
    reader = make_reader(list(head.cells))
    spellings, conventions = reader.spellings(reader.surveys(head), head, notes)
    retyped = any(spelling.dtype != pl.String for spelling in spellings.values())
    if retyped or any(dtype in (pl.Struct, pl.Duration) for dtype in frame.dtypes):
        with explaining_errors():
            return _converted(
                lambda: map(flat_sheet, batches(relation)), zones, workspace, make_reader
            )
    columns = _zoned(reader.convert(head, spellings).columns, zones)
    return Opened(DuckEngine(relation, workspace), Typing(reader, columns), conventions, notes)


def _converted(
    sheets: Callable[[], Iterator[Sheet]],
    zones: dict[str, str],
    workspace: Workspace,
    make_reader: MakeReader,
) -> Opened:
    """Survey every cell in one pass, and in another write typed Parquet to the scratch folder."""
    surveys: dict[str, Survey] = {}
    with stage("Finding column types"):
        first = next(sheets(), None)
        if first is None:
            raise InputError("The data has no rows.")
        reader, seen = make_reader(list(first.cells)), dict[Note, None]()
        padding = first.padding
        for sheet in sheets():
            padding &= sheet.padding
            seen.update(dict.fromkeys(sheet.notes))
            for name, found in reader.surveys(sheet).items():
                surveys[name] = surveys.get(name, Survey()) + found
    notes = list(seen)
    spellings, conventions = reader.spellings(surveys, first, notes)
    with stage("Converting"):
        tables = (reader.convert(sheet.without(padding), spellings) for sheet in sheets())
        relation = workspace.store(pl.DataFrame(table.cells) for table in tables)
    columns = _zoned(reader.convert(first.without(padding), spellings).columns, zones)
    return Opened(DuckEngine(relation, workspace), Typing(reader, columns), conventions, notes)


def _zoned(columns: dict[str, Column], zones: dict[str, str]) -> dict[str, Column]:
    """DuckDB forgets the zone that a Parquet file gives a column."""
    return {
        name: replace(column, zone=zones.get(name, column.zone)) for name, column in columns.items()
    }
