"""Writes rules as JSON: inside results, and as the rules file."""

import json
import zlib
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sapwood.base.notes import Note, NoteTemplate, Severity, worded
from sapwood.base.records import described
from sapwood.rules.condition import Condition, typed_of, window_of
from sapwood.rules.file_format import (
    FORMAT,
    VERSION,
)
from sapwood.rules.rule import PlainRule, conditions_in, export_facts_of
from sapwood.rules.rule_set import Origin, PlainRuleSet, by_column, on_raw_columns
from sapwood.rules.window import span_text

_FIGURES = ("matched", "anomalies", "support", "precision", "recall", "lift", "confidence_boost")

EDITED = NoteTemplate(
    Severity.WARNING,
    "Rule {number} was edited. Its conditions count, and its saved figures were dropped.",
)
TEXT_EDITED = NoteTemplate(
    Severity.WARNING,
    "Rule {number} was edited in its text alone, and it is the conditions that count. To edit a "
    "rule as text, use rules.txt.",
)


def describe_rule(rule: PlainRule) -> dict[str, Any]:
    """A rule as results show it, with its measures spelled out."""
    described: dict[str, Any] = _text_and_conditions(rule)
    if stats := rule.stats:
        described |= {name: getattr(stats, name) for name in _FIGURES}
    return described | {"alternatives": [describe_rule(other) for other in rule.alternatives]}


def describe_condition(condition: Condition) -> dict[str, Any]:
    entry = {name: getattr(condition, name) for name in ("term", "columns", "op", "value", "kind")}
    if isinstance(condition.value, datetime):
        entry["value"] = condition.value.isoformat()
    optional: dict[str, Any] = {
        "missing": any(condition.missing) and condition.missing,
        "zone": condition.zone,
    }
    if window := window_of(condition):
        optional |= {
            "per": condition.per,
            "window": window.span and span_text(window.span),
            "time": window.time.name,
            "season": window.season,
            "fixed": window.fixed,
            "where": list(map(describe_condition, window.where)),
        }
    return _without_empty(entry | optional, *optional)


def _text_and_conditions(rule: PlainRule) -> dict[str, Any]:
    conditions = list(map(describe_condition, rule.conditions))
    return {"text": str(rule), "conditions": conditions, "cautions": rule.cautions}


def digest_of(*rules: PlainRule) -> str:
    """Sum up what rules test, to show later if they were edited. Printing has no part in it."""
    text = json.dumps([list(map(describe_condition, rule.conditions)) for rule in rules])
    values = json.loads(text, parse_float=_whole_if_possible)  # as some tools rewrite 2.0
    return f"{zlib.crc32(json.dumps(values, sort_keys=True).encode()):08x}"


def _whole_if_possible(digits: str) -> float:
    number = float(digits)
    return int(number) if number.is_integer() else number


def edits_in(saved: PlainRuleSet) -> list[Note]:
    return [note for note in saved.notes if note.template in (EDITED, TEXT_EDITED)]


def write(saved: PlainRuleSet) -> dict[str, Any]:
    origin, used = saved.origin, by_column(on_raw_columns(conditions_in(saved.rules)))
    has_figures = saved.held_out or saved.together or saved.tally
    data = {
        "columns": {n: described(column) for n, column in origin.profiles.items() if n in used},
        "clock": origin.clock,
        "alerts": described(origin.alerts),
        "ignored": sorted(origin.ignored),
        "noted": sorted(origin.noted),
    }
    file = {
        "format": FORMAT,
        "version": VERSION,
        "allow_list": origin.is_allow_list,
        "rules": [_write_rule(r, origin) | _in_set(saved, at) for at, r in enumerate(saved.rules)],
        "digest": has_figures and digest_of(*saved.rules),
        "held_out": saved.held_out and described(saved.held_out) | {"by": saved.held_out.by},
        "together": described(saved.together),
        "labels": origin.labels and asdict(origin.labels),
        "reading": asdict(origin.conventions),
        "data": _without_empty(data, "alerts"),
        "notes": worded(saved.notes),
    }
    return _without_empty(file, "allow_list", "digest", "together")


def _in_set(saved: PlainRuleSet, at: int) -> dict[str, Any]:
    """Give what the file says of a rule, and not of an alternative."""
    rule = saved.rules[at]
    entry = {
        "digest": not any(map(typed_of, rule.conditions)) and digest_of(rule),
        "new": saved.tally and saved.tally.first[at].tolist(),
        "mean_scores": saved.mean_scores.get(rule),
    }
    return _without_empty(entry, *entry)


def _write_rule(rule: PlainRule, origin: Origin) -> dict[str, Any]:
    entry = {
        **_text_and_conditions(rule),
        "conditions": [str(c) if typed_of(c) else _write_condition(c) for c in rule.conditions],
        "stats": rule.stats and asdict(rule.stats),
        "burst": origin.bursts.get(rule.conditions),
        "exports": described(export_facts_of(rule)),
        "alternatives": [_write_rule(other, origin) for other in rule.alternatives],
    }
    return _without_empty(entry, "burst", "exports")


def _write_condition(condition: Condition) -> dict[str, Any]:
    """Results leave out the sources, so that they read the same from a file and from a frame."""
    entry, sources = describe_condition(condition), described(condition.sources)
    if window := window_of(condition):
        operands = filter(None, (window.of, window.per, window.time))
        entry["where"] = list(map(_write_condition, window.where))
        entry["operands"] = {field.name: described(field.column) for field in operands}
    elif any(sources):
        entry["sources"] = sources
    return _without_empty(entry, "where")


def _without_empty(entry: dict[str, Any], *optional: str) -> dict[str, Any]:
    """Leave out the `optional` keys that have nothing to say."""
    return {key: value for key, value in entry.items() if value or key not in optional}
