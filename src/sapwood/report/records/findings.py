"""Findings as a frame and as JSON."""

from dataclasses import asdict
from functools import cache
from typing import Any

import polars as pl

from sapwood.base.notes import worded
from sapwood.base.output import plain
from sapwood.findings import Findings
from sapwood.report.records.incidents import describe_incidents
from sapwood.report.records.reasons import (
    REASON_COLUMNS,
    describe_reason,
    reasons_frame,
    rule_record,
)
from sapwood.report.words.schema import guesses
from sapwood.report.words.slices import describe_slice
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.rules_file import describe_rule

_OWN_FIGURES = ("matched", "anomalies", "precision", "recall", "lift")
_RULE_COLUMNS = {
    "rule": str,
    **dict.fromkeys(("matched", "anomalies", "new", "normal"), int),
    **dict.fromkeys(("precision", "recall", "lift", "recall_so_far", "precision_so_far"), float),
}
_SCORE_COLUMNS = {"mean_score": float, "mean_score_of_others": float}


def findings_frame(findings: Findings) -> pl.DataFrame:
    frame = reasons_frame(findings.first_rules, findings.reasons.all())
    keys = [pl.Series("row", findings.anomalies.rows.positions)]
    if (column := findings.study.options["id"]) is not None:
        keys.append(findings.anomalies.rows.table.cells[column].alias(id_name(column)))
    return pl.DataFrame(keys).hstack(frame)


def rules_frame(saved: PlainRuleSet) -> pl.DataFrame:
    """Give a row for each measured rule. Without a tally, what depends on their order is null."""
    rows = []
    for at, rule in enumerate(saved.rules):
        assert rule.stats
        own = {name: getattr(rule.stats, name) for name in _OWN_FIGURES}
        normal = rule.stats.matched - rule.stats.anomalies
        rows.append({"rule": str(rule), "normal": normal} | own | _in_set(saved, at))
    return pl.DataFrame(rows, _RULE_COLUMNS | (_SCORE_COLUMNS if saved.mean_scores else {}))


def _in_set(saved: PlainRuleSet, at: int) -> dict[str, Any]:
    figures = dict(zip(_SCORE_COLUMNS, saved.mean_scores.get(saved.rules[at], ()), strict=False))
    if saved.tally:
        so_far = saved.tally.together(at + 1)
        figures["new"] = int(saved.tally.first[at, 1])
        figures |= {"recall_so_far": so_far.recall, "precision_so_far": so_far.precision}
    return figures


def describe_findings(findings: Findings) -> dict[str, Any]:
    rules, tally = findings.summary
    described = [
        describe_rule(rule) | describe_slice(rule) | _in_set(rules, at)
        for at, rule in enumerate(rules.rules)
    ]
    for entry, counts in zip(described, findings.checks or (), strict=False):
        entry["check"] = counts
    for entry, words in zip(described, findings.words, strict=True):
        by_word = {word: {"anomalies": odd, "normal": n} for word, (n, odd) in words.items()}
        entry.update({"words": by_word} if words else {})
    together = tally.together()
    record = cache(rule_record)
    # Each is made only as it is copied, or two of the whole would be in memory.
    reasons = (
        {
            "row": int(findings.anomalies.rows.positions[at])
            if findings.anomalies.has_positions
            else None
        }
        | ({} if findings.anomalies.ids is None else {"id": findings.anomalies.ids[at]})
        | {"rule": findings.first_rules[at]}
        | describe_reason(reason, record)
        for at, reason in enumerate(findings.reasons.all())
    )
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
        "alerts": findings.alerts and asdict(findings.alerts),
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
