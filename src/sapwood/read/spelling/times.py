"""Cells that hold nothing but a date or a time, as people write them."""

import re

import polars as pl

from sapwood.base.extract import StampPart
from sapwood.read.spelling import stamps
from sapwood.read.spelling.stamps import StampForm, Times

ISO = "%Y/%m/%d"
COMPACT = "%Y%m%d"
YEARLESS = "%B/%d"
CLOCK_ONLY = "clock"
PATTERN = "pattern"  # the one that the user gave
EITHER_ORDER = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y")

# A whole cell leaves less doubt than a part of a line, so more may be left out or spelled freely.
_ZONE = "(?: *(?:GMT|UTC)?<zz>| *<Z>)?(?: [(]?[a-z]{3,4}[)]?)?"
_CLOCK = f"<H>(?:[-:.h]<MM>(?:[-:.]<SS>(?:[.,]<f>)?)?|h)?(?: *<pp>)?{_ZONE}"
_THEN = "(?:,? +(?:(?:@|at|-) +)?|[-T:_.])"
_TEMPLATES = {
    **{name: f"{stamps.WEEKDAY}{day}(?:{_THEN}{_CLOCK})?" for name, day in stamps.DAYS.items()},
    COMPACT: f"<Y><mm><dd>[-T_ ]?<HH>(?::?<MM>(?::?<SS>(?:[.,]<f>)?)?)?{_ZONE}",
    "%B/%d/%T/%Y": stamps.CTIME.template,
    YEARLESS: stamps.SYSLOG.template,
}
FORMS = {
    name: StampForm("(?i)" + (template if name == COMPACT else template.replace("<Y>", "<YYYY>")))
    for name, template in _TEMPLATES.items()
}
_ON_SOME_DAY = StampForm(f"(?i)<mm><dd> {_CLOCK}")
# Versions and serial numbers that would fit a form: 1.2.24, 2024-03-15_02 and 20240315-0001.
_NO_TIME = r"^(?:\d\.\d+|\d+\.\d)\.\d\d$|^\d+[-/.]\d+[-/.]\d+[-:_.]\d\d?$|^\d{8}[-_ ]\d{2,4}$"
_SAME_DAY_AND_MONTH = r"^\D*(?:" + "|".join(rf"0?{n}\D+0?{n}\D" for n in range(1, 13)) + ")"
_FIXED_WIDTH = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?Z?$"
# 2024031507, or with minutes and seconds too
ONLY_DIGITS = (
    r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])(?:[0-5]\d){0,2}$"
)
_TIME_OF_DAY = r"^\d\d?(:\d\d|\.\d\d\.\d\d$)"
_PATTERN_CLOCK = re.compile(r"[\sT,:]*%[HIT].*")
AS_ENGINES_WRITE = (
    r"^(\d{4}-\d\d-\d\d|(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)$"
)
LOOKS_TIMELY = (
    rf"(?i)^{stamps.WEEKDAY}(\d+(st|nd|rd|th)?[-./: ]+[a-z0-9]+[-./, ]+\d|\d\d?:\d\d"
    r"|\d{8}[T_ -]\d\d"
    rf"|[a-z]{{3,9}}\.? +\d\d?(st|nd|rd|th)?,? (\d{{4}}|\d\d:\d\d:\d\d))"
    rf'[^"\[=]*$|{ONLY_DIGITS}'  # a log line may begin as a time does, but no time has these
)


def forms_of(cells: pl.Series) -> dict[str, pl.Series]:
    """Each form that some cells have, with those cells.

    ISO dates count in every form, as they can mean one thing only.
    """
    may_be_time = ~cells.str.contains(_NO_TIME)
    is_iso = cells.str.contains(FORMS[ISO].stamp.pattern) & may_be_time
    found = {}
    for name in [ISO] if is_iso.all() else FORMS:
        fits = cells.str.contains(FORMS[name].stamp.pattern) & may_be_time
        if fits.any():
            found[name] = fits | is_iso
    return found


