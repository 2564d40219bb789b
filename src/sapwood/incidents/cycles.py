"""The cycle of a number, so that a quiet holiday is not taken for a quiet night."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.calendars import DAY

_SLOTS = 48  # of a day, or of another shortest cycle
_FEWEST_CYCLES, _FEWEST_ROWS = 4, 8  # the rows are for each slot of the cycle
_LAG = 15  # rows, about as far as a stretch is from its baseline
_GAIN = 0.7  # a cycle must leave no more than this share of the movement


class UsualCycle(NamedTuple):
    period: float
    phases: Floats  # in seconds
    levels: Floats  # the median at each

    def at(self, seconds: Floats) -> Floats:
        return np.asarray(np.interp(seconds, self.phases, self.levels, period=self.period))


def find_cycle(seconds: Floats, numbers: Floats, *, tells_hours: bool) -> UsualCycle | None:
    """From normal rows in order of time. A clock of plain numbers does not say what a day is."""
    seconds, numbers = seconds[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
    if len(numbers) <= _LAG:
        return None
    best, least = None, _GAIN * _movement(numbers)
    day = DAY if tells_hours else _shortest_period(seconds, numbers)
    for period in (day, 7 * day):
        if not day or np.ptp(seconds) < _FEWEST_CYCLES * period:
            break
        rows = pl.DataFrame({"phase": seconds % period, "number": numbers})
        slot = pl.col("phase") // (day / _SLOTS)
        slots = rows.group_by(slot=slot).agg(pl.median("phase", "number"))
        cycle = UsualCycle(period, slots["phase"].to_numpy(), slots["number"].to_numpy())
        left = _movement(numbers - cycle.at(seconds))
        if len(numbers) >= _FEWEST_ROWS * slots.height and left < least:
            best, least = cycle, left
    return best


def _shortest_period(seconds: Floats, numbers: Floats) -> float:
    """Find the lag at which the series is most like itself again, or 0."""
    count = len(numbers)
    even = np.interp(np.linspace(seconds[0], seconds[-1], count), seconds, numbers)
    spectrum = np.abs(np.fft.rfft((even - even.mean()) / (np.ptp(even) or 1), 2 * count)) ** 2
    likeness = np.fft.irfft(spectrum)[: count // _FEWEST_CYCLES]
    # Small lags are alike in any smooth series, so look beyond the first that is unlike.
    unlike = int(np.argmax(likeness < 0))
    return float((unlike + likeness[unlike:].argmax()) * np.ptp(seconds) / (count - 1))


def _movement(numbers: Floats) -> float:
    return float(np.mean(np.abs(numbers[_LAG:] - numbers[:-_LAG])))
