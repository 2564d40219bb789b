"""Compares what saved rules promised with what they do on new data."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Options
from sapwood.base.words import option
from sapwood.engines.population import Population
from sapwood.monitor.alerts import saved_entity
from sapwood.monitor.drift import DriftTest, MinuteCounts, find_change
from sapwood.monitor.monitoring import CHANCES_A_DAY, Finding, Measure, Periods, ThenAndNow
from sapwood.monitor.new_rows import load_new, open_new, without_alternatives
from sapwood.monitor.timeline import Timeline, as_period, count_by_minute, likeliest_clock
from sapwood.prepare.flagging import has_labels
from sapwood.prepare.request import as_spelled
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.rules_file import edits_in
from sapwood.stats.evidence import Share
from sapwood.summary.alerting import ALL, ANY, DailyAlerts, daily_alerts, typical_size

MOST_PERIODS = 10_000
_MOST_STARTS = 30
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001  (periods are on the column's own clock)
_CYCLES = {"hour": 24 * 60, "weekday": 7 * 24 * 60}  # in minutes

NO_STATS = NoteTemplate(
    Severity.WARNING,
    "Rule {number} has no saved counts, so it cannot be seen to drift. To give it some, save "
    "rules.measure(data, labels).",
)
SHORT_OF_A_CYCLE = NoteTemplate(
    Severity.INFO,
    "Rule {number} tests the {term}, and the data does not span {cycle}, so how often it fires is "
    "not judged.",
)
NO_ENTITY = NoteTemplate(
    Severity.INFO, "The rules count alerts by {columns}, which this data lacks, so only rows count."
)
UNTIMED = NoteTemplate(
    Severity.INFO, "{columns} has no time in {rows:#row}, which no period counts."
)


def monitor(saved: PlainRuleSet, data: Any, options: Options, every: object) -> ThenAndNow:
    period, loaded = None if every is None else as_period(every), load_new(data, options)
    clock = options["time"] or likeliest_clock(saved, loaded.sheet)
    asked = list(filter(None, (clock, saved_entity(saved))))
    new = open_new(without_alternatives(saved), loaded, options, asked=asked)
    if time := new.options["time"]:
        new.require_columns([time])
    flagged = new.flagged()
    timeline = count_by_minute(new.saved.rules, flagged.population, clock, time)
    counts = timeline.counts.sum(axis=0) + timeline.untimed
    if not counts[ALL].any():
        raise InputError("The data has no rows.")
    notes = [*edits_in(saved), *new.notes, *flagged.notes]
    periods = None if period is None else _periods(timeline, period, notes)
    labelled = has_labels(options)
    daily = _daily_alerts(new.saved, flagged.population, timeline, notes)
    trials = _trials(saved, timeline, labelled, notes)
    if daily:
        trials = {key: _by_alert(trials[key], *key, saved, daily) for key in trials}
    findings = _findings(trials, saved, timeline, periods, notes)
    if daily:
        findings += _alert_findings(saved, daily, timeline, periods)
    # What a blind rule counts says nothing, and least of all that bursts explain it.
    findings = [f for f in findings if f.rule not in new.blind]
    judged = (
        key for key in trials if key[1] != "support" or _is_whole_cycle(saved, key[0], timeline)
    )
    undecided = {key[0] for key in judged if trials[key].is_large()} - {f.rule for f in findings}
    return ThenAndNow(
        saved,
        labelled,
        flagged.by,
        counts,
        timeline.clock,
        periods,
        findings,
        undecided,
        notes,
        new,
        daily and daily.rates,
    )


def _daily_alerts(
    saved: PlainRuleSet, rows: Population, timeline: Timeline, notes: list[Note]
) -> DailyAlerts | None:
    entity = saved_entity(saved)
    if not (entity and timeline.clock and len(timeline.minutes)):
        return None
    if (name := as_spelled(entity, rows.columns)) not in rows.columns:
        notes.append(NO_ENTITY(name))
        return None
    return daily_alerts(saved.rules, rows, name, timeline.clock, timeline.minutes)


def _by_alert(
    trial: DriftTest, rule: int, measure: Measure, saved: PlainRuleSet, daily: DailyAlerts
) -> DriftTest:
    """Count a test's evidence in alerts, so that no one episode can decide it, then or now."""
    counts, past, then = daily.entity_days.counts, saved.origin.alerts, None
    if past:
        then = past.together if rule == ANY else past.by_rule.get(str(saved.rules[rule]))
    # The rows whose coming would move the measure: matches, false alarms or misses.
    telling = {
        "support": counts[:, rule].sum(axis=1),
        "precision": counts[:, rule, 0],
        "recall": counts[:, ALL, 1] - counts[:, ANY, 1],
    }[measure]
    return trial._replace(alert_rows=(then.rows if then else 1, typical_size(telling)))


def _alert_findings(
    saved: PlainRuleSet, daily: DailyAlerts, timeline: Timeline, periods: Periods | None
) -> Iterator[Finding]:
    """The rules that raise more alerts a day than they did or, over whole days, fewer."""
    if not (past := saved.origin.alerts):
        return
    days, now = len(daily.days), daily.rates
    lengths = np.ones(days)
    if not now.are_whole:
        # An hour may have as many alerts as a longer time, so it is given as long as they had.
        lengths *= max(now.days / days, min(past.days, 1))
    starts = _recent_starts(days) if periods and now.are_whole else [0]
    for at, rule in enumerate(saved.rules):
        then = past.by_rule.get(str(rule))
        if not then or not _is_whole_cycle(saved, at, timeline):
            continue
        counts = MinuteCounts(np.r_[daily.counts[:, at], 0], np.r_[lengths * CHANCES_A_DAY, 0])
        rate = Share(then.alerts, past.days * CHANCES_A_DAY)
        change = find_change(DriftTest(rate, counts, True, then.burst), starts, len(saved.rules))
        if change and (change.now.value > rate.value or (past.are_whole and now.are_whole)):
            since = _EPOCH + timedelta(days=int(daily.days[change.start]))
            yield Finding(at, "alerts", change, since if change.start else None)


