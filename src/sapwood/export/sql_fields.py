"""SQL for a column's value as a table would hold it, given how its source wrote it."""

from sapwood.base.errors import InputError
from sapwood.export.dialects import Dialect
from sapwood.export.sql_extracts import extract_sql
from sapwood.rules.tree import Field

_PADDING = " \N{NO-BREAK SPACE}\t\r\n"


def field_sql(field: Field, dialect: Dialect) -> str:
    kind, source = field.column.kind, field.column.source
    if source.extract:
        raw = source.path and dialect.nested(source.path, "text")
        return extract_sql(field.column, raw or dialect.name(source.extract.column), dialect)
    if source.date_and_time:
        date, time = (f"CAST({dialect.name(n)} AS {dialect.text})" for n in source.date_and_time)
        return dialect.from_text(f"(substr({date}, 1, 10) || ' ' || {time})", kind)
    if source.namesake:
        refuse_namesake(field.name, dialect)
    value = dialect.nested(source.path, kind) if source.path else dialect.name(field.name)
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
    value, offsets = field_sql(field, dialect), field.column.source.offsets
    if field.column.source.derived_from:
        return value
    if zone:
        return dialect.clock(value, dialect.in_zone(value, zone))
    if len(offsets) == 1:
        local = f"({dialect.in_zone(value, 'UTC')}) + INTERVAL '{offsets[0]}' MINUTE"
        return dialect.clock(value, local)
    if offsets:
        cause = f"Load {field.name} as text: an instant has lost the offset that it was written in"
        return dialect.clock(value, dialect.failure(cause))
    return value
