"""Synthetic rows around the anomalies, labelled by a teacher of trees.

A few anomalies fit many boxes equally well, and a search among them alone takes the luckiest.
An ensemble draws a smoother boundary, and synthetic rows show the search where it runs.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.features.feature import spreads
from sapwood.search.binning import to_codes
from sapwood.search.grid import Grid
from sapwood.search.layout import TOTALS
from sapwood.search.pairs import PairTerm, pair_values
from sapwood.search.teacher import Teacher
from sapwood.search.tuning import TUNING


def with_synthetic_rows(
    grid: Grid, random: np.random.Generator, effort: int = 1, pairs: Sequence[PairTerm] = ()
) -> Grid:
    """The grid's rows, and then synthetic ones. Those have weight, but are no evidence.

    `effort` multiplies the rows and the trees. `pairs` are the terms of the grid's last numbers,
    which must move with their columns.
    """
    movable = _movable(grid) if effort else []
    if not movable or grid.odd.sum() < TUNING.synthetic_anomalies[0]:
        return grid
    teacher, trees = Teacher(grid, random), effort * TUNING.trees
    near = _near_boundary(teacher, movable, trees // 3)
    each = effort * min(TUNING.synthetic_each, TUNING.synthetic_rows // len(near))
    made = grid.take(np.tile(near, each))
    nearest = _nearest(teacher.values[:, near][movable])
    moved = _scattered(grid.values[:, near][movable], nearest, each, random)
    whole = [grid.numbers[at].whole for at in movable]
    moved[whole] = moved[whole].round()
    made.values[movable] = moved
    if pairs:
        made.values[-len(pairs) :] = pair_values(pairs, made.values)
        movable += range(len(made.values) - len(pairs), len(made.values))
    scaled = np.tile(teacher.values[:, near], each)
    scaled[movable] = made.values[movable] / teacher.spreads[movable]

    votes = teacher.votes(teacher.made_finite(scaled), near, trees)
    owed = (1 - TUNING.real_weight) * grid.counts["hits"].sum()
    flags, weights = _verdicts(votes, made.weights * (1 - TUNING.real_weight) / each, owed)
    real, added = grid.counts.copy(), np.zeros(len(flags), TOTALS)
    for field, side in (("hits", flags), ("alarms", ~flags)):
        real[field][near] *= TUNING.real_weight
        added[field] = weights * side
    return replace(
        grid,
        values=np.hstack([grid.values, made.values]),
        codes=np.hstack([grid.codes, to_codes(made.values, grid.edges)]),
        listed=np.hstack([grid.listed, made.listed]),
        odd=np.r_[grid.odd, flags],
        counts=np.concatenate([real, added]),
    )


def _verdicts(votes: Floats, weights: Floats, owed: float) -> tuple[Bools, Floats]:
    """The synthetic rows with most votes are anomalies, and weigh what the real ones gave away.

    Where normal rows thin out steeply, far more than that cross the boundary. They are anomalies
    all the same, and so each weighs less.
    """
    order, flags = np.argsort(-votes, kind="stable"), votes > 0.5
    flags[order] |= (np.cumsum(weights[order]) <= owed) & (votes[order] > 0)
    return flags, np.where(flags, owed / max(weights[flags].sum(), owed), 1) * weights


def _movable(grid: Grid) -> list[int]:
    """Amounts. Between two codes, or a zero and a one, there is nothing."""
    codes = {itemized.feature.names for itemized in grid.lists}
    return [at for at in grid.amounts if grid.numbers[at].feature.names not in codes]


def _near_boundary(teacher: Teacher, movable: list[int], trees: int) -> Ints:
    """The anomalies, and the normal rows that would look most like them if moved a little."""
    odd, nudged = np.flatnonzero(teacher.odd), teacher.values.copy()
    # Drawing from a table of normal values is several times quicker than making each anew.
    noise = TUNING.blur * teacher.random.normal(size=2 * len(teacher.odd))
    for at, start in zip(
        movable, teacher.random.integers(len(teacher.odd), size=len(movable)), strict=True
    ):
        nudged[at] += noise[start : start + len(teacher.odd)]
    closeness = np.where(teacher.odd, np.inf, teacher.votes(nudged, odd, trees))
    return np.argsort(-closeness, kind="stable")[: len(odd) + max(3 * len(odd), 200)]


def _scattered(values: Floats, nearest: Ints, each: int, random: np.random.Generator) -> Floats:
    """Rows around each one, off in each number by about as much as one of its neighbours is."""
    others = np.take_along_axis(
        nearest, random.integers(nearest.shape[1], size=(len(nearest), each)), 1
    )
    origins, finite = np.tile(values, each), np.isfinite(values)
    low = values.min(axis=1, where=finite, initial=np.inf, keepdims=True)
    high = values.max(axis=1, where=finite, initial=-np.inf, keepdims=True)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = (values.take(others.T.ravel(), axis=1) - origins) * random.normal(
            size=origins.shape
        )
        return np.where(np.isfinite(steps), (origins + steps).clip(low, high), origins)


def _nearest(values: Floats) -> Ints:
    """Each row's neighbours, itself among them."""
    scaled = values / spreads(values)[:, None]
    # Sums of whole numbers are exact, and so the same on every processor.
    points = np.round(64 * (scaled - scaled.mean(axis=1, keepdims=True)))
    # A matrix product would wake BLAS's threads, which then spin on the cores that folds need.
    distances = (points**2).sum(axis=0) - 2 * np.einsum("fa,fb->ab", points, points)
    # Each processor would break ties in its own way.
    distances = distances * len(distances) + np.arange(len(distances))
    count = min(TUNING.neighbours + 1, len(distances))
    return np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)
