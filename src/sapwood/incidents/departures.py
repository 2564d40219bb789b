"""How far a column departs, in a stretch of rows, from what it was in the baseline.

Each kind of gauge takes many stretches at once, and treats incidents and healthy stretches alike.
Its `emphasis` weighs its ways of measuring. Its `noise`, over the root of the number of rows, is
how far chance alone moves it, even if no healthy stretch happens to show that.

Measuring only ranks the columns. The figures that are told come from `change`, which takes the same
`readings` that a plot draws.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.secrets import Guard
from sapwood.base.table import distinct_rows
from sapwood.features.feature import Feature, Tie
from sapwood.features.vocabulary import parts_of
from sapwood.incidents.change import Change, ChangeOf
from sapwood.incidents.cycles import UsualCycle
from sapwood.incidents.ordered import NO_ROW, EntityRows, Stretches
from sapwood.incidents.shares import HeldValues, largest_changes

LEVEL_ROWS = 30  # of the baseline, at least; any more, and a daily cycle blurs the usual level
_FEWEST_FOR_PACE = 4
_SPARSE = 0.2  # of the rows lack a column that belongs to some types of event only
_LARGEST = 1e150  # squares of larger numbers overflow


class Found(NamedTuple):
    """What measuring found of one column in one stretch."""

    size: float
    way: int  # of measuring, that shows it best
    value: object


class Departures(NamedTuple):
    """`distances` is [way of measuring, stretch], with NaN where there is nothing to compare."""

    distances: Floats
    values: Sequence[object]  # that the shares are of


@dataclass(frozen=True, eq=False)
class Level:
    """A number, by its median, which shows a shift, and its farthest value, which shows a spike.

    An incident's median is of its anomalies, or a stolen card's own payments would hide the theft.
    """

    column: str
    numbers: Floats
    expected: Floats  # what is usual at each row's hour; 0 with no cycle
    weights: Floats
    flags: Bools
    small: float | None = None  # of an amount that is never negative

    aspect = ChangeOf.LEVEL
    # Healthy medians hardly move, so that any drift would outrank a spike.
    emphasis = (1 / 3, 1.0)
    noise = 0.0

    def departures(self, stretches: Stretches) -> Departures:
        rows, baseline, times_as_long, pooled = stretches
        nearest = np.maximum((rows != NO_ROW).sum(axis=1) // 2, LEVEL_ROWS)
        baseline = baseline[:, : nearest.max()]
        baseline = np.where(np.arange(baseline.shape[1]) < nearest[:, None], baseline, NO_ROW)
        level = self._medians(self._residuals, baseline)
        away = np.nan_to_num(_at(self._residuals, rows, np.nan) - level[:, None])
        # More rows have a farther farthest one, by chance alone.
        peak = _farthest(away, times_as_long)
        shift = self._medians(self._residuals, self._anomalies_of(rows)) - level
        moves = np.array([shift, peak])
        if pooled and self.small:
            # By ratio, or the largest entities' chance moves would hide any move of a small one.
            usual = level + self._expected_in(rows)
            moves = np.arcsinh((usual + moves) / self.small) - np.arcsinh(usual / self.small)
        return Departures(np.abs(moves), [None] * len(rows))

    def change(self, during: Ints, baseline: Ints, found: Found) -> Change:
        """Tell the median or, where most rows stayed near what is usual, the highest or lowest."""
        baseline = baseline[None, : max(len(during) // 2, LEVEL_ROWS)]
        before, level = self.readings(baseline).item(), self._medians(self._residuals, baseline)
        numbers = self.numbers[during]
        extremes = during[[np.nanargmin(numbers), np.nanargmax(numbers)]]
        # How far the lowest lies below what is usual at its own hour, and the highest above.
        beyond = (self._residuals[extremes] - level) * [-1, 1]
        odd = self._anomalies_of(during[None])
        shift = abs(self._medians(self._residuals, odd) - level)
        is_peak = bool(found.way and shift < beyond.max() / 2)
        told = extremes[[beyond.argmax()]] if is_peak else odd[0]
        # The hour's usual value is told only if the baseline was keeping to the cycle.
        at_hour = float(np.squeeze(self._expected_in(told[None])))
        by_hour = bool(at_hour and abs(level) < abs(level + at_hour - before))
        usual, now = at_hour if by_hour else before, self.readings(told[None]).item()
        if is_peak and (now > usual) != beyond.argmax():  # a highest value that is still low
            return self.change(during, baseline[0], found._replace(way=0))
        marks = (is_peak, by_hour, bool(np.any(told == NO_ROW)))
        return Change(self.column, self.aspect, None, usual, now, found.size, *marks)

    def _anomalies_of(self, rows: Ints) -> Ints:
        """Blank the normal rows in each line, but for a healthy line, which has nothing else."""
        flags = self.flags[rows] & (rows != NO_ROW)
        return np.where(flags | ~flags.any(axis=1, keepdims=True), rows, NO_ROW)

    def readings(self, rows: Ints, _: object = None) -> Floats:
        return self._medians(self.numbers, rows)

    def extremes(self, rows: Ints, *, highest: bool) -> Floats:
        pick = np.fmax if highest else np.fmin
        return np.asarray(pick.reduce(_at(self.numbers, rows, np.nan), axis=1))

    def _expected_in(self, rows: Ints) -> Floats | float:
        return self._medians(self.expected, rows) if self._has_cycle else 0.0

    @cached_property
    def _has_cycle(self) -> bool:
        return bool(self.expected.any())

    @cached_property
    def _is_unweighted(self) -> bool:
        return bool(np.all(self.weights == 1))

    @cached_property
    def _residuals(self) -> Floats:
        return self.numbers - self.expected

    def _medians(self, values: Floats, rows: Ints) -> Floats:
        """Of each line, weighted."""
        numbers = _at(values, rows, np.nan)
        lines = np.arange(len(rows))
        if self._is_unweighted:
            middle = (np.count_nonzero(~np.isnan(numbers), axis=1) - 1).clip(0) // 2
            return np.asarray(np.sort(numbers, axis=1)[lines, middle])
        order = np.argsort(numbers, axis=1, kind="stable")
        weights = np.where(np.isnan(numbers), 0, self.weights[rows])
        so_far = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
        middle = (so_far >= so_far[:, -1:] / 2).argmax(axis=1)
        return np.asarray(numbers[lines, order[lines, middle]])


@dataclass(frozen=True, eq=False)
class Shares:
    """Categories or words, by the one whose share of the rows changed most."""

    column: str
    aspect: ChangeOf
    names: pl.Series  # of the values, by code
    held: HeldValues
    weights: Floats
    # A column that only some types of event have is compared among the rows that have it.
    is_sparse: bool

    emphasis = (1.0,)
    noise = 0.5  # over √rows, the standard error of a share's arcsine

    @classmethod
    def of(
        cls, feature: Feature, cells: pl.Series, weights: Floats, *, is_sparse: bool
    ) -> "Shares":
        """Gauge a pattern's words, or else whole cells."""
        originals, by_row = distinct_rows(cells)
        different = cells.gather(originals)
        if feature.names_words:
            aspect, lists = ChangeOf.WORD, parts_of(feature, different)
        else:
            aspect, lists = ChangeOf.VALUE, _listed(different)
            lists = lists.list.drop_nulls() if is_sparse else lists
        lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
        values = lists.filter(lengths > 0).explode()
        originals, copied = distinct_rows(values)
        names = values.gather(originals)
        order = _by_preference(names, aspect)
        held = HeldValues(by_row, np.r_[0, lengths.cumsum()], order.argsort()[copied])
        return cls(feature.names[0], aspect, names.gather(order), held, weights, is_sparse)

    @classmethod
    def of_gaps(cls, column: str, is_missing: Bools, weights: Floats) -> "Shares":
        """Gauge only how often a number is missing. The cell 1 holds that, and 0 nothing."""
        held = HeldValues(is_missing.astype(np.int64), np.array([0, 0, 1]), np.array([0]))
        names = pl.Series([None], dtype=pl.Float64)
        return cls(column, ChangeOf.VALUE, names, held, weights, is_sparse=False)

    def departures(self, stretches: Stretches) -> Departures:
        distances, codes = largest_changes(self.held, self._counted, stretches)
        named = self._values or [None]
        return Departures(distances[None], [named[code] for code in codes.tolist()])

    def change(self, during: Ints, baseline: Ints, found: Found) -> Change:
        usual, now = (self.readings(rows[None], found.value).item() for rows in (baseline, during))
        return Change(
            self.column, self.aspect, found.value, round(usual, 12), round(now, 12), found.size
        )

    def readings(self, rows: Ints, value: object) -> Floats:
        """The share of each line's rows that have the value."""
        cells, starts, codes = self.held
        is_it = np.array([each == value for each in self._values], dtype=bool)
        has_it = np.diff(np.r_[0, is_it[codes].cumsum()][starts])  # for each cell
        weights = _at(self.weights, rows, 0)
        having = (weights * has_it[cells[rows]]).sum(axis=1)
        return np.asarray(having / np.maximum(weights.sum(axis=1), 1e-300))

    @cached_property
    def _values(self) -> list[object]:
        return self.names.to_list()

    @cached_property
    def _counted(self) -> Floats:
        is_filled = np.diff(self.held.starts)[self.held.cells] > 0
        return np.where(is_filled | (not self.is_sparse), self.weights, 0.0)


