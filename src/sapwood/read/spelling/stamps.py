"""The forms in which times are written, and the one parser for them, in a cell or in a line.

`export/sql_extracts.py` does the same in SQL.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from sapwood.base.calendars import LEAP_YEAR
from sapwood.base.extract import MONTHS, Stamp, StampPart
from sapwood.base.table import distinct_rows

_FEW_ROWS, _GLANCED_ROWS = 500, 20_000
_MONTH_NUMBERS = {name: at for at, name in enumerate(re.findall("...", MONTHS), 1)}
_ZONES = "UTC|GMT|[ECMP][SD]T|[CEWM]ES?T|AE[SD]T|NZ[SD]T|[BIJK]ST|HKT|SGT|MSK|BRT"
_PARTS = {
    "Y": (StampPart.YEAR, "19[7-9][0-9]|20[0-9][0-9]"),
    "YYYY": (StampPart.YEAR, "[0-9]{4}"),
    "y": (StampPart.SHORT_YEAR, "[0-9][0-9]"),
    "m": (StampPart.MONTH, "1[0-2]|0?[1-9]"),
    "mm": (StampPart.MONTH, "1[0-2]|0[1-9]"),
    "b": (StampPart.MONTH_NAME, "|".join(f"{n.title()}|{n.upper()}" for n in _MONTH_NUMBERS)),
    "d": (StampPart.DAY, "3[01]|[12][0-9]|0?[1-9]"),
    "dd": (StampPart.DAY, "3[01]|[12][0-9]|0[1-9]"),
    "H": (StampPart.HOUR, "2[0-3]|[01]?[0-9]"),
    "HH": (StampPart.HOUR, "2[0-3]|[01][0-9]"),
    "p": (StampPart.HALF, "AM|PM|am|pm"),
    "pp": (StampPart.HALF, "[ap][.]?m[.]?"),
    "M": (StampPart.MINUTE, "[0-5]?[0-9]"),
    "MM": (StampPart.MINUTE, "[0-5][0-9]"),
    "S": (StampPart.SECOND, "60|[0-5]?[0-9]"),
    "SS": (StampPart.SECOND, "60|[0-5][0-9]"),
    "f": (StampPart.FRACTION, "[0-9]+"),
    "fff": (StampPart.FRACTION, "[0-9]{3}(?:[0-9]{3}){0,2}"),
    "ms": (StampPart.MILLISECOND, "[0-9]{1,3}"),
    "unix": (StampPart.UNIX_SECOND, "1[0-9]{9}"),
    "z": (StampPart.OFFSET, "[-+](?:0[0-9]|1[0-4])(?::?[0-5][05])?"),
    "zz": (StampPart.OFFSET, "[-+](?:1[0-4]|0?[0-9])(?::?[0-5][0-9])?"),
    "Z": (StampPart.UTC, "Z|UTC|GMT"),
}
_PLACEHOLDER = re.compile("<([A-Za-z]+)>")
WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?"
_MONTH = "<b>(?:uary|ruary|ch|il|e|y|ust|tember|t|ober|ember)?"
_NTH = "<d>(?:st|nd|rd|th)?"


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


# The ways to write a day, by their formats with slashes for separators.
DAYS = {
    "%Y/%m/%d": "<Y>[-/.]<m>[-/.]<d>",
    "%d/%m/%Y": "<d>[-/.] ?<m>[-/.] ?<Y>",
    "%m/%d/%Y": "<m>[-/.] ?<d>[-/.] ?<Y>",
    "%d/%m/%y": "<d>[-/.]<m>[-/.]<y>",
    "%m/%d/%y": "<m>[-/.]<d>[-/.]<y>",
    "%d/%B/%Y": f"{_NTH}[-./ ]+{_MONTH}[-./, ]+<Y>",
    "%d/%B/%y": f"<d>[-./ ]+{_MONTH}[-./, ]+<y>",
    "%B/%d/%Y": f"{_MONTH}[.]? +{_NTH},? <Y>",
    "%Y/%B/%d": "<Y>[- ]<b>[- ]+<d>",
}

# Within a line, a time must stand out from other numbers, so it takes a full time of day.
_ZONE = f"(?: ?(?:GMT|UTC)?<z>| ?<Z>)?(?: (?:{_ZONES}))?"
_CLOCK = f"<H>:<MM>:<SS>(?:[.,:]<f>)?(?: ?<p>)?{_ZONE}"
_LOOSE_CLOCK = f"<H>[-:.]<MM>(?:[-:.]<SS>(?:[.,:]<f>)?)?(?: ?<p>)?{_ZONE}"
_THEN = "(?:[-T_:|\t]|,? +(?:@ )?)"


def _in_line(day: str, clock: str = _CLOCK) -> StampForm:
    return StampForm(f"{WEEKDAY * ('<b>' in day)}{day}{_THEN}{clock}")


def _in_orders(orders: Sequence[str], marks: str, clock: str) -> list[StampForm]:
    days = (marks.join(f"<{part}>" for part in order.split()) for order in orders)
    return [_in_line(day, clock) for day in days]


ISO = StampForm(f"{DAYS['%Y/%m/%d']}(?:{_THEN}| time=){_LOOSE_CLOCK}")
DAY_ONLY = StampForm("<Y>-<mm>-<dd>")
DAY_MONTH_NAME = _in_line(DAYS["%d/%B/%Y"])
SYSLOG = StampForm(f"{WEEKDAY}<b> +<d> {_CLOCK}")
CTIME = StampForm(f"{SYSLOG.template} <Y>")
TIME_OF_DAY = StampForm("<HH>:<MM>:<SS>(?:[.,]<f>)?")
GLOG = StampForm("<mm><dd> <HH>:<MM>:<SS>[.]<f>")
UNIX = StampForm("<unix>(?:[.]?<fff>)?")
# Of forms that fit equally well, the earlier is taken.
WRITTEN_OUT = (
    ISO,
    DAY_MONTH_NAME,
    CTIME,
    *(_in_line(DAYS[day]) for day in ("%B/%d/%Y", "%Y/%B/%d", "%d/%B/%y")),
    SYSLOG,
    *_in_orders(["m d Y", "d m Y"], "[-/]", _LOOSE_CLOCK),
    *_in_orders(["d m Y", "dd mm y"], "[.]", _LOOSE_CLOCK),
    *_in_orders(["y mm dd", "m d y", "d m y"], "[-/]", _CLOCK),
    StampForm("<Y><mm><dd>[-T_ ]<H>:<M>:<S>(?::<ms>|[.,]<f>)?"),
    StampForm(f"<Y><mm><dd>[-T_ ]?<HH><MM><SS>(?:[.,]<f>)?{_ZONE}"),
    StampForm("<y><mm><dd> +<H>:<MM>:<SS>"),
    StampForm("<y><mm><dd> <HH><MM><SS>"),
    *_in_orders(["mm dd", "dd mm"], "[-/.]", _CLOCK),
)


class Times(NamedTuple):
    """What some texts say. All is null where a text does not have the stamp's form."""

    wall: pl.Series  # as written; a time with no year is in `LEAP_YEAR`
    offsets: pl.Series  # minutes east of UTC
    exist: pl.Series  # a day past its month's end does not, and runs on into the next month


