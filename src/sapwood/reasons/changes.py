"""A greedy search for the fewest cells to take from normal rows, to bring a score down."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.detect.probing import UNCHANGED, Ask, ask_all, ask_each
from sapwood.reasons.tuning import Effort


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
        return np.asarray(rows[~(ask_all(self.ask, rows, donors[rows]) <= self.limit)])

    def _unchanged(self, donors: Ints, rows: Ints, most: int) -> Ints:
        ranked = self.ranked[rows]
        changed = np.take_along_axis(donors[rows], ranked, axis=1) != UNCHANGED
        return np.take_along_axis(ranked, changed.argsort(axis=1, kind="stable")[:, :most], axis=1)

    def _make_best(
        self, donors: Ints, rows: Ints, columns: Ints, givers: Ints, *, if_enough: bool = False
    ) -> Ints:
        """Make the first change that is enough, or else the best. Return the rows still odd."""
        oddness = ask_each(self.ask, rows, donors[rows], columns, givers)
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
            ask_each(ask, rows, donors[rows], columns, np.full_like(columns, UNCHANGED))[:, 0]
            <= limit
        )
        donors[rows[fine], columns[fine, 0]] = UNCHANGED
    return donors
