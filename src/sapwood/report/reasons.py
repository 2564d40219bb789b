"""A reason in words, for the terminal and for notebooks."""

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sapwood.base.words import counted, percent
from sapwood.reasons.reason import PlainReason, ReasonVerdict
from sapwood.report.notebook import card_html
from sapwood.report.reason_evidence import evidence_text
from sapwood.report.reason_influence import influence_sentences
from sapwood.report.wording import Listing

_ON_PARTS = ("contains", "starts with", "ends with", "in network", "not in network")


def reason_block(name: str, reason: PlainReason) -> list[RenderableType]:
    colour = "yellow" if reason.verdict == ReasonVerdict.ORDINARY else "green"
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
    if reason.strong:
        return "strong"
    return "precise" if reason.verdict == ReasonVerdict.PRECISE else "weak"


def strength(reason: PlainReason) -> str:
    """Such as `strong: like no normal row`."""
    if reason.verdict == ReasonVerdict.PRECISE:
        return str(reason.verdict)
    return f"{grade(reason)}: {reason.verdict}"


def evidence_and_counts(reason: PlainReason) -> str:
    """The row's values beside the usual ones, and how many rows its rule matches."""
    return f"{evidence_text(reason)} {count_sentence(reason)}".strip()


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
        sentences.append(_both_counts(reason))
    if reason._summary_rule:
        number, precision = reason._summary_rule
        sentences.append(
            f"It fits rule {number} of the summary, which is {percent(precision)} precise."
        )
    if reason._is_tail:
        sentences.append("But any table has such extremes, and it was flagged for being one.")
    return " ".join(sentences)


def _both_counts(reason: PlainReason) -> str:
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
