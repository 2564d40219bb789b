"""Decides whether data stays outside memory, and types its columns as they would be in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.running import stage
from sapwood.base.table import Column, Table, kind_of, standardized
from sapwood.engines.duck import DuckEngine, Workspace, batches, explaining_errors
from sapwood.engines.engine import Engine
from sapwood.engines.spark import SparkEngine, first_row, flattened
from sapwood.read.duck import is_relation, without_intervals
from sapwood.read.files import as_path, folder_format, format_of, lay_out, require_applicable
from sapwood.read.folders import Partition, partitions
from sapwood.read.formats.archive import PACKED_ENDING
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.stray_rows import added_up
from sapwood.read.frames import is_path, is_spark, require_no_file_options
from sapwood.read.limits import check_width
from sapwood.read.reader import Reader
from sapwood.read.sheet import Sheet, cells_of, flat_sheet
from sapwood.read.spelling.decide import Conventions
from sapwood.read.spelling.survey import Survey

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
    row_numbers: Sequence[str] = ()  # the columns of a saved index


def must_stay_outside(data: Any) -> bool:
    if is_path(data) and (path := as_path(data)).is_dir():
        return folder_format(path)[0] != "json"
    return is_spark(data)


def belongs_outside(data: Any) -> bool:
    if must_stay_outside(data) or is_relation(data):
        return True
    if not is_path(data) or not (path := as_path(data)).is_file():
        return False
    kind = format_of(path)
    if kind == "parquet":
        try:
            rows = pl.scan_parquet(path, glob=False)
            return bool(
                rows.select(pl.len()).collect().item() * len(rows.collect_schema()) > BIG_CELLS
            )
        except (pl.exceptions.PolarsError, OSError):
            return False  # the reader in memory explains what is wrong
    packing = _USUAL_PACKING if PACKED_ENDING.search(path.name) else 1
    return kind == "delimited" and path.stat().st_size * packing > BIG_TEXT_BYTES


def open_outside(data: Any, options: Options, make_reader: MakeReader) -> Opened:
    if not is_path(data):
        require_no_file_options(options)
    if is_spark(data):
        head = flat_sheet(first_row(data))
        reader = make_reader(list(head.cells))
        columns = reader.convert(head, {}).columns
        engine = SparkEngine(flattened(data, columns))
        return Opened(engine, Typing(reader, columns), Conventions(), head.notes, head.row_numbers)
    workspace = Workspace()
    if is_relation(data):
        return _from_relation(*without_intervals(data), workspace, make_reader)
    path = as_path(data)
    kind, paths = folder_format(path) if path.is_dir() else (format_of(path), [path])
    require_applicable(options, kind, path.name)
    added = partitions(path, paths)
    if kind == "parquet":
        relation = workspace.read_partitioned(paths, added)
        schema = pl.scan_parquet(paths[0], glob=False).collect_schema()
        return _from_relation(relation, schema, workspace, make_reader)
    with stage("Reading"):
        layouts = [
            lay_out(file, options, workspace.path / f"{at}.text") for at, file in enumerate(paths)
        ]
    opened = _converted(lambda: _text_sheets(layouts, added, workspace), {}, workspace, make_reader)
    for layout in layouts:
        layout.text.path.unlink()
    return opened


def _text_sheets(
    layouts: Sequence[Layout], added: Sequence[Partition], workspace: Workspace
) -> Iterator[Sheet]:
    for layout, partition in zip(layouts, added, strict=True):
        if sorted(layout.header) != sorted(layouts[0].header):
            raise InputError(
                f"{layout.text.name} does not have the same columns as {layouts[0].text.name}."
            )
        with layout.explaining_errors():
            parts = batches(layout.relation(workspace.connection))
            for batch, following in pairwise(chain(parts, [None])):
                assert batch is not None
                sheet = layout.sheet(batch, has_foot=following is None)
                for name, value in partition.items():
                    cells = pl.repeat(value, sheet.height, dtype=pl.String, eager=True)
                    sheet.cells.setdefault(name, cells.alias(""))
                yield sheet


def _from_relation(
    relation: "DuckDBPyRelation",
    stored: Mapping[str, pl.DataType],
    workspace: Workspace,
    make_reader: MakeReader,
) -> Opened:
    """Leave the rows where they are, unless some column's text or nesting has to be converted.

    `stored` has the types that the relation does not show: zones, and durations that are integers.
    """
    zones = {name: getattr(dtype, "time_zone", None) for name, dtype in stored.items()}
    durations: dict[Any, Any] = {
        name: dtype for name, dtype in stored.items() if dtype == pl.Duration
    }

    def sheets() -> Iterator[Sheet]:
        return (flat_sheet(batch.cast(durations)) for batch in batches(relation))

    with explaining_errors():
        frame = pl.DataFrame(relation.limit(_HEAD_ROWS)).cast(durations)
    check_width(frame.width)
    head, notes = flat_sheet(frame), list[Note]()
    reader = make_reader(list(head.cells))
    spellings, conventions = reader.spellings(reader.surveys(head), head, notes)
    columns = _zoned(reader.convert(head, spellings).columns, zones)
    if any(dtype in (pl.Struct, pl.Duration) for dtype in frame.dtypes) or any(
        columns[name].kind != kind_of(standardized(cells).dtype)
        for name, cells in head.cells.items()
    ):
        with explaining_errors():
            return _converted(sheets, zones, workspace, make_reader)
    engine = DuckEngine(relation, workspace)
    return Opened(engine, Typing(reader, columns), conventions, notes, head.row_numbers)


def _converted(
    sheets: Callable[[], Iterator[Sheet]],
    zones: dict[str, str | None],
    workspace: Workspace,
    make_reader: MakeReader,
) -> Opened:
    """Survey every cell in one pass, and in another write typed Parquet to the scratch folder."""
    surveys: dict[str, Survey] = {}
    with stage("Finding column types"):
        first = next(sheets(), None)
        if first is None:
            raise InputError("The data has no rows.")
        reader, seen = make_reader(list(first.cells)), list[Note]()
        padding, row_numbers, sources = first.padding, set(first.row_numbers), dict(first.sources)
        for sheet in sheets():
            padding &= sheet.padding
            row_numbers &= {*sheet.row_numbers}
            sources |= {name: source for name, source in sheet.sources.items() if source.padded}
            seen += sheet.notes
            for name, found in reader.surveys(sheet).items():
                surveys[name] = surveys.get(name, Survey()) + found
    notes, first = added_up(seen), replace(first, sources=sources)
    spellings, conventions = reader.spellings(surveys, first, notes)
    with stage("Converting"):
        tables = (reader.convert(sheet.without(padding), spellings) for sheet in sheets())
        relation = workspace.store(pl.DataFrame(table.cells) for table in tables)
    columns = _zoned(reader.convert(first.without(padding), spellings).columns, zones)
    engine = DuckEngine(relation, workspace)
    return Opened(engine, Typing(reader, columns), conventions, notes, sorted(row_numbers))


def _zoned(columns: dict[str, Column], zones: dict[str, str | None]) -> dict[str, Column]:
    """DuckDB forgets the zone that a Parquet file gives a column."""
    return {
        name: replace(column, zone=zones.get(name) or column.zone)
        for name, column in columns.items()
    }
