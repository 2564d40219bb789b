"""Made-up rows around the anomalies, labelled by a teacher of trees.

A few anomalies fit many boxes equally well, and a search among them alone takes the luckiest.
An ensemble draws a smoother boundary, and the copies show the search where that boundary runs.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Table
from sapwood.data.features import spreads
from sapwood.search.population import Sample
from sapwood.search.summary.grid import Binned
from sapwood.search.summary.teacher import Teacher, made_finite

# Fewer anomalies teach the teacher nothing, and more pin the boundary down themselves.
FEWEST, MOST = 10, 500
ALL_COPIES, MOST_COPIES = 10_000, 40
KEPT = 0.15  # of a row's weight; its copies share the rest
NEIGHBOURS = 30
TREES = 40
BLUR = 0.3  # in standard deviations


def with_copies(sample: Sample, features: Sequence[Binned], random: np.random.Generator) -> Sample:
    """The sample's own rows, and then the copies."""
    movable = _movable(features)
    if not movable or not FEWEST <= sample.flags.sum() <= MOST:
        return sample
    teacher = Teacher(sample, features, random)
    values, front = teacher.values, _front(teacher, movable)
    each = min(MOST_COPIES, ALL_COPIES // len(front))
    parents, copies = np.tile(front, each), np.tile(values[:, front], each)
    copies[movable] = _scattered(values[:, front][movable], each, random)
    whole = [at for at in movable if features[at].encoding.whole]
    copies[whole] = copies[whole].round()

    weights = sample.weights[parents] * (1 - KEPT) / each
    flags, weights = _verdicts(
        teacher.votes(copies, front, TREES), weights, (1 - KEPT) * sample.anomalies
    )

    moved = {features[at].encoding.feature.names[0]: copies[at] for at in movable}
    table = _with_values(sample.table.take(parents), moved)
    own = sample.weights.copy()
    own[front] *= KEPT
    return sample._replace(weights=own).plus(Sample(table, flags, weights))


def _verdicts(votes: Floats, weights: Floats, owed: float) -> tuple[Bools, Floats]:
    """The copies with most votes are anomalies, and weigh what the real ones gave away.

    Where normal rows thin out steeply, far more copies than that cross the boundary. They are
    anomalies all the same, and so each weighs less.
    """
    order, flags = np.argsort(-votes, kind="stable"), votes > 0.5
    flags[order] |= (np.cumsum(weights[order]) <= owed) & (votes[order] > 0)
    return flags, np.where(flags, owed / max(weights[flags].sum(), owed), 1) * weights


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


def _front(teacher: Teacher, movable: list[int]) -> Ints:
    """The anomalies, and the normal rows that would look most like them if moved a little."""
    odd, nudged = np.flatnonzero(teacher.sample.flags), teacher.values.copy()
    with np.errstate(over="ignore"):
        nudged[movable] += (
            BLUR * teacher.spreads[movable] * teacher.random.normal(size=nudged[movable].shape)
        )
    closeness = np.where(teacher.sample.flags, np.inf, teacher.votes(nudged, odd, TREES // 3))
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
    scaled = made_finite(values / spreads(values)[:, None])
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
