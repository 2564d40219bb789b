"""Puts what the anomalies did in the place of a rule that only says when, or knows them by a size."""

from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bits, Bools
from sapwood.features.clock import is_time
from sapwood.features.feature import Feature, Tie
from sapwood.kernels.jit import to_bits, to_bools
from sapwood.summary.evidence import GridRule
from sapwood.summary.finder import RuleFinder
from sapwood.summary.grid import Grid
from sapwood.summary.objective import Objective
from sapwood.summary.tuning import TUNING

_FEWEST_ANOMALIES = 5  # that share a value by more than chance
_FEWEST_BINS = 10  # with fewer values, a number is a count or a level, and no size


def with_behaviour_first(
    rules: list[GridRule], objective: Objective, random: np.random.Generator
) -> list[GridRule]:
    """Each rule, or one on other columns that gains nearly as much on the same anomalies."""
    grid, rules = objective.grid, list(rules)
    cost = max(objective.false_alarm_cost(rules), 1 / objective.tilt)
    is_tied = np.array([bool(feature.tied_to) for feature in grid.features])
    for at, rule in enumerate(rules):
        if all(_says_when(grid.features[feature]) for feature in rule.features):
            # One incident is too little evidence for any number, yet what moved is the answer.
            judge = replace(objective, grid=replace(grid, dependence=0 * grid.dependence))
            barred, share = [is_time(feature) for feature in grid.features], TUNING.incident_share
        elif (barred := _fixed_sizes(rule, grid))[rule.features].any():
            judge, share = objective, TUNING.behaviour_share
        else:
            continue
        others = objective.covered([*rules[:at], *rules[at + 1 :]])
        open_rows = ~others & (rule.rows | to_bits(~grid.odd))
        finder = RuleFinder(judge, len(rule.conditions), random)
        finder.allowed = ~(is_tied | barred)
        rival = finder.best_rule(open_rows, cost, TUNING.saplings)
        least = share * _gain(rule.rows & open_rows, grid, cost)
        if rival is not None and _gain(rival.rows & open_rows, grid, cost) >= least:
            rules[at] = rival
    return rules


def _says_when(feature: Feature) -> bool:
    return feature.tied_to in (Tie.DATES, Tie.TIMES)


def _fixed_sizes(rule: GridRule, grid: Grid) -> Bools:
    """The amounts in which nearly all the rule's anomalies have one value, as a tool's bytes do.

    An end of an amount's range, such as no bytes at all, is behaviour.
    """
    fixed = np.zeros(len(grid.features), dtype=bool)
    hits = np.flatnonzero(to_bools(rule.rows, len(grid.odd)) & grid.odd & grid.real)
    for feature in grid.amounts if len(hits) >= _FEWEST_ANOMALIES else ():
        values, last = grid.values[feature, hits], grid.arrays[0].last[feature]
        middle = values.argpartition(len(hits) // 2)[len(hits) // 2]
        is_inside = last >= _FEWEST_BINS and 1 < grid.codes[feature, hits[middle]] < last
        fixed[feature] = is_inside and np.mean(values == values[middle]) >= TUNING.behaviour_share
    return fixed


def _gain(rows: Bits, grid: Grid, false_alarm: float) -> float:
    (total,) = grid.sums(rows[None])
    return total.hits - false_alarm * total.alarms
