"""Incidents as blocks of text."""

import re
from collections.abc import Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sapwood.base.errors import InputError
from sapwood.incidents.finding import Incidents, gathering_of
from sapwood.incidents.gathering import Gathering
from sapwood.report.words.cases import unusual_text
from sapwood.report.words.incidents import (
    change_text,
    largest,
    overview,
    relations,
    title,
    verdict_sentence,
    what_happened,
    worth_listing,
)

_SHOWN, _SHOWN_WITHOUT_RULES = 3, 5
_SHOWN_CASES = 8


def largest_incidents(incidents: Incidents, *, has_rules: bool) -> list[RenderableType]:
    """For the terminal, after the rules. Nothing if the anomalies do not come together."""
    among = gathering_of(incidents)
    if among is None or among.are_cases or not largest(among, 1):
        return []
    numbers = worth_listing(among, _SHOWN if has_rules else _SHOWN_WITHOUT_RULES)
    parts: list[RenderableType] = ["", overview(among, len(numbers))]
    for number in numbers:
        parts += _block(among, number, [what_happened(among, number), relations(among, number)])
    return parts


def leading_cases(incidents: Incidents) -> str:
    """The built-in detector's most unusual cases, which come before the rules."""
    among = gathering_of(incidents)
    if among is None or not among.are_cases:
        return ""
    numbers = worth_listing(among, _SHOWN_CASES)
    lines = [overview(among, len(numbers))]
    for number in numbers:
        lines += [f"Incident {number}: {title(among, number)}", f"  {what_happened(among, number)}"]
    return "\n".join(lines)


def incident_block(
    incidents: Incidents, number: int, raw_lines: Sequence[str]
) -> list[RenderableType]:
    """One incident with each of its notable changes, for `sapwood why`."""
    among = gathering_of(incidents)
    assert among is not None
    comparison = among.comparison(number)
    told = comparison.leading(len(comparison.changes))
    lines = [unusual_text(among.oddities(number)), verdict_sentence(among, number)]
    lines += (f"  {change_text(among, change)}" for change in told)
    return _block(among, number, [*lines, relations(among, number), *raw_lines])


def incident_number(incidents: Incidents, typed: str) -> int:
    """Checks a number that a user typed."""
    if not incidents:
        raise InputError("There are no incidents, since no anomaly has a time.")
    if not re.fullmatch("[0-9]{1,18}", typed) or not 1 <= int(typed) <= len(incidents):
        raise InputError(f"Incidents are numbered from 1 to {len(incidents):,}; got {typed!r}.")
    return int(typed)


def _block(among: Gathering, number: int, lines: Sequence[str]) -> list[RenderableType]:
    strong = among.comparison(number).strong
    verdict = Text("[strong]" if strong else "[weak]", style="green" if strong else "yellow")
    head = Text.assemble((f"Incident {number}: ", "bold"), title(among, number), "  ", verdict)
    return [head, *(Padding(Text(line), (0, 0, 0, 2), expand=False) for line in lines if line)]
