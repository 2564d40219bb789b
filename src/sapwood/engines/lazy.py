"""A caller's own Spark frame or DuckDB relation, which `apply` gives back without running it."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from sapwood.engines.marks import marks_sql
from sapwood.export.dialects import DIALECTS
from sapwood.read.duck import is_relation
from sapwood.read.frames import is_spark
from sapwood.read.sheet import flat_sheet
from sapwood.rules.rule import PlainRule

_HEAD_ROWS = 10_000


def is_lazy(data: object) -> bool:
    return is_spark(data) or is_relation(data)


def first_cells(frame: Any, names: Iterable[str]) -> dict[str, pl.Series]:
    """Fetch the first rows of these columns, with any structs taken apart."""
    columns = list(map(DIALECTS[_dialect(frame)].name, names)) or ["1"]
    head = _selected(frame.limit(_HEAD_ROWS), columns)
    return flat_sheet(pl.DataFrame(head.toArrow() if is_spark(frame) else head)).cells


def with_marks(frame: Any, rules: Sequence[PlainRule]) -> Any:
    """Add the rules that each row matches. Each rule must be one expression on the frame's rows."""
    marks = marks_sql(rules, _dialect(frame), frame.columns, as_loaded=True)
    return _selected(frame, ["*", *marks])


def _dialect(frame: Any) -> str:
    return "spark" if is_spark(frame) else "duckdb"


def _selected(frame: Any, columns: Sequence[str]) -> Any:
    return frame.selectExpr(*columns) if is_spark(frame) else frame.project(", ".join(columns))
