"""The whole summary: search on a sample, count on everything, and test on units held out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.running import Run
from sapwood.engines.population import Population, Sample, any_match, measure, telling_columns
from sapwood.judge.agreement import without_patches
from sapwood.judge.folds import NO_FOLDS, Plan, plan_folds
from sapwood.judge.holdout import HoldOut, hold_out
from sapwood.judge.units import Units, find_units
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule
from sapwood.search.fitting import Fit, fit_rules
from sapwood.search.grid import Grid
from sapwood.search.precision import falls_short
from sapwood.search.slices import with_whole_slice
from sapwood.search.space import SearchSpace, make_grid
from sapwood.summary.alternatives import close_alternatives, find_alternatives

_MOST_RECOUNTS = 2
_NEGLIGIBLE = 0.002  # of the anomalies
_OVERWHELMING = 8.0  # nats to spare, which luck gives once in thousands of tables

Fitter = Callable[[Grid, SearchSpace, np.random.Generator, Sequence[PlainRule]], Fit]


class Searched(NamedTuple):
    """A sample in the forms that a search needs."""

    sample: Sample
    grid: Grid
    units: Units

    @classmethod
    def of(cls, population: Population, space: SearchSpace) -> "Searched":
        sample = _in_standard_order(population.sample())
        grid = make_grid(sample, space, space.seeds)
        units = find_units(sample, grid, space)
        return cls(sample, units.counted(grid, sample), units)


class Summary(NamedTuple):
    rules: list[PlainRule]  # with their stats and alternatives
    tally: Tally
    trial: HoldOut | None
    searched: Searched
    best_on_offer: list[PlainRule]  # where no rules reach the precision that was asked for


def summarize(
    population: Population, space: SearchSpace, run: Run, fit: Fitter = fit_rules
) -> Summary:
    """Rules stay if they beat chance where held out, or if their evidence is overwhelming."""
    searched = Searched.of(population, space)
    plan = plan_folds(searched.sample, searched.units, space)
    (whole, *of_folds), searched = search(population, searched, space, run, plan, fit)
    found = [[] if fitted.short_of_precision else fitted.rules for fitted in of_folds]
    rules = [] if whole.short_of_precision else whole.rules
    rules = without_patches(rules, found, searched.sample) if found else rules
    judged = partial(hold_out, found, plan, *searched, space.who_and_when)
    tested = judged(rules)
    short = tested and falls_short(tested.figures.precision, space.options["min_precision"])
    if short and not (space.overfits or whole.short_of_precision):
        return summarize(population, replace(space, overfits=True), run, fit)
    stands = tested is None or tested.beats_chance or whole.surplus > _OVERWHELMING
    offer = whole.rules if stands and whole.short_of_precision else []
    if rules and not stands:
        rules, tested = [], judged([])
    counted, tally = with_alternatives(rules, population, searched, space, run)
    return Summary(counted, tally, tested, searched, offer)


def search(
    population: Population,
    searched: Searched,
    space: SearchSpace,
    run: Run,
    plan: Plan = NO_FOLDS,
    fit: Fitter = fit_rules,
) -> tuple[list[Fit], Searched]:
    """Search all the rows, and then those that each fold learns from.

    A sample misses most rows that rules wrongly match, so those are fetched and the rules adjusted.
    """

    def fit_one(at: int) -> Fit:
        if recount and not fits[at].rules:
            return fits[at]
        sample, grid, units = searched
        grid = units.within(folds[at - 1].learned, grid, sample) if at else grid
        allowed = replace(space, effort=1) if at else space
        return fit(grid, allowed, run.random(4, at, recount), fits[at].rules)

    folds = plan.folds(searched.sample)
    fits = [Fit([])] * (1 + len(folds))
    for recount in range(_MOST_RECOUNTS + 1):
        fits = run.map("Searching for rules", fit_one, range(len(fits)))
        rules = [rule for fitted in fits for rule in fitted.rules]
        is_whole = searched.sample.weights[~searched.sample.flags].max() <= 1
        if is_whole or not rules or recount == _MOST_RECOUNTS:
            break
        if (better := _with_false_alarms(rules, population, searched, space)) is None:
            break
        searched, folds = better, plan.folds(better.sample)
    everyone = np.ones_like(searched.sample.flags)
    for at, learned in enumerate([everyone, *(fold.learned for fold in folds)]):
        seen = searched.sample._replace(weights=searched.sample.weights * learned)
        fits[at] = fits[at]._replace(rules=with_whole_slice(fits[at].rules, seen, space))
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
    # The anomalies keep their order, so the units still fit them.
    sample, units = sample.take(~seen).plus(alarms), searched.units
    grid = make_grid(sample, space, [*rules, *space.seeds])
    return Searched(sample, units.counted(grid, sample), units)


def _in_standard_order(sample: Sample) -> Sample:
    """By their values, so that the rules are the same in any order of rows or of columns."""
    columns = [
        *telling_columns(sample.table.select(sorted(sample.table.cells))),
        pl.Series(sample.flags),
    ]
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
        PlainRule(rule.conditions, None, alternatives)
        for rule, alternatives in zip(rules, others, strict=True)
    ]
    counted, tally = measure(offered, population)
    return [replace(rule, alternatives=close_alternatives(rule)) for rule in counted], tally
