"""Finds whole-number columns that are codes: their anomalies follow values, not ranges."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.engines.population import Sample
from sapwood.features import naming
from sapwood.features.feature import Encoding, Feature
from sapwood.stats.evidence import log_likelihood_ratio

_LEAST_VALUES = 3
_CHANCE_VALUES = 0.05  # how many values may be expected to stand out by luck


def acts_as_code(encoding: Encoding, values: Floats, sample: Sample) -> bool:
    """Several values are full of anomalies while the values on both sides of them are not."""
    if not (encoding.whole and encoding.feature.is_amount):
        return False
    if naming.mentions(encoding.feature.names[0], naming.AMOUNT):
        return False  # a tool may always send 334 bytes, but a list of sizes makes a brittle rule
    present = ~np.isnan(values)
    odd_values = np.sort(values[present & sample.flags])
    if len(np.unique(odd_values[1:][odd_values[1:] == odd_values[:-1]])) < _LEAST_VALUES:
        return False
    _, where = np.unique(values[present], return_inverse=True)
    rows = np.bincount(where, sample.weights[present])
    odd = np.bincount(where, (sample.weights * sample.flags)[present])
    # Chernoff's bound on the chance of a value's count, given the overall share of anomalies.
    base, rate = odd.sum() / rows.sum(), odd / rows
    if base >= 1:
        return False
    rich = log_likelihood_ratio(odd, rows, base) > np.log(len(rows) / _CHANCE_VALUES)
    beside = np.maximum(np.r_[0, rate[:-1]], np.r_[rate[1:], 0])
    lone = rich & (beside < rate / 4)
    return bool(lone.sum() >= _LEAST_VALUES and lone.sum() > rich.sum() / 2)


def with_serial_codes(
    features: Sequence[Feature], sample: Sample, numeric: Collection[str]
) -> list[Feature]:
    """Make categories of the codes that were handed out in order, whose size says nothing."""

    def is_serial_code(feature: Feature) -> bool:
        if feature.names[0] in numeric or not feature.is_plain_number:
            return False
        encoding = Encoding.fit(feature, sample.table)
        values = encoding.encode(sample.table)
        if not acts_as_code(encoding, values, sample):
            return False
        distinct = np.unique(values[~np.isnan(values)])
        return bool(2 * len(distinct) > np.ptp(distinct))

    return [replace(f, categorical=True) if is_serial_code(f) else f for f in features]
