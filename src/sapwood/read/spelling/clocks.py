"""What places written times: the zone that their offsets belong to, or the year that they lack.

A time with an offset is held as an instant, in a zone that shows it as it was written. Where no
zone does that for all rows, a second column holds each row's own local time.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date

import polars as pl

from sapwood.base.calendars import Calendar, calendar_for
from sapwood.base.notes import Note
from sapwood.base.table import Column
from sapwood.base.words import listing
from sapwood.read.spelling import assumptions
from sapwood.read.spelling.stamps import Times

_MICROSECONDS_A_MINUTE = 60_000_000
_A_JANUARY = 1_704_067_200_000_000  # in microseconds
# One zone for each way of changing the clock, and for each offset that is no whole hour.
_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Atlantic/Azores", "Europe/Moscow"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Halifax", "America/St_Johns", "America/Anchorage", "America/Mexico_City"),
    *("America/Santiago", "America/Sao_Paulo", "America/Asuncion", "America/Havana"),
    *("Africa/Cairo", "Africa/Casablanca", "Asia/Jerusalem", "Asia/Beirut", "Asia/Tehran"),
    *("Asia/Kabul", "Asia/Kolkata", "Asia/Kathmandu", "Asia/Yangon", "Australia/Darwin"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)


@dataclass(frozen=True)
class ClockSurvey:
    """What some times show of their clock. Those of batches add up."""

    offsets: Counter[int] = field(default_factory=Counter)  # how many times have each
    # In each month, the first and last instant with each offset, in microseconds, and that offset.
    extremes: frozenset[tuple[int, int]] = frozenset()
    days: frozenset[date] = frozenset()  # of times with no year

    @classmethod
    def of(cls, times: Times, *, lacks_year: bool) -> "ClockSurvey":
        if lacks_year:  # no zone can be told without one, so such times stay as written
            return cls(days=frozenset(times.wall.dt.date().drop_nulls().unique()))
        rows = pl.DataFrame({"wall": times.wall, "offset": times.offsets}).drop_nulls()
        instant = pl.col("wall").dt.epoch("us") - pl.col("offset") * _MICROSECONDS_A_MINUTE
        months = rows.group_by(pl.col("wall").dt.truncate("1mo").alias("month"), "offset")
        ends = months.agg(first=instant.min(), last=instant.max())
        extremes = {*ends.select("first", "offset").rows(), *ends.select("last", "offset").rows()}
        return cls(Counter(dict(rows["offset"].value_counts().rows())), frozenset(extremes))

    def __add__(self, other: "ClockSurvey") -> "ClockSurvey":
        return ClockSurvey(
            self.offsets + other.offsets, self.extremes | other.extremes, self.days | other.days
        )

    def clock(self, year: int | None) -> "Clock":
        if self.days:
            return Clock(calendar=calendar_for(self.days, year))
        if not self.offsets:
            return Clock()
        usual = max(sorted(self.offsets), key=self.offsets.__getitem__)
        instants, offsets = zip(*self.extremes, strict=True)
        moments = pl.Series(instants).cast(pl.Datetime("us", "UTC"))
        zones = (fixed_zone(usual), *_ZONES)
        zone = next((z for z in zones if offsets_in(moments, z).to_list() == [*offsets]), zones[0])
        written = tuple(sorted(self.offsets))
        return Clock(zone, usual, written if any(written) else ())


@dataclass(frozen=True)
class Clock:
    """With neither a zone nor a calendar, times stay as they are written."""

    zone: str | None = None
    usual_offset: int | None = None  # minutes east of UTC, taken for a time that has none
    offsets: tuple[int, ...] = ()  # all those that were written, unless they are UTC's
    calendar: Calendar | None = None

    def placed(self, times: Times) -> pl.Series:
        if self.calendar:
            return self.calendar.placed(times.wall)
        if not self.zone:
            return times.wall
        east = times.offsets.fill_null(self.usual_offset) * _MICROSECONDS_A_MINUTE
        return (times.wall.dt.epoch("us") - east).cast(pl.Datetime("us", self.zone))

    def stored(self, column: Column) -> Column:
        """The column, as it is when its times are placed by this clock."""
        source = replace(column.source, offsets=self.offsets, calendar=self.calendar)
        return replace(column, zone=self.zone, source=source)


def fixed_zone(offset: int) -> str:
    """The zone that is always at these minutes east of UTC, or at the whole hour below them."""
    hours = offset // 60
    return f"Etc/GMT{-hours:+d}" if hours else "UTC"  # the signs of these names are reversed


def zone_at(offset: int) -> str:
    """A zone that is at these minutes east of UTC in January, and if possible all year."""
    return str(ClockSurvey(Counter([offset]), frozenset({(_A_JANUARY, offset)})).clock(None).zone)


def offsets_in(instants: pl.Series, zone: str) -> pl.Series:
    local = instants.dt.convert_time_zone(zone).dt
    return (local.base_utc_offset() + local.dst_offset()).dt.total_minutes()


def mixes_clocks(column: Column) -> bool:
    """Whether its zone shows some times otherwise than they were written."""
    offsets = column.source.offsets
    is_fixed = any(column.zone == fixed_zone(offset) for offset in offsets)
    return is_fixed and (len(offsets) > 1 or offsets[0] % 60 != 0)


def local_name(name: str) -> str:
    """Of the column that has each row's own local time."""
    return f"{name}.local"


def offsets_text(offsets: tuple[int, ...]) -> str:
    return listing(f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in offsets)


def clock_notes(name: str, column: Column) -> Iterator[Note]:
    offsets = column.source.offsets
    if column.source.lacks_year:
        yield assumptions.NO_YEAR(name)
    elif mixes_clocks(column):
        yield assumptions.MIXED_CLOCKS(name, offsets=offsets_text(offsets), local=local_name(name))
    elif len(offsets) > 1:
        yield assumptions.ZONE_OF_OFFSETS(name, offsets=offsets_text(offsets), zone=column.zone)
