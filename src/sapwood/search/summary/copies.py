"""Made-up rows around the anomalies, labelled by a jury of trees.

A few anomalies fit many boxes equally well, and a search among them alone takes the luckiest.
An ensemble draws a smoother boundary, and the copies show the search where that boundary runs.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.search.jit import random_states
from sapwood.search.population import Sample, draw
from sapwood.search.summary.grid import Binned
from sapwood.search.summary.jury import Docket, vote
from sapwood.table.features import spreads
from sapwood.table.table import Table

# Fewer anomalies teach the jury nothing, and more pin the boundary down themselves.
FEWEST, MOST = 8, 500
ALL_COPIES, MOST_COPIES = 10_000, 40
KEPT = 0.15  # of a row's weight; its copies share the rest
NEIGHBOURS = 30
TREES, MOST_TRIES = 40, 48
WITNESSES = 10_000  # normal rows that the jury sees, besides those near the anomalies
BLUR = 0.3  # in standard deviations


def with_copies(sample: Sample, features: Sequence[Binned], random: np.random.Generator) -> Sample:
    """The sample's own rows, and then the copies. Together they weigh what the sample did."""
    movable = _movable(features)
    if not movable or not FEWEST <= sample.flags.sum() <= MOST:
        return sample
    values = np.stack([_ordered(binned, sample) for binned in features])
    jury = _Jury(values, sample, random)
    front = _front(values, movable, jury)
    each = min(MOST_COPIES, ALL_COPIES // len(front))
    parents, copies = np.tile(front, each), np.tile(values[:, front], each)
    copies[movable] = _scattered(values[:, front][movable], each, random)
    whole = [at for at in movable if features[at].encoding.whole]
    copies[whole] = copies[whole].round()

    votes = jury.votes(copies, front, TREES)
    weights = sample.weights[parents] * (1 - KEPT) / each
    # The copies with the most votes are anomalies, up to the weight that the anomalies gave away.
    order = np.argsort(-votes, kind="stable")
    flags = np.empty(len(parents), dtype=bool)
    flags[order] = np.cumsum(weights[order]) <= (1 - KEPT) * sample.anomalies

    moved = {features[at].encoding.feature.names[0]: copies[at] for at in movable}
    table = _with_values(sample.table.take(parents), moved)
    own = sample.weights.copy()
    own[front] *= KEPT
    return sample._replace(weights=own).plus(Sample(table, flags & (votes > 0), weights))


def _movable(features: Sequence[Binned]) -> list[int]:
    """Amounts. Between two codes, or a zero and a one, there is nothing."""
    codes = {b.encoding.feature.names for b in features if b.encoding.feature.categorical}
    return [
        at
        for at, b in enumerate(features)
        if b.encoding.feature.is_plain_number
        and b.encoding.feature.names not in codes
        and not b.encoding.origin
        and len(b.keys) > 2
    ]


def _ordered(binned: Binned, sample: Sample) -> Floats:
    """Values that a tree can cut: a category is its share of anomalies."""
    if not binned.encoding.feature.categorical:
        return binned.values
    hits, rows = np.bincount(binned.codes, sample.flags), np.bincount(binned.codes)
    shares: Floats = (hits + sample.flags.mean()) / (rows + 1)
    return shares[binned.codes]


class _Jury:
    def __init__(self, values: Floats, sample: Sample, random: np.random.Generator) -> None:
        self.flags, self.random, self.spreads = sample.flags, random, spreads(values)[:, None]
        self._values = values

    def votes(self, values: Floats, known: Ints, trees: int) -> Floats:
        rows = np.union1d(known, draw(np.flatnonzero(~self.flags), WITNESSES, self.random))
        scaled = _finite(np.hstack([self._values[:, rows], values]) / self.spreads)
        tries = min(round(1.5 * len(values)), MOST_TRIES)
        state = random_states(self.random, 1)[0]
        return vote(Docket(scaled, self.flags[rows]), trees, tries, state)


def _finite(scaled: Floats) -> Floats:
    """Infinities and gaps, placed a step beyond the values of their feature."""
    finite = np.isfinite(scaled)
    low = scaled.min(axis=1, where=finite, initial=0, keepdims=True)
    high = scaled.max(axis=1, where=finite, initial=0, keepdims=True)
    return np.ascontiguousarray(np.where(np.isnan(scaled), low - 2, scaled.clip(low - 1, high + 1)))


def _front(values: Floats, movable: list[int], jury: _Jury) -> Ints:
    """The anomalies, and the normal rows that would look most like them if moved a little."""
    odd, nudged = np.flatnonzero(jury.flags), values.copy()
    with np.errstate(over="ignore"):
        nudged[movable] += (
            BLUR * jury.spreads[movable] * jury.random.normal(size=(len(movable), values.shape[1]))
        )
    closeness = np.where(jury.flags, np.inf, jury.votes(nudged, odd, TREES // 3))
    return np.argsort(-closeness, kind="stable")[: len(odd) + max(3 * len(odd), 200)]


def _scattered(values: Floats, each: int, random: np.random.Generator) -> Floats:
    """Copies of each row, off in each number by about as much as one of its neighbours is."""
    rows = np.tile(np.arange(values.shape[1]), each)
    nearest = _nearest(values)
    others = nearest[rows, random.integers(nearest.shape[1], size=len(rows))]
    finite = np.isfinite(values)
    low = values.min(axis=1, where=finite, initial=np.inf, keepdims=True)
    high = values.max(axis=1, where=finite, initial=-np.inf, keepdims=True)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = (values[:, others] - values[:, rows]) * random.normal(size=(len(values), len(rows)))
        return np.where(
            np.isfinite(steps), (values[:, rows] + steps).clip(low, high), values[:, rows]
        )


def _nearest(values: Floats) -> Ints:
    """Each row's neighbours, itself among them."""
    scaled = _finite(values / spreads(values)[:, None])
    # Sums of whole numbers are exact, so they do not depend on how threads share them out.
    points = np.round(64 * (scaled - scaled.mean(axis=1, keepdims=True))).T
    distances = (points**2).sum(axis=1) - 2 * points @ points.T
    count = min(NEIGHBOURS + 1, len(points))
    return np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)


def _with_values(table: Table, moved: dict[str, Floats]) -> Table:
    cells = {
        name: pl.Series(values, nan_to_null=True).cast(table.cells[name].dtype)
        for name, values in moved.items()
    }
    return replace(table, cells=table.cells | cells)
