"""The evidence, in nats, that a share of some rows differs from another by more than chance."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sapwood.base.arrays import Floats

_TINY = 1e-100  # stands in for a count of 0, whose term is then 0
_STRETCHES = 24
_FEWEST_STRETCHES = 4


class Share(NamedTuple):
    part: float
    whole: float

    @property
    def value(self) -> float:
        return self.part / self.whole if self.whole else 0.0

    def in_bursts(self, size: float) -> "Share":
        """The same share, with the weight of evidence that it has if rows come so many at once."""
        return Share(self.part / size, self.whole / size)


def chance_of_gap(one: Share, other: Share) -> float:
    """The two-sided p-value of a G-test with Yates's correction. Counts need not be whole.

    >>> round(chance_of_gap(Share(10, 100), Share(25, 100)), 3)
    0.008
    """
    return math.erfc(math.sqrt(deviance(one, other) / 2))


def deviance(one: Share, other: Share) -> float:
    """The G statistic, with each count moved by Yates's half a row towards what is expected."""
    parts, wholes = np.array([one, other], dtype=float).T
    expected = wholes * parts.sum() / max(wholes.sum(), _TINY)
    part, other_part = parts + np.clip(expected - parts, -0.5, 0.5)
    return 2 * abs(float(evidence_between(part, one.whole, other_part, other.whole)))


def evidence_between(
    part: ArrayLike, whole: ArrayLike, other_part: ArrayLike, other_whole: ArrayLike
) -> Floats:
    """Measure the evidence that two sets of rows have a rate each, and not one between them.

    It is half of the G statistic, and is negative where the first set has the lower rate.

    >>> float(evidence_between(30, 100, 20, 900).round(1))
    41.5
    """
    pooled = np.add(part, other_part) / np.maximum(np.add(whole, other_whole), _TINY)
    above = log_likelihood_ratio(part, whole, pooled)
    return above - log_likelihood_ratio(other_part, other_whole, pooled)


def log_likelihood_ratio(part: ArrayLike, whole: ArrayLike, rate: ArrayLike) -> Floats:
    """The evidence, in nats, that `part` of `whole` rows came at their own share and not at `rate`.

    It is negative where their share is below the rate. Counts need not be whole, and the rate lies
    strictly between 0 and 1. Kernels compile this function too, so it uses only what Numba can.

    >>> log_likelihood_ratio(np.array([3, 1, 0]), 10, 0.1).round(2).tolist()
    [1.54, 0.0, -1.05]
    """
    rest, expected = np.subtract(whole, part), np.multiply(whole, rate)
    ratio = part * np.log(np.maximum(part, _TINY) / np.maximum(expected, _TINY))
    ratio += rest * np.log(np.maximum(rest, _TINY) / np.maximum(whole - expected, _TINY))
    signed: Floats = np.sign(part - expected) * np.abs(ratio)
    return signed


def burst_size(counts: Floats, among: Floats, share: float) -> float:
    """How many times more the counts vary than independent rows would, at that share.

    Counts are in order of time. Each stretch of them is compared with the next, not with the mean,
    so that a lasting change does not pass for a burst.
    """
    stretches = min(_STRETCHES, len(counts))
    scale = max(counts.sum(), share * among.sum())
    if stretches < _FEWEST_STRETCHES or not scale:
        return 1.0
    starts = np.arange(stretches) * len(counts) // stretches
    excess = np.add.reduceat(counts - share * among, starts)
    return max(1.0, float(stretches * np.mean(np.diff(excess) ** 2) / 2 / scale))
