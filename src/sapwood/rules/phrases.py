"""How a rule's conditions read together: a lower and an upper bound on one term are one phrase."""

from collections.abc import Iterable
from typing import NamedTuple

from sapwood.base.words import exact, printable
from sapwood.rules.condition import Condition, shown_value, term_text, unit_of

_LOWER, _UPPER = {">": "<", ">=": "<="}, ("<", "<=")


class Phrase(NamedTuple):
    text: str
    conditions: tuple[Condition, ...]  # one, or a lower and an upper bound


def phrases(conditions: Iterable[Condition]) -> list[Phrase]:
    """The phrases, each at the place of its first condition.

    >>> [phrase.text for phrase in phrases([Condition("a", "<=", 7), Condition("a", ">", 3)])]
    ['3 < a <= 7']
    """
    left, found = list(conditions), []
    while left:
        first = left.pop(0)
        pairs = (pair for other in left for pair in ((first, other), (other, first)))
        bounds = next((pair for pair in pairs if _is_range(*pair)), None)
        if bounds:
            left.remove(bounds[bounds[0] is first])
        found.append(
            Phrase(_range_text(*bounds), bounds) if bounds else Phrase(str(first), (first,))
        )
    return found


def _is_range(low: Condition, high: Condition) -> bool:
    same_term = term_text(low) == term_text(high) and low.term == high.term
    return same_term and low.op in _LOWER and high.op in _UPPER


def _range_text(low: Condition, high: Condition) -> str:
    term = term_text(low)
    return printable(f"{_limit(low)} {_LOWER[low.op]} {term} {high.op} {_limit(high)}")


def _limit(bound: Condition) -> str:
    return exact(shown_value(bound)) + unit_of(bound)
