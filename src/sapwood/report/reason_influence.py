"""A reason's importance and its counterfactual, in words."""

from sapwood.base.words import percent, printable, rounded, shorten
from sapwood.reasons.reason import CellChange, PlainReason, effects_of
from sapwood.report.reason_evidence import cell_text

_LONGEST_NUMBER = 10  # characters
_LONGEST_TEXT = 80


def influence_sentences(reason: PlainReason) -> list[str]:
    by_detector = effects_of(reason).by_detector
    if reason.rule is None and not by_detector:
        return []
    lead = "The detector responds to" if by_detector else "Oddest columns:"
    sentences = f"{lead} {leading_columns(reason)}.", counterfactual_sentence(reason)
    return list(filter(None, sentences))


def leading_columns(reason: PlainReason) -> str:
    """Such as `bytes_out 81%, service 19%`."""
    shares = effects_of(reason).shares.items()
    return printable(
        ", ".join(f"{shorten(name)} {percent(round(share, 6))}" for name, share in shares)
    )


def counterfactual_sentence(reason: PlainReason) -> str | None:
    _, changes, by_detector = effects_of(reason)
    if not changes:
        return None
    outcome = "not be flagged" if by_detector else "look like the normal rows"
    return printable(f"With {', and '.join(map(_change, changes))}, it would {outcome}.")


def _change(change: CellChange) -> str:
    name, actual, usual = change
    new, old = _value(usual), _value(actual)
    if isinstance(usual, float) and len(new) > _LONGEST_NUMBER:
        short, actual_short = rounded(usual, actual)
        new, old = f"about {short}", actual_short if isinstance(actual, float) else old
    verb = "" if usual is None else "set to " if isinstance(usual, str | bool | list) else "at "
    return f"{shorten(name)} {verb}{new}, not {old}"


def _value(value: object) -> str:
    if isinstance(value, str):
        return f'"{shorten(value, _LONGEST_TEXT)}"'
    return "missing" if value is None else shorten(cell_text(value), _LONGEST_TEXT)
