"""The daily or weekly cycle of a number, so that a quiet holiday is not taken for a quiet night."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats

_DAY, _SLOT = 86_400, 1_800  # seconds
_FEWEST_CYCLES, _FEWEST_ROWS = 4, 8  # the rows are for each slot of the cycle
_LAG = 15  # rows, about as far as a stretch is from its baseline
_GAIN = 0.7  # a cycle must leave no more than this share of the movement


class UsualCycle(NamedTuple):
    period: int
    phases: Floats  # in seconds
    levels: Floats  # the median at each

    def at(self, seconds: Floats) -> Floats:
        return np.asarray(np.interp(seconds, self.phases, self.levels, period=self.period))


def find_cycle(seconds: Floats, numbers: Floats) -> UsualCycle | None:
    """From normal rows in order of time."""
    seconds, numbers = seconds[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
    if len(numbers) <= _LAG:
        return None
    best, least = None, _GAIN * _movement(numbers)
    for period in (_DAY, 7 * _DAY):
        if np.ptp(seconds) < _FEWEST_CYCLES * period:
            break
        rows = pl.DataFrame({"phase": seconds % period, "number": numbers})
        slots = rows.group_by(slot=pl.col("phase") // _SLOT).agg(pl.median("phase", "number"))
        cycle = UsualCycle(period, slots["phase"].to_numpy(), slots["number"].to_numpy())
        left = _movement(numbers - cycle.at(seconds))
        if len(numbers) >= _FEWEST_ROWS * slots.height and left < least:
            best, least = cycle, left
    return best


def _movement(numbers: Floats) -> float:
    return float(np.mean(np.abs(numbers[_LAG:] - numbers[:-_LAG])))
