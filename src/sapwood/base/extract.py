"""The definition of a field: a column that is taken out of the text of another.

It works on one row at a time, so that Polars and SQL give the same value on any rows. Patterns
keep to what Rust, RE2, PostgreSQL and Java read alike: no lookaround, no shorthand such as
`\\d`, and a literal dollar sign only as `[$]`. In all of them `.` also matches a line break.
"""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

NO_VALUE = ("", "-")  # how logs write that a field is missing
MONTHS = "janfebmaraprmayjunjulaugsepoctnovdec"
NUMERAL = "-?(?:[0-9]{1,30}(?:[.][0-9]*)?|[.][0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_AMOUNT = "([0-9]{1,15}(?:[.][0-9]+)?)"
DURATION = f"^(?:{_AMOUNT}h)?(?:{_AMOUNT}m)?(?:{_AMOUNT} ?(s|ms|us|µs|μs|ns))?$"
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "µs": 10**6, "μs": 10**6, "ns": 10**9}
# Each match of these is replaced by its group.
QUOTING = r'^"|"$|\\(["\\])'
CEF_ESCAPE = r"\\([=|\\])"


@dataclass(frozen=True)
class Step:
    """Narrows a text to one group of a pattern's first match."""

    pattern: str
    group: int = 1


class StampPart(StrEnum):
    YEAR = "year"
    SHORT_YEAR = "short year"  # after 2000
    MONTH = "month"
    MONTH_NAME = "month name"
    DAY = "day"
    HOUR = "hour"
    HALF = "am or pm"
    MINUTE = "minute"
    SECOND = "second"
    FRACTION = "fraction"  # the digits after a second's decimal mark
    MILLISECOND = "millisecond"
    UNIX_SECOND = "unix second"
    OFFSET = "offset"  # such as +0200 or -03:30


@dataclass(frozen=True)
class Stamp:
    """How a time is written. A day past its month's end runs on into the next month."""

    pattern: str
    parts: tuple[StampPart, ...]  # one for each group
    first_day: date | None = None  # with no year, times fall in the twelve months from this day
    offset: int | None = None  # minutes east of UTC to move times to; else they stay as written


class Escaping(StrEnum):
    PLAIN = "plain"
    QUOTED = "quoted"  # it may be in double quotes, with backslashes before quotes
    CEF = "cef"
    JSON = "json"  # an array or an object, as text without white space between its tokens


class Quantity(StrEnum):
    AS_WRITTEN = "as written"
    SECONDS = "seconds"  # of a duration such as 12ms or 1m30s
    FACILITY = "facility"  # of a syslog priority
    SEVERITY = "severity"


@dataclass(frozen=True)
class Extract:
    """The parts apply in this order. Text that is not of the column's kind is missing."""

    column: str
    steps: tuple[Step, ...] = ()  # a line fits the layout if it matches the first
    keys: tuple[str, ...] = ()  # the text is then a JSON object, and these lead to the value
    encoding: Escaping = Escaping.PLAIN
    stamp: Stamp | None = None  # for a time
    quantity: Quantity = Quantity.AS_WRITTEN  # for a number

    @property
    def lacks_year(self) -> bool:
        """Its year is a placeholder, so its weekday means nothing."""
        return self.stamp is not None and self.stamp.first_day is not None
