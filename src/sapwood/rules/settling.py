"""Settles typed conditions: they take on how their columns are stored, as found ones have."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sapwood.base.calendars import in_year, is_placeholder
from sapwood.base.errors import InputError, nearest_column, require_columns
from sapwood.base.extract import Quantity
from sapwood.base.table import TICKS_PER_SECOND, Column
from sapwood.base.words import option
from sapwood.read.names import match_names
from sapwood.read.spelling.survey import TRUTHS
from sapwood.read.spelling.units import conversion
from sapwood.rules.condition import (
    Condition,
    columns_read,
    fields_read,
    kinds_for,
    typed_of,
    window_of,
)
from sapwood.rules.quoting import Amount
from sapwood.rules.rule import PlainRule, conditions_in, windows_in
from sapwood.rules.tests import Membership
from sapwood.rules.tree import Field
from sapwood.rules.typed import UNKNOWN_CLOCK
from sapwood.rules.window import Window


@dataclass(frozen=True)
class Columns:
    """The columns that typed rules are settled against."""

    stored: Mapping[str, Column]
    clock: Field | None = None

    @classmethod
    def of_rules(cls, rules: Collection[PlainRule]) -> "Columns":
        """Gather what settled rules know. One that names a code lacks it, so the most codes win."""
        settled = [c for c in conditions_in(rules) if not typed_of(c)]
        fields = sorted(fields_read(*settled), key=lambda field: len(field.column.missing))
        clocks = (window.time for window in windows_in(rules) if window.time != UNKNOWN_CLOCK)
        stored = {field.name: field.column for field in fields if field.column.kind != "other"}
        return cls(stored, next(clocks, None))

    def know(self, condition: Condition) -> bool:
        """Test whether all that a condition reads is here."""
        has_clock = self.clock is not None or not window_of(condition)
        return has_clock and self.stored.keys() >= set(columns_read(condition))

    def lack(self, condition: Condition) -> bool:
        """Test whether a column is not here, nor any that could be the one meant."""
        absent = (name for name in columns_read(condition) if name not in self.stored)
        is_new = (not nearest_column(name, self.stored) for name in absent)
        return not window_of(condition) and any(is_new)

    def settled(self, condition: Condition) -> Condition:
        typed = typed_of(condition)
        if typed is None:
            return condition
        with typed.pointing():
            if window := window_of(condition):
                return self._on_window(condition, window)
            return self._on_row(self._split_at_hyphen(condition))

    def _on_row(self, condition: Condition) -> Condition:
        fields = [self._field(name, condition) for name in condition.columns]
        columns = [field.column for field in fields]
        if condition.term == "weekday" and columns[0].source.lacks_year:
            raise InputError(
                f"{fields[0].name!r} has no year, so a weekday needs {option('year')}."
            )
        value = _value_for(condition, fields)
        fitting = kinds_for(condition.term, condition.op, value)
        kind = columns[0].kind if all(c.kind in fitting for c in columns) else fitting[0]
        for field in fields:
            if field.column.kind != "other" and (kind != "text" or field.column.kind == "list"):
                _require_kind(field, [kind, *fitting])
        # To name a code is to ask for its rows, which would otherwise fail every test.
        names_code = condition.op in Membership.ops and {*value} & {*columns[0].missing}
        return Condition(
            [field.name for field in fields],
            condition.op,
            value,
            term=condition.term,
            kind=kind,
            missing=[() if names_code else column.missing for column in columns],
            zone=columns[0].zone,
            sources=[column.source for column in columns],
        )

    def _on_window(self, condition: Condition, window: Window) -> Condition:
        of, per = (part and self._field(part.name, condition) for part in (window.of, window.per))
        if self.clock is None:
            raise InputError(
                f"No column was found to tell the time. Name one with {option('time')}."
            )
        if of and window.statistic.takes_number:
            _require_kind(of, ["number"])
            of = Field(of.name, replace(of.column, kind="number"))
        where = tuple(map(self.settled, window.where))
        window = replace(window, of=of, per=per, time=self.clock, where=where)
        measured = [of] if of and window.statistic.in_column_units else []
        value, names = _in_units(condition, measured), [of.name] if of else []
        return Condition(names, condition.op, value, term=condition.term, _window=window)

    def _field(self, name: str, condition: Condition) -> Field:
        spelled, typed = match_names([name], self.stored)[name], typed_of(condition)
        assert typed
        with typed.at(name).pointing():
            require_columns([spelled], self.stored)
        return Field(spelled, self.stored[spelled])

    def _split_at_hyphen(self, condition: Condition) -> Condition:
        """Read `a-b` as a difference, if no column has that name and two have its halves."""
        name = condition.columns[0]
        left, _, right = name.partition("-")
        if condition.term != "column" or name in self.stored or {left, right} - {*self.stored}:
            return condition
        halves, typed = (left, right), typed_of(condition)
        return Condition(halves, condition.op, condition.value, term="difference", _typed=typed)


def _require_kind(field: Field, kinds: list[str]) -> None:
    """Refuse a column that cannot be read as the test needs.

    The reader converts what it can, and names the cells that it cannot. A field has no such
    check, and a list or a time is never anything else.
    """
    kind = field.column.kind
    is_convertible = kind in ("text", "boolean") or kinds[0] != "time"
    is_convertible &= kind not in ("list", "time") and not field.column.source.extract
    if kind not in (*kinds, "other") and not is_convertible:
        raise InputError(f"{field.name!r} is read as {kind}, and this test is for {kinds[0]}.")


def _value_for(condition: Condition, fields: list[Field]) -> Any:
    """Read a condition's value as its column calls for."""
    typed, column = typed_of(condition), fields[0].column
    assert typed
    if isinstance(condition.value, datetime):
        return _time_for(condition.value, fields[0])
    if condition.term != "column":
        return _in_units(condition, fields if condition.term == "difference" else [])
    if not isinstance(condition.value, tuple):
        return _in_units(condition, fields)
    texts = [amount.text for amount in typed.amounts] or condition.value
    if condition.op in Membership.ops and column.kind == "boolean":
        truths = [TRUTHS.get(str(text).lower()) for text in texts]
        return texts if None in truths else truths
    if condition.op in Membership.ops and column.kind in ("number", *TICKS_PER_SECOND):
        return _in_units(condition, fields)
    return condition.value if column.kind in ("list", "other") else texts


