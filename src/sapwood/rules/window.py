"""Terms that look at earlier rows. Each is computed as a column before any rows are sampled.

Every back end follows these definitions exactly.

- Time is in whole microseconds. A time with a zone is its instant, one without is taken as written,
  and a date is its midnight. A number is floor(seconds × 10⁶ + 0.5), in doubles, and is
  missing from LATEST_MICROSECOND on.
- Rows are in order of time, and ties in the order of the file.
- A row with no time, or with no key where there is one, has a missing value, and is no context for
  any other row. Keys and values are the same only if they are equal: case matters.
- A row's window holds its key's rows from t − span to t, with both ends and all ties. A fixed
  window holds all its key's rows with the same floor(t ÷ span), later ones too.
- A filter says which rows of the window `count` and `distinct` go by. It has no say in which rows
  have a value: a row that fails it still counts those that pass, and gets 0 if none does.
- `distinct` and `mean` go by the values that are present in the window. With none, `distinct` is 0
  and `mean` is missing.
- `first_seen`, `over_usual` and `minus_usual` see only the rows that have a value, and are missing
  for the others. They are also missing with fewer than FEWEST_EARLIER earlier rows, which for
  `first_seen` must lie within the span.
- `mean` counts to six decimals, since a sum of doubles depends on its order. Each value x is
  clipped to ±LARGEST_AVERAGED, and split into W = floor(x) and F = floor((x − W) × 10⁶ + 0.5). Both
  are added exactly, and the mean of n values is (ΣW × 10⁶ + ΣF) ÷ (n × 10⁶), in doubles.
- The median of an even number of values is (lower + upper) ÷ 2. A division by 0, or a result that
  is no number, is missing. A season goes by the column's own clock, as `hour` and `weekday` do.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

from sapwood.base.errors import InputError
from sapwood.base.table import Column
from sapwood.rules.quoting import name_text
from sapwood.rules.statistics import Statistic
from sapwood.rules.tree import Field, Value

# A condition may hold a window, whose filter holds conditions. So this module, which they import,
# imports theirs only as it needs them.
if TYPE_CHECKING:
    from sapwood.rules.condition import Condition

USUAL_ROWS = 50  # the earlier rows whose median is the usual value
FEWEST_EARLIER = 5  # with fewer earlier rows, nothing is usual or new yet
MILLION = 1_000_000
LARGEST_AVERAGED = 1e15
LATEST_MICROSECOND = 4e18  # in either direction

_UNITS = {
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
}


class Season(StrEnum):
    """The usual value is taken only from rows at the same point of this cycle."""

    HOUR_OF_DAY = "hour of day"
    HOUR_OF_WEEK = "hour of week"


@dataclass(frozen=True)
class Window(Value):
    """The definition of a column that is computed from each row and those before it.

    >>> when, who = Field("time", Column("time")), Field("ip", Column("text"))
    >>> Window(Statistic.COUNT, None, who, when, timedelta(seconds=60)).name
    'count(per ip, 1m)'
    """

    statistic: Statistic
    of: Field | None
    per: Field | None  # with none, all rows are of one entity
    time: Field  # times, Unix times, or a number of seconds
    span: timedelta | None = None
    season: Season | None = None
    fixed: bool = False  # time is cut into buckets, for the targets that cannot slide a window
    where: tuple["Condition", ...] = ()  # the filter: only rows that pass all of it are counted

    def __post_init__(self) -> None:
        term = f"The term {self.statistic.value!r}"
        if self.statistic.takes_column != (self.of is not None):
            raise InputError(f"{term} takes {'one' if self.of is None else 'no'} column.")
        if self.statistic.takes_span != (self.span is not None):
            raise InputError(f"{term} takes {'a' if self.span is None else 'no'} window.")
        if self.season and not (
            self.statistic.is_about_usual and self.time.column.kind != "number"
        ):
            raise InputError(f"{term} takes no season here.")
        if self.fixed and not self.statistic.is_count:
            raise InputError(f"{term} takes no fixed window.")
        if self.where and not self.statistic.is_count:
            raise InputError(f"{term} takes no where; only count and distinct do.")
        for condition in self.where:
            if condition.term in tuple(Statistic):
                raise InputError(
                    f"A where tests a row's own columns, and {condition} looks at earlier rows."
                )

    @cached_property
    def name(self) -> str:
        """How a rule prints it, and the name of its column in a table."""
        of = name_text(self.of.name) if self.of else ""
        per = f"per {name_text(self.per.name)}" if self.per else ""
        subject = [of, f"where {self.filter_text}" if self.where else per]
        span = span_text(self.span) if self.span else ""
        parts = [
            " ".join(filter(None, subject)),
            per if self.where else "",  # a comma sets it apart from the filter's last value
            f"fixed {span}" if self.fixed else span,
            f"by {self.season}" if self.season else "",
        ]
        return f"{self.statistic}({', '.join(filter(None, parts))})"

    @cached_property
    def filter_text(self) -> str:
        """The filter, as a rule prints."""
        from sapwood.rules.phrases import phrases

        return " and ".join(phrase.text for phrase in phrases(self.where))

    @property
    def subject(self) -> str:
        """What it looks at. Terms with one subject are seldom separate explanations."""
        return f"earlier rows of {(self.per or self.of or self.time).name}"

    @property
    def column(self) -> Column:
        return Column(self.statistic.gives)

    @property
    def operands(self) -> list[Field]:
        """The columns that it is computed from: those of its filter, and then its own."""
        from sapwood.rules.condition import fields_read

        return [*fields_read(*self.where), *filter(None, (self.of, self.per, self.time))]


def span_text(span: timedelta) -> str:
    """In the largest unit that divides it."""
    unit = next(unit for unit, size in _UNITS.items() if not span % size)
    return f"{span // _UNITS[unit]}{unit}"


def as_span(given: object) -> timedelta:
    """From a timedelta, or from what `span_text` gives."""
    span = given
    if isinstance(given, str) and (found := re.fullmatch("([0-9]{1,5}) ?(d|h|m|s|ms)", given)):
        span = int(found[1]) * _UNITS[found[2]]
    if not isinstance(span, timedelta) or span <= timedelta() or span % _UNITS["ms"]:
        raise InputError(f"A window is a span such as 500ms, 30s, 5m, 1h or 7d; got {given!r}.")
    return span
