"""Puts what the anomalies did before a rule that only says when, or that knows them by a size."""

from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bits, Bools
from sapwood.base.options import Options
from sapwood.features.clock import is_time
from sapwood.features.feature import Tie
from sapwood.kernels.jit import to_bits, to_bools
from sapwood.search.evidence import GridRule
from sapwood.search.finder import RuleFinder
from sapwood.search.grid import Grid
from sapwood.search.objective import Objective
from sapwood.search.tuning import TUNING

_FEWEST_ANOMALIES = 5  # that share a value by more than chance
_FEWEST_BINS = 10  # with fewer values, a number is a count or a level, and no size
_FEW_INCIDENTS = 2.5  # too few to hold one out


def with_behaviour_first(
    rules: list[GridRule], objective: Objective, options: Options, random: np.random.Generator
) -> list[GridRule]:
    """A rule on time alone gets one on what moved beside it, and one on a fixed size gives way."""
    grid, rules, room = objective.grid, list(rules), options["max_conditions"]
    cost = max(objective.false_alarm_cost(rules), 1 / objective.tilt)
    if not rules and _are_few_incidents(grid):
        found = _what_moved(grid.everyone, cost, objective, room, random)
        return [] if found is None else [found]
    for at, rule in enumerate(list(rules)):
        others = objective.covered([*rules[:at], *rules[at + 1 :]])
        open_rows = ~others & (rule.rows | to_bits(~grid.odd))
        if _only_says_when(rule, grid):
            found = _what_moved(open_rows, cost, objective, room, random)
            if found is not None:
                rules[at] = found
                rules += [rule] * (len(rules) < options["max_rules"])  # for the rows that are left
        elif (fixed := _fixed_sizes(rule, grid))[rule.features].any():
            finder = RuleFinder(objective, room, random)
            finder.allowed = ~fixed & [not feature.tied_to for feature in grid.features]
            found = finder.best_rule(open_rows, cost, TUNING.saplings)
            least = TUNING.behaviour_share * _gain(rule.rows & open_rows, grid, cost)
            if found is not None and _gain(found.rows & open_rows, grid, cost) >= least:
                rules[at] = found
    return rules


def _what_moved(
    open_rows: Bits, cost: float, objective: Objective, room: int, random: np.random.Generator
) -> GridRule | None:
    """One incident is too little evidence for any slow number, so here each row counts in full."""
    grid = replace(objective.grid, dependence=np.zeros_like(objective.grid.dependence))
    finder = RuleFinder(replace(objective, grid=grid), room, random)
    finder.allowed = np.array([not (f.tied_to or is_time(f)) for f in grid.features])
    return finder.best_rule(open_rows, cost, TUNING.saplings)


def _are_few_incidents(grid: Grid) -> bool:
    total, has_dates = grid.total(), any(f.tied_to == Tie.DATES for f in grid.features)
    return has_dates and total.units < min(_FEW_INCIDENTS, total.anomalies)


def _only_says_when(rule: GridRule, grid: Grid) -> bool:
    return all(grid.features[at].tied_to in (Tie.DATES, Tie.TIMES) for at in rule.features)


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
