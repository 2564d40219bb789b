"""Rules then and now, as text and tables."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table

from sapwood.base.words import anomalies, percent, printable
from sapwood.monitor.monitoring import Periods, ThenAndNow
from sapwood.report.terminal.tables import rules_table
from sapwood.report.words.monitoring import (
    alert_trend,
    comparison_headline,
    comparison_listing,
    finding_sentence,
    period_name,
)
from sapwood.report.words.summary import measures_listing
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.alerting import ALL, ANY

_SHOWN_PERIODS = 14


def comparison_parts(comparison: ThenAndNow) -> list[RenderableType]:
    parts: list[RenderableType] = [comparison_headline(comparison)]
    if comparison.saved.rules:
        parts += ["", rules_table(comparison_listing(comparison))]
    if comparison.saved.rules and (alerts := comparison.alerts):
        entity = printable(alerts.entity.name)
        parts += [
            "",
            f"Alerts a day, at most one for each {entity}: {alert_trend(comparison, ANY)}.",
        ]
    if comparison.findings:
        parts += ["", *map(finding_sentence, comparison.findings)]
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
