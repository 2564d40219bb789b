"""A sample with each feature reduced to small whole codes, so that histograms can score bounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.data.features import Encoding, Feature
from sapwood.search.population import Sample

Codes: TypeAlias = NDArray[np.uint16]

# Code 0 is a missing value. Among categories, code 1 stands for all those too rare to name.
UNNAMED = 1
_MOST_BINS = 255
_COMMON_CATEGORIES = 256


class Grid(NamedTuple):
    by_feature: Codes
    by_row: Codes
    starts: Ints  # where each feature's codes begin in a histogram of all of them
    categories: Ints  # how many each feature has; 0 for a number
    widths: Ints  # what a bound on the feature counts against max_conditions
    odd: Bools
    weights: Floats


@dataclass(frozen=True)
class Binned:
    """One feature of a sample."""

    encoding: Encoding
    values: Floats
    codes: Codes
    keys: Floats  # for each code from 1, the greatest value in its bin, or its category

    @classmethod
    def of(cls, feature: Feature, sample: Sample) -> "Binned":
        encoding = Encoding.fit(feature, sample.table)
        values = encoding.encode(sample.table)
        present = ~np.isnan(values)
        if feature.categorical:
            # Only a category that has anomalies can be listed, and only a common one excluded.
            common = np.arange(min(encoding.size, _COMMON_CATEGORIES))
            keys = np.r_[np.nan, np.union1d(common, values[present & sample.flags])]
            lookup = np.full(encoding.size + 1, UNNAMED)
            lookup[keys[1:].astype(int)] = np.arange(len(keys) - 1) + UNNAMED + 1
            codes = lookup[np.where(present, values, -1).astype(int)]
        else:
            keys = bin_edges(values, sample.flags)
            codes = np.searchsorted(keys, values) + 1
        return cls(encoding, values, np.where(present, codes, 0).astype(np.uint16), keys)


def bin_edges(values: Floats, flags: Bools, most: int = _MOST_BINS) -> Floats:
    """Half the edges follow the anomalies, which live where few normal rows do."""
    present = ~np.isnan(values)
    sides = [np.sort(values[present & side]) for side in (flags, ~flags)]
    ends = [side[-1:] for side in sides]
    if all(np.count_nonzero(side[1:] != side[:-1]) < most for side in sides):
        distinct = np.unique(np.concatenate(sides))
        if len(distinct) <= most:
            return distinct
    odd, normal = sides
    # Each anomaly's edge has a twin just below it, so that a bound can also begin there.
    marks = _quantiles(odd, most // 4)
    below = [side[np.maximum(np.searchsorted(side, marks) - 1, 0)] for side in sides if len(side)]
    twins = np.max([np.where(found < marks, found, -np.inf) for found in below], axis=0)
    edges = [marks, twins[twins > -np.inf], _quantiles(normal, most // 2), *ends]
    return np.unique(np.concatenate(edges))


def _quantiles(ordered: Floats, count: int) -> Floats:
    if len(ordered) <= count:
        return ordered
    return ordered.take(np.linspace(0, len(ordered) - 1, count).astype(int))


def make_grid(features: Sequence[Binned], sample: Sample) -> Grid:
    by_feature = np.stack([feature.codes for feature in features])
    return Grid(
        by_feature,
        np.ascontiguousarray(by_feature.T),
        np.cumsum([0, *(len(feature.keys) + 1 for feature in features)]),
        np.array([feature.encoding.size for feature in features]),
        np.array([len(feature.encoding.feature.names) for feature in features]),
        np.array(sample.flags),
        np.array(sample.weights),
    )
