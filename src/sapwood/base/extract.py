"""The definition of a field: a column that is taken out of the text of another.

It works on one row at a time, so that Polars and SQL give the same value on any rows. Patterns
keep to what Rust, RE2, PostgreSQL and Java read alike: no lookaround, no shorthand such as
`\\d`, and a literal dollar sign only as `[$]`. In all of them `.` also matches a line break.
"""

from dataclasses import dataclass
from enum import StrEnum

IN_QUOTES = r'[^"\\]*(?:\\.[^"\\]*)*'  # what stands between double quotes
QUOTED = f'"{IN_QUOTES}"'
NO_VALUE = ("", "-")  # how logs write that a field is missing
MONTHS = "janfebmaraprmayjunjulaugsepoctnovdec"
NUMERAL = "-?(?:[0-9]{1,30}(?:[.][0-9]*)?|[.][0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_AMOUNT = "([0-9]{1,15}(?:[.][0-9]+)?)"
DURATION = f"^(?:{_AMOUNT}h)?(?:{_AMOUNT}m)?(?:{_AMOUNT} ?(s|ms|us|µs|μs|ns))?$"
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "µs": 10**6, "μs": 10**6, "ns": 10**9}


class Take(StrEnum):
    """What a step leaves of a text."""

    GROUP = "group"  # that group of the pattern's first match
    GROUP_OR_ALL = "group or all"  # the same, but a text with no match stays whole
    MATCH = "match"  # the whole of the match with that number
    UNMATCHED = "unmatched"  # all of a text with no match


@dataclass(frozen=True)
class Step:
    """Narrows a text by a pattern."""

    pattern: str
    group: int = 1
    take: Take = Take.GROUP


class StampPart(StrEnum):
    YEAR = "year"
    SHORT_YEAR = "short year"  # from 1970 to 2069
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
    OFFSET = "offset"  # such as +02, +0200 or -03:30
    UTC = "utc"  # such as Z


@dataclass(frozen=True)
class Stamp:
    """How a time is written. A day past its month's end runs on into the next month."""

    pattern: str
    parts: tuple[StampPart, ...]  # one for each group
    offset: int | None = None  # set if times are instants: minutes east, for those that have none

    @property
    def lacks_year(self) -> bool:
        return {StampPart.YEAR, StampPart.SHORT_YEAR, StampPart.UNIX_SECOND}.isdisjoint(self.parts)


class Escaping(StrEnum):
    PLAIN = "plain"
    QUOTED = "quoted"  # it may be in double quotes, with backslashes before quotes
    PARAMETER = "parameter"  # as in RFC 5424, which also has a backslash before ]
    CEF = "cef"
    XML = "xml"
    JSON = "json"  # an array or an object, as text without white space between its tokens


# Each match of these is replaced by its group.
QUOTINGS = {Escaping.QUOTED: r'^"|"$|\\(["\\])', Escaping.PARAMETER: r'^"|"$|\\(["\\\]])'}
CEF_ESCAPE = r"\\([=|\\])"
XML_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}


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
    within: "Extract | None" = None  # the field that it lies in, if it is not right in the column
    is_partial: bool = False  # its column says more than its fields, and so stays in the rules
