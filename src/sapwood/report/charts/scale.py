"""An axis of numbers or times, and its bins as conditions that any population can count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from sapwood.base.arrays import Floats
from sapwood.base.table import Table
from sapwood.rules.condition import Condition, lower, term_text, unit_of
from sapwood.rules.evaluate import evaluate

Conditions = tuple[Condition, ...]

_BINS = 24
_HEAVY_TAIL = 12  # the whole range over that of the crowded part
_FARTHEST = 1e150  # scales overflow beyond this, so such values go to the edge, as infinities do
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (times are drawn on the column's own clock)
_BELOW = {">": "<=", ">=": "<", "<": "<", "<=": "<="}


def values_of(condition: Condition, table: Table) -> pl.Series:
    return evaluate(lower(condition).value, table)


def presence(condition: Condition) -> Condition:
    return replace(condition, op="is present", value=None)


class Stretch(NamedTuple):
    """How places are spaced along an axis: evenly or, beyond some size, by their logarithm."""

    linear_within: float | None = None

    def even(self, places: ArrayLike) -> Floats:
        """Places in units that are equally wide all along the axis."""
        given = np.asarray(places, dtype=float)
        return np.arcsinh(2 * given / self.linear_within) if self.linear_within else given

    def uneven(self, evens: Floats) -> Floats:
        return np.sinh(evens) * self.linear_within / 2 if self.linear_within else evens


@dataclass(frozen=True)
class Scale:
    """For the bounds on one term. A time's place is its days since 1970."""

    bounds: Conditions
    limits: tuple[float, ...]  # the place of each bound
    first: float
    last: float
    whole: bool
    stretch: Stretch

    @classmethod
    def of(cls, bounds: Conditions, tables: Sequence[Table]) -> "Scale":
        values = [values_of(bounds[0], table) for table in tables]
        places = np.concatenate([_places(some) for some in values])
        places, is_time = places[np.abs(places) < _FARTHEST], values[0].dtype.is_temporal()
        whole = not is_time and bool(np.all((places == places.round()) & (abs(places) < 2**50)))
        limits = tuple(_limit(bound, values[0], whole=whole) for bound in bounds)
        first, last = (f(np.r_[f(np.r_[places, limits[0]]), limits]) for f in (np.min, np.max))
        if whole:
            first, last = math.ceil(first) - 0.5, math.floor(last) + 0.5
        last = max(last, first + max(abs(first) * 1e-12, 1e-300 if last > first else 1))
        has_sizes = len(places) and not is_time
        linear = _linear_within(places, first, last, max(limits)) if has_sizes else None
        return cls(bounds, limits, first, last, whole, Stretch(linear))

    @property
    def name(self) -> str:
        bound = self.bounds[0]
        return term_text(bound) + " in seconds" * bool(unit_of(bound))

    @property
    def is_time(self) -> bool:
        return isinstance(self.bounds[0].value, datetime)

    @property
    def spans(self) -> list[tuple[float, float]]:
        """The stretch that the rule takes."""
        ends = list(zip(self.bounds, self.limits, strict=True))
        low = max((at for bound, at in ends if bound.op[0] == ">"), default=-math.inf)
        return [(low, min((at for bound, at in ends if bound.op[0] == "<"), default=math.inf))]

    def place(self, table: Table) -> Floats:
        """NaN for a row without a value."""
        return np.clip(_places(values_of(self.bounds[0], table)), self.first, self.last)

    def cuts(self) -> list[tuple[float, Condition]]:
        """The edges between bins, each with the test for lying below it. Bounds are among them."""
        first, last = self.stretch.even([self.first, self.last])
        step = (last - first) / _BINS
        if self.whole and not self.stretch.linear_within:
            step = np.ceil(step)
        limits = self.stretch.even(self.limits)
        grid = limits[0] + step * np.arange(-_BINS, _BINS + 1)
        crowded = np.abs(grid[:, None] - np.r_[limits, first, last]).min(axis=1) < 0.4 * step
        edges = self.stretch.uneven(grid[(grid > first) & (grid < last) & ~crowded])
        edges = np.unique(np.floor(edges) + 0.5 if self.whole else edges)
        cuts = [
            (edge, replace(self.bounds[0], op="<", value=self._value_at(edge)))
            for edge in edges.tolist()
            if self.first < edge < self.last and edge not in self.limits
        ]
        cuts += zip(self.limits, (replace(b, op=_BELOW[b.op]) for b in self.bounds), strict=True)
        return sorted(cuts, key=lambda cut: (cut[0], cut[1].op))

    def _value_at(self, place: float) -> float | datetime:
        return _EPOCH + timedelta(days=place) if self.is_time else place


def _places(values: pl.Series) -> Floats:
    if values.dtype.is_temporal():
        stamps = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values
        values = stamps.dt.replace_time_zone(None).dt.epoch("us") / 86_400e6
    return values.cast(pl.Float64).to_numpy()


def _limit(bound: Condition, values: pl.Series, *, whole: bool) -> float:
    if isinstance(limit := bound.value, datetime):
        zone = getattr(values.dtype, "time_zone", None)
        local = limit.astimezone(ZoneInfo(zone) if zone else UTC) if limit.tzinfo else limit
        return (local.replace(tzinfo=None) - _EPOCH) / timedelta(days=1)
    if whole and abs(limit) < 2**50:  # `count >= 8` goes between 7 and 8, not through the rows at 8
        return float(math.ceil(limit) - 0.5 if _BELOW[bound.op] == "<" else math.floor(limit) + 0.5)
    return float(min(max(limit, -_FARTHEST), _FARTHEST))


def _linear_within(numbers: Floats, first: float, last: float, limit: float) -> float | None:
    """A log scale, where a long tail would squeeze most rows, or all below the limit, together."""
    low, high = np.quantile(numbers, [0.1, 0.9])
    sizes, extent = np.abs(numbers[numbers != 0]), last - first
    crowded = min(high - low, limit if limit > 0 and limit >= -first else math.inf)
    if not len(sizes) or extent <= _HEAVY_TAIL * crowded or extent < 1 / _FARTHEST:
        return None
    linear = 10 ** np.floor(np.log10(max(np.quantile(sizes, 0.1), extent / _FARTHEST)))
    return float(linear) if extent > 2 * _HEAVY_TAIL * linear else None
