"""From a table to the arrays that the kernel takes, and its grow sets."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.errors import InputError
from sapwood.base.options import Options
from sapwood.base.running import Run, chunks
from sapwood.base.words import option
from sapwood.features.feature import Encoding, spreads
from sapwood.forest.kernel import NO_ITEM, GrowSettings, Saplings, grow
from sapwood.kernels.jit import random_states

MOST_SAPLINGS = 20_000_000
_DEEPEST = 12
_REACH = {"tight": 0.05, "midpoint": 0.5}
_MOST_ONE_HOT = 32


def without_infinities(matrix: Floats) -> Floats:
    """Thresholds are averaged, so infinity becomes a value just beyond all the others."""
    for values in matrix:
        if np.isinf(values).any():
            reach = 2 * np.abs(values[np.isfinite(values)]).max(initial=0) + 1
            np.clip(values, -reach, reach, out=values)
    return matrix


def grow_saplings(
    matrix: Floats, flags: Bools, encodings: Sequence[Encoding], options: Options, run: Run
) -> Saplings:
    normal, anomalies = (np.ascontiguousarray(matrix.T[rows]) for rows in (~flags, flags))
    if len(anomalies) * options["saplings"] > MOST_SAPLINGS:
        raise InputError(
            f"A forest holds at most {MOST_SAPLINGS:,} saplings. Lower {option('saplings')}."
        )
    categorical = np.array([encoding.feature.categorical for encoding in encodings])
    size, widest_tie = min(int(options["size"]), len(normal)), options["ties"] == "margin"
    settings = GrowSettings(
        normal, categorical, spreads(matrix), size, _REACH[options["placement"]], widest_tie
    )
    neighbours = np.empty((len(anomalies), 0), dtype=np.int64)
    if options["sampling"] == "nearest":
        neighbours = _nearest(matrix, flags, settings)
    shape = (len(anomalies), options["saplings"], min(len(matrix), _DEEPEST))
    grown = Saplings(np.full(shape, NO_ITEM, dtype=np.int32), np.zeros(shape))
    states = random_states(run.random(), len(anomalies))

    def grow_part(part: slice) -> None:
        out = Saplings(grown.items[part], grown.thresholds[part])
        grow(settings, anomalies[part], neighbours[part], states[part], out)

    step = max(1, 2**24 // (options["saplings"] * size * len(matrix)))
    run.map("Growing saplings", grow_part, chunks(len(anomalies), step))
    return grown


def _nearest(matrix: Floats, flags: Bools, settings: GrowSettings) -> Ints:
    """Numbers count in spreads. A different category, or a gap on one side, counts about one."""
    from sklearn.neighbors import NearestNeighbors
    from threadpoolctl import threadpool_limits

    axes = []
    for values, categorical, spread in zip(
        matrix, settings.categorical, settings.spread, strict=True
    ):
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
        search = NearestNeighbors(n_neighbors=settings.size).fit(points[~flags])
        found = search.kneighbors(points[flags], return_distance=False)
    return np.ascontiguousarray(found, dtype=np.int64)
