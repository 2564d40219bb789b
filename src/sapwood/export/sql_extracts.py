"""SQL for a field's value, the same as `derive/fields` gives."""

import re
from collections.abc import Sequence

from sapwood.base.calendars import Calendar
from sapwood.base.errors import InputError
from sapwood.base.extract import (
    CEF_ESCAPE,
    DURATION,
    MONTHS,
    NO_VALUE,
    NUMERAL,
    PER_SECOND,
    QUOTED,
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
from sapwood.export.dialects.postgres import Postgres
from sapwood.export.dialects.spark import Spark
from sapwood.export.dialects.sqlite import Sqlite

_PIECE = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*\]|\$")  # an escape, a class, or the text's end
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
        return dialect.let(_TEXT, _written(extract, raw_sql, dialect), _json_items(_TEXT, dialect))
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
        return _group(text, step.pattern, step.group, dialect)
    if step.take == Take.MATCH:
        return dialect.nth_match(text, _pattern(step.pattern, dialect), step.group)
    if step.take == Take.UNMATCHED:
        match = dialect.nth_match("whole", _pattern(step.pattern, dialect), 1)
        return dialect.let("whole", text, f"CASE WHEN {match} IS NULL THEN whole END")
    group = _group("whole", step.pattern, step.group, dialect)
    return dialect.let("whole", text, f"COALESCE(NULLIF({group}, ''), whole)")


def _pattern(pattern: str, dialect: Dialect) -> str:
    """As a literal, in which `.` also matches a line break."""
    flags, pattern = ("si", pattern[4:]) if pattern.startswith("(?i)") else ("s", pattern)
    pattern = _PIECE.sub(lambda piece: dialect.in_patterns.get(piece[0], piece[0]), pattern)
    if isinstance(dialect, Spark):
        # Java's stack grows with each round of a group unless that is possessive, which changes no
        # match of a quoted string.
        pattern = pattern.replace(r"\\]*)*", r"\\]*)*+")
    return dialect.string(f"(?{flags}){pattern}")


def _group(text: str, pattern: str, group: int, dialect: Dialect) -> str:
    """NULL if the pattern does not match. A group that takes no part may be NULL or empty."""
    if isinstance(dialect, Postgres):
        return f"(regexp_match({text}, {_pattern(pattern, dialect)}))[{group:d}]"
    if isinstance(dialect, Spark) or group <= 9:  # DuckDB numbers no more
        return f"regexp_extract({text}, {_pattern(pattern, dialect)}, {group:d})"
    names = [f"g{number}" for number in range(1, group + 1)]
    return f"regexp_extract({text}, {_pattern(pattern, dialect)}, {names}).g{group}"


def _replaced(text: str, pattern: str, dialect: Dialect) -> str:
    """Each match becomes its group."""
    return dialect.replace_all(
        text, pattern.replace("$", r"\z" if isinstance(dialect, Spark) else "$")
    )


def _decoded(text: str, encoding: Escaping, dialect: Dialect) -> str:
    if encoding in QUOTINGS:
        bare = _replaced("quoted", QUOTINGS[encoding], dialect)
        unquoted = f"CASE WHEN left(quoted, 1) = '\"' THEN {bare} ELSE quoted END"
        text = dialect.let("quoted", text, unquoted)
    elif encoding == Escaping.CEF:
        text = _replaced(text, CEF_ESCAPE, dialect)
    elif encoding == Escaping.XML:
        for entity, character in XML_ENTITIES.items():
            text = f"replace({text}, '{entity}', {dialect.string(character)})"
    elif encoding == Escaping.JSON and isinstance(dialect, Postgres):  # the others write it anew
        text = _replaced(text, rf"({QUOTED})|[ \t\r\n]", dialect)
    for word in NO_VALUE:
        text = f"NULLIF({text}, '{word}')"
    return text


def _json_value(text: str, extract: Extract, dialect: Dialect) -> str:
    """As text, or NULL if the cell is no JSON."""
    if any(re.search(r"""["'\\]""", key) for key in extract.keys):
        raise InputError(
            f"SQL cannot name a key with a quote or a backslash in {extract.column!r}."
        )
    if isinstance(dialect, Spark):
        path = dialect.string("$" + "".join(f"['{key}']" for key in extract.keys))
        return f"get_json_object({text}, {path})"
    if isinstance(dialect, Postgres):
        keys = ", ".join(map(dialect.string, extract.keys))
        value = f"CAST(cell AS JSON) #>> ARRAY[{keys}]"
        found = f"CASE WHEN {_is_whole_json('cell', dialect)} THEN {value} END"
        return dialect.let("cell", f"CAST({text} AS TEXT)", found)
    path = dialect.string("$" + "".join(f'."{key}"' for key in extract.keys))
    value = f"json_extract_string({text}, {path})"
    if isinstance(dialect, Sqlite):  # it gives true as 1
        sort, found = f"json_type({text}, {path})", f"CAST(json_extract({text}, {path}) AS TEXT)"
        value = f"CASE WHEN {sort} IN ('true', 'false') THEN {sort} ELSE {found} END"
    return f"CASE WHEN json_valid({text}) THEN {value} END"


