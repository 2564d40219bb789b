"""A reason in words, for the terminal and for notebooks."""

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sapwood.base.words import counted, percent
from sapwood.reasons.reason import ORDINARY, PRECISE, PlainReason, effects_of, strength
from sapwood.reasons.sentences import counterfactual_sentence, disagreement, leading_columns
from sapwood.report.notebook import card_html
from sapwood.report.wording import Listing

_ON_PARTS = ("contains", "starts with", "ends with", "in network", "not in network")


def reason_block(name: str, reason: PlainReason) -> list[RenderableType]:
    colour = "yellow" if reason.verdict == ORDINARY else "green"
    verdict = Text(f"[{strength(reason)}]", style=colour)
    head = Text.assemble((f"{name}: ", "bold"), str(reason), "  ", verdict)
    return [head, *(Padding(Text(line), (0, 0, 0, 2), expand=False) for line in _lines(reason))]


def reason_html(reason: PlainReason) -> str:
    return card_html((f"{reason} ({strength(reason)})", Listing((), []), _lines(reason)))


def _lines(reason: PlainReason) -> list[str]:
    return [
        evidence_and_counts(reason),
        *(f"or, by other columns: {other}" for other in reason.alternatives),
        *influence_sentences(reason),
    ]


def grade(reason: PlainReason) -> str:
    """One word for its verdict: "strong", "precise" or "weak"."""
    return "strong" if reason.strong else "precise" if reason.verdict == PRECISE else "weak"


def evidence_and_counts(reason: PlainReason) -> str:
    """The row's values beside the usual ones, and how many rows its rule matches."""
    return f"{reason.evidence} {count_sentence(reason)}".strip()


def count_sentence(reason: PlainReason) -> str:
    sentences = []
    ops = [condition.op for condition in reason.rule.conditions] if reason.rule else []
    is_counted = len(ops) == 1 and (ops[0] in _ON_PARTS or reason.normal_matched)  # in its evidence
    if is_counted and not reason._summary_rule:
        others = counted(
            reason.other_anomalies or 0, "other anomaly matches", "other anomalies match"
        )
        sentences += [f"{others}."] * bool(reason.other_anomalies)
    elif reason.rule:
        sentences.append(_own_counts(reason))
    if reason._summary_rule:
        number, precision = reason._summary_rule
        sentences.append(
            f"It fits rule {number} of the summary, which is {percent(precision)} precise."
        )
    return " ".join(sentences)


def _own_counts(reason: PlainReason) -> str:
    checked, matched = counted(reason.normal_checked, "normal row"), reason.normal_matched
    normal = (
        f"{matched:,} of the {checked} {'matches' if matched == 1 else 'match'}"
        if matched
        else f"None of the {checked} matches"
    )
    if not reason.other_anomalies:
        return f"{normal}."
    others = counted(reason.other_anomalies, "other anomaly does", "other anomalies do")
    return f"{normal}; {others}."


def influence_sentences(reason: PlainReason) -> list[str]:
    lead = "The detector responds to" if effects_of(reason).by_detector else "Oddest columns:"
    sentences = (
        f"{lead} {leading_columns(reason)}.",
        disagreement(reason),
        counterfactual_sentence(reason),
    )
    return list(filter(None, sentences))
