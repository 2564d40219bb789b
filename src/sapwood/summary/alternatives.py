"""For a rule, others that describe the same anomalies by different columns."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.running import Run
from sapwood.engines.population import Sample
from sapwood.kernels.jit import to_bits
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule
from sapwood.summary.finder import RuleFinder
from sapwood.summary.grid import Grid
from sapwood.summary.objective import Objective
from sapwood.summary.space import SearchSpace, screened
from sapwood.summary.thresholds import place
from sapwood.summary.tidying import tidied
from sapwood.summary.tuning import TUNING

_MOST, _SAPLINGS = 2, 8
_FEWEST_ANOMALIES = 5  # any few rows can be fenced in by some other columns


def find_alternatives(
    rules: Sequence[PlainRule], sample: Sample, grid: Grid, space: SearchSpace, run: Run
) -> list[list[PlainRule]]:
    """The grid is that of the sample."""
    grid = screened(grid)
    objective = Objective(grid, 1.0)

    def for_rule(at: int) -> list[PlainRule]:
        target = all_hold(rules[at].conditions, sample.table) & grid.odd
        taken, found, open_rows = (
            set(tested_columns(*rules[at].conditions)),
            list[PlainRule](),
            target | ~grid.odd,
        )
        while len(found) < _MOST and target.sum() >= _FEWEST_ANOMALIES:
            finder = RuleFinder(
                objective, space.options["max_conditions"], run.random(6, at, len(found))
            )
            finder.allowed = np.array(
                [not (f.tied_to or f.names[0] in taken) for f in grid.features]
            )
            best = finder.best_rule(to_bits(open_rows), 1.0, _SAPLINGS)
            if best is None:
                break
            (placed,) = place([best], grid, 1.0, open_rows)
            if np.count_nonzero(placed.rows & target) < TUNING.alternative_share * target.sum():
                break
            found.append(tidied(placed, grid))
            taken.update(tested_columns(*found[-1].conditions))
        return [rule for rule in found if all(map(space.allows, rule.conditions))]

    return run.map("Looking for alternatives", for_rule, range(len(rules)))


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
