"""A reason in words."""

from sapwood.base.words import counted, percent
from sapwood.reasons.evidence import UsualPart
from sapwood.reasons.reason import PlainReason, ReasonVerdict
from sapwood.report.words.reason_evidence import evidence_text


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
