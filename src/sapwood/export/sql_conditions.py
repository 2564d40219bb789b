"""SQL that selects exactly the rows that `rules.evaluate` does."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from sapwood.base.calendars import DAY, HOUR
from sapwood.base.source import Source
from sapwood.base.table import TICKS_PER_SECOND, Column, number_codes
from sapwood.base.words import exact
from sapwood.export.dialects import Dialect, any_of, negation
from sapwood.export.sql_addresses import in_networks_sql
from sapwood.export.sql_fields import clock_sql, field_sql
from sapwood.rules.alphabet import ConsistsOf
from sapwood.rules.condition import Condition, lower
from sapwood.rules.text import folded
from sapwood.rules.tree import (
    Arithmetic,
    CharacterCount,
    Compare,
    Field,
    HasItem,
    HasText,
    InNetwork,
    IsMissing,
    OneOf,
    Predicate,
    TimePart,
    Value,
    fields_in,
    unknown,
)
from sapwood.rules.window import Window


def column_name(window: Window) -> str:
    """What an engine calls the window's column.

    A filter's text gives way to a digest: engines ignore case in names, and refuse some marks.
    """
    if not window.where:
        return window.name
    digest = hashlib.sha256(window.name.encode()).hexdigest()[:12]
    return f"{replace(window, where=()).name} {digest}"


@dataclass(frozen=True)
class SqlWriter:
    dialect: Dialect
    as_loaded: bool = False  # the table is the raw input, so each column's source counts
    in_any_session: bool = False  # whose time zone must then play no part
    renamed: Mapping[Window, str] | None = None  # else a window's column has its `column_name`

    def all_of(self, conditions: Iterable[Condition]) -> str:
        lowered = map(lower, conditions)
        return " AND ".join(dict.fromkeys(sql for test in lowered for sql in self._tests(test)))

    def unless_missing(self, field: Field) -> str:
        """The field's value, with NULL for every way of being missing."""
        value, gaps = self.value(field), self._gap_tests(IsMissing(field, negated=True))
        return f"CASE WHEN NOT ({' OR '.join(gaps)}) THEN {value} END" if gaps else value

    def microseconds(self, clock: Field) -> str:
        """Since 1970, as a whole number. A time with no zone is taken as it is written."""
        dialect, column = self.dialect, clock.column
        if column.kind == "time":
            time = self._timestamp(clock, column.zone and "UTC")
            return dialect.microseconds(time, as_written=not column.zone)
        ticks = TICKS_PER_SECOND.get(column.kind, 1)
        per_tick = 1_000_000 // ticks or dialect.number(1_000_000 / ticks)
        scaled = f"({dialect.as_double(self.unless_missing(clock))} * {per_tick} + 0.5)"
        return f"CASE WHEN ABS({scaled}) < 4e18 THEN {dialect.floor(scaled)} END"

    def clock_part(self, part: Literal["hour", "weekday"], clock: Field) -> str:
        """Of a window's clock, which may be loaded as dates or text."""
        if clock.column.kind != "time":
            return self._epoch_part(part, clock)
        time = self._timestamp(clock, clock.column.zone)
        return self.dialect.hour(time) if part == "hour" else self.dialect.weekday(time)

    def _timestamp(self, clock: Field, zone: str | None) -> str:
        clock = self._as_stored(clock)
        time, source = clock_sql(clock, self.dialect, zone), clock.column.source
        return time if zone or source.offsets or source.extract else self.dialect.as_timestamp(time)

    def _tests(self, test: Predicate) -> list[str]:
        """Tests that must all be true. NULL counts as false, so none is negated as a whole."""
        dialect, value, gaps = self.dialect, self.value(test.value), self._gap_tests(test)
        match test:
            case IsMissing(tested, negated):
                if isinstance(tested, Field) and tested.column.kind == "time":
                    value = dialect.comparable(value, as_written=True)
                if not negated:
                    return ["(" + " OR ".join([f"{value} IS NULL", *gaps]) + ")"]
                sql = f"{value} IS NOT NULL"
            case OneOf(_, choices, negated):
                sql = f"{value} {negation(negated)}IN ({', '.join(map(self._literal, choices))})"
            case Compare(Field() as field, sign, datetime() as limit):
                sql = self._time_bound(field, sign, limit)
            case Compare(_, sign, limit):
                sql = f"{value} {sign} {self._literal(limit)}"
            case HasText(_, place, parts, negated):
                found = [dialect.has_text(value, place, part) for part in folded(parts)]
                sql = f"{negation(negated)}({any_of(found)})" if negated or found[1:] else found[0]
            case HasItem(_, choices, negated):
                sql = dialect.has_item(value, list(map(self._literal, choices)))
                sql = f"{value} IS NOT NULL AND NOT {sql}" if negated else sql
            case ConsistsOf():
                sql = dialect.consists_of(value, test)
            case InNetwork(_, networks, negated):
                sql = in_networks_sql(value, networks, negated, dialect)
            case _:
                raise unknown(test, "SQL")
        return [sql, *(f"NOT {gap}" for gap in gaps)]

    def value(self, node: Value) -> str:
        """It may be NaN or a missing-value code where a table would hold a null."""
        dialect = self.dialect
        match node:
            case Field():
                return field_sql(self._as_stored(node), dialect)
            case Window():
                return dialect.name(self.renamed[node] if self.renamed else column_name(node))
            case Arithmetic(sign, one, other):
                # As doubles, whole numbers neither overflow nor divide without their remainder.
                left, right = (dialect.as_double(self.value(side)) for side in (one, other))
                return f"({left} {sign} {f'NULLIF({right}, 0)' if sign == '/' else right})"
            case TimePart(part, field) if field.column.kind in TICKS_PER_SECOND:
                return self._epoch_part(part, field)
            case TimePart(part, field):
                time = self._clock(field, field.column.zone)
                return dialect.hour(time) if part == "hour" else dialect.weekday(time)
            case CharacterCount(field, among):
                text = self.value(field)
                if among is None:
                    return f"length({text})"
                return f"(length({text}) - length({dialect.without(text, among)}))"
        raise unknown(node, "SQL")

    def _as_stored(self, field: Field) -> Field:
        if self.as_loaded:
            return field
        return Field(field.name, replace(field.column, source=Source()))

    def _clock(self, field: Field, zone: str | None) -> str:
        field = self._as_stored(field)
        time = clock_sql(field, self.dialect, zone)
        unplaced = not zone and not field.column.source.offsets
        return self.dialect.sessionless(time) if unplaced and self.in_any_session else time

    def _time_bound(self, field: Field, sign: str, limit: datetime) -> str:
        zone = "UTC" if limit.tzinfo else field.column.zone
        as_written = not limit.tzinfo or field.column.zone == "UTC"
        time = self.dialect.comparable(self._clock(field, zone), as_written=as_written)
        naive = limit.astimezone(UTC).replace(tzinfo=None) if limit.tzinfo else limit
        return f"{time} {sign} {self.dialect.timestamp(naive)}"

    def _epoch_part(self, part: str, field: Field) -> str:
        ticks = (HOUR if part == "hour" else DAY) * TICKS_PER_SECOND[field.column.kind]
        units = self.dialect.floor(f"{self.dialect.as_double(self.value(field))} / {ticks}")
        # The second % mends the sign for times before 1970, a Thursday.
        if part == "hour":
            return f"((({units}) % 24 + 24) % 24)"
        return f"((({units}) % 7 + 10) % 7 + 1)"

    def _gap_tests(self, test: Predicate) -> list[str]:
        """The ways, other than NULL, in which the tested value can be missing."""
        fields, value = fields_in(test.value), self.value(test.value)
        if isinstance(test.value, Window):  # its operands' gaps were dealt with in computing it
            is_nan = self.dialect.is_nan(value) if test.value.statistic.is_about_usual else None
            return [is_nan] if is_nan else []
        gaps = [
            f"({self.value(field)} IN ({', '.join(literals)}))"
            for field in dict.fromkeys(fields)
            if (literals := self._code_literals(field.column))
        ]
        column = fields[0].column
        if column.kind == "other":
            return [*gaps, f"(CAST({value} AS {self.dialect.text}) IN ('NaN', 'nan', '-nan'))"]
        match test:
            case Compare(sign="<" | "<=") | OneOf(negated=False):
                return gaps  # NaN fails these by itself
        numeric = column.kind not in ("text", "boolean", "time", "list")
        is_extracted = self.as_loaded and isinstance(test.value, Field) and column.source.extract
        is_nan = self.dialect.is_nan(value) if numeric and not is_extracted else None
        return [*gaps, is_nan] if is_nan else gaps

    def _code_literals(self, column: Column) -> list[str]:
        if column.kind == "text":
            return [self.dialect.string(exact(code)) for code in column.missing]
        if column.kind in ("boolean", "time", "list"):
            return []
        return list(map(self.dialect.number, number_codes(column.missing)))

    def _literal(self, value: object) -> str:
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, int | float):
            return self.dialect.number(value)
        return self.dialect.string(str(value))
