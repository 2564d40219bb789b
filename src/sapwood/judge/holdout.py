"""The held-out figures: how the rules that were found without some rows do on those rows."""

import numpy as np
import polars as pl

from sapwood.engines.population import any_match
from sapwood.features.feature import Tie
from sapwood.judge.agreement import times_found
from sapwood.judge.alerts import held_out_alerts
from sapwood.judge.entries import Entry
from sapwood.judge.ranges import Ranges, Score
from sapwood.rules.measures import EpisodeRecall, HeldOut


def hold_out(entry: Entry) -> HeldOut | None:
    """Give the figures of the search that found the entry's rules."""
    split, units = entry.plan.split, entry.plan.units
    if split is None:
        return None
    guess = entry.held_out
    has_episodes = units.are_incidents and np.array_equal(split.trials, units.ids)
    return HeldOut(
        guess.precision,
        guess.recall,
        round(guess.anomalies),
        split.by,
        *_ranges(entry),
        key=split.key,
        by_episode=_by_episode(entry) if has_episodes else None,
        folds=len(entry.folds),
        times_found=tuple(times_found(r, entry.folds_rules, entry.sample) for r in entry.rules),
        alerts=held_out_alerts(entry),
    )


def _ranges(entry: Entry) -> Ranges:
    """Span both what chance allows the folds' figure, and what the printed rules do again.

    The folds learn from fewer rows and so understate, where the rules' own rows overstate.
    """
    ranges = Ranges.of_chance(entry.held_out, entry.trials)
    # The next file lies after every date that a rule names.
    undated = [
        rule
        for rule in entry.rules
        if all(feature.tied_to != Tie.DATES for feature in entry.grid.tied_features(rule))
    ]
    again = Score.of(any_match(undated, entry.sample.table), entry.sample)
    return ranges.spanning(again)


def _by_episode(entry: Entry) -> EpisodeRecall:
    sample, units = entry.sample, entry.plan.units
    assert units.times is not None
    columns = {
        "episode": units.ids,
        "time": units.times(sample)[sample.flags],
        "matched": entry.matched[sample.flags],
        "weight": sample.weights[sample.flags],
    }
    time = pl.col("time")
    caught_at = time.filter("matched").min()
    episodes = (
        pl.DataFrame(columns)
        .filter(entry.tested[sample.flags])
        .group_by("episode")
        .agg(rows=pl.col("weight").filter(time < caught_at).sum(), delay=caught_at - time.min())
    )
    caught = episodes.drop_nulls("delay")
    rows, delay = caught.select("rows", "delay").median().row(0)
    who_and_when = entry.study.schema.who_and_when
    tells_seconds = who_and_when.clock is not None and not who_and_when.in_steps
    return EpisodeRecall(len(episodes), len(caught), rows, delay if tells_seconds else None)
