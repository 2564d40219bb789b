"""The functions and classes that programs are written against."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError
from sapwood.base.options import (
    ExplainerKeywords,
    ExplainKeywords,
    FileKeywords,
    FileOptions,
    FlagKeywords,
    SearchKeywords,
)
from sapwood.base.output import PathLike, refuse_overwrite, write_text
from sapwood.rules.matching import read_columns
from sapwood.rules.ruleset import RuleSet
from sapwood.search.forest.forest import Forest
from sapwood.search.forest.growing import Growth
from sapwood.search.population import Rows
from sapwood.search.reasons.reason import Reason
from sapwood.search.reasons.reasoner import Reasoner
from sapwood.table.frames import like
from sapwood.table.roles import assign_roles
from sapwood.table.suspects import gap_code_notes
from sapwood.tasks.findings import Findings, Reasons
from sapwood.tasks.growing import forest_of
from sapwood.tasks.on_executors import reasons_on_executors
from sapwood.tasks.study import Request, prepare, read_table
from sapwood.tasks.summarizing import summarize_study
from sapwood.views.progress import showing_progress


class Explanation:
    """What `explain` found: the summary, and a reason for each anomaly."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._run = findings, findings.study.request.run
        self._rules, self._checks = findings.rules, findings.checks

    @property
    def rules(self) -> RuleSet:
        """The summary: a few rules that together describe the anomalies."""
        return self._rules

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, assumed or found suspect."""
        return self._rules.notes

    @property
    def kinds(self) -> dict[str, str]:
        """What each column was taken to be."""
        return dict(self._findings.study.kinds)

    @property
    def checks(self) -> list[dict[str, int]] | None:
        """With `check`, each rule's rows counted by their value in that column."""
        return self._checks

    @cached_property
    def flagged(self) -> Bools:
        """For each row, whether it is an anomaly."""
        flags = np.zeros(self._positioned("flagged").rows, dtype=bool)
        flags[self._findings.odd.positions] = True
        return flags

    @cached_property
    def reasons(self) -> Mapping[int, Reason]:
        """Row position → reason, for each anomaly. They are worked out when first asked for."""
        return Reasons(self._positioned("reasons"))

    @property
    def reason_columns(self) -> dict[str, int]:
        """How many reasons each column features in, most first."""
        with showing_progress(self._run):
            return self._findings.reason_columns()

    def why(self, row: int) -> Reason:
        """The reason for the row at this position, whether it was flagged or not."""
        return self._positioned("why").why(row)

    def to_frame(self) -> Any:
        """One row for each anomaly, in a frame of the input's kind, or else in Polars."""
        findings = self._findings
        if not findings.has_positions:
            return reasons_on_executors(findings)
        with showing_progress(self._run):
            return like(findings.study.native, findings.frame(), findings.odd.positions)

    def to_dict(self) -> dict[str, Any]:
        """Everything, in the types of strict JSON."""
        with showing_progress(self._run):
            return self._findings.describe()

    def to_html(self, path: PathLike) -> None:
        """Write the report: one page that works offline."""
        from sapwood.views.report import render_report

        refuse_overwrite(path, self._findings.study.origin.path)
        with showing_progress(self._run):
            write_text(path, render_report(self._findings))

    def _positioned(self, accessor: str) -> Findings:
        if not self._findings.has_positions:
            raise InputError(
                f"Rows in Spark have no positions, which `{accessor}` needs. "
                "Use to_frame() with id=."
            )
        return self._findings

    def __repr__(self) -> str:
        from sapwood.views.notebook import findings_text

        return findings_text(self._findings)

    def _repr_html_(self) -> str:
        from sapwood.views.notebook import findings_html

        return findings_html(self._findings)


def explain(data: Any, labels: Any = None, **options: Unpack[ExplainKeywords]) -> Explanation:
    """Summarize the anomalies as a few rules, and give each anomaly a reason.

    `data` is a pandas, Polars, Arrow or Spark frame, a DuckDB relation, a 2-D array or a path.
    The anomalies come from `labels` (a column's name, or one for each row), from `scores` with
    `top` or `threshold`, from a `detector`, or else from the built-in detector.
    docs/reference.md lists every option. Bad input raises `InputError`.
    """
    request = Request.of(labels, dict(options), ExplainKeywords)
    with showing_progress(request.run):
        return Explanation(Findings(prepare(data, request)))


def summarize(data: Any, labels: Any = None, **options: Unpack[SearchKeywords]) -> RuleSet:
    """The rules of `explain` alone. It takes the same data and options, except `check`."""
    request = Request.of(labels, dict(options), SearchKeywords)
    with showing_progress(request.run):
        return summarize_study(prepare(data, request))[0]


def grow_forest(
    data: Any,
    labels: Any = None,
    *,
    saplings: int = 10,
    size: int = 100,
    sampling: str = "uniform",
    placement: str = "tight",
    ties: str = "random",
    **options: Unpack[FlagKeywords],
) -> Forest:
    """Grow a sapling random forest, as Kopp and Holeňa published it.

    Each anomaly gets `saplings` trees, each on `size` normal rows: `uniform` draws or its
    `nearest`. Thresholds are `tight` to the anomaly or at the `midpoint`. Equally good splits
    are chosen at `random` or by the widest `margin`.
    """
    growth = Growth(saplings, size, sampling, placement, ties)
    request = Request.of(labels, dict(options), FlagKeywords)
    with showing_progress(request.run):
        return forest_of(data, request, growth)[0]


class Explainer:
    """Explains new rows against fixed normal rows. Threads can share one, and it can be pickled."""

    def __init__(self, normal_rows: Any, **options: Unpack[ExplainerKeywords]) -> None:
        request, notes = Request.of(None, dict(options), ExplainerKeywords), list[str]()
        self._run = request.run
        with showing_progress(request.run):
            table, self._habits, _ = read_table(normal_rows, request, notes)
            roles = assign_roles(table, request.columns, request.aside, all_normal=True)
            rows = np.arange(table.height)
            self._reasoner = Reasoner(
                Rows(table, rows, rows), roles.features, request.search.max_conditions, request.run
            )
        self._columns = {feature.names[0]: feature.columns[0] for feature in roles.features}
        self._notes = (*notes, *roles.notes, *gap_code_notes(table, roles.features))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, assumed or found suspect in the normal rows."""
        return self._notes

    def why(self, rows: Any, **options: Unpack[FileKeywords]) -> list[Reason]:
        """A reason for each row. Columns match by name. One row may also be given as a dict."""
        if isinstance(rows, np.ndarray) and rows.ndim == 1 and not rows.dtype.names:
            rows = rows[None]
        table = read_columns(rows, self._columns, FileOptions(**options), self._habits)
        with showing_progress(self._run):
            return self._reasoner.explain(table)

    def __repr__(self) -> str:
        return f"Explainer({len(self._columns):,} columns)"
