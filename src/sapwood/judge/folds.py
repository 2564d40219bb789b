"""Which rows each held-out search learns from, and which it is then tested on."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.engines.population import Sample, row_hashes, telling_columns
from sapwood.judge.units import FEWEST_UNITS, Units, find_units, plain_columns
from sapwood.prepare.episodes import Times, times_in
from sapwood.prepare.study import Study
from sapwood.rules.measures import Unit
from sapwood.search.objective import FEWEST_ANOMALIES
from sapwood.stats.episodes import numbered

FOLDS = 5
_AMPLE = 100  # independent anomalies held out; further folds would sharpen the figures little
_FORWARD_CUTS = (0.4, 0.6, 0.8)  # the share of the episodes that each forward fold learns from
# Anomalies sit in a few entities if so many hold this share of them, and few of the normal rows.
_FEW_ENTITIES, _MOST = 10, 0.75


class Fold(NamedTuple):
    learned: Bools
    tested: Bools


class Split(NamedTuple):
    """One way to hold rows out. It also takes a sample whose normal rows have been exchanged."""

    by: Unit
    folds: Callable[[Sample], list[Fold]]
    trials: Ints  # for each anomaly, the independent trial that it is part of when it is tested
    key: str | None = None


class Plan(NamedTuple):
    """What every search of a study has in common. None of it depends on the seed."""

    sample: Sample
    units: Units
    split: Split | None  # None if there are too few anomalies to hold some out

    def folds(self, sample: Sample) -> list[Fold]:
        return self.split.folds(sample) if self.split else []


def plan_folds(study: Study) -> Plan:
    sample = in_standard_order(study.population.sample(), study)
    units = find_units(study, sample)
    if sample.flags.sum() < FEWEST_ANOMALIES or (~sample.flags).sum() < FOLDS:
        return Plan(sample, units, None)
    return Plan(sample, units, _choose_split(study, sample, units))


def in_standard_order(sample: Sample, study: Study) -> Sample:
    """Sort rows by their values, so that the rules are the same in any order of rows or columns."""
    columns = [*telling_columns(sample.table.select(plain_columns(study))), pl.Series(sample.flags)]
    frame = pl.DataFrame([values.alias(str(at)) for at, values in enumerate(columns)])
    order = frame.with_row_index().sort(frame.columns, maintain_order=True)["index"]
    return sample.take(order.to_numpy())


def _choose_split(study: Study, sample: Sample, units: Units) -> Split | None:
    """Hold out whatever will be new next time: entities, later rows, or else other rows."""
    options, who_and_when = study.options, study.schema.who_and_when
    columns, rows = plain_columns(study), np.arange(len(units.ids))
    if options["split_by"] is not None:
        return _usable(_latest(sample, times_in(options["split_by"])), sample)
    if (key := options["group"] or _key_of_few(study, sample)) is not None:
        return _usable(_by_key(key, sample, columns), sample)
    if units.by == Unit.DUPLICATES:
        return _usable(_dealt(units.by, units.ids, units.columns), sample)
    times = units.times or (times_in(who_and_when.years) if who_and_when.years else None)
    if times is not None:
        # No cut falls between episodes that last, so then each of their rows goes by its own time.
        trials = rows if _are_lasting(sample, units, times) else units.ids
        forward = _forward(sample, times, trials)
        by = Unit.ORDER if who_and_when.is_series else Unit.TIME
        split = _usable(forward._replace(by=by), sample)
        if split or units.are_incidents:  # random rows of so few episodes would show nothing
            return split
    return _usable(_dealt(Unit.ROWS, rows, columns), sample)


def _usable(split: Split, sample: Sample) -> Split | None:
    """Keep the folds that have anomalies on both sides, but only as many as are ample."""
    flags, chosen, tested = sample.flags, [], np.zeros(len(split.trials), dtype=bool)
    for at, fold in enumerate(split.folds(sample)):
        is_ample = len(np.unique(split.trials[tested])) >= _AMPLE
        if not is_ample and fold.learned[flags].any() and fold.tested[flags].any():
            chosen.append(at)
            tested |= fold.tested[flags]
    if tested.sum() < FEWEST_ANOMALIES // 2:
        return None

    def folds(rows: Sample) -> list[Fold]:
        every = split.folds(rows)
        return [every[at] for at in chosen]

    return split._replace(folds=folds)


# Dealing units into parts


def _each_part_in_turn(parts: Ints) -> list[Fold]:
    return [Fold(parts != part, parts == part) for part in range(FOLDS)]


def _parts_for(ids: Ints, count: int) -> Ints:
    """Deal each anomaly's unit into a part, from the largest on, so that the parts are even."""
    sizes = np.bincount(ids)
    order = np.random.default_rng(0).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    parts: Ints = (np.argsort(order) % count)[ids]
    return parts


def _by_hash(rows: Sample, columns: Sequence[str], count: int, *, equal_apart: bool) -> Ints:
    """Deal rows by their values, so that one that is fetched again stays where it was."""
    hashes = pl.Series("hash", row_hashes(telling_columns(rows.table.select(columns))))
    parts = (hashes % count).to_numpy().astype(np.int64)
    if equal_apart:
        parts += hashes.to_frame().select(pl.int_range(pl.len()).over("hash"))[:, 0].to_numpy()
    return parts % count


