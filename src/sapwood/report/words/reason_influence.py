"""A reason's importance and its counterfactual, in words."""

from functools import lru_cache

from sapwood.base.words import percent, printable, rounded, shorten
from sapwood.reasons.reason import CellChange, Effects, PlainReason, effects_of
from sapwood.report.words.reason_evidence import cell_text

_LONGEST_NUMBER = 10  # characters
_LONGEST_TEXT = 80


def influence_sentences(reason: PlainReason) -> list[str]:
    effects = effects_of(reason)
    if reason.rule is None and not effects.by_detector:
        return []
    lead = "The detector responds to" if effects.by_detector else "Oddest columns:"
    sentences = f"{lead} {leading_columns(effects)}.", counterfactual_sentence(effects)
    return list(filter(None, sentences))


def leading_columns(effects: Effects) -> str:
    """Such as `bytes_out 81%, service 19%`."""
    return _shares_text(*effects.shares.items())


@lru_cache  # the rows of one attack have the same shares
def _shares_text(*shares: tuple[str, float]) -> str:
    return printable(
        ", ".join(f"{shorten(name)} {percent(round(share, 6))}" for name, share in shares)
    )


def counterfactual_sentence(effects: Effects) -> str | None:
    _, changes, by_detector = effects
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
