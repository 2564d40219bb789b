"""Rules as JSON: inside results, and as the rules file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteKind, Severity, worded
from sapwood.base.options import resolve
from sapwood.base.words import listing
from sapwood.data.labels import LabelChoice, label_key
from sapwood.data.rule_set import Origin, PlainRuleSet
from sapwood.data.spelling.decide import Conventions
from sapwood.expr.condition import Condition
from sapwood.expr.measures import HeldOut, Stats
from sapwood.expr.rule import PlainRule
from sapwood.expr.tests import Bound
from sapwood.io.files import explaining_os_errors

FORMAT = "sapwood-rules"
VERSION = 1

_NUMBER = (int, float)
_NOTHING = type(None)
_FILE = {"format": str, "version": int, "rules": list, "notes": list}
_FILE_PARTS = {"held_out": (dict, _NOTHING), "labels": (dict, _NOTHING), "reading": dict}
_RULE = {
    "text": str,
    "conditions": list,
    "stats": (dict, _NOTHING),
    "alternatives": list,
    "cautions": list,
}
_CONDITION = {"term": str, "columns": (list, str), "op": str, "value": object}
_STORAGE = {"kind": str, "missing": list, "zone": (str, _NOTHING)}
_COUNTS = dict.fromkeys(("matched", "anomalies", "total_rows", "total_anomalies"), int)
_HELD_OUT = {"precision": _NUMBER, "recall": _NUMBER, "anomalies": int}


SAVED_NOTE = NoteKind(Severity.INFO, "{text}")
EDITED = NoteKind(
    Severity.WARNING,
    "Rule {number} was edited: its text and its conditions differ. "
    "The conditions count, and its saved figures were dropped.",
)


def describe_rule(rule: PlainRule) -> dict[str, Any]:
    """A rule as results show it, with its measures spelled out."""
    described: dict[str, Any] = _text_and_conditions(rule)
    if stats := rule.stats:
        names = (
            "matched",
            "anomalies",
            "support",
            "precision",
            "recall",
            "lift",
            "confidence_boost",
        )
        described |= {name: getattr(stats, name) for name in names}
    return described | {"alternatives": [describe_rule(other) for other in rule.alternatives]}


def describe_condition(condition: Condition) -> dict[str, Any]:
    entry = {name: getattr(condition, name) for name in (*_CONDITION, "kind")}
    if isinstance(condition.value, datetime):
        entry["value"] = condition.value.isoformat()
    if any(condition.missing):
        entry["missing"] = condition.missing
    return entry | ({"zone": condition.zone} if condition.zone else {})


def write(saved: PlainRuleSet) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "rules": [_write_rule(rule) for rule in saved.rules],
        "held_out": saved.held_out and asdict(saved.held_out),
        "labels": saved.origin.labels and asdict(saved.origin.labels),
        "reading": asdict(saved.origin.conventions),
        "notes": worded(saved.notes),
    }


def _text_and_conditions(rule: PlainRule) -> dict[str, Any]:
    conditions = list(map(describe_condition, rule.conditions))
    return {"text": str(rule), "conditions": conditions, "cautions": rule.cautions}


def _write_rule(rule: PlainRule) -> dict[str, Any]:
    return _text_and_conditions(rule) | {
        "stats": rule.stats and asdict(rule.stats),
        "alternatives": [_write_rule(other) for other in rule.alternatives],
    }


def read(path: Path) -> PlainRuleSet:
    with explaining_os_errors(path):
        content = path.read_bytes()
    try:
        file = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from error
    if not isinstance(file, dict) or file.get("format") != FORMAT:
        raise InputError(f'{path.name} is not a rules file: it lacks "format": "{FORMAT}".')
    if isinstance(file.get("version"), int) and file["version"] > VERSION:
        raise InputError(
            f"{path.name} has format version {file['version']}, and this Sapwood reads up to "
            f"version {VERSION}. Upgrade Sapwood."
        )
    with _within(path.name):
        return _read_file(file)


def _read_file(file: dict[str, Any]) -> PlainRuleSet:
    _check(file, _FILE | _FILE_PARTS, required=("version", "rules"))
    if file["version"] < 1:
        raise InputError(f"there is no format version {file['version']}.")
    notes, rules = [SAVED_NOTE(text=note) for note in file.get("notes", ())], []
    held_out = file.get("held_out") and HeldOut(
        **_check(file["held_out"], _HELD_OUT | {"by": str}, _HELD_OUT)
    )
    for number, entry in enumerate(file["rules"], 1):
        with _within(f"rule {number}"):
            rule = _read_rule(entry)
        if entry.get("text", str(rule)) != str(rule):
            rule, held_out = replace(rule, stats=None), None
            notes.append(EDITED(number=number))
        rules.append(rule)
    reading = _check(file.get("reading", {}), dict.fromkeys(vars(Conventions()), (str, _NOTHING)))
    resolve(reading)
    origin = Origin(_read_labels(file.get("labels")), Conventions(**reading))
    return PlainRuleSet(rules, origin, notes, held_out or None)


def _read_labels(entry: dict[str, Any] | None) -> LabelChoice | None:
    if not entry:
        return None
    _check(entry, {"anomaly": list, "normal": list, "column": (str, _NOTHING)})
    odd, usual = (tuple(map(label_key, entry.get(side, ()))) for side in ("anomaly", "normal"))
    return LabelChoice(odd, usual, entry.get("column")) if odd or usual else None


def _read_rule(entry: Any) -> PlainRule:
    _check(entry, _RULE, required=("conditions",))
    conditions = []
    for number, item in enumerate(entry["conditions"], 1):
        with _within(f"condition {number}"):
            conditions.append(_read_condition(item))
    stats = entry.get("stats") and _read_stats(entry["stats"])
    return PlainRule(
        conditions,
        stats or None,
        map(_read_rule, entry.get("alternatives", ())),
        map(str, entry.get("cautions", ())),
    )


def _read_condition(entry: Any) -> Condition:
    _check(entry, _CONDITION | _STORAGE, required=("columns", "op"))
    value = entry.get("value")
    if entry["op"] in Bound.ops and isinstance(value, str) and entry.get("kind") == "time":
        try:
            value = datetime.fromisoformat(value)
        except ValueError as error:
            raise InputError(f"{value!r} is not a time such as 2024-01-31T18:00.") from error
    return Condition(**(entry | {"value": value}))


def _read_stats(entry: dict[str, Any]) -> Stats:
    _check(entry, _COUNTS | {"confidence_boost": object}, required=_COUNTS)
    boost = entry.get("confidence_boost")
    if not (boost == "inf" or isinstance(boost, int | float | None)):
        raise InputError(f'"confidence_boost" cannot be {boost!r}.')
    counts = {name: entry[name] for name in _COUNTS}
    return Stats(**counts, confidence_boost=None if boost is None else float(boost))


def _check(entry: Any, types: dict[str, Any], required: Any = ()) -> Any:
    """A mistyped key must not pass for an absent one."""
    if not isinstance(entry, dict):
        raise InputError(f"expected an object with {listing(map(json.dumps, types))}.")
    for key, value in entry.items():
        if key not in types:
            raise InputError(f'"{key}" is unknown. The keys are {", ".join(types)}.')
        if not isinstance(value, types[key]):
            raise InputError(f'"{key}" cannot be {json.dumps(value)[:60]}.')
    for key in required:
        if key not in entry:
            raise InputError(f'"{key}" is missing.')
    return entry


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
