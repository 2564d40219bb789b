"""Rules then and now, as text, JSON and a frame."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from rich.console import RenderableType
from rich.table import Table

from sapwood.base.arrays import Ints
from sapwood.base.notes import Note, Severity, worded
from sapwood.base.words import anomalies, counted, exact, listing, percent, printable
from sapwood.monitor.monitoring import Finding, Periods, Standing, ThenAndNow, as_stats
from sapwood.monitor.uncovered import NOT_SEARCHED
from sapwood.report.terminal import rules_table
from sapwood.report.wording import Line, Listing, measures_listing
from sapwood.rules.alert_rates import AlertRates
from sapwood.rules.measures import Stats
from sapwood.rules.phrases import abridged
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.rules_file import describe_rule
from sapwood.summary.alerting import ALL, ANY

_SHOWN_PERIODS = 14


def rate(share: float) -> str:
    """Rules fire rarely, so two digits are kept however small the share is."""
    if share >= 0.1:
        return percent(share)
    return np.format_float_positional(100 * share, 2, fractional=False, trim="-") + "%"


def period_name(start: datetime) -> str:
    return exact(start).removesuffix(":00")


def all_notes(comparison: ThenAndNow) -> list[Note]:
    """Of the search for new rules, only what a reader must know."""
    offered = comparison.suggested
    grave = [n for n in offered.notes if offered.rules and n.template.severity == Severity.WARNING]
    return [*comparison.notes, *grave, *(n for n in offered.notes if n.template == NOT_SEARCHED)]


def comparison_parts(comparison: ThenAndNow) -> list[RenderableType]:
    parts: list[RenderableType] = [_headline(comparison)]
    if comparison.saved.rules:
        parts += ["", rules_table(_listing(comparison))]
    if comparison.saved.rules and (alerts := comparison.alerts):
        entity = printable(alerts.entity.name)
        parts += [
            "",
            f"Alerts a day, at most one for each {entity}: {_alert_trend(comparison, ANY)}.",
        ]
    if comparison.findings:
        parts += ["", *map(_sentence, comparison.findings)]
    if comparison.periods:
        parts += ["", *_period_parts(comparison, comparison.periods)]
    if uncovered := comparison.uncovered:
        parts += ["", *_uncovered_parts(uncovered, comparison.suggested)]
    return parts


def _uncovered_parts(count: int, offered: PlainRuleSet) -> list[RenderableType]:
    text = f"{anomalies(count)} {'fits' if count == 1 else 'fit'} no rule."
    if not offered.rules:
        return [text]
    text += " Found among the rows that no rule matches"
    if held_out := offered.held_out:
        caught, right = percent(held_out.recall), percent(held_out.precision)
        text += f" (in a test, {caught} were caught, and {right} of matches were right)"
    return [f"{text}:", "", rules_table(measures_listing(offered.rules))]


def blind_sentence(positions: Sequence[int]) -> str:
    numbers = listing(str(at + 1) for at in positions)
    subject = f"Rules {numbers} have" if positions[1:] else f"Rule {numbers} has"
    return f"{subject} gone blind: the data is no longer written as it was. See the notes."


def _headline(comparison: ThenAndNow) -> str:
    together, rules = comparison.stats(ANY), range(len(comparison.saved.rules))
    size = counted(together.total_rows, "row")
    if comparison.labelled:
        size += f", {anomalies(together.total_anomalies)} ({printable(comparison.flagged_by)})"
    if comparison.blind:
        return f"{size}.  {blind_sentence(comparison.blind)}"
    drifted = sum(comparison.verdict(at) is Standing.DRIFT for at in rules)
    if drifted:
        verb = "has" if drifted == 1 else "have"
        return f"{size}.  {drifted:,} of {counted(len(rules), 'rule')} {verb} drifted."
    if comparison.drifted:
        return f"{size}.  The rules cover less than they did."
    if comparison.undecided:
        numbers = [str(at + 1) for at in sorted(comparison.undecided) if at != ANY]
        which = f"{'rules' if numbers[1:] else 'rule'} {listing(numbers)}"
        subject = which if numbers else "what the rules cover"
        return f"{size}.  There are too few rows to tell about {subject}."
    return f"{size}.  No drift."


def _listing(comparison: ThenAndNow) -> Listing:
    lines = []
    for at, rule in enumerate(comparison.saved.rules):
        then, now = rule.stats, comparison.stats(at)
        figures = [
            f"{now.matched:,}",
            f"{rate(then.support) if then else '–'} → {rate(now.support)}",
        ]
        if comparison.labelled:
            figures.append(f"{_precision(then)} → {_precision(now)}")
        if comparison.alerts:
            figures.append(_alert_trend(comparison, at))
        lines.append(
            Line(str(at + 1), abridged(rule.conditions), (*figures, comparison.verdict(at)))
        )
    optional = ["precision"] * comparison.labelled + ["alerts a day"] * bool(comparison.alerts)
    return Listing(("rows", "fires", *optional, "verdict"), lines)


def _alerts_a_day(comparison: ThenAndNow, rule: int) -> dict[str, float | None] | None:
    """Then and now. Those of all the rules together are known only for the very same rules."""
    if not comparison.alerts:
        return None
    texts = [str(each) for each in comparison.saved.rules]

    def a_day(rates: AlertRates | None, texts: list[str]) -> float | None:
        if rates and rule == ANY and rates.by_rule.keys() == set(texts):
            return rates.a_day(rates.together)
        if rates and rule != ANY and texts[rule] in rates.by_rule:
            return rates.a_day(rates.by_rule[texts[rule]])
        return None

    # A typed rule may print otherwise once it has met the data.
    as_met = [str(each) for each in comparison.new.saved.rules]
    return {
        "then": a_day(comparison.saved.origin.alerts, texts),
        "now": a_day(comparison.alerts, as_met),
    }


def _alert_trend(comparison: ThenAndNow, rule: int) -> str:
    rates = _alerts_a_day(comparison, rule) or {}
    return " → ".join("–" if rate is None else _count(rate) for rate in rates.values())


def _count(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def _precision(stats: Stats | None) -> str:
    return percent(stats.precision) if stats and stats.matched else "–"


def _sentence(finding: Finding) -> str:
    then, now = finding.then_and_now
    number = finding.rule + 1
    text = {
        "support": f"Rule {number} fires on {rate(now)} of the rows, against {rate(then)}",
        "precision": f"Rule {number} is {percent(now)} precise, against {percent(then)}",
        "recall": f"The rules cover {percent(now)} of the anomalies, against {percent(then)}",
        "alerts": f"Rule {number} raises {_count(now)} alerts a day, against {_count(then)}",
    }[finding.measure]
    since = f", since {period_name(finding.since)}" if finding.since else ""
    return f"{text} expected{since}." + " Bursts can explain that." * (not finding.change.lasting)


def _period_parts(comparison: ThenAndNow, periods: Periods) -> Iterator[RenderableType]:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("from", no_wrap=True)
    rules = [f"rule {at + 1}" for at in range(len(comparison.saved.rules))]
    for heading in ("rows", *rules, *["uncovered"] * comparison.labelled):
        table.add_column(heading, justify="right", overflow="fold")
    for start, counts in list(zip(periods.starts, periods.counts, strict=True))[-_SHOWN_PERIODS:]:
        figures = [counts[ALL].sum(), *counts[:ANY].sum(axis=1)]
        figures += [counts[ALL, 1] - counts[ANY, 1]] * comparison.labelled
        table.add_row(period_name(start), *(f"{figure:,}" for figure in figures))
    if len(periods.starts) > _SHOWN_PERIODS:
        yield f"The last {_SHOWN_PERIODS} of {len(periods.starts):,} periods:"
    yield table


def describe_comparison(comparison: ThenAndNow) -> dict[str, Any]:
    labelled, periods = comparison.labelled, comparison.periods
    rules = [
        {
            **{key: describe_rule(rule)[key] for key in ("text", "conditions", "cautions")},
            "then": rule.stats and _measures(rule.stats, labelled=True),
            "now": _measures(comparison.stats(at), labelled),
            "alerts_a_day": _alerts_a_day(comparison, at),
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
        "alerts_a_day": _alerts_a_day(comparison, ANY),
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