def _dealt(by: Unit, ids: Ints, columns: Sequence[str]) -> Split:
    def folds(rows: Sample) -> list[Fold]:
        parts = _by_hash(rows, columns, FOLDS, equal_apart=by == Unit.ROWS)
        parts[rows.flags] = _parts_for(ids, FOLDS)
        return _each_part_in_turn(parts)

    return Split(by, folds, ids)


def _by_key(key: str, sample: Sample, columns: Sequence[str]) -> Split:
    """Hold out whole entities: those with anomalies evenly, and the others by chance."""
    odd, normal = (sample.table.cells[key].filter(side) for side in (sample.flags, ~sample.flags))
    ids = numbered(odd)
    count = min(int(ids.max()) + 1, FOLDS)
    dealt = dict(zip(odd.hash(), _parts_for(ids, count).tolist(), strict=True))
    # Where most normal rows are one group, the folds without it could raise no false alarm.
    is_shared = 2 * normal.unique_counts().to_numpy().max() > len(normal)

    def folds(rows: Sample) -> list[Fold]:
        others = _by_hash(rows, columns if is_shared else [key], count, equal_apart=is_shared)
        parts = rows.table.cells[key].hash().replace_strict(dealt, default=pl.Series(others))
        return _each_part_in_turn(parts.to_numpy())

    return Split(Unit.GROUP, folds, ids, key)


def _key_of_few(study: Study, sample: Sample) -> str | None:
    """Find a key whose few entities hold most anomalies. Other folds would have seen them all.

    A long list of entities is a watch list, and with a clock the folds can show whether it holds.
    """
    who_and_when = study.schema.who_and_when
    longest = _FEW_ENTITIES if who_and_when.clock else np.inf
    for key in who_and_when.keys:
        if not study.schema.decisions[key.name].tied_to:
            continue
        cells = sample.table.cells[key.name]
        weights, ids = sample.weights * cells.is_not_null().to_numpy(), numbered(cells)
        odd, normal = (np.bincount(ids, weights * side) for side in (sample.flags, ~sample.flags))
        order = np.argsort(-odd, kind="stable")
        few = int(np.searchsorted(np.cumsum(odd[order]), _MOST * sample.anomalies)) + 1
        is_few = few <= min(longest, (1 - _MOST) * len(odd))
        has_others = normal[order[few:]].sum() > _MOST * normal.sum()
        if is_few and has_others and np.count_nonzero(odd) >= FEWEST_UNITS:
            return key.name
    return None


# Cutting in time


def _starts_and_ends(times: Floats, ids: Ints) -> tuple[Floats, Floats]:
    """Give each episode's first and last time; NaN if it has none."""
    starts, ends = np.full((2, ids.max() + 1), np.nan)
    np.fmin.at(starts, ids, times)
    np.fmax.at(ends, ids, times)
    return starts, ends


def _are_lasting(sample: Sample, units: Units, times: Times) -> bool:
    """Test whether entities mostly stay anomalous for over half of the table."""
    if not units.columns:
        return False
    seconds = times(sample)
    in_order = np.sort(seconds[~np.isnan(seconds)])
    starts, ends = np.searchsorted(in_order, _starts_and_ends(seconds[sample.flags], units.ids))
    worth = np.log(np.bincount(units.ids))  # a lone anomaly has no say
    return bool(2 * worth[2 * (ends - starts) > len(in_order)].sum() > worth.sum())


def _forward(sample: Sample, times: Times, episodes: Ints) -> Split:
    """Each fold learns from the rows before a cut, and is tested on those up to the next cut."""
    seconds = times(sample)[sample.flags]
    starts, _ = _starts_and_ends(seconds, episodes)
    order = np.argsort(starts, kind="stable")[: np.count_nonzero(~np.isnan(starts))]
    worth = 1 + np.log(np.bincount(episodes)[order])
    # A cut can fall just before any episode that is the first to start at its time.
    places = np.flatnonzero(np.diff(starts[order]) > 0) + 1
    before = np.cumsum(worth)[places - 1] / worth.sum()
    chosen = sorted({places[np.abs(before - cut).argmin()] for cut in _FORWARD_CUTS if len(places)})
    cuts = [seconds[seconds < start].max() / 2 + start / 2 for start in starts[order[chosen]]]
    return _cut_at(cuts, times, starts[episodes], episodes)


def _latest(sample: Sample, times: Times) -> Split:
    """Make one fold, which is tested on the latest rows."""
    seconds = times(sample)
    normal = np.sort(seconds[~sample.flags & ~np.isnan(seconds)])
    cuts = normal[int(len(normal) * _FORWARD_CUTS[-1]) :][:1].tolist()
    return _cut_at(cuts, times, seconds[sample.flags], np.arange(sample.flags.sum()))


def _cut_at(cuts: list[float], times: Times, starts: Floats, trials: Ints) -> Split:
    """The latest fold comes first.

    `starts` says when each anomaly's episode began. One that began before a cut is not tested after
    it, since the search has seen its first rows.
    """

    def folds(rows: Sample) -> list[Fold]:
        seconds = times(rows)
        begun = seconds.copy()
        begun[rows.flags] = starts
        return [
            Fold(seconds < cut, (begun >= cut) & (begun < end))
            for end, cut in pairwise([np.inf, *reversed(cuts)])
        ]

    return Split(Unit.TIME, folds, trials)
