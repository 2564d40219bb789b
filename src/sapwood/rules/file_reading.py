"""Reads a rules file of any version, and tells which of its rules were edited."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import datetime

import numpy as np

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteTemplate, Severity
from sapwood.base.options import resolve
from sapwood.base.records import converted, parse_json
from sapwood.rules import earlier_versions
from sapwood.rules.alert_rates import AlertRates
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
from sapwood.rules.language import parse_rule
from sapwood.rules.measures import HeldOut, Stats, Tally
from sapwood.rules.profile import Extent, Profile
from sapwood.rules.rule import PlainRule, conditions_in
from sapwood.rules.rule_set import MeanScores, Origin, PlainRuleSet
from sapwood.rules.rules_file import EDITED, TEXT_EDITED, digest_of
from sapwood.rules.tests import Bound
from sapwood.rules.tree import Field

SAVED_NOTE = NoteTemplate(Severity.INFO, "{text}")


def read(content: bytes, name: str) -> PlainRuleSet:
    """Read the rules file of this name."""
    try:
        file = parse_json(content)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is not valid JSON: {error}. Rules as text go in a .txt file."
        ) from error
    if not isinstance(file, dict) or file.get("format") != FORMAT:
        raise InputError(f'{name} is not a rules file: it lacks "format": "{FORMAT}".')
    if isinstance(file.get("version"), int) and file["version"] > VERSION:
        raise InputError(
            f"{name} has format version {file['version']}, and this Sapwood reads up to "
            f"version {VERSION}. Upgrade Sapwood."
        )
    with _within(name):
        return _read_file(converted(earlier_versions.with_clocks(file), SavedFile))


def _read_file(file: SavedFile) -> PlainRuleSet:
    notes, rules, unedited = [SAVED_NOTE(text=note) for note in file.notes], [], {}
    for number, entry in enumerate(file.rules, 1):
        with _within(f"rule {number}"):
            rule = _read_rule(entry)
        if _was_edited(entry, rule, file.version):
            rule = replace(rule, stats=None, cautions=())
            notes.append(EDITED(number=number))
        else:
            unedited[rule] = entry
            if _has_other_text(entry, rule):
                notes.append(TEXT_EDITED(number=number))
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
        alerts=data.alerts and _as_printed_today(data.alerts, unedited),
        ignored=frozenset(data.ignored),
        noted=frozenset(data.noted),
        bursts={r.conditions: max(e.burst, 1) for r, e in unedited.items() if e.burst is not None},
        is_allow_list=file.allow_list,
    )
    scores = {r: MeanScores(*e.mean_scores) for r, e in unedited.items() if e.mean_scores}
    saved = PlainRuleSet(rules, origin, notes, mean_scores=scores)
    held_out, together = _checked(file.held_out), _read_stats(file.together)
    # The figures of the whole set are also stale once a rule has been added, removed or moved.
    if unedited.keys() != set(rules) or file.digest not in (None, digest_of(*rules)):
        return saved
    return replace(
        saved, held_out=held_out, together=together, tally=_read_tally(file.rules, rules)
    )


def _was_edited(entry: SavedRule, rule: PlainRule, version: int) -> bool:
    if version < earlier_versions.WITH_RULE_DIGESTS:
        return entry.text not in (None, earlier_versions.rule_text(rule.conditions, version))
    return entry.digest not in (None, digest_of(rule))


def _has_other_text(entry: SavedRule, rule: PlainRule) -> bool:
    """Test whether the text says another rule. To spell the same one otherwise is no edit."""
    if entry.digest and entry.text not in (None, str(rule)):
        with suppress(InputError):
            return set(parse_rule(str(entry.text))) != set(parse_rule(str(rule)))
    return False


def _as_printed_today(rates: AlertRates, unedited: dict[PlainRule, SavedRule]) -> AlertRates:
    """Rates are saved by each rule's text, which a later release may print otherwise."""
    texts = {entry.text: str(rule) for rule, entry in unedited.items()}
    return replace(rates, by_rule={texts[t]: r for t, r in rates.by_rule.items() if t in texts})


def _read_tally(entries: Sequence[SavedRule], rules: Sequence[PlainRule]) -> Tally | None:
    stats, new = [rule.stats for rule in rules if rule.stats], [e.new for e in entries if e.new]
    if not rules or not len(stats) == len(new) == len(rules):
        return None
    matched = np.array([(s.matched - s.anomalies, s.anomalies) for s in stats])
    rows, odd = stats[0].total_rows, stats[0].total_anomalies
    tally = Tally(matched, np.array(new), np.array([rows - odd, odd]))
    if (tally.first > matched).any() or (tally.first.sum(axis=0) > tally.totals).any():
        raise InputError('the counts in "new" contradict those in "stats".')
    return tally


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
            conditions += parse_rule(saved) if isinstance(saved, str) else [_read_condition(saved)]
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
    given = {key: getattr(entry, key) for key in keys}
    where = list(map(_read_condition, entry.where)) or None
    condition = Condition(entry.columns, entry.op, value, where=where, **given)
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
