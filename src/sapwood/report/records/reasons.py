"""Reasons as a frame and as JSON."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import polars as pl

from sapwood.reasons.reason import PlainReason, effects_of, rule_text
from sapwood.report.words.reason_evidence import evidence_text
from sapwood.report.words.reason_influence import counterfactual_sentence, leading_columns
from sapwood.rules.rule import PlainRule
from sapwood.rules.rules_file import describe_condition

_DESCRIBED_COLUMNS = 50
_BATCH = 5_000  # rows

REASON_COLUMNS = {
    "rule": pl.Int64,
    "reason": pl.String,
    "evidence": pl.String,
    "strong": pl.Boolean,
    "chance": pl.Float64,
    "normal_matched": pl.Int64,
    "normal_checked": pl.Int64,
    "other_anomalies": pl.Int64,
    "alternatives": pl.String,
    "verdict": pl.String,
    "importance": pl.String,
    "counterfactual": pl.String,
}


def reasons_frame(rules: Sequence[int | None], reasons: Sequence[PlainReason]) -> pl.DataFrame:
    """`rules` numbers the first rule of the summary that each row fits."""
    rows = (
        (
            number,
            reason.rule and str(reason.rule),
            evidence_text(reason),
            reason.strong,
            reason.chance,
            reason.normal_matched,
            reason.normal_checked,
            reason.other_anomalies,
            "; ".join(map(str, reason.alternatives)) or None,
            str(reason.verdict),
            leading_columns(effects),
            counterfactual_sentence(effects),
        )
        for number, reason, effects in zip(rules, reasons, map(effects_of, reasons), strict=True)
    )
    # Sentences take several times the room as Python's strings, so few are kept at once.
    batches = (list(islice(rows, _BATCH)) for _ in range(len(reasons) // _BATCH + 1))
    return pl.concat(pl.DataFrame(batch, REASON_COLUMNS, orient="row") for batch in batches)


def rule_record(rule: PlainRule) -> dict[str, Any]:
    return {"text": str(rule), "conditions": list(map(describe_condition, rule.conditions))}


def describe_reason(
    reason: PlainReason, record: Callable[[PlainRule], dict[str, Any]] = rule_record
) -> dict[str, Any]:
    """For JSON. Many reasons share a rule, so they may share a cached `record`."""
    own = record(reason.rule) if reason.rule else {"text": rule_text(reason), "conditions": []}
    counts = ("normal_matched", "normal_checked", "other_anomalies", "chance", "strong")
    return {
        **own,
        "evidence": evidence_text(reason),
        **{name: getattr(reason, name) for name in counts},
        "verdict": str(reason.verdict),
        "equals": reason.equals,
        "counterfactual": reason.counterfactual,
        "importance": dict(islice(reason.importance.items(), _DESCRIBED_COLUMNS)),
        "alternatives": list(map(record, reason.alternatives)),
    }
