"""Rules as JSON: inside results, and as the rules file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteTemplate, Severity, worded
from sapwood.base.options import resolve
from sapwood.base.records import converted, described, parse_json
from sapwood.read.files import explaining_os_errors
from sapwood.rules import earlier_versions
from sapwood.rules.condition import Condition, on_window, window_of
from sapwood.rules.file_format import (
    FORMAT,
    VERSION,
    SavedCondition,
    SavedData,
    SavedFile,
    SavedLabels,
    SavedProfile,
    SavedRule,
    SavedStats,
)
from sapwood.rules.label_choice import LabelChoice, label_key
from sapwood.rules.measures import HeldOut, Stats
from sapwood.rules.profile import Extent, Profile
from sapwood.rules.rule import PlainRule, conditions_in, export_facts_of
from sapwood.rules.rule_set import Origin, PlainRuleSet, by_column, on_raw_columns
from sapwood.rules.tests import Bound
from sapwood.rules.tree import Field
from sapwood.rules.window import span_text

SAVED_NOTE = NoteTemplate(Severity.INFO, "{text}")
EDITED = NoteTemplate(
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
        }
    return entry | {key: value for key, value in optional.items() if value}


def _text_and_conditions(rule: PlainRule) -> dict[str, Any]:
    conditions = list(map(describe_condition, rule.conditions))
    return {"text": str(rule), "conditions": conditions, "cautions": rule.cautions}


# Writing


def write(saved: PlainRuleSet) -> dict[str, Any]:
    origin, used = saved.origin, by_column(on_raw_columns(conditions_in(saved.rules)))
    return {
        "format": FORMAT,
        "version": VERSION,
        **({"allow_list": True} if origin.is_allow_list else {}),
        "rules": [_write_rule(rule, origin) for rule in saved.rules],
        "held_out": saved.held_out and described(saved.held_out) | {"by": saved.held_out.by},
        **({"together": described(saved.together)} if saved.together else {}),
        "labels": origin.labels and asdict(origin.labels),
        "reading": asdict(origin.conventions),
        "data": {
            "columns": {n: described(column) for n, column in origin.profiles.items() if n in used},
            "clock": origin.clock,
            **{key: sorted(getattr(origin, key)) for key in ("ignored", "noted")},
        },
        "notes": worded(saved.notes),
    }


def _write_rule(rule: PlainRule, origin: Origin) -> dict[str, Any]:
    burst, exports = origin.bursts.get(rule.conditions), described(export_facts_of(rule))
    return {
        **_text_and_conditions(rule),
        "conditions": list(map(_write_condition, rule.conditions)),
        "stats": rule.stats and asdict(rule.stats),
        **({"burst": burst} if burst else {}),
        **({"exports": exports} if exports else {}),
        "alternatives": [_write_rule(other, origin) for other in rule.alternatives],
    }


def _write_condition(condition: Condition) -> dict[str, Any]:
    """Results leave out the sources, so that they read the same from a file and from a frame."""
    entry, sources = describe_condition(condition), described(condition.sources)
    if window := window_of(condition):
        return entry | {"operands": {f.name: described(f.column) for f in window.operands}}
    return entry | ({"sources": sources} if any(sources) else {})


# Reading


def read(path: Path) -> PlainRuleSet:
    with explaining_os_errors(path):
        content = path.read_bytes()
    try:
        file = parse_json(content)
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
        return _read_file(converted(earlier_versions.with_clocks(file), SavedFile))


def _read_file(file: SavedFile) -> PlainRuleSet:
    notes, rules, bursts = [SAVED_NOTE(text=note) for note in file.notes], [], {}
    held_out, together = _checked(file.held_out), _read_stats(file.together)
    for number, entry in enumerate(file.rules, 1):
        with _within(f"rule {number}"):
            rule = _read_rule(entry)
        if _was_edited(entry, rule, file.version):
            rule, held_out, together = replace(rule, stats=None, cautions=()), None, None
            notes.append(EDITED(number=number))
        elif entry.burst is not None:
            bursts[rule.conditions] = max(entry.burst, 1)
        rules.append(rule)
    with _within('"data"'):
        data = file.data or {}
        if file.version < earlier_versions.WITHOUT_DIGESTS:
            rules = [earlier_versions.with_cased_columns(rule, data) for rule in rules]
            data = earlier_versions.migrated_data(data, conditions_in(rules))
        data = converted(data, SavedData)
    resolve(asdict(file.reading))
    origin = Origin(
        _read_labels(file.labels),
        file.reading,
        profiles={name: _read_profile(entry) for name, entry in data.columns.items()},
        clock=data.clock,
        ignored=frozenset(data.ignored),
        noted=frozenset(data.noted),
        bursts=bursts,
        is_allow_list=file.allow_list,
    )
    return PlainRuleSet(rules, origin, notes, held_out, together)


def _was_edited(entry: SavedRule, rule: PlainRule, version: int) -> bool:
    if entry.text in (None, str(rule)):
        return False
    if version >= earlier_versions.WORDED_AS_TODAY:
        return True
    return entry.text != earlier_versions.rule_text(rule.conditions, version)


def _checked(held_out: HeldOut | None) -> HeldOut | None:
    if held_out:
        ranges = (*(held_out.precision_range or ()), *(held_out.recall_range or ()))
        if not all(0 <= share <= 1 for share in (held_out.precision, held_out.recall, *ranges)):
            raise InputError('"precision" and "recall" are shares from 0 to 1.')
    return held_out


def _read_profile(entry: SavedProfile) -> Profile:
    forms = {name: Extent(*extent) for name, extent in entry.forms.items()}
    scale = (entry.span or (), tuple(entry.sizes or ()))
    return Profile(entry.rows, forms, *scale, entry.distinct, entry.listed, entry.respelled)


def _read_labels(entry: SavedLabels | None) -> LabelChoice | None:
    if not entry or not (entry.anomaly or entry.normal or entry.counted):
        return None
    odd, usual = (tuple(map(label_key, side)) for side in (entry.anomaly, entry.normal))
    return LabelChoice(odd, usual, entry.column, entry.counted)


def _read_rule(entry: SavedRule) -> PlainRule:
    conditions = []
    for number, saved in enumerate(entry.conditions, 1):
        with _within(f"condition {number}"):
            conditions.append(_read_condition(saved))
    alternatives = map(_read_rule, entry.alternatives)
    return PlainRule(
        conditions, _read_stats(entry.stats), alternatives, entry.cautions, entry.exports
    )


def _read_condition(entry: SavedCondition) -> Condition:
    value = entry.value
    if entry.op in Bound.ops and isinstance(value, str) and entry.kind == "time":
        try:
            value = datetime.fromisoformat(value)
        except ValueError as error:
            raise InputError(f"{value!r} is not a time such as 2024-01-31T18:00.") from error
    keys = ("term", "kind", "missing", "zone", "sources", "per", "window", "time")
    condition = Condition(entry.columns, entry.op, value, **{k: getattr(entry, k) for k in keys})
    if (window := window_of(condition)) is None:
        return condition

    def stored(operand: Field) -> Field:
        return Field(operand.name, entry.operands.get(operand.name, operand.column))

    of, per, time = (
        window.of and stored(window.of),
        window.per and stored(window.per),
        stored(window.time),
    )
    window = replace(window, of=of, per=per, time=time, season=entry.season, fixed=entry.fixed)
    return on_window(window, condition.op, condition.value)


def _read_stats(entry: SavedStats | None) -> Stats | None:
    if entry is None:
        return None
    matched, odd, rows, all_odd = (
        entry.matched,
        entry.anomalies,
        entry.total_rows,
        entry.total_anomalies,
    )
    if min(matched - odd, all_odd - odd, rows - matched, rows - all_odd) < 0:
        raise InputError('the counts in "stats" contradict each other.')
    boost = entry.confidence_boost
    return Stats(matched, odd, rows, all_odd, None if boost is None else float(boost))


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
