"""What results look like when a prompt or a notebook shows them."""

from collections.abc import Sequence

from rich.console import RenderableType

from sapwood.base.words import counted, printable
from sapwood.findings import Findings
from sapwood.report.page.templating import render
from sapwood.report.terminal.incidents import largest_incidents, leading_cases
from sapwood.report.terminal.tables import as_text, rules_table
from sapwood.report.words.allow import allow_card
from sapwood.report.words.held_out import held_out_sentence
from sapwood.report.words.notes import brief_notes
from sapwood.report.words.schema import schema_line
from sapwood.report.words.summary import (
    Listing,
    findings_headline,
    headline,
    measures_listing,
    recall_by_kind,
    size_sentence,
    summary_listing,
)
from sapwood.rules.rule_set import PlainRuleSet

_SHOWN_RULES = 30

Card = tuple[str, Listing, list[str]]  # a heading, a table and notes


def findings_card(findings: Findings) -> Card:
    rules, tally = findings.summary
    study = findings.study
    heading = findings_headline(findings)
    size = size_sentence(tally, study.flagged_by)
    setting = [printable(findings.scope), schema_line(study.schema)]
    if cases := study.episodes.cases and leading_cases(findings.incidents):
        lines = [size, *setting, f"\n{cases}\n", heading.removeprefix(size).lstrip()]
    else:
        lines = [heading, *setting]
    heading = "\n".join(filter(None, lines))
    listing = summary_listing(
        rules, tally, findings.checks, study.options["check"] or "", findings.words
    )
    return heading, listing, _notes(rules)


def _notes(rules: PlainRuleSet) -> list[str]:
    return brief_notes(rules.notes, rules.rules, rest_in=".notes")


def _rule_set_card(rules: PlainRuleSet) -> Card:
    if rules.origin.is_allow_list:
        return allow_card(rules)
    notes = _notes(rules)
    if rules.tally and rules.rules:
        heading = headline(rules.tally, "", rules.held_out)
        return heading, summary_listing(rules, rules.tally), notes
    heading = f"RuleSet of {counted(len(rules.rules), 'rule')}"
    if len(rules.rules) > _SHOWN_RULES:
        heading += f", the first {_SHOWN_RULES} shown"
    heading += f". {held_out_sentence(rules.held_out)}" if rules.held_out else "."
    return (heading, measures_listing(rules.rules[:_SHOWN_RULES]), notes)


def below_the_rules(findings: Findings) -> list[RenderableType]:
    parts: list[RenderableType] = []
    if findings.rules and findings.recall_by_kind:
        parts += [
            "",
            recall_by_kind(str(findings.study.options["check"]), findings.recall_by_kind),
        ]
    return [*parts, *largest_incidents(findings.incidents, has_rules=bool(findings.rules))]


def _text(card: Card, more: Sequence[RenderableType] = ()) -> str:
    heading, listing, notes = card
    table: list[RenderableType] = ["", rules_table(listing)] if listing.lines else []
    return as_text([heading, *table, *more, "", *notes])


def card_html(card: Card) -> str:
    return render("card.html", heading=card[0], listing=card[1], notes=card[2])


def findings_text(findings: Findings) -> str:
    return _text(findings_card(findings), below_the_rules(findings))


def findings_html(findings: Findings) -> str:
    return card_html(findings_card(findings))


def rule_set_text(rules: PlainRuleSet) -> str:
    return _text(_rule_set_card(rules))


def rule_set_html(rules: PlainRuleSet) -> str:
    return card_html(_rule_set_card(rules))
