"""Values far out in a number's tail."""

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.running import chunks
from sapwood.features.feature import spreads

LONE = 2.0  # times the distance from the median to the edge of the bulk, beyond that edge

_SHOULDER, _TAIL = 0.1, 0.025  # the shares of the rows beyond them
_BLOCK_CELLS = 100_000
_HEAVY = 2.0  # the tail's distance over the shoulder's: 1.5 if normal, 1.9 if exponential


class Tails:
    def __init__(self, numbers: Floats, rare: int) -> None:
        """`numbers` is [feature, row]. So many `rare` rows at each end are outside the bulk."""
        marks = np.array([_marks(values, rare + 1) for values in numbers]).reshape(-1, 9)
        marks = marks.T[:, :, None]
        self._median, self._range, self._bulk = marks[0], marks[1:3], marks[3:5]
        self._shoulders, self._tails = marks[5:7] - self._median, marks[7:] - self._median
        blocks = chunks(len(numbers), _BLOCK_CELLS // numbers.shape[1] + 1)
        self._spread = np.concatenate([[], *(spreads(numbers[part]) for part in blocks)])[:, None]

    def scaled(self, numbers: Floats) -> Floats:
        """For the forest, which works in float32, takes no gaps, and overlooks steps below 1e-7."""
        scaled: Floats = np.clip(numbers, *self._range)
        scaled -= self._median
        scaled /= self._spread
        return np.nan_to_num(scaled, copy=False).T

    def measure(self, numbers: Floats) -> Floats:
        """Each row's loneness and rarity. A few rows at a time keep the working arrays small."""
        measures = np.empty((2, numbers.shape[1]))
        for part in chunks(numbers.shape[1], _BLOCK_CELLS // (len(numbers) + 1) + 1):
            measures[:, part] = self._loneness(numbers[:, part]), self._rarity(numbers[:, part])
        return measures

    @np.errstate(all="ignore")
    def _loneness(self, numbers: Floats) -> Floats:
        """For each row, how far its loneliest value is beyond the bulk."""
        low, high = self._bulk
        beyond = np.maximum(numbers - high, low - numbers)
        reach = np.maximum(high - self._median, self._median - low)
        # Beside a constant bulk, any other value is like a rare category.
        loneness = np.where(reach > 0, beyond / reach, LONE * (beyond > 0))
        return np.asarray(np.nan_to_num(loneness).max(axis=0, initial=0).clip(max=1e6))

    @np.errstate(all="ignore")
    def _rarity(self, numbers: Floats) -> Floats:
        """For each row, the log of how rare its farthest value would be if the tail thinned on.

        The rate is taken nearer the middle, where a few dozen spikes do not change it.
        """
        steps, rarest = numbers - self._median, np.zeros(numbers.shape[1])
        for shoulder, tail in zip(self._shoulders, self._tails, strict=True):
            end, out = tail / shoulder, steps / shoulder  # in distances to the shoulder
            rate = np.where(end > _HEAVY, np.log(out.clip(1)) / np.log(end), (out - 1) / (end - 1))
            rate = np.where(np.isfinite(end) & (end > 1.2), np.nan_to_num(rate, posinf=1e6), 0)
            rarest = np.maximum(rarest, rate.max(axis=0, initial=0))
        return np.asarray(rarest * np.log(_SHOULDER / _TAIL) - np.log(_SHOULDER))


def _marks(values: Floats, outer: int) -> Floats:
    """The median, and then at both ends: the last finite value, bulk, shoulder and tail."""
    ordered = np.sort(values[np.isfinite(values)])
    if not (count := len(ordered)):
        return np.zeros(9)
    depths = 0, min(outer, (count - 1) // 10), int(_SHOULDER * count), int(_TAIL * count)
    return ordered[[count // 2, *(rank for depth in depths for rank in (depth, -1 - depth))]]
