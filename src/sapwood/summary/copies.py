"""Made-up rows around the anomalies, labelled by a teacher of trees.

A few anomalies fit many boxes equally well, and a search among them alone takes the luckiest.
An ensemble draws a smoother boundary, and the copies show the search where that boundary runs.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.features.feature import spreads
from sapwood.summary.binning import to_codes
from sapwood.summary.grid import ALARMS, HITS, Grid
from sapwood.summary.pairs import Term, pair_values
from sapwood.summary.teacher import Teacher

# Fewer anomalies teach the teacher nothing, and more pin the boundary down themselves.
FEWEST, MOST = 10, 500
ALL_COPIES, MOST_COPIES = 10_000, 40
KEPT = 0.25  # of a row's weight; its copies share the rest
NEIGHBOURS = 30
TREES = 40
BLUR = 0.3  # in standard deviations


def with_copies(grid: Grid, random: np.random.Generator, pairs: Sequence[Term] = ()) -> Grid:
    """The grid's own rows, and then the copies. They have weight, but are no evidence.

    `pairs` are the terms of the grid's last numbers, which must move with their columns.
    """
    movable = _movable(grid)
    if not movable or not FEWEST <= grid.odd.sum() <= MOST:
        return grid
    teacher = Teacher(grid, random)
    front = _front(teacher, movable)
    each = min(MOST_COPIES, ALL_COPIES // len(front))
    made = grid.take(np.tile(front, each))
    nearest = _nearest(teacher.values[:, front][movable])
    moved = _scattered(grid.values[:, front][movable], nearest, each, random)
    whole = [grid.numbers[at].whole for at in movable]
    moved[whole] = moved[whole].round()
    made.values[movable] = moved
    if pairs:
        made.values[-len(pairs) :] = pair_values(pairs, made.values)
        movable += range(len(made.values) - len(pairs), len(made.values))
    scaled = np.tile(teacher.values[:, front], each)
    scaled[movable] = made.values[movable] / teacher.spreads[movable]

    votes = teacher.votes(teacher.made_finite(scaled), front, TREES)
    owed = (1 - KEPT) * grid.counts[:, HITS].sum()
    flags, weights = _verdicts(votes, made.weights * (1 - KEPT) / each, owed)
    counts = np.vstack([grid.counts, np.zeros_like(made.counts)])
    counts[front, HITS:] *= KEPT
    counts[len(grid.odd) :, HITS], counts[len(grid.odd) :, ALARMS] = (
        weights * flags,
        weights * ~flags,
    )
    return replace(
        grid,
        values=np.hstack([grid.values, made.values]),
        codes=np.hstack([grid.codes, to_codes(made.values, grid.edges)]),
        listed=np.hstack([grid.listed, made.listed]),
        odd=np.r_[grid.odd, flags],
        counts=counts,
    )


def _verdicts(votes: Floats, weights: Floats, owed: float) -> tuple[Bools, Floats]:
    """The copies with most votes are anomalies, and weigh what the real ones gave away.

    Where normal rows thin out steeply, far more copies than that cross the boundary. They are
    anomalies all the same, and so each weighs less.
    """
    order, flags = np.argsort(-votes, kind="stable"), votes > 0.5
    flags[order] |= (np.cumsum(weights[order]) <= owed) & (votes[order] > 0)
    return flags, np.where(flags, owed / max(weights[flags].sum(), owed), 1) * weights


def _movable(grid: Grid) -> list[int]:
    """Amounts. Between two codes, or a zero and a one, there is nothing."""
    codes = {own.feature.names for own in grid.lists}
    return [at for at in grid.amounts if grid.numbers[at].feature.names not in codes]


def _front(teacher: Teacher, movable: list[int]) -> Ints:
    """The anomalies, and the normal rows that would look most like them if moved a little."""
    odd, nudged = np.flatnonzero(teacher.odd), teacher.values.copy()
    # Drawing from a table of normal values is several times quicker than making each anew.
    noise = BLUR * teacher.random.normal(size=2 * len(teacher.odd))
    for at, start in zip(
        movable, teacher.random.integers(len(teacher.odd), size=len(movable)), strict=True
    ):
        nudged[at] += noise[start : start + len(teacher.odd)]
    closeness = np.where(teacher.odd, np.inf, teacher.votes(nudged, odd, TREES // 3))
    return np.argsort(-closeness, kind="stable")[: len(odd) + max(3 * len(odd), 200)]


def _scattered(values: Floats, nearest: Ints, each: int, random: np.random.Generator) -> Floats:
    """Copies of each row, off in each number by about as much as one of its neighbours is."""
    others = np.take_along_axis(
        nearest, random.integers(nearest.shape[1], size=(len(nearest), each)), 1
    )
    own, finite = np.tile(values, each), np.isfinite(values)
    low = values.min(axis=1, where=finite, initial=np.inf, keepdims=True)
    high = values.max(axis=1, where=finite, initial=-np.inf, keepdims=True)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = (values.take(others.T.ravel(), axis=1) - own) * random.normal(size=own.shape)
        return np.where(np.isfinite(steps), (own + steps).clip(low, high), own)


def _nearest(values: Floats) -> Ints:
    """Each row's neighbours, itself among them."""
    scaled = values / spreads(values)[:, None]
    # Sums of whole numbers are exact, and so the same on every processor.
    points = np.round(64 * (scaled - scaled.mean(axis=1, keepdims=True)))
    # A matrix product would wake BLAS's threads, which then spin on the cores that folds need.
    distances = (points**2).sum(axis=0) - 2 * np.einsum("fa,fb->ab", points, points)
    count = min(NEIGHBOURS + 1, len(distances))
    return np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)
