"""One tier's entry in the contest: its search on all the rows, and the same on each fold's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.engines.population import Sample, any_match
from sapwood.features.feature import Feature
from sapwood.judge.folds import Fold, Plan, in_standard_order
from sapwood.judge.ranges import Score
from sapwood.prepare.study import Study
from sapwood.rules.rule import PlainRule
from sapwood.search.evidence import evidence
from sapwood.search.fitting import Fit, fit_rules
from sapwood.search.grid import Grid
from sapwood.search.space import SearchSpace, make_grid
from sapwood.search.tuning import TUNING

_SIGNIFICANT = 1.35  # nats: 5%, one-sided
_MOST_RECOUNTS = 2
_NEGLIGIBLE = 0.002  # of the anomalies
_WELL_SAMPLED, _SAMPLING_ERROR = 1_000, 0.05  # false alarms, and the share that may then be missed

Fitter = Callable[[Grid, SearchSpace, np.random.Generator, Sequence[PlainRule]], Fit]


@dataclass(frozen=True, eq=False)
class Entry:
    study: Study
    plan: Plan
    space: SearchSpace
    sample: Sample  # the plan's, with any false alarms that were fetched since
    grid: Grid
    fits: Sequence[Fit] = ()  # on all the rows, and then on each fold's
    fitter: Fitter = fit_rules

    @classmethod
    def of(cls, study: Study, plan: Plan, space: SearchSpace) -> "Entry":
        # This goes by all the rows, or a fold that fell below the limit would search otherwise.
        if plan.sample.flags.sum() > TUNING.synthetic_anomalies[1]:
            space = replace(space, effort=0)
        grid = plan.units.counted(
            make_grid(plan.sample, space, [*space.seeds, *space.start]), plan.sample
        )
        return cls(study, plan, space, plan.sample, grid)

    def widened(self, features: Sequence[Feature]) -> "Entry":
        """Begin another entry, which has these features too.

        Terms over earlier rows need the plan's own sample, and so an entry that has not searched.
        """
        if not features:
            return self
        study = self.study.with_windows([f.window for f in features if f.window])
        sample = self.sample
        if study is not self.study:
            sample = in_standard_order(study.population.sample(), study)
        added = make_grid(sample, replace(self.space, features=features))
        grid = self.grid.joined(self.plan.units.counted(added, sample))
        space = replace(self.space, features=[*self.space.features, *features])
        return Entry(study, self.plan, space, sample, grid)

    @cached_property
    def folds(self) -> list[Fold]:
        return self.plan.folds(self.sample)

    @property
    def rules(self) -> list[PlainRule]:
        return self.fits[0].kept

    @property
    def folds_rules(self) -> list[list[PlainRule]]:
        return [fit.kept for fit in self.fits[1:]]

    @property
    def _weighed(self) -> Sample:
        """The sample as the objective weighs it, which is also how the contest does."""
        return self.sample._replace(weights=self.grid.weights)

    @cached_property
    def fitted_f(self) -> float:
        """The F score of the rules on the rows that they were found on."""
        matched = any_match(self.rules, self.sample.table)
        return Score.of(matched, self._weighed).f(self.space.options["beta"])

    @cached_property
    def tested(self) -> Bools:
        return np.asarray(np.any([fold.tested for fold in self.folds], axis=0))

    @cached_property
    def matched(self) -> Bools:
        """The tested rows that were matched by rules found without them."""
        matched = np.zeros_like(self.sample.flags)
        for rules, fold in zip(self.folds_rules, self.folds, strict=True):
            matched |= any_match(rules, self.sample.table) & fold.tested
        return matched

    @property
    def held_out(self) -> Score:
        return Score.of(self.matched, self.sample, self.tested)

    @property
    def held_out_f(self) -> float:
        return Score.of(self.matched, self._weighed, self.tested).f(self.space.options["beta"])

    @property
    def trials(self) -> int:
        """How many independent tests the held-out figures rest on."""
        assert self.plan.split
        return len(np.unique(self.plan.split.trials[self.tested[self.sample.flags]]))

    @property
    def beats_chance(self) -> bool:
        inside, outside = map(self.grid.total, (self.matched, self.tested & ~self.matched))
        return evidence(inside, outside, dependence=1.0) > _SIGNIFICANT

    def searched(self, starts: Sequence[Fit] = (), *, with_folds: bool = True) -> "Entry":
        """Run the searches that are yet to run, each from its rules among `starts`, if any.

        A sample misses most rows that rules wrongly match, so those are fetched and the rules
        adjusted.
        """
        done = list(self.fits)
        wanted = range(len(done), 1 + len(self.folds) * with_folds)
        entry, fits = (
            self,
            {at: starts[at] if starts else Fit(list(self.space.start)) for at in wanted},
        )
        for recount in range(_MOST_RECOUNTS + 1):
            unsettled = {at: fit for at, fit in fits.items() if fit.rules or not recount}
            fits |= entry._fitted(unsettled, recount)
            rules = [rule for fit in (*done, *fits.values()) for rule in fit.rules]
            if recount == _MOST_RECOUNTS or not (better := entry._with_false_alarms(rules)):
                break
            entry = better
        return replace(entry, fits=[*done, *fits.values()])

    def _fitted(self, starts: dict[int, Fit], recount: int) -> dict[int, Fit]:
        run, folds = self.study.run, self.folds

        def fit(at: int) -> Fit:
            grid, space = self.grid, self.space
            if at:
                grid = self.plan.units.within(folds[at - 1].learned, grid, self.sample)
                space = replace(space, effort=min(space.effort, 1))
            return self.fitter(grid, space, run.random(4, at, recount), starts[at].rules)

        return dict(zip(starts, run.map("Searching for rules", fit, list(starts)), strict=True))

    def _with_false_alarms(self, rules: Sequence[PlainRule]) -> "Entry | None":
        """Put all the rules' false alarms in the sample, unless it already stands for them well."""
        sample = self.sample
        if not rules or sample.weights[~sample.flags].max() <= 1:
            return None
        alarms = in_standard_order(self.study.population.false_alarms(rules), self.study)
        seen = any_match(rules, sample.table) & ~sample.flags
        expected, count = sample.weights[seen].sum(), alarms.weights.sum()
        error = _SAMPLING_ERROR * count if seen.sum() > _WELL_SAMPLED else 0
        if abs(count - expected) <= _NEGLIGIBLE * sample.anomalies + error:
            return None
        # The anomalies keep their order, so the units and the folds still fit them.
        sample = sample.take(~seen).plus(alarms)
        grid = make_grid(sample, self.space, [*rules, *self.space.seeds], self.grid.lists)
        return replace(self, sample=sample, grid=self.plan.units.counted(grid, sample))
