"""Reasons as a frame and as JSON."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import polars as pl

from sapwood.reasons.reason import PlainReason, rule_text
from sapwood.report.reason_evidence import evidence_text
from sapwood.report.reason_influence import counterfactual_sentence, leading_columns
from sapwood.rules.rule import PlainRule
from sapwood.rules.rules_file import describe_condition

_DESCRIBED_COLUMNS = 50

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
    # Like rows have the same rule, which is put into words once.
    shared = {id(rule): rule for reason in reasons for rule in (reason.rule, *reason.alternatives)}
    texts = {key: rule and str(rule) for key, rule in shared.items()}
    columns: dict[str, Sequence[Any]] = {
        "rule": rules,
        "reason": [texts[id(reason.rule)] for reason in reasons],
        "evidence": list(map(evidence_text, reasons)),
        "verdict": [str(reason.verdict) for reason in reasons],
        "alternatives": [
            "; ".join(str(texts[id(rule)]) for rule in reason.alternatives) or None
            for reason in reasons
        ],
        "importance": list(map(leading_columns, reasons)),
        "counterfactual": list(map(counterfactual_sentence, reasons)),
    }
    for name in REASON_COLUMNS.keys() - columns.keys():
        columns[name] = [getattr(reason, name) for reason in reasons]
    return pl.DataFrame({name: columns[name] for name in REASON_COLUMNS}, REASON_COLUMNS)


def describe_reason(reason: PlainReason) -> dict[str, Any]:
    """For JSON."""

    def describe(rule: PlainRule | None) -> list[dict[str, Any]]:
        return [] if rule is None else list(map(describe_condition, rule.conditions))

    counts = ("normal_matched", "normal_checked", "other_anomalies", "chance", "strong")
    return {
        "text": rule_text(reason),
        "conditions": describe(reason.rule),
        "evidence": evidence_text(reason),
        **{name: getattr(reason, name) for name in counts},
        "verdict": str(reason.verdict),
        "equals": reason.equals,
        "counterfactual": reason.counterfactual,
        "importance": dict(islice(reason.importance.items(), _DESCRIBED_COLUMNS)),
        "alternatives": [
            {"text": str(other), "conditions": describe(other)} for other in reason.alternatives
        ],
    }
