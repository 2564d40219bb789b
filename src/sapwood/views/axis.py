"""Where one term's values go on a plot's axis, and which stretch of it a rule takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.base.table import Table
from sapwood.base.words import exact, printable, shorten
from sapwood.expr.condition import Condition, lower
from sapwood.expr.evaluate import all_hold, evaluate
from sapwood.expr.terms import TERMS
from sapwood.expr.tests import Bound, value_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_EACH_SIDE = 6  # categories within the rule, and outside it
_HEAVY_TAIL = 20  # the whole range over that of the middle four fifths
_FARTHEST = 1e150  # scales overflow beyond this, so such values go to the edge, as infinities do


def as_label(text: str, most: int = 60) -> str:
    """Matplotlib would read $x$ as mathematics."""
    return shorten(printable(text), most).replace("$", r"\$")


@dataclass
class Axis:
    name: str
    positions: Floats  # one for each row; NaN for a row that has no place
    low: float  # the stretch that the rule takes
    high: float
    categories: list[str] = field(default_factory=list)
    linear_within: float | None = None  # set where the scale is logarithmic beyond this
    is_time: bool = False

    @classmethod
    def of(cls, conditions: Sequence[Condition], table: Table, odd: Bools) -> "Axis":
        """`conditions` are those of one term."""
        first = conditions[0]
        name, values = TERMS[first.term].text(first.columns), evaluate(lower(first).value, table)
        if any(condition.op not in Bound.ops for condition in conditions):
            return _category_axis(name, first, values, all_hold(conditions, table), odd)
        low = max(
            (_place(c.value) - _half(c) for c in conditions if c.op[0] == ">"), default=-np.inf
        )
        high = min(
            (_place(c.value) + _half(c) for c in conditions if c.op[0] == "<"), default=np.inf
        )
        if values.dtype.is_temporal():
            days = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values
            return cls(name, days.to_physical().to_numpy() / 86_400e6, low, high, is_time=True)
        numbers = values.cast(pl.Float64).to_numpy()
        finite = np.r_[
            numbers[np.abs(numbers) < _FARTHEST],
            [edge for edge in (low, high) if np.isfinite(edge)],
        ]
        return cls(
            name,
            np.clip(numbers, finite.min(), finite.max()),
            low,
            high,
            linear_within=_linear_within(finite),
        )

    def dress(self, ax: "Axes", which: Literal["x", "y"]) -> None:
        from matplotlib.ticker import FuncFormatter

        axis, unplaced = getattr(ax, f"{which}axis"), int(np.isnan(self.positions).sum())
        axis.set_label_text(as_label(self.name, 44) + (" (gaps not shown)" if unplaced else ""))
        if self.categories:
            slanted = which == "x" and sum(map(len, self.categories)) > 36
            turn = {"rotation": 35, "ha": "right"} if slanted else {}
            axis.set_ticks(
                range(len(self.categories)),
                [as_label(text, 18) for text in self.categories],
                **turn,
            )
        elif self.is_time:
            from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

            axis.set_major_locator(locator := AutoDateLocator(maxticks=7))
            axis.set_major_formatter(ConciseDateFormatter(locator))
        elif self.linear_within:
            getattr(ax, f"set_{which}scale")("symlog", linthresh=self.linear_within, linscale=0.6)
            axis.get_major_locator().set_params(numticks=7)
            axis.set_major_formatter(FuncFormatter(lambda value, _: _short_number(value)))

    def bin_edges(self, count: int) -> Floats:
        placed = self.positions[~np.isnan(self.positions)]
        low, high = (placed.min(), placed.max()) if len(placed) else (0.0, 1.0)
        if self.categories:
            return np.arange(-0.5, len(self.categories), dtype=float)
        if self.linear_within:
            first, last = np.arcsinh(np.array([low, high]) / self.linear_within)
            edges: Floats = np.sinh(np.linspace(first, last, count + 1)) * self.linear_within
            edges[[0, -1]] = low, high
            return edges
        if high - low <= count and high + 0.5 > high and np.all(placed == np.round(placed)):
            return np.arange(low, high + 2) - 0.5
        return np.linspace(low, high if high > low else low + max(abs(low), 1) / 10, count + 1)


def _place(limit: float | datetime) -> float:
    if not isinstance(limit, datetime):
        return float(min(max(limit, -_FARTHEST), _FARTHEST))
    return (limit.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds() / 86_400  # noqa: DTZ001


def _half(condition: Condition) -> float:
    """Draw `count >= 8` between 7 and 8, not through the rows at 8."""
    return 0.5 if isinstance(condition.value, int) and "=" in condition.op else 0.0


def _linear_within(numbers: Floats) -> float | None:
    low, high = np.quantile(numbers, [0.1, 0.9])
    sizes = np.abs(numbers[numbers != 0])
    if not len(sizes) or np.ptp(numbers) <= _HEAVY_TAIL * (high - low):
        return None
    linear = 10 ** np.floor(np.log10(max(np.quantile(sizes, 0.1), sizes.max() / _FARTHEST)))
    return float(linear) if sizes.max() > 50 * linear else None


def _short_number(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _category_axis(
    name: str, condition: Condition, values: pl.Series, within: Bools, odd: Bools
) -> Axis:
    """The rule's categories come first, then the commonest others. The rest share one place."""
    if condition.op.startswith("is "):
        labels = np.where(values.is_null().to_numpy(), "missing", "present")
    else:
        labels = np.array(
            [
                "(missing)" if v is None else value_text(TERMS[condition.term], _whole(v))
                for v in values
            ]
        )
    positions, names, taken = np.zeros(len(labels)), list[str](), 0
    for side in (within, ~within):
        distinct, where = np.unique(labels[side], return_inverse=True)
        order = (
            np.lexsort([-np.bincount(where), -np.bincount(where, odd[side] & within[side])])
            if len(where)
            else where
        )
        shown = len(order) if len(order) <= _SHOWN_EACH_SIDE else _SHOWN_EACH_SIDE - 1
        positions[side] = len(names) + np.minimum(np.argsort(order), shown)[where]
        names += distinct[order[:shown]].tolist() + [f"{len(order) - shown:,} more"] * (
            shown < len(order)
        )
        taken = taken if side is not within else len(names)
    return Axis(name, positions, -0.5, taken - 0.5, names)


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and exact(value).isdecimal() else value
