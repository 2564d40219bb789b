"""SQL for a column's value as a table would hold it, given how its source wrote it."""

from sapwood.base.errors import InputError
from sapwood.export.dialects import Dialect
from sapwood.export.sql_extracts import extract_sql
from sapwood.read.spelling.clocks import fixed_zone, mixes_clocks
from sapwood.rules.tree import Field

_PADDING = " \N{NO-BREAK SPACE}\t\r\n"


def field_sql(field: Field, dialect: Dialect) -> str:
    kind, source = field.column.kind, field.column.source
    if source.extract:
        raw = source.path and dialect.nested(source.path, "text")
        raw = raw or dialect.name(source.extract.column)
        return extract_sql(field.column, dialect.as_json(raw) if source.objects else raw, dialect)
    if source.date_and_time:
        date, time = (f"CAST({dialect.name(n)} AS {dialect.text})" for n in source.date_and_time)
        return dialect.from_text(f"(substr({date}, 1, 10) || ' ' || {time})", kind)
    if source.namesake:
        refuse_namesake(field.name, dialect)
    name = source.local_time_of or field.name
    value = dialect.nested(source.path, kind) if source.path else dialect.name(name)
    if source.duration:
        return dialect.seconds(value)
    may_be_instant = dialect.has_instants and (field.column.zone or source.offsets)
    if source.padded and not may_be_instant:  # as text, it would be on the session's clock
        trimmed = dialect.trim(dialect.as_text(value), _PADDING)
        value = dialect.from_text(f"NULLIF({trimmed}, '')", kind)
    return dialect.typed(value, kind, delimited=source.delimited and not source.padded)


def refuse_namesake(name: str, dialect: Dialect) -> None:
    """For a column beside which is another whose name differs only by case."""
    if dialect.names_ignore_case:
        raise InputError(
            f"{dialect.title} cannot tell {name!r} from a column whose name differs only by case. "
            "Rename one of them."
        )


def clock_sql(field: Field, dialect: Dialect, zone: str | None) -> str:
    """The time on the zone's clock, or else on the one that it was written in."""
    value, source, own_zone = field_sql(field, dialect), field.column.source, field.column.zone
    offsets = source.offsets
    if source.extract and zone and zone != "UTC":
        return dialect.moved(value, "UTC", zone)
    if source.extract or source.date_and_time:
        return value
    if zone == own_zone and mixes_clocks(field.column) and not dialect.has_instants:
        hours = next(offset // 60 for offset in offsets if fixed_zone(offset) == zone)
        return f"strftime('%Y-%m-%d %H:%M:%f', {value}, '{hours:+d} hours')"  # as SQLite has it
    if zone and len(offsets) > 1 and dialect.has_instants:  # so text is not taken as it is written
        return dialect.in_zone(value, zone)
    if zone and offsets and own_zone and own_zone != zone and dialect.has_instants:
        local = dialect.clock(value, dialect.in_zone(value, own_zone))
        return dialect.moved(local, own_zone, zone)
    if zone:
        return dialect.clock(value, dialect.in_zone(value, zone))
    if len(offsets) == 1:
        local = f"({dialect.in_zone(value, 'UTC')}) + INTERVAL '{offsets[0]}' MINUTE"
        return dialect.clock(value, local)
    if offsets:
        name = source.local_time_of or field.name
        cause = f"Load {name} as text: an instant has lost the offset that it was written in"
        return dialect.clock(value, dialect.failure(cause))
    return value
