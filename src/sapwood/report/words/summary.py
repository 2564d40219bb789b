"""The sentences and table rows that the terminal, notebooks and the report share."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sapwood.base.words import (
    anomalies,
    counted,
    exact,
    listing,
    percent,
    printable,
    rounded,
    shorten,
)
from sapwood.findings import Findings
from sapwood.report.words.held_out import held_out_alerts_sentence, held_out_sentence, raised
from sapwood.report.words.slices import slice_sentence
from sapwood.rules.measures import AlertCounts, HeldOut, Stats, Tally
from sapwood.rules.phrases import abridged
from sapwood.rules.quoting import quoted
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import MeanScores, PlainRuleSet

_CHECK_VALUES = 5
_MOST_KINDS = 12
_LOW_PRECISION = 0.4


class Line(NamedTuple):
    number: str  # empty on a line that belongs to the rule above it
    text: str
    figures: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()


class Listing(NamedTuple):
    headings: tuple[str, ...]  # of the figures
    lines: list[Line]

    def cautions(self) -> list[str]:
        """Say each caution once, with the rules that it is about."""
        numbers: dict[str, list[str]] = {}
        for line in self.lines:
            for caution in line.cautions:
                numbers.setdefault(caution, []).append(line.number)
        return [
            printable(f"Caution, rule{'s' * (len(on) > 1)} {listing(on, len(on))}: {caution}.")
            for caution, on in numbers.items()
        ]


_ONLY_EXTREMES = "they are only the extremes that chance would give"
_QUIET_LOG = "no case and no row is unusual enough"


def headline(
    tally: Tally, flagged_by: str, held_out: HeldOut | None, alerts: AlertCounts | None = None
) -> str:
    """One line on these rows, and one on what to expect of the next."""
    first = f"{size_sentence(tally, flagged_by)}  {coverage_sentence(tally, alerts)}"
    if not held_out or not len(tally.matched):
        return first
    if alerts and held_out.alerts:
        return f"{first}\n{held_out_alerts_sentence(held_out, held_out.alerts)}"
    return f"{first}\n{held_out_sentence(held_out)}"


def findings_headline(findings: Findings) -> str:
    (saved, tally), study = findings.summary, findings.study
    if study.only_noise:
        outcome = _ONLY_EXTREMES if tally.totals[1] else _QUIET_LOG
        return f"{size_sentence(tally, study.flagged_by)}  Nothing stands apart: {outcome}."
    return headline(tally, study.flagged_by, saved.held_out, findings.alerts)


def size_sentence(tally: Tally, flagged_by: str) -> str:
    """Rules by themselves do not remember how their anomalies were flagged."""
    rows, flagged = (
        counted(int(tally.totals.sum()), "row"),
        f" ({flagged_by})" if flagged_by else "",
    )
    return printable(f"{rows}, {anomalies(int(tally.totals[1]))}{flagged}.")


def coverage_sentence(tally: Tally, alerts: AlertCounts | None = None) -> str:
    """Say what the rules catch: in alerts where there are any, since the table has the rows."""
    count, together = len(tally.matched), tally.together()
    if not count:
        return "No rule holds up."
    catch = counted(count, "rule catches", "rules catch")
    if alerts:
        return printable(f"Counting each {alerts.entity} once a day, {catch} {raised(alerts)}.")
    right = f"{percent(together.precision)} of {'its' if count == 1 else 'their'} matches are right"
    if together.precision < _LOW_PRECISION and together.lift > 1:
        right += f": {together.lift:,.1f} times the usual rate"
    return f"{catch} {percent(together.recall)} of them, and {right}."


def cautions_on(saved: PlainRuleSet, at: int) -> tuple[str, ...]:
    """A rule's own cautions or, with none, one if most searches that tested the set missed it."""
    held_out, cautions = saved.held_out, saved.rules[at].cautions
    if held_out and held_out.times_found and 2 * held_out.times_found[at] < held_out.folds:
        return cautions or ("seldom found again in a search of part of the rows",)
    return cautions


