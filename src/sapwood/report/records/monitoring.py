"""Rules then and now, as JSON and a frame."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.notes import worded
from sapwood.monitor.monitoring import Finding, Standing, ThenAndNow, as_stats
from sapwood.report.words.monitoring import alerts_a_day, all_notes
from sapwood.rules.measures import Stats
from sapwood.rules.rules_file import describe_rule
from sapwood.summary.alerting import ALL, ANY


def describe_comparison(comparison: ThenAndNow) -> dict[str, Any]:
    labelled, periods = comparison.labelled, comparison.periods
    rules = [
        {
            **{key: describe_rule(rule)[key] for key in ("text", "conditions", "cautions")},
            "then": rule.stats and _measures(rule.stats, labelled=True),
            "now": _measures(comparison.stats(at), labelled),
            "alerts_a_day": alerts_a_day(comparison, at),
            "verdict": comparison.verdict(at),
            "drifted": comparison.verdict(at) in (Standing.DRIFT, Standing.BLIND),
        }
        for at, rule in enumerate(comparison.saved.rules)
    ]
    return {
        "drifted": comparison.drifted,
        **_totals(comparison.counts, labelled),
        "rules": rules,
        "changes": list(map(_describe_finding, comparison.findings)),
        "time": comparison.clock,
        "entity": comparison.alerts and comparison.alerts.entity.name,
        "alerts_a_day": alerts_a_day(comparison, ANY),
        "periods": periods
        and [
            {
                "start": start.isoformat(),
                **_totals(counts, labelled),
                "rules": [_measures(as_stats(counts, at), labelled) for at in range(len(rules))],
            }
            for start, counts in zip(periods.starts, periods.counts, strict=True)
        ],
        "suggested": list(map(describe_rule, comparison.suggested.rules)),
        "notes": worded(all_notes(comparison)),
    }


def comparison_frame(comparison: ThenAndNow) -> pl.DataFrame:
    periods = comparison.periods
    starts: Sequence[datetime | None] = periods.starts if periods else [None]
    records = [
        {"start": start, "rule": at + 1, "rows": int(counts[ALL].sum())}
        | _measures(as_stats(counts, at), comparison.labelled)
        for start, counts in zip(
            starts, periods.counts if periods else [comparison.counts], strict=True
        )
        for at in range(len(comparison.saved.rules))
    ]
    whole = dict.fromkeys(("rule", "rows", "matched", "anomalies"), pl.Int64)
    schema = {"start": pl.Datetime, **whole, "support": pl.Float64, "precision": pl.Float64}
    return pl.DataFrame(records, schema)


def _totals(counts: Ints, labelled: bool) -> dict[str, int | None]:
    together = as_stats(counts, ANY)
    return {
        "rows": together.total_rows,
        "matched": together.matched,
        "anomalies": together.total_anomalies if labelled else None,
        "uncovered": together.total_anomalies - together.anomalies if labelled else None,
    }


def _measures(stats: Stats, labelled: bool) -> dict[str, Any]:
    return {
        "matched": stats.matched,
        "support": stats.support,
        "anomalies": stats.anomalies if labelled else None,
        "precision": stats.precision if labelled and stats.matched else None,
    }


def _describe_finding(finding: Finding) -> dict[str, Any]:
    return {
        "rule": None if finding.rule == ANY else finding.rule + 1,
        "measure": finding.measure,
        "expected": finding.then_and_now[0],
        "now": finding.then_and_now[1],
        "since": finding.since and finding.since.isoformat(),
        "drifted": finding.change.lasting,
    }
