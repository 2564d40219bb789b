"""Asks a detector about altered rows, to learn which columns it responds to.

An altered row takes some of its cells from donors, which are normal rows. So every value that a
detector is shown, or that a counterfactual names, is one that a normal row really has.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.running import chunks
from sapwood.base.table import Table

UNCHANGED = -1  # in the place of a donor

_BATCH_CELLS = 2_000_000

# Given rows and, for each of their columns, a donor: how odd the altered rows are.
Ask: TypeAlias = Callable[[Ints, Ints], Floats]


class DetectorError(Exception):
    """The detector gave no usable answer about altered rows."""


class Probes(NamedTuple):
    table: Table
    positions: Ints  # of its rows in the whole
    normal: Table
    normal_positions: Ints
    rows: Ints  # of the table, one for each probe
    donors: Ints  # [probe, column]: a row of `normal`, or UNCHANGED

    def sources(self) -> Ints:
        """[probe, column]: the position of the row that each cell comes from."""
        original = self.positions[self.rows, None]
        return np.where(self.donors == UNCHANGED, original, self.normal_positions[self.donors])

    def as_table(self, columns: Sequence[str]) -> Table:
        cells = {}
        for name, donors in zip(columns, self.donors.T, strict=True):
            picks = np.where(donors == UNCHANGED, self.normal.height + self.rows, donors)
            cells[name] = _joined(self.normal.cells[name], self.table.cells[name])[picks]
        return Table(cells, self.table.columns, len(self.rows))


def _joined(first: pl.Series, second: pl.Series) -> pl.Series:
    if first.dtype == second.dtype:  # far quicker, which tells on thousands of columns
        return first.clone().append(second)
    if zone := getattr(first.dtype, "time_zone", None):  # an executor's rows may be in another
        second = second.dt.convert_time_zone(zone) if second.dtype == pl.Datetime else second
    both = [part.to_frame("cell") for part in (first, second)]
    return pl.concat(both, how="vertical_relaxed")["cell"].alias("")


@dataclass(frozen=True)
class Detector:
    """Whatever flagged the rows, ready to be asked again. Higher is odder."""

    name: str
    columns: Sequence[str]
    oddness: Callable[[Probes], Floats]
    limit: Callable[[], float]  # the highest oddness that is surely not flagged
    picks_extremes: bool = True  # it learned from no labels, so it flags some rows even in noise


def highest_unflagged(oddness: Floats, flags: Bools) -> float:
    below_flagged = np.nextafter(np.fmin.reduce(oddness[flags], initial=np.inf), -np.inf)
    return float(np.fmin(np.fmax.reduce(oddness[~flags]), below_flagged))


def responses(ask: Ask, rows: Ints, usual: Ints, columns: Ints) -> Floats:
    """[row, column]: how much less odd a row is with that column at its `usual` donor's value.

    Only each row's own `columns` are tried.
    """
    as_is, each = np.full((len(rows), len(usual)), UNCHANGED), np.arange(len(rows))[:, None]
    altered = _ask_each(ask, rows, as_is, columns, usual[columns])
    drops = np.zeros(as_is.shape)
    with np.errstate(invalid="ignore"):
        drops[each, columns] = _ask_all(ask, rows, as_is)[:, None] - altered
    return np.nan_to_num(drops, posinf=1e300).clip(0)


class Effort(NamedTuple):
    steps: int  # each makes the one change that helps most
    columns: int  # tried at each step
    reset: Sequence[int]  # failing that, how many columns to set to their usual values at once
    copied: Sequence[int]  # and then how many to take from the most similar donor


@dataclass
class ChangeSearch:
    """Seeks the fewest changes that bring rows down to the limit."""

    ask: Ask
    limit: float
    ranked: Ints  # [row, rank]: each row's columns, the most important first
    usual: Ints  # [column]: the donor of its usual value
    neighbours: Callable[[Ints], Ints]  # [row, rank]: some rows' most similar donors

    def donors(self, rows: Ints, effort: Effort) -> Ints:
        """[row, column], for all rows: UNCHANGED for the others, and where nothing will do."""
        donors = np.full_like(self.ranked, UNCHANGED)
        near, left = None, rows
        for _ in range(min(effort.steps, donors.shape[1])):
            # The obvious change is tried first, as it is enough for most rows.
            first = self._unchanged(donors, left, 1)
            left = self._make_best(donors, left, first, self.usual[first], if_enough=True)
            if not len(left):
                break
            if near is None:
                nearest = self.neighbours(left)
                near = np.zeros((len(donors), nearest.shape[1]), dtype=np.int64)
                near[left] = nearest
            columns = self._unchanged(donors, left, effort.columns)
            givers = np.hstack([self.usual[columns], near[left].repeat(columns.shape[1], axis=1)])
            left = self._make_best(donors, left, np.tile(columns, 1 + near.shape[1]), givers)
        for count in effort.reset:
            columns = self.ranked[left, :count]
            left = self._make_all(donors, left, columns, self.usual[columns])
        # Columns that depend on each other may have to change together, so copy from one donor.
        if near is not None:
            for count in effort.copied:
                left = self._make_all(donors, left, self.ranked[left, :count], near[left, -1:])
        donors[left] = UNCHANGED
        return _without_needless(self.ask, self.limit, self.ranked, donors)

    def _make_all(self, donors: Ints, rows: Ints, columns: Ints, givers: Ints) -> Ints:
        """Make just these changes. Return the rows still odd."""
        donors[rows] = UNCHANGED
        donors[rows[:, None], columns] = givers
        return np.asarray(rows[~(_ask_all(self.ask, rows, donors[rows]) <= self.limit)])

    def _unchanged(self, donors: Ints, rows: Ints, most: int) -> Ints:
        ranked = self.ranked[rows]
        changed = np.take_along_axis(donors[rows], ranked, axis=1) != UNCHANGED
        return np.take_along_axis(ranked, changed.argsort(axis=1, kind="stable")[:, :most], axis=1)

    def _make_best(
        self, donors: Ints, rows: Ints, columns: Ints, givers: Ints, *, if_enough: bool = False
    ) -> Ints:
        """Make the first change that is enough, or else the best. Return the rows still odd."""
        oddness = _ask_each(self.ask, rows, donors[rows], columns, givers)
        oddness[np.isnan(oddness) | (donors[rows[:, None], columns] != UNCHANGED)] = np.inf
        best = np.arange(len(rows)), np.maximum(oddness, self.limit).argmin(axis=1)
        done = oddness[best] <= self.limit
        made = done | (not if_enough)
        donors[rows[made], columns[best][made]] = givers[best][made]
        return np.asarray(rows[~done])


def _without_needless(ask: Ask, limit: float, ranked: Ints, donors: Ints) -> Ints:
    changed = np.take_along_axis(donors, ranked, axis=1) != UNCHANGED
    counts, in_turn = changed.sum(axis=1), np.argsort(~changed, axis=1, kind="stable")
    for turn in reversed(range(counts.max(initial=0))):
        rows = np.flatnonzero((counts > turn) & (counts > 1))
        columns = ranked[rows, in_turn[rows, turn], None]
        fine = (
            _ask_each(ask, rows, donors[rows], columns, np.full_like(columns, UNCHANGED))[:, 0]
            <= limit
        )
        donors[rows[fine], columns[fine, 0]] = UNCHANGED
    return donors


def _ask_all(ask: Ask, rows: Ints, donors: Ints) -> Floats:
    return _ask_each(ask, rows, donors, np.zeros((len(rows), 1), np.int64), donors[:, :1])[:, 0]


def _ask_each(ask: Ask, rows: Ints, donors: Ints, columns: Ints, givers: Ints) -> Floats:
    """[row, trial]: the oddness with one more cell replaced."""
    trials, answers = columns.shape[1], np.empty(columns.shape)
    for part in chunks(len(rows), max(1, _BATCH_CELLS // (trials * donors.shape[1]))):
        altered = donors[part].repeat(trials, axis=0)
        altered[np.arange(len(altered)), columns[part].ravel()] = givers[part].ravel()
        answers[part] = ask(rows[part].repeat(trials), altered).reshape(-1, trials)
    return answers
