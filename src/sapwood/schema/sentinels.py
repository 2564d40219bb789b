"""Codes for a missing reading, such as −999, among measurements.

A far value is an amount unless it is plainly a code: a number that only a person or a machine would
choose, or a negative one among readings that are not.
"""

import math
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Code
from sapwood.base.table import number_codes
from sapwood.base.words import exact, listing

_FEWEST_REPEATS = 3
_ENOUGH_VALUES = 10  # to show a range; among fewer, any value can lie far off by chance
_SELDOM = 0.05  # of the readings; a temperature dips below zero so often, and a balance far more

SENTINEL = NoteTemplate(
    Severity.INFO,
    "In {columns}, {codes} is read as a code for a missing reading: no bound matches it. To read "
    "it as an amount, use {--numeric}.",
)
NEW_SENTINEL = NoteTemplate(
    Severity.WARNING,
    "{columns} has {codes}, which looks like a code for a missing value. The rules do not know it, "
    "and take it for an amount.",
)


def find_sentinels(values: pl.Series) -> tuple[float, ...]:
    """Find the codes at either end of a column of numbers, in order.

    >>> find_sentinels(pl.Series([*range(30, 60), *[-777, 30_000] * 3]))
    (-777,)
    """
    numbers = values.drop_nulls().to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    ends = (numbers.min(), numbers.max()) if len(numbers) else ()
    if all(np.count_nonzero(numbers == end) < _FEWEST_REPEATS for end in ends):
        return ()  # most columns end here, with no sort
    distinct, counts = np.unique(numbers, return_counts=True)
    points, is_repeated = distinct.astype(np.float64), counts >= _FEWEST_REPEATS
    is_code = np.zeros(len(points), dtype=bool)
    for at in {*range(len(points))[:2], *range(len(points))[-2:]}:
        is_code[at] = is_repeated[at] and _looks_chosen(points[at])
    if is_repeated[0] and _is_stray_negative(points, counts):
        is_code[0] = True
        if points[1] >= 0:  # -1 among sizes need not lie far from them
            points[0] = -math.inf
    if len(readings := points[~is_code]) < 2:
        return ()
    low, high = float(readings[0]), float(readings[-1])  # these overflow without a warning
    reach = high / 2 - low / 2
    codes = distinct[is_code & ((points < low - reach) | (points > high + reach))].tolist()
    return tuple(int(c) if c == int(c) and abs(c) < 2**53 else c for c in codes)


def _is_stray_negative(points: Floats, counts: np.ndarray) -> bool:
    """Test whether the least value is a whole negative, among readings that seldom are negative."""
    if len(points) <= _ENOUGH_VALUES or points[0] >= 0 or not points[0].is_integer():
        return False
    return bool(np.average(points[1:] < 0, weights=counts[1:]) < _SELDOM)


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
