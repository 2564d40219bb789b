"""Independent units: the rows that come and go together, and so are held out and counted together.

A unit is a named group, a burst in time, a cluster of duplicates, or else one row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.engines.population import Sample, row_hashes
from sapwood.features.clock import is_time
from sapwood.features.feature import Encoding, Feature, Tie
from sapwood.summary.duplicates import duplicate_clusters
from sapwood.summary.grid import Grid, row_counts
from sapwood.summary.items import Vocabulary
from sapwood.summary.space import SearchSpace

Term = TypeVar("Term", Encoding, Vocabulary)

FOLDS = 5
NEVER = -1  # the fold of a row that is not held out

_PAIRS = 5_000  # of rows, on which likeness is measured
# One incident is worth a rule that names its words or its dates, so there a long burst counts as
# five rows. Slow numbers would fence in any burst.
_INCIDENT = 0.2
_PLAINLY_ORDERED = 0.3  # the mean likeness of neighbouring rows


@dataclass(frozen=True)
class Units:
    by: str  # as `HeldOut.by`
    ids: Ints  # each row's unit
    folds: Ints
    fold_of: Callable[[Sample], Ints]  # for normal rows that are fetched later
    dependence: dict[Feature, float] = field(default_factory=dict)
    shares: Floats | None = None  # of its unit, for each row; none if the rows are independent

    def counted(self, grid: Grid, weights: Floats) -> Grid:
        """The grid with its evidence counted in these units."""
        if self.shares is None:
            return grid
        counts = row_counts(grid.odd, weights, self.shares)
        dependence = np.array([self.dependence.get(feature, 1.0) for feature in grid.features])
        grid = replace(grid, counts=counts, dependence=dependence)
        if self.by == "group":  # a condition needs a second group, where there are some to spare
            return replace(grid, spared=float(grid.total().units > 2.5))
        if self.by != "time":
            return grid
        named = [f.categorical or bool(f.op) or f.tied_to == Tie.DATES for f in grid.features]
        dependence[named] = dependence[named].clip(max=_INCIDENT)
        return replace(
            grid, numbers=list(map(_dated, grid.numbers)), lists=list(map(_dated, grid.lists))
        )

    def exchanged(self, kept: Bools, normal: Sample) -> "Units":
        """The units of the kept rows, and then of the new ones."""
        count = len(normal.flags)
        shares = None if self.shares is None else np.r_[self.shares[kept], np.ones(count)]
        ids, folds = (
            np.r_[self.ids[kept], np.full(count, -1)],
            np.r_[self.folds[kept], self.fold_of(normal)],
        )
        return replace(self, ids=ids, folds=folds, shares=shares)


def _dated(own: Term) -> Term:
    """Among a few bursts, an hour or a weekday may only stand in for their dates."""
    if is_time(own.feature) and own.feature.term != "column":
        return replace(own, feature=replace(own.feature, tied_to=Tie.TIMES))
    return own


def find_units(
    sample: Sample, grid: Grid, space: SearchSpace, random: np.random.Generator
) -> Units:
    options, table = space.options, sample.table
    if (group := options["group"]) is not None:
        return _groups(group, sample, grid, random)
    if (name := options["split_by"]) is not None:
        times = _clock(Feature("column", (name,), (table.columns[name],)), sample)
        return _latest(_stretches(times, sample, grid, random), times, sample)
    by_time = None
    if space.clock is not None:
        by_time = _stretches(_clock(space.clock, sample), sample, grid, random)
    elif _plainly_ordered(sample, grid):
        by_time = _stretches(lambda rows: rows.positions.astype(float), sample, grid, random)
    if by_time and by_time.shares is not None:
        return by_time
    if (clusters := duplicate_clusters(sample, grid)) is not None:
        shares = 1 / np.maximum(np.bincount(clusters, sample.flags), 1)[clusters]
        return replace(_dealt("duplicates", clusters, sample, random), shares=shares)
    if by_time and len(np.unique(by_time.folds[sample.flags])) >= FOLDS - 1:
        return by_time
    return _dealt("rows", np.arange(len(sample.flags)), sample, random)


def _dealt(by: str, ids: Ints, sample: Sample, random: np.random.Generator) -> Units:
    """Units go round the folds from those with most anomalies, so that the folds are about even."""
    anomalies = np.bincount(ids, sample.flags)
    order = random.permutation(len(anomalies))
    order = order[np.argsort(-anomalies[order], kind="stable")]
    folds = np.empty_like(order)
    folds[order] = np.arange(len(order)) % FOLDS
    return Units(by, ids, folds[ids], lambda rows: np.arange(len(rows.flags)) % FOLDS)


def _groups(name: str, sample: Sample, grid: Grid, random: np.random.Generator) -> Units:
    def keys(rows: Sample) -> pl.Series:
        return pl.Series(row_hashes([rows.table.cells[name]]))

    own = keys(sample)
    distinct = own.unique(maintain_order=True)
    ids = own.replace_strict(distinct, np.arange(len(distinct))).to_numpy()
    units = _dealt("group", ids, sample, random)
    folds = units.folds[np.unique(ids, return_index=True)[1]]

    def fold_of(rows: Sample) -> Ints:
        unseen = (keys(rows) % FOLDS).cast(pl.Int64)
        return keys(rows).replace_strict(distinct, folds, default=unseen).to_numpy()

    dependence = likeness(grid, pairs_within(ids, ~sample.flags, random))
    sizes = np.maximum(np.bincount(ids, sample.flags), 1)
    return replace(units, fold_of=fold_of, dependence=dependence, shares=1 / sizes[ids])


def pairs_within(ids: Ints, among: Bools, random: np.random.Generator) -> Ints:
    """Pairs of rows, each from one unit."""
    rows = random.permutation(np.flatnonzero(among))
    rows = rows[np.argsort(ids[rows], kind="stable")]
    pairs = np.array([rows[:-1], rows[1:]])
    return pairs.compress(ids[rows[:-1]] == ids[rows[1:]], axis=1)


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


def _clock(feature: Feature, sample: Sample) -> Callable[[Sample], Floats]:
    encoding = Encoding.fit(feature, sample.table)
    return lambda rows: encoding.encode(rows.table)


def _bursts(flags: Bools) -> Ints | None:
    """For each anomaly of rows in order, its burst, if they come closer than chance has them."""
    gaps, rate = np.diff(np.flatnonzero(flags)), flags.mean()
    close = max(1, int(0.1 / rate))
    expected = 1 - (1 - rate) ** close
    excess = np.mean(gaps <= close) - expected if len(gaps) else 0.0
    if excess < 0.2 * (1 - expected) or excess**2 * len(gaps) < 16 * expected * (1 - expected):
        return None
    return np.cumsum([0, *(gaps > max(3, 1 / rate))])


def _neighbours(order: Ints, flags: Bools, bursts: Ints) -> Ints:
    """Pairs of normal rows that are as far apart as two rows of a burst usually are."""
    normal = order[~flags[order]]
    lag = int(np.clip(np.median(np.bincount(bursts)[bursts]) // 3, 1, len(normal) // 10 + 1))
    return np.array([normal[:-lag], normal[lag:]])


def _plainly_ordered(sample: Sample, grid: Grid) -> bool:
    """Anomalies come in bursts, and neighbours are alike. A file sorted by label is not."""
    order = np.argsort(sample.positions)
    bursts = _bursts(sample.flags[order])
    if bursts is None or np.count_nonzero(np.bincount(bursts) > 1) < 3:
        return False
    normal = order[~sample.flags[order]]
    alike = list(likeness(grid, np.array([normal[:-1], normal[1:]])).values())
    return bool(alike) and bool(np.mean(alike) > _PLAINLY_ORDERED)


def _stretches(
    clock: Callable[[Sample], Floats], sample: Sample, grid: Grid, random: np.random.Generator
) -> Units:
    """The folds are five stretches of time with about as many bursts each, the latest first."""
    times, flags = clock(sample), sample.flags
    order = np.lexsort([random.random(len(times)), times])
    odd, bursts = order[flags[order]], _bursts(flags[order])
    ids, dependence, shares = np.full(len(times), -1), {}, None
    ids[odd] = np.arange(len(odd)) if bursts is None else bursts
    worth = 1 + np.log(sizes := np.bincount(ids[odd]))
    if bursts is not None:
        dependence, shares = likeness(grid, _neighbours(order, flags, bursts)), np.ones(len(times))
        shares[odd] = 1 / sizes[bursts]
    stretch = ((np.cumsum(worth) - worth / 2) * FOLDS / worth.sum()).astype(int)[ids[odd]]
    last = np.flatnonzero(np.diff(stretch))
    starts = times[odd[last]] / 2 + times[odd[last + 1]] / 2

    def fold_of(rows: Sample) -> Ints:
        own = clock(rows)
        return np.where(np.isnan(own), NEVER, len(starts) - np.searchsorted(starts, own))

    return Units("time", ids, fold_of(sample), fold_of, dependence, shares)


def _latest(units: Units, clock: Callable[[Sample], Floats], sample: Sample) -> Units:
    """One fold: about the latest fifth of the rows."""
    times = np.sort(clock(sample)[~sample.flags])
    present = np.count_nonzero(~np.isnan(times))
    start = times[present * (FOLDS - 1) // FOLDS] if present else np.inf

    def fold_of(rows: Sample) -> Ints:
        return np.where(clock(rows) >= start, 0, NEVER)

    return replace(units, folds=fold_of(sample), fold_of=fold_of)
