"""A reason in words, for the terminal and for notebooks."""

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sapwood.base.words import counted, percent
from sapwood.findings import Findings
from sapwood.reasons.evidence import UsualPart
from sapwood.reasons.reason import PlainReason, ReasonVerdict, rule_text
from sapwood.report.reason_evidence import evidence_text
from sapwood.report.reason_influence import influence_sentences
from sapwood.report.templating import render
from sapwood.report.wording import Listing, row_name

_FEW_ANOMALIES = 10


def few_reasons(findings: Findings) -> dict[str, PlainReason]:
    """Every anomaly's reason by the name of its row, if they are few enough to read."""
    anomalies, column = findings.anomalies, findings.study.options["id"]
    if anomalies.count > _FEW_ANOMALIES or not anomalies.has_positions:
        return {}
    names = (row_name(at, column, anomalies.id_of(at)) for at in anomalies.rows.positions.tolist())
    return dict(zip(names, findings.reasons.all(), strict=True))


def reason_blocks(reasons: dict[str, PlainReason]) -> list[RenderableType]:
    """Each named reason, after an empty line."""
    return [line for name, reason in reasons.items() for line in ("", *reason_block(name, reason))]


def reason_block(name: str, reason: PlainReason) -> list[RenderableType]:
    verdict = Text(f"[{strength(reason)}]", style="yellow" if grade(reason) == "weak" else "green")
    head = Text.assemble((f"{name}: ", "bold"), rule_text(reason), "  ", verdict)
    return [head, *(Padding(Text(line), (0, 0, 0, 2), expand=False) for line in _lines(reason))]


def reason_html(reason: PlainReason, prefix: str = "") -> str:
    heading = f"{prefix}{rule_text(reason)} ({strength(reason)})"
    return render("card.html", heading=heading, listing=Listing((), []), notes=_lines(reason))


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
    if reason.rule is None:
        return ""
    others, matched = reason.other_anomalies, reason.normal_matched
    if isinstance(reason._evidence.usual, UsualPart) and len(reason.rule.conditions) == 1:
        # Its evidence has counted the normal rows.
        return (
            f"{counted(others, 'other anomaly matches', 'other anomalies match')}."
            if others
            else ""
        )
    checked, verb = (
        counted(reason.normal_checked, "normal row"),
        "match" if matched > 1 else "matches",
    )
    text = f"{matched:,} of {checked} {verb}" if matched else f"None of the {checked} {verb}"
    if reason.verdict == ReasonVerdict.RARE:
        text = f"It is rare: {text}"
    if others:
        text += f"; {counted(others, 'other anomaly does', 'other anomalies do')}"
    if reason._summary_rule:
        number, precision = reason._summary_rule
        text += f". It fits rule {number} of the summary, which is {percent(precision)} precise"
    return f"{text}."
