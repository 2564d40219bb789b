"""Whether two shares differ by more than chance."""

import math
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats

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
    observed = np.array([[share.part, share.whole - share.part] for share in (one, other)])
    margins = np.outer(observed.sum(axis=1), observed.sum(axis=0))
    if not (margins > 0).all():
        return 0.0
    expected = margins / observed.sum()
    corrected = observed + np.clip(expected - observed, -0.5, 0.5)
    return max(2 * float(np.sum(corrected * np.log(corrected / expected))), 0.0)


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
