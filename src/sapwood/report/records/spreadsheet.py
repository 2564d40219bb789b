"""Tables written to files, with users' text kept as text when a spreadsheet opens them."""

import gzip
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

from sapwood.base.calendars import is_placeholder
from sapwood.base.errors import InputError
from sapwood.base.output import scratch_folder
from sapwood.base.words import printable

_BATCH = 10_000  # rows
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^[-+]([\d.,]+([eE][-+]?\d+)?|(?i:inf(inity)?))?$"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


def _inert(text: pl.Series) -> pl.Series:
    """An apostrophe stops a formula. Control codes are spelled out, for `cat`."""
    if text.str.contains(_CONTROL).any():
        text = pl.Series([cell and printable(cell) for cell in text], dtype=pl.String)
    risky = (text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text) if risky.any() else text


def _as_cells(column: pl.Series) -> pl.Series:
    values = column.alias("")
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration):
        values = pl.Series(
            [None if cell is None else str(cell) for cell in values.to_list()], dtype=pl.String
        )
    if values.dtype == pl.Datetime and any(map(is_placeholder, values.drop_nulls().head(1))):
        values = values.dt.strftime("%b %-d %T%.f")  # its log gave no year
    is_text = values.dtype in (pl.String, pl.Categorical, pl.Enum)
    return _inert(values.cast(pl.String)) if is_text else values


def write_csv(frames: Iterable[pl.DataFrame], file: IO[bytes], separator: str = ",") -> None:
    for at, frame in enumerate(frames):
        names = _inert(pl.Series(frame.columns))
        inert = pl.DataFrame(dict(zip(names, map(_as_cells, frame), strict=True)))
        # As text, a frame takes several times the room. Python's own errors read better.
        for start in range(0, max(inert.height, 1), _BATCH):
            text = inert.slice(start, _BATCH).write_csv(
                include_header=at == start == 0, separator=separator
            )
            file.write(text.encode())


def table_format(target: Path) -> str:
    ending = Path(target.name.lower().removesuffix(".gz")).suffix
    if ending not in (".csv", ".tsv", ".parquet"):
        raise InputError(
            f"Cannot write {target.name}: the name must end in .csv, .tsv or .parquet."
        )
    return ending


def write_table(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """CSV, TSV or Parquet, by the name's ending."""
    if (ending := table_format(path)) == ".parquet":
        _write_parquet(frames, path)
        return
    with gzip.open(path, "wb") if path.suffix.lower() == ".gz" else path.open("wb") as file:
        write_csv(frames, file, "\t" if ending == ".tsv" else ",")  # type: ignore[arg-type]


def _write_parquet(frames: Iterable[pl.DataFrame], target: Path) -> None:
    """By way of a file for each batch, so that they need not all be in memory."""
    with scratch_folder() as scratch:
        parts = []
        for at, frame in enumerate(frames):
            parts.append(Path(scratch, f"{at}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False).sink_parquet(target)
