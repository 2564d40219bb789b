"""Reasons as blocks of text, for the terminal and for notebooks."""

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sapwood.findings import Findings
from sapwood.reasons.reason import PlainReason, rule_text
from sapwood.report.page.templating import render
from sapwood.report.words.reason_influence import influence_sentences
from sapwood.report.words.reasons import evidence_and_counts, grade, strength
from sapwood.report.words.summary import Listing, row_name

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
