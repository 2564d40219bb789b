"""The schema in words: one line above the rules, and every decision for `--kinds` and the JSON."""

from collections.abc import Iterator
from typing import NamedTuple

from sapwood.base.words import exact, listing, printable
from sapwood.schema.roles import TESTED_ROLES, Decision
from sapwood.schema.schema import Schema

_MOST_NAMED = 4  # columns


class Guess(NamedTuple):
    """One decision about one column."""

    column: str
    role: str
    tier: str  # empty where no rule tests the column
    reason: str
    overrule: str  # the keyword of the option that does, if any


def schema_line(schema: Schema) -> str:
    """Name the clock, the keys and any codes for missing readings. Empty if there are none."""
    found, sentences = schema.who_and_when, []
    if found.clock or found.keys:
        keys = ", ".join(key.name for key in found.keys)
        sentences.append(f"Clock: {found.clock.name}." if found.clock else "No clock.")
        sentences.append(f"Keys: {keys}." if keys else "No keys.")
    if found.event_type:
        sentences.append(f"Event type: {found.event_type.name}.")
    coded: dict[tuple[float, ...], list[str]] = {}
    for name, decision in schema.decisions.items():
        if decision.sentinels:
            coded.setdefault(decision.sentinels, []).append(name)
    for codes, names in coded.items():
        columns, values = listing(names, _MOST_NAMED), listing(map(exact, codes), joint="or")
        sentences.append(f"In {columns}, {values} is a code for a missing reading.")
    return printable(" ".join(sentences))


def guesses(schema: Schema) -> Iterator[Guess]:
    """Yield each column's role in rules, and then any duty that it has beside that."""
    for name, decision in schema.decisions.items():
        yield Guess(name, decision.role, _tier(decision), decision.reason, decision.overruled_by)
        if duty := schema.duties.get(name):
            yield Guess(name, duty.role, "", duty.reason, duty.overruled_by)


def _tier(decision: Decision) -> str:
    if decision.role not in TESTED_ROLES:
        return ""
    return "tied" if decision.tied_to else "general"
