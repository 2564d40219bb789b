"""Anomalies that are duplicates of one another: exactly or nearly, in all columns or in most.

A request that is sent again keeps its values, but has a latency of its own. Duplicates differ from
a tight group of anomalies in that each has a few copies, and then nothing that comes close.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Table

_FEWEST_CLUSTERS = 10  # fewer are causes
_MOST_COPIES = 64  # what recurs more often is an event of its own each time
_MOST_COLUMNS = 32
_FEWEST_SHARED = 3  # columns, where copies do not share them all
_PROBES = 32  # anomalies whose neighbours are looked at
_TOLERANCES = (0.0, 0.2, 0.4)  # of a column's interquartile range
_UNLIKE = 10.0  # the gap between two categories, in the same units
_MOSTLY = 0.75


class Duplicates(NamedTuple):
    ids: Ints  # each anomaly's cluster, numbered from 0
    columns: list[str]  # in which a cluster's rows agree


def find_duplicates(table: Table, flags: Bools) -> Duplicates | None:
    """Cluster the flagged rows, if most of them have copies that chance does not explain."""
    anomalies = table.select(sorted(table.cells)).take(flags)
    if anomalies.height < 2 * _FEWEST_CLUSTERS:
        return None
    names = [name for name, values in anomalies.cells.items() if values.n_unique() > 1]
    if not (names := names[:_MOST_COLUMNS]):
        return None
    points = np.array([_scaled(anomalies.cells[name]) for name in names])
    gaps = _gaps_to_neighbours(points)
    for tolerance in _TOLERANCES:
        for shared in (np.ones(len(names), dtype=bool), _shared_columns(gaps <= tolerance)):
            is_enough = shared.all() or shared.sum() >= _FEWEST_SHARED
            if is_enough and _copies_stand_apart(gaps[shared], tolerance, bool(shared.all())):
                ids = _clusters(points[shared], tolerance)
                columns = [name for name, is_in in zip(names, shared, strict=True) if is_in]
                if _beyond_chance(points[shared], ids, tolerance) and _are_telling(
                    table.select(columns), flags
                ):
                    return Duplicates(_without_crowds(ids), columns)
    return None


def _scaled(values: pl.Series) -> Floats:
    """Numbers in interquartile ranges. Other values, and missing ones, lie far from each other."""
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        numbers = values.to_physical().cast(pl.Float64).to_numpy()
        finite = np.isfinite(numbers)
        low, high = np.quantile(numbers[finite] / 2, [0.25, 0.75]) if finite.any() else (0, 0)
        if high > low:
            with np.errstate(over="ignore"):
                scaled = ((numbers / 2 - low) / (high - low)).clip(-1e12, 1e12)
            return np.where(finite, scaled, 2e12)
    return (values.hash().rank("dense") * _UNLIKE).to_numpy()


def _gaps_to_neighbours(points: Floats) -> Floats:
    """[column, probe, neighbour]: how far each probe lies from the anomalies most like it."""
    count = points.shape[1]
    probes = np.random.default_rng(0).permutation(count)[:_PROBES]
    unlikeness = np.zeros((len(probes), count), dtype=np.float32)
    for column in points.astype(np.float32):
        unlikeness += np.minimum(np.abs(column - column[probes, None]), 1)
    unlikeness[np.arange(len(probes)), probes] = np.inf
    most = min(2 * _MOST_COPIES, count - 1)
    nearest = np.argsort(unlikeness, axis=1, kind="stable")[:, :most]
    gaps: Floats = np.abs(points[:, nearest] - points[:, probes, None])
    return gaps


def _shared_columns(agrees: Bools) -> Bools:
    """Those in which a probe agrees with the neighbour that is most like it in the others."""
    likest = (agrees.sum(axis=0) - agrees).argmax(axis=2)
    shared: Bools = np.take_along_axis(agrees, likest[..., None], 2).mean(axis=(1, 2)) >= _MOSTLY
    return shared


def _copies_stand_apart(gaps: Floats, tolerance: float, in_all_columns: bool) -> bool:
    """Whether many probes have a few copies, and hardly any neighbour that is nearly one."""
    agreement = (gaps <= tolerance).mean(axis=0)
    is_copy = agreement == 1
    # Rows that are equal in only some columns may just share the steps of coarse measurements.
    close = 2 * tolerance if tolerance or in_all_columns else _TOLERANCES[1]
    is_close = (agreement >= _MOSTLY) | (gaps <= close).all(axis=0)
    copies, near_misses = is_copy.sum(axis=1), (is_close & ~is_copy).sum(axis=1)
    return bool(np.mean((2 * near_misses < copies) & (copies <= _MOST_COPIES)) >= 0.5)


def _clusters(points: Floats, tolerance: float) -> Ints:
    distinct, ids = np.unique(points, axis=1, return_inverse=True)
    if not tolerance:
        return ids
    # The distinct rows are sorted by the first column, so a row's copies soon follow it.
    reach = 2 * tolerance
    ends = np.searchsorted(distinct[0], distinct[0] + reach, side="right")
    leaders = np.full(distinct.shape[1], -1)
    for row, end in enumerate(ends):
        if leaders[row] < 0:
            near = (np.abs(distinct[:, row:end] - distinct[:, row, None]) <= reach).all(axis=0)
            leaders[row:end][near & (leaders[row:end] < 0)] = row
    return np.unique(leaders, return_inverse=True)[1][ids]


def _beyond_chance(points: Floats, ids: Ints, tolerance: float) -> bool:
    """Columns with few values give equal rows by themselves."""
    _, firsts, sizes = np.unique(ids, return_index=True, return_counts=True)
    usual_size = np.median(sizes[ids])
    if min(len(firsts), len(ids) / usual_size) < _FEWEST_CLUSTERS:
        return False
    chance = 1.0
    for column in np.sort(points[:, firsts], axis=1):
        near = np.searchsorted(column, column + tolerance, side="right")
        near -= np.searchsorted(column, column - tolerance) + 1
        chance *= near.mean() / len(firsts)
    return bool(chance * len(ids) < (1 - _MOSTLY) * (usual_size - 1))


def _are_telling(table: Table, flags: Bools) -> bool:
    """Rows that only happen to be equal each get their own label, or come in crowds."""
    frame = pl.DataFrame([values.alias(str(at)) for at, values in enumerate(table.cells.values())])
    hashes = frame.hash_rows().to_numpy()
    normal, sizes = np.unique(hashes[~flags], return_counts=True)
    in_crowds = sizes[sizes > _MOST_COPIES].sum() / max(sizes.sum(), 1)
    return bool(max(in_crowds, np.isin(hashes[flags], normal).mean()) <= 1 - _MOSTLY)


def _without_crowds(ids: Ints) -> Ints:
    is_crowd = np.bincount(ids)[ids] > 2 * _MOST_COPIES
    apart = np.where(is_crowd, len(ids) + np.arange(len(ids)), ids)
    return np.unique(apart, return_inverse=True)[1]
