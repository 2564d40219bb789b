"""Why a column is left out: it says nothing, only names its rows, or repeats the clock."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.features import clock, naming
from sapwood.features.strings import Content, are_codes
from sapwood.schema.column_identifiers import (
    ENOUGH_ROWS,
    are_row_numbers,
    look_random,
    never_return,
    whole_numbers,
)
from sapwood.schema.roles import Flaw


@dataclass(frozen=True)
class Chronology:
    """The order in which a table's rows happened."""

    times: pl.Series | None  # None if it has no clock

    @cached_property
    def _order(self) -> pl.Series | None:
        return None if self.times is None else self.times.arg_sort()

    def grows(self, values: pl.Series) -> bool:
        return self._order is not None and clock.grows_with(values, self._order)

    def repeats_clock(self, values: pl.Series) -> bool:
        """Whether the numbers only count seconds, days or the like since some moment."""
        if self.times is None or not self.grows(values):
            return False
        seconds, counts = clock.seconds_of(self.times), values.cast(pl.Float64).to_numpy()
        known = np.isfinite(seconds) & np.isfinite(counts)
        seconds, counts = seconds[known], counts[known]
        if not len(seconds) or not np.ptp(seconds):
            return False
        steady = counts.min() + np.ptp(counts) * (seconds - seconds.min()) / np.ptp(seconds)
        rounding = 1 if whole_numbers(values) is not None else 1e-4 * np.ptp(counts)
        return bool(np.abs(counts - steady).max() <= rounding)


def is_constant(values: pl.Series) -> bool:
    """A column with gaps is not, since a rule can tell them from its one value."""
    if values.has_nulls() or values[0:1].to_list() != values[-1:].to_list():
        return False
    return values.n_unique() == 1


def flaw_of_numbers(name: str, values: pl.Series, rows: int, chronology: Chronology) -> Flaw | None:
    """`rows` counts all the data, of which the values may be a sample."""
    if values.count() < ENOUGH_ROWS:
        return None
    if are_row_numbers(name, values, rows):
        return Flaw.ROW_NUMBERS
    is_id = naming.ends_in(name, naming.ID)
    if naming.names_a_process(name) or (is_id and _are_transient(name, values)):
        return Flaw.IDENTIFIERS
    return Flaw.SECOND_CLOCK if chronology.repeats_clock(values) else None


def flaw_of_strings(name: str, values: pl.Series, rows: int, content: Content) -> Flaw | None:
    """`rows` counts all the data, of which the values may be a sample."""
    if content == "addresses":
        return None
    # What is unique in a sample may yet be a category, which a GUID never is.
    if content == "identifiers" and (rows == len(values) or not look_random(values)):
        return Flaw.UNIQUE_IDENTIFIERS
    if look_random(values) or naming.names_a_process(name):
        return Flaw.IDENTIFIERS
    return Flaw.IDENTIFIERS if _are_transient(name, values) and are_codes(values) else None


def _are_transient(name: str, values: pl.Series) -> bool:
    """A table may be sorted by its hosts or its customers, who do return."""
    return not naming.names_an_entity(name) and never_return(values)
