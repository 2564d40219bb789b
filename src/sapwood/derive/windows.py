"""Terms over earlier rows, computed in memory. `rules/window.py` says what each one means.

Each takes a few passes over the sorted rows, however many rows one key or one window holds.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.errors import InputError, require_columns
from sapwood.base.table import Table
from sapwood.derive.window_order import ABSENT, MICROSECOND, OrderedRows, value_codes
from sapwood.rules.condition import Condition
from sapwood.rules.evaluate import combine, evaluate, holds
from sapwood.rules.tree import Field, TimePart
from sapwood.rules.window import (
    FEWEST_EARLIER,
    LARGEST_AVERAGED,
    MILLION,
    USUAL_ROWS,
    Season,
    Window,
)

_TYPES = {"number": pl.Float64, "boolean": pl.Boolean}


def with_windows(table: Table, windows: Iterable[Window]) -> Table:
    """The table with a column for each window, under the window's name."""
    cells: dict[str, pl.Series] = {}
    columns = dict(table.columns)
    for window, numbers in window_values(table, windows):
        values = pl.Series("", numbers, nan_to_null=True)
        values = values.cast(pl.Int64 if window.statistic.is_count else _TYPES[window.column.kind])
        if not cells.setdefault(window.name, values).equals(values):
            raise InputError(
                f"These rules define {window.name} in two ways, such as by two columns of times. "
                "Apply them one rule set at a time."
            )
        columns[window.name] = window.column
    return Table({**table.cells, **cells}, columns, table.height)


def window_values(table: Table, windows: Iterable[Window]) -> Iterator[tuple[Window, Floats]]:
    """Each window with its value in every row, NaN where missing. They come key by key.

    The windows of one call share their sorts and the tests in their filters, so ask for many.
    """
    groups: dict[Field, dict[Field | None, list[Window]]] = {}
    for window in dict.fromkeys(windows):
        require_columns([field.name for field in window.operands], table.cells)
        groups.setdefault(window.time, {}).setdefault(window.per, []).append(window)
    columns = _Columns(table)
    for clock, by_key in groups.items():
        by_time = OrderedRows.by_time(clock, table)
        for key, sharing_key in by_key.items():
            terms = _Terms(columns, by_time, key)
            for window in sharing_key:
                yield window, terms.values(window)


