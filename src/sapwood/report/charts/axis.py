"""A drawing's axis: its title, its ends and its labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
from numpy.typing import ArrayLike

from sapwood.base.arrays import Floats, Ints
from sapwood.base.words import printable, shorten
from sapwood.report.charts.categories import Categories
from sapwood.report.charts.chart import Dimension
from sapwood.report.charts.scale import Stretch
from sapwood.report.charts.ticks import Ticks, date_at, linear_ticks, log_ticks, time_ticks
from sapwood.rules.terms import WEEKDAYS

_MARGIN = 0.04
_NAME_WIDTH = 36
_LEAD = 6  # characters kept before the first in which two labels differ
_UNEVEN = 30  # the largest count over the smallest, beyond which small bars need a log scale


@dataclass(frozen=True)
class Axis:
    name: str
    start: float
    end: float
    stretch: Stretch = field(default_factory=Stretch)
    whole: bool = False
    is_time: bool = False
    names: Ticks | None = None  # in place of numbers
    cut_names: tuple[str, ...] = ()  # in full, those that are too long for their labels

    @classmethod
    def of(cls, dimension: Dimension) -> "Axis":
        if isinstance(dimension, Categories):
            names = [printable(one.label) for one in dimension.each]
            labels: Ticks = dict(enumerate(told_apart(names, _NAME_WIDTH)))
            cut = tuple(name for name in names if len(name) > _NAME_WIDTH)
            return cls(dimension.name, len(names) - 0.5, -0.5, names=labels, cut_names=cut)
        stretch, is_weekday = dimension.stretch, dimension.bounds[0].term == "weekday"
        ends = stretch.even([dimension.first, dimension.last])
        start, end = stretch.uneven(ends + np.ptp(ends) * np.array([-_MARGIN, _MARGIN])).tolist()
        days = {float(day): name for day, name in WEEKDAYS.items()} if is_weekday else None
        return cls(dimension.name, start, end, stretch, dimension.whole, dimension.is_time, days)

    @classmethod
    def counting(cls, counts: Ints, room: float) -> "Axis":
        """`room` is the share of the longest bar that stays free beyond it."""
        most = max(int(counts.max()), 2)
        stretch = Stretch(1 if most > _UNEVEN * counts[counts > 0].min(initial=most) else None)
        end = float(stretch.uneven(stretch.even(most) * (1 + room)))
        return cls("rows", 0, end, stretch, whole=True)

    @property
    def title(self) -> str:
        name = shorten(printable(self.name), 44)
        if self.is_time and self.end - self.start < 366:  # its labels may lack the year, or the day
            return f"{name} (from {date_at(self.start)})"
        return f"{name} (log scale)" if self.stretch.linear_within else name

    def ticks(self, start: float, end: float) -> Ticks:
        """For the part of the axis that is in view."""
        low, high = sorted((start, end))
        if self.names:
            return {at: name for at, name in self.names.items() if low <= at <= high}
        if self.is_time:
            return time_ticks(low, high)
        if self.stretch.linear_within:
            on_decades = log_ticks(low, high, self.stretch.linear_within)
            if len(on_decades) > 1:
                return on_decades
        return linear_ticks(low, high, whole=self.whole)

    def clipped(self, places: ArrayLike) -> Floats:
        low, high = sorted((self.start, self.end))
        return np.asarray(places, dtype=float).clip(low, high)

    def shares(self, places: ArrayLike) -> Floats:
        """From 0 at the start to 1 at the end."""
        start, end = self.stretch.even([self.start, self.end]).tolist()
        return np.asarray((self.stretch.even(places) - start) / (end - start))

    def place_at(self, share: float) -> float:
        start, end = self.stretch.even([self.start, self.end])
        return float(self.stretch.uneven(start + share * (end - start)))


def as_label(text: str, most: int = 60) -> str:
    """Matplotlib would read $x$ as mathematics."""
    return shorten(printable(text), most).replace("$", r"\$")


def told_apart(texts: Sequence[str], most: int) -> list[str]:
    """Long texts lose their middle or, where they would then look alike, what they share.

    >>> told_apart(["/var/lib/app/alpha/cache/index", "/var/lib/app/omega/cache/index"], 16)
    ['…b/app/alpha/ca…', '…b/app/omega/ca…']
    """
    head = most // 3
    cut = [t if len(t) <= most else f"{t[:head]}…{t[head + 1 - most :]}" for t in texts]

    def from_difference(text: str) -> str:
        shared = max((_shared(text, other) for other in texts if other != text), default=0)
        return shorten("…" * (shared > _LEAD) + text[max(shared - _LEAD, 0) :], most)

    return [c if cut.count(c) == 1 else from_difference(t) for t, c in zip(texts, cut, strict=True)]


def _shared(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))
