"""Reasons as a frame and as JSON."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from sapwood.reasons.reason import PlainReason, describe_reason  # noqa: F401
from sapwood.reasons.sentences import counterfactual_sentence, leading_columns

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
    shared = {id(reason.rule): reason.rule for reason in reasons}  # like rows have the same one
    texts = {key: rule and str(rule) for key, rule in shared.items()}
    columns: dict[str, Sequence[Any]] = {
        "rule": rules,
        "reason": [texts[id(reason.rule)] for reason in reasons],
        "alternatives": ["; ".join(map(str, reason.alternatives)) or None for reason in reasons],
        "importance": list(map(leading_columns, reasons)),
        "counterfactual": list(map(counterfactual_sentence, reasons)),
    }
    for name in REASON_COLUMNS.keys() - columns.keys():
        columns[name] = [getattr(reason, name) for reason in reasons]
    return pl.DataFrame({name: columns[name] for name in REASON_COLUMNS}, REASON_COLUMNS)
