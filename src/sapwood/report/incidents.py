"""Incidents in words, as a frame and as JSON."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import polars as pl
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sapwood.base.errors import InputError
from sapwood.base.output import plain
from sapwood.base.table import TICKS_PER_SECOND
from sapwood.base.words import anomalies, counted, exact, listing, percent, printable, shorten
from sapwood.features.clock import duration, ticks_per_second
from sapwood.incidents.change import Change, ChangeOf, Comparison, UsualFrom
from sapwood.incidents.finding import Incidents, gathering_of, incident_of
from sapwood.incidents.gathering import Gathering
from sapwood.rules.tests import quoted

MOST_DESCRIBED = 200  # the largest incidents, whose changes the frame and the JSON have
_SHOWN, _SHOWN_WITHOUT_RULES = 3, 5
_TOLD_CHANGES = 4
_PACE_UNITS = (("a second", 1), ("a minute", 60), ("an hour", 3_600), ("a day", 86_400))
_BASELINES = {
    UsualFrom.BEFORE: "what came just before",
    UsualFrom.AFTER: "what came just after",
    UsualFrom.TABLE: "the table's normal rows",
}


def largest_incidents(incidents: Incidents, *, has_rules: bool) -> list[RenderableType]:
    """For the terminal, after an empty line. Nothing if the anomalies do not come together."""
    among = gathering_of(incidents)
    numbers = largest(among, _SHOWN if has_rules else _SHOWN_WITHOUT_RULES) if among else []
    if not among or not numbers:
        return []
    parts: list[RenderableType] = ["", overview(among, len(numbers))]
    for number in numbers:
        comparison = among.comparison(number)
        parts += _block(among, number, [changes_text(among, comparison), relations(among, number)])
    return parts


def incident_block(incidents: Incidents, number: int) -> list[RenderableType]:
    """One incident with each of its notable changes, for `sapwood why`."""
    among = gathering_of(incidents)
    assert among is not None
    comparison = among.comparison(number)
    told = comparison.leading(len(comparison.changes))
    lines = [verdict_sentence(comparison), *(f"  {change_text(among, c)}" for c in told)]
    return _block(among, number, [*lines, relations(among, number)])


def incident_number(incidents: Incidents, typed: str) -> int:
    """Checks a number that a user typed."""
    if not incidents:
        raise InputError("There are no incidents, since no anomaly has a time.")
    if not re.fullmatch("[0-9]{1,18}", typed) or not 1 <= int(typed) <= len(incidents):
        raise InputError(f"Incidents are numbered from 1 to {len(incidents):,}; got {typed!r}.")
    return int(typed)


def largest(among: Gathering, most: int) -> list[int]:
    """The numbers of the largest incidents that have more than one row."""
    return list(among.by_size[among.lengths[among.by_size - 1] > 1][:most].tolist())


def overview(among: Gathering, shown: int) -> str:
    count, by = len(among.counts), f", each of one {among.key.name}" if among.key else ""
    if count == 1:
        return "There is one incident:"
    which = "" if shown == count else ". The largest" + f" {shown}" * (shown > 1)
    return printable(f"The anomalies come in {count:,} incidents{by}{which}:")


def title(among: Gathering, number: int) -> str:
    """When, who and how many."""
    incident = incident_of(among, number)
    parts = [when(among, number), who(among, number), anomalies(incident.anomalies)]
    return ", ".join(filter(None, parts))


def when(among: Gathering, number: int) -> str:
    span, ends = among.span(number), (among.starts[number - 1], among.ends[number - 1])
    if among.in_steps:
        start, end = map(exact, ends)
        return printable(f"{among.clock.name} {start}" + f" to {end}" * (start != end))
    lasts = span.end - span.start
    start = _moment_text(among, ends[0], span.start)
    return start + (f" for {span_text(among, lasts)}" if lasts else "")


def span_text(among: Gathering, seconds: float) -> str:
    if among.in_steps:
        return counted(round(seconds * ticks_per_second(among.starts)), "step")
    return counted(*duration(seconds)) if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _moment_text(among: Gathering, value: object, seconds: float) -> str:
    if among.clock.column.kind in TICKS_PER_SECOND:
        value = datetime.fromtimestamp(seconds, UTC)
    if not isinstance(value, date):
        return printable(f"{among.clock.name} {exact(value)}")
    if not isinstance(value, datetime):
        return exact(value)
    clock = f"{value:%H:%M:%S}".removesuffix(":00")
    return f"{exact(value.date())} {clock} {value.tzname() or ''}".strip()


def who(among: Gathering, number: int) -> str:
    if among.key is None:
        return ""
    entity = among.entities[number - 1]
    return printable(f"{among.key.name} {'missing' if entity is None else shorten(exact(entity))}")


def changes_text(among: Gathering, comparison: Comparison, most: int = _TOLD_CHANGES) -> str:
    if not comparison.notable:
        if not comparison.changes:
            return "No column moved."
        return f"{change_text(among, comparison.changes[0])}, but healthy stretches change as much"
    told = "; ".join(change_text(among, change) for change in comparison.notable[:most])
    rest = len(comparison.notable[most:])
    return told + f"; and {rest:,} more" * bool(rest)


def change_text(among: Gathering, change: Change) -> str:
    """Such as "cpu 0.21 → 0.88" or "status 503: 0.1% → 34%"."""
    subject, usual, during = change_parts(among, change)
    return f"{subject}{':' * (change.aspect != ChangeOf.LEVEL)} {usual} → {during}"


def change_parts(among: Gathering, change: Change) -> tuple[str, str, str]:
    """What changed, from what, and to what."""
    pair = (change.usual, change.during)
    if change.aspect == ChangeOf.LEVEL:
        usual, during = number_pair(*pair)
        return printable(change.column), usual, during + " (peak)" * change.is_peak
    if change.aspect == ChangeOf.PACE:
        unit, seconds = pace_unit(among, change)
        return f"rows {unit}", *number_pair(pair[0] * seconds, pair[1] * seconds, digits=2)
    value = "missing" if change.value is None else shorten(exact(change.value), 40)
    if change.aspect == ChangeOf.WORD:
        value = f"contains {quoted(value)}"
    elif isinstance(change.value, str) and not re.fullmatch(r"(?!missing$)\S+", value):
        value = quoted(value)
    return printable(f"{change.column} {value}"), percent(pair[0]), percent(pair[1])


def pace_unit(among: Gathering, change: Change) -> tuple[str, int]:
    """The shortest in which the incident has ten rows, and its seconds."""
    if among.in_steps:
        return "a step", 1
    return next((u for u in _PACE_UNITS if change.during * u[1] >= 10), _PACE_UNITS[-1])


def number_pair(usual: float, during: float, digits: int = 3) -> tuple[str, str]:
    def shown(value: float) -> str:
        if 1000 <= abs(value) < 1e15:
            return f"{round(value, max(digits - 4, 0)):,}".removesuffix(".0")
        return exact(float(f"{value:.{digits}g}"))

    while shown(usual) == shown(during) and usual != during and digits < 17:
        digits += 1
    return shown(usual), shown(during)


def verdict_sentence(comparison: Comparison) -> str:
    often = "seldom change" if comparison.strong else "sometimes change"
    baseline = _BASELINES[comparison.baseline]
    return f"Healthy stretches of its length {often} as much. Compared with {baseline}:"


def relations(among: Gathering, number: int) -> str:
    """The rules that it fits, and the incidents that are like it."""
    named = (("Fits rule", among.rules_of(number)), ("Like incident", among.alike(number)))
    return " ".join(
        f"{lead}{'s' * (len(numbers) > 1)} {listing(map(str, numbers))}."
        for lead, numbers in named
        if numbers
    )


def _block(among: Gathering, number: int, lines: Sequence[str]) -> list[RenderableType]:
    strong = among.comparison(number).strong
    verdict = Text("[strong]" if strong else "[weak]", style="green" if strong else "yellow")
    head = Text.assemble((f"Incident {number}: ", "bold"), title(among, number), "  ", verdict)
    return [head, *(Padding(Text(line), (0, 0, 0, 2), expand=False) for line in lines if line)]


def incidents_frame(incidents: Incidents) -> pl.DataFrame:
    """One row for each incident. The last three columns are null for all but the largest."""
    schema = {"incident": pl.Int64, "start": pl.Datetime, "end": pl.Datetime, "entity": pl.String}
    words = {"rules": pl.String, "strong": pl.Boolean, "changes": pl.String, "alike": pl.String}
    if (among := gathering_of(incidents)) is None:
        return pl.DataFrame(schema=schema | {"anomalies": pl.Int64} | words)
    numbers, described, rows = range(1, len(incidents) + 1), _described(among), []
    for number in numbers:
        row: list[object] = [_joined(among.rules_of(number)), None, None, None]
        if number in described:
            found = among.comparison(number)
            changes = "; ".join(change_text(among, change) for change in found.notable)
            row[1:] = found.strong, changes or None, _joined(among.alike(number))
        rows.append(row)
    entities = among.entities if among.key else among.entities.cast(pl.String)
    facts = dict(zip(schema, (numbers, among.starts, among.ends, entities), strict=True))
    return pl.DataFrame(facts | {"anomalies": among.counts}).hstack(
        pl.DataFrame(rows, words, orient="row")
    )


def describe_incidents(incidents: Incidents) -> list[dict[str, Any]]:
    """For the JSON. `strong`, `changes` and `alike` are null for all but the largest."""
    if (among := gathering_of(incidents)) is None:
        return []
    described, numbers = _described(among), range(1, len(incidents) + 1)
    return [describe_incident(incidents, n, compared=n in described) for n in numbers]


def describe_incident(
    incidents: Incidents, number: int, *, compared: bool = True
) -> dict[str, Any]:
    among, incident = gathering_of(incidents), incidents[number - 1]
    assert among is not None
    facts = {
        "incident": number,
        "start": incident.start,
        "end": incident.end,
        "per": among.key and among.key.name,
        "entity": incident.entity,
        "anomalies": incident.anomalies,
        "rows": incident.rows if among.has_positions else None,
        "rules": incident.rules,
    } | dict.fromkeys(("strong", "baseline", "changes", "alike"))
    if compared:
        found = among.comparison(number)
        changes = [c._asdict() | {"text": change_text(among, c)} for c in found.changes]
        facts |= {"strong": found.strong, "baseline": found.baseline, "changes": changes}
        facts["alike"] = incident.alike
    return dict(plain(facts))


def _described(among: Gathering) -> set[int]:
    return set(among.by_size[:MOST_DESCRIBED].tolist())


def _joined(numbers: Sequence[int]) -> str | None:
    return ", ".join(map(str, numbers)) or None
