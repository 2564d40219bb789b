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

    Only the `columns` listed for each row are tried.
    """
    as_is, each = np.full((len(rows), len(usual)), UNCHANGED), np.arange(len(rows))[:, None]
    altered = ask_each(ask, rows, as_is, columns, usual[columns])
    drops = np.zeros(as_is.shape)
    with np.errstate(invalid="ignore"):
        drops[each, columns] = ask_all(ask, rows, as_is)[:, None] - altered
    return np.nan_to_num(drops, posinf=1e300).clip(0)


def ask_all(ask: Ask, rows: Ints, donors: Ints) -> Floats:
    """[row]: the oddness with just these cells replaced."""
    return ask_each(ask, rows, donors, np.zeros((len(rows), 1), np.int64), donors[:, :1])[:, 0]


def ask_each(ask: Ask, rows: Ints, donors: Ints, columns: Ints, givers: Ints) -> Floats:
    """[row, trial]: the oddness with one more cell replaced."""
    trials, answers = columns.shape[1], np.empty(columns.shape)
    for part in chunks(len(rows), max(1, _BATCH_CELLS // (trials * donors.shape[1]))):
        altered = donors[part].repeat(trials, axis=0)
        altered[np.arange(len(altered)), columns[part].ravel()] = givers[part].ravel()
        answers[part] = ask(rows[part].repeat(trials), altered).reshape(-1, trials)
    return answers
