"""Some lines of one column, and the fields that can be defined on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from sapwood.base.extract import DURATION, NUMERAL, Escaping, Extract, Quantity, Stamp, Step
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.source import Source
from sapwood.base.table import Column, Kind
from sapwood.derive.fields.extracting import Lines
from sapwood.derive.fields.stamps import (
    DAY_ONLY,
    WRITTEN_OUT,
    StampForm,
    fitted_stamp,
)
from sapwood.derive.fields.values import decoded, read_times

Steps: TypeAlias = tuple[Step, ...]
Fields: TypeAlias = dict[str, Column]  # by the name after the dot

MOST = 0.5
NEARLY_ALL = 0.95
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
    date_format: str | None
    notes: list[Note]

    def texts(self, steps: Steps = ()) -> pl.Series:
        """What the steps leave, of the lines that they fit."""
        return self.lines.after(steps).drop_nulls()

    def field(
        self, steps: Steps, kind: Kind = "text", encoding: Escaping = Escaping.PLAIN
    ) -> Column:
        """A field whose kind its layout lays down."""
        return as_column(kind, Extract(self.column, steps, encoding=encoding))

    def time(self, steps: Steps, *forms: StampForm) -> Column:
        """A time in the likeliest of these forms."""
        stamp = self._stamp(self.texts(steps), forms)
        return as_column("time", Extract(self.column, steps, stamp=stamp))

    def guessed(self, steps: Steps, encoding: Escaping = Escaping.PLAIN) -> Column:
        """A field whose kind its values show."""
        return self.by_values(Extract(self.column, steps, encoding=encoding), self.texts(steps))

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
                forms = [form for form in shares if shares[form] == best]
                return as_column("time", replace(extract, stamp=self._stamp(texts, forms)))
        return as_column("text", extract)

    def _stamp(self, texts: pl.Series, forms: Sequence[StampForm]) -> Stamp:
        stamp = fitted_stamp(texts, forms, self.date_format)
        if len(forms) > 1 and not self.date_format:
            example = texts.filter(read_times(texts, stamp).is_not_null()).head(1)
            day = read_times(example, stamp)[0]
            self.notes.append(ASSUMED_ORDER(self.column, example=example[0], day=day))
        return stamp


def as_column(kind: Kind, extract: Extract) -> Column:
    """How the field that is defined so is stored."""
    return Column(
        kind, source=Source(duration=extract.quantity == Quantity.SECONDS, extract=extract)
    )
