"""From a path to a sheet, by whichever format the file has."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.options import Options
from sapwood.base.output import PathLike, scratch_folder
from sapwood.base.words import option
from sapwood.io.formats.arff import read_arff
from sapwood.io.formats.delimited import Layout, find_layout, read_rows
from sapwood.io.formats.unpack import unpack_text
from sapwood.io.formats.workbook import read_workbook
from sapwood.io.sheet import Sheet, cells_of

STDIN = "-"
_SUFFIXES = {
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xls"),
    "json": (".jsonl", ".ndjson", ".json"),
    "arff": (".arff",),
}


def format_of(path: Path) -> str:
    name = path.name.lower()
    for kind, suffixes in _SUFFIXES.items():
        if (name if kind in ("parquet", "workbook") else name.removesuffix(".gz")).endswith(
            suffixes
        ):
            return kind
    return "delimited"


def as_path(source: PathLike) -> Path:
    if "://" in str(source):
        raise InputError(f"{source} is a URL. Sapwood reads local files only; download it first.")
    return Path(source).expanduser()


def read_file(source: PathLike, options: Options) -> Sheet:
    path = as_path(source)
    kind = format_of(path)
    if options["sheet"] is not None and kind != "workbook":
        raise InputError(f"{option('sheet')} applies to workbooks, and {path.name} is not one.")
    with explaining_os_errors(path), scratch_folder() as scratch:
        if kind == "workbook":
            return read_workbook(path, options["sheet"], options["skip_rows"])
        if kind == "parquet":
            with _explaining_damage(path, "Parquet"), path.open("rb") as stream:
                return flat_sheet(pl.read_parquet(stream))
        text = Path(scratch, "text")
        name = _unpack(path, options, text)
        if kind == "arff":
            return read_arff(text, name)
        if kind == "json" or _starts_as_json(text):
            with _explaining_damage(path, "JSON Lines, with one object on each line"):
                return flat_sheet(pl.read_ndjson(text, infer_schema_length=None))
        return read_rows(find_layout(text, name, options["skip_rows"]))


def lay_out(path: Path, options: Options, text: Path) -> Layout:
    """Prepare a delimited file to be read in batches."""
    with explaining_os_errors(path):
        return find_layout(text, _unpack(path, options, text), options["skip_rows"])


@contextmanager
def explaining_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


@contextmanager
def _explaining_damage(path: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path.name} is cut short, or is not {expected} ({cause}).") from error


def _unpack(path: Path, options: Options, text: Path) -> str:
    piped = str(path) == STDIN
    name = "standard input" if piped else path.name
    with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as stream:
        unpack_text(stream, name, options["encoding"], text)  # type: ignore[arg-type]
    return name


def _starts_as_json(text: Path) -> bool:
    """Zeek and Suricata write JSON Lines to files named .log, and a pipe has no name."""
    with text.open("rb") as stream:
        return stream.read(2) == b'{"'


def flat_sheet(frame: pl.DataFrame) -> Sheet:
    """Nested objects become columns named `outer.inner`."""

    def flatten(name: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        if not isinstance(column.dtype, pl.Struct):
            yield name, column
            return
        for inner, values in cells_of(column.struct.unnest()).items():
            yield from flatten(f"{name}.{inner}", values)

    return Sheet(dict(pair for item in cells_of(frame).items() for pair in flatten(*item)))
