"""Which rows each held-out search learns from, and which it is then tested on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.engines.population import Sample, row_hashes, telling_columns
from sapwood.judge.units import Units, numbered, plain_columns
from sapwood.rules.measures import Unit
from sapwood.search.objective import FEWEST_ANOMALIES
from sapwood.search.space import SearchSpace

FOLDS = 5
_AMPLE = 100  # independent anomalies held out; further folds would sharpen the figures little
_FORWARD_CUTS = (0.4, 0.6, 0.8)  # the share of the episodes that each forward fold learns from
_NEW_ENTITY_FOLDS = 2


class Fold(NamedTuple):
    learned: Bools
    tested: Bools


class Split(NamedTuple):
    """One way to hold rows out. It also takes a sample whose normal rows have been exchanged."""

    by: Unit
    folds: Callable[[Sample], list[Fold]]
    key: str | None = None


class Plan(NamedTuple):
    usual: Split | None = None  # for the best guess
    new_entities: Split | None = None  # where the anomalies sit in a few values of a key
    splits_units: bool = False  # the usual folds part an entity's anomalies, which are always there

    def folds(self, sample: Sample) -> list[Fold]:
        splits = (self.usual, self.new_entities)
        return [fold for split in splits if split for fold in split.folds(sample)]


NO_FOLDS = Plan()


def plan_folds(sample: Sample, units: Units, space: SearchSpace) -> Plan:
    """The folds do not depend on the seed."""
    if sample.flags.sum() < FEWEST_ANOMALIES or (~sample.flags).sum() < FOLDS:
        return NO_FOLDS
    if units.by == Unit.GROUP:
        return Plan(_usable(_by_key(units.columns[0], sample, FOLDS), sample, units.shares))
    if space.options["split_by"] is not None:
        return Plan(_usable(_latest(sample, units), sample))
    rows, usual, lasting = np.arange(len(units.ids)), None, _are_lasting(sample, units)
    if units.by == Unit.DUPLICATES:
        usual = _usable(_dealt(units.by, units.ids, units.columns), sample, units.shares)
    elif units.times is not None:
        apart = replace(units, ids=rows) if lasting else units
        usual = _usable(_forward(sample, apart), sample, apart.shares)
        if usual is None and units.by == Unit.TIME:
            return NO_FOLDS  # random rows of so few episodes would show nothing
    if usual is None:
        usual = _usable(_dealt(Unit.ROWS, rows, plain_columns(space)), sample, np.ones(len(rows)))
    keys = (key.name for key in space.who_and_when.keys)
    key = usual and next((name for name in keys if _sit_in_few(name, sample, usual)), None)
    return Plan(usual, _by_key(key, sample, _NEW_ENTITY_FOLDS) if key else None, lasting)


def _usable(split: Split, sample: Sample, shares: Floats | None = None) -> Split | None:
    """The folds that have anomalies on both sides. With `shares`, only as many as are ample."""
    flags, chosen, tested = sample.flags, [], np.zeros(np.count_nonzero(sample.flags), dtype=bool)
    for at, fold in enumerate(split.folds(sample)):
        is_ample = shares is not None and shares[tested].sum() >= _AMPLE
        if not is_ample and fold.learned[flags].any() and fold.tested[flags].any():
            chosen.append(at)
            tested |= fold.tested[flags]
    if tested.sum() < FEWEST_ANOMALIES // 2:
        return None

    def folds(rows: Sample) -> list[Fold]:
        return [fold for at, fold in enumerate(split.folds(rows)) if at in chosen]

    return split._replace(folds=folds)


def _each_part_in_turn(parts: Ints, count: int) -> list[Fold]:
    return [Fold(parts != part, parts == part) for part in range(count)]


def _parts_for(anomalies: Floats, count: int) -> Ints:
    """Units go round the parts from those with most anomalies, so that the parts are about even."""
    order = np.random.default_rng(0).permutation(len(anomalies))
    order = order[np.argsort(-anomalies[order], kind="stable")]
    return np.argsort(order) % count


def _dealt(by: Unit, ids: Ints, columns: Sequence[str]) -> Split:
    """Normal rows go by a hash of the columns, so that one fetched again stays where it was."""
    of_anomalies = _parts_for(np.bincount(ids).astype(float), FOLDS)[ids]

    def folds(rows: Sample) -> list[Fold]:
        hashes = pl.Series("hash", row_hashes(telling_columns(rows.table.select(columns))))
        parts = (hashes % FOLDS).to_numpy().astype(np.int64)
        if by == Unit.ROWS:  # equal rows are independent, and go round the parts too
            turn = pl.int_range(pl.len()).over("hash")
            parts = (parts + hashes.to_frame().select(turn).to_series().to_numpy()) % FOLDS
        parts[rows.flags] = of_anomalies
        return _each_part_in_turn(parts, FOLDS)

    return Split(by, folds)


def _by_key(name: str, sample: Sample, count: int) -> Split:
    def hashes(rows: Sample) -> pl.Series:
        return pl.Series(row_hashes([rows.table.cells[name]]))

    ids = numbered(sample.table.cells[name])
    known = hashes(sample).gather(np.unique(ids, return_index=True)[1])
    of_known = _parts_for(np.bincount(ids, sample.flags).astype(float), count)

    def folds(rows: Sample) -> list[Fold]:
        unseen = (hashes(rows) % count).cast(pl.Int64)
        parts = hashes(rows).replace_strict(known, of_known, default=unseen)
        return _each_part_in_turn(parts.to_numpy(), count)

    return Split(Unit.GROUP, folds, name)


def _sit_in_few(key: str, sample: Sample, usual: Split) -> bool:
    """Whether most anomalies are of a few entities, which the usual folds have already seen."""
    ids, flags = numbered(sample.table.cells[key]), sample.flags
    rows, odd = np.bincount(ids, sample.weights), np.bincount(ids, flags)
    order = np.argsort(-odd, kind="stable")
    few = int(np.searchsorted(np.cumsum(odd[order]), 0.75 * odd.sum())) + 1
    normal = np.bincount(ids, sample.weights * ~flags)
    if 4 * few > len(rows) or 3 * normal[order[:few]].sum() > normal.sum():
        return False
    seen = [np.isin(ids[f.tested & flags], ids[f.learned & flags]) for f in usual.folds(sample)]
    return bool(np.concatenate(seen).mean() > 0.5)


def _starts_and_ends(times: Floats, ids: Ints) -> tuple[Floats, Floats]:
    """Of each episode; NaN if it has no time."""
    starts, ends = np.full((2, ids.max() + 1), np.nan)
    np.fmin.at(starts, ids, times)
    np.fmax.at(ends, ids, times)
    return starts, ends


def _are_lasting(sample: Sample, units: Units) -> bool:
    """Whether entities stay anomalous for so long that no cut in time falls between episodes."""
    if units.by != Unit.TIME or not units.columns:
        return False
    if units.times is None:
        return True
    times = units.times(sample)
    in_order = np.sort(times[~np.isnan(times)])
    starts, ends = np.searchsorted(in_order, _starts_and_ends(times[sample.flags], units.ids))
    worth = 1 + np.log(np.bincount(units.ids))
    return bool(np.average(ends - starts > len(in_order) / 2, weights=worth) > 0.5)


def _forward(sample: Sample, units: Units) -> Split:
    """Each fold learns from the rows before a cut, and is tested on those up to the next cut."""
    assert units.times is not None
    times, episodes = units.times(sample)[sample.flags], units.ids
    starts, _ = _starts_and_ends(times, episodes)
    order = np.argsort(starts, kind="stable")[: np.count_nonzero(~np.isnan(starts))]
    worth = 1 + np.log(np.bincount(episodes)[order])
    # A cut can fall just before any episode that is the first to start at its time.
    places = np.flatnonzero(np.diff(starts[order]) > 0) + 1
    before = np.cumsum(worth)[places - 1] / worth.sum()
    chosen = sorted({places[np.abs(before - cut).argmin()] for cut in _FORWARD_CUTS if len(places)})
    cuts = [times[times < start].max() / 2 + start / 2 for start in starts[order[chosen]]]
    return _cut_at(cuts, units, starts[episodes])


def _latest(sample: Sample, units: Units) -> Split:
    """One fold, tested on about the latest fifth of the rows."""
    assert units.times is not None
    times = units.times(sample)
    normal = np.sort(times[~sample.flags & ~np.isnan(times)])
    return _cut_at(list(normal[len(normal) * 4 // 5 :][:1]), units, times[sample.flags])


def _cut_at(cuts: list[float], units: Units, starts: Floats) -> Split:
    """The latest fold comes first.

    `starts` says when each anomaly's episode began. One that began before a cut is not tested after
    it, since the search has seen its first rows.
    """

    def folds(rows: Sample) -> list[Fold]:
        assert units.times is not None
        times = units.times(rows)
        begun = times.copy()
        begun[rows.flags] = starts
        return [
            Fold(times < cut, (begun >= cut) & (begun < end))
            for end, cut in pairwise([np.inf, *reversed(cuts)])
        ]

    return Split(Unit.TIME, folds)
