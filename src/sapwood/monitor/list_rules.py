"""Written by hand, `contains` does not say whether its column is text or a list. The data does."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from sapwood.engines.duck import Workspace
from sapwood.engines.spark import first_row
from sapwood.read.duck import is_relation
from sapwood.read.files import as_path, folder_format, format_of
from sapwood.read.frames import is_spark
from sapwood.read.sheet import Sheet, flat_sheet
from sapwood.rules.condition import Condition
from sapwood.rules.rule import conditions_in
from sapwood.rules.rule_set import PlainRuleSet


def fitted_to_lists(saved: PlainRuleSet, data: Any) -> PlainRuleSet:
    """`data` is a sheet, or rows that stay outside memory."""
    profiled = saved.origin.profiles.keys()
    unsure = {c for c in conditions_in(saved.rules) if _is_unsure(c, profiled)}
    cells = _typed_cells(data) if unsure else {}
    lists = {name for name, values in cells.items() if values.dtype in (pl.List, pl.Array)}
    meant = {c: replace(c, kind="list") for c in unsure if c.columns[0] in lists}
    if not meant:
        return saved
    rules = [
        replace(r, conditions=tuple(meant.get(c, c) for c in r.conditions)) for r in saved.rules
    ]
    return replace(saved, rules=rules)


def _is_unsure(condition: Condition, profiled: Collection[str]) -> bool:
    is_test = condition.op in ("contains", "not contains") and condition.kind == "text"
    return is_test and condition.columns[0] not in profiled


def _typed_cells(data: Any) -> dict[str, pl.Series]:
    if isinstance(data, Sheet):
        return data.cells
    if is_spark(data):
        return flat_sheet(first_row(data)).cells
    if is_relation(data):
        return flat_sheet(pl.DataFrame(data.limit(0))).cells
    path = as_path(data)
    kind, files = folder_format(path) if path.is_dir() else (format_of(path), [path])
    return _typed_cells(Workspace().read_parquet(files[:1])) if kind == "parquet" else {}
