"""An allow-list in words. What it would hide comes before what it would save."""

from typing import Any

from sapwood.base.notes import worded
from sapwood.base.words import counted, percent, printable
from sapwood.report.words.summary import Line, Listing
from sapwood.rules import rules_file
from sapwood.rules.measures import HeldOut, Stats, Tally, Unit, unseen_units
from sapwood.rules.phrases import abridged
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet

_SHOWN_GAPS = 2


def allow_card(rules: PlainRuleSet, tally: Tally | None = None) -> tuple[str, Listing, list[str]]:
    """A heading, a table and notes. Without a tally, the counts are those that the rules carry."""
    together = tally.together() if tally else rules.together
    lines = [_headline(len(rules.rules), together)]
    if rules.held_out and rules.rules:
        lines.append(_held_out_sentence(rules.held_out))
    stats = [tally.stats(at) if tally else rule.stats for at, rule in enumerate(rules.rules)]
    rows = [
        Line(str(number), _rule_text(rule), _counts(counts), rule.cautions)
        for number, (rule, counts) in enumerate(zip(rules.rules, stats, strict=True), 1)
    ]
    headings = ("anomalies hidden", "false alerts") if any(stats) else ()
    notes = [printable(f"Note: {note}") for note in worded(rules.notes)]
    return "\n".join(map(printable, lines)), Listing(headings, rows), notes


def describe_allow_list(rules: PlainRuleSet, together: Stats) -> dict[str, Any]:
    """For JSON: the counts of the headline, and then the rules file."""
    return {
        "rows": together.total_rows,
        "anomalies": together.total_anomalies,
        "hidden": together.anomalies,
        "suppressed": together.matched - together.anomalies,
        **rules_file.write(rules),
        "notes": worded(rules.notes),
    }


def _rule_text(rule: PlainRule) -> str:
    """An alert in JSON may lack dozens of keys, which would bury the conditions that say most."""
    gaps = [condition for condition in rule.conditions if condition.op == "is missing"]
    if len(gaps) <= _SHOWN_GAPS + 1:
        return abridged(rule.conditions)
    shown = abridged(c for c in rule.conditions if c not in gaps[_SHOWN_GAPS:])
    return f"{shown} and … {len(gaps) - _SHOWN_GAPS:,} more columns are missing"


def _headline(rules: int, together: Stats | None) -> str:
    """
    >>> _headline(2, Stats(903, 3, 1500, 500))
    'An allow-list of 2 rules would hide 3 of 500 true anomalies (0.6%), and suppress 900 of 1,000 false alerts (90%).'
    """  # noqa: E501
    if not rules:
        return "No alerts are safe to suppress."
    subject = f"An allow-list of {counted(rules, 'rule')}"
    if together is None:
        return f"{subject}."
    true = counted(together.total_anomalies, "true anomaly", "true anomalies")
    false = together.total_rows - together.total_anomalies
    suppressed = together.matched - together.anomalies
    return (
        f"{subject} would hide {together.anomalies:,} of {true} ({percent(together.recall)}), and "
        f"suppress {suppressed:,} of {counted(false, 'false alert')} "
        f"({percent(suppressed / max(false, 1))})."
    )


def _held_out_sentence(held_out: HeldOut) -> str:
    unseen = f", on {unseen_units(held_out.by, held_out.key)}" * (held_out.by != Unit.ROWS)
    hidden = f"{round(held_out.recall * held_out.anomalies):,} of {held_out.anomalies:,}"
    sentence = f"Held out{unseen}, it hid {hidden} ({percent(held_out.recall)})"
    if held_out.suppressed is not None:
        sentence += f" and suppressed {percent(held_out.suppressed)}"
    if held_out.recall_range is None:
        return f"{sentence}."
    most = percent(held_out.recall_range[1])
    return f"{sentence}. Of new anomalies like these, expect it to hide up to {most}."


def _counts(stats: Stats | None) -> tuple[str, ...]:
    return (f"{stats.anomalies:,}", f"{stats.matched - stats.anomalies:,}") if stats else ()
