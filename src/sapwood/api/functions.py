"""The three ways in: `explain`, `summarize` and `grow_forest`."""

from typing import Any, Unpack

from sapwood.api.explanation import Explanation
from sapwood.api.forest import Forest
from sapwood.api.ruleset import RuleSet, public_rules
from sapwood.base.options import (
    ExplainOptions,
    ForestOptions,
    SummaryOptions,
    resolve,
    with_options,
)
from sapwood.findings import Findings, summary_of
from sapwood.prepare.request import Purpose, Request
from sapwood.prepare.study import prepare
from sapwood.report.terminal.progress import showing_progress


@with_options
def explain(data: Any, labels: Any = None, **options: Unpack[ExplainOptions]) -> Explanation:
    """Summarize the anomalies as a few rules, and give each anomaly a reason.

    `data` is a pandas, Polars, Arrow or Spark frame, a DuckDB relation, a 2-D array or a path.
    The anomalies come from `labels` (a column's name, or one for each row), from a condition
    in `flag`, from `scores` with
    `top` or `threshold`, from a `detector`, or else from the built-in detector.
    `where` narrows the search to a rule's rows, and `start` has rules to refine and add to.
    docs/reference.md lists every option. Bad input raises `InputError`.
    """
    request = Request(resolve(options, labels))
    with showing_progress(request.run):
        return Explanation(Findings(prepare(data, request)))


@with_options
def summarize(data: Any, labels: Any = None, **options: Unpack[SummaryOptions]) -> RuleSet:
    """The rules of `explain` alone. It takes the same data and options, except `check`."""
    request = Request(resolve(options, labels))
    with showing_progress(request.run):
        return public_rules(summary_of(prepare(data, request))[0])


@with_options
def grow_forest(data: Any, labels: Any = None, **options: Unpack[ForestOptions]) -> Forest:
    """Grow a sapling random forest, as Kopp and Holeňa published it.

    Each anomaly gets `saplings` trees, each on `size` normal rows: `uniform` draws or its
    `nearest`. Thresholds are `tight` to the anomaly or at the `midpoint`. Equally good splits
    are chosen at `random` or by the widest `margin`.
    """
    request = Request(resolve(options, labels), purpose=Purpose.FOREST)
    with showing_progress(request.run):
        return Forest(prepare(data, request))
