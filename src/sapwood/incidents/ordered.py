"""Rows in order of entity and time, and stretches of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Table, stack
from sapwood.detect.actions import SILENCE
from sapwood.engines.population import Sample, Span
from sapwood.features.clock import seconds_of
from sapwood.incidents.change import UsualFrom
from sapwood.rules.tree import Field

NO_ROW = -1
MOST_ROWS = 500  # of a stretch; a longer one is taken at even steps
FEWEST_BASELINE_ROWS, _AMPLE_BASELINE_ROWS = 5, 20
MOST_BASELINE_ROWS = 1_000
_FEWEST_FOR_GAP = 30


class Stretches(NamedTuple):
    """Matrices of row numbers, with a line for each stretch. Short lines end in NO_ROW."""

    during: Ints
    baseline: Ints  # the nearest in time first
    times_as_long: int = 1  # as the healthy stretches that these are measured by
    pooled: bool = False  # those healthy stretches are of many entities, large and small

    @classmethod
    def of(cls, during: Sequence[Ints], baseline: Sequence[Ints]) -> "Stretches":
        return cls(_padded(during), _padded(baseline))


class Around(NamedTuple):
    """The rows of one entity, by where they lie from a span. Each part is in order of time."""

    before: Ints
    during: Ints  # flagged or not
    after: Ints


def baseline_length(rows: int) -> int:
    """A share takes more rows than the stretch has, to show that a value was rare."""
    return min(max(4 * rows, 100), MOST_BASELINE_ROWS)


def at_even_steps(rows: Ints, most: int) -> Ints:
    steps: Ints = np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int)
    return rows[steps]


@dataclass(frozen=True, eq=False)
class EntityRows:
    table: Table
    flags: Bools
    weights: Floats
    seconds: Floats
    gaps: Floats  # seconds since the entity's previous row, or NaN
    ranges: dict[object, tuple[int, int]]  # each entity's first row, and the one after its last
    ordinary: Ints  # normal rows that stand for the whole table
    extent: tuple[float, float]  # the table's first and last second; NaN if rows are left out

    @classmethod
    def of(cls, sample: Sample, clock: Field, key: Field | None) -> "EntityRows":
        """Rows with no time are left out."""
        seconds = seconds_of(sample.table.cells[clock.name])
        entities = entities_of(sample.table, key)
        codes = entities.rank("dense").fill_null(0).to_numpy()
        order = np.lexsort([seconds, codes])
        order = order[~np.isnan(seconds[order])]
        rows, seconds = sample.take(order), seconds[order]
        firsts = np.unique(codes[order], return_index=True)[1]
        gaps = np.diff(seconds, prepend=np.nan)
        gaps[firsts] = np.nan
        ends = zip(firsts.tolist(), [*firsts[1:].tolist(), len(order)], strict=False)
        ranges = dict(zip(entities.gather(order[firsts]), ends, strict=False))
        # Rows with no entity, such as a log's lines with no address, are of another kind.
        named = ~rows.flags & (codes[order] > 0)
        ordinary = np.flatnonzero(named if named.any() else ~rows.flags)
        ordinary = at_even_steps(ordinary, MOST_BASELINE_ROWS)
        extent = (seconds.min(initial=np.inf), seconds.max(initial=-np.inf))
        return cls(rows.table, rows.flags, rows.weights, seconds, gaps, ranges, ordinary, extent)

    def with_ordinary_rows_of(self, other: "EntityRows") -> "EntityRows":
        """For rows that were fetched around incidents, and so do not stand for the table."""
        added = other.ordinary
        return replace(
            self,
            table=stack([self.table, other.table.take(added)]),
            flags=np.r_[self.flags, other.flags[added]],
            weights=np.r_[self.weights, other.weights[added]],
            seconds=np.r_[self.seconds, other.seconds[added]],
            gaps=np.r_[self.gaps, other.gaps[added]],
            ordinary=self.table.height + np.arange(len(added)),
            extent=(np.nan, np.nan),
        )

    @cached_property
    def normal(self) -> Ints:
        return np.flatnonzero(~self.flags)

    @cached_property
    def healthy_cases(self) -> tuple[Ints, Ints]:
        """The first row and the size of each named entity's runs that have no anomaly."""
        firsts = np.flatnonzero(~(self.gaps <= SILENCE))
        is_named = firsts >= self.ranges.get(None, (0, 0))[1]
        is_healthy = is_named & ~np.logical_or.reduceat(self.flags, firsts)
        return firsts[is_healthy], np.diff(firsts, append=len(self.flags))[is_healthy]

    @cached_property
    def _mean_gap(self) -> float:
        return float(np.nanmean(np.r_[self.gaps, 0.0]))

    def mean_gap(self, entity: object) -> float:
        """The seconds between the entity's rows or, if it has few here, between any entity's."""
        first, last = self.ranges.get(entity, (0, 0))
        normal = self.seconds[first:last][~self.flags[first:last]]
        return self._mean_gap if len(normal) < _FEWEST_FOR_GAP else np.ptp(normal) / len(normal)

    def around(self, span: Span, *, is_counted: bool) -> Around:
        """With as many normal rows on each side as a baseline can take.

        A counted table has every kind of row at every time, so only its anomalies are `during`.
        """
        first, last = self.ranges.get(span.entity, (0, 0))
        start = first + int(np.searchsorted(self.seconds[first:last], span.start))
        end = first + int(np.searchsorted(self.seconds[first:last], span.end, "right"))
        low, inside, outside, high = np.searchsorted(self.normal, [first, start, end, last])
        return Around(
            self.normal[low:inside][-MOST_BASELINE_ROWS:],
            start + np.flatnonzero(self.flags[start:end] | (not is_counted)),
            self.normal[outside:high][:MOST_BASELINE_ROWS],
        )

    def baseline_of(self, span: Span, around: Around, *, is_log: bool) -> tuple[UsualFrom, Ints]:
        length, lasts = baseline_length(len(around.during)), span.end - span.start
        for side, rows, edge, table_edge in (
            (UsualFrom.BEFORE, around.before[::-1], span.start, self.extent[0]),
            (UsualFrom.AFTER, around.after, span.end, self.extent[1]),
        ):
            distances = np.abs(np.r_[self.seconds[rows], table_edge] - edge)
            # In a log, the rest of the incident's case is no baseline: an attack's first attempts.
            first = int(np.argmax(np.diff(distances, prepend=0) > SILENCE)) if is_log else 0
            count = len(rows) - first
            if count >= _AMPLE_BASELINE_ROWS or (
                count >= FEWEST_BASELINE_ROWS and distances[-2] > 3 * lasts
            ):
                return side, rows[first:][:length]
        return UsualFrom.TABLE, self.ordinary_rows(length)

    def ordinary_rows(self, most: int) -> Ints:
        """In an order that makes the first few stand for the table too."""
        return np.random.default_rng(0).permutation(self.ordinary)[:most]


def entities_of(table: Table, key: Field | None) -> pl.Series:
    """With no key, all rows are of the entity None."""
    if key is None:
        return pl.repeat(None, table.height, dtype=pl.Int8, eager=True)
    return table.cells[key.name]


def _padded(lines: Sequence[Ints]) -> Ints:
    matrix = np.full((len(lines), max(1, *map(len, lines))), NO_ROW)
    for target, line in zip(matrix, lines, strict=True):
        target[: len(line)] = line
    return matrix
