"""What results look like when a prompt or a notebook shows them."""

from rich.console import RenderableType

from sapwood.base.notes import worded
from sapwood.base.words import counted, percent, printable
from sapwood.findings import Findings
from sapwood.report import wording
from sapwood.report.templating import render
from sapwood.report.terminal import as_text, rules_table
from sapwood.report.wording import Listing
from sapwood.rules.rule_set import PlainRuleSet

_SHOWN_RULES = 30

Card = tuple[str, Listing, list[str]]  # a heading, a table and notes


def findings_card(findings: Findings) -> Card:
    rules, tally = findings.summary
    study = findings.study
    heading = wording.headline(tally, study.flagged_by, rules.held_out, study.options["group"])
    listing = wording.summary_listing(
        rules.rules, tally, findings.checks, study.options["check"] or ""
    )
    return heading, listing, list(map(printable, worded(rules.notes)))


def _rule_set_card(rules: PlainRuleSet) -> Card:
    heading = f"RuleSet of {counted(len(rules.rules), 'rule')}"
    if len(rules.rules) > _SHOWN_RULES:
        heading += f", the first {_SHOWN_RULES} shown"
    if held_out := rules.held_out:
        recall, precision = percent(held_out.recall), percent(held_out.precision)
        heading += (
            f"; {wording.held_out_phrase(held_out)}, {recall} recall at {precision} precision"
        )
    return (
        f"{heading}.",
        wording.measures_listing(rules.rules[:_SHOWN_RULES]),
        list(map(printable, worded(rules.notes))),
    )


def _text(card: Card) -> str:
    heading, listing, notes = card
    table: list[RenderableType] = ["", rules_table(listing)] if listing.lines else []
    return as_text([heading, *table, "", *(f"Note: {note}" for note in notes)])


def card_html(card: Card) -> str:
    return render("card.html", heading=card[0], listing=card[1], notes=card[2])


def findings_text(findings: Findings) -> str:
    return _text(findings_card(findings))


def findings_html(findings: Findings) -> str:
    return card_html(findings_card(findings))


def rule_set_text(rules: PlainRuleSet) -> str:
    return _text(_rule_set_card(rules))


def rule_set_html(rules: PlainRuleSet) -> str:
    return card_html(_rule_set_card(rules))
