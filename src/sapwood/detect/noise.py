"""Tells rows that stand apart from the extremes that any table has.

Noise is independent numbers whose tails thin smoothly, as normal, exponential or lognormal ones
do, or else correlated normal numbers. Each value gets the z-score that it would have in noise.
"""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from sapwood.base.arrays import Floats
from sapwood.stats.evidence import log_likelihood_ratio
from sapwood.stats.rarity import log_normal_tail

_MARKS = np.array([0, 0.5, 1, 2])  # the z-scores at whose quantiles a tail is fitted
# A clump of spikes must not pass for a long tail, so these limit how fast a tail may lengthen.
_MOST_INNER_BEND = 4.0  # from the first half unit of z to the second
_MOST_OUTER_BEND = 1.5  # times what that predicts
_IN_THE_TAIL = 1.5  # a z-score
_MISFIT = 3.0  # noise may have this many times the extreme values that the fit predicts
_FALSE_ALARMS = 0.01  # about the share of tables of noise in which something seems to stand apart
_MOST_CORRELATED = 500  # features
_CORRELATED = 5.0  # standard errors
_NEARLY_NORMAL = 0.3  # the log of how much longer or shorter than a normal tail one may be
_LEAST_VARIANCE = 0.01  # in any direction, since some columns are exact sums of others
_HALF_UNITS = np.arange(0, 2.6, 0.5)
_STEADY = 0.1  # the log of how much faster a smooth tail may lengthen from step to step


class Noise:
    def __init__(self, numbers: Floats) -> None:
        """`numbers` is [feature, row]."""
        marks = np.array([_marks(values) for values in numbers]).reshape(-1, 2, len(_MARKS))
        self._median = marks[:, :1, 0]
        _, half, one, two = np.abs(marks - marks[:, :, :1]).T[:, :, :, None]  # [side, feature, 1]
        with np.errstate(all="ignore"):
            inner = (one - half) / half
            bend = np.fmin((two - one) / one, _MOST_OUTER_BEND * inner**2)
        is_smooth = inner <= _MOST_INNER_BEND
        self._unit = np.where(is_smooth, one, 2 * half)
        self._bend = np.where(is_smooth, bend, 1).clip(1 + 1e-6)
        self._whitening, self._is_plausible = None, not any(map(_has_gap, numbers))
        if len(numbers) <= _MOST_CORRELATED:
            correlation = _sign_correlation(self._in_units(numbers))
            deviations = np.abs(np.triu(correlation, 1)) * math.sqrt(numbers.shape[1])
            if (deviations > _CORRELATED).any():
                with np.errstate(all="ignore"):
                    self._is_plausible &= bool((abs(np.log(two / one / 2)) < _NEARLY_NORMAL).all())
                with threadpool_limits(1):
                    variances, axes = np.linalg.eigh(np.sin(np.pi / 2 * correlation))
                self._whitening = (axes / np.sqrt(variances.clip(_LEAST_VARIANCE))).T

    def chance(self, numbers: Floats) -> Floats:
        """For each row, about the share of the rows of noise that are as far out.

        It is 0 if even the bulk of the rows is no noise, so that noise explains none of them.
        """
        if not (self._is_plausible and len(numbers)):
            return np.zeros(numbers.shape[1])
        each, together = self._z_scores(numbers)
        in_one = 2 * len(each) * _tail(np.abs(each).max(axis=0))
        return np.asarray(np.minimum(in_one, _tail(together)))

    def accounts_for(self, numbers: Floats, rows: int) -> bool:
        """Whether so many `rows` of noise would have as many values that are so far out."""
        if not self._is_plausible:
            return False
        each, together = self._z_scores(numbers)
        scores = -np.sort(-np.vstack([each, -each, together]), axis=1)
        tail, rank = np.nonzero(scores > _IN_THE_TAIL)
        excess = log_likelihood_ratio(rank + 1.0, rows, _MISFIT * _tail(scores[tail, rank]))
        return bool(excess.max(initial=0) < math.log(len(scores) / _FALSE_ALARMS))

    @np.errstate(all="ignore")
    def _in_units(self, numbers: Floats) -> Floats:
        steps = numbers - self._median
        units: Floats = np.nan_to_num(steps / np.where(steps < 0, *self._unit))
        return units.clip(-1e9, 1e9)

    def _z_scores(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Of each value, and of each row as a whole.

        Beyond the first, each unit of z is `bend` times as long as the one before it.
        """
        units = self._in_units(numbers)
        bend, size = np.where(units < 0, *self._bend), np.abs(units)
        beyond = np.log1p((size - 1).clip(0) * (bend - 1) / bend) / np.log(bend)
        each = np.sign(units) * (np.minimum(size, 1) + beyond)
        squares = (each**2).sum(axis=0)
        if self._whitening is not None:
            with threadpool_limits(1):
                squares = ((self._whitening @ units) ** 2).sum(axis=0)
        # Wilson and Hilferty: the cube root of a chi-squared variable is nearly normal.
        count = max(len(each), 1)
        variance = 2 / (9 * count)
        return each, (np.cbrt(squares / count) - 1 + variance) / math.sqrt(variance)


@np.errstate(all="ignore")
def _has_gap(values: Floats) -> bool:
    """Whether a tail suddenly thins out, as it does on the way to a cluster.

    In noise, each half unit of z is longer than the one before it by a steady factor, or by less.
    """
    lengths = np.log(np.abs(np.diff(_marks(values, _HALF_UNITS).reshape(2, -1))))
    variances = -1 / (np.diff(_tail(_HALF_UNITS)) * np.isfinite(values).sum())
    ahead = np.arange(1, len(variances) - 1)  # how far each later step is from the first two
    expected = lengths[:, 1:2] + ahead * (lengths[:, 1:2] - lengths[:, :1] + _STEADY)
    errors = np.sqrt(variances[2:] + (ahead + 1) ** 2 * variances[1] + ahead**2 * variances[0])
    excess = lengths[:, 2:] - expected
    return bool((np.isfinite(excess) & (excess > 3 * errors)).any())


def _sign_correlation(units: Floats) -> Floats:
    """From the signs alone, which a clump of odd rows hardly moves."""
    signs = np.sign(units)
    signs -= signs.mean(axis=1, keepdims=True)
    signs /= np.sqrt((signs**2).sum(axis=1, keepdims=True)).clip(1e-9)
    with threadpool_limits(1):
        return np.asarray(signs @ signs.T)


def _tail(scores: Floats) -> Floats:
    return np.asarray(np.exp(log_normal_tail(scores)))


def _marks(values: Floats, z_scores: Floats = _MARKS) -> Floats:
    """The quantiles below the median and then those above it. They pass smoothly through ties."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if not len(distinct):
        return np.zeros(2 * len(z_scores))
    shares = _tail(z_scores)
    middles = (counts.cumsum() - counts / 2) / counts.sum()
    return np.asarray(np.interp(np.r_[shares, 1 - shares], middles, distinct))
