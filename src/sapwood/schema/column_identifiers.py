"""Columns whose values only name a row or a few rows, so that no rule on them would hold again."""

import numpy as np
import polars as pl

from sapwood.features import naming

ENOUGH_ROWS = 20  # with fewer, values can be all different or consecutive by chance
_NEARLY_ALL = 0.95
_JUDGED_ROWS, _JUDGED_VALUES = 50_000, 500
_FEW_ROWS = 10  # that one request or transaction writes
_BRIEF = 0.02  # of the table's rows

_TOKEN = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}|[0-9A-Za-z]{12,}"
_SWITCH = r"[0-9][A-Za-z]|[A-Za-z][0-9]|[a-z][A-Z]|-"  # words have few, and random strings many
_LEAST_SWITCHES = 0.2  # for each character
_READABLE = r"^0x|\.[A-Za-z]{2,}$"  # a bit mask or a payload; a domain or a file


def whole_numbers(values: pl.Series) -> np.ndarray | None:
    """The numbers without the gaps, if all are whole."""
    numbers = (values.drop_nulls() if values.has_nulls() else values).to_numpy()
    if numbers.dtype.kind == "f" and not all(
        np.all(np.isfinite(part) & (part == np.floor(part))) for part in (numbers[:64], numbers)
    ):
        return None
    return numbers


def are_row_numbers(name: str, values: pl.Series, rows: int) -> bool:
    """All different is not enough, as measurements can be too. They must be dense or named so."""
    numbers = whole_numbers(values)
    if numbers is None or len(numbers) < ENOUGH_ROWS:
        return False
    span = int(numbers.max()) - int(numbers.min()) + 1
    is_dense = _NEARLY_ALL * rows <= span <= rows / _NEARLY_ALL
    is_likely = is_dense or naming.ends_in(name, naming.SERIAL)
    return is_likely and values.n_unique() >= _NEARLY_ALL * len(numbers)


def counts_up(values: pl.Series, rows: int) -> bool:
    """Whole numbers that rise by a few in every row: an odometer, or a serial number with gaps."""
    numbers = whole_numbers(values)
    if numbers is None or len(numbers) < ENOUGH_ROWS:
        return False
    is_slow = int(numbers[-1]) - int(numbers[0]) < 20 * rows
    return is_slow and bool(np.all(numbers[1:] > numbers[:-1]))


def look_random(strings: pl.Series) -> bool:
    """Whether most values are mostly a GUID, a hash or a token, however often each is repeated.

    >>> look_random(pl.Series(["-", "req_9fK2LmQ8xZ7Tt", "SHA1=3f786850e387550fdab836ed7e6dc881"]))
    True
    >>> look_random(pl.Series(["Win32ProcessStart", "0xC000006A", "x7k2p9q4m1z8w3.com"]))
    False
    """
    some = strings.drop_nulls()
    some = some.gather_every(len(some) // _JUDGED_ROWS + 1).unique(maintain_order=True)
    some = some.head(_JUDGED_VALUES)
    if not some.str.contains(_TOKEN).any():
        return False
    cell, token = pl.col("cell").str, pl.element().str
    is_random = token.contains("[0-9]") & (
        token.count_matches(_SWITCH) >= _LEAST_SWITCHES * token.len_bytes()
    )
    random_bytes = cell.extract_all(_TOKEN).list.eval(token.len_bytes().filter(is_random))
    is_mostly_random = (2 * random_bytes.list.sum() > cell.len_bytes()) & ~cell.contains(_READABLE)
    cells = some.alias("cell").to_frame().filter(cell.contains("[0-9A-Za-z]"))
    return bool(cells.select(is_mostly_random.mean()).item() > 0.6)


def never_return(codes: pl.Series) -> bool:
    """Whether each value marks a few rows close together, as a request's id does."""
    rows = codes.head(_JUDGED_ROWS).alias("code").to_frame().with_row_index("row").drop_nulls()
    row = pl.col("row")
    each = rows.group_by("code").agg(rows=pl.len(), reach=row.max() - row.min())
    if each.height < max(ENOUGH_ROWS, rows.height / _FEW_ROWS):
        return False
    reach = max(_BRIEF * min(len(codes), _JUDGED_ROWS), _FEW_ROWS)
    returning = each.filter(pl.col("reach") > reach)["rows"].sum()
    return bool(returning <= (1 - _NEARLY_ALL) * rows.height)
