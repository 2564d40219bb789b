"""What `explain` gives."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from sapwood.api.on_executors import reasons_on_executors
from sapwood.api.reason import Reason, public_reason
from sapwood.api.ruleset import RuleSet, public_rules
from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError
from sapwood.base.notes import worded
from sapwood.base.output import PathLike, refuse_overwrite, write_text
from sapwood.findings import Findings
from sapwood.incidents.finding import Incident
from sapwood.read.frames import like
from sapwood.report.charts.importance import plot_importance
from sapwood.report.page.report import render_report
from sapwood.report.records.findings import describe_findings, findings_frame
from sapwood.report.records.incidents import incidents_frame
from sapwood.report.terminal.cards import findings_html, findings_text
from sapwood.report.terminal.progress import showing_progress
from sapwood.report.terminal.reasons import few_reasons, reason_blocks, reason_html
from sapwood.report.terminal.tables import as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK = 512


class Explanation:
    """What `explain` found: the summary, and a reason for each anomaly."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._run = findings, findings.study.run
        self._rules, self._checks = public_rules(findings.summary[0]), findings.checks

    @property
    def rules(self) -> RuleSet:
        """The summary: a few rules that together describe the anomalies."""
        return self._rules

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, assumed or found suspect."""
        return (*self._rules.notes, *worded(self._findings.reasons.notes))

    @property
    def kinds(self) -> dict[str, str]:
        """What each column was taken to be."""
        return dict(self._findings.study.kinds)

    @property
    def checks(self) -> list[dict[str, int]] | None:
        """With `check`, each rule's rows counted by their value in that column."""
        return self._checks

    @property
    def incidents(self) -> Sequence[Incident]:
        """The anomalies gathered by time and entity, with what changed. None without a clock."""
        with showing_progress(self._run):
            return self._findings.incidents

    def incidents_frame(self) -> Any:
        """One row for each incident, in a frame of the input's kind, or else in Polars."""
        with showing_progress(self._run):
            frame = incidents_frame(self._findings.incidents)
        native = self._findings.study.native
        if is_pandas_dataframe(native):
            native = type(native)(index=range(frame.height))
        return like(native, frame, np.arange(frame.height))

    @cached_property
    def flagged(self) -> Bools:
        """For each row, whether it is an anomaly."""
        flags = np.zeros(self._positioned("flagged").study.population.height, dtype=bool)
        flags[self._findings.anomalies.rows.positions] = True
        return flags

    @cached_property
    def reasons(self) -> Mapping[int, Reason]:
        """Row position → reason, for each anomaly. They are worked out when first asked for."""
        return Reasons(self._positioned("reasons"))

    @property
    def reason_columns(self) -> dict[str, int]:
        """How many reasons each column features in, most first."""
        with showing_progress(self._run):
            return self._findings.reasons.columns()

    @property
    def importance(self) -> dict[str, float]:
        """Each column's share of an anomaly's oddness, on average, largest first."""
        with showing_progress(self._run):
            return self._findings.reasons.importance()

    def plot_importance(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the columns that matter most, on average over the anomalies."""
        return plot_importance(self.importance, "What makes the anomalies odd, on average", ax)

    def why(self, row: int) -> Reason:
        """The reason for the row at this position, whether it was flagged or not."""
        study = self._findings.study
        return public_reason(
            self._positioned("why").reasons.why(row), study.origin, study.population
        )

    def to_frame(self) -> Any:
        """One row for each anomaly, in a frame of the input's kind, or else in Polars."""
        findings = self._findings
        if not findings.anomalies.has_positions:
            return reasons_on_executors(findings)
        with showing_progress(self._run):
            return like(
                findings.study.native, findings_frame(findings), findings.anomalies.rows.positions
            )

    def to_dict(self) -> dict[str, Any]:
        """Everything, in the types of strict JSON."""
        with showing_progress(self._run):
            return describe_findings(self._findings)

    def to_html(self, path: PathLike) -> None:
        """Write the report: one page that works offline."""
        refuse_overwrite(path, self._findings.study.origin.path)
        with showing_progress(self._run):
            write_text(path, render_report(self._findings))

    def _positioned(self, accessor: str) -> Findings:
        if not self._findings.anomalies.has_positions:
            raise InputError(
                f"Rows in Spark have no positions, which `{accessor}` needs. "
                "Use to_frame() with id=."
            )
        return self._findings

    def __repr__(self) -> str:
        reasons = as_text(reason_blocks(few_reasons(self._findings)))
        return f"{findings_text(self._findings)}\n{reasons}".rstrip()

    def _repr_html_(self) -> str:
        reasons = few_reasons(self._findings).items()
        cards = (reason_html(reason, f"{name}: ") for name, reason in reasons)
        return findings_html(self._findings) + "".join(cards)


class Reasons(Mapping[int, Reason]):
    """Row position → reason, for each anomaly. Reasons are worked out as they are asked for."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._next = findings, -1

    def __getitem__(self, position: int) -> Reason:
        place = self._findings.anomalies.place_of(position)
        if place is None:
            raise KeyError(position)
        # Someone who asks for two in a row is going through them all, and a block uses every core.
        if place == self._next:
            self._findings.reasons.at(range(place, min((place // _BLOCK + 1) * _BLOCK, len(self))))
        self._next = place + 1 if place != self._next else (place // _BLOCK + 1) * _BLOCK
        study = self._findings.study
        return public_reason(self._findings.reasons.at([place])[0], study.origin, study.population)

    def __contains__(self, position: object) -> bool:
        return self._findings.anomalies.place_of(position) is not None

    def __iter__(self) -> Iterator[int]:
        return map(int, self._findings.anomalies.rows.positions)

    def __len__(self) -> int:
        return self._findings.anomalies.rows.table.height

    def __repr__(self) -> str:
        return f"Reasons({len(self):,})"
