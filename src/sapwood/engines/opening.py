"""Opens data as a population. Outside memory, its columns get the types that they would in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.running import Run, stage
from sapwood.base.table import Column, Table, kind_of, standardized
from sapwood.engines.duck import DuckEngine, Workspace, batches, explaining_errors
from sapwood.engines.in_sql import InEngine
from sapwood.engines.loading import Loaded
from sapwood.engines.memory import InMemory
from sapwood.engines.population import Population
from sapwood.engines.spark import SparkEngine, first_row, flattened
from sapwood.engines.sql_rows import Typing
from sapwood.read.duck import is_relation, without_intervals
from sapwood.read.files import as_path, folder_format, format_of, lay_out, require_applicable
from sapwood.read.folders import Partition, partitions
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.stray_rows import added_up
from sapwood.read.frames import is_path, is_spark, require_no_file_options
from sapwood.read.limits import check_width
from sapwood.read.missing import absent_code_notes
from sapwood.read.names import match_names
from sapwood.read.reader import Reader
from sapwood.read.sheet import Sheet, flat_sheet
from sapwood.read.spelling.assumptions import (
    MARK_OF_OTHERS,
    ORDER_OF_OTHERS,
    STRAY_TIMES,
    STRAY_WORDS,
)
from sapwood.read.spelling.decide import Conventions
from sapwood.read.spelling.survey import GAPS_IN_NUMBERS, Survey

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_HEAD_ROWS = 10_000

MakeReader = Callable[[Sequence[str]], Reader]


@dataclass(frozen=True)
class Opened:
    population: Population
    conventions: Conventions
    notes: list[Note]
    row_numbers: Sequence[str] = ()  # the columns of a saved index
    open_lines: Sequence[str] = ()  # the last lines of logs, where they may be cut short


def open_population(
    loaded: Loaded, options: Options, make_reader: MakeReader, *, expected_only: bool = False
) -> Opened:
    """With `expected_only`, a column that the reader takes as "lossless" may be left unread."""
    if loaded.stays_outside:
        return _open_outside(loaded.given, options, make_reader)
    sheet = loaded.sheet
    reader, notes = make_reader(list(sheet.cells)), list(sheet.notes)
    with stage("Reading"):
        if expected_only:
            table, conventions = _read_expected(reader, sheet, notes)
        else:
            table, conventions = reader.table(sheet, notes)
            notes += absent_code_notes(sheet, table, options)
    population = InMemory.of(_with_strays(table, sheet, notes), run=Run.of(options))
    return Opened(population, conventions, notes, sheet.row_numbers, sheet.open_lines)


def _with_strays(table: Table, sheet: Sheet, notes: Sequence[Note]) -> Table:
    """Keep what was written in the cells that are missing only because they could not be read."""
    columns = dict(table.columns)
    for name in (n.columns[0] for n in notes if n.template in (STRAY_WORDS, STRAY_TIMES)):
        written = sheet.cells[name].cast(pl.String)
        rows = (table.cells[name].is_null() & ~written.is_in(GAPS_IN_NUMBERS)).arg_true()
        strays = dict(zip(rows, written.gather(rows), strict=True))
        columns[name] = replace(columns[name], source=replace(columns[name].source, strays=strays))
    return replace(table, columns=columns)


def _read_expected(reader: Reader, sheet: Sheet, notes: list[Note]) -> tuple[Table, Conventions]:
    """Where their cells can be read two ways, the other columns count before the saved spelling."""
    names = {name for name in sheet.cells if reader.expected.get(name) != "lossless"}
    wanted = sheet.select(name for name in sheet.cells if name in names)
    surveys = reader.surveys(wanted)
    if any(map(_is_ambiguous, surveys.values())):
        surveys |= reader.surveys(sheet.without(names))
    spellings, conventions = reader.spellings(surveys, sheet, found := list[Note]())
    as_before = (MARK_OF_OTHERS, ORDER_OF_OTHERS) if conventions == reader.remembered else ()
    notes += (n for n in found if set(n.columns) <= names and n.template not in as_before)
    return reader.convert(wanted, spellings), conventions


def _is_ambiguous(found: Survey) -> bool:
    either_mark = bool(found.two_ways) and found.reads["."] == found.reads[","]
    return either_mark or found.reads["swappable"] > 0


def _open_outside(data: Any, options: Options, make_reader: MakeReader) -> Opened:
    seed = options["seed"]
    if not is_path(data):
        require_no_file_options(options)
    if is_spark(data):
        head = flat_sheet(first_row(data))
        reader = make_reader(list(head.cells))
        columns = reader.convert(head, {}).columns
        engine = SparkEngine(flattened(data, columns))
        return Opened(
            InEngine(engine, Typing(reader, columns), seed),
            Conventions(),
            head.notes,
            head.row_numbers,
        )
    workspace = Workspace()
    if is_relation(data):
        return _from_relation(*without_intervals(data), workspace, make_reader, seed)
    path = as_path(data)
    kind, paths = folder_format(path) if path.is_dir() else (format_of(path), [path])
    require_applicable(options, kind, path.name)
    added = partitions(path, paths)
    if kind == "parquet":
        relation = workspace.read_partitioned(paths, added)
        schema = pl.scan_parquet(paths[0], glob=False).collect_schema()
        return _from_relation(relation, schema, workspace, make_reader, seed)
    with stage("Reading"):
        layouts = [
            lay_out(file, options, workspace.path / f"{at}.text") for at, file in enumerate(paths)
        ]
    opened = _converted(
        lambda: _text_sheets(layouts, added, workspace), {}, workspace, make_reader, seed
    )
    for layout in layouts:
        layout.text.path.unlink()
    return opened


def _text_sheets(
    layouts: Sequence[Layout], added: Sequence[Partition], workspace: Workspace
) -> Iterator[Sheet]:
    for layout, partition in zip(layouts, added, strict=True):
        spelled = match_names(layout.header, layouts[0].header)
        if sorted(map(spelled.__getitem__, layout.header)) != sorted(layouts[0].header):
            raise InputError(
                f"{layout.text.name} does not have the same columns as {layouts[0].text.name}."
            )
        with layout.explaining_errors():
            for written in layout.sheets(batches(layout.relation(workspace.connection))):
                sheet = written.renamed(spelled)
                for name, value in partition.items():
                    cells = pl.repeat(value, sheet.height, dtype=pl.String, eager=True)
                    sheet.cells.setdefault(name, cells.alias(""))
                yield sheet


def _from_relation(
    relation: "DuckDBPyRelation",
    stored: Mapping[str, pl.DataType],
    workspace: Workspace,
    make_reader: MakeReader,
    seed: int,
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
            return _converted(sheets, zones, workspace, make_reader, seed)
    engine = DuckEngine(relation, workspace)
    return Opened(
        InEngine(engine, Typing(reader, columns), seed), conventions, notes, head.row_numbers
    )


def _converted(
    sheets: Callable[[], Iterator[Sheet]],
    zones: dict[str, str | None],
    workspace: Workspace,
    make_reader: MakeReader,
    seed: int,
) -> Opened:
    """Survey every cell in one pass, and in another write typed Parquet to the scratch folder."""
    surveys: dict[str, Survey] = {}
    open_lines: list[str] = []
    with stage("Finding column types"):
        first = next(sheets(), None)
        if first is None:
            raise InputError("The data has no rows.")
        reader, seen = make_reader(list(first.cells)), list[Note]()
        padding, row_numbers, sources = first.padding, set(first.row_numbers), dict(first.sources)
        for sheet in sheets():
            padding &= sheet.padding
            row_numbers &= {*sheet.row_numbers}
            sources |= {
                name: replace(source, padded_texts=None)  # those of one file are not all
                for name, source in sheet.sources.items()
                if source.padded or source.respelled
            }
            seen += sheet.notes
            open_lines += sheet.open_lines
            for name, found in reader.surveys(sheet).items():
                surveys[name] = surveys.get(name, Survey()) + found
    notes, first = added_up(seen), replace(first, sources=sources)
    spellings, conventions = reader.spellings(surveys, first, notes)
    with stage("Converting"):
        tables = (reader.convert(sheet.without(padding), spellings) for sheet in sheets())
        relation = workspace.store(pl.DataFrame(table.cells) for table in tables)
    columns = _zoned(reader.convert(first.without(padding), spellings).columns, zones)
    engine = DuckEngine(relation, workspace)
    rows = InEngine(engine, Typing(reader, columns), seed)
    return Opened(rows, conventions, notes, sorted(row_numbers), open_lines)


def _zoned(columns: dict[str, Column], zones: dict[str, str | None]) -> dict[str, Column]:
    """DuckDB forgets the zone that a Parquet file gives a column."""
    return {
        name: replace(column, zone=zones.get(name) or column.zone)
        for name, column in columns.items()
    }
