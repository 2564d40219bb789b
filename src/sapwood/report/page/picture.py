"""A drawing laid out for the report, in percent of its plot, so that it fits any width.

The page paints it by itself: Matplotlib would take longer to load than the page takes to make.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.report.charts.axis import Axis
from sapwood.report.charts.drawing import Bar, Box, Drawing

_CLASSES = {"normal rows": "normal", "anomalies": "odd", "false alarms": "wrong"}
_SHORT_NAME = 14  # characters; a longer one leaves a phone no room for the plot beside it
_NAME_ROOM = 0.3  # of a band, for a long name above its marks


def picture_of(drawing: Drawing) -> dict[str, Any]:
    """What `picture.html` takes. Heights count from the top."""
    x, y = drawing.x, drawing.y
    y_ticks = [(round(100 - at, 2), label) for at, label in ticks_in_percent(y)]
    label_width = max((len(label) for _, label in y_ticks), default=0)
    has_long_names = bool(y.names) and label_width > _SHORT_NAME
    if has_long_names:
        drawing = _below_their_names(drawing)

    def rectangle(box: Box) -> dict[str, float]:
        (left, right), (top, bottom) = _percent(x, box[:2]), np.sort(100 - _percent(y, box[2:]))
        sides = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        return {name: round(float(size), 2) for name, size in sides.items()}

    def places(dots: Floats) -> list[list[float]]:
        percents = np.column_stack([_percent(x, dots[:, 0]), 100 - _percent(y, dots[:, 1])])
        return list(percents.round(1).tolist())

    return {
        "height": drawing.height,
        "x": {"title": x.title, "ticks": ticks_in_percent(x)},
        "y": {"title": y.title, "ticks": y_ticks},
        "label_width": label_width,
        "has_long_names": has_long_names,
        "names_in_full": y.cut_names,
        "key": {kind: _CLASSES[kind] for kind in (*drawing.bars, *drawing.dots)},
        "shaded": list(map(rectangle, drawing.shaded)),
        "bars": [(k, rectangle(b.box), b.rows) for k, bars in drawing.bars.items() for b in bars],
        "counts_shown": bool(y.names),
        "dots": {_CLASSES[kind]: places(dots) for kind, dots in drawing.dots.items()},
    }


def _below_their_names(drawing: Drawing) -> Drawing:
    """Squeeze each category's marks into the lower part of its band, which is one unit high."""

    def lowered(places: Floats) -> Floats:
        band_ends = places.round() + 0.5
        return band_ends - (1 - _NAME_ROOM) * (band_ends - places)

    bars = {
        kind: [Bar(Box(*box[:2], *lowered(np.array(box[2:]))), rows) for box, rows in each]
        for kind, each in drawing.bars.items()
    }
    dots = {kind: np.c_[at[:, 0], lowered(at[:, 1])] for kind, at in drawing.dots.items()}
    return replace(drawing, bars=bars, dots=dots)


def _percent(axis: Axis, places: Any) -> Floats:
    return 100 * axis.shares(places)


def ticks_in_percent(axis: Axis) -> list[tuple[float, str]]:
    ticks = axis.ticks(axis.start, axis.end)
    return list(zip(_percent(axis, list(ticks)).round(2).tolist(), ticks.values(), strict=True))
