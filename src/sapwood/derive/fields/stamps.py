"""The ways in which logs write times, and which of them a column has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.extract import MONTHS, Stamp, StampPart
from sapwood.derive.fields.values import groups_of, minutes_east, read_times

_NAMES = [MONTHS[at : at + 3] for at in range(0, 36, 3)]
_ZONES = "UTC|GMT|[ECMP][SD]T|[CEWM]ES?T|AE[SD]T|NZ[SD]T|[BIJK]ST|HKT|SGT|MSK|BRT"
_PARTS = {
    "Y": (StampPart.YEAR, "19[7-9][0-9]|20[0-9][0-9]"),
    "y": (StampPart.SHORT_YEAR, "[0-9][0-9]"),
    "m": (StampPart.MONTH, "1[0-2]|0?[1-9]"),
    "mm": (StampPart.MONTH, "1[0-2]|0[1-9]"),
    "b": (StampPart.MONTH_NAME, "|".join(f"{name.title()}|{name.upper()}" for name in _NAMES)),
    "d": (StampPart.DAY, "3[01]|[12][0-9]|0?[1-9]"),
    "dd": (StampPart.DAY, "3[01]|[12][0-9]|0[1-9]"),
    "H": (StampPart.HOUR, "2[0-3]|[01]?[0-9]"),
    "HH": (StampPart.HOUR, "2[0-3]|[01][0-9]"),
    "p": (StampPart.HALF, "AM|PM|am|pm"),
    "M": (StampPart.MINUTE, "[0-5]?[0-9]"),
    "MM": (StampPart.MINUTE, "[0-5][0-9]"),
    "S": (StampPart.SECOND, "60|[0-5]?[0-9]"),
    "SS": (StampPart.SECOND, "60|[0-5][0-9]"),
    "f": (StampPart.FRACTION, "[0-9]{1,9}"),
    "fff": (StampPart.FRACTION, "[0-9]{3}(?:[0-9]{3}){0,2}"),
    "ms": (StampPart.MILLISECOND, "[0-9]{1,3}"),
    "unix": (StampPart.UNIX_SECOND, "1[0-9]{9}"),
    "z": (StampPart.OFFSET, "[-+][01][0-9]:?[0-9][05]"),
}
_PLACEHOLDER = re.compile("<([A-Za-z]+)>")
_ZONE = f"(?:Z|(?: | ?GMT| ?UTC)?<z>|[-+][01][0-9])?(?: (?:{_ZONES}))?"
_CLOCK = f"<H>:<MM>:<SS>(?:[.,:]<f>)?(?: ?<p>)?{_ZONE}"
_LOOSE_CLOCK = f"<H>[-:.]<MM>(?:[-:.]<SS>(?:[.,:]<f>)?)?(?: ?<p>)?{_ZONE}"
_WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_THEN = "(?:[-T_:|\t]|,? +)"
_DAYS_OF_MARGIN = 50


@dataclass(frozen=True)
class StampForm:
    """A pattern with placeholders such as `<Y>` for the parts of a time."""

    template: str

    @cached_property
    def pattern(self) -> str:
        """With no groups, to go inside another pattern."""
        return _PLACEHOLDER.sub(lambda found: f"(?:{_PARTS[found[1]][1]})", self.template)

    @cached_property
    def stamp(self) -> Stamp:
        pattern = _PLACEHOLDER.sub(lambda found: f"({_PARTS[found[1]][1]})", self.template)
        names = _PLACEHOLDER.findall(self.template)
        return Stamp(f"^{pattern}$", tuple(_PARTS[name][0] for name in names))


def _in_orders(orders: Sequence[str], marks: str, clock: str) -> list[StampForm]:
    days = (marks.join(f"<{part}>" for part in order.split()) for order in orders)
    return [StampForm(day + clock) for day in days]


ISO = StampForm(f"<Y>[-/.]<m>[-/.]<d>(?:{_THEN}| time=){_LOOSE_CLOCK}")
DAY_ONLY = StampForm("<Y>-<mm>-<dd>")
DAY_MONTH_NAME = StampForm(f"{_WEEKDAY}<d>[-/ ]<b>[a-z]*[-/ ]<Y>{_THEN}{_CLOCK}")
SYSLOG = StampForm(f"{_WEEKDAY}<b> +<d> {_CLOCK}")
TIME_OF_DAY = StampForm("<HH>:<MM>:<SS>(?:[.,]<f>)?")
GLOG = StampForm("<mm><dd> <HH>:<MM>:<SS>[.]<f>")
UNIX = StampForm("<unix>(?:[.]?<fff>)?")
# Of forms that fit equally well, the earlier is taken.
WRITTEN_OUT = (
    ISO,
    DAY_MONTH_NAME,
    StampForm(f"{_WEEKDAY}<b>[a-z]* +<d>,? <Y>(?: @|,)? {_CLOCK}"),
    StampForm(f"{_WEEKDAY}<b> +<d> {_CLOCK} <Y>"),
    StampForm(f"<Y>[- ]<b>[- ]+<d> {_CLOCK}"),
    StampForm(f"<d>-<b>-<y> {_CLOCK}"),
    SYSLOG,
    *_in_orders(["m d Y", "d m Y"], "[-/]", _THEN + _LOOSE_CLOCK),
    *_in_orders(["d m Y", "dd mm y"], "[.]", _THEN + _LOOSE_CLOCK),
    *_in_orders(["y mm dd", "m d y", "d m y"], "[-/]", _THEN + _CLOCK),
    StampForm("<Y><mm><dd>[-T_ ]<H>:<M>:<S>(?::<ms>|[.,]<f>)?"),
    StampForm(f"<Y><mm><dd>[-T_ ]?<HH><MM><SS>(?:[.,]<f>)?{_ZONE}"),
    StampForm("<y><mm><dd> +<H>:<MM>:<SS>"),
    StampForm("<y><mm><dd> <HH><MM><SS>"),
    *_in_orders(["mm dd", "dd mm"], "[-/.]", f"[- ]{_CLOCK}"),
)


def fitted_stamp(texts: pl.Series, forms: Sequence[StampForm], date_format: str | None) -> Stamp:
    """For texts that all these forms fit: the likeliest, with a year and an offset if needed."""
    texts = texts.drop_nulls()
    told = re.sub("[^ymd]", "", "".join(re.findall("%-?(.)", date_format or "")).replace("Y", "y"))

    def doubt(stamp: Stamp) -> tuple[bool, int]:
        """With day and month the wrong way round, the days of one log lie months apart."""
        letters = {StampPart.MONTH: "m", StampPart.DAY: "d"}
        order = "".join(letters.get(part, "y") for part in stamp.parts[:3])
        days = read_times(texts, stamp).dt.epoch("d").drop_nulls().to_numpy()
        return order != told[:3], int(np.ptp(days))

    stamps = [_with_year(texts, form.stamp) for form in forms]
    return _with_offset(texts, min(stamps, key=doubt) if stamps[1:] else stamps[0])


def _with_year(texts: pl.Series, stamp: Stamp) -> Stamp:
    """The twelve months begin a little before the log, to leave room for history and later files.

    Their February is that of 2000, a leap year, unless the log shows that it had 28 days.
    """
    if {StampPart.YEAR, StampPart.SHORT_YEAR, StampPart.UNIX_SECOND} & set(stamp.parts):
        return stamp
    in_2000 = read_times(texts, replace(stamp, first_day=date(2000, 1, 1)))
    days = sorted(in_2000.dt.date().drop_nulls().unique())
    idle_before = {day: (day - days[at - 1]).days % 366 or 366 for at, day in enumerate(days)}
    first = max(days, key=idle_before.__getitem__)
    if idle_before[first] > _DAYS_OF_MARGIN:  # the middle of a month is never New Year
        first = (first.replace(day=1) - timedelta(days=1)).replace(day=15)
    elif idle_before[first] <= 2:  # it runs for a year or more
        first = in_2000.drop_nulls()[0].date()
    is_short = {date(2000, 2, 28), date(2000, 3, 1)} <= set(days) and date(2000, 2, 29) not in days
    year = 2000 + is_short - (first.month > 2)
    return replace(stamp, first_day=first.replace(year=year))


def _with_offset(texts: pl.Series, stamp: Stamp) -> Stamp:
    """Times with several offsets are in order only on one clock. It is the commonest."""
    if StampPart.OFFSET not in stamp.parts:
        return stamp
    written = groups_of(texts, stamp.pattern)[stamp.parts.index(StampPart.OFFSET)]
    offsets = written.to_frame().select(minutes_east(pl.first())).to_series().drop_nulls()
    return replace(stamp, offset=offsets.mode().sort()[0]) if offsets.n_unique() > 1 else stamp
