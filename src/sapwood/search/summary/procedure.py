"""The whole summary: search on a sample, count on everything, and test on rows held out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.base.running import Run
from sapwood.base.words import anomalies, percent
from sapwood.rules.measures import HeldOut, Stats, Tally
from sapwood.rules.rule import Rule
from sapwood.search.population import FOLDS, Population, Sample, any_match, measure
from sapwood.search.summary.alternatives import close_alternatives, find_alternatives
from sapwood.search.summary.bounds import binomial_tail
from sapwood.search.summary.fitting import Brief, fit_rules

_MOST_RECOUNTS = 2
_NEGLIGIBLE = 0.002  # of the anomalies
_FEWEST_ANOMALIES = 10
_AMPLE_HELD_OUT = 150  # anomalies; further folds would sharpen the estimate little
_SIGNIFICANCE = 0.05
_DEALS = 3

Split = tuple[Population, Population]


class Summary(NamedTuple):
    rules: list[Rule]  # with their stats and alternatives
    tally: Tally
    held_out: HeldOut | None
    notes: list[str]


def summarize(population: Population, brief: Brief, run: Run) -> Summary:
    by_time = brief.options.split_by
    splits = _time_split(population, by_time) if by_time else _folds(population)
    (rules, sample), *folds = _searches([population, *(train for train, _ in splits)], brief, run)
    notes, held_out = [], None
    if splits:
        trial, deals = _pooled(folds, splits), 1
        if rules and not by_time and not _beats_chance(trial, deals) and len(splits) == FOLDS:
            # With few anomalies one deal may be unlucky, so judge by the mean of several.
            more = [population.fold(number) for number in range(FOLDS, _DEALS * FOLDS)]
            folds += _searches([train for train, _ in more], brief, run, first=1 + FOLDS)
            trial, deals = _pooled(folds, splits + more), _DEALS
        held_out = HeldOut(trial.precision, trial.recall, trial.total_anomalies // deals)
        if rules and not _beats_chance(trial, deals):
            if by_time and summarize(population, _without_time(brief), run).rules:
                notes.append(
                    "Rules found on the earlier rows do no better than chance on the latest."
                )
            else:
                rules = []
    else:
        where = f" on one side of the split by {by_time!r}" if by_time else ""
        notes.append(
            f"There are too few anomalies{where} to hold some out, "
            "so nothing shows whether rules carry over to other rows."
        )
    rules, tally = with_alternatives(rules, population, sample, brief, run)
    return Summary(rules, tally, held_out, [*notes, *_coverage_note(rules, tally)])


def _searches(
    parts: Sequence[Population], brief: Brief, run: Run, first: int = 0
) -> list[tuple[list[Rule], Sample]]:
    return run.map(
        "Searching for rules",
        lambda at: search(parts[at], brief, run.random(4, first + at)),
        range(len(parts)),
    )


def search(
    population: Population, brief: Brief, random: np.random.Generator
) -> tuple[list[Rule], Sample]:
    """A sample misses most rows that rules wrongly match, so fetch those and search again."""
    sample = population.sample()
    rules = fit_rules(sample, brief, random)
    for _ in range(_MOST_RECOUNTS if sample.weights[~sample.flags].max(initial=1) > 1 else 0):
        if not rules:
            break
        alarms = population.false_alarms(rules)
        seen = any_match(rules, sample.table) & ~sample.flags
        if abs(alarms.weights.sum() - sample.weights[seen].sum()) <= _NEGLIGIBLE * sample.anomalies:
            break
        sample = sample.take(~seen).plus(alarms)
        rules = fit_rules(sample, brief, random, start=rules)
    return rules, sample


def with_alternatives(
    rules: Sequence[Rule], population: Population, sample: Sample, brief: Brief, run: Run
) -> tuple[list[Rule], Tally]:
    """Find the alternatives, and count them and the rules in one pass."""
    candidates = find_alternatives(rules, sample, brief, run)
    offered = [
        Rule(rule.conditions, None, others) for rule, others in zip(rules, candidates, strict=True)
    ]
    counted, tally = measure(offered, population)
    return [replace(rule, alternatives=close_alternatives(rule)) for rule in counted], tally


def _without_time(brief: Brief) -> Brief:
    return replace(brief, options=replace(brief.options, split_by=None))


def _folds(population: Population) -> list[Split]:
    if population.totals[1] < _FEWEST_ANOMALIES or population.totals[0] < FOLDS:
        return []
    needed = math.ceil(_AMPLE_HELD_OUT * FOLDS / population.totals[1])
    return [population.fold(number) for number in range(min(FOLDS, needed))]


def _time_split(population: Population, column: str) -> list[Split]:
    split = population.latest(column)
    return [split] if all(part.totals[1] >= _FEWEST_ANOMALIES // 2 for part in split) else []


def _pooled(found: Sequence[tuple[list[Rule], Sample]], splits: Sequence[Split]) -> Stats:
    parts = [
        test.tally(rules).together() for (rules, _), (_, test) in zip(found, splits, strict=True)
    ]
    counts = [(s.matched, s.anomalies, s.total_rows, s.total_anomalies) for s in parts]
    return Stats(*np.sum(counts, axis=0).tolist())


def _beats_chance(trial: Stats, deals: int) -> bool:
    """Several deals hold out the same rows, so they count as one."""
    base_rate = trial.total_anomalies / trial.total_rows
    return binomial_tail(trial.anomalies / deals, trial.matched / deals, base_rate) < _SIGNIFICANCE


def _coverage_note(rules: Sequence[Rule], tally: Tally) -> list[str]:
    if not rules:
        return ["No rule holds up: none describes these anomalies better than chance would."]
    together = tally.together()
    left = together.total_anomalies - together.anomalies
    return [f"No rule fits {anomalies(left)} ({percent(1 - together.recall)})."] if left else []
