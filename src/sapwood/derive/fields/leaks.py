"""Which columns would give away a field that defines the anomalies."""

from collections.abc import Collection

import polars as pl

from sapwood.base.extract import Extract
from sapwood.base.table import Table
from sapwood.read.spelling.clocks import local_name

_NEARLY_ALWAYS = 0.95
_JUDGED_ROWS = 20_000


def giving_away(table: Table, names: Collection[str]) -> list[str]:
    """The other columns that hold the text of the named ones. The table has its fields.

    For a field, they are its raw column, a message that it lies in, and a field that repeats it.
    For a raw column or a message, which a condition tests as text, they are also its messages.
    A joined clock and its date and time give one another away, as do a time and its local time.
    """
    extracts = {n: e for n, column in table.columns.items() if (e := column.source.extract)}
    found = []
    for name in names:
        named = extracts.get(name)
        raw = named.column if named else name
        found.append(raw)
        for other, extract in extracts.items():
            is_message = extract.column == raw and other.lower().endswith((".message", ".msg"))
            if named is None or named.is_partial:
                found += [other] if is_message else []
            if (named and _lies_in(named, extract)) or _repeats(
                table.cells[name], table.cells[other]
            ):
                found.append(other)
        found += [
            n for n in (local_name(name), name.removesuffix(local_name(""))) if n in table.cells
        ]
    for joined, column in table.columns.items():
        parts = column.source.date_and_time or ()
        if joined in names:
            found += parts
        elif any(part in names for part in parts):
            found.append(joined)
    return [name for name in dict.fromkeys(found) if name not in names]


def _lies_in(inner: Extract, outer: Extract) -> bool:
    if inner.within and (inner.within == outer or _lies_in(inner.within, outer)):
        return True
    is_beside = (inner.column, inner.within) == (outer.column, outer.within) and not outer.keys
    return is_beside and inner.steps[: len(outer.steps)] == outer.steps


def _repeats(named: pl.Series, other: pl.Series) -> bool:
    """Whether they are equal wherever both are present, and not just because one value rules."""
    if named.dtype != other.dtype:
        return False
    every = len(named) // _JUDGED_ROWS + 1
    both = pl.DataFrame({"a": named, "b": other}).gather_every(every).drop_nulls().unique()
    return both.height > 1 and (both["a"] == both["b"]).sum() >= _NEARLY_ALWAYS * both.height
