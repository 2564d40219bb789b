"""Independent units: the anomalies that come together, and so count as one piece of evidence.

A unit is a value of `group=`, an episode, a cluster of duplicates, or else one row.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Column, Table
from sapwood.engines.population import Sample, row_hashes
from sapwood.features import clock
from sapwood.features.feature import Encoding, Feature, Tie
from sapwood.rules.measures import Unit
from sapwood.rules.tree import Field
from sapwood.schema.who_and_when import WhoAndWhen
from sapwood.search.grid import Grid, row_counts
from sapwood.search.items import Itemized
from sapwood.search.space import SearchSpace
from sapwood.stats.duplicates import find_duplicates
from sapwood.stats.episodes import Episodes, find_episodes

Encoded = TypeVar("Encoded", Encoding, Itemized)
Times = Callable[[Sample], Floats]

_MOST_COLUMNS = 100
_PAIRS = 5_000  # of rows, on which likeness is measured
# One episode is worth a rule that names its words or its dates, so there a long one counts as five
# rows. Slow numbers would fence in any episode.
NAMED_DEPENDENCE = 0.2
_SERIES_LIKENESS = 0.2  # the mean likeness of nearby rows in a table that is a time series
_MANY_EPISODES = 5  # sorting by the label or by a kind does not make so many


@dataclass(frozen=True)
class Units:
    by: Unit  # TIME stands for episodes
    ids: Ints  # one for each of the sample's anomalies, in its order
    columns: Sequence[str] = ()  # in which a unit's rows agree: the group, the key or several
    times: Times | None = None  # of any rows, where the table has an order in time
    dependence: dict[Feature, float] = field(default_factory=dict)

    @property
    def shares(self) -> Floats:
        """Each anomaly's share of its unit."""
        return 1 / np.bincount(self.ids)[self.ids]

    @property
    def are_incidents(self) -> bool:
        return self.by == Unit.TIME and self.times is not None

    def among(self, rows: Bools, sample: Sample) -> int:
        """How many units have an anomaly among these rows."""
        return len(np.unique(self.ids[rows[sample.flags]]))

    def within(self, rows: Bools, grid: Grid, sample: Sample) -> Grid:
        """Part of a counted grid. A unit that is partly among the rows counts as a whole one."""
        ids = self.ids[rows[sample.flags]]
        part = grid.take(np.flatnonzero(rows))
        if np.array_equal(np.bincount(ids)[ids], np.bincount(self.ids)[ids]):
            return part
        shares = np.ones(len(part.odd))
        shares[part.odd] = 1 / np.bincount(ids)[ids]
        return replace(part, counts=row_counts(part.odd, sample.weights[rows], shares))

    def counted(self, grid: Grid, sample: Sample) -> Grid:
        """The grid with its evidence counted in these units."""
        if self.by == Unit.ROWS:
            return grid
        shares = np.ones(len(sample.flags))
        shares[sample.flags] = self.shares
        counts = row_counts(grid.odd, sample.weights, shares)
        dependence = np.array([self.dependence.get(feature, 1.0) for feature in grid.features])
        grid = replace(grid, counts=counts, dependence=dependence)
        if self.by == Unit.GROUP:  # a condition needs a second group, where there are some to spare
            return replace(grid, spared=float(self.among(sample.flags, sample) > 2))
        if self.by == Unit.DUPLICATES:
            return grid
        named = [f.categorical or bool(f.op) or f.tied_to == Tie.DATES for f in grid.features]
        dependence[named] = dependence[named].clip(max=NAMED_DEPENDENCE)
        return replace(
            grid, numbers=list(map(_dated, grid.numbers)), lists=list(map(_dated, grid.lists))
        )


def _dated(encoded: Encoded) -> Encoded:
    """Among a few episodes, an hour or a weekday may only stand in for their dates."""
    feature = encoded.feature
    if clock.is_time(feature) and feature.term != "column":
        return replace(encoded, feature=replace(feature, tied_to=Tie.TIMES))
    return encoded


def find_units(sample: Sample, grid: Grid, space: SearchSpace) -> Units:
    """Terms over earlier rows have no say, so the units are the same with and without them."""
    options, keys = space.options, space.who_and_when.keys
    if (group := options["group"]) is not None:
        ids = numbered(sample.table.cells[group].filter(sample.flags))
        return _with_dependence(Units(Unit.GROUP, ids, [group]), sample, grid)
    plain = sample.table.select(plain_columns(space))
    told_or_found = space.who_and_when.clock
    times = _times_in(options["split_by"] or (told_or_found.name if told_or_found else None))
    if times is None and _is_series(sample, plain, grid):
        times = _positions
    episodes = _episodes(sample, times, keys)
    times = times or _times_in(clock.find_period(plain))
    if not episodes.are_single_rows and (episodes.key is None or times is not None):
        return _in_episodes(episodes, times, sample, grid)
    if duplicates := find_duplicates(plain, sample.flags):
        return Units(Unit.DUPLICATES, duplicates.ids, duplicates.columns, times)
    if not episodes.are_single_rows:
        return _in_episodes(episodes, times, sample, grid)
    return Units(Unit.ROWS, np.arange(len(episodes.ids)), times=times)


def plain_columns(space: SearchSpace) -> list[str]:
    """The columns that rules may test, or enough of them to tell how rows hang together."""
    return sorted({f.names[0] for f in space.features if not f.window})[:_MOST_COLUMNS]


