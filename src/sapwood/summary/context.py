"""A second search, with terms over earlier rows, whose rules stay only if they clearly win."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.derive.window_order import microseconds
from sapwood.derive.windows import with_windows
from sapwood.engines.population import Population, Sample, any_match
from sapwood.features.context import context_keys, windows_per
from sapwood.features.feature import Feature
from sapwood.features.roles import Roles
from sapwood.rules.condition import Condition, on_window, tested_columns
from sapwood.rules.measures import f_score
from sapwood.rules.rule import PlainRule, windows_in
from sapwood.rules.tree import Field
from sapwood.rules.window import Statistic, Window
from sapwood.summary.context_screen import screen
from sapwood.summary.fitting import Fit, fit_rules
from sapwood.summary.grid import Grid, row_counts
from sapwood.summary.space import SearchSpace, make_grid
from sapwood.summary.summarize import Searched, Summary

LEAST_GAIN = 0.02  # in F score, which must pay for the history that such rules need
FEWEST_EPISODES = 3

_SCREENED_ROWS = 30_000
# So many terms are computed on all rows: as many as make so many values, within these limits.
_MOST_VALUES, _TERMS_COMPUTED = 4_000_000, (4, 32)


def with_window_features(space: SearchSpace, windows: Sequence[Window]) -> SearchSpace:
    return replace(space, features=[*space.features, *map(Feature.of_window, windows)])


def _lasting(summary: Summary) -> list[PlainRule]:
    """The rules that do not rest on addresses, dates or other values that may never recur."""
    tied = {(f.names, f.term) for f in summary.searched.grid.features if f.tied_to}

    def is_tied(condition: Condition) -> bool:
        is_exception = condition.op.startswith("not")
        return (tested_columns(condition), condition.term) in tied and not is_exception

    return [rule for rule in summary.rules if not any(map(is_tied, rule.conditions))]


def promising_windows(
    plain: Summary, population: Population, space: SearchSpace, roles: Roles
) -> list[Window]:
    """The terms to compute on all rows: none, unless one of them adds to the plain rules."""
    clock, keys, lasting = roles.who_and_when.clock, context_keys(roles), _lasting(plain)
    sample, beta = plain.searched.sample, space.options["beta"]
    if clock is None or _score(any_match(lasting, sample.table), sample, beta) > 1 - LEAST_GAIN:
        return []
    rows, totals = int(population.totals.sum()), plain.searched.grid.total()
    chosen, evidence = list[Window](), dict[Window, float]()
    for sharing_rows in [keys] if rows <= _SCREENED_ROWS else [[key] for key in keys]:
        key = sharing_rows[0]
        sample = population.whole_entities(key.name if key else None, clock.name, _SCREENED_ROWS)
        windows = _allowed(windows_per(sharing_rows, sample.table, roles), space)
        if not windows or sample.flags.all() or not sample.flags.any():
            continue
        sample = _in_order_of_time(sample, clock)
        sample = sample._replace(table=with_windows(sample.table, windows))
        operands = {window.of.name for window in windows if window.of}
        amounts = [f for f in space.features if f.is_amount and f.names[0] in operands]
        grid = make_grid(sample, with_window_features(replace(space, features=amounts), windows))
        counts = row_counts(sample.flags, sample.weights, totals.units / totals.anomalies)
        screening = screen(replace(grid, counts=counts), any_match(lasting, sample.table))
        chosen += screening.chosen
        evidence |= screening.evidence
    ranked = sorted(evidence, key=lambda window: (window not in chosen, -evidence[window]))
    most = np.clip(_MOST_VALUES // rows, *_TERMS_COMPUTED)
    return [window for window in ranked[:most] if evidence[window]] if chosen else []


def _allowed(windows: Sequence[Window], space: SearchSpace) -> list[Window]:
    def test(window: Window) -> Condition:
        is_flag = window.statistic == Statistic.FIRST_SEEN
        return on_window(window, "in", [True]) if is_flag else on_window(window, ">=", 2)

    return [window for window in windows if space.allows(test(window))]


def _in_order_of_time(sample: Sample, clock: Field) -> Sample:
    """So that the order of the file has a say only in ties."""
    times = microseconds(clock, sample.table).fill_null(0).to_numpy()
    return sample.take(np.argsort(times, kind="stable"))


def fit_screened(
    grid: Grid, space: SearchSpace, random: np.random.Generator, start: Sequence[PlainRule]
) -> Fit:
    """One fold's search, with the terms that its own rows choose, and no lists of addresses."""
    if grid.odd.all() or not grid.odd.any():
        return Fit([])
    windows = windows_in(start) if start else screen(grid).chosen
    # The rows of an episode share their earlier rows, so they are one piece of evidence.
    dependence = np.where([bool(f.window) for f in grid.features], 1.0, grid.dependence)
    kept = [f.window in windows if f.window else not f.tied_to for f in grid.features]
    grid = replace(grid, dependence=dependence).select(np.flatnonzero(kept))
    return fit_rules(grid, space, random, start)


def clearly_wins(found: Summary, plain: Summary, beta: float) -> bool:
    """It must win without its luckiest episode, and must not lose where held out."""
    sample, units = found.searched.sample, found.searched.units
    in_context = [rule for rule in found.rules if windows_in([PlainRule(rule.conditions)])]
    if units.among(any_match(in_context, sample.table), sample) < FEWEST_EPISODES:
        return False
    new, old = (
        _scores_without_each_episode(any_match(rules, sample.table), found.searched, beta)
        for rules in (found.rules, _lasting(plain))
    )
    return (
        bool((new - old).min() >= LEAST_GAIN)
        and _held_out(found, beta) >= _held_out(plain, beta) - LEAST_GAIN
    )


def _score(matched: Bools, sample: Sample, beta: float) -> float:
    hits, alarms = (sample.weights[matched & side].sum() for side in (sample.flags, ~sample.flags))
    return f_score(hits, alarms, sample.anomalies, beta)


def _scores_without_each_episode(matched: Bools, searched: Searched, beta: float) -> np.ndarray:
    sample, episodes = searched.sample, searched.units.ids
    weights = sample.weights[sample.flags]
    hits, sizes = (np.bincount(episodes, weights * rows) for rows in (matched[sample.flags], 1))
    alarms = sample.weights[matched & ~sample.flags].sum()
    left = zip(hits.sum() - hits, sizes.sum() - sizes, strict=True)
    return np.array([f_score(caught, alarms, anomalies, beta) for caught, anomalies in left])


def _held_out(summary: Summary, beta: float) -> float:
    if summary.trial is None or not (figures := summary.trial.figures).precision:
        return 0.0
    return f_score(figures.recall, figures.recall * (1 / figures.precision - 1), 1, beta)
