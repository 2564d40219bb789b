"""All the rows, wherever they are kept. A search samples them, and counts on all of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.base.table import Column, Table, stack
from sapwood.rules.condition import Condition
from sapwood.rules.evaluate import all_hold
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule
from sapwood.rules.window import Window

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

    @classmethod
    def of_counts(cls, table: Table, counts: Floats, positions: Ints) -> "Sample":
        """`counts` has the normal rows and the anomalies that each row stands for.

        A row that stands for both comes twice.
        """
        rows, sides = np.nonzero(counts)
        return cls(table.take(rows), sides == 1, counts[rows, sides], positions[rows])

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


class Span(NamedTuple):
    """A stretch of time with both its ends, in the seconds of `clock.seconds_of`."""

    start: float
    end: float
    entity: Any = None  # where there is a key, its value


class Parts(NamedTuple):
    """Groups of rows, each of one entity on one day, which the same rules match."""

    table: Table  # each group's entity, and its first time
    ends: pl.Series  # its last time
    matches: Bools  # by rule, and by group
    counts: Floats  # by group: its normal rows and its anomalies


class Weights(NamedTuple):
    """The columns of a counted table."""

    rows: str  # how many rows each one stands for
    anomalies: str | None = None  # how many of those are anomalies; else all, if it is flagged


class Population(Protocol):
    """Typed rows in memory, in DuckDB or in Spark. All are normal until they are flagged.

    It is a value: each method that changes something returns a new one.
    """

    @property
    def columns(self) -> Mapping[str, Column]: ...

    @property
    def has_positions(self) -> bool:
        """Rows in Spark have none."""

    @property
    def height(self) -> int:
        """The number of rows as they are stored, whatever their weights."""

    @property
    def totals(self) -> Ints:
        """The number of normal rows, and of anomalies."""

    # Deriving

    def with_columns(self, compute: Callable[[Table], Table]) -> Self:
        """Add or replace the columns that `compute` gives for any batch of rows."""

    def with_windows(self, windows: Sequence[Window], history: "Population | None" = None) -> Self:
        """Add each window's column. The rows of `history` come before these in a tie."""

    def renamed(self, names: Mapping[str, str]) -> Self: ...

    def only(self, names: Iterable[str], unsampled: Iterable[str] = ()) -> Self:
        """Keep these columns. Those that are `unsampled` stay out of samples."""

    def matched_by(self, rules: Sequence[PlainRule]) -> Self: ...

    def unmatched_by(self, rules: Sequence[PlainRule]) -> Self: ...

    # Flagging

    def flagged_where(self, condition: Condition) -> Self: ...

    def flagged_among(self, column: str, values: Sequence[Any]) -> Self: ...

    def weighted(self, weights: Weights) -> Self:
        """Samples and counts become those of the table written out row by row."""

    # Sampling

    def glance(self) -> Table:
        """Rows to judge the columns by: all of them where they are at hand, or else a sample."""

    def sample(self) -> Sample: ...

    def false_alarms(self, rules: Sequence[PlainRule]) -> Sample:
        """The normal rows that any of the rules matches."""

    def whole_entities(self, key: str | None, clock: str, most: int) -> Sample:
        """About so many rows: whole entities, and unbroken stretches of any that is too large."""

    def in_spans(self, clock: str, key: str | None, spans: Sequence[Span], most: int) -> Sample:
        """The rows within the spans: of each, about so many normal rows and so many anomalies."""

    def anomaly_columns(self, names: Sequence[str], most: int) -> Sample:
        """A few columns of the anomalies, of which there may be too many to fetch whole."""

    def normal_rows(self) -> Rows:
        """All of them if they are in memory, or else a bounded sample."""

    def anomalous_rows(self) -> Rows: ...

    def row_at(self, position: int) -> Table: ...

    def positions_of(self, rule: PlainRule) -> list[int]: ...

    def batches(self) -> Iterator[tuple[pl.DataFrame, Table]]:
        """Every row in order: as it is stored, and typed."""

    def map_anomalies(self, work: Callable[[Table], pl.DataFrame], key: str, alias: str) -> Any:
        """Where rows have no positions: a lazy frame of the key and of what the work gives."""

    def marked(self, rules: Sequence[PlainRule], names: Sequence[str]) -> Any:
        """The engine's own kind of frame with these columns, and the rules that each row fits."""

    # Counting

    def tally(self, rules: Sequence[PlainRule]) -> Tally: ...

    def by_minute(self, rules: Sequence[PlainRule], clock: str | None) -> tuple[pl.Series, Ints]:
        """The minutes in order, null last, and counts [minute, rule, normal or anomalous].

        After the rules come the rows that any of them matches, and then all rows.
        """

    def by_entity(self, rules: Sequence[PlainRule], key: str | None, clock: str) -> Parts:
        """The rows that are anomalous or match a rule. An entity's day may come in many parts."""

    def breakdown(self, rules: Sequence[PlainRule], column: str) -> list[Counter[object]]:
        """For each rule, its rows counted by their value in the column."""

    def sums(self, rules: Sequence[PlainRule], column: str) -> Floats:
        """[each rule's rows and then all rows; the sum of the finite numbers, and their count]."""

    def value_counts(self, column: str, most: int, *, anomalies: bool = False) -> dict[Any, int]:
        """The rows, or only the anomalies, that have each of the commonest values."""

    def distinct_shares(self, names: Sequence[str]) -> list[float]:
        """For each column, about how many different values it has for each cell that is present."""

    def nth(self, column: str, count: int, *, descending: bool) -> float:
        """The last of the first so many numbers in this order, missing ones aside."""


def sample_sizes(columns: int) -> tuple[int, int]:
    """The most normal rows and the most anomalies. A search takes time for each cell."""
    rows = min(max(MOST_CELLS // max(columns, 1), SAMPLE_ROWS[0]), SAMPLE_ROWS[1])
    return rows * 7 // 9, rows * 2 // 9


def draw(rows: Ints, most: int, random: np.random.Generator) -> Ints:
    return rows if len(rows) <= most else np.sort(random.choice(rows, most, replace=False))


def telling_columns(table: Table) -> list[pl.Series]:
    """Columns enough to tell rows apart. A few of floats nearly always are."""
    by_name = (table.cells[name] for name in sorted(table.cells))  # their order must have no say
    columns = [values for values in by_name if not values.dtype.is_object()]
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
        replace(
            rule,
            stats=tally.stats(at),
            alternatives=tuple(replace(other, stats=next(later)) for other in rule.alternatives),
        )
        for at, rule in enumerate(rules)
    ]
    return measured, tally.head(len(rules))
