"""A reason in words, for the terminal and for notebooks."""

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sapwood.base.words import counted
from sapwood.search.reasons.reason import PlainReason, strength
from sapwood.views.notebook import card_html
from sapwood.views.wording import Listing


def reason_block(name: str, reason: PlainReason) -> list[RenderableType]:
    verdict = Text(f"[{strength(reason)}]", style="green" if reason.strong else "yellow")
    lines = [f"{reason.evidence} {count_sentence(reason)}".strip()]
    lines += [f"or, by other columns: {other}" for other in reason.alternatives]
    head = Text.assemble((f"{name}: ", "bold"), str(reason), "  ", verdict)
    return [head, *(Padding(Text(line), (0, 0, 0, 2), expand=False) for line in lines)]


def count_sentence(reason: PlainReason) -> str:
    if reason.rule is None:
        return ""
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


def reason_html(reason: PlainReason) -> str:
    notes = [f"{reason.evidence} {count_sentence(reason)}"]
    notes += [f"or, by other columns: {other}" for other in reason.alternatives]
    return card_html((f"{reason} ({strength(reason)})", Listing((), []), notes))
