"""For a rule, others that describe the same anomalies by different columns."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.base.running import Run
from sapwood.engines.population import Sample
from sapwood.features.feature import Feature, Tie
from sapwood.judge.agreement import subjects_of
from sapwood.kernels.jit import to_bits
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule
from sapwood.search.finder import RuleFinder
from sapwood.search.grid import Grid
from sapwood.search.objective import Objective
from sapwood.search.space import SearchSpace, screened
from sapwood.search.thresholds import place
from sapwood.search.tidying import tidied
from sapwood.search.tuning import TUNING

_SAPLINGS = 8
_FINGERPRINTS = (Tie.ADDRESSES, Tie.VALUES)
_MOST_FINGERPRINTS = 3  # a longer list of addresses or hosts only repeats the rows
_FEWEST_ANOMALIES = 5  # any few rows can be fenced in by some other columns


def find_alternatives(
    rules: Sequence[PlainRule], sample: Sample, grid: Grid, space: SearchSpace, run: Run
) -> list[list[PlainRule]]:
    """At most two for each rule, and one of them may be a fingerprint. The grid is the sample's."""
    grid = screened(grid)
    objective = Objective(grid, 1.0)

    subjects = [_subjects(feature) for feature in grid.features]
    is_general = np.array([not feature.tied_to for feature in grid.features])
    is_fingerprint = np.array([feature.tied_to in _FINGERPRINTS for feature in grid.features])

    def for_rule(at: int) -> list[PlainRule]:
        target = all_hold(rules[at].conditions, sample.table) & grid.odd
        taken, found = subjects_of(rules[at]), list[PlainRule]()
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
    if best.may_not_recur(grid) and best.conditions["items"].sum() > _MOST_FINGERPRINTS:
        return None
    (placed,) = place([best], grid, 1.0, open_rows)
    is_close = np.count_nonzero(placed.rows & target) >= TUNING.alternative_share * target.sum()
    return tidied(placed, grid) if is_close else None


def close_alternatives(rule: PlainRule) -> tuple[PlainRule, ...]:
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
