"""Rules as JSON: inside results, and as the rules file."""

from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteKind, Severity, worded
from sapwood.base.options import resolve
from sapwood.base.source import describe_source
from sapwood.read.files import explaining_os_errors
from sapwood.read.spelling.decide import Conventions
from sapwood.rules.checking import NOTHING, NUMBER, check, each, parse, within
from sapwood.rules.condition import Condition
from sapwood.rules.label_choice import LabelChoice, label_key
from sapwood.rules.measures import HeldOut, Stats
from sapwood.rules.profile import FORMS, QUANTILES, Extent, Profile
from sapwood.rules.rule import PlainRule, conditions_in
from sapwood.rules.rule_set import Origin, PlainRuleSet, by_column
from sapwood.rules.tests import Bound
from sapwood.rules.version_1 import rule_text

FORMAT = "sapwood-rules"
VERSION = 2

_FILE = {"format": str, "version": int, "rules": list, "notes": list}
_FILE_PARTS = {
    "held_out": (dict, NOTHING),
    "labels": (dict, NOTHING),
    "reading": dict,
    "data": dict,
}
_RULE = {
    "text": str,
    "conditions": list,
    "stats": (dict, NOTHING),
    "alternatives": list,
    "cautions": list,
    "burst": NUMBER,
}
_CONDITION = {"term": str, "columns": (list, str), "op": str, "value": object}
_STORAGE = {"kind": str, "missing": list, "zone": (str, NOTHING), "sources": list}
_COUNTS = dict.fromkeys(("matched", "anomalies", "total_rows", "total_anomalies"), int)
_HELD_OUT = {"precision": NUMBER, "recall": NUMBER, "anomalies": int}
_DATA = {"columns": dict, "clock": (str, NOTHING), "ignored": list, "cased": list, "noted": list}
_PROFILE = {"rows": int, "forms": dict, "categories": dict}
_PROFILE_LISTS = dict.fromkeys(("span", "sizes", "variants"), list)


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
        "rules": [_write_rule(rule, saved.origin) for rule in saved.rules],
        "held_out": saved.held_out and asdict(saved.held_out),
        "labels": saved.origin.labels and asdict(saved.origin.labels),
        "reading": asdict(saved.origin.conventions),
        "data": _write_data(saved),
        "notes": worded(saved.notes),
    }


def _text_and_conditions(rule: PlainRule) -> dict[str, Any]:
    conditions = list(map(describe_condition, rule.conditions))
    return {"text": str(rule), "conditions": conditions, "cautions": rule.cautions}


def _write_rule(rule: PlainRule, origin: Origin) -> dict[str, Any]:
    burst = origin.bursts.get(rule.conditions)
    return {
        **_text_and_conditions(rule),
        "conditions": list(map(_write_condition, rule.conditions)),
        "stats": rule.stats and asdict(rule.stats),
        **({"burst": burst} if burst else {}),
        "alternatives": [_write_rule(other, origin) for other in rule.alternatives],
    }


def _write_condition(condition: Condition) -> dict[str, Any]:
    """Only exports need the sources, so a result reads the same from a file and from a frame."""
    sources = list(map(describe_source, condition.sources))
    return describe_condition(condition) | ({"sources": sources} if any(sources) else {})


def _write_data(saved: PlainRuleSet) -> dict[str, Any]:
    origin, used = saved.origin, by_column(conditions_in(saved.rules))
    return {
        "columns": {
            name: {key: value for key, value in vars(profile).items() if value}
            for name, profile in origin.profiles.items()
            if name in used
        },
        "clock": origin.clock,
        **{key: sorted(getattr(origin, key)) for key in ("ignored", "cased", "noted")},
    }