def are_swappable(cells: pl.Series) -> pl.Series:
    """Whether each date would be another with its first two numbers exchanged."""
    return cells.str.contains(r"^\D*\d\d?\D") & ~cells.str.contains(_SAME_DAY_AND_MONTH)


def standard_format(pattern: str) -> str:
    """The date part of a user's pattern, as the forms here are named."""
    return re.sub(r"[-./,\s]+", "/", _PATTERN_CLOCK.sub("", pattern)).replace("%b", "%B")


def read_cells(cells: pl.Series, form: str) -> Times:
    """Cells in one of the `FORMS`, or in a user's pattern. A day that does not exist is null."""
    if form not in FORMS:
        return read_by_pattern(cells, form)
    if form == ISO and (cells.str.contains(_FIXED_WIDTH) & forms_of(cells).get(ISO, False)).all():
        times = _sliced(cells)
    else:
        cells = cells.set(cells.str.contains(_NO_TIME).fill_null(False), None)
        times = stamps.read_times(cells, FORMS[form].stamp)
    if form != ISO and times.wall.null_count() > cells.null_count():
        is_read, in_iso = times.wall.is_not_null(), read_cells(cells, ISO)
        times = Times(*(own.zip_with(is_read, iso) for own, iso in zip(times, in_iso, strict=True)))
    return times._replace(wall=times.wall.set(~times.exist.fill_null(False), None))


def _sliced(cells: pl.Series) -> Times:
    """A short cut for the commonest stamps, several times quicker than matching groups."""
    cell = pl.first().str
    parts = {
        StampPart.YEAR: cell.head(4),
        StampPart.MONTH: cell.slice(5, 2),
        StampPart.DAY: cell.slice(8, 2),
        StampPart.HOUR: cell.slice(11, 2),
        StampPart.MINUTE: cell.slice(14, 2),
        StampPart.SECOND: cell.slice(17, 2),
        StampPart.FRACTION: cell.slice(20).str.strip_suffix("Z"),
        StampPart.UTC: pl.when(cell.ends_with("Z")).then(pl.lit("Z")),
    }
    frame = cells.to_frame().select(text.alias(part) for part, text in parts.items())
    return Times(*(column.alias("") for column in stamps.from_parts(frame)))


def read_times_of_day(cells: pl.Series) -> pl.Series:
    clocks = cells.set(~cells.str.contains(_TIME_OF_DAY).fill_null(False), None)
    return stamps.read_times("0101 " + clocks, _ON_SOME_DAY.stamp).wall.dt.time()


def read_by_pattern(cells: pl.Series, pattern: str) -> Times:
    """Polars moves a time with an offset to UTC, so the rest is also read by itself."""
    wall = instants = read_pattern(cells, pattern)
    offsets = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    if pattern.endswith("%z"):
        without_offsets = cells.str.replace(r"(?:Z|[-+]\d\d:?\d\d)$", "")
        wall = read_pattern(without_offsets, pattern.removesuffix("%z"))
        offsets = (wall - instants).dt.total_minutes()
    return Times(wall, offsets, wall.is_not_null())


def read_pattern(text: pl.Series, pattern: str) -> pl.Series:
    """Timestamps in a pattern of the user's, as Python's `strptime` would take it."""
    pattern = pattern.replace(".%f", "%.f")
    # Polars takes neither an hour without its minute nor a month without its day.
    for given, finer, added in (("HI", "M", "%M"), ("mbB", "de", "%d")):
        if re.search(f"%-?[{given}]", pattern) and not re.search(f"%-?[{finer}]", pattern):
            text, pattern = text + (" 00" if added == "%M" else " 01"), f"{pattern} {added}"
    try:
        times = text.str.to_datetime(pattern, strict=False, time_unit="us")
    except pl.exceptions.PolarsError:
        return pl.Series("", [None] * len(text), pl.Datetime("us"))
    return times.dt.replace_time_zone(None)