def groups_of(texts: pl.Series, pattern: str) -> list[pl.Series]:
    """Each group of the pattern's first match."""
    found = pl.first().str.extract_groups(f"(?s){pattern}").struct.unnest()
    return parsed_once(texts, lambda part: _computed(part.to_frame(), found)).get_columns()


def parsed_once(texts: pl.Series, parse: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """Where texts repeat, parse each distinct one once."""
    head = texts.head(_GLANCED_ROWS)
    if len(head) <= _FEW_ROWS or head.n_unique() > len(head) * 3 / 4:
        return parse(texts)
    originals, copied = distinct_rows(texts)
    return parse(texts.gather(originals))[copied]


def _computed(frame: pl.DataFrame, *columns: pl.Expr) -> pl.DataFrame:
    """Lazily, so that Polars uses every core, and computes a shared part once."""
    return frame.lazy().select(columns).collect().rechunk()


def read_times(texts: pl.Series, stamp: Stamp) -> Times:
    def parse(some: pl.Series) -> pl.DataFrame:
        parts = zip(stamp.parts, groups_of(some, stamp.pattern), strict=True)
        return from_parts(pl.DataFrame(dict(parts)))

    return Times(*(column.alias("") for column in parsed_once(texts, parse)))


def from_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """The columns of `Times`, from a column of text for each `StampPart` that is written."""

    def written(part: StampPart) -> pl.Expr:
        return pl.col(part.value) if part in parts.columns else pl.lit(None, pl.String)

    def number(part: StampPart) -> pl.Expr:
        return written(part).cast(pl.Int64)

    name = written(StampPart.MONTH_NAME).str.to_lowercase()
    named_month = name.replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Int64)
    month = pl.coalesce(number(StampPart.MONTH), named_month)
    short_year = (number(StampPart.SHORT_YEAR) + 30) % 100 + 1970
    year = pl.coalesce(number(StampPart.YEAR), short_year, LEAP_YEAR)
    days = pl.date(year, month, 1).cast(pl.Int64) + number(StampPart.DAY) - 1
    is_pm = written(StampPart.HALF).str.contains("[pP]").cast(pl.Int64)
    hour = pl.coalesce(number(StampPart.HOUR) % 12 + 12 * is_pm, number(StampPart.HOUR), 0)
    minutes = (days * 24 + hour) * 60 + number(StampPart.MINUTE).fill_null(0)
    seconds = minutes * 60 + number(StampPart.SECOND).fill_null(0)
    seconds = pl.coalesce(seconds, number(StampPart.UNIX_SECOND))
    fraction = written(StampPart.FRACTION).str.pad_end(6, "0").str.head(6).cast(pl.Int64)
    within = pl.coalesce(fraction, number(StampPart.MILLISECOND) * 1000, 0)
    wall = (seconds * 1_000_000 + within).cast(pl.Datetime("us"))

    figures = written(StampPart.OFFSET).str.replace(":", "", literal=True).cast(pl.Int64)
    hours_and_minutes = figures.sign() * (figures.abs() // 100 * 60 + figures.abs() % 100)
    offset = (
        pl.when(written(StampPart.UTC).is_not_null())
        .then(0)
        .when(figures.abs() < 15)
        .then(figures * 60)
        .otherwise(hours_and_minutes)
    )
    exists = days.cast(pl.Date).dt.month() == month
    return _computed(parts, wall.alias("wall"), offset.alias("offset"), exists.alias("exists"))
