"""All the rows, wherever they are kept. A search samples them, and counts on all of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints, total
from sapwood.base.running import Run
from sapwood.base.table import Table, stack
from sapwood.expr.evaluate import all_hold
from sapwood.expr.measures import Tally, f_score
from sapwood.expr.rule import PlainRule

FOLDS = 5
MOST_ANOMALIES = 20_000
MOST_NORMAL = 70_000
MOST_FALSE_ALARMS = 20_000


class Sample(NamedTuple):
    """Rows that stand for a population. A row's weight is how many it stands for."""

    table: Table
    flags: Bools
    weights: Floats

    @classmethod
    def of(cls, table: Table, flags: Bools, totals: Sequence[float] | Ints) -> "Sample":
        """`totals` counts the normal rows and the anomalies that these rows were drawn from."""
        drawn = np.maximum(np.bincount(flags, minlength=2), 1)
        return cls(table, flags, (np.array(totals) / drawn)[flags.astype(int)])

    @property
    def anomalies(self) -> float:
        return float(self.weights[self.flags].sum())

    def take(self, rows: Bools | Ints) -> "Sample":
        return Sample(self.table.take(rows), self.flags[rows], self.weights[rows])

    def plus(self, other: "Sample") -> "Sample":
        flags, weights = np.r_[self.flags, other.flags], np.r_[self.weights, other.weights]
        return Sample(stack([self.table, other.table]), flags, weights)

    def thinned(self, each: int, random: np.random.Generator) -> "Sample":
        """At most so many anomalies and so many normal rows, standing for the same population."""
        sides = [np.flatnonzero(self.flags == side) for side in (False, True)]
        if max(map(len, sides)) <= each:
            return self
        thin = self.take(np.sort(np.concatenate([draw(rows, each, random) for rows in sides])))
        scale = np.array([max(len(rows) / each, 1) for rows in sides])
        return thin._replace(weights=thin.weights * scale[thin.flags.astype(int)])


class Rows(NamedTuple):
    """Rows and their positions in the whole. They are the `members` of the table."""

    table: Table
    members: Ints
    positions: Ints  # one for each row of the table


class Population(Protocol):
    @property
    def totals(self) -> Ints:
        """The number of normal rows, and of anomalies."""

    def sample(self) -> Sample: ...

    def normal_rows(self) -> Rows:
        """All of them if they are in memory, or else a bounded sample."""

    def anomalous_rows(self) -> Rows: ...

    def row_at(self, position: int) -> Table: ...

    def positions_of(self, rule: PlainRule) -> list[int]: ...

    def false_alarms(self, rules: Sequence[PlainRule]) -> Sample:
        """The normal rows that any of the rules matches."""

    def tally(self, rules: Sequence[PlainRule]) -> Tally: ...

    def breakdown(self, rules: Sequence[PlainRule], column: str) -> list[Counter[object]]:
        """For each rule, its rows counted by their value in the column."""

    def fold(self, number: int) -> tuple[Self, Self]:
        """The rows outside a random fold, and those in it. Each FOLDS numbers are a new deal."""

    def latest(self, column: str) -> tuple[Self, Self]:
        """The earlier rows by a column, and about the latest fifth."""


def draw(rows: Ints, most: int, random: np.random.Generator) -> Ints:
    return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))


