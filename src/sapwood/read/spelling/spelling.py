"""One way to read a column of text."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from sapwood.read.spelling import numbers, sheet_days, times, units
from sapwood.read.spelling.clocks import Clock
from sapwood.read.spelling.escapes import unescaped
from sapwood.read.spelling.survey import TRUTHS


@dataclass(frozen=True)
class Spelling:
    dtype: type[pl.DataType] = pl.String
    form: str = ""  # the decimal mark or the date format
    clock: Clock = field(default_factory=Clock)
    gaps: tuple[str, ...] = ()  # words that mean a missing value in a column of text
    separator: str | None = None  # between the items, where each cell is a list
    respelled: bool = False  # a plain cast would not read it
    beyond_scale: bool = False  # some numbers are written as >1000
    unit: str = ""  # that its numbers are converted to
    unit_sizes: Mapping[str, float] = field(default_factory=dict)  # of those in its cells
    sheet_days: bool = False  # some or all of its dates are a spreadsheet's day numbers

    def read(self, text: pl.Series) -> pl.Series:
        if self.separator:
            items = pl.element().filter(pl.element() != "")
            plain = items.map_batches(unescaped, pl.String, is_elementwise=True)
            return text.str.split(self.separator).list.eval(plain.cast(self.dtype, strict=False))
        if self.dtype == pl.String:
            return text
        if self.dtype == pl.Boolean:
            return text.str.to_lowercase().replace_strict(TRUTHS, default=None)
        if self.dtype == pl.Time:
            return times.read_times_of_day(text)
        return self._moments(text) if self.dtype.is_temporal() else self._numbers(text)

    def _numbers(self, text: pl.Series) -> pl.Series:
        amounts, written_in = units.split_units(text) if self.unit_sizes else (text, None)
        values = numbers.read_numbers(amounts, self.form, self.dtype)
        if written_in is not None and set(self.unit_sizes.values()) != {1}:
            sizes = written_in.replace_strict(self.unit_sizes, default=1, return_dtype=pl.Float64)
            values = (values * sizes).round_sig_figs(13)  # 5.2 s is 5200 ms, with no float dust
        return numbers.past_the_limits(values, text) if self.beyond_scale else values

    def _moments(self, cells: pl.Series) -> pl.Series:
        if not self.form:
            moments = sheet_days.read_days(cells)
        else:
            read = times.read_cells(cells, self.form)
            if self.sheet_days:
                wall = read.wall.zip_with(read.wall.is_not_null(), sheet_days.read_days(cells))
                read = read._replace(wall=wall)
            moments = self.clock.placed(read)
        return moments.cast(pl.Date) if self.dtype == pl.Date else moments