def _in_episodes(episodes: Episodes, times: Times | None, sample: Sample, grid: Grid) -> Units:
    key = [episodes.key.name] if episodes.key else []
    return _with_dependence(Units(Unit.TIME, episodes.ids, key, times), sample, grid)


def numbered(values: pl.Series) -> Ints:
    """From 0, in order of value. Missing values share a number."""
    return values.rank("dense").fill_null(0).to_numpy().astype(np.int64) - (not values.has_nulls())


def _times_in(name: str | None) -> Times | None:
    return (lambda rows: clock.seconds_of(rows.table.cells[name])) if name else None


def _positions(rows: Sample) -> Floats:
    return rows.positions.astype(float)


def _episodes(sample: Sample, times: Times | None, keys: Sequence[Field]) -> Episodes:
    table, when = sample.table.select(key.name for key in keys), None
    if times is not None:
        when = Field(f"time of {list(table.cells)}", Column("number"))  # no key has this name
        cells = table.cells | {when.name: pl.Series(times(sample))}
        table = Table(cells, table.columns | {when.name: when.column}, table.height)
    who_and_when = WhoAndWhen(when, tuple(keys))
    return find_episodes(table.take(sample.flags), who_and_when, table, sample.weights)


def _is_series(sample: Sample, plain: Table, grid: Grid) -> bool:
    """Whether the order of the rows is a clock, as in a log or a sensor's readings.

    The anomalies must come in episodes, and sorting by a column or by the label must not be why.
    """
    episodes = _episodes(sample, _positions, ())
    if episodes.are_single_rows:
        return False
    order = np.argsort(sample.positions, kind="stable")
    if _is_counted(plain.take(order)):
        return False
    sorted_by = [name for name, values in plain.cells.items() if _is_sorted(values.gather(order))]
    # Lines of a log need not be like their neighbours, as readings are.
    is_log = not sorted_by and any(feature.op for feature in grid.features)
    if is_log and np.count_nonzero(np.bincount(episodes.ids) > 1) >= _MANY_EPISODES:
        return True
    normal = order[~sample.flags[order]]
    others = [f for f in grid.features if f.names[0] not in sorted_by and not f.window]

    def alike(lag: int) -> float:
        likenesses = likeness(grid, np.array([normal[:-lag], normal[lag:]]))
        return sum(likenesses.get(feature, 0.0) for feature in others) / max(len(others), 1)

    if not sorted_by:
        return alike(_usual_lag(episodes.ids, sample, len(normal))) > _SERIES_LIKENESS
    # Sorting makes neighbours alike in whatever goes with that column, but also rows further off.
    return alike(1) - alike(len(normal) // 100 + 10) > _SERIES_LIKENESS


def _is_counted(table: Table) -> bool:
    """Whether equal rows are many and lie together, as in a table of counts written out."""
    hashes = pl.Series(row_hashes(list(table.cells.values())))
    return 2 * hashes.n_unique() <= len(hashes) and len(hashes.rle()) == hashes.n_unique()


def _is_sorted(values: pl.Series) -> bool:
    """Whether the values only rise or only fall, or each category's rows lie together."""
    if values.dtype != pl.String:
        return not values.dtype.is_nested() and clock.runs_in_order(values)
    distinct = values.n_unique()
    return 2 * distinct <= len(values) and len(values.rle()) == distinct


def _usual_lag(ids: Ints, sample: Sample, rows: float) -> int:
    """How many of the sample's normal rows span as much as two rows of an episode usually do."""
    size = np.median(np.bincount(ids)[ids]) * sample.weights[sample.flags].mean()
    lag = size / 3 / np.median(sample.weights[~sample.flags])
    return int(np.clip(lag, 1, rows // 10 + 1))


def _with_dependence(units: Units, sample: Sample, grid: Grid) -> Units:
    """Normal rows of one entity, as far apart as a unit's rows are, show how alike those are."""
    count = len(sample.flags)
    entities = numbered(sample.table.cells[units.columns[0]]) if units.columns else np.zeros(count)
    shuffled = np.random.default_rng(0).random(count)
    order = np.lexsort([shuffled, units.times(sample) if units.times else shuffled, entities])
    normal = order[~sample.flags[order]]
    sizes = np.unique(entities[normal], return_counts=True)[1]
    lag = _usual_lag(units.ids, sample, np.median(sizes.repeat(sizes))) if units.times else 1
    pairs = np.array([normal[:-lag], normal[lag:]])
    pairs = pairs.compress(entities[pairs[0]] == entities[pairs[1]], axis=1)
    return replace(units, dependence=likeness(grid, pairs))


def likeness(grid: Grid, pairs: Ints) -> dict[Feature, float]:
    """Each feature's intraclass correlation over the pairs, less two standard errors."""
    one, other = pairs[:, :: pairs.shape[1] // _PAIRS + 1]
    if len(one) < 2:
        return {}
    left, right = (grid.codes.take(rows, axis=1).astype(np.float32) for rows in (one, other))
    apart = [*((left - right) ** 2).mean(axis=1)]
    by_chance = [*(left.var(axis=1) + right.var(axis=1))]
    for values in grid.listed:
        apart.append(np.mean(values[one] != values[other]))
        by_chance.append(1 - np.sum((np.bincount(values[one]) / len(one)) ** 2))
    alike = 1 - np.divide(apart, by_chance, out=np.ones(len(apart)), where=np.array(by_chance) > 0)
    error = 2 / math.sqrt(len(one))
    return dict(
        zip(grid.features, ((alike - error) / max(1 - error, 0.1)).clip(0, 1).tolist(), strict=True)
    )
