"""Rules in Matplotlib."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.engines.population import Population
from sapwood.report.charts.axis import Axis, as_label
from sapwood.report.charts.captions import small_print
from sapwood.report.charts.chart import charts_of
from sapwood.report.charts.drawing import Drawing, Kind, drawing_of
from sapwood.rules.rule import PlainRule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each has a contrast of 3 or more with a white page and with a dark one.
NORMAL, ANOMALY, FALSE_ALARM, RULE = "#4f8fd6", "#e8590c", "#c04bd6", "#2f9e62"
_DOTS: dict[Kind, dict[str, Any]] = {
    "normal rows": {"s": 7, "c": NORMAL, "linewidths": 0},
    "anomalies": {"s": 10, "c": ANOMALY, "marker": "s", "linewidths": 0},
    "false alarms": {"s": 18, "facecolors": "none", "edgecolors": FALSE_ALARM},
    "this row": {"s": 150, "c": "gold", "marker": "*", "edgecolors": "black", "clip_on": False},
}


def plot_rule(
    rule: PlainRule,
    population: Population,
    guard: Guard,
    ax: "Axes | None",
    row: Table | None = None,
) -> "Axes":
    (chart,) = charts_of([rule], population, guard, row)
    drawing = drawing_of(chart)
    ax = _paint(drawing, ax or _new_axes(2 + drawing.height / 80))
    ax.set_title(_wrapped(str(rule), 56, 3), fontsize=10, loc="left", pad=24)
    among = f"Among the rows with {PlainRule(chart.context)}." if chart.context else ""
    lines = (_wrapped(text, 60, 3) for text in (among, small_print(chart)) if text)
    ax.set_xlabel("\n".join([ax.get_xlabel(), *lines]))
    return ax


def plot_rule_set(rules: Sequence[PlainRule], ax: "Axes | None") -> "Axes":
    ax = ax or _new_axes(height=1.2 + 0.55 * len(rules[:30]))
    stats = [rule.stats for rule in rules[:30] if rule.stats]
    odd, normal = [s.anomalies for s in stats], [s.matched - s.anomalies for s in stats]
    places = np.arange(len(stats))
    ax.barh(places, odd, 0.6, color=ANOMALY, label="anomalies")
    ax.barh(places, normal, 0.6, left=odd, color=NORMAL, label="normal rows")
    ax.set_yticks(places, [_wrapped(str(rule), 44, 2) for rule in rules[:30]], fontsize=8)
    ax.invert_yaxis()
    ax.set_xlabel(
        "rows matched" + (f" (the first 30 of {len(rules):,} rules)" if len(rules) > 30 else "")
    )
    return _finished(ax, legend=bool(stats))


def _paint(drawing: Drawing, ax: "Axes") -> "Axes":
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Rectangle

    ax.set_autoscale_on(False)
    for at, (left, right, bottom, top) in enumerate(drawing.shaded):
        box = Rectangle((left, bottom), right - left, top - bottom, label="_" * at + "rule")
        box.set(facecolor=to_rgba(RULE, 0.13), edgecolor=RULE, linewidth=1.2, zorder=0)
        ax.add_patch(box)
    for kind, bars in drawing.bars.items():
        left, right, bottom, top = np.array([bar.box for bar in bars]).T
        colour = NORMAL if kind == "normal rows" else ANOMALY
        ax.bar(left, top - bottom, right - left, bottom, align="edge", color=colour, label=kind)
        if drawing.y.names:
            for bar in bars:
                end = (bar.box.right, (bar.box.bottom + bar.box.top) / 2)
                ax.annotate(f" {bar.rows:,}", end, va="center", fontsize=8)
    for kind, dots in drawing.dots.items():
        ax.scatter(dots[:, 0], dots[:, 1], label=kind, **_DOTS[kind])
    _dress(ax, "x", drawing.x)
    _dress(ax, "y", drawing.y)
    return _finished(ax)


def _dress(ax: "Axes", which: Literal["x", "y"], axis: Axis) -> None:
    from matplotlib.ticker import FixedFormatter, FixedLocator

    side = ax.xaxis if which == "x" else ax.yaxis
    if linear := axis.stretch.linear_within:
        getattr(ax, f"set_{which}scale")("symlog", linthresh=linear, linscale=0.5)

    def put_ticks(_: object) -> None:
        ticks = axis.ticks(*side.get_view_interval())
        side.set_major_locator(FixedLocator(list(ticks)))
        side.set_major_formatter(FixedFormatter(list(map(as_label, ticks.values()))))

    ax.callbacks.connect(f"{which}lim_changed", put_ticks)  # so that they follow a zoom
    ax.set(**{f"{which}lim": (axis.start, axis.end), f"{which}label": as_label(axis.title, 64)})
    side.minorticks_off()


def _new_axes(height: float) -> "Axes":
    from matplotlib import pyplot as plt

    return plt.figure(figsize=(6.8, height), layout="constrained").add_subplot()


def _wrapped(text: str, width: int, lines: int) -> str:
    return "\n".join(
        as_label(line, width)
        for line in textwrap.wrap(text, width, max_lines=lines, placeholder=" …")
    )


def _finished(ax: "Axes", *, legend: bool = True) -> "Axes":
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        ax.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=5,
            frameon=False,
            fontsize=8.5,
            borderaxespad=0.1,
            columnspacing=1,
            handlelength=1.2,
            handletextpad=0.5,
        )
    return ax
