"""One way to read a column of text."""

from dataclasses import dataclass

import polars as pl

from sapwood.read.spelling import numbers, times
from sapwood.read.spelling.survey import TRUTHS


@dataclass(frozen=True)
class Spelling:
    dtype: type[pl.DataType] = pl.String
    form: str = ""  # the decimal mark or the date format
    utc: bool = False
    gaps: tuple[str, ...] = ()  # words that mean a missing value in a column of text
    separator: str | None = None  # between the items, where each cell is a list
    respelled: bool = False  # a plain cast would not read it
    offsets: tuple[int, ...] = ()  # that its times were written with, in minutes

    def read(self, text: pl.Series) -> pl.Series:
        if self.separator:
            item = pl.element().filter(pl.element() != "")
            unescaped = item.str.replace_all(
                rf"\x{ord(self.separator[0]):02x}", self.separator, literal=True
            )
            return text.str.split(self.separator).list.eval(
                unescaped.cast(self.dtype, strict=False)
            )
        if self.dtype == pl.String:
            return text
        if self.dtype == pl.Boolean:
            return text.str.to_lowercase().replace_strict(TRUTHS, default=None)
        if self.dtype == pl.Time:
            return times.read_times_of_day(text)
        if not self.dtype.is_temporal():
            return numbers.read_numbers(text, self.form, self.dtype)
        stamps = times.read_stamps(text, self.form)
        if self.dtype == pl.Date:
            return stamps.cast(pl.Date)
        return stamps.dt.replace_time_zone("UTC") if self.utc else stamps