def _in_units(condition: Condition, fields: list[Field]) -> Any:
    """Give the value in the unit that these columns share."""
    typed = typed_of(condition)
    if not typed or not typed.amounts:
        return condition.value
    units = {_unit_of(field.column) for field in fields}
    unit = units.pop() if len(units) == 1 else ""
    with typed.at(typed.amounts[0].text).pointing():
        numbers = [in_unit(amount, unit) for amount in typed.amounts]
    return numbers if isinstance(condition.value, tuple) else numbers[0]


def _unit_of(column: Column) -> str:
    source = column.source
    is_duration = source.duration or (
        source.extract and source.extract.quantity == Quantity.SECONDS
    )
    return "s" if is_duration else source.unit


def in_unit(amount: Amount, unit: str) -> float:
    """
    >>> in_unit(Amount("1.1 s", 1.1, "s"), "ms")
    1100.0
    """
    if amount.unit in ("", unit):
        return amount.number
    if not unit:
        raise InputError(f"The data gives no unit here, so leave out {amount.unit!r}.")
    converted = conversion(Counter([amount.unit]), 0, unit)
    if converted is None:
        raise InputError(f"{amount} cannot be put in {unit!r}, which is the unit here.")
    return float(f"{amount.number * converted[1][amount.unit]:.14g}")  # without the float's error


def _time_for(limit: datetime, field: Field) -> datetime | float:
    """Put a time on its column's calendar, or among its Unix times."""
    column, calendar = field.column, field.column.source.calendar
    if is_placeholder(limit):
        if calendar is None:
            raise InputError(f"{field.name!r} has no times without a year, so give the year.")
        return in_year(limit, calendar.year_of(limit))
    if column.source.lacks_year:
        raise InputError(
            f"{field.name!r} has no year. Write the day as in Mar 4 18:00, or use {option('year')}."
        )
    if column.kind in TICKS_PER_SECOND:
        since_1970 = limit - datetime(1970, 1, 1, tzinfo=limit.tzinfo and UTC)
        return since_1970 // timedelta(microseconds=1) * TICKS_PER_SECOND[column.kind] // 10**6
    return limit
