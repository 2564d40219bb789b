"""For a rule, others that describe the same anomalies by different columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.engines.population import measure
from sapwood.features.feature import Feature, Tie
from sapwood.judge.agreement import subjects_of
from sapwood.judge.entries import Entry
from sapwood.kernels.jit import to_bits
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule, windows_in
from sapwood.search.finder import RuleFinder
from sapwood.search.objective import Objective
from sapwood.search.space import screened
from sapwood.search.thresholds import place
from sapwood.search.tidying import tidied
from sapwood.search.tuning import TUNING

_SAPLINGS = 8
_FINGERPRINTS = (Tie.ADDRESSES, Tie.VALUES)
_MOST_FINGERPRINTS = 3  # a longer list of addresses or hosts only repeats the rows
_FEWEST_ANOMALIES = 5  # any few rows can be fenced in by some other columns


def with_alternatives(rules: Sequence[PlainRule], entry: Entry) -> tuple[list[PlainRule], Tally]:
    """Find the alternatives, and count them and the rules on all the rows in one pass."""
    others = _find_alternatives(rules, entry) if rules else []
    offered = [PlainRule(r.conditions, None, each) for r, each in zip(rules, others, strict=True)]
    counted, tally = measure(offered, entry.study.population)
    return [replace(rule, alternatives=_close_alternatives(rule)) for rule in counted], tally


def _find_alternatives(rules: Sequence[PlainRule], entry: Entry) -> list[list[PlainRule]]:
    """Find at most two for each rule. One of them may be a fingerprint, whichever tier won."""
    sample, space, run = entry.sample, entry.space, entry.study.run
    fingerprints = [
        feature
        for feature in entry.study.features
        if feature.tied_to in _FINGERPRINTS
        and feature.categorical
        and feature not in space.features
    ]
    grid = screened(entry.widened(fingerprints).grid)
    objective = Objective(grid, 1.0)

    subjects = [_subjects(feature) for feature in grid.features]
    is_general = np.array([not feature.tied_to for feature in grid.features])
    is_fingerprint = np.array([feature.tied_to in _FINGERPRINTS for feature in grid.features])

    def for_rule(at: int) -> list[PlainRule]:
        target = all_hold(rules[at].conditions, sample.table) & grid.odd
        taken, found = subjects_of(rules[at]), list[PlainRule]()
        for window in windows_in([rules[at]]):
            taken.update(tested_columns(*window.where))
        finder = RuleFinder(objective, space.options["max_conditions"], run.random(6, at))

        def add_one(offered: Bools) -> bool:
            finder.allowed = offered & [taken.isdisjoint(each) for each in subjects]
            if (other := _describing(target, finder)) is not None:
                found.append(other)
                taken.update(subjects_of(other))
            return other is not None

        if target.sum() >= _FEWEST_ANOMALIES:
            has_general = add_one(is_general)
            if not add_one(is_fingerprint) and has_general:
                add_one(is_general)
        return [rule for rule in found if all(map(space.allows, rule.conditions))]

    return run.map("Looking for alternatives", for_rule, range(len(rules)))


def _subjects(feature: Feature) -> list[str]:
    """A term over a column's earlier rows can stand in for that column, so it is no other one."""
    if (window := feature.window) is None:
        return [feature.names[0]]
    return [window.subject, window.of.name] if window.of else [window.subject]


def _describing(target: Bools, finder: RuleFinder) -> PlainRule | None:
    """A short rule that tells most of these anomalies from the normal rows."""
    grid, open_rows = finder.grid, target | ~finder.grid.odd
    if finder.allowed is not None and not finder.allowed.any():
        return None
    if (best := finder.best_rule(to_bits(open_rows), 1.0, _SAPLINGS)) is None:
        return None
    is_tied = any(grid.features[at].tied_to for at in best.features)
    if is_tied and best.conditions["items"].sum() > _MOST_FINGERPRINTS:
        return None
    (placed,) = place([best], grid, 1.0, open_rows)
    is_close = np.count_nonzero(placed.rows & target) >= TUNING.alternative_share * target.sum()
    return tidied(placed, grid) if is_close else None


def _close_alternatives(rule: PlainRule) -> tuple[PlainRule, ...]:
    """Those of a measured rule's alternatives that are nearly as precise, and not much broader."""
    assert rule.stats is not None
    least, most = (
        TUNING.alternative_share * rule.stats.precision,
        rule.stats.anomalies / TUNING.alternative_share,
    )
    return tuple(
        other
        for other in rule.alternatives
        if other.stats and other.stats.precision >= least and other.stats.anomalies <= most
    )
