"""Rows that are copies of one another, exactly or nearly, beyond what chance would give."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.engines.population import Sample, row_hashes
from sapwood.features.feature import spreads
from sapwood.summary.grid import Grid

_FEWEST_CLUSTERS = 10  # of anomalies; fewer are kinds of anomaly, not copies
_MOSTLY = 0.75
_MOST_COPIES = 64
_PROBES = 32  # rows of each side whose neighbours are looked at
_FEATURES = 32
_NEAR, _AGREEING = 0.25, 0.1  # standard deviations in each feature
_JUMP, _PLAIN_JUMP = 0.4, 1.2  # in the logarithm of the distance
_FEWEST_REPEATED = 3  # amounts


def duplicate_clusters(sample: Sample, grid: Grid) -> Ints | None:
    """Each row's cluster, if the anomalies are mostly copies."""
    if not grid.features or grid.odd.sum() < _FEWEST_CLUSTERS:
        return None
    clusters, amounts = _exact_clusters(sample, grid), grid.amounts[:_FEATURES]
    if clusters is None and _FEWEST_REPEATED <= len(same := _repeated(grid, amounts)) < len(
        amounts
    ):
        clusters = _near_clusters(grid, same, plainly=True)
    return _near_clusters(grid, amounts, plainly=False) if clusters is None else clusters


def _exact_clusters(sample: Sample, grid: Grid) -> Ints | None:
    names = list(dict.fromkeys(feature.names[0] for feature in grid.features))[:_FEATURES]
    hashes = row_hashes([sample.table.cells[name] for name in names])
    _, first = np.unique(own := hashes[grid.odd], return_index=True)
    if not _FEWEST_CLUSTERS <= len(first) <= _MOSTLY * len(own):
        return None
    distinct = sample.table.select(names).take(np.flatnonzero(grid.odd)[first])
    counts = (values.unique_counts().to_numpy() for values in distinct.cells.values())
    # Copies have one label, whereas rows that only happen to be equal each get their own.
    if _equal_by_chance(counts, len(own)) or np.isin(own, hashes[~grid.odd]).mean() > 1 - _MOSTLY:
        return None
    _, ids, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    # What recurs far more often than a copy would is an event of its own each time.
    often = sizes[ids] > max(_MOST_COPIES, np.sqrt(len(ids)))
    return np.where(often, len(sizes) + np.arange(len(ids)), ids)


def _equal_by_chance(counts: Iterable[Ints], rows: int) -> bool:
    """Few values give equal rows by themselves. `counts` are by value, one row for each cluster."""
    shares = [np.sum(own * (own - 1)) / own.sum() ** 2 for own in counts]
    return bool(np.prod(shares) * rows > 0.1)


def _repeated(grid: Grid, amounts: list[int]) -> list[int]:
    """The amounts in which an anomaly agrees with the one that is most like it in the others.

    A request that is sent again keeps its values, but has a latency of its own.
    """
    if len(amounts) <= _FEWEST_REPEATED:
        return []
    codes = grid.codes[amounts].compress(grid.odd, axis=1).astype(np.int16)
    probes = np.arange(0, codes.shape[1], codes.shape[1] // _PROBES + 1)
    gaps = np.abs(codes[:, None] - codes[:, probes, None])  # [amount, probe, anomaly]
    unlike = np.log1p(gaps, dtype=np.float32)
    in_all = unlike.sum(axis=0)
    in_all[np.arange(len(probes)), probes] = np.inf
    twins = np.subtract(in_all, unlike, out=unlike).argmin(axis=2)
    own = np.median(np.take_along_axis(gaps, twins[..., None], axis=2), axis=(1, 2))
    return list(compress(amounts, own < _AGREEING * codes.std(axis=1)))


def _scaled(grid: Grid, features: list[int], side: Bools) -> Floats:
    """[row, feature], in standard deviations."""
    scale = spreads(grid.values[features, :: len(grid.odd) // 2_000 + 1])
    values = grid.values.compress(side, axis=1)[features].T / scale
    points = np.nan_to_num(values, nan=0, posinf=0, neginf=0).clip(-1e9, 1e9)
    return np.ascontiguousarray(points - points.mean(axis=0))


def _near_clusters(grid: Grid, features: list[int], *, plainly: bool) -> Ints | None:
    """A tight kind of anomaly looks like copies too, so more is asked if normal rows have none."""
    if len(features) < 2:
        return None
    points = _scaled(grid, features, grid.odd)
    radius = _radius_of_copies(points, plainly=plainly)
    if radius and not plainly and not _radius_of_copies(_scaled(grid, features, ~grid.odd)):
        radius = _radius_of_copies(points, plainly=True)
    if radius is None:
        return None
    ids, rows = np.arange(len(grid.odd)), np.flatnonzero(grid.odd)
    while len(rows):
        near = ((points - points[0]) ** 2).mean(axis=1) <= radius**2
        ids[rows[near]], rows, points = rows[0], rows[~near], points[~near]
    first = np.unique(ids[grid.odd])
    counts = map(np.bincount, grid.codes[features][:, first])
    return (
        None if len(first) < _FEWEST_CLUSTERS or _equal_by_chance(counts, grid.odd.sum()) else ids
    )


def _radius_of_copies(points: Floats, *, plainly: bool = False) -> float | None:
    """Most rows have a few close neighbours and then a jump. This is a distance within the jump."""
    if len(points) < 2 * _FEWEST_CLUSTERS:
        return None
    probes, most = points[:: len(points) // _PROBES + 1], min(_MOST_COPIES, len(points) // 2)
    squares = (points**2).sum(axis=1) + (probes**2).sum(axis=1)[:, None]
    squares -= 2 * np.einsum("pf,rf->pr", probes, points)
    nearest = np.sort(np.partition(squares, most, axis=1)[:, : most + 1], axis=1)[:, 1:]
    distances = np.sqrt((nearest / points.shape[1]).clip(1e-12))
    inner, outer = distances[:, :-1], distances[:, 1:]
    jumps = np.log(outer / inner)
    is_jump = (jumps > _PLAIN_JUMP) & (outer > _AGREEING) if plainly else jumps > _JUMP
    # Among scattered rows, the jump after the k-th neighbour is about 1/k, or less.
    surprise = jumps * np.arange(1, most) * (is_jump & (inner < _NEAR))
    at, rows = surprise.argmax(axis=1), np.arange(len(probes))
    clear = surprise[rows, at] > 3
    if clear.mean() < 0.5:
        return None
    return float(np.median(np.sqrt(inner[rows, at] * outer[rows, at])[clear]))
