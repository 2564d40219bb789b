"""What `RuleSet.monitor` gives."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import polars as pl

from sapwood.base.notes import worded
from sapwood.base.output import plain
from sapwood.base.words import printable
from sapwood.monitor.monitoring import ThenAndNow
from sapwood.report.charts.monitoring import draw_comparison, require_periods
from sapwood.report.records.monitoring import comparison_frame, describe_comparison
from sapwood.report.terminal.monitoring import comparison_parts
from sapwood.report.terminal.tables import as_text
from sapwood.report.words.monitoring import all_notes
from sapwood.rules.rule_set import PlainRuleSet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rules = TypeVar("Rules")  # RuleSet, which imports this module


class Monitoring(Generic[Rules]):
    """Each rule as it was when it was found, and as it is in new data."""

    def __init__(self, comparison: ThenAndNow, public: Callable[[PlainRuleSet], Rules]) -> None:
        self._comparison, self._public = comparison, public

    @property
    def drifted(self) -> bool:
        """Whether a rule, or what the rules cover, has changed materially and beyond chance."""
        return self._comparison.drifted

    @property
    def uncovered(self) -> int | None:
        """How many anomalies no rule matches; `None` without labels."""
        return self._comparison.uncovered

    @property
    def suggested(self) -> Rules:
        """Rules for the uncovered anomalies, searched for on first use."""
        return self._public(self._comparison.suggested)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed in reading the data, and what has changed in its columns."""
        return worded(self._comparison.notes)

    def to_dict(self) -> dict[str, Any]:
        """What `sapwood monitor --json` prints."""
        return dict(plain(describe_comparison(self._comparison)))

    def to_frame(self) -> pl.DataFrame:
        """A row for each rule in each period, or in the whole data."""
        return comparison_frame(self._comparison)

    def plot(self) -> "Axes":
        """Draw each rule by period. The result is the first panel, and its `figure` has all."""
        from matplotlib import pyplot as plt

        require_periods(self._comparison)
        return draw_comparison(self._comparison, plt.figure(layout="constrained"))

    def __repr__(self) -> str:
        notes = (printable(f"Note: {note}") for note in worded(all_notes(self._comparison)))
        return as_text([*comparison_parts(self._comparison), "", *notes])