def _recent_starts(count: int) -> list[int]:
    """Of so many periods, every recent one, ever fewer of the earlier ones, and the first."""
    back = np.unique(np.geomspace(1, count, 2 * _MOST_STARTS).round()).astype(int)
    return list((count - back).tolist())


def _periods(timeline: Timeline, every: str, notes: list[Note]) -> Periods:
    if not timeline.clock or not len(timeline.minutes):
        raise InputError(
            f"{option('every')} needs a column of times, and none was found. "
            f"Name it with {option('time')}."
        )
    starts, firsts, places = np.unique(
        timeline.starts(every).to_numpy(), return_index=True, return_inverse=True
    )
    if len(starts) > MOST_PERIODS:
        raise InputError(
            f"{option('every', every)} gives {len(starts):,} periods, and the limit is "
            f"{MOST_PERIODS:,}. Choose a longer one."
        )
    if untimed := int(timeline.untimed[ALL].sum()):
        notes.append(UNTIMED(timeline.clock, rows=untimed))
    counts = np.zeros((len(starts), *timeline.untimed.shape), dtype=np.int64)
    np.add.at(counts, places, timeline.counts)
    return Periods(starts.tolist(), counts, firsts)


def _trials(
    saved: PlainRuleSet, timeline: Timeline, labelled: bool, notes: list[Note]
) -> dict[tuple[int, Measure], DriftTest]:
    counts = np.concatenate([timeline.counts, timeline.untimed[None]]).astype(float)
    rows, odd, kept = counts.sum(axis=2), counts[:, :, 1], _precision_kept(saved)
    trials: dict[tuple[int, Measure], DriftTest] = {}
    for at, rule in enumerate(saved.rules):
        if not (then := rule.stats):
            notes.append(NO_STATS(number=at + 1))
            continue
        rate, burst = Share(then.matched, then.total_rows), saved.origin.bursts.get(rule.conditions)
        trials[at, "support"] = DriftTest(
            rate, MinuteCounts(rows[:, at], rows[:, ALL]), True, burst
        )
        if labelled:
            precision = Share(kept * then.anomalies, then.matched)
            trials[at, "precision"] = DriftTest(
                precision, MinuteCounts(odd[:, at], rows[:, at]), False
            )
    if labelled and (recall := _least_recall(saved)):
        trials[ANY, "recall"] = DriftTest(recall, MinuteCounts(odd[:, ANY], odd[:, ALL]), False)
    return trials


def _least_recall(saved: PlainRuleSet) -> Share | None:
    """The low end of what was promised or, failing that, what was last measured."""
    if held_out := saved.held_out:
        least = held_out.recall_range[0] if held_out.recall_range else held_out.recall
        return Share(least * held_out.anomalies, held_out.anomalies)
    last = saved.together
    return Share(last.anomalies, last.total_anomalies) if last else None


def _precision_kept(saved: PlainRuleSet) -> float:
    """Rules flatter the rows that they were found on. To fall as they did held out is no drift."""
    stats = [rule.stats for rule in saved.rules if rule.stats]
    fitted = Share(sum(s.anomalies for s in stats), sum(s.matched for s in stats)).value
    if not (held_out := saved.held_out) or not fitted:
        return 1.0
    least = held_out.precision_range[0] if held_out.precision_range else held_out.precision
    return min(1.0, least / fitted)


def _findings(
    trials: dict[tuple[int, Measure], DriftTest],
    saved: PlainRuleSet,
    timeline: Timeline,
    periods: Periods | None,
    notes: list[Note],
) -> list[Finding]:
    """With periods, a change that has lasted from any of them to the end counts too."""
    since: dict[int, datetime | None] = {}
    if periods:
        recent = _recent_starts(len(periods.starts))
        since = {int(periods.firsts[at]): periods.starts[at] for at in recent}
    since[0] = None
    findings = []
    for (at, measure), trial in trials.items():
        starts = list(since)
        if measure == "support" and (term := _cyclic_term(saved.rules[at])):
            starts = [start for start in starts if _spans(timeline.minutes[start:], term)]
            if not starts:
                cycle = "a day" if term == "hour" else "a week"
                notes.append(SHORT_OF_A_CYCLE(number=at + 1, term=term, cycle=cycle))
        if change := find_change(trial, starts, len(trials)):
            findings.append(Finding(at, measure, change, since[change.start]))
    return findings


def _is_whole_cycle(saved: PlainRuleSet, rule: int, timeline: Timeline) -> bool:
    term = _cyclic_term(saved.rules[rule])
    return term is None or _spans(timeline.minutes, term)


def _cyclic_term(rule: PlainRule) -> str | None:
    terms = {condition.term for condition in rule.conditions} & _CYCLES.keys()
    return max(terms, key=_CYCLES.__getitem__, default=None)


def _spans(minutes: Ints, term: str) -> bool:
    """A rule for the night is silent by day. Times of day alone do not show their span."""
    return not len(minutes) or minutes[-1] - minutes[0] >= 0.85 * _CYCLES[term]
