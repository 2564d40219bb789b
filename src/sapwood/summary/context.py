"""A second search, with terms over earlier rows, whose rules stay only if they clearly win."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.derive.window_order import OrderedRows
from sapwood.derive.windows import window_values
from sapwood.engines.population import Population, Sample, any_match
from sapwood.export.targets import window_for
from sapwood.features.feature import Feature, Tie
from sapwood.judge.units import NAMED_DEPENDENCE, likeness
from sapwood.rules.condition import Condition, window_of
from sapwood.rules.evaluate import evaluate
from sapwood.rules.measures import f_score
from sapwood.rules.rule import PlainRule, windows_in
from sapwood.rules.window import Window
from sapwood.schema.context import context_keys, windows_per
from sapwood.schema.schema import Schema
from sapwood.search.binning import bin_edges, to_codes
from sapwood.search.context_screen import BinnedRows, Screening, screen
from sapwood.search.fitting import Fit, fit_rules
from sapwood.search.grid import Grid
from sapwood.search.space import SearchSpace
from sapwood.summary.cautions import feature_of
from sapwood.summary.summarize import Fitter, Searched, Summary

LEAST_GAIN = 0.02  # in F score, which must pay for the history that such rules need
FEWEST_EPISODES = 3
# Rules that score so much less where held out have learned the episodes that they saw.
_OVERFIT = 0.2

_SCREENED_ROWS = 30_000
# Runners-up are computed on all rows too, for the folds to choose from, while that is cheap.
# The best one always is, since the screened rows are too few to show a rare false alarm.
_MOST_TERMS, _MOST_VALUES = 32, 2_000_000


def promising_windows(
    plain: Summary, population: Population, space: SearchSpace, schema: Schema
) -> list[Window]:
    """The terms to compute on all rows: none, unless one of them adds to the plain rules."""
    clock, keys, baseline = schema.who_and_when.clock, context_keys(schema), _baseline(plain)
    sample, _, units = plain.searched
    episodes = units.among(sample.flags, sample)
    if clock is None or episodes < FEWEST_EPISODES:
        return []
    score = _score(any_match(baseline, sample.table), sample, beta := space.options["beta"])
    if plain.trial and score - _held_out_score(plain, beta) > _OVERFIT:
        baseline = []
    elif score > 1 - LEAST_GAIN:
        return []
    chosen, evidence = list[Window](), dict[Window, float]()
    for sharing_rows in [keys] if population.height <= _SCREENED_ROWS else [[key] for key in keys]:
        key = sharing_rows[0]
        rows = population.whole_entities(key.name if key else None, clock.name, _SCREENED_ROWS)
        offered = windows_per(sharing_rows, rows.table, schema)
        if windows := [w for each in offered if (w := window_for(space.options["target"], each))]:
            screening = _screened(windows, rows, baseline, episodes / sample.flags.sum())
            chosen += screening.chosen
            evidence |= screening.evidence
    runners_up = [window for window in evidence if evidence[window] and window not in chosen]
    room = min(_MOST_TERMS, _MOST_VALUES // population.height) - len(chosen)
    return chosen and chosen + sorted(runners_up, key=lambda w: -evidence[w])[: max(room, 1)]


def _screened(
    windows: Sequence[Window], sample: Sample, baseline: Sequence[PlainRule], share: float
) -> Screening:
    """`share` is that of an episode that an anomaly has, on average."""
    # In order of time, so that the order of the file has no say in the bins.
    table, rows = sample.table, OrderedRows.by_time(windows[0].time, sample.table).rows
    odd, weights = sample.flags[rows], sample.weights[rows]
    if odd.all() or not odd.any():
        return Screening([], {})
    amounts = dict.fromkeys(w.of for w in windows if w.of and w.statistic.takes_number)
    terms = {window: values[rows] for window, values in window_values(table, windows)}
    columns = [evaluate(amount, table).cast(pl.Float64).to_numpy()[rows] for amount in amounts]
    values = np.array([*terms.values(), *columns])
    weights = weights * np.where(odd, share / weights[odd].mean(), 1 / weights[~odd].mean())
    codes = to_codes(values, bin_edges(values, odd))
    binned = BinnedRows([*terms, *[None] * len(columns)], codes, odd, weights)
    return screen(binned, any_match(baseline, table)[rows])


def with_window_features(space: SearchSpace, windows: Sequence[Window]) -> SearchSpace:
    """The second search has no use for the networks of addresses, which take long to list."""
    plain = [feature for feature in space.features if not (feature.tied_to and feature.op)]
    return replace(space, features=[*plain, *map(Feature.of_window, windows)])


def context_fitter(plain: Summary) -> Fitter:
    """One fold's search, with the terms that its own rows choose, and no addresses or dates."""
    least_dependence = _dependence_in_episodes(plain.searched)

    def fit(
        grid: Grid, space: SearchSpace, random: np.random.Generator, start: Sequence[PlainRule]
    ) -> Fit:
        if grid.odd.all() or not grid.odd.any():
            return Fit([])
        windows = windows_in(start) if start else screen(BinnedRows.of(grid)).chosen
        kept = [f.window in windows if f.window else _may_recur(f) for f in grid.features]
        floors = [least_dependence.get(feature, 0.0) for feature in grid.features]
        grid = replace(grid, dependence=np.maximum(grid.dependence, floors))
        return fit_rules(grid.select(np.flatnonzero(kept)), space, random, start)

    return fit