def _is_whole_json(text: str, dialect: Dialect) -> str:
    """PostgreSQL 15 cannot try a cast. This turns away words, and JSON that was cut short."""
    bare = f"regexp_replace({text}, {dialect.string(f'{QUOTED}|true|false|null')}, '0', 'g')"
    only_json = dialect.matches("bare", r"\s*[\[{][-+0-9.eE,:{}\[\]\s]*")
    balanced = "length(translate(bare, '{[', '')) = length(translate(bare, '}]', ''))"
    return dialect.let("bare", bare, f"{only_json} AND {balanced}")


def _json_items(text: str, dialect: Dialect) -> str:
    if isinstance(dialect, Spark):
        return f"from_json({text}, 'array<string>')"
    if isinstance(dialect, Postgres):
        items = f"ARRAY(SELECT json_array_elements_text(CAST({text} AS JSON)))"
        return (
            f"CASE WHEN left({text}, 1) = '[' AND {_is_whole_json(text, dialect)} THEN {items} END"
        )
    items = f"json_extract_string({text}, '$[*]')"
    if isinstance(dialect, Sqlite):
        items = f"(SELECT json_group_array(CAST(value AS TEXT)) FROM json_each({text}))"
    return f"CASE WHEN substr({text}, 1, 1) = '[' AND json_valid({text}) THEN {items} END"


def _typed(text: str, column: Column, extract: Extract, dialect: Dialect) -> str:
    if column.kind == "boolean":
        return f"CASE lower({text}) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END"
    if extract.stamp:
        return _time(text, extract.stamp, column.source.calendar, dialect)
    if isinstance(dialect, Sqlite):
        return dialect.typed(text, "number", delimited=False)
    if extract.quantity == Quantity.SECONDS:
        return _seconds(text, dialect)
    number = f"CASE WHEN {dialect.matches(text, NUMERAL)} THEN {dialect.as_double(text)} END"
    if extract.quantity == Quantity.AS_WRITTEN:
        return number
    facility = f"FLOOR({number} / 8)"
    return facility if extract.quantity == Quantity.FACILITY else f"({number} - 8 * {facility})"


def _groups(text: str, pattern: str, count: int, dialect: Dialect) -> Sequence[str]:
    return [f"NULLIF({_group(text, pattern, n + 1, dialect)}, '')" for n in range(count)]


def _seconds(text: str, dialect: Dialect) -> str:
    *amounts, unit = _groups(text, DURATION, 4, dialect)
    hours, minutes, last = (f"COALESCE({dialect.as_double(amount)}, 0)" for amount in amounts)
    cases = " ".join(f"WHEN '{name}' THEN {ticks}" for name, ticks in PER_SECOND.items())
    total = f"{hours} * 3600 + {minutes} * 60 + {last} / CASE {unit} {cases} ELSE 1 END"
    return f"CASE WHEN {dialect.matches(text, DURATION[1:-1])} THEN {total} END"


def _time(text: str, stamp: Stamp, calendar: Calendar | None, dialect: Dialect) -> str:
    """The pattern is matched once, and gives a list of the time's parts."""
    pattern, count = _pattern(stamp.pattern, dialect), len(stamp.parts)
    if isinstance(dialect, Postgres):
        parts, each = f"regexp_match({text}, {pattern})", "parts[{}]"
    elif isinstance(dialect, Spark):
        parts = f"transform(sequence(0, {count}), n -> regexp_extract({text}, {pattern}, n))"
        each = "parts[{}]"
    else:
        names = [f"g{number}" for number in range(1, count + 1)]
        parts, each = f"regexp_extract({text}, {pattern}, {names})", "parts['g{}']"
    written = {part: f"NULLIF({each.format(n)}, '')" for n, part in enumerate(stamp.parts, 1)}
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
    start = f"(CAST({year} AS INTEGER), CAST({month} AS INTEGER), 1, 0, 0, 0)"
    if isinstance(dialect, Spark):
        return f"timestampadd(MICROSECOND, {ticks}, make_timestamp_ntz{start})"
    if isinstance(dialect, Postgres):
        return f"make_timestamp{start} + ({ticks}) * INTERVAL '1 microsecond'"
    return f"make_timestamp{start} + to_microseconds({ticks})"


def _minutes_east(written: dict[StampPart, str], usual: int) -> str:
    figures = f"CAST(replace({written[StampPart.OFFSET]}, ':', '') AS BIGINT)"
    hours_and_minutes = f"CAST(({figures} - {figures} % 100) * 0.6 AS BIGINT) + {figures} % 100"
    return (
        f"CASE WHEN {written.get(StampPart.UTC, 'NULL')} IS NOT NULL THEN 0 "
        f"WHEN ABS({figures}) < 15 THEN {figures} * 60 "
        f"ELSE COALESCE({hours_and_minutes}, {usual:d}) END"
    )