def summary_listing(
    saved: PlainRuleSet,
    tally: Tally,
    checks: Sequence[Mapping[str, int]] | None = None,
    check: str = "",
    words: Sequence[Mapping[str, tuple[int, int]]] = (),
) -> Listing:
    """List measured rules, typed or found. The figures so far show where the set can be cut."""
    lines = []
    headings = ["anomalies", "new", "normal", "precision", "recall\nso far", "precision\nso far"]
    headings += ["mean score\nand others’"] if saved.mean_scores else []
    for at, rule in enumerate(saved.rules):
        (odd, normal, precision), so_far = _counts(rule), tally.together(at + 1)
        figures = [odd, f"{tally.first[at, 1]:,}", normal, precision]
        figures += [percent(so_far.recall), _precision(so_far)]
        if saved.mean_scores:
            figures.append(mean_scores(saved.mean_scores.get(rule)))
        text = abridged(rule.conditions)
        lines.append(Line(str(at + 1), text, tuple(figures), cautions_on(saved, at)))
        if sentence := slice_sentence(rule):
            lines.append(Line("", sentence))
        if words and words[at]:
            lines.append(Line("", by_word(words[at])))
        lines += (
            line._replace(figures=(line.figures[0], "", *line.figures[1:]))
            for line in _alternatives(rule)
        )
        if checks:
            lines.append(Line("", printable(f"{check}: {breakdown(checks[at])}")))
    return Listing(tuple(headings), lines)


def mean_scores(scores: MeanScores | None) -> str:
    """
    >>> mean_scores(MeanScores(0.91234, 0.1))
    '0.9123 vs 0.1'
    """
    return " vs ".join(rounded(*scores)).replace("None", "–") if scores else "–"


def measures_listing(rules: Sequence[PlainRule]) -> Listing:
    """For any set of rules: as many measures as they have."""
    boosted = any(rule.stats and rule.stats.confidence_boost is not None for rule in rules)
    lines = []
    for at, rule in enumerate(rules):
        figures = _counts(rule)
        if stats := rule.stats:
            figures += (percent(stats.support), f"{stats.lift:.2f}")
            figures += (_boost(stats.confidence_boost),) if boosted else ()
        lines += [Line(str(at + 1), abridged(rule.conditions), figures, rule.cautions)]
        lines += _alternatives(rule)
    headings = ("anomalies", "normal", "precision", "support", "lift", *["boost"] * boosted)
    return Listing(headings if any(rule.stats for rule in rules) else (), lines)


def matches_listing(rules: Sequence[PlainRule], tally: Tally) -> Listing:
    """For rules on data without labels."""
    matched, first = tally.matched.sum(axis=1), tally.first.sum(axis=1)
    lines = [
        Line(
            str(at + 1),
            abridged(rule.conditions),
            (f"{matched[at]:,}", f"{first[at]:,}"),
            rule.cautions,
        )
        for at, rule in enumerate(rules)
    ]
    return Listing(("rows", "new"), lines)


def breakdown(counts: Mapping[str, int]) -> str:
    shown = [
        f"{shorten(value, 30)} {rows:,}" for value, rows in list(counts.items())[:_CHECK_VALUES]
    ]
    rest = list(counts.values())[_CHECK_VALUES:]
    return ", ".join(shown + [f"{counted(len(rest), 'other value')} {sum(rest):,}"] * bool(rest))


def by_word(counts: Mapping[str, tuple[int, int]]) -> str:
    """
    >>> by_word({"xml": (49, 12), ".env": (0, 120)})
    'anomalies by word: ".env" 120, "xml" 12 (and 49 normal)'
    """
    ranked = sorted(counts.items(), key=lambda item: -item[1][1])
    shown = (
        f"{quoted(word)} {odd:,}" + f" (and {normal:,} normal)" * bool(normal)
        for word, (normal, odd) in ranked
    )
    return printable(f"anomalies by word: {', '.join(shown)}")


def recall_by_kind(check: str, counts: Mapping[str, tuple[int, int]]) -> str:
    shown = [
        f"{shorten(kind, 30)} {found:,} of {every:,}" for kind, (found, every) in counts.items()
    ]
    return printable(f"Anomalies covered, by {check}: {listing(shown, most=_MOST_KINDS)}.")


def row_name(position: int | None, id_column: str | None, identifier: object) -> str:
    named = "" if id_column is None else printable(shorten(f"{id_column} {exact(identifier)}", 80))
    return named if position is None else f"Row {position}" + (f" ({named})" if named else "")


def _counts(rule: PlainRule) -> tuple[str, ...]:
    if (stats := rule.stats) is None:
        return ()
    return f"{stats.anomalies:,}", f"{stats.matched - stats.anomalies:,}", _precision(stats)


def _precision(stats: Stats) -> str:
    return percent(stats.precision) if stats.matched else "–"


def _alternatives(rule: PlainRule) -> Iterator[Line]:
    for other in rule.alternatives:
        yield Line("", f"or, by other columns: {abridged(other.conditions)}", _counts(other))


def _boost(boost: float | None) -> str:
    return "–" if boost is None else "inf" if math.isinf(boost) else f"{boost:.2f}"
