"""SQL for a field's value, the same as `derive/fields` gives."""

import re

from sapwood.base.calendars import Calendar
from sapwood.base.errors import InputError
from sapwood.base.extract import (
    CEF_ESCAPE,
    DURATION,
    MONTHS,
    NO_VALUE,
    PER_SECOND,
    QUOTINGS,
    XML_ENTITIES,
    Escaping,
    Extract,
    Quantity,
    Stamp,
    StampPart,
    Step,
    Take,
)
from sapwood.base.table import Column
from sapwood.export.dialects import Dialect

_TEXT = "field_text"  # what `Dialect.let` binds a field's text to


def extract_sql(column: Column, raw_sql: str, dialect: Dialect) -> str:
    """The field's typed value, given SQL for the text that it is taken from.

    A time has no zone: it is in UTC if the column has one.
    A duration is a number of seconds.
    """
    extract = column.source.extract
    if extract is None:
        return raw_sql
    if column.kind == "list":
        return dialect.let(_TEXT, _written(extract, raw_sql, dialect), dialect.json_items(_TEXT))
    text = _decoded(_written(extract, raw_sql, dialect), extract.encoding, dialect)
    if column.kind == "text":
        return text
    return dialect.let(_TEXT, text, _typed(_TEXT, column, extract, dialect))


def _written(extract: Extract, text: str, dialect: Dialect) -> str:
    needs_patterns = extract.steps or extract.stamp or extract.quantity != Quantity.AS_WRITTEN
    if needs_patterns and not dialect.has_patterns:
        raise InputError(
            f"{dialect.title} has no regular expressions, so it cannot take a field out of "
            f"{extract.column!r}. Use DuckDB, PostgreSQL or Spark."
        )
    if outer := extract.within:
        text = _decoded(_written(outer, text, dialect), outer.encoding, dialect)
    for step in extract.steps:
        text = _step(text, step, dialect)
    return _json_value(text, extract, dialect) if extract.keys else text


def _step(text: str, step: Step, dialect: Dialect) -> str:
    if step.take == Take.GROUP:
        return dialect.group(text, step.pattern, step.group)
    if step.take == Take.MATCH:
        return dialect.nth_match(text, step.pattern, step.group)
    if step.take == Take.UNMATCHED:
        match = dialect.nth_match("whole", step.pattern, 1)
        return dialect.let("whole", text, f"CASE WHEN {match} IS NULL THEN whole END")
    group = dialect.group("whole", step.pattern, step.group)
    return dialect.let("whole", text, f"COALESCE(NULLIF({group}, ''), whole)")


def _decoded(text: str, encoding: Escaping, dialect: Dialect) -> str:
    if encoding in QUOTINGS:
        bare = dialect.replace_all("quoted", QUOTINGS[encoding])
        unquoted = f"CASE WHEN left(quoted, 1) = '\"' THEN {bare} ELSE quoted END"
        text = dialect.let("quoted", text, unquoted)
    elif encoding == Escaping.CEF:
        text = dialect.replace_all(text, CEF_ESCAPE)
    elif encoding == Escaping.XML:
        for entity, character in XML_ENTITIES.items():
            text = f"replace({text}, '{entity}', {dialect.string(character)})"
    elif encoding == Escaping.JSON:
        text = dialect.compact_json(text)
    for word in NO_VALUE:
        text = f"NULLIF({text}, '{word}')"
    return text


def _json_value(text: str, extract: Extract, dialect: Dialect) -> str:
    """As text, or NULL if the cell is no JSON."""
    if any(re.search(r"""["'\\]""", key) for key in extract.keys):
        raise InputError(
            f"SQL cannot name a key with a quote or a backslash in {extract.column!r}."
        )
    return dialect.json_value(text, extract.keys)


def _typed(text: str, column: Column, extract: Extract, dialect: Dialect) -> str:
    if column.kind == "boolean":
        return f"CASE lower({text}) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END"
    if extract.stamp:
        return _time(text, extract.stamp, column.source.calendar, dialect)
    if extract.quantity == Quantity.SECONDS:
        return _seconds(text, dialect)
    number = dialect.numeral(text)
    if extract.quantity == Quantity.AS_WRITTEN:
        return number
    facility = f"FLOOR({number} / 8)"
    return facility if extract.quantity == Quantity.FACILITY else f"({number} - 8 * {facility})"


