"""A reason's importance and its counterfactual, in words."""

from sapwood.base.words import counted, listing, percent, printable, rounded, shorten
from sapwood.reasons.reason import CellChange, PlainReason, effects_of, most_important
from sapwood.report.reason_evidence import cell_text

_NAMED = 4  # columns
_SPELLED = 6  # changes
_LONGEST_NUMBER = 10  # characters
_LEAST_SHARE = 0.05
_UNHEEDED = 0.1  # of the importance


def influence_sentences(reason: PlainReason) -> list[str]:
    lead = "The detector responds to" if effects_of(reason).by_detector else "Oddest columns:"
    sentences = (
        f"{lead} {leading_columns(reason)}.",
        _disagreement(reason),
        counterfactual_sentence(reason),
    )
    return list(filter(None, sentences))


def leading_columns(reason: PlainReason) -> str:
    """Such as `bytes_out 81%, service 12%`."""
    first, *others = most_important(reason, _NAMED).items()
    named = [first, *(other for other in others if other[1] >= _LEAST_SHARE)]
    return printable(
        ", ".join(f"{shorten(name)} {percent(round(share, 6))}" for name, share in named)
    )


def _disagreement(reason: PlainReason) -> str | None:
    """Where a row is odd for one reason and flagged for another."""
    if reason.rule is None or not effects_of(reason).by_detector:
        return None
    shares, columns = reason.importance, reason._source.columns
    if sum(shares.get(name, 0) for name in columns) >= _UNHEEDED * max(shares.values()):
        return None
    return printable(
        f"The rule says why the row is odd, but not why it was flagged: the detector responds to "
        f"{shorten(next(iter(shares)))}, and hardly to {listing(columns, joint='or')}."
    )


def counterfactual_sentence(reason: PlainReason) -> str | None:
    changes, by_detector = effects_of(reason)
    if not changes:
        return None
    parts = list(map(_change, changes[:_SPELLED]))
    parts += [counted(len(changes) - _SPELLED, "more change")] * (len(changes) > _SPELLED)
    outcome = "not be flagged" if by_detector else "look like the normal rows"
    return printable(f"With {', and '.join(parts)}, it would {outcome}.")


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
        return f'"{shorten(value, 80)}"'
    return "missing" if value is None else shorten(cell_text(value), 80)
