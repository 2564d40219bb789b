"""Where DuckDB, SQLite, PostgreSQL and Spark spell the same thing differently."""

import math
from datetime import UTC, datetime

from sapwood.base.errors import InputError, require_choice


class Dialect:
    """DuckDB's spelling, which is near the standard. The others override what differs."""

    quote = '"'
    double = "DOUBLE"
    text = "VARCHAR"

    def name(self, name: str) -> str:
        _refuse_nul(name)
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def string(self, text: str) -> str:
        _refuse_nul(text)
        return "'" + text.replace("'", "''") + "'"

    def number(self, number: float) -> str:
        if isinstance(number, int) and not 2**24 < abs(number) < 2**53:
            return str(number)
        if math.isinf(number):
            return self.as_double(f"'{'-' * (number < 0)}Infinity'")
        # An exponent makes the literal a double, so a float32 column is widened to meet it.
        written = repr(number)
        return written if "e" in written else f"{written}e0"

    def timestamp(self, moment: datetime) -> str:
        return f"{'TIMESTAMPTZ' if moment.tzinfo else 'TIMESTAMP'} '{moment}'"

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double})"

    def is_nan(self, value: str) -> str | None:
        """NaN is greater than every number in these engines, but missing in a rule."""
        return f"isnan({value})"

    def local_time(self, value: str, zone: str) -> str:
        return f"({value} AT TIME ZONE {self.string(zone)})"

    def hour(self, value: str) -> str:
        return f"EXTRACT(HOUR FROM {value})"

    def weekday(self, value: str) -> str:
        return f"EXTRACT(ISODOW FROM {value})"

    def instant(self, value: str, *, zoned: bool) -> str:  # noqa: ARG002
        """A time column, ready to be compared with `timestamp()`."""
        return value

    def floor(self, value: str) -> str:
        """The whole number at or below a double, or NULL for NaN and infinity."""
        return f"TRY_CAST(FLOOR({value}) AS BIGINT)"


class Postgres(Dialect):
    double = "DOUBLE PRECISION"

    def string(self, text: str) -> str:
        quoted = super().string(text)
        # E'' means the same whatever standard_conforming_strings is set to.
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def number(self, number: float) -> str:
        return super().number(number).removesuffix("e0")

    def is_nan(self, value: str) -> str:
        return f"({value} = {self.as_double(self.string('NaN'))})"

    def floor(self, value: str) -> str:
        return f"CASE WHEN ABS({value}) < 9e18 THEN CAST(FLOOR({value}) AS BIGINT) END"


class Sqlite(Dialect):
    quote = "`"  # a misspelt name in double quotes would be read as a string
    double = "REAL"
    text = "TEXT"

    def number(self, number: float) -> str:
        infinite = isinstance(number, float) and math.isinf(number)
        return "-" * (number < 0) + "9e999" if infinite else super().number(number)

    def timestamp(self, moment: datetime) -> str:
        return f"julianday('{moment}')"

    def is_nan(self, value: str) -> None:  # noqa: ARG002
        return None  # SQLite stores NaN as NULL

    def local_time(self, value: str, zone: str) -> str:  # noqa: ARG002
        return value  # it knows no zones, so the text must be written on the column's own clock

    def hour(self, value: str) -> str:
        return self._part("%H", value)

    def weekday(self, value: str) -> str:
        return f"(({self._part('%w', value)} + 6) % 7 + 1)"

    def instant(self, value: str, *, zoned: bool) -> str:
        return f"julianday({value if zoned else f'substr({value}, 1, 23)'})"

    def floor(self, value: str) -> str:
        whole = f"CAST({value} AS INTEGER)"
        return f"CASE WHEN ABS({value}) < 9e18 THEN {whole} - ({value} < {whole}) END"

    @staticmethod
    def _part(pattern: str, value: str) -> str:
        # The offset is cut off, or strftime would move the time to UTC.
        return f"CAST(strftime('{pattern}', substr({value}, 1, 19)) AS INTEGER)"


class Spark(Dialect):
    quote = "`"
    text = "STRING"

    def name(self, name: str) -> str:
        if "${" in name:
            raise InputError(f"Spark would read the column {name!r} as a variable. Rename it.")
        return super().name(name)

    def string(self, text: str) -> str:
        _refuse_nul(text)
        escaped = text.replace("\\", "\\\\").replace("'", "\\'")
        return "'" + escaped.replace("${", "$\\u007B") + "'"  # ${…} is substituted even in quotes

    def timestamp(self, moment: datetime) -> str:
        return (
            f"TIMESTAMP '{moment.astimezone(UTC)}'"
            if moment.tzinfo
            else f"TIMESTAMP_NTZ '{moment}'"
        )

    def local_time(self, value: str, zone: str) -> str:
        # By way of the epoch, so that the session's own zone plays no part.
        utc = f"timestampadd(SECOND, unix_seconds({value}), TIMESTAMP_NTZ '1970-01-01')"
        return f"convert_timezone('UTC', {self.string(zone)}, {utc})"

    def weekday(self, value: str) -> str:
        return f"(weekday({value}) + 1)"

    def floor(self, value: str) -> str:
        return f"CASE WHEN ABS({value}) < 9e18 THEN FLOOR({value}) END"


DIALECTS = {"duckdb": Dialect(), "sqlite": Sqlite(), "postgres": Postgres(), "spark": Spark()}


def dialect_named(name: str) -> Dialect:
    require_choice("The dialect", name, DIALECTS)
    return DIALECTS[name]


def _refuse_nul(text: str) -> None:
    if "\0" in text:
        raise InputError(f"SQL text cannot hold the NUL character in {text!r}.")
