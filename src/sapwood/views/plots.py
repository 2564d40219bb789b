"""Pictures of rules: normal rows against anomalies, with the threshold or the box drawn."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools
from sapwood.base.table import Table
from sapwood.expr.condition import Condition
from sapwood.expr.evaluate import all_hold
from sapwood.expr.rule import PlainRule
from sapwood.search.population import Sample
from sapwood.views.axis import Axis, as_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NORMAL, ANOMALY, RULE = "#6f93bd", "#e8590c", "#2f9e62"
_POINTS = 3_000  # of each kind
_BINS = 40


def plot_rule(
    rule: PlainRule, sample: Sample, ax: "Axes | None", row: Table | None = None
) -> "Axes":
    ax = draw_rule(rule, sample, ax or _new_axes(), row)
    ax.set_title(_wrapped(str(rule), 70, 3), fontsize=10, loc="left", pad=24)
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


def draw_rule(rule: PlainRule, sample: Sample, ax: "Axes", row: Table | None = None) -> "Axes":
    """Two of the rule's terms go on the axes. Rows that fail the others are left out."""
    terms = _terms_by_importance(rule, sample)
    context = [condition for conditions in terms[2:] for condition in conditions]
    sample = sample.take(all_hold(context, sample.table)).thinned(_POINTS, np.random.default_rng(0))
    table, odd = sample.table, sample.flags
    if row is not None:
        table, odd = _with_row(table, row, rule), np.r_[odd, True]
    axes = [Axis.of(conditions, table, odd) for conditions in terms[:2]]
    if len(axes) == 2 and axes[0].categories and not axes[1].categories:
        axes.reverse()  # names read better beside a plot than under it
    for axis, which in zip(axes, "xy", strict=False):
        axis.dress(ax, which)  # type: ignore[arg-type]
    (_histogram if len(axes) == 1 else _scatter)(ax, axes, sample)
    if row is not None:
        _mark_row(ax, axes)
    _shade(ax, axes)
    if context:
        ax.set_xlabel(
            f"{ax.get_xlabel()}\n{_wrapped('among rows with ' + str(PlainRule(context)), 64, 2)}"
        )
    return _finished(ax)


def _terms_by_importance(rule: PlainRule, sample: Sample) -> list[list[Condition]]:
    """First the terms without which the rule would match the most further rows."""
    terms: dict[object, list[Condition]] = {}
    for condition in rule.conditions:
        terms.setdefault((condition.term, condition.columns), []).append(condition)

    def matched_without(term: list[Condition]) -> int:
        return int(all_hold([c for c in rule.conditions if c not in term], sample.table).sum())

    return sorted(terms.values(), key=matched_without, reverse=True)


def _with_row(table: Table, row: Table, rule: PlainRule) -> Table:
    def joined(name: str) -> pl.Series:
        parts = [part.cells[name].to_frame("cell") for part in (table, row)]
        return pl.concat(parts, how="vertical_relaxed").to_series().alias("")

    return Table({name: joined(name) for name in rule.columns}, table.columns, table.height + 1)


def _kinds(sample: Sample) -> list[tuple[Bools, str, str]]:
    kinds = [(~sample.flags, NORMAL, "normal rows"), (sample.flags, ANOMALY, "anomalies")]
    return [kind for kind in kinds if kind[0].any()]


def _histogram(ax: "Axes", axes: Sequence[Axis], sample: Sample) -> None:
    (axis,) = axes
    edges, positions = axis.bin_edges(_BINS), axis.positions[: len(sample.flags)]
    for side, (rows, colour, name) in enumerate(_kinds(sample)):
        counts, _ = np.histogram(positions[rows], edges, weights=sample.weights[rows])
        if axis.categories:
            ax.bar(edges[:-1] + 0.3 + 0.4 * side, counts, 0.38, color=colour, label=name)
        else:
            ax.stairs(counts, edges, fill=True, color=colour, alpha=0.75, label=name)
    ax.set_ylim(0.6, 2 * max(ax.get_ylim()[1], 5))
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_minor_formatter("")
    ax.set_ylabel("rows")


def _scatter(ax: "Axes", axes: Sequence[Axis], sample: Sample) -> None:
    random, count = np.random.default_rng(0), len(sample.flags)
    x, y = (axis.positions[:count] + _jitter(axis) * random.uniform(-1, 1, count) for axis in axes)
    for rows, colour, name in _kinds(sample):
        is_odd = colour == ANOMALY
        ax.scatter(
            x[rows],
            y[rows],
            13 if is_odd else 9,
            colour,
            alpha=0.85 if is_odd else 0.45,
            linewidths=0,
            label=name,
        )


def _jitter(axis: Axis) -> float:
    """Spread out rows that would otherwise hide each other."""
    placed = axis.positions[~np.isnan(axis.positions)]
    few_whole = len(placed) and np.ptp(placed) <= _BINS and np.all(placed == np.round(placed))
    return 0.32 if axis.categories or few_whole else 0.0


def _mark_row(ax: "Axes", axes: Sequence[Axis]) -> None:
    x, y = axes[0].positions[-1], axes[1].positions[-1] if len(axes) == 2 else 1.0
    ax.scatter(
        [x],
        [y],
        170,
        ANOMALY,
        marker="*",
        edgecolors="black",
        linewidths=0.6,
        zorder=5,
        label="this row",
    )


def _shade(ax: "Axes", axes: Sequence[Axis]) -> None:
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Rectangle

    for at, axis in enumerate(axes):  # a threshold beyond every row must still be in view
        edges = [edge for edge in (axis.low, axis.high) if np.isfinite(edge)]
        ax.update_datalim([(edge, edge) for edge in edges], updatex=at == 0, updatey=at == 1)
    ax.autoscale_view()
    limits = [ax.get_xlim(), ax.get_ylim()]
    spans = [
        tuple(np.clip([axis.low, axis.high], *limit))
        for axis, limit in zip(axes, limits, strict=False)
    ]
    (left, right), (bottom, top) = [*spans, limits[1]][:2]
    box = Rectangle(
        (left, bottom),
        right - left,
        top - bottom,
        fc=to_rgba(RULE, 0.12),
        ec=RULE,
        lw=1.3,
        zorder=0,
        label="rule",
    )
    ax.add_patch(box)
    ax.set(xlim=limits[0], ylim=limits[1])


def _new_axes(height: float = 4.2) -> "Axes":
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
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=4,
            frameon=False,
            fontsize=8.5,
            borderaxespad=0.1,
        )
    return ax
