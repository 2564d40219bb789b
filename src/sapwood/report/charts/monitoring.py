"""Each rule period by period, beside what it did when it was found."""

import textwrap
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.calendars import is_placeholder
from sapwood.base.errors import InputError
from sapwood.base.words import option
from sapwood.monitor.monitoring import Measure, Periods, ThenAndNow
from sapwood.report.charts.axis import as_label
from sapwood.report.words.monitoring import rate
from sapwood.summary.alerting import ALL, ANY

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NOW, _THEN, _DRIFT = "#3d6aa3", "#6b7280", "#e8590c"
_MOST_RULES = 12
_MOST_MARKERS = 60


def _date_formats(start: datetime) -> dict[str, Any]:
    """A log that has no year is shown with none."""
    if not is_placeholder(start):
        return {}
    return {"show_offset": False, "zero_formats": ["", "%b", "%b", "%b %d", "%H:%M", "%H:%M"]}


def draw_comparison(comparison: ThenAndNow, figure: "Figure") -> "Axes":
    """A row of panels for each rule, and one for the set. Drifted rules are never left out."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

    periods, rules = require_periods(comparison), comparison.saved.rules
    by_interest = sorted(range(len(rules)), key=lambda at: comparison.verdict(at) != "drift")
    shown = [*sorted(by_interest[:_MOST_RULES]), ANY]
    columns = 1 + comparison.labelled
    figure.set_size_inches(3 + 3.6 * columns, 0.7 + 1.5 * len(shown))
    grid = figure.subplots(len(shown), columns, sharex=True, squeeze=False)
    for at, (left, *right) in zip(shown, grid, strict=True):
        _draw_panel(left, comparison, at, "support")
        for ax in right:
            _draw_panel(ax, comparison, at, "recall" if at == ANY else "precision")
        title = "Any rule" if at == ANY else f"{at + 1}  {rules[at]}"
        lines = textwrap.wrap(title, 58, max_lines=2, placeholder=" …")
        left.set_title("\n".join(map(as_label, lines)), loc="left", fontsize=9)
    figure.align_ylabels()
    first: Axes = grid[0, 0]
    first.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
    first.xaxis.set_major_formatter(
        ConciseDateFormatter(locator, **_date_formats(periods.starts[0]))
    )
    if len(periods.starts) == 1:
        first.set_xlim(date2num(periods.starts[0]) + np.array([-2, 2]))
    keys = {line.get_label(): line for ax in grid.flat for line in ax.get_lines()}
    title = f"The first {_MOST_RULES} of {len(rules):,} rules, drifted ones first"
    figure.legend(
        handles=list(keys.values()),
        title=title if len(rules) > _MOST_RULES else None,
        loc="outside upper right",
        ncols=3,
        frameon=False,
        fontsize=8.5,
    )
    return first


def require_periods(comparison: ThenAndNow) -> Periods:
    if comparison.periods is None:
        raise InputError(f"A plot needs periods. Give {option('every', '1d')}, or another.")
    return comparison.periods


def _draw_panel(ax: "Axes", comparison: ThenAndNow, at: int, measure: Measure) -> None:
    periods = require_periods(comparison)
    starts, shares = np.array(periods.starts, "M8[m]"), _shares(periods.counts, at, measure)
    size = 3.5 if len(starts) <= _MOST_MARKERS else 1.2
    ax.plot(starts, shares, "o-", color=_NOW, lw=1.2, ms=size, label="now")
    for finding in comparison.findings:
        if (finding.rule, finding.measure) == (at, measure) and finding.change.lasting:
            late = starts >= np.datetime64(finding.since or periods.starts[0])
            ax.plot(starts[late], shares[late], "D-", color=_DRIFT, lw=1.6, ms=size, label="drift")
    if (then := _then(comparison, at, measure)) is not None:
        ax.axhline(then, color=_THEN, lw=1, ls="--", zorder=1, label="then")
    top = max(np.nanmax(shares, initial=0), then or 0) if measure == "support" else 1
    ax.set_ylim(np.array([-0.06, 1.1]) * (top or 0.01))
    ax.yaxis.set_major_formatter(lambda share, _: rate(max(share, 0)))
    ax.locator_params(axis="y", nbins=3)
    ax.set_ylabel("fires on" if measure == "support" else measure, fontsize=8.5)
    ax.tick_params(labelsize=8)
    ax.xaxis.get_offset_text().set_fontsize(8)
    ax.spines[["top", "right"]].set_visible(False)


def _shares(counts: Ints, at: int, measure: Measure) -> np.ndarray:
    rows, odd = counts.sum(axis=2), counts[:, :, 1]
    part, whole = {
        "support": (rows[:, at], rows[:, ALL]),
        "precision": (odd[:, at], rows[:, at]),
        "recall": (odd[:, at], odd[:, ALL]),
    }[measure]
    return np.asarray(part / np.where(whole, whole, np.nan))


def _then(comparison: ThenAndNow, at: int, measure: Measure) -> float | None:
    if at == ANY:
        held_out = comparison.saved.held_out
        return held_out.recall if held_out and measure == "recall" else None
    return getattr(comparison.saved.rules[at].stats, measure, None)