@dataclass(frozen=True, eq=False)
class Pace:
    """Rows a second, by the logarithm of how many times as fast they come."""

    column: str
    gaps: Floats
    weights: Floats

    aspect = ChangeOf.PACE
    emphasis = (1.0,)
    noise = 1.0

    def departures(self, stretches: Stretches) -> Departures:
        # The first row's gap is the quiet before the stretch.
        usual, during = self.readings(stretches.baseline), self.readings(stretches.during[:, 1:])
        enough = (stretches.during != NO_ROW).sum(axis=1) >= _FEWEST_FOR_PACE
        distances = np.where(enough, np.log(during / usual).round(6).clip(0), np.nan)
        return Departures(distances[None], [None] * len(usual))

    def change(self, during: Ints, baseline: Ints, found: Found) -> Change:
        usual, now = (self.readings(rows[None]).item() for rows in (baseline, during[1:]))
        return Change(self.column, self.aspect, None, usual, now, found.size)

    def readings(self, rows: Ints, _: object = None) -> Floats:
        gaps = _at(self.gaps, rows, np.nan)
        count = np.where(np.isnan(gaps), 0, self.weights[rows]).sum(axis=1)
        tick = self.gaps[self.gaps > 0].min(initial=np.inf)  # tied rows took up to this long
        pace: Floats = count / np.maximum(np.nansum(gaps, axis=1), tick)
        return np.where(pace > 0, pace, np.nan)


