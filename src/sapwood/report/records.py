"""Findings as a frame and as JSON."""

from dataclasses import asdict
from typing import Any

import polars as pl

from sapwood.base.notes import worded
from sapwood.base.output import plain
from sapwood.findings import Findings
from sapwood.report.incidents import describe_incidents
from sapwood.report.reason_records import REASON_COLUMNS, describe_reason, reasons_frame
from sapwood.report.schema import guesses
from sapwood.report.slices import describe_slice
from sapwood.rules.rules_file import describe_rule


def findings_frame(findings: Findings) -> pl.DataFrame:
    frame = reasons_frame(findings.first_rules, findings.reasons.all())
    keys = [pl.Series("row", findings.anomalies.rows.positions)]
    if (column := findings.study.options["id"]) is not None:
        keys.append(findings.anomalies.rows.table.cells[column].alias(id_name(column)))
    return pl.DataFrame(keys).hstack(frame)


def describe_findings(findings: Findings) -> dict[str, Any]:
    rules, tally = findings.summary
    described = [
        describe_rule(rule) | describe_slice(rule) | {"new": int(new)}
        for rule, new in zip(rules.rules, tally.first[:, 1], strict=True)
    ]
    for entry, counts in zip(described, findings.checks or (), strict=False):
        entry["check"] = counts
    for entry, words in zip(described, findings.words, strict=True):
        by_word = {word: {"anomalies": odd, "normal": n} for word, (n, odd) in words.items()}
        entry.update({"words": by_word} if words else {})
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
        "schema": [guess._asdict() for guess in guesses(findings.study.schema)],
        "rules": described,
        "precision": together.precision,
        "recall": together.recall,
        "uncovered": findings.anomalies.count - together.anomalies,
        "held_out": rules.held_out and asdict(rules.held_out),
        "incidents": describe_incidents(findings.incidents),
        "reason_columns": findings.reasons.columns(),
        "importance": findings.reasons.importance(),
        "reasons": reasons,
    }
    if (by_kind := findings.recall_by_kind) is not None:
        document["recall_by_check"] = {
            kind: found / every for kind, (found, every) in by_kind.items()
        }
    return dict(plain(document))


def id_name(column: str) -> str:
    return "id" if column in ("row", *REASON_COLUMNS) else column
