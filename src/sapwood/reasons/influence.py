"""The fewest changes that would make a row normal, and take it out of every rule of the summary.

A detector judges the changed row if it can be asked, and otherwise the normal rows do.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.base.table import Table
from sapwood.detect.probing import UNCHANGED, Ask, Detector
from sapwood.kernels.index import holds
from sapwood.reasons.changes import ChangeSearch
from sapwood.reasons.evidence import as_written
from sapwood.reasons.importance import Importance
from sapwood.reasons.reason import CellChange, Effects
from sapwood.reasons.tuning import TUNING
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule

_NUDGE = 0.05  # of the importance: enough to have a column tried, but after those that matter


class Influence:
    """For the rows of one table. Each thing is worked out for all of them when first asked for."""

    def __init__(
        self, importance: Importance, summary: Sequence[PlainRule], run: Run, flagged: bool
    ) -> None:
        self._importance, self._summary, self._run = importance, summary, run
        self._baseline, self._rows, self.flagged = importance.baseline, importance.rows, flagged

    @property
    def table(self) -> Table:
        return self._rows.table

    def importance(self, row: int, most: int | None = None) -> dict[str, float]:
        return self._importance.of_row(row, most)

    def effects(self, row: int) -> Effects:
        changes, by_detector = self._changes
        return Effects(changes[row], by_detector)

    @cached_property
    def _changes(self) -> tuple[list[tuple[CellChange, ...]], bool]:
        _, shares = self._importance.of_all
        changes = self._importance.inquiry.attempt(partial(self._for_detector, shares=shares))
        return (self._for_normal_rows(), False) if changes is None else (changes, True)

    def _for_detector(self, detector: Detector, shares: Floats) -> list[tuple[CellChange, ...]]:
        names, limit, ask = detector.columns, detector.limit(), self._importance.ask(detector)
        # No change takes a row out of a rule on dates, of which the detector knows nothing.
        rules = [r for r in self._summary if set(tested_columns(*r.conditions)) & set(names)]

        def oddness(rows: Ints, donors: Ints) -> Floats:
            """A row that is still in a rule stays just above the limit."""
            fitted, scores = self._rules_fitted(rules, names, rows, donors), ask(rows, donors)
            return np.where(fitted, scores.clip(limit) + fitted * 1e-9 * (abs(limit) + 1), scores)

        urgency = shares + _NUDGE * self._in_its_rules(rules, names)
        search = self._search(oddness, limit, names, shares, urgency)
        odd = np.arange(self.table.height if self.flagged else 0)
        return self._described(names, search.ranked, search.donors(odd, TUNING.with_detector))

    def _for_normal_rows(self) -> list[tuple[CellChange, ...]]:
        names = self._baseline.columns
        shares, places = (
            self._importance.by_normal_rows(names),
            {n: at for at, n in enumerate(names)},
        )
        # Every rule that the row fits has to be broken, so their columns are tried first.
        urgency = shares + self._in_its_rules(self._summary, names)
        for row, columns in enumerate(self._rows.named):
            urgency[row, [places[name] for name in places.keys() & columns]] += 1
        not_strong = -math.nextafter(TUNING.strong_chance, 1)
        search = self._search(self._oddness, not_strong, names, shares, urgency)
        odd = np.flatnonzero(list(map(bool, self._rows.named)))
        return self._described(names, search.ranked, search.donors(odd, TUNING.without_detector))

    def _search(
        self, ask: Ask, limit: float, names: Sequence[str], shares: Floats, urgency: Floats
    ) -> ChangeSearch:
        fit_donors = self._baseline.fit_donors
        limited = [(at, fit_donors[name]) for at, name in enumerate(names) if name in fit_donors]

        def from_fit_donors(rows: Ints, donors: Ints) -> Floats:
            refused = [~fit[donors[:, at]] & (donors[:, at] != UNCHANGED) for at, fit in limited]
            return np.where(np.any(refused, axis=0), np.inf, ask(rows, donors))

        features = self._importance.places(names)[: self._rows.values.shape[1]]
        weights = shares + self._importance.by_normal_rows(names)
        weights = np.pad(weights, ((0, 0), (0, 1)))[:, features]
        ranked, usual = np.argsort(-urgency, axis=1, kind="stable"), self._importance.usual_donors
        nearest = partial(self._nearest, weights=weights)
        return ChangeSearch(from_fit_donors, limit, ranked, usual(names), nearest)

    def _in_its_rules(self, rules: Sequence[PlainRule], names: Sequence[str]) -> Bools:
        """[row, column]: whether one of the rules that the row fits tests the column."""
        tested = np.zeros((self.table.height, len(names)), dtype=bool)
        for rule in rules:
            fits = all_hold(rule.conditions, self.table)
            tested[fits] |= np.isin(names, tested_columns(*rule.conditions))
        return tested

    def _rules_fitted(
        self, rules: Sequence[PlainRule], names: Sequence[str], rows: Ints, donors: Ints
    ) -> Ints:
        """How many of the rules each changed row fits."""
        tested = tested_columns(*(condition for rule in rules for condition in rule.conditions))
        places = [at for at, name in enumerate(names) if name in tested]
        changed = self._importance.probes(rows, donors[:, places]).as_table(
            [names[p] for p in places]
        )
        rest = self.table.select(name for name in tested if name not in changed.cells).take(rows)
        changed = replace(changed, cells=rest.cells | changed.cells)
        fitted = np.zeros(len(rows), dtype=np.int64)
        for rule in rules:
            fitted += all_hold(rule.conditions, changed)
        return fitted

    def _described(
        self, names: Sequence[str], ranked: Ints, donors: Ints
    ) -> list[tuple[CellChange, ...]]:
        @cache
        def cells(name: str) -> list[list[Any]]:
            return [as_written(table.cells[name]) for table in (self.table, self._baseline.donors)]

        changes: list[tuple[CellChange, ...]] = [()] * len(donors)
        changed, ranks = np.nonzero(np.take_along_axis(donors, ranked, axis=1) != UNCHANGED)
        for row, place in zip(changed.tolist(), ranked[changed, ranks].tolist(), strict=True):
            actual, usual = cells(name := names[place])
            changes[row] += (CellChange(name, actual[row], usual[donors[row, place]]),)
        return changes

    def _nearest(self, rows: Ints, weights: Floats) -> Ints:
        """The donors most like these rows in their important features, or in all but one."""
        reference, count = self._baseline.measurer.reference, TUNING.neighbours
        both = reference.values.T[: self._baseline.donors.height], self._rows.values[rows]
        donors, points = ((p.first + p.last) / reference.size for p in map(reference.place, both))
        ranks = (-weights[rows]).argsort(axis=1, kind="stable").argsort(axis=1)
        nearest = np.empty((len(rows), count), dtype=np.int64)
        with threadpool_limits(1):
            for part, ignored in product(chunks(len(rows), 512), range(-1, count - 1)):
                heed = (weights[rows[part]] * (ranks[part] != ignored)) ** 2
                squares = heed @ (donors**2).T - 2 * (heed * points[part]) @ donors.T
                nearest[part, ignored] = squares.argmin(axis=1)
        return nearest

    @cached_property
    def _column_of_part(self) -> Ints:
        """For each row whose rule names a new word or network, the place of its column, or -1."""
        rows, places = self._rows, {name: at for at, name in enumerate(self._baseline.columns)}
        each = zip(rows.named, rows.boxes, rows.caused, strict=True)
        return np.array(
            [-1 if box or caused or not named else places[named[0]] for named, box, caused in each]
        )

    def _oddness(self, rows: Ints, donors: Ints) -> Floats:
        """In the place of a detector: the rules that a row fits, or else its chance negated."""
        baseline, count = self._baseline, self._rows.values.shape[1]
        oddness = self._rules_fitted(self._summary, baseline.columns, rows, donors).astype(float)
        column = self._column_of_part[rows]
        oddness += (column >= 0) & (donors[np.arange(len(rows)), column] == UNCHANGED)
        donors = donors[:, self._importance.places(baseline.columns)]
        given = baseline.measurer.reference.values[np.arange(count), donors[:, :count]]
        values = np.where(donors[:, :count] == UNCHANGED, self._rows.values[rows], given)
        novelty = self._rows.novelty[rows] * (donors[:, count:] == UNCHANGED)
        boxes = (self._rows.boxes[row] for row in rows.tolist())
        oddness += [bool(box and holds(box, values, at)) for at, box in enumerate(boxes)]
        free, judge = np.flatnonzero(oddness == 0), baseline.measurer.chance_if_weak

        def judge_part(part: slice) -> None:
            some = free[part]
            oddness[some] = -judge(values[some], novelty[some], baseline.calibration)

        self._run.map("Trying changes", judge_part, baseline.batches(len(free)))
        return oddness
