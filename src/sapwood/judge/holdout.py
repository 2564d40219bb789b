"""How the rules that were found without some rows do on those rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools
from sapwood.engines.population import Sample, any_match
from sapwood.features.feature import Tie
from sapwood.judge.agreement import times_found
from sapwood.judge.folds import Fold, Plan
from sapwood.judge.ranges import Ranges, Score
from sapwood.judge.units import Units
from sapwood.rules.condition import tested_columns
from sapwood.rules.measures import EpisodeRecall, HeldOut, Unit
from sapwood.rules.rule import PlainRule
from sapwood.schema.who_and_when import WhoAndWhen
from sapwood.search.evidence import evidence
from sapwood.search.grid import Grid

_SIGNIFICANT = 1.35  # nats: 5%, one-sided


class HoldOut(NamedTuple):
    figures: HeldOut
    beats_chance: bool


class _Tested(NamedTuple):
    """The rows that some folds were tested on, and those of them that the folds' rules matched."""

    rows: Bools
    matched: Bools

    @classmethod
    def of(
        cls, found: Sequence[Sequence[PlainRule]], folds: Sequence[Fold], sample: Sample
    ) -> "_Tested":
        rows, matched = np.zeros((2, len(sample.flags)), dtype=bool)
        for rules, fold in zip(found, folds, strict=True):
            rows |= fold.tested
            matched |= any_match(rules, sample.table) & fold.tested
        return cls(rows, matched)

    def among(self, rows: Bools) -> "_Tested":
        return _Tested(self.rows & rows, self.matched & rows)

    def score(self, grid: Grid) -> Score:
        matched = grid.total(self.matched)
        return Score(matched.hits, matched.alarms, grid.total(self.rows).hits)

    def beats_chance(self, grid: Grid) -> bool:
        inside, outside = grid.total(self.matched), grid.total(self.rows & ~self.matched)
        return evidence(inside, outside, dependence=1.0) > _SIGNIFICANT


def hold_out(
    found: Sequence[Sequence[PlainRule]],
    plan: Plan,
    sample: Sample,
    grid: Grid,
    units: Units,
    who_and_when: WhoAndWhen,
    rules: Sequence[PlainRule],
) -> HoldOut | None:
    """`found` has the rules of each of the plan's folds, and `rules` those of all the rows."""
    if plan.usual is None:
        return None
    folds, by, key = plan.usual.folds(sample), plan.usual.by, plan.usual.key
    found, found_without_entities = found[: len(folds)], found[len(folds) :]
    tested = _Tested.of(found, folds, sample)
    guess = tested.score(grid)
    are_apart = not plan.splits_units
    count = units.among(tested.rows, sample) if are_apart else (tested.rows & sample.flags).sum()
    ranges = Ranges.of_chance(guess, count)
    if by == Unit.TIME:
        ranges = ranges.down_to(tested.among(folds[0].tested).score(grid))  # the latest rows
    if plan.new_entities is not None:
        key, apart = plan.new_entities.key, plan.new_entities.folds(sample)
        ranges = ranges.down_to(_Tested.of(found_without_entities, apart, sample).score(grid))
    # The same rows again: no more can be hoped for from the same kinds, and less from dates.
    again = _Tested(np.ones_like(sample.flags), any_match(_undated(rules, grid), sample.table))
    ranges = ranges.down_to(again.score(grid))
    # Forward folds learn from as little as two fifths of the anomalies, and so understate too.
    if {units.by, by} & {Unit.TIME, Unit.GROUP} or key is not None:
        ranges = ranges.up_to(again.score(grid))
    has_episodes = units.are_incidents and by == Unit.TIME and are_apart
    figures = HeldOut(
        guess.precision,
        guess.recall,
        round(guess.anomalies),
        by,
        *ranges,
        key=key,
        by_episode=_by_episode(tested, sample, units, who_and_when) if has_episodes else None,
        folds=len(folds),
        times_found=tuple(times_found(rule, found, sample) for rule in rules),
    )
    return HoldOut(figures, tested.beats_chance(grid))


def _undated(rules: Sequence[PlainRule], grid: Grid) -> list[PlainRule]:
    """The next file lies after every date that a rule names."""
    dates = {(f.term, f.names) for f in grid.features if f.tied_to == Tie.DATES}
    return [r for r in rules if dates.isdisjoint((c.term, tested_columns(c)) for c in r.conditions)]


def _by_episode(
    tested: _Tested, sample: Sample, units: Units, who_and_when: WhoAndWhen
) -> EpisodeRecall:
    assert units.times is not None
    columns = {
        "episode": units.ids,
        "time": units.times(sample)[sample.flags],
        "matched": tested.matched[sample.flags],
        "weight": sample.weights[sample.flags],
    }
    time = pl.col("time")
    caught_at = time.filter("matched").min()
    episodes = (
        pl.DataFrame(columns)
        .filter(tested.rows[sample.flags])
        .group_by("episode")
        .agg(rows=pl.col("weight").filter(time < caught_at).sum(), delay=caught_at - time.min())
    )
    caught = episodes.drop_nulls("delay")
    rows, delay = caught.select("rows", "delay").median().row(0)
    tells_seconds = who_and_when.clock is not None and not who_and_when.in_steps
    return EpisodeRecall(len(episodes), len(caught), rows, delay if tells_seconds else None)
