"""From a path to a sheet, by whichever format the file has."""

import io
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.options import Options
from sapwood.base.output import PathLike, scratch_folder
from sapwood.base.words import option
from sapwood.read.folders import files_in, partitions
from sapwood.read.formats.archive import Contents, open_contents
from sapwood.read.formats.arff import read_arff
from sapwood.read.formats.decode import JSON_START, Text, decode
from sapwood.read.formats.delimited import find_layout
from sapwood.read.formats.layout import Layout
from sapwood.read.formats.records import LINE_ENDINGS, read_json
from sapwood.read.formats.workbook import read_workbook
from sapwood.read.sheet import Sheet, flat_sheet

Format = Literal["parquet", "workbook", "json", "arff", "delimited"]
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls")


def format_of(path: Path) -> Format:
    """Of a file that can be opened twice, so not of a pipe."""
    if path.suffix.lower() in _WORKBOOK_ENDINGS:
        return "workbook"
    with explaining_os_errors(path), open_contents(path) as contents:
        return _format_of(contents)


def _format_of(contents: Contents) -> Format:
    name = contents.inner_name
    if name.endswith(_WORKBOOK_ENDINGS):
        return "workbook"
    if name.endswith((".parquet", ".pq")) or contents.starts_with(rb"PAR1\x15"):
        return "parquet"
    starts_as_json = contents.starts_with(rb"(\xef\xbb\xbf)?" + JSON_START.encode())
    if starts_as_json or name.endswith((".json", *LINE_ENDINGS)):
        return "json"
    return "arff" if name.endswith(".arff") else "delimited"


def folder_format(folder: Path) -> tuple[Format, list[Path]]:
    """The one format of a folder's files, and those of them that are not empty."""
    with explaining_os_errors(folder):
        paths = [path for path in files_in(folder) if path.stat().st_size]
    formats = set(map(format_of, paths))
    if formats not in ({"parquet"}, {"delimited"}, {"json"}):
        raise InputError(
            f"{folder} is a folder, so it must hold Parquet files only, or CSV files only, or "
            "JSON files only."
        )
    return formats.pop(), paths


def as_path(source: PathLike) -> Path:
    if "://" in str(source):
        raise InputError(f"{source} is a URL. Sapwood reads local files only; download it first.")
    return Path(source).expanduser()


def require_applicable(options: Options, kind: Format, name: str) -> None:
    applies_to = {"sheet": ("workbook",), "skip_rows": ("workbook", "delimited")}
    for key, kinds in applies_to.items():
        if options.get(key) is not None and kind not in kinds:
            what = "workbooks" if len(kinds) == 1 else "workbooks and CSV"
            raise InputError(f"{option(key)} applies to {what}, and {name} is not one.")


def read_file(source: PathLike, options: Options) -> Sheet:
    path = as_path(source)
    with explaining_os_errors(path), scratch_folder() as scratch:
        if path.is_dir():
            return _read_json_folder(path, options, Path(scratch))
        if path.suffix.lower() in _WORKBOOK_ENDINGS:
            return read_workbook(path, options["sheet"], options["skip_rows"])
        with open_contents(path) as contents:
            require_applicable(options, kind := _format_of(contents), contents.name)
            if kind == "parquet":
                return _read_parquet(contents)
            if kind == "workbook":
                with (copy := Path(scratch, path.name)).open("wb") as target:
                    shutil.copyfileobj(contents.stream, target)
                return read_workbook(copy, options["sheet"], options["skip_rows"])
            text = decode(contents, options["encoding"], Path(scratch, "text"))
        if kind == "arff":
            text.require_decoded()
            return read_arff(text.path, text.name)
        if kind == "json" or text.is_json:
            return read_json([text])
        sheet = find_layout(text, options["skip_rows"]).read()
        if not sheet.height:
            raise InputError(f"{text.name} has a header and no rows.")
        return sheet


def _read_parquet(contents: Contents) -> Sheet:
    stream = contents.stream
    try:
        return flat_sheet(
            pl.read_parquet(stream if stream.seekable() else io.BytesIO(stream.read()))
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{contents.name} is cut short, or is not Parquet ({cause}).") from error


def _read_json_folder(folder: Path, options: Options, scratch: Path) -> Sheet:
    kind, paths = folder_format(folder)
    if kind != "json":
        raise InputError(f"This call needs one file, and {folder} is a folder.")
    require_applicable(options, kind, str(folder))
    texts = [_decoded(path, options, scratch / str(at)) for at, path in enumerate(paths)]
    added = [
        {
            key: int(value) if value and _WHOLE.fullmatch(value) else value
            for key, value in said.items()
        }
        for said in partitions(folder, paths)
    ]
    return read_json(texts, added)


def lay_out(path: Path, options: Options, target: Path) -> Layout:
    """Prepare a delimited file to be read in batches."""
    return find_layout(_decoded(path, options, target), options["skip_rows"])


def _decoded(path: Path, options: Options, target: Path) -> Text:
    with explaining_os_errors(path), open_contents(path) as contents:
        return decode(contents, options["encoding"], target)


@contextmanager
def explaining_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
