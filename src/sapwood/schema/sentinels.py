"""Codes among measurements, such as −999 for a failed reading, recognised by their shape.

A code is one value that is repeated and lies far from all the others.
"""

import math
import re
from collections.abc import Collection
from itertools import pairwise, product

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Code
from sapwood.base.table import number_codes
from sapwood.base.words import exact, listing

_FEWEST_REPEATS = 3
_MOST_CODES = 3  # at each end of a column
_ENOUGH_VALUES = 10  # to show a range; among fewer, any value can lie far off by chance
_FULL_SCALE = (1, 100)  # where a share stops rising, as a busy processor's does

SENTINEL = NoteTemplate(
    Severity.INFO,
    "In {columns}, {codes} is read as a code, outside the column's range: no bound matches it. To "
    "read it as an amount, use {--numeric}.",
)
NEW_SENTINEL = NoteTemplate(
    Severity.WARNING,
    "{columns} has {codes}, which looks like a code for a missing value. The rules do not know it, "
    "and take it for an amount.",
)


def find_sentinels(values: pl.Series) -> tuple[float, ...]:
    """The codes at either end of a column of numbers, in order.

    >>> find_sentinels(pl.Series([*range(30, 60), -777, -777, -777, 500]))
    (-777,)
    """
    numbers = (values.drop_nulls() if values.has_nulls() else values).to_numpy()
    if numbers.dtype.kind == "f" and not np.isfinite(numbers).all():
        numbers = numbers[np.isfinite(numbers)]
    if not len(numbers) or not any(
        end and np.count_nonzero(numbers == end) >= _FEWEST_REPEATS
        for end in (numbers.min(), numbers.max())
    ):
        return ()
    distinct, counts = np.unique(numbers, return_counts=True)
    repeated = (counts >= _FEWEST_REPEATS) & (distinct != 0)  # zero is an amount
    from_top = (repeated & ~np.isin(distinct, _FULL_SCALE))[::-1]
    ends = (range(int(np.cumprod(end[:_MOST_CODES]).sum()) + 1) for end in (repeated, from_top))
    points, shares = distinct.astype(np.float64), counts / len(numbers)
    for below, above in sorted(product(*ends), key=sum, reverse=True):
        stop = len(distinct) - above
        if stop - below < 2:
            continue
        ordinary = points[below:stop]
        if _are_codes(points[:below][::-1], shares[:below], ordinary) and _are_codes(
            points[stop:], shares[stop:], ordinary
        ):
            codes = [*distinct[:below].tolist(), *distinct[stop:].tolist()]
            return tuple(int(c) if c == int(c) and abs(c) < 2**53 else c for c in codes)
    return ()


def _are_codes(candidates: Floats, shares: Floats, ordinary: Floats) -> bool:
    """The candidates lie on one side of the ordinary values, the nearest first."""
    if not len(candidates):
        return True
    low, high = float(ordinary[0]), float(ordinary[-1])  # these overflow without a warning
    edge = low if candidates[0] < low else high
    if any(map(is_past_a_limit, candidates)):
        return False
    gaps = [abs(far - near) for near, far in pairwise([edge, *candidates.tolist()])]
    span = high - low
    is_lone_negative = len(candidates) == 1 and candidates[0] < 0 <= low  # -1 among sizes
    is_plain = candidates[0].is_integer() or _looks_chosen(candidates[0])
    if is_lone_negative and is_plain and len(ordinary) >= _ENOUGH_VALUES:
        return True
    if all(map(_looks_chosen, candidates)):
        return bool(gaps[0] > span / 2)
    if len(ordinary) < _ENOUGH_VALUES or shares.sum() > 0.5:
        return False
    # A heavy tail has wide gaps of its own: the largest download may well be fetched three times.
    middle_half = float(ordinary[len(ordinary) * 3 // 4]) - float(ordinary[len(ordinary) // 4])
    return bool(min(gaps) > span * max(1, math.sqrt(span / middle_half) / 2))


def is_past_a_limit(number: float) -> bool:
    """A cell such as `>1000` is read as the next float above 1000, which is a real reading."""
    short = float(f"{number:.9g}")
    return short != number and math.nextafter(short, number) == number


def _looks_chosen(number: float) -> bool:
    """As people and machines choose a code: one digit repeated, or the limit of a binary type."""
    size = abs(float(number))
    digits = exact(size).replace(".", "")
    limit = size + (number > 0)
    is_limit = limit >= 2**15 and math.log2(limit) in (15, 16, 31, 32, 63, 64)
    return is_limit or size > 1e30 or bool(re.fullmatch(r"99|(\d)\1{2,}", digits))


def sentinel_note(name: str, codes: Collection[float]) -> Note:
    """Says which of a column's values are codes."""
    return SENTINEL(name, codes=listing(map(exact, codes), joint="or"), numeric=name)


def new_sentinel_notes(
    name: str, values: pl.Series, known: Collection[Code], span: tuple[float, float] | None
) -> list[Note]:
    """A warning if new data has a code that saved rules would take for an amount.

    `known` has the codes and the values that the rules name. `span` is the least and the greatest
    value that they were found on, if that is known; with it, a single row can show a code.
    """
    if not values.dtype.is_numeric():
        return []
    values = values.filter(~values.cast(pl.Float64).is_in(list(map(float, number_codes(known)))))
    codes = set(find_sentinels(values))
    if span and values.count():
        low, high = span
        reach = high - low
        ends = {float(values.min()), float(values.max())}  # type: ignore[arg-type]
        far = (end for end in ends if math.isfinite(end) and not low - reach <= end <= high + reach)
        codes = {c for c in codes if not low <= c <= high} | set(filter(_looks_chosen, far))
    shown = listing(map(exact, sorted(codes)), joint="or")
    return [NEW_SENTINEL(name, codes=shown)] if codes else []
