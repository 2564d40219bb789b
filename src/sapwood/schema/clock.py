"""Which column says when a row happened, and which others only follow it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.table import Table
from sapwood.features.clock import epoch_kind, seconds_of
from sapwood.schema.facts import ENOUGH_ROWS, JUDGED_ROWS, Facts
from sapwood.schema.hints import Hint
from sapwood.stats.sampling import random_rows, sampled

_IN_STEP = 0.1  # of a clock's spread: how much its lag behind another may vary
_ROUNDING = 1e-4  # of a fractional counter's range
_MOST_COLUMNS, _PAIRS = 32, 5_000  # on which neighbouring rows are compared
_ALIKE = 0.8  # neighbours in a series differ at most this much, beside rows further apart
_FURTHER = 100  # those lie this fraction of the table apart


def tells_dates(facts: Facts) -> bool:
    """Test for dates, times with their dates, or Unix times."""
    values = facts.values
    if not values.dtype.is_numeric():
        return values.dtype in (pl.Datetime, pl.Date) and values.count() > 0
    if epoch_kind(values) is None:
        return False
    # Ten-digit serial numbers run in order too, and only their name tells them from times.
    return Hint.TIME in facts.hints or (facts.is_sorted and Hint.SERIAL not in facts.hints)


def choose_clock(columns: Sequence[Facts], *, has_keys: bool) -> tuple[Facts, str] | None:
    """Choose the column on which the events happened, and give the reason.

    Dates come before plain numbers, so an uptime is never taken where there is a timestamp.
    """
    if dated := list(filter(tells_dates, columns)):
        finest = _finest(dated)
        # An event is ingested, received or written after it happens, never before.
        first = min(finest, key=lambda facts: _lag(facts, finest[0]))
        if len(dated) == 1:
            return first, "it alone holds dates"
        return first, "it is the earliest of the finest times that the rows follow"
    if counters := [facts for facts in columns if _counts_time(facts, has_keys=has_keys)]:
        return _finest(counters)[0], "it counts up as time would"
    return None


def find_clock(table: Table, preferred: Iterable[str] = ()) -> str | None:
    """Name the clock of a table that has no schema. A `preferred` column of dates comes first."""
    columns = {name: Facts(name, table.columns[name], table.cells[name]) for name in table.cells}
    dated = [columns[name] for name in preferred if tells_dates(columns[name])]
    found = choose_clock(dated[:1] or list(columns.values()), has_keys=False)
    return found[0].name if found else None


def _finest(clocks: Sequence[Facts]) -> list[Facts]:
    """Keep those that tick about as often as any. One that the rows follow comes first."""
    most = max(len(facts.counts) for facts in clocks)
    fine = [facts for facts in clocks if 2 * len(facts.counts) >= most]
    return sorted(fine, key=lambda facts: (not facts.is_sorted, -len(facts.counts), facts.name))


def _lag(clock: Facts, reference: Facts) -> float:
    """Measure how long after the reference a clock reads. A date of birth keeps no steady lag."""
    own, other = (seconds_of(sampled(each.values, JUDGED_ROWS)) for each in (clock, reference))
    both = ~np.isnan(own - other)
    lags = (own - other)[both]
    if 2 * len(lags) < len(both) or lags.std() > _IN_STEP * other[both].std():
        return np.inf
    return float(np.median(lags))


def _counts_time(facts: Facts, *, has_keys: bool) -> bool:
    """Test whether plain numbers are seconds or steps since some start."""
    if facts.column.kind != "number":
        return False
    is_named = bool(facts.hints & {Hint.SECONDS, Hint.STEPS, Hint.TIME})
    # With no hint, only a table of entities is likelier to be sorted by time than by an amount.
    if not (is_named or (has_keys and not facts.is_whole)):
        return False
    is_steady = facts.is_sorted and (facts.is_flat or Hint.STEPS in facts.hints)
    is_stamp = Hint.SECONDS in facts.hints and (facts.is_sorted or not facts.recur)
    return (is_steady or is_stamp) and len(facts.counts) > ENOUGH_ROWS


def is_series(columns: Sequence[Facts]) -> bool:
    """Test whether the rows follow each other as readings do, though no column tells the time.

    Neighbours must be more alike than rows further apart, and no sorting may be the cause.
    """
    columns = [facts for facts in columns if facts.column.kind in ("number", "text")]
    columns = columns[:_MOST_COLUMNS]
    if not columns or (height := len(columns[0].values)) <= 2 * ENOUGH_ROWS:
        return False
    lag = height // _FURTHER + ENOUGH_ROWS
    rows = random_rows(height - lag, _PAIRS)
    near, far = (np.array([_changes(c, rows, by) for c in columns]) for by in (1, lag))
    # A table of counts that is written out repeats its rows, and is no series for that.
    moved = near.any(axis=0)
    ratios = (near[:, moved].sum(axis=1) + 1) / (far[:, moved].sum(axis=1) + 1)
    return bool(ratios.mean() < _ALIKE) and not any(facts.is_sorted for facts in columns)


def _changes(facts: Facts, rows: np.ndarray, lag: int) -> Floats:
    """Measure how much each row differs from a later one: in rank, or by 1 for other text."""
    pairs = facts.values.gather(np.r_[rows, rows + lag]).rank().fill_null(0).to_numpy()
    apart: Floats = np.abs(pairs[: len(rows)] - pairs[len(rows) :])
    return np.sign(apart) if facts.column.kind == "text" else apart**2


@dataclass(frozen=True, eq=False)
class Chronology:
    """The order in which a table's rows happened."""

    times: pl.Series

    @cached_property
    def _order(self) -> pl.Series:
        return self.times.arg_sort()

    def grows(self, values: pl.Series) -> bool:
        """Test whether the values never fall as time goes on."""
        # The first rows rule out nearly every column, before all are put in order.
        for rows in (self._order.head(_FURTHER), self._order):
            if not values.gather(rows).drop_nulls().is_sorted():
                return False
        return values.drop_nulls().n_unique() > 2

    def is_repeated_by(self, facts: Facts) -> bool:
        """Test whether growing numbers only count seconds, days or the like since some moment."""
        seconds, counts = seconds_of(self.times), facts.values.cast(pl.Float64).to_numpy()
        known = np.isfinite(seconds) & np.isfinite(counts)
        seconds, counts = seconds[known], counts[known]
        if not len(seconds) or not np.ptp(seconds):
            return False
        steady = counts.min() + np.ptp(counts) * (seconds - seconds.min()) / np.ptp(seconds)
        rounding = 1 if facts.is_whole else _ROUNDING * np.ptp(counts)
        return bool(np.abs(counts - steady).max() <= rounding)
