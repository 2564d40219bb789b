"""Some lines of one column, and the fields that can be defined on them."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import polars as pl

from sapwood.base.calendars import calendar_for
from sapwood.base.extract import (
    DURATION,
    NUMERAL,
    Escaping,
    Extract,
    Quantity,
    Stamp,
    StampPart,
    Step,
)
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.source import Source
from sapwood.base.table import Column, Kind
from sapwood.derive.fields.extracting import Lines
from sapwood.derive.fields.values import decoded
from sapwood.read.spelling.clocks import ClockSurvey
from sapwood.read.spelling.stamps import DAY_ONLY, WRITTEN_OUT, StampForm, read_times

Steps: TypeAlias = tuple[Step, ...]
Fields: TypeAlias = dict[str, Column]  # by the name after the dot
_Found = TypeVar("_Found", bound=Hashable)

MOST = 0.5
USUALLY = 0.8
NEARLY_ALL = 0.95
RARE = 0.01
MOST_FIELDS = 100  # of one column
_CODE = "^-?(?:0[0-9]|[0-9]{16})"  # a number would lose its leading zeros or its last digits
_LIKE_A_TIME = "[0-9]:[0-9]{1,2}:[0-9]|^[0-9]{4}-[0-9]{2}-[0-9]{2}"

ASSUMED_ORDER = NoteTemplate(
    Severity.INFO,
    "In {columns}, {example} is read as a time on {day:%d %B}. If that is wrong, use "
    "{--date_format}.",
)


def share(texts: pl.Series, pattern: str) -> float:
    """Of the texts that are present, those that have the pattern."""
    return int(texts.str.contains(f"(?s){pattern}").sum()) / max(texts.count(), 1)


@dataclass(frozen=True)
class LineSample:
    column: str
    lines: Lines
    weights: Sequence[float]  # of each line: known anomalies count as much as all the others
    date_format: str | None
    year: int | None
    notes: list[Note]
    within: Extract | None = None  # the field whose texts these are
    is_partial: bool = False

    def inside(self, outer: Extract) -> "LineSample":
        """The texts of one of its fields. They are given by the sample of the whole column."""
        return replace(self, within=outer, is_partial=True)

    def cells(self, steps: Steps = ()) -> pl.Series:
        """What the steps leave of each line."""
        return self.lines.inside(self.within).after(steps)

    def texts(self, steps: Steps = ()) -> pl.Series:
        """What the steps leave, of the lines that they fit."""
        return self.cells(steps).drop_nulls()

    def commonest(
        self, steps: Steps, find: Callable[[str], Iterable[_Found]], least: float = 0
    ) -> list[_Found]:
        """What is found in at least this share of the texts by weight, the commonest first."""
        texts, found = Counter[str](), Counter[_Found]()
        for text, weight in zip(self.cells(steps), self.weights, strict=True):
            if text is not None:
                texts[text] += weight  # type: ignore[assignment]
        for text, weight in texts.items():
            found.update(dict.fromkeys(find(text), weight))
        # One line alone shows nothing to be usual.
        fewest = max(least * texts.total(), max(self.weights) * 1.5) if least else 0
        # One more than the limit, so that going over it shows.
        return [item for item, weight in found.most_common(MOST_FIELDS + 1) if weight >= fewest]

    def extract(
        self, steps: Steps, encoding: Escaping = Escaping.PLAIN, keys: tuple[str, ...] = ()
    ) -> Extract:
        return Extract(
            self.column, steps, keys, encoding, within=self.within, is_partial=self.is_partial
        )

    def field(
        self, steps: Steps, kind: Kind = "text", encoding: Escaping = Escaping.PLAIN
    ) -> Column:
        """A field whose kind its layout lays down."""
        return as_column(kind, self.extract(steps, encoding))

    def time(self, steps: Steps, *forms: StampForm) -> Column:
        """A time in the likeliest of these forms."""
        return self._as_time(self.extract(steps), self.texts(steps), forms)

    def guessed(self, steps: Steps, encoding: Escaping = Escaping.PLAIN) -> Column:
        """A field whose kind its values show."""
        return self.by_values(self.extract(steps, encoding), self.texts(steps))

    def by_values(self, extract: Extract, written: pl.Series) -> Column:
        """A field of the kind that nearly all of these values have."""
        texts = decoded(written, extract.encoding).drop_nulls()
        if share(texts, f"^{NUMERAL}$") >= NEARLY_ALL and not share(texts, _CODE):
            return as_column("number", extract)
        if share(texts, "(?i)^(?:true|false)$") >= NEARLY_ALL:
            return as_column("boolean", extract)
        if share(texts, DURATION) >= NEARLY_ALL:
            return as_column("number", replace(extract, quantity=Quantity.SECONDS))
        if share(texts, _LIKE_A_TIME) >= NEARLY_ALL:
            shares = {f: share(texts, f"^{f.pattern}$") for f in (*WRITTEN_OUT, DAY_ONLY)}
            if (best := max(shares.values())) >= NEARLY_ALL:
                return self._as_time(extract, texts, [f for f in shares if shares[f] == best])
        return as_column("text", extract)

    def _as_time(self, extract: Extract, texts: pl.Series, forms: Sequence[StampForm]) -> Column:
        stamp = forms[0].stamp
        if len(forms) > 1:
            stamp = min((form.stamp for form in forms), key=lambda one: self._doubt(one, texts))
            if not self.date_format:
                times = read_times(texts, stamp).wall
                at = times.is_not_null().arg_true()[0]
                self.notes.append(ASSUMED_ORDER(self.column, example=texts[at], day=times[at]))
        return on_own_clock(as_column("time", replace(extract, stamp=stamp)), texts, self.year)

    def _doubt(self, stamp: Stamp, texts: pl.Series) -> tuple[bool, int]:
        """With day and month the wrong way round, the days of one log lie months apart."""
        told = "".join(re.findall("%-?([ymd])", (self.date_format or "").replace("Y", "y")))
        letters = {StampPart.MONTH: "m", StampPart.DAY: "d"}
        order = "".join(letters.get(part, "y") for part in stamp.parts[:3])
        days = read_times(texts, stamp).wall.dt.date().drop_nulls().unique().to_list()
        first, last = (stamp.lacks_year and calendar_for(days).span) or (min(days), max(days))
        return order != told, (last - first).days


def as_column(kind: Kind, extract: Extract) -> Column:
    """How the field that is defined so is stored."""
    return Column(
        kind, source=Source(duration=extract.quantity == Quantity.SECONDS, extract=extract)
    )


def extract_of(field: Column) -> Extract:
    assert field.source.extract
    return field.source.extract


def on_own_clock(field: Column, texts: pl.Series, year: int | None) -> Column:
    """A field of times, with the zone or the calendar that these of its texts show."""
    extract = extract_of(field)
    assert extract.stamp
    times = read_times(texts, extract.stamp)
    if not times.wall.count():
        return field
    clock = ClockSurvey.of(times, lacks_year=extract.stamp.lacks_year).clock(year)
    extract = replace(extract, stamp=replace(extract.stamp, offset=clock.usual_offset))
    return clock.stored(replace(field, source=replace(field.source, extract=extract)))


def merged(*groups: Fields) -> Fields:
    """All the fields. One whose name is taken, in any case, gets a number: `time_2`."""
    fields: Fields = {}
    taken: set[str] = set()
    for name, column in (item for group in groups for item in group.items()):
        names = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
        free = next(name for name in names if name.lower() not in taken)
        fields[free] = column
        taken.add(free.lower())
    return fields
