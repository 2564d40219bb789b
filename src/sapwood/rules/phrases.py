"""How a rule's conditions read together: a lower and an upper bound on one term are one phrase."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from sapwood.base.words import exact
from sapwood.rules.condition import Condition, quoted_term, shown_value
from sapwood.rules.tests import Containment, Membership, NetworkMembership

_LOWER, _UPPER = {">": "<", ">=": "<="}, ("<", "<=")
_LISTS = (*Membership.ops, *Containment.ops, *NetworkMembership.ops)
_LIST_CHARACTERS, _ALWAYS_SHOWN = 320, 5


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
        if bounds is None:
            found.append(Phrase(str(first), (first,)))
            continue
        low, high = bounds
        left.remove(high if low is first else low)
        found.append(Phrase(_range_text(low, high), bounds))
    return found


def abridged(conditions: Iterable[Condition]) -> str:
    """Write a rule for a table, where a list is cut once it would take more than a few lines."""
    return " and ".join(map(_with_short_list, phrases(conditions)))


def _with_short_list(phrase: Phrase) -> str:
    condition = phrase.conditions[0]
    values = condition.value if condition.op in _LISTS else ()
    ends = list(accumulate(len(exact(value)) + 2 for value in values))
    kept = max(bisect(ends, _LIST_CHARACTERS), _ALWAYS_SHOWN)
    if len(values) <= kept + 1:
        return phrase.text
    shown = str(replace(condition, value=values[:kept], _typed=None))
    return f"{shown.removesuffix('}')}, … {len(values) - kept:,} more}}"


def _is_range(low: Condition, high: Condition) -> bool:
    return low.op in _LOWER and high.op in _UPPER and quoted_term(low) == quoted_term(high)


def _range_text(low: Condition, high: Condition) -> str:
    least, most = exact(shown_value(low)), exact(shown_value(high))
    return f"{least} {_LOWER[low.op]} {quoted_term(low)} {high.op} {most}"