def _dependence_in_episodes(searched: Searched) -> dict[Feature, float]:
    """A category that stays the same through an episode would tie a term to the episodes seen."""
    sample, grid, units = searched
    order = np.argsort(units.ids, kind="stable")
    rows, episodes = np.flatnonzero(sample.flags)[order], units.ids[order]
    pairs = np.array([rows[:-1], rows[1:]]).compress(episodes[:-1] == episodes[1:], axis=1)
    alike = likeness(grid, pairs)
    return {f: NAMED_DEPENDENCE * alike[f] for f in alike if f.categorical}


def _may_recur(feature: Feature) -> bool:
    return not feature.tied_to or (feature.tied_to == Tie.TIMES and feature.term != "column")


def clearly_wins(found: Summary, plain: Summary, beta: float) -> bool:
    """It must win without its luckiest episode, or by far where held out, and lose in neither."""
    sample, _, units = found.searched
    in_context = [rule for rule in found.rules if any(map(window_of, rule.conditions))]
    if units.among(any_match(in_context, sample.table), sample) < FEWEST_EPISODES:
        return False
    matched, baseline = any_match(found.rules, sample.table), _baseline(plain)
    new, old = (
        _scores_without_each_episode(rows, found.searched, beta)
        for rows in (matched, any_match(baseline, sample.table))
    )
    gain = float((new - old).min())
    expected, plain_expected = (_held_out_score(summary, beta) for summary in (found, plain))
    if expected - plain_expected > _OVERFIT and gain > -LEAST_GAIN:
        return True
    if len(baseline) < len(plain.rules):
        # Folds flatter a list, as its addresses return sooner than they will in the next file.
        expected = (expected + _score(matched, sample, beta)) / 2
    episodes = units.among(sample.flags, sample)
    return holds_up(expected, plain_expected, episodes) and gain >= LEAST_GAIN


def holds_up(score: float, plain_score: float, episodes: float) -> bool:
    """A held-out score may trail by a standard error, or else the seed would often decide."""
    error = sqrt(plain_score * max(1 - plain_score, 0) / episodes)
    return bool(score >= plain_score - max(LEAST_GAIN, error))


def _baseline(plain: Summary) -> list[PlainRule]:
    """The rules that do not rest on addresses, dates or other values that may never recur."""

    def is_tied(condition: Condition) -> bool:
        feature = feature_of(condition, plain.searched.grid.features)
        return bool(feature and feature.tied_to) and not condition.op.startswith("not")

    return [rule for rule in plain.rules if not any(map(is_tied, rule.conditions))]


def _score(matched: Bools, sample: Sample, beta: float) -> float:
    hits, alarms = (sample.weights[matched & side].sum() for side in (sample.flags, ~sample.flags))
    return f_score(hits, alarms, sample.anomalies, beta)


def _scores_without_each_episode(matched: Bools, searched: Searched, beta: float) -> Floats:
    sample, episodes = searched.sample, searched.units.ids
    weights = sample.weights[sample.flags]
    hits, sizes = (np.bincount(episodes, weights * rows) for rows in (matched[sample.flags], 1))
    alarms = sample.weights[matched & ~sample.flags].sum()
    left = zip(hits.sum() - hits, sizes.sum() - sizes, strict=True)
    return np.array([f_score(caught, alarms, anomalies, beta) for caught, anomalies in left])


def _held_out_score(summary: Summary, beta: float) -> float:
    if summary.trial is None or not (figures := summary.trial.figures).precision:
        return 0.0
    return f_score(figures.recall, figures.recall * (1 / figures.precision - 1), 1, beta)
