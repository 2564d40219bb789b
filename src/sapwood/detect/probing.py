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

OWN = -1  # in the place of a donor

_MOST_CHANGES = 12
_COLUMNS_TRIED = 8  # at each step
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
    donors: Ints  # [probe, column]: a row of `normal`, or OWN

    def sources(self) -> Ints:
        """[probe, column]: the position of the row that each cell comes from."""
        own = self.positions[self.rows, None]
        return np.where(self.donors == OWN, own, self.normal_positions[self.donors])

    def as_table(self, columns: Sequence[str]) -> Table:
        cells = {}
        for name, donors in zip(columns, self.donors.T, strict=True):
            both = [part.cells[name].to_frame("cell") for part in (self.normal, self.table)]
            picks = np.where(donors == OWN, self.normal.height + self.rows, donors)
            cells[name] = pl.concat(both, how="vertical_relaxed")["cell"].gather(picks).alias("")
        return Table(cells, self.table.columns, len(self.rows))


@dataclass(frozen=True)
class Detector:
    """Whatever flagged the rows, ready to be asked again. Higher is odder."""

    name: str
    columns: Sequence[str]
    oddness: Callable[[Probes], Floats]
    limit: Callable[[], float]  # the highest oddness that is surely not flagged


def highest_unflagged(oddness: Floats, flags: Bools) -> float:
    below_flagged = np.nextafter(np.fmin.reduce(oddness[flags], initial=np.inf), -np.inf)
    return float(np.fmin(np.fmax.reduce(oddness[~flags]), below_flagged))


def responses(ask: Ask, rows: Ints, usual: Ints, columns: Ints) -> Floats:
    """[row, column]: how much less odd a row is with that column at its `usual` donor's value.

    Only each row's own `columns` are tried.
    """
    own, each = np.full((len(rows), len(usual)), OWN), np.arange(len(rows))[:, None]
    altered = _ask_each(ask, rows, own, columns, usual[columns])
    drops = np.zeros(own.shape)
    with np.errstate(invalid="ignore"):
        drops[each, columns] = _ask_all(ask, rows, own)[:, None] - altered
    return np.nan_to_num(drops, posinf=1e300).clip(0)


def fewest_changes(
    ask: Ask,
    limit: float,
    rows: Ints,
    ranked: Ints,
    usual: Ints,
    neighbours: Callable[[Ints], Ints],
) -> Ints:
    """[row, column]: donors that bring these rows to the limit, or OWN throughout.

    `ranked` is each row's columns, most important first. Each step makes the change that helps
    most. At the end, those that later ones made needless are taken back.
    """
    donors = np.full((len(ranked), len(usual)), OWN)
    left = rows
    near = None
    for _ in range(min(_MOST_CHANGES, ranked.shape[1])):
        unchanged = np.take_along_axis(donors[left], ranked[left], axis=1) == OWN
        ahead = np.argsort(~unchanged, axis=1, kind="stable")[:, :_COLUMNS_TRIED]
        columns = np.take_along_axis(ranked[left], ahead, axis=1)
        # The obvious change is tried first, as it is enough for most rows.
        first = columns[:, :1]
        done = _ask_each(ask, left, donors[left], first, usual[first])[:, 0] <= limit
        donors[left[done], first[done, 0]] = usual[first[done, 0]]
        left, columns = left[~done], columns[~done]
        if not len(left):
            break
        if near is None:
            nearest = neighbours(left)
            near = np.zeros((len(ranked), nearest.shape[1]), dtype=np.int64)
            near[left] = nearest
        givers = np.hstack([usual[columns], near[left].repeat(columns.shape[1], axis=1)])
        columns = np.tile(columns, 1 + near.shape[1])
        oddness = np.nan_to_num(_ask_each(ask, left, donors[left], columns, givers), nan=np.inf)
        each = np.arange(len(left))
        oddness[donors[left[:, None], columns] != OWN] = np.inf
        best = np.where(oddness <= limit, -np.inf, oddness).argmin(axis=1)  # the plainest that does
        donors[left, columns[each, best]] = givers[each, best]
        left = left[oddness[each, best] > limit]
    donors[left] = OWN
    return _without_needless(ask, limit, ranked, donors)


def _without_needless(ask: Ask, limit: float, ranked: Ints, donors: Ints) -> Ints:
    changed = np.take_along_axis(donors, ranked, axis=1) != OWN
    counts, in_turn = changed.sum(axis=1), np.argsort(~changed, axis=1, kind="stable")
    for turn in reversed(range(counts.max(initial=0))):
        rows = np.flatnonzero((counts > turn) & (counts > 1))
        columns = ranked[rows, in_turn[rows, turn], None]
        fine = (
            _ask_each(ask, rows, donors[rows], columns, np.full_like(columns, OWN))[:, 0] <= limit
        )
        donors[rows[fine], columns[fine, 0]] = OWN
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
