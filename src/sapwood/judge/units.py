"""Independent units: the anomalies that come together, and so count as one piece of evidence.

A unit is a value of `group=`, an episode, a cluster of duplicates, or else one row.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.engines.population import Sample
from sapwood.features.feature import Tie
from sapwood.prepare.episodes import Times
from sapwood.prepare.study import Study
from sapwood.rules.measures import Unit
from sapwood.search.grid import Grid, row_counts
from sapwood.stats.alerts import alert_numbers
from sapwood.stats.duplicates import find_duplicates
from sapwood.stats.episodes import numbered
from sapwood.stats.sampling import random_rows

FEWEST_UNITS = 3  # to hold one out, and still learn from more than one

_MANY_ALERTS = 50  # with fewer that could be false, each holds too much to weigh its rows by
_MOST_COLUMNS = 100
_PAIRS = 5_000  # of rows, on which likeness is measured
# One episode is worth a rule that names its words or its dates, so there a long one counts as five
# rows. Slow numbers would fence in any episode.
_NAMED_DEPENDENCE = 0.2


@dataclass(frozen=True)
class Units:
    by: Unit  # TIME stands for episodes
    ids: Ints  # one for each of the sample's anomalies, in its order, and numbered from 0
    columns: Sequence[str] = ()  # in which a unit's rows agree: the group, the key or several
    times: Times | None = None  # of any rows, where the table has an order
    alerts: Callable[[Sample], Ints] | None = None  # of any rows, if the search weighs by alerts

    @property
    def count(self) -> int:
        return int(self.ids.max()) + 1

    @property
    def shares(self) -> Floats:
        """Each anomaly's share of its unit."""
        return 1 / np.bincount(self.ids)[self.ids]

    @property
    def are_incidents(self) -> bool:
        return self.by == Unit.TIME and self.times is not None

    def among(self, rows: Bools, sample: Sample) -> int:
        """Count the units that have an anomaly among these rows."""
        return len(np.unique(self.ids[rows[sample.flags]]))

    def weights(self, sample: Sample) -> Floats:
        """Say what each row counts for in the F score.

        An alert's m anomalies weigh 1 + ln m together, and its normal rows likewise. So one huge
        episode cannot decide, and a rule pays for each innocent entity that it matches.
        """
        if self.alerts is None:
            return sample.weights
        sides = 2 * self.alerts(sample) + sample.flags
        # A sampled row stands for rows of many alerts, so in its own it counts once.
        size = np.bincount(sides, sample.weights)[sides] - sample.weights + 1
        weights: Floats = sample.weights * (1 + np.log(size)) / size
        return weights

    def weights_of_whole_alerts(self, sample: Sample) -> Floats:
        """Do the same for a sample of whole entities, whose alerts have all their rows in it."""
        unweighted = sample._replace(weights=np.ones(len(sample.flags)))
        return sample.weights * self.weights(unweighted)

    def within(self, rows: Bools, grid: Grid, sample: Sample) -> Grid:
        """Take part of a counted grid. A unit that is partly in it counts as a whole one."""
        part, shares = grid.take(np.flatnonzero(rows)), np.ones(np.count_nonzero(rows))
        shares[part.odd] = replace(self, ids=self.ids[rows[sample.flags]]).shares
        return replace(
            part, counts=row_counts(part.odd, sample.weights[rows], shares, part.weights)
        )

    def counted(self, grid: Grid, sample: Sample) -> Grid:
        """Count a grid's evidence in these units."""
        shares = np.ones(len(sample.flags))
        shares[sample.flags] = self.shares
        return replace(
            grid,
            counts=row_counts(grid.odd, sample.weights, shares, self.weights(sample)),
            dependence=self._dependence(grid, sample),
            # A condition needs a second group, where there are some to spare.
            spared=float(self.by == Unit.GROUP and self.count >= FEWEST_UNITS),
        )

    def _dependence(self, grid: Grid, sample: Sample) -> Floats:
        """Say for each feature how alike the rows of one unit are in it, from 0 to 1."""
        # One or two incidents are evidence of nothing beyond themselves. Their rules are only to
        # say what moved, and for that each row counts.
        if self.by == Unit.ROWS or (self.are_incidents and self.count < FEWEST_UNITS):
            return np.zeros(len(grid.features))
        if self.by == Unit.DUPLICATES:
            return np.ones(len(grid.features))
        dependence = likeness(grid, self._pairs_like_a_unit(sample))
        if self.by == Unit.GROUP:
            return dependence
        # Attacks may each keep to one country, though normal rows near each other do not.
        if np.count_nonzero(np.bincount(self.ids) > 1) >= FEWEST_UNITS:
            is_kept_to = 2 * likeness(grid, self._neighbours_in_units(sample)) > 1
            dependence[is_kept_to & np.array([f.categorical for f in grid.features], bool)] = 1
        is_named = [f.categorical or bool(f.op) or f.tied_to == Tie.DATES for f in grid.features]
        return np.where(is_named, dependence.clip(max=_NAMED_DEPENDENCE), dependence)

    def _neighbours_in_units(self, sample: Sample) -> Ints:
        """Pair each anomaly with the next of its unit."""
        order = np.argsort(self.ids, kind="stable")
        rows, continues = np.flatnonzero(sample.flags)[order], np.diff(self.ids[order]) == 0
        return np.array([rows[:-1], rows[1:]]).compress(continues, axis=1)

    def _pairs_like_a_unit(self, sample: Sample) -> Ints:
        """Pair normal rows of one entity that lie as far apart as two rows of a unit usually do."""
        count = len(sample.flags)
        entities = (
            numbered(sample.table.cells[self.columns[0]]) if self.columns else np.zeros(count)
        )
        shuffled = np.random.default_rng(0).random(count)
        order = np.lexsort([shuffled, self.times(sample) if self.times else shuffled, entities])
        normal, lag = order[~sample.flags[order]], 1
        if self.times:
            unit_rows = np.median(1 / self.shares) * sample.weights[sample.flags].mean()
            # Two random places in a stretch are a third of it apart.
            usual = unit_rows / 3 / np.median(sample.weights[~sample.flags])
            sizes = np.unique(entities[normal], return_counts=True)[1]
            lag = int(np.clip(usual, 1, np.median(sizes.repeat(sizes)) // 10 + 1))
        pairs = np.array([normal[:-lag], normal[lag:]])
        return pairs.compress(entities[pairs[0]] == entities[pairs[1]], axis=1)


def find_units(study: Study, sample: Sample) -> Units:
    """Find what the anomalies come in. Terms over earlier rows have no say."""
    units, who_and_when = _gathered(study, sample), study.schema.who_and_when
    entity, clock = who_and_when.entity, who_and_when.clock
    # A precision that is asked for is one of rows.
    if entity is None or clock is None or study.options["min_precision"] is not None:
        return units

    def alerts(rows: Sample) -> Ints:
        return alert_numbers(rows.table, entity, clock)

    normal = ~sample.flags
    sizes = np.bincount(alerts(sample)[normal], sample.weights[normal]).astype(float)
    return replace(units, alerts=alerts) if _effective_count(sizes) >= _MANY_ALERTS else units


def _effective_count(sizes: Floats) -> float:
    """Count groups by their entropy, so that small ones beside a huge one add little.

    >>> round(_effective_count(np.full(99, 5.0))), round(_effective_count(np.r_[1e4, np.ones(99)]))
    (99, 1)
    """
    shares = sizes[sizes > 0] / sizes.sum()
    return math.exp(-np.sum(shares * np.log(shares)))


def _gathered(study: Study, sample: Sample) -> Units:
    anomalies = sample.take(sample.flags)
    if (group := study.options["group"]) is not None:
        return Units(Unit.GROUP, numbered(anomalies.table.cells[group]), [group])
    episodes = study.episodes
    key = [episodes.key.name] if episodes.key else []
    in_episodes = Units(Unit.TIME, episodes.of(anomalies), key, episodes.times)
    are_gathered = in_episodes.count < len(anomalies.flags)
    if are_gathered and episodes.times:
        return in_episodes
    # With no order, an entity's anomalies may gather only because they are copies of one row.
    if duplicates := find_duplicates(sample.table.select(plain_columns(study)), sample.flags):
        return Units(Unit.DUPLICATES, duplicates.ids, duplicates.columns, episodes.times)
    if are_gathered:
        return in_episodes
    return Units(Unit.ROWS, np.arange(len(anomalies.flags)), times=episodes.times)


def plain_columns(study: Study) -> list[str]:
    """List the columns that rules may test, or enough of them to tell how rows hang together."""
    features = (*study.features, *study.schema.patterns, *study.schema.dates)
    return sorted({f.names[0] for f in features if not f.window})[:_MOST_COLUMNS]


def likeness(grid: Grid, pairs: Ints) -> Floats:
    """Measure each feature's intraclass correlation over the pairs, less two standard errors."""
    one, other = pairs[:, random_rows(pairs.shape[1], _PAIRS)]
    if len(one) < 2:
        return np.ones(len(grid.features))
    left, right = (grid.codes.take(rows, axis=1).astype(np.float32) for rows in (one, other))
    apart = [*((left - right) ** 2).mean(axis=1)]
    by_chance = [*(left.var(axis=1) + right.var(axis=1))]
    for values in grid.listed:
        apart.append(np.mean(values[one] != values[other]))
        by_chance.append(1 - np.sum((np.bincount(values[one]) / len(one)) ** 2))
    alike = 1 - np.divide(apart, by_chance, out=np.ones(len(apart)), where=np.array(by_chance) > 0)
    error = 2 / math.sqrt(len(one))
    likenesses: Floats = ((alike - error) / max(1 - error, 0.1)).clip(0, 1)
    return likenesses
