"""The whole summary: search on a sample, count on everything, and test on units held out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.running import Run
from sapwood.engines.population import Population, Sample, any_match, measure, telling_columns
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule
from sapwood.summary.alternatives import close_alternatives, find_alternatives
from sapwood.summary.fitting import Fit, fit_rules
from sapwood.summary.grid import Grid
from sapwood.summary.holdout import Trial, folds_to_test, trial
from sapwood.summary.precision import falls_short
from sapwood.summary.space import SearchSpace, make_grid
from sapwood.summary.units import Units, find_units

_MOST_RECOUNTS = 2
_NEGLIGIBLE = 0.002  # of the anomalies
_OVERWHELMING = 8.0  # nats to spare, which luck gives once in thousands of tables
_WHOLE = -2  # the fold that has no rows

Fitter = Callable[[Grid, SearchSpace, np.random.Generator, Sequence[PlainRule]], Fit]


class Searched(NamedTuple):
    """A sample in the forms that a search needs."""

    sample: Sample
    grid: Grid
    units: Units

    @classmethod
    def of(cls, population: Population, space: SearchSpace, run: Run) -> "Searched":
        sample = _in_standard_order(population.sample())
        grid = make_grid(sample, space, space.seeds)
        units = find_units(sample, grid, space, run.random(3))
        return cls(sample, units.counted(grid, sample.weights), units)


class Summary(NamedTuple):
    rules: list[PlainRule]  # with their stats and alternatives
    tally: Tally
    trial: Trial | None
    searched: Searched
    best_on_offer: list[PlainRule]  # where no rules reach the precision that was asked for


def summarize(
    population: Population, space: SearchSpace, run: Run, fit: Fitter = fit_rules
) -> Summary:
    """Rules stay if they beat chance where held out, or if their evidence is overwhelming."""
    searched = Searched.of(population, space, run)
    folds = folds_to_test(searched.units, searched.sample)
    (whole, *others), searched = search(population, searched, space, run, folds, fit)
    found = {
        fold: [] if own.short_of_precision else own.rules
        for fold, own in zip(folds, others, strict=True)
    }
    tested = trial(found, searched.units, searched.sample, searched.grid) if folds else None
    short = tested and falls_short(tested.figures.precision, space.options["min_precision"])
    if short and not (space.overfits or whole.short_of_precision):
        return summarize(population, replace(space, overfits=True), run, fit)
    stands = tested is None or tested.beats_chance or whole.surplus > _OVERWHELMING
    rules, offer = whole.rules if stands else [], []
    if whole.short_of_precision:
        rules, offer = [], rules
    return Summary(
        *with_alternatives(rules, population, searched, space, run), tested, searched, offer
    )


def search(
    population: Population,
    searched: Searched,
    space: SearchSpace,
    run: Run,
    folds: Sequence[int] = (),
    fit: Fitter = fit_rules,
) -> tuple[list[Fit], Searched]:
    """Search all the rows, and then those outside each fold.

    A sample misses most rows that rules wrongly match, so those are fetched and the rules adjusted.
    """
    left_out = [_WHOLE, *folds]
    fits = [Fit([])] * len(left_out)

    def fit_one(at: int) -> Fit:
        grid, kept = searched.grid, np.flatnonzero(searched.units.folds != left_out[at])
        if recount and not fits[at].rules:
            return fits[at]
        return fit(
            grid.take(kept) if at else grid, space, run.random(4, at, recount), fits[at].rules
        )

    for recount in range(_MOST_RECOUNTS + 1):
        fits = run.map("Searching for rules", fit_one, range(len(fits)))
        rules = [rule for own in fits for rule in own.rules]
        is_whole = searched.sample.weights[~searched.sample.flags].max() <= 1
        if is_whole or not rules or recount == _MOST_RECOUNTS:
            break
        if (better := _with_false_alarms(rules, population, searched, space)) is None:
            break
        searched = better
    return fits, searched


def _with_false_alarms(
    rules: Sequence[PlainRule], population: Population, searched: Searched, space: SearchSpace
) -> Searched | None:
    """The sample with all the false alarms, unless it already stands for them well."""
    sample, alarms = searched.sample, _in_standard_order(population.false_alarms(rules))
    seen = any_match(rules, sample.table) & ~sample.flags
    expected, count = sample.weights[seen].sum(), alarms.weights.sum()
    # Where the sample has thousands of them, its own count is as good.
    if abs(count - expected) <= _NEGLIGIBLE * sample.anomalies + 0.05 * count * (
        seen.sum() > 1_000
    ):
        return None
    sample, units = sample.take(~seen).plus(alarms), searched.units.exchanged(~seen, alarms)
    grid = make_grid(sample, space, [*rules, *space.seeds])
    return Searched(sample, units.counted(grid, sample.weights), units)


def _in_standard_order(sample: Sample) -> Sample:
    """By their values, so that the same rows give the same rules in any order."""
    columns = [*telling_columns(sample.table), pl.Series(sample.flags)]
    frame = pl.DataFrame([values.alias(str(at)) for at, values in enumerate(columns)])
    return sample.take(frame.with_row_index().sort(frame.columns)["index"].to_numpy())


def with_alternatives(
    rules: Sequence[PlainRule],
    population: Population,
    searched: Searched,
    space: SearchSpace,
    run: Run,
) -> tuple[list[PlainRule], Tally]:
    """Find the alternatives, and count them and the rules in one pass."""
    others = find_alternatives(rules, searched.sample, searched.grid, space, run) if rules else []
    offered = [
        PlainRule(rule.conditions, None, own) for rule, own in zip(rules, others, strict=True)
    ]
    counted, tally = measure(offered, population)
    return [replace(rule, alternatives=close_alternatives(rule)) for rule in counted], tally
