"""One whole search on one grid: screen, cover, try two-column terms, and place the thresholds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.rules.condition import tested_columns
from sapwood.rules.rule import PlainRule, conditions_in
from sapwood.search.cover import Cover
from sapwood.search.evidence import GridRule, surplus
from sapwood.search.finder import RuleFinder
from sapwood.search.grid import Grid
from sapwood.search.objective import Objective
from sapwood.search.pairs import PairTerm, promising_pairs, with_pairs
from sapwood.search.precision import Aim
from sapwood.search.space import SearchSpace, screened
from sapwood.search.synthetic import with_synthetic_rows
from sapwood.search.thresholds import place
from sapwood.search.tidying import tidy
from sapwood.search.tuning import TUNING

_DEAREST = 100.0  # a false alarm, in anomalies
_BISECTIONS = 7
_LEAST_BETA = 0.5


class Fit(NamedTuple):
    rules: list[PlainRule]
    surplus: float = 0.0  # the evidence that the best rule has to spare
    short_of_precision: bool = False  # then the rules are the most precise on offer

    @property
    def kept(self) -> list[PlainRule]:
        return [] if self.short_of_precision else self.rules


class _Found(NamedTuple):
    objective: Objective
    rules: list[GridRule]


def fit_rules(
    grid: Grid, space: SearchSpace, random: np.random.Generator, start: Sequence[PlainRule] = ()
) -> Fit:
    """`start` holds the rules of an earlier search, to be adjusted to this grid."""
    if grid.odd.all() or not grid.odd.any() or not grid.features:
        return Fit([])
    given, options = [*start, *space.seeds], space.options
    grid = screened(grid, given)
    grid = with_pairs(grid, _pairs_in(given, grid))
    found = _best(grid, space, random, start)
    reached = True
    if options["min_precision"] is not None:
        found, reached = _at_precision(found, space, random)
    rules, grid = found.rules, found.objective.grid
    spare = max((surplus(rule, grid.everyone, grid).rule for rule in rules), default=0.0)
    return Fit(_as_rules(found, space), spare, not reached) if rules else Fit([])


def _best(
    real: Grid, space: SearchSpace, random: np.random.Generator, start: Sequence[PlainRule] = ()
) -> _Found:
    """With synthetic rows and two-column terms, unless there are rules to go on from."""
    options, is_fresh = space.options, not (start or space.seeds)
    # Where false alarms are dear, the teacher's few mistakes would outweigh the real rows.
    is_taught = is_fresh and options["min_precision"] is None and options["beta"] >= _LEAST_BETA
    grid = with_synthetic_rows(real, random, space.effort) if is_taught else real
    found = _search(Objective(grid, options["beta"]), space, random, start)
    if is_fresh and options["pairs"] and options["max_conditions"] > 1:
        return _with_pairs_if_better(found, real, space, random)
    return found


def _as_rules(found: _Found, space: SearchSpace) -> list[PlainRule]:
    objective, rules = found
    placed = place(rules, objective.grid, objective.false_alarm_cost(rules))
    # A target may take a column and its values, and still refuse one threshold.
    tidied = tidy(placed, objective.grid, space)
    return [rule for rule in tidied if all(map(space.allows, rule.conditions))]


def _cover(objective: Objective, space: SearchSpace, random: np.random.Generator) -> Cover:
    finder = RuleFinder(objective, space.options["max_conditions"], random, space.seeds)
    return Cover(finder, space.options["max_rules"])


def _search(
    objective: Objective,
    space: SearchSpace,
    random: np.random.Generator,
    start: Sequence[PlainRule] = (),
) -> _Found:
    cover = _cover(objective, space, random)
    rules = cover.finder.on_grid(start)
    return _Found(objective, cover.adjusted(rules) if rules else cover.build())


def _pairs_in(rules: Sequence[PlainRule], grid: Grid) -> list[PairTerm]:
    plain = {f.names[0]: at for at, f in enumerate(grid.features) if f.is_plain_number}
    tested = ((c.term, tested_columns(c)) for c in conditions_in(rules))
    pairs = [(term, names) for term, names in tested if len(names) == 2]
    terms = (PairTerm(term, plain[a], plain[b]) for term, (a, b) in pairs if {a, b} <= set(plain))
    return list(dict.fromkeys(terms))


def _with_pairs_if_better(
    found: _Found, real: Grid, space: SearchSpace, random: np.random.Generator
) -> _Found:
    """`real` is the grid before any synthetic rows were added."""
    objective, count = found.objective, len(found.objective.grid.numbers)
    terms = promising_pairs(objective, found.rules, random)
    wider = with_pairs(objective.grid, terms)
    if len(wider.numbers) == count or not all(map(space.allows_bounds, wider.numbers[count:])):
        return found
    cover = _cover(replace(objective, grid=wider), space, random)
    moved = [rule.shifted(count, len(wider.numbers) - count) for rule in found.rules]
    finder, least = (
        cover.finder,
        objective.worth(found.rules) + TUNING.pair_margin * objective.price,
    )
    rivals = [cover.extended(cover.refitted(moved))]
    # One term can replace several rules at once, which no refit of one of them shows.
    if finder.objective.worth(rivals[0]) > least or not moved:
        rivals.append(cover.build())
    paired = _Found(finder.objective, max(rivals, key=finder.objective.worth))
    if finder.objective.worth(paired.rules) <= least:
        return found
    if not wider.has_synthetic_rows:
        return paired
    # Trees that have not seen a term make a staircase of its boundary, so they vote again.
    wider = with_synthetic_rows(with_pairs(real, terms), random, space.effort, terms)
    return _search(replace(objective, grid=wider), space, random, _as_rules(paired, space))


def _at_precision(
    found: _Found, space: SearchSpace, random: np.random.Generator
) -> tuple[_Found, bool]:
    """Bisect the cost of a false alarm, for the most recall at the precision that is asked for."""
    objective, wanted = found.objective, space.options["min_precision"] or 0.0
    aim = Aim(objective, wanted, space.overfits)
    tried, cheap = [found], objective.least_cost / 2
    dear = max(_DEAREST if wanted > 0.98 else 2 * wanted / (1 - wanted), 2 * cheap)
    for _ in range(_BISECTIONS if found.rules else 0):
        priced = replace(objective, fixed_cost=(cost := math.sqrt(cheap * dear)))
        # Small precise rules are hard to find, so each search goes on from the best so far.
        start = max((trial.rules for trial in tried), key=priced.worth)
        rules = _cover(priced, space, random).adjusted(start)
        tried.append(_Found(priced, rules) if rules else _search(priced, space, random))
        precise = not tried[-1].rules or aim.is_met(tried[-1].rules)
        cheap, dear = (cheap, cost) if precise else (cost, dear)
    tried = [trial._replace(rules=aim.pruned(trial.rules)) for trial in tried]
    if enough := [trial for trial in tried if aim.is_met(trial.rules)]:
        return max(enough, key=lambda trial: objective.counts(trial.rules)[0]), True
    return max(tried, key=lambda trial: aim.expected(trial.rules)), False
