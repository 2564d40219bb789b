"""A picture of the columns that matter most."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sapwood.base.words import counted, percent
from sapwood.report.charts.axis import as_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BARS = 10
_COLUMN, _REST = "#e8590c", "#9aa3ad"


def plot_importance(shares: Mapping[str, float], title: str, ax: "Axes | None") -> "Axes":
    shares = {name: share for name, share in shares.items() if share}
    if ax is None:
        from matplotlib import pyplot as plt

        height = 1.3 + 0.3 * min(len(shares), _BARS + 1)
        ax = plt.figure(figsize=(6.8, height), layout="constrained").add_subplot()
    ax.set_title(title, fontsize=10, loc="left")
    return draw_importance(shares, ax)


def draw_importance(shares: Mapping[str, float], ax: "Axes") -> "Axes":
    """The shares come largest first. The small ones are summed in a last bar."""
    names, widths = [as_label(name, 32) for name in shares], list(shares.values())
    colours = [_COLUMN] * len(names)
    if len(names) > _BARS + 1:
        names[_BARS:] = [counted(len(names) - _BARS, "other column")]
        widths[_BARS:], colours[_BARS:] = [sum(widths[_BARS:])], [_REST]
    bars = ax.barh(range(len(names)), widths, 0.62, color=colours)
    ax.bar_label(bars, [percent(round(width, 6)) for width in widths], padding=3, fontsize=8.5)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="share of the importance", xticks=[], ylim=(len(names) - 0.5, -0.5))
    ax.margins(x=0.12)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return ax
