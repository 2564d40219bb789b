"""The whole summary: search on a sample, count on everything, and test on rows held out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.running import Run
from sapwood.base.words import percent
from sapwood.expr.measures import HeldOut, Stats, Tally
from sapwood.expr.rule import PlainRule
from sapwood.search.population import FOLDS, Population, Sample, any_match, measure
from sapwood.search.summary.alternatives import close_alternatives, find_alternatives
from sapwood.search.summary.bounds import binomial_tail
from sapwood.search.summary.fitting import SearchSpace, fit_rules

_MOST_RECOUNTS = 2
_NEGLIGIBLE = 0.002  # of the anomalies
_FEWEST_ANOMALIES = 10
_AMPLE_HELD_OUT = 150  # anomalies; further folds would sharpen the estimate little
_SIGNIFICANCE = 0.05
_DEALS = 3

Split = tuple[Population, Population]

STALE = NoteKind(
    Severity.WARNING, "Rules found on the earlier rows do no better than chance on the latest."
)
TOO_FEW = NoteKind(
    Severity.WARNING,
    "There are too few anomalies{where} to hold some out, so nothing shows whether rules carry "
    "over to other rows.",
)
NO_RULE = NoteKind(
    Severity.OUTCOME, "No rule holds up: none describes these anomalies better than chance would."
)
UNCOVERED = NoteKind(Severity.OUTCOME, "No rule fits {count:#anomaly/anomalies} ({share}).")


class Summary(NamedTuple):
    rules: list[PlainRule]  # with their stats and alternatives
    tally: Tally
    held_out: HeldOut | None
    notes: list[Note]


def summarize(population: Population, space: SearchSpace, run: Run) -> Summary:
    by_time = space.options["split_by"]
    splits = _time_split(population, by_time) if by_time else _folds(population)
    (rules, sample), *folds = _searches([population, *(train for train, _ in splits)], space, run)
    notes, held_out = [], None
    if splits:
        trial, deals = _pooled(folds, splits), 1
        if rules and not by_time and not _beats_chance(trial, deals) and len(splits) == FOLDS:
            # With few anomalies one deal may be unlucky, so judge by the mean of several.
            more = [population.fold(number) for number in range(FOLDS, _DEALS * FOLDS)]
            folds += _searches([train for train, _ in more], space, run, first=1 + FOLDS)
            trial, deals = _pooled(folds, splits + more), _DEALS
        held_out = HeldOut(trial.precision, trial.recall, trial.total_anomalies // deals)
        if rules and not _beats_chance(trial, deals):
            if by_time and summarize(population, _without_time(space), run).rules:
                notes.append(STALE())
            else:
                rules = []
    else:
        where = f" on one side of the split by {by_time!r}" if by_time else ""
        notes.append(TOO_FEW(where=where))
    rules, tally = with_alternatives(rules, population, sample, space, run)
    return Summary(rules, tally, held_out, [*notes, *_coverage_note(rules, tally)])


def _searches(
    parts: Sequence[Population], space: SearchSpace, run: Run, first: int = 0
) -> list[tuple[list[PlainRule], Sample]]:
    return run.map(
        "Searching for rules",
        lambda at: search(parts[at], space, run.random(4, first + at)),
        range(len(parts)),
    )


def search(
    population: Population, space: SearchSpace, random: np.random.Generator
) -> tuple[list[PlainRule], Sample]:
    """A sample misses most rows that rules wrongly match, so fetch those and search again."""
    sample = population.sample()
    rules = fit_rules(sample, space, random)
    for _ in range(_MOST_RECOUNTS if sample.weights[~sample.flags].max(initial=1) > 1 else 0):
        if not rules:
            break
        alarms = population.false_alarms(rules)
        seen = any_match(rules, sample.table) & ~sample.flags
        if abs(alarms.weights.sum() - sample.weights[seen].sum()) <= _NEGLIGIBLE * sample.anomalies:
            break
        sample = sample.take(~seen).plus(alarms)
        rules = fit_rules(sample, space, random, start=rules)
    return rules, sample


def with_alternatives(
    rules: Sequence[PlainRule], population: Population, sample: Sample, space: SearchSpace, run: Run
) -> tuple[list[PlainRule], Tally]:
    """Find the alternatives, and count them and the rules in one pass."""
    candidates = find_alternatives(rules, sample, space, run)
    offered = [
        PlainRule(rule.conditions, None, others)
        for rule, others in zip(rules, candidates, strict=True)
    ]
    counted, tally = measure(offered, population)
    return [replace(rule, alternatives=close_alternatives(rule)) for rule in counted], tally


def _without_time(space: SearchSpace) -> SearchSpace:
    return replace(space, options=space.options | {"split_by": None})


def _folds(population: Population) -> list[Split]:
    if population.totals[1] < _FEWEST_ANOMALIES or population.totals[0] < FOLDS:
        return []
    needed = math.ceil(_AMPLE_HELD_OUT * FOLDS / population.totals[1])
    return [population.fold(number) for number in range(min(FOLDS, needed))]


def _time_split(population: Population, column: str) -> list[Split]:
    split = population.latest(column)
    return [split] if all(part.totals[1] >= _FEWEST_ANOMALIES // 2 for part in split) else []


def _pooled(found: Sequence[tuple[list[PlainRule], Sample]], splits: Sequence[Split]) -> Stats:
    parts = [
        test.tally(rules).together() for (rules, _), (_, test) in zip(found, splits, strict=True)
    ]
    counts = [(s.matched, s.anomalies, s.total_rows, s.total_anomalies) for s in parts]
    return Stats(*np.sum(counts, axis=0).tolist())


def _beats_chance(trial: Stats, deals: int) -> bool:
    """Several deals hold out the same rows, so they count as one."""
    base_rate = trial.total_anomalies / trial.total_rows
    return binomial_tail(trial.anomalies / deals, trial.matched / deals, base_rate) < _SIGNIFICANCE


def _coverage_note(rules: Sequence[PlainRule], tally: Tally) -> list[Note]:
    if not rules:
        return [NO_RULE()]
    together = tally.together()
    left = together.total_anomalies - together.anomalies
    return [UNCOVERED(count=left, share=percent(1 - together.recall))] if left else []
