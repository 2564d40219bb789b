"""A chart as axes and marks, for Matplotlib or the report to paint. Places are in data units."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.report.charts.axis import Axis
from sapwood.report.charts.categories import Categories
from sapwood.report.charts.chart import Bars, Chart, Dimension, Histogram, Scatter

Kind = Literal["normal rows", "anomalies", "false alarms", "this row"]

_COUNTED: tuple[Kind, Kind] = ("normal rows", "anomalies")
_HEIGHT, _BAND = 210, 37  # in pixels: of a plot, and of one category
_FEW_STEPS = 60  # along an axis; with no more than these, each value keeps to its own column


class Box(NamedTuple):
    left: float
    right: float
    bottom: float
    top: float


class Bar(NamedTuple):
    box: Box
    rows: int


@dataclass(frozen=True)
class Drawing:
    x: Axis
    y: Axis
    bars: dict[Kind, list[Bar]] = field(default_factory=dict)
    dots: dict[Kind, Floats] = field(default_factory=dict)  # [dot, x and y]
    shaded: list[Box] = field(default_factory=list)  # what the rule takes

    @property
    def height(self) -> int:
        """In pixels."""
        bands = _BAND * len(self.y.names or ())
        return bands if bands and self.bars else max(bands, _HEIGHT)


def drawing_of(chart: Chart) -> Drawing:
    spans = [dimension.spans for dimension in chart.dimensions]
    everywhere, row = [(-np.inf, np.inf)], chart.row
    match chart:
        case Histogram():
            drawing, spans = _histogram(chart), [*spans, everywhere]
            row = None if row is None else np.r_[row, drawing.y.place_at(0.5)]
        case Bars():
            drawing, spans = _bars(chart), [everywhere, *spans]
            row = None if row is None else np.r_[drawing.x.place_at(0.96), row]
        case Scatter():
            drawing = _scatter(chart)
    shaded = [Box(*drawing.x.clipped(x), *drawing.y.clipped(y)) for x, y in product(*spans)]
    marked: dict[Kind, Floats] = {} if row is None else {"this row": row[None]}
    return replace(drawing, shaded=shaded, dots=drawing.dots | marked)


def _histogram(chart: Histogram) -> Drawing:
    """The two kinds stand side by side, so that neither hides the other."""
    (scale,) = chart.dimensions
    edges = scale.stretch.even(chart.edges).copy()
    # A bound at the very end of the data leaves a bin with no width, which may hold rows.
    least = np.ptp(edges) / 30
    edges[[0, -1]] = min(edges[0], edges[1] - least), max(edges[-1], edges[-2] + least)
    marks = [scale.stretch.uneven(edges[:-1] + at * np.diff(edges)) for at in (0.06, 0.5, 0.94)]
    bars = _filled(
        chart.counts, lambda at, side, rows: Box(marks[side][at], marks[side + 1][at], 0, rows)
    )
    return Drawing(Axis.of(scale), Axis.counting(chart.counts, room=0.05), bars)


def _bars(chart: Bars) -> Drawing:
    def box(at: int, side: int, rows: int) -> Box:
        middle = at + (0.4 * side - 0.2) * chart.counts[at].all()
        return Box(0, rows, middle - 0.19, middle + 0.19)

    counting = Axis.counting(chart.counts, room=0.4)
    return Drawing(counting, Axis.of(chart.dimensions[0]), _filled(chart.counts, box))


def _filled(counts: Ints, box: Callable[[int, int, int], Box]) -> dict[Kind, list[Bar]]:
    return {
        kind: [Bar(box(at, side, rows), rows) for at, rows in enumerate(each) if rows]
        for side, (kind, each) in enumerate(zip(_COUNTED, counts.T.tolist(), strict=True))
        if any(each)
    }


def _scatter(chart: Scatter) -> Drawing:
    kinds: dict[Kind, Floats] = {
        "normal rows": chart.normal,
        "anomalies": chart.anomalies,
        "false alarms": chart.false_alarms,
    }
    places, random = np.concatenate(list(kinds.values())), np.random.default_rng(0)
    spread = [_spread(one, places[:, at], random) for at, one in enumerate(chart.dimensions)]
    split = np.split(np.column_stack(spread), np.cumsum(list(map(len, kinds.values())))[:-1])
    x, y = map(Axis.of, chart.dimensions)
    return Drawing(x, y, dots={k: dots for k, dots in zip(kinds, split, strict=True) if len(dots)})


def _spread(dimension: Dimension, places: Floats, random: np.random.Generator) -> Floats:
    """Move equal values apart, but never across a threshold."""
    offsets = random.uniform(-1, 1, len(places))
    if isinstance(dimension, Categories):
        return places + 0.36 * offsets
    stretch = dimension.stretch
    evens = stretch.even(places)
    distinct, which, ties = np.unique(evens, return_inverse=True, return_counts=True)
    first, last = stretch.even([dimension.first, dimension.last])
    step, extent = np.diff(distinct).min(initial=(last - first) / 2), last - first
    by_ties = extent * np.minimum(0.003 * np.sqrt(ties), 0.03)
    room = np.where(step > extent / _FEW_STEPS, 0.38 * step, by_ties)
    to_limits = np.abs(distinct[:, None] - stretch.even(dimension.limits))
    to_limit = np.where(to_limits > 0, to_limits, np.inf).min(axis=1)
    to_edge = np.minimum(distinct - first, last - distinct) + 0.03 * extent
    # A value on a threshold goes to the side that it belongs to.
    side = (to_limits == 0) @ [1 if b.op in (">=", "<") else -1 for b in dimension.bounds]
    offsets = np.where(side[which], np.sign(side[which]) * np.abs(offsets), offsets)
    room = np.minimum.reduce([room, 0.8 * to_limit, to_edge]) * ((ties > 1) | (side != 0))
    return np.where(room[which] > 0, stretch.uneven(evens + offsets * room[which]), places)
