"""Whether a share has drifted: by enough to matter, and by more than chance or bursts explain."""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.stats.evidence import Share, burst_size, chance_of_gap, deviance

FALSE_ALARMS = 0.01  # the chance of any drift on unchanged data, shared among the tests
_FACTOR = 1.5
_LOSS = 0.1


class MinuteCounts(NamedTuple):
    """So many among so many, minute by minute. The last entry is for rows that have no time."""

    part: Floats
    whole: Floats

    def since(self, start: int) -> Share:
        """A start of 0 is the whole file, so it alone keeps the rows without a time."""
        stretch = slice(start, -1 if start else None)
        return Share(float(self.part[stretch].sum()), float(self.whole[stretch].sum()))


class DriftTest(NamedTuple):
    """A share as it was, against the same share in new data."""

    then: Share
    counts: MinuteCounts
    is_rate: bool  # a rate drifts either way; precision and recall only by falling
    burst: float | None = None  # the size of its bursts then, if that is known
    # The rows of one alert are one piece of evidence. Their typical number, then and now:
    alert_rows: tuple[float, float] = (1, 1)

    def matters(self, now: Share) -> bool:
        low, high = sorted([self.then.value, now.value])
        if self.is_rate:
            return high >= _FACTOR * low
        return now.value < (1 - _LOSS) * self.then.value

    def is_large(self) -> bool:
        """Whether the change over the whole file would matter, if it were more than chance."""
        now = self.counts.since(0)
        return now.whole > 0 and self.matters(now)

    def chance(self, start: int) -> float:
        """Each side's evidence is counted in bursts, not in rows."""
        then, now = self.then, self.counts.since(start)
        sizes = (self._burst_size(slice(start)), self._burst_size(slice(start, -1)))
        size = max(*sizes, self.burst or 1, self.alert_rows[1])
        # A smaller file has less room for bursts.
        earlier = self.burst or max(1, size * min(1, then.whole / max(now.whole, 1)))
        return chance_of_gap(then.in_bursts(max(earlier, self.alert_rows[0])), now.in_bursts(size))

    def _burst_size(self, stretch: slice) -> float:
        part, whole, share = self.counts.part[stretch], self.counts.whole[stretch], self.then.value
        if self.is_rate:
            return burst_size(part, whole, share)
        return burst_size(whole - part, whole, 1 - share)  # it is the failures that come in bursts


class Drift(NamedTuple):
    then: Share
    now: Share
    start: int  # the place in the counts from which it holds
    lasting: bool  # or else bursts can explain it


def find_change(trial: DriftTest, starts: list[int], tests: int) -> Drift | None:
    """Try the counts from each start to the end. Of those that drift, take the sharpest break."""
    whole, changes = trial.counts.since(0), []
    for start in starts:
        now = trial.counts.since(start)
        level = FALSE_ALARMS / 2 / tests / (len(starts) if start else 1)
        if trial.matters(now) and chance_of_gap(trial.then, now) < level:
            lasting = trial.chance(start) < level
            if lasting or not start:  # some period or other nearly always has a burst
                changes.append(Drift(trial.then, now, start, lasting))

    def sharpness(change: Drift) -> tuple[bool, float]:
        before = np.add(trial.then, whole) - change.now
        return change.lasting, deviance(Share(*before), change.now)

    return max(changes, key=sharpness, default=None)
