"""From a table to the arrays that the kernel takes, and its grow sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.errors import InputError, require_choice, require_whole
from sapwood.base.running import Run, chunks
from sapwood.base.words import option
from sapwood.search.forest.kernel import NO_ITEM, Saplings, Soil, grow
from sapwood.search.jit import random_states
from sapwood.table.features import Encoding, spreads

MOST_SAPLINGS = 20_000_000
_DEEPEST = 12
_REACH = {"tight": 0.05, "midpoint": 0.5}
_MOST_ONE_HOT = 32


@dataclass(frozen=True)
class Growth:
    saplings: int = 10
    size: int = 100
    sampling: str = "uniform"
    placement: str = "tight"
    ties: str = "random"

    def __post_init__(self) -> None:
        require_whole(option("saplings"), self.saplings, 1)
        require_whole(option("size"), self.size, 1)
        require_choice(option("sampling"), self.sampling, ("uniform", "nearest"))
        require_choice(option("placement"), self.placement, _REACH)
        require_choice(option("ties"), self.ties, ("random", "margin"))


def without_infinities(matrix: Floats) -> Floats:
    """Thresholds are averaged, so infinity becomes a value just beyond all the others."""
    for values in matrix:
        if np.isinf(values).any():
            reach = 2 * np.abs(values[np.isfinite(values)]).max(initial=0) + 1
            np.clip(values, -reach, reach, out=values)
    return matrix


def grow_saplings(
    matrix: Floats, flags: Bools, encodings: Sequence[Encoding], growth: Growth, run: Run
) -> Saplings:
    normal, anomalies = (np.ascontiguousarray(matrix.T[rows]) for rows in (~flags, flags))
    if len(anomalies) * growth.saplings > MOST_SAPLINGS:
        raise InputError(
            f"A forest holds at most {MOST_SAPLINGS:,} saplings. Lower {option('saplings')}."
        )
    categorical = np.array([encoding.feature.categorical for encoding in encodings])
    size, widest_tie = min(int(growth.size), len(normal)), growth.ties == "margin"
    soil = Soil(normal, categorical, spreads(matrix), size, _REACH[growth.placement], widest_tie)
    neighbours = np.empty((len(anomalies), 0), dtype=np.int64)
    if growth.sampling == "nearest":
        neighbours = _nearest(matrix, flags, soil)
    shape = (len(anomalies), growth.saplings, min(len(matrix), _DEEPEST))
    grown = Saplings(np.full(shape, NO_ITEM, dtype=np.int32), np.zeros(shape))
    states = random_states(run.random(), len(anomalies))

    def grow_part(part: slice) -> None:
        out = Saplings(grown.items[part], grown.thresholds[part])
        grow(soil, anomalies[part], neighbours[part], states[part], out)

    step = max(1, 2**24 // (growth.saplings * size * len(matrix)))
    run.map("Growing saplings", grow_part, chunks(len(anomalies), step))
    return grown


def _nearest(matrix: Floats, flags: Bools, soil: Soil) -> Ints:
    """Numbers count in spreads. A different category, or a gap on one side, counts about one."""
    from sklearn.neighbors import NearestNeighbors
    from threadpoolctl import threadpool_limits

    axes = []
    for values, categorical, spread in zip(matrix, soil.categorical, soil.spread, strict=True):
        gaps = np.isnan(values)
        if categorical:
            axes += [
                (values == code) / np.sqrt(2) for code in np.unique(values[~gaps])[:_MOST_ONE_HOT]
            ]
        elif not gaps.all():
            axes.append(np.where(gaps, 0, values - np.nanmedian(values)) / spread)
        axes += [gaps * 1.0] if gaps.any() else []
    points = np.column_stack(axes)
    with threadpool_limits(1):  # with more, equally near rows come out in a varying order
        search = NearestNeighbors(n_neighbors=soil.size).fit(points[~flags])
        found = search.kneighbors(points[flags], return_distance=False)
    return np.ascontiguousarray(found, dtype=np.int64)
