"""A slice that fails more often but not always, in words."""

from typing import Any

from sapwood.base.words import anomalies, percent
from sapwood.rules.rule import PlainRule
from sapwood.search.slices import excess_of


def slice_sentence(rule: PlainRule) -> str:
    """Empty if the rule is no such slice."""
    if (excess := excess_of(rule)) is None:
        return ""
    return (
        f"Its rate is {_rate(excess.rate)}, against {_rate(excess.others_rate)} in the other rows: "
        f"an excess of {anomalies(round(excess.anomalies))}, {percent(excess.share)} of all."
    )


def describe_slice(rule: PlainRule) -> dict[str, Any]:
    """What a rule's JSON gains if it is such a slice."""
    excess = excess_of(rule)
    return {"slice": excess._asdict()} if excess else {}


def _rate(rate: float) -> str:
    return f"{100 * rate:.2g}%" if 1e-6 < rate < 0.1 else percent(rate)
