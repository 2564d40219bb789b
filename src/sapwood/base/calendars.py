"""Units of time, and the years given to times that were written without one, as syslog's are."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import polars as pl

Day = TypeVar("Day", bound=date)  # with a time of day or without

HOUR, DAY = 3_600, 86_400  # in seconds

# Times with no known year lie around this leap year. No data is about it, so they can be told
# from all others wherever they are printed, and it is still within the range of pandas.
LEAP_YEAR = 2252
_PLACEHOLDER_YEARS = range(LEAP_YEAR - 2, LEAP_YEAR + 2)
_DAYS_OF_MARGIN = 50


@dataclass(frozen=True)
class Calendar:
    """Each time falls in the twelve months from `first_day`. SQL can do that row by row."""

    first_day: date
    year_is_known: bool = False  # else the year is a placeholder, and weekdays mean nothing
    span: tuple[date, date] | None = None  # the first and last day of the log

    def year_of(self, day: date) -> int:
        is_next_year = (day.month, day.day) < (self.first_day.month, self.first_day.day)
        return self.first_day.year + is_next_year

    def placed(self, times: "pl.Series") -> "pl.Series":
        """The times in these twelve months. A 29 February that they lack runs on into March."""
        import polars as pl  # not above, as the help is printed without it

        time, first = pl.first().dt, self.first_day
        is_next_year = time.month().cast(int) * 100 + time.day() < first.month * 100 + first.day
        month = pl.date(first.year + is_next_year.cast(int), time.month(), 1)
        placed = month.cast(pl.Datetime("us")) + (pl.first() - time.truncate("1mo"))
        return times.to_frame().select(placed).to_series().alias("")


def is_placeholder(day: date) -> bool:
    return day.year in _PLACEHOLDER_YEARS


def calendar_for(days: Collection[date], year: int | None = None) -> Calendar:
    """For a log with rows on these days of any year. `year` is the one in which it begins.

    The log begins after the longest stretch without rows. Its twelve months begin a little
    earlier, to leave room for rows that come before it.

    >>> calendar_for([date(2000, 1, 2), date(2000, 12, 30)], year=2024).span
    (datetime.date(2024, 12, 30), datetime.date(2025, 1, 2))
    """
    ordered = sorted({day.replace(year=LEAP_YEAR) for day in days})
    idle_days = [(day - ordered[at - 1]).days % 366 or 366 for at, day in enumerate(ordered)]
    at = idle_days.index(max(idle_days))
    start, end = ordered[at], ordered[at - 1]
    first = start
    if idle_days[at] > _DAYS_OF_MARGIN:
        first = (start.replace(day=1) - timedelta(days=1)).replace(day=15)
    if year is None:
        first = placeholder_start(first, days)
    else:
        first = in_year(first, year - (first.year < start.year))
    year_of = Calendar(first).year_of
    span = in_year(start, year_of(start)), in_year(end, year_of(end))
    return Calendar(first, year is not None, span)


def placeholder_start(first: date, days: Collection[date]) -> date:
    """That day, in the year from which February is as long as in a log of these days.

    Where the log does not show it, there is a 29th, so that a later one falls on no other day.
    """
    has_leap_day = any((day.month, day.day) == (2, 29) for day in days)
    is_short = not has_leap_day and {2, 3} <= {day.month for day in days}
    february = LEAP_YEAR - 1 if is_short else LEAP_YEAR
    return in_year(first, february - (first.month > 2))


def in_year(day: Day, year: int) -> Day:
    """In a year that has no 29 February, that day is 1 March."""
    return day.replace(year=year, day=1) + timedelta(days=day.day - 1)
