"""What an export gives, and how it says that it cannot keep a rule's meaning."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.words import option, printable
from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule

Numbered: TypeAlias = Mapping[int, PlainRule]  # by the numbers that the user knows them by


class Export(NamedTuple):
    text: str
    notes: list[Note]  # the ways in which it may select other rows than the rules do


def each_condition(rules: Numbered) -> Iterator[tuple[int, Condition]]:
    """With its rule's number."""
    return ((number, c) for number, rule in rules.items() for c in rule.conditions)


def caution_lines(rules: Numbered) -> list[str]:
    """The rules' cautions, without anything that could end or alter a comment in any language."""
    lines = (f"Caution, rule {n}: {text}" for n, rule in rules.items() for text in rule.cautions)
    return [re.sub(r"[*`$;%?\\]", "_", printable(line)) for line in lines]


def refuse_faults(rules: Numbered, target: str, fault: Callable[[Condition], str | None]) -> None:
    """Raise one error for all the conditions that have a fault."""
    faults = [f"rule {n} ({c}): {cause}" for n, c in each_condition(rules) if (cause := fault(c))]
    if faults:
        raise InputError(
            f"Cannot export {'; '.join(faults)}. "
            f"To find only rules that it can express, search with {option('target', target)}."
        )