@dataclass(frozen=True)
class InMemory:
    table: Table
    flags: Bools
    members: Bools  # a part shares its whole's table, and marks the rows that it has
    run: Run

    @classmethod
    def of(cls, table: Table, flags: Bools, run: Run) -> "InMemory":
        return cls(table, flags, np.ones_like(flags), run)

    @cached_property
    def totals(self) -> Ints:
        return np.bincount(self.flags[self.members], minlength=2)

    def sample(self) -> Sample:
        return self._sample

    @cached_property
    def _sample(self) -> Sample:
        random = self.run.random(1)
        sides = ((~self.flags, MOST_NORMAL), (self.flags, MOST_ANOMALIES))
        drawn = [draw(np.flatnonzero(side & self.members), most, random) for side, most in sides]
        rows = np.sort(np.concatenate(drawn))
        table = self.table if len(rows) == self.table.height else self.table.take(rows)
        return Sample.of(table, self.flags[rows], self.totals)

    def normal_rows(self) -> Rows:
        return Rows(self.table, np.flatnonzero(~self.flags), np.arange(self.table.height))

    def anomalous_rows(self) -> Rows:
        positions = np.flatnonzero(self.flags)
        return Rows(self.table.take(positions), np.arange(len(positions)), positions)

    def row_at(self, position: int) -> Table:
        return self.table.take(slice(position, position + 1))

    def positions_of(self, rule: PlainRule) -> list[int]:
        return list(np.flatnonzero(all_hold(rule.conditions, self.table)).tolist())

    def false_alarms(self, rules: Sequence[PlainRule]) -> Sample:
        wrong = np.flatnonzero(any_match(rules, self.table) & self.members & ~self.flags)
        rows = draw(wrong, MOST_FALSE_ALARMS, self.run.random(2))
        return Sample.of(self.table.take(rows), self.flags[rows], [len(wrong), 0])

    def tally(self, rules: Sequence[PlainRule]) -> Tally:
        matches = (all_hold(rule.conditions, self.table) & self.members for rule in rules)
        return Tally.of(matches, self.flags)._replace(totals=self.totals)

    def breakdown(self, rules: Sequence[PlainRule], column: str) -> list[Counter[object]]:
        values = self.table.cells[column].alias("value")
        matches = (all_hold(rule.conditions, self.table) & self.members for rule in rules)
        return [Counter(dict(values.filter(rows).value_counts().iter_rows())) for rows in matches]

    def fold(self, number: int) -> tuple["InMemory", "InMemory"]:
        """Anomalies and normal rows are each dealt evenly."""
        held, random = np.empty_like(self.flags), self.run.random(3, number // FOLDS)
        for side in (self.flags, ~self.flags):
            held[side] = random.permutation(np.count_nonzero(side)) % FOLDS == number % FOLDS
        return self._split(held)

    def latest(self, column: str) -> tuple["InMemory", "InMemory"]:
        values = self.table.cells[column]
        start = start_of_latest(values)
        later = values >= start if len(start) else values.is_not_null()
        return self._split(later.fill_null(False).to_numpy())

    def _split(self, held: Bools) -> tuple["InMemory", "InMemory"]:
        earlier, later = (
            InMemory(self.table, self.flags, rows, self.run) for rows in (~held, held)
        )
        return earlier, later


def start_of_latest(values: pl.Series) -> pl.Series:
    """The value at which the latest fifth begins, as a series of at most one."""
    ordered = values.drop_nulls().sort()
    return ordered.slice(len(ordered) * (FOLDS - 1) // FOLDS, 1)


def any_match(rules: Sequence[PlainRule], table: Table) -> Bools:
    matched = np.zeros(table.height, dtype=bool)
    for rule in rules:
        matched |= all_hold(rule.conditions, table)
    return matched


def score_on(rules: Sequence[PlainRule], sample: Sample, beta: float) -> float:
    """The F score that the sample stands for."""
    matched = sample.weights * any_match(rules, sample.table)
    hits = total(matched, sample.flags)
    return f_score(hits, float(matched.sum()) - hits, sample.anomalies, beta)


def measure(rules: Sequence[PlainRule], population: Population) -> tuple[list[PlainRule], Tally]:
    """Count the rules and their alternatives in one pass. The tally is of the rules alone."""
    tally = population.tally([*rules, *(other for rule in rules for other in rule.alternatives)])
    later = map(tally.stats, range(len(rules), len(tally.matched)))
    measured = [
        PlainRule(
            rule.conditions,
            tally.stats(at),
            [PlainRule(other.conditions, next(later)) for other in rule.alternatives],
        )
        for at, rule in enumerate(rules)
    ]
    return measured, tally.head(len(rules))
