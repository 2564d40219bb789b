"""All the rows, wherever they are kept. A search samples them, and counts on all of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.base.running import Run
from sapwood.base.table import Table, stack
from sapwood.rules.evaluate import all_hold
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule

MOST_CELLS = 900_000  # of a sample, whose rows stay within these limits
SAMPLE_ROWS = (27_000, 90_000)
MOST_FALSE_ALARMS = 20_000
NO_POSITION = -1  # of a row in Spark, or of a new one


class Sample(NamedTuple):
    """Rows that stand for a population. A row's weight is how many it stands for."""

    table: Table
    flags: Bools
    weights: Floats
    positions: Ints  # they rise in the population's order

    @classmethod
    def of(
        cls, table: Table, flags: Bools, totals: Sequence[int] | Ints, positions: Ints | None = None
    ) -> "Sample":
        """`totals` counts the normal rows and the anomalies that these rows were drawn from."""
        drawn = np.maximum(np.bincount(flags, minlength=2), 1)
        positions = np.arange(len(flags)) if positions is None else positions
        return cls(table, flags, (np.array(totals) / drawn)[flags.astype(int)], positions)

    @property
    def anomalies(self) -> float:
        return float(self.weights[self.flags].sum())

    def take(self, rows: Bools | Ints) -> "Sample":
        return Sample(
            self.table.take(rows), self.flags[rows], self.weights[rows], self.positions[rows]
        )

    def plus(self, other: "Sample") -> "Sample":
        flags, weights = np.r_[self.flags, other.flags], np.r_[self.weights, other.weights]
        positions = np.r_[self.positions, other.positions]
        return Sample(stack([self.table, other.table]), flags, weights, positions)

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


def sample_sizes(columns: int) -> tuple[int, int]:
    """The most normal rows and the most anomalies. A search takes time for each cell."""
    rows = min(max(MOST_CELLS // max(columns, 1), SAMPLE_ROWS[0]), SAMPLE_ROWS[1])
    return rows * 7 // 9, rows * 2 // 9


def draw(rows: Ints, most: int, random: np.random.Generator) -> Ints:
    return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))


@dataclass(frozen=True)
class InMemory:
    table: Table
    flags: Bools
    run: Run

    @classmethod
    def of(cls, table: Table, flags: Bools, run: Run) -> "InMemory":
        return cls(table, flags, run)

    @cached_property
    def totals(self) -> Ints:
        odd = np.count_nonzero(self.flags)
        return np.array([len(self.flags) - odd, odd])

    def sample(self) -> Sample:
        return self._sample

    @cached_property
    def _sample(self) -> Sample:
        sizes = sample_sizes(len(self.table.cells))
        sides = zip((~self.flags, self.flags), sizes, strict=True)
        rows = np.sort(np.concatenate([self._drawn(side, most) for side, most in sides]))
        table = self.table if len(rows) == self.table.height else self.table.take(rows)
        return Sample.of(table, self.flags[rows], self.totals, rows)

    def _drawn(self, among: Bools, most: int) -> Ints:
        """At even steps through the rows by their hash, so that their order has no say."""
        count = np.count_nonzero(among)
        if count <= most:
            return np.flatnonzero(among)
        ordered = self._by_hash[among[self._by_hash]]
        return np.sort(ordered[np.linspace(0, count - 1, most).astype(int)])

    @cached_property
    def _by_hash(self) -> Ints:
        hashes = row_hashes(telling_columns(self.table), self.run.seed)
        # Sorting each position in the low bits of its hash is far quicker than an argsort.
        keys = hashes << np.uint64(32) | np.arange(len(hashes), dtype=np.uint64)
        return np.sort(keys).astype(np.uint32).astype(np.int64)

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
        wrong = any_match(rules, self.table) & ~self.flags
        rows = self._drawn(wrong, MOST_FALSE_ALARMS)
        totals = np.array([np.count_nonzero(wrong), 0])
        return Sample.of(self.table.take(rows), self.flags[rows], totals, rows)

    def tally(self, rules: Sequence[PlainRule]) -> Tally:
        return Tally.of((all_hold(rule.conditions, self.table) for rule in rules), self.flags)

    def breakdown(self, rules: Sequence[PlainRule], column: str) -> list[Counter[object]]:
        values = self.table.cells[column].alias("value")
        matches = (all_hold(rule.conditions, self.table) for rule in rules)
        return [Counter(dict(values.filter(rows).value_counts().iter_rows())) for rows in matches]


def telling_columns(table: Table) -> list[pl.Series]:
    """Columns enough to tell rows apart. A few of floats nearly always are."""
    columns = [values for values in table.cells.values() if not values.dtype.is_object()]
    floats = [values for values in columns if values.dtype.is_float()]
    if len(floats) > 3 and len(np.unique(row_hashes([f.head(2_000) for f in floats[:3]]))) == 2_000:
        return floats[:3]
    return columns[:64]


def row_hashes(columns: Sequence[pl.Series], seed: int = 0) -> Bits:
    frame = pl.DataFrame([values.alias(str(at)) for at, values in enumerate(columns)])
    return frame.hash_rows(seed).to_numpy()


def any_match(rules: Sequence[PlainRule], table: Table) -> Bools:
    matched = np.zeros(table.height, dtype=bool)
    for rule in dict.fromkeys(rules):
        matched |= all_hold(rule.conditions, table)
    return matched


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