def read(path: Path) -> PlainRuleSet:
    with explaining_os_errors(path):
        content = path.read_bytes()
    try:
        file = parse(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from error
    if not isinstance(file, dict) or file.get("format") != FORMAT:
        raise InputError(f'{path.name} is not a rules file: it lacks "format": "{FORMAT}".')
    if isinstance(file.get("version"), int) and file["version"] > VERSION:
        raise InputError(
            f"{path.name} has format version {file['version']}, and this Sapwood reads up to "
            f"version {VERSION}. Upgrade Sapwood."
        )
    with within(path.name):
        return _read_file(file)


def _read_file(file: dict[str, Any]) -> PlainRuleSet:
    check(file, _FILE | _FILE_PARTS, required=("version", "rules"))
    if file["version"] < 1:
        raise InputError(f"there is no format version {file['version']}.")
    printed = rule_text if file["version"] == 1 else str
    notes, rules, bursts = [SAVED_NOTE(text=note) for note in file.get("notes", ())], [], {}
    held_out = _read_held_out(file["held_out"]) if file.get("held_out") else None
    for number, entry in enumerate(file["rules"], 1):
        with within(f"rule {number}"):
            rule = _read_rule(entry)
        if "text" in entry and entry["text"] not in (str(rule), printed(rule)):
            rule, held_out = replace(rule, stats=None, cautions=()), None
            notes.append(EDITED(number=number))
        elif "burst" in entry:
            bursts[rule.conditions] = max(entry["burst"], 1)
        rules.append(rule)
    return PlainRuleSet(rules, replace(_read_origin(file), bursts=bursts), notes, held_out)


def _read_held_out(entry: dict[str, Any]) -> HeldOut:
    held_out = HeldOut(**check(entry, _HELD_OUT | {"by": str}, required=_HELD_OUT))
    if not (0 <= held_out.precision <= 1 and 0 <= held_out.recall <= 1):
        raise InputError('"precision" and "recall" are shares from 0 to 1.')
    return held_out


def _read_origin(file: dict[str, Any]) -> Origin:
    reading = check(file.get("reading", {}), dict.fromkeys(vars(Conventions()), (str, NOTHING)))
    resolve(reading)
    data, profiles = check(file.get("data", {}), _DATA), {}
    for name, entry in data.get("columns", {}).items():
        with within(f"column {name!r}"):
            profiles[name] = _read_profile(entry)
    return Origin(
        _read_labels(file.get("labels")),
        Conventions(**reading),
        profiles=profiles,
        clock=data.get("clock"),
        ignored=frozenset(each(data, "ignored", str)),
        cased=frozenset(each(data, "cased", str)),
        noted=frozenset(each(data, "noted", str)),
    )


def _read_profile(entry: Any) -> Profile:
    check(entry, _PROFILE | _PROFILE_LISTS, required=("rows",))
    forms = check(entry.get("forms", {}), dict.fromkeys(FORMS, list))
    shares = entry.get("categories", {})
    if min(each(entry, "sizes", NUMBER), default=1) <= 0 or entry["rows"] < 1:
        raise InputError('"rows" and "sizes" must be above 0.')
    return Profile(
        entry["rows"],
        {name: Extent(*each(forms, name, NUMBER, 2)) for name in forms if forms[name]},
        each(entry, "span", NUMBER, 3),
        each(entry, "sizes", NUMBER, len(QUANTILES)),
        check(shares, dict.fromkeys(shares, NUMBER)),
        each(entry, "variants", str),
    )


def _read_labels(entry: dict[str, Any] | None) -> LabelChoice | None:
    if not entry:
        return None
    check(entry, {"anomaly": list, "normal": list, "column": (str, NOTHING)})
    odd, usual = (tuple(map(label_key, entry.get(side, ()))) for side in ("anomaly", "normal"))
    return LabelChoice(odd, usual, entry.get("column")) if odd or usual else None


def _read_rule(entry: Any) -> PlainRule:
    check(entry, _RULE, required=("conditions",))
    conditions = []
    for number, item in enumerate(entry["conditions"], 1):
        with within(f"condition {number}"):
            conditions.append(_read_condition(item))
    stats = entry.get("stats") and _read_stats(entry["stats"])
    return PlainRule(
        conditions,
        stats or None,
        map(_read_rule, entry.get("alternatives", ())),
        each(entry, "cautions", str),
    )


def _read_condition(entry: Any) -> Condition:
    check(entry, _CONDITION | _STORAGE, required=("columns", "op"))
    value = entry.get("value")
    if entry["op"] in Bound.ops and isinstance(value, str) and entry.get("kind") == "time":
        try:
            value = datetime.fromisoformat(value)
        except ValueError as error:
            raise InputError(f"{value!r} is not a time such as 2024-01-31T18:00.") from error
    return Condition(**(entry | {"value": value}))


def _read_stats(entry: dict[str, Any]) -> Stats:
    check(entry, _COUNTS | {"confidence_boost": object}, required=_COUNTS)
    boost = entry.get("confidence_boost")
    if not (boost == "inf" or isinstance(boost, int | float | None)):
        raise InputError(f'"confidence_boost" cannot be {boost!r}.')
    matched, odd, rows, all_odd = (entry[name] for name in _COUNTS)
    if min(odd, matched - odd, all_odd - odd, rows - matched, rows - all_odd) < 0:
        raise InputError('the counts in "stats" contradict each other.')
    return Stats(matched, odd, rows, all_odd, None if boost is None else float(boost))
