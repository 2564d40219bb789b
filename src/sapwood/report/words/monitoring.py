"""Rules then and now, in words."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from sapwood.base.notes import Note, Severity
from sapwood.base.words import anomalies, counted, exact, listing, percent, printable
from sapwood.monitor.monitoring import Finding, Standing, ThenAndNow
from sapwood.monitor.uncovered import NOT_SEARCHED
from sapwood.report.words.summary import Line, Listing
from sapwood.rules.alert_rates import AlertRates
from sapwood.rules.measures import Stats
from sapwood.rules.phrases import abridged
from sapwood.summary.alerting import ANY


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


def blind_sentence(positions: Sequence[int]) -> str:
    numbers = listing(str(at + 1) for at in positions)
    subject = f"Rules {numbers} have" if positions[1:] else f"Rule {numbers} has"
    return f"{subject} gone blind: the data is no longer written as it was. See the notes."


def comparison_headline(comparison: ThenAndNow) -> str:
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


def comparison_listing(comparison: ThenAndNow) -> Listing:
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
            figures.append(alert_trend(comparison, at))
        lines.append(
            Line(str(at + 1), abridged(rule.conditions), (*figures, comparison.verdict(at)))
        )
    optional = ["precision"] * comparison.labelled + ["alerts a day"] * bool(comparison.alerts)
    return Listing(("rows", "fires", *optional, "verdict"), lines)


def alerts_a_day(comparison: ThenAndNow, rule: int) -> dict[str, float | None] | None:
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


def alert_trend(comparison: ThenAndNow, rule: int) -> str:
    rates = alerts_a_day(comparison, rule) or {}
    return " → ".join("–" if rate is None else _count(rate) for rate in rates.values())


def _count(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def _precision(stats: Stats | None) -> str:
    return percent(stats.precision) if stats and stats.matched else "–"


def finding_sentence(finding: Finding) -> str:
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