Gauge: TypeAlias = Level | Shares | Pace


def gauges_of(
    features: Sequence[Feature],
    clock: str | None,
    rows: EntityRows,
    cycles: Mapping[str, Mapping[object, UsualCycle]],
    gaps: Mapping[str, float],
    small: Mapping[str, float | None],
    guard: Guard,
) -> list[Gauge]:
    """The same features give the same gauges, in the same order, for any rows.

    With no `clock`, pace is left out. `cycles` goes by column, and then by entity. `gaps` has
    the share of each column's cells that are missing.
    """
    gauges: list[Gauge] = [Pace(clock, rows.gaps, rows.weights)] if clock else []
    for feature in features:
        (name,), cells = feature.names, rows.table.cells[feature.names[0]]
        if cells.dtype in (pl.String, pl.List):  # a change names a value or a word
            cells = guard.masked(name, cells)
        if feature.op or feature.categorical or feature.numbering or feature.tied_to == Tie.VALUES:
            gauges.append(Shares.of(feature, cells, rows.weights, is_sparse=gaps[name] > _SPARSE))
        else:
            numbers = as_floats(cells)
            numbers = np.where(np.isin(numbers, feature.sentinels), np.nan, numbers)
            expected = np.zeros(len(numbers))
            for entity, cycle in cycles.get(name, {}).items():
                among = slice(*rows.ranges.get(entity, (0, 0)))
                expected[among] = cycle.at(rows.seconds[among])
            gauges.append(Level(name, numbers, expected, rows.weights, rows.flags, small.get(name)))
            if 0 < gaps[name] <= _SPARSE or feature.sentinels:
                gauges.append(Shares.of_gaps(name, np.isnan(numbers), rows.weights))
    return gauges


def small_amount(cells: pl.Series) -> float | None:
    """Below it, differences say more than ratios. A column with negative numbers has none."""
    numbers = as_floats(cells)
    positive = numbers[numbers > 0]
    if not len(positive) or np.any(numbers < 0):
        return None
    return max(float(np.quantile(positive, 0.01)), 1 / _LARGEST)


def as_floats(cells: pl.Series) -> Floats:
    return cells.cast(pl.Float64).to_numpy().clip(-_LARGEST, _LARGEST)


def _by_preference(names: pl.Series, aspect: ChangeOf) -> Ints:
    """Order values by name. Of words that move alike the longest says most, so it comes first."""
    order = names.arg_sort().to_numpy().astype(np.int64)
    if aspect == ChangeOf.WORD and names.dtype == pl.String:
        lengths = names.str.len_chars().to_numpy().astype(np.int64)
        return order[np.argsort(-lengths[order], kind="stable")]
    return order


def _listed(cells: pl.Series) -> pl.Series:
    return cells.alias("cell").to_frame().select(pl.concat_list("cell")).to_series()


def _at(values: Floats, rows: Ints, absent: float) -> Floats:
    return np.where(rows == NO_ROW, absent, values[rows])


def _farthest(away: Floats, rank: int = 1) -> Floats:
    """Of each line, the value that is the so-manyth farthest from 0."""
    at = np.argsort(np.nan_to_num(-np.abs(away), nan=1), axis=1, kind="stable")[:, rank - 1]
    return np.asarray(away[np.arange(len(away)), at])
