"""Findings as a frame and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from sapwood.base.notes import worded
from sapwood.base.output import plain
from sapwood.findings import Findings
from sapwood.reasons.reason import PlainReason, describe_reason
from sapwood.reasons.sentences import counterfactual_sentence, leading_columns
from sapwood.rules.rules_file import describe_rule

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


def findings_frame(findings: Findings) -> pl.DataFrame:
    frame = reasons_frame(findings.first_rules, findings.reasons.all())
    keys = [pl.Series("row", findings.anomalies.rows.positions)]
    if (column := findings.study.options["id"]) is not None:
        keys.append(findings.anomalies.rows.table.cells[column].alias(id_name(column)))
    return pl.DataFrame(keys).hstack(frame)


def describe_findings(findings: Findings) -> dict[str, Any]:
    rules, tally = findings.summary
    described = [
        describe_rule(rule) | {"new": int(new)}
        for rule, new in zip(rules.rules, tally.first[:, 1], strict=True)
    ]
    for entry, counts in zip(described, findings.checks or (), strict=False):
        entry["check"] = counts
    together = tally.together()
    reasons = [
        {
            "row": int(findings.anomalies.rows.positions[at])
            if findings.anomalies.has_positions
            else None
        }
        | ({} if findings.anomalies.ids is None else {"id": findings.anomalies.ids[at]})
        | {"rule": findings.first_rules[at]}
        | describe_reason(reason)
        for at, reason in enumerate(findings.reasons.all())
    ]
    document = {
        "rows": int(tally.totals.sum()),
        "anomalies": findings.anomalies.count,
        "flagged_by": findings.study.flagged_by,
        "notes": worded([*rules.notes, *findings.reasons.notes]),
        "kinds": findings.study.kinds,
        "rules": described,
        "precision": together.precision,
        "recall": together.recall,
        "uncovered": findings.anomalies.count - together.anomalies,
        "held_out": rules.held_out and asdict(rules.held_out),
        "reason_columns": findings.reasons.columns(),
        "importance": findings.reasons.importance(),
        "reasons": reasons,
    }
    return dict(plain(document))


def id_name(column: str) -> str:
    return "id" if column in ("row", *REASON_COLUMNS) else column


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
