"""The normal rows, prepared once for explaining any number of rows against them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.running import Run
from sapwood.data.features import Encoding, spreads
from sapwood.search.kernels.index import SAMPLE_ROWS, Index, build_index


class Reference(NamedTuple):
    """The rows are in random order, so the first of them are a sample to search on."""

    rows: Index  # `index` would hide the tuple's own method
    ordered: Floats  # [feature, rank]: the sample's values, with the missing last
    order: Ints  # [feature, rank]: whose values those are
    present: Ints  # how many of them are not missing
    masses: Ints  # [feature, bin]: how many of them are in earlier bins
    categorical: Bools
    mean: Floats
    spread: Floats  # 0 for a constant
    log_shift: Floats  # added before taking logarithms; NaN unless the feature is heavy-tailed
    log_spread: Floats
    new_category: Floats  # how far another category counts as being, in spreads
    new_gap: Floats  # the same for a missing value


def build_reference(values: Floats, encodings: Sequence[Encoding], run: Run) -> Reference:
    index, sample = build_index(values, run), values[:, :SAMPLE_ROWS]
    order, finite = np.argsort(sample, axis=1), np.isfinite(sample)
    ordered = np.take_along_axis(sample, order, axis=1)
    present = np.count_nonzero(~np.isnan(sample), axis=1)
    categorical = np.array([encoding.feature.categorical for encoding in encodings])
    constant = np.where(finite, sample, np.inf).min(axis=1) >= np.where(
        finite, sample, -np.inf
    ).max(axis=1)
    singletons = [
        np.count_nonzero(np.unique(column, return_counts=True)[1] == 1) if is_category else 0
        for column, is_category in zip(values, categorical, strict=True)
    ]
    mean = (np.where(finite, sample, 0) / np.maximum(finite.sum(axis=1, keepdims=True), 1)).sum(
        axis=1
    )
    spread = np.where(constant, 0.0, spreads(sample))
    heavy = (ordered[:, 0] >= 0) & (spread > mean) & ~categorical
    shift = np.where(heavy, np.where(sample > 0, sample, np.inf).min(axis=1), np.nan)
    return Reference(
        index,
        ordered,
        order,
        present,
        np.bitwise_count(index.below[:, :, : SAMPLE_ROWS // 64]).sum(axis=2, dtype=np.int64),
        categorical,
        mean,
        spread,
        shift,
        spreads(np.log(sample + shift[:, None])),
        # Categories seen once estimate how often a normal row brings a new one (Good and Turing).
        _as_distance((np.array(singletons) + 1) / (values.shape[1] + 1)),
        _as_distance((sample.shape[1] - present + 1) / (sample.shape[1] + 1)),
    )


def _as_distance(share: Floats) -> Floats:
    """What one normal row in ten does is no distance; each tenfold rarer is one spread more."""
    distance: Floats = np.maximum(-np.log10(10 * share), 0)
    return distance
