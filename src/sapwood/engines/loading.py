"""Decides where rows are kept: read into memory, or left outside it for DuckDB or Spark."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.options import Options
from sapwood.base.running import stage
from sapwood.engines.lazy import is_lazy
from sapwood.read.files import as_path, folder_format, format_of
from sapwood.read.formats.archive import PACKED_ENDING
from sapwood.read.frames import is_path, is_spark, open_sheet
from sapwood.read.sheet import Sheet

BIG_CELLS = 50_000_000
BIG_TEXT_BYTES = 400 * 2**20
_USUAL_PACKING = 5


@dataclass(frozen=True)
class Loaded:
    """A caller's data before its columns have types. It can be opened more than once."""

    given: Any
    sheet: Sheet  # the cells at hand, and what their format says; blank if the rows stay outside
    stays_outside: bool = False

    @property
    def path(self) -> Path | None:
        return as_path(self.given).resolve() if is_path(self.given) else None

    @property
    def is_empty(self) -> bool:
        """Whether it is known, without a pass over the data, that there are no rows."""
        return not (self.stays_outside or self.sheet.height)

    def own_names(self, opened: list[str]) -> list[str]:
        """List all the data's columns. Those that were `opened` may be only some of them."""
        return opened if self.stays_outside else list(self.sheet.cells)

    def own_rows(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Give a batch of the opened rows with all the data's columns, as they are stored."""
        return batch if self.stays_outside else pl.DataFrame(self.sheet.cells)


def load(data: Any, options: Options) -> Loaded:
    """Read the data into memory, unless it is large or already in an engine."""
    if not isinstance(data, Loaded) and (is_lazy(data) or _is_large_file(data)):
        return Loaded(data, Sheet({}), stays_outside=True)
    return load_whole(data, options)


def load_whole(data: Any, options: Options, refusal: str | None = None) -> Loaded:
    """Read the data into memory, however large. What has been loaded stays as it is.

    A folder or a Spark frame never is read so. It stays outside, or raises the `refusal`.
    """
    if isinstance(data, Loaded):
        return data
    if _must_stay_outside(data):
        if refusal:
            raise InputError(refusal)
        return Loaded(data, Sheet({}), stays_outside=True)
    with stage("Reading"):
        return Loaded(data, open_sheet(data, options))


def _must_stay_outside(data: Any) -> bool:
    if is_path(data) and (path := as_path(data)).is_dir():
        return folder_format(path)[0] != "json"
    return is_spark(data)


def _is_large_file(data: Any) -> bool:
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
