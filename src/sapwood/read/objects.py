"""Python's own values as a column."""

from itertools import islice
from typing import Any

import numpy as np
import polars as pl

_LISTS = (list, tuple, set, frozenset, np.ndarray)
_NUMPY_NUMBERS = (np.number, np.bool_)


def objects_to_series(values: list[Any]) -> pl.Series:
    """Values of mixed types become text, and a lone value among lists a list of one."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds - {str, int, bool}:
        values = [value.item() if _is_numpy_scalar(value) else value for value in values]
        values = [None if _is_gap(value) else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, _LISTS) for kind in kinds):
        return _lists_to_series(values)
    try:
        if kinds == {int, float}:
            return pl.Series("", values, dtype=pl.Float64)
        if len(kinds) <= 1 and not (series := pl.Series("", values)).dtype.is_object():
            return series
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        pass
    return pl.Series("", [None if value is None else str(value) for value in values], pl.String)


def _lists_to_series(values: list[Any]) -> pl.Series:
    lists = [None if value is None else _as_list(value) for value in values]
    items = [item for held in lists for item in held or ()]
    typed = objects_to_series(items)
    stream = iter(typed.to_list())
    cells = [None if held is None else list(islice(stream, len(held))) for held in lists]
    return pl.Series("", cells, pl.List(typed.dtype))


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, _LISTS) else [value]


def _is_numpy_scalar(value: object) -> bool:
    return not value.ndim if isinstance(value, np.ndarray) else isinstance(value, _NUMPY_NUMBERS)


def _is_gap(value: object) -> bool:
    return type(value).__name__ in ("NAType", "NaTType") or (
        isinstance(value, float) and value != value
    )


def holds_objects(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List) and dtype.inner == pl.Struct


def objects_as_json(lists: pl.Series) -> pl.Series:
    """Lists of objects as JSON text, as they are when they come from a JSON file."""
    objects = lists.list.eval(pl.element().struct.json_encode()).list.join(",")
    return "[" + objects + "]"
