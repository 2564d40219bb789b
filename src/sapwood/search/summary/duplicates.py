"""Rows that are copies of one another, exactly or nearly, beyond what chance would give."""

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.data.features import spreads
from sapwood.search.population import Sample, row_hashes
from sapwood.search.summary.grid import Grid

_FEWEST_CLUSTERS = 10  # of anomalies; fewer are kinds of anomaly, not copies
_MOSTLY = 0.75
_MOST_COPIES = 64
_PROBES = 32  # rows of each side whose neighbours are looked at
_FEATURES = 32
_NEAR = 0.25  # standard deviations in each feature


def duplicate_clusters(sample: Sample, grid: Grid) -> Ints | None:
    """Each row's cluster, if the anomalies are mostly copies."""
    exact = _exact_clusters(sample, grid)
    return exact if exact is not None else _near_clusters(grid)


def _exact_clusters(sample: Sample, grid: Grid) -> Ints | None:
    """A few categories give equal rows by themselves, and such rows are independent."""
    names = list(dict.fromkeys(feature.names[0] for feature in grid.features))[:_FEATURES]
    hashes = row_hashes([sample.table.cells[name] for name in names])
    if not _FEWEST_CLUSTERS <= len(np.unique(hashes[grid.odd])) <= _MOSTLY * grid.odd.sum():
        return None
    _, first, ids, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    distinct = sample.table.select(names).take(first[grid.odd[first]])
    counts = (values.unique_counts().to_numpy() / len(values) for values in distinct.cells.values())
    chance = np.prod([np.sum(shares**2) - 1 / distinct.height for shares in counts])
    if chance * grid.odd.sum() > 0.1:
        return None
    # What recurs far more often than a copy would is an event of its own each time.
    often = sizes[ids] > max(_MOST_COPIES, np.sqrt(len(ids)))
    return np.where(often, len(sizes) + np.arange(len(ids)), ids)


def _near_clusters(grid: Grid) -> Ints | None:
    """A tight kind of anomaly looks like copies too, but leaves the normal rows without any."""
    if len(grid.amounts) < 2:
        return None
    features = grid.amounts[:_FEATURES]
    scale = spreads(grid.values[features, :: len(grid.odd) // 2_000 + 1]) * np.sqrt(len(features))

    def scaled(side: Bools) -> Floats:
        values = grid.values.compress(side, axis=1)[features].T / scale
        points = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
        return np.ascontiguousarray(points - points.mean(axis=0))

    radius = _radius_of_copies(points := scaled(grid.odd))
    if radius is None or _radius_of_copies(scaled(~grid.odd)) is None:
        return None
    ids, rows = np.arange(len(grid.odd)), np.flatnonzero(grid.odd)
    while len(rows):
        near = ((points - points[0]) ** 2).sum(axis=1) <= radius**2
        ids[rows[near]], rows, points = rows[0], rows[~near], points[~near]
    return ids if len(np.unique(ids[grid.odd])) >= _FEWEST_CLUSTERS else None


def _radius_of_copies(points: Floats) -> float | None:
    """Most rows have a few close neighbours and then a jump. This is a distance within the jump."""
    if len(points) < 2 * _FEWEST_CLUSTERS:
        return None
    probes, most = points[:: len(points) // _PROBES + 1], min(_MOST_COPIES, len(points) // 2)
    squares = (points**2).sum(axis=1) + (probes**2).sum(axis=1)[:, None]
    squares -= 2 * np.einsum("pf,rf->pr", probes, points)
    nearest = np.sort(np.partition(squares, most, axis=1)[:, : most + 1], axis=1)[:, 1:]
    distances = np.sqrt(nearest.clip(1e-12))
    jumps = np.log(distances[:, 1:] / distances[:, :-1])
    # Among scattered rows, the jump after the k-th neighbour is about 1/k, or less.
    surprise = np.where(distances[:, :-1] < _NEAR, jumps * np.arange(1, most), 0) * (jumps > 0.4)
    at, rows = surprise.argmax(axis=1), np.arange(len(probes))
    clear = surprise[rows, at] > 3
    if clear.mean() < 0.5:
        return None
    return float(np.median(np.sqrt(distances[rows, at] * distances[rows, at + 1])[clear]))