def _seconds(text: str, dialect: Dialect) -> str:
    *amounts, unit = (f"NULLIF({dialect.group(text, DURATION, n)}, '')" for n in range(1, 5))
    hours, minutes, last = (f"COALESCE({dialect.as_double(amount)}, 0)" for amount in amounts)
    cases = " ".join(f"WHEN '{name}' THEN {ticks}" for name, ticks in PER_SECOND.items())
    total = f"{hours} * 3600 + {minutes} * 60 + {last} / CASE {unit} {cases} ELSE 1 END"
    return f"CASE WHEN {dialect.matches(text, DURATION[1:-1])} THEN {total} END"


def _time(text: str, stamp: Stamp, calendar: Calendar | None, dialect: Dialect) -> str:
    """The pattern is matched once, and gives a list of the time's parts."""
    parts = dialect.groups(text, stamp.pattern, len(stamp.parts))
    written = {
        part: f"NULLIF({dialect.among_groups('parts', number)}, '')"
        for number, part in enumerate(stamp.parts, 1)
    }
    return dialect.let("parts", parts, _from_parts(written, stamp, calendar, dialect))


def _from_parts(
    written: dict[StampPart, str], stamp: Stamp, calendar: Calendar | None, dialect: Dialect
) -> str:
    def whole(text: str) -> str:
        return f"CAST({text} AS BIGINT)"

    number = {part: whole(text) for part, text in written.items()}
    if StampPart.UNIX_SECOND in written:
        year, month, seconds = "1970", "1", number[StampPart.UNIX_SECOND]
    else:
        month, day = number.get(StampPart.MONTH, ""), number[StampPart.DAY]
        if name := written.get(StampPart.MONTH_NAME):
            month = f"(POSITION(lower({name}) IN '{MONTHS}') + 2) / 3"
        if calendar:
            first = calendar.first_day
            is_later = f"{month} * 100 + {day} < {first.month * 100 + first.day}"
            year = f"{first.year} + CASE WHEN {is_later} THEN 1 ELSE 0 END"
        else:
            year = (
                number.get(StampPart.YEAR) or f"({number[StampPart.SHORT_YEAR]} + 30) % 100 + 1970"
            )
        hour, minute, second = (
            f"COALESCE({number[part]}, 0)" if part in number else "0"
            for part in (StampPart.HOUR, StampPart.MINUTE, StampPart.SECOND)
        )
        if half := written.get(StampPart.HALF):
            cases = f"WHEN 'am' THEN {hour} % 12 WHEN 'pm' THEN {hour} % 12 + 12"
            hour = f"CASE lower({half}) {cases} ELSE {hour} END"
        if stamp.offset is not None:
            minute += f" - {_minutes_east(written, stamp.offset)}"
        seconds = f"((({day} - 1) * 24 + {hour}) * 60 + {minute}) * 60 + {second}"
    within = []
    if fraction := written.get(StampPart.FRACTION):
        within.append(whole(f"left({fraction} || '00000', 6)"))
    if milliseconds := number.get(StampPart.MILLISECOND):
        within.append(f"{milliseconds} * 1000")
    ticks = f"({seconds}) * 1000000" + (f" + COALESCE({', '.join(within)}, 0)" if within else "")
    return dialect.time_in_month(f"CAST({year} AS INTEGER)", f"CAST({month} AS INTEGER)", ticks)


def _minutes_east(written: dict[StampPart, str], usual: int) -> str:
    figures = f"CAST(replace({written[StampPart.OFFSET]}, ':', '') AS BIGINT)"
    hours_and_minutes = f"CAST(({figures} - {figures} % 100) * 0.6 AS BIGINT) + {figures} % 100"
    return (
        f"CASE WHEN {written.get(StampPart.UTC, 'NULL')} IS NOT NULL THEN 0 "
        f"WHEN ABS({figures}) < 15 THEN {figures} * 60 "
        f"ELSE COALESCE({hours_and_minutes}, {usual:d}) END"
    )
