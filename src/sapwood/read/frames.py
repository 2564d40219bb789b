"""Callers' frames and arrays, on the way in and on the way back."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series, is_pyarrow_table

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import FileOptions, Options, defaults
from sapwood.base.running import Run, chunks
from sapwood.read.duck import is_relation, without_intervals
from sapwood.read.files import read_file
from sapwood.read.limits import MOST_SPARSE_CELLS
from sapwood.read.objects import objects_to_series
from sapwood.read.sheet import Sheet, cells_of, name_columns

_CACHED_CELLS = 16_000


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def is_spark(data: object) -> bool:
    return type(data).__module__.startswith("pyspark.")


def open_sheet(data: Any, options: Options) -> Sheet:
    if is_path(data):
        sheet = read_file(data, options)
        if not sheet.height:
            raise InputError(f"{data} has no rows.")
        return sheet
    require_no_file_options(options)
    notes: list[Note] = []
    if type(data).__module__.startswith("scipy.sparse"):
        data = _dense(data)
    header, columns = _split(data)
    if len({len(column) for column in columns}) > 1:
        raise InputError("The columns have different lengths.")
    cells = dict(zip(name_columns(header, notes), map(_as_column, columns), strict=True))
    index = {name: level for name, level in _index_levels(data).items() if name not in cells}
    unnamed = frozenset(name for name, given in zip(cells, header, strict=True) if given == "")
    return Sheet(cells | index, notes, index=frozenset(index), unnamed=unnamed, native=data)


def require_no_file_options(options: Options) -> None:
    given = {name for name, usual in defaults(FileOptions).items() if options.get(name) != usual}
    if given - {"year"}:  # a frame may hold log lines too
        raise InputError("sheet, encoding, skip_rows, decimal and date_format apply to paths only.")


def _dense(matrix: Any) -> Any:
    if (cells := math.prod(matrix.shape)) > MOST_SPARSE_CELLS:
        raise InputError(
            f"The sparse matrix has {cells:,} cells; the limit is {MOST_SPARSE_CELLS:,}, as it is "
            "made dense. Keep fewer rows or columns, or give the text that it was made from."
        )
    return matrix.toarray()


def _index_levels(data: Any) -> dict[str, pl.Series]:
    """The levels of a pandas index that have a name or hold times, named as `reset_index` would."""
    levels = {}
    for at, name in enumerate(data.index.names if is_pandas_dataframe(data) else ()):
        level = data.index.get_level_values(at)
        if hasattr(level, "to_timestamp"):  # periods
            level = level.to_timestamp()
        if name is not None or level.dtype.kind == "M":
            unnamed = f"level_{at}" if data.index.nlevels > 1 else "index"
            levels[unnamed if name is None else str(name)] = to_series(level.to_series())
    return levels


def _split(data: Any) -> tuple[Sequence[object], Sequence[Any]]:
    """The header and the columns of anything shaped like a table."""
    if is_pandas_dataframe(data):
        return list(data.columns), [column for _, column in data.items()]
    if is_spark(data):
        raise InputError("This call needs rows in memory, not in Spark. Use rules.to_sql('spark').")
    if isinstance(data, Mapping):
        is_one_row = any(isinstance(v, str) or not np.iterable(v) for v in data.values())
        return _split([data]) if is_one_row else _pairs(data)
    if is_pandas_series(data):
        return _split([data.to_dict()])
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _pairs({name: [row.get(name) for row in data] for name in names})
    if isinstance(data, pl.LazyFrame):
        return _split(data.collect())
    if isinstance(data, pl.DataFrame):
        return _pairs(cells_of(data))
    if is_relation(data):
        relation, durations = without_intervals(data)
        return _split(pl.DataFrame(relation).cast(durations))
    if hasattr(data, "__arrow_c_stream__"):
        return _split(pl.DataFrame(data))
    array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if array.dtype.names:
        return _pairs({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise InputError(
            "The data must be a pandas, Polars or Arrow frame, a 2-D array or a path; "
            f"got {type(data).__name__} with {array.ndim} dimensions."
        )
    return [f"x{i}" for i in range(array.shape[1])], list(_transposed(array))


def _transposed(array: Any) -> Any:
    """Copying a column at a time would read all of a table that is stored by rows, each time."""
    if type(array) is not np.ndarray or array.dtype.kind not in "iuf" or array.flags.f_contiguous:
        return array.T
    columns = np.empty(array.shape[::-1], array.dtype)

    def copy(rows: slice) -> None:
        for part in chunks(rows.stop - rows.start, _CACHED_CELLS // array.shape[1] + 64):
            columns[:, rows][:, part] = array[rows][part].T

    Run().map("Reading", copy, chunks(len(array), 2**18))
    return columns


def _pairs(columns: Mapping[Any, Any]) -> tuple[Sequence[object], Sequence[Any]]:
    return list(columns), list(columns.values())


def _as_column(values: Any) -> pl.Series:
    """In a table, a list of lists is a column of lists, however even their lengths."""
    return objects_to_series(values) if isinstance(values, list) else to_series(values)


def without_index(data: Any) -> Any:
    return data.reset_index(drop=True) if is_pandas_dataframe(data) else data


def to_series(values: Any) -> pl.Series:
    """One column of any library as a nameless Polars series."""
    if isinstance(values, pl.Series):
        return values.alias("")
    if is_pandas_series(values):
        return _from_pandas(values)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return pl.Series("", values)
    if np.ma.isMaskedArray(values):
        return objects_to_series(values.tolist())
    array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"Expected one value for each row; got an array of shape {array.shape}.")
    if array.dtype.kind in "Mm":
        return pl.Series("", array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        return pl.Series("", array.astype(np.float32) if array.dtype == np.float16 else array)
    return objects_to_series(array.tolist())


def _from_pandas(column: Any) -> pl.Series:
    if zone := getattr(column.dtype, "tz", None):
        instants = to_series(column.dt.tz_convert("UTC").dt.tz_localize(None))
        try:
            return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(_zone_name(zone))
        except pl.exceptions.ComputeError:  # an offset that names no zone: keep the local clock
            return to_series(column.dt.tz_localize(None))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return to_series(column.to_numpy())
    if getattr(column.dtype, "storage", None) == "pyarrow" and column.dtype.type is str:
        return pl.Series("", column.array.__arrow_array__(), pl.String)
    if str(column.dtype) == "category":
        codes = pl.Series("", column.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        return to_series(column.cat.categories.to_series()).gather(codes)
    return objects_to_series(column.to_numpy(dtype=object, na_value=None).tolist())


def _zone_name(zone: object) -> str:
    return str(zone).removeprefix("UTC") or "UTC"


def declared_categories(native: Any) -> tuple[str, ...]:
    """pandas can mark a column of numbers as categories."""
    if not is_pandas_dataframe(native):
        return ()
    return tuple(str(name) for name, dtype in native.dtypes.items() if str(dtype) == "category")


def select_native(sheet: Sheet, typed: Mapping[str, pl.Series], names: Sequence[str]) -> Any:
    """A copy of some columns in the caller's own form, for the caller's detector."""
    wanted = set(names) - sheet.index
    positions = [i for i, name in enumerate(sheet.cells) if name in wanted]
    if isinstance(sheet.native, np.ndarray) and sheet.native.ndim == 2:
        return sheet.native[:, positions]
    frame = _eager(sheet)
    if frame is None:
        return pl.DataFrame({name: typed[name] for name in names})
    return frame[:, positions].clone().to_native()


def like(native: Any, frame: pl.DataFrame, positions: Ints) -> Any:
    """The frame in the library that the input came from. pandas keeps its index."""
    if not is_pandas_dataframe(native):
        return frame.to_arrow() if is_pyarrow_table(native) else frame
    # By way of lists, since Polars needs PyArrow to make a pandas frame.
    columns = {c.name: c.to_list() if c.has_nulls() else c.to_numpy() for c in frame}
    result = nw.from_dict(columns, backend="pandas").to_native()
    nullable = {c.name: "Int64" for c in frame if c.dtype.is_integer() and c.has_nulls()}
    return result.astype(nullable).set_axis(native.index[positions])


def with_columns(sheet: Sheet, added: pl.DataFrame) -> Any:
    """A copy of the caller's frame with more columns."""
    if (frame := _eager(sheet)) is None:
        return pl.DataFrame(sheet.cells).hstack(added)
    new = nw.from_native(like(sheet.native, added, np.arange(added.height)), eager_only=True)
    return frame.with_columns(new.iter_columns()).to_native()


def _eager(sheet: Sheet) -> Any:
    """The caller's data as a Narwhals frame, if it is a frame in memory."""
    native = sheet.native
    if is_pandas_dataframe(native) and native.columns.has_duplicates:  # Narwhals refuses those
        native = native.set_axis(list(sheet.without(sheet.index).cells), axis=1)
    frame = nw.from_native(native, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None