class _Columns:
    """What the terms of all keys read from the table, by its rows."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._codes: dict[Field, Ints] = {}
        self._holding: dict[Condition, Bools] = {}

    def codes(self, field: Field) -> Ints:
        if field not in self._codes:
            self._codes[field] = value_codes(field, self.table)
        return self._codes[field]

    def passing(self, conditions: Iterable[Condition]) -> Bools:
        passes = np.ones(self.table.height, dtype=bool)
        for condition in conditions:
            if condition not in self._holding:
                self._holding[condition] = holds(condition, self.table)
            passes &= self._holding[condition]
        return passes

    def numbers(self, field: Field) -> Floats:
        values = evaluate(field, self.table)
        if values.count() and not values.dtype.is_numeric():
            raise InputError(f"The column {field.name!r} must hold numbers.")
        return values.cast(pl.Float64).to_numpy()


class _Terms:
    """The terms of one key, which share its order of rows. Each statistic is a method."""

    def __init__(self, columns: _Columns, by_time: OrderedRows, key: Field | None) -> None:
        self.columns, self.table = columns, columns.table
        self.ordered = by_time.split_by(columns.codes(key)) if key else by_time
        self._by_value: dict[Field, OrderedRows] = {}

    def values(self, window: Window) -> Floats:
        if not len(self.ordered):
            return np.full(self.table.height, np.nan)
        values: Floats = getattr(self, window.statistic)(window)
        return values

    def by_row(self, ordered: OrderedRows, values: Floats | Ints) -> Floats:
        """From values by position."""
        spread = np.full(self.table.height, np.nan)
        spread[ordered.rows] = values
        return spread

    def by_value(self, field: Field) -> OrderedRows:
        """Here an entity is one value of the field for one key."""
        if field not in self._by_value:
            self._by_value[field] = self.ordered.split_by(self.columns.codes(field))
        return self._by_value[field]

    def count(self, window: Window) -> Floats:
        ordered, span = _sliding(self.ordered, window)
        passed = _running(self.columns.passing(window.where)[ordered.rows])
        return self.by_row(ordered, passed[ordered.ends] - passed[ordered.starts(span)])

    def distinct(self, window: Window) -> Floats:
        """A value enters where it was not within the span before, and leaves where it will not be.

        So the count is the number that have entered by the window's end, less the number that left
        before its start.
        """
        assert window.of
        counted = self.by_value(window.of).where(self.columns.passing(window.where))
        ordered, span = _sliding(self.ordered, window)
        by_value, _ = _sliding(counted, window)
        is_new = ~(by_value.since(1) <= span // MICROSECOND)
        enters, leaves = np.zeros((2, self.table.height), dtype=bool)
        enters[by_value.rows], leaves[by_value.rows] = is_new, np.roll(is_new, -1)
        entered, left = _running(enters[ordered.rows]), _running(leaves[ordered.rows])
        return self.by_row(ordered, entered[ordered.ends] - left[ordered.starts(span)])

    def mean(self, window: Window) -> Floats:
        assert window.of
        assert window.span
        numbers = self.columns.numbers(window.of)[self.ordered.rows]
        starts, ends = self.ordered.starts(window.span), self.ordered.ends
        clipped = np.clip(np.nan_to_num(numbers), -LARGEST_AVERAGED, LARGEST_AVERAGED)
        floors = np.floor(clipped)
        wholes = floors.astype(np.int64)
        millionths = np.floor((clipped - floors) * MILLION + 0.5).astype(np.int64)
        # The sum of the whole parts may need more than 64 bits, so its two halves are added apart.
        parts = (wholes >> 32, wholes & 0xFFFFFFFF, millionths, ~np.isnan(numbers))
        high, low, fraction, count = (sums[ends] - sums[starts] for sums in map(_running, parts))
        total = ((high + (low >> 32)) * 2.0**32 + (low & 0xFFFFFFFF)) * MILLION + fraction
        return self.by_row(self.ordered, combine("/", total, count * float(MILLION)))

    def since_previous(self, _: Window) -> Floats:
        return self.by_row(self.ordered, self.ordered.since(1) / MILLION)

    def first_seen(self, window: Window) -> Floats:
        assert window.of
        assert window.span
        by_value, reach = self.by_value(window.of), window.span // MICROSECOND
        present = self.ordered.where(self.columns.codes(window.of) != ABSENT)
        is_known = self.by_row(present, present.since(FEWEST_EARLIER)) <= reach
        is_repeat = self.by_row(by_value, by_value.since(1)) <= reach
        return np.where(is_known, ~is_repeat, np.nan)

    def over_usual(self, window: Window) -> Floats:
        assert window.of
        numbers = self.columns.numbers(window.of)
        return combine(window.statistic.sign, numbers, self.usual(numbers, window))

    minus_usual = over_usual

    def usual(self, numbers: Floats, window: Window) -> Floats:
        """The median of the earlier values."""
        ordered = self.ordered.where(~np.isnan(numbers))
        if window.season:
            ordered = ordered.split_by(_point_in_cycle(window.season, window.time, self.table))
        earlier = pl.DataFrame({"entity": ordered.entities, "value": numbers[ordered.rows]})
        lower, upper = (
            pl.col("value").rolling_quantile(0.5, side, USUAL_ROWS, min_samples=FEWEST_EARLIER)
            for side in ("lower", "higher")
        )
        # These medians include the row itself, so each belongs to the entity's next row.
        medians = earlier.select((lower.over("entity") + upper.over("entity")) / 2).to_series()
        usual = np.where(np.isnan(ordered.since(1)), np.nan, medians.shift().to_numpy())
        return self.by_row(ordered, usual)


def _sliding(ordered: OrderedRows, window: Window) -> tuple[OrderedRows, timedelta]:
    """The rows and the span to slide over them. A fixed window is one of no length, on buckets."""
    assert window.span
    if window.fixed:
        return ordered.in_buckets(window.span), timedelta()
    return ordered, window.span


def _point_in_cycle(season: Season, clock: Field, table: Table) -> Ints:
    hours = evaluate(TimePart("hour", clock), table)
    if season == Season.HOUR_OF_WEEK:
        hours += 24 * evaluate(TimePart("weekday", clock), table)
    return hours.fill_null(ABSENT).to_numpy()


def _running(values: np.ndarray) -> Ints:
    """The sum of the values before each position, and then that of them all."""
    sums = np.zeros(len(values) + 1, dtype=np.int64)
    np.cumsum(values, out=sums[1:])
    return sums
