"""Incidents as a frame and as JSON."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from sapwood.base.output import plain
from sapwood.incidents.finding import Incidents, gathering_of
from sapwood.incidents.gathering import Gathering
from sapwood.report.words.cases import unusual_text
from sapwood.report.words.incidents import change_text

MOST_DESCRIBED = 200  # the largest incidents, whose changes the frame and the JSON have


def incidents_frame(incidents: Incidents) -> pl.DataFrame:
    """One row for each incident. Only the largest have `strong`, `changes` and `alike`."""
    schema = {"incident": pl.Int64, "start": pl.Datetime, "end": pl.Datetime, "entity": pl.String}
    words = {"rules": pl.String, "strong": pl.Boolean, "changes": pl.String, "alike": pl.String}
    words["unusual"] = pl.String
    if (among := gathering_of(incidents)) is None:
        return pl.DataFrame(schema=schema | {"anomalies": pl.Int64} | words)
    numbers, described, rows = range(1, len(incidents) + 1), _described(among), []
    for number in numbers:
        row: list[object] = [_joined(among.rules_of(number)), None, None, None]
        if number in described:
            found = among.comparison(number)
            changes = "; ".join(change_text(among, change) for change in found.notable)
            row[1:] = found.strong, changes or None, _joined(among.alike(number))
        row.append(unusual_text(among.oddities(number)) or None)
        rows.append(row)
    entities = pl.Series(among.entities, strict=False)  # those of several keys may become text
    entities = entities.cast(pl.String) if entities.dtype == pl.Null else entities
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
    key = among.keys[number - 1]
    facts = {
        "incident": number,
        "start": incident.start,
        "end": incident.end,
        "per": key and key.name,
        "entity": incident.entity,
        "anomalies": incident.anomalies,
        "rows": incident.rows if among.has_positions else None,
        "rules": incident.rules,
        "rank": among.ranks.item(number - 1) + 1,
        "unusual": unusual_text(among.oddities(number)) or None,
    } | dict.fromkeys(("strong", "baseline", "changes", "alike"))
    if compared:
        found = among.comparison(number)
        changes = [c._asdict() | {"text": change_text(among, c)} for c in found.changes]
        facts |= {"strong": found.strong, "baseline": found.baseline, "changes": changes}
        facts["alike"] = incident.alike
    return dict(plain(facts))


def _described(among: Gathering) -> set[int]:
    return set(among.ranked[:MOST_DESCRIBED].tolist())


def _joined(numbers: Sequence[int]) -> str | None:
    return ", ".join(map(str, numbers)) or None
