"""For a rule, others that describe the same anomalies by different columns."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.running import Run
from sapwood.expr.evaluate import all_hold
from sapwood.expr.rule import PlainRule
from sapwood.search.kernels.jit import to_bits
from sapwood.search.population import Sample
from sapwood.search.summary.cover import SAPLINGS, Cover
from sapwood.search.summary.fitting import SearchSpace, bin_features, without_idle_conditions
from sapwood.search.summary.grid import make_grid
from sapwood.search.summary.thresholds import to_rule

_MOST = 2
_CLOSE = 0.75  # of the rule's anomalies, and of its precision
_FEWEST_ANOMALIES = 5  # any few rows can be fenced in by some other columns
_ROWS = 20_000


def find_alternatives(
    rules: Sequence[PlainRule], sample: Sample, space: SearchSpace, run: Run
) -> list[list[PlainRule]]:
    if not rules:
        return []
    sample = sample.thinned(_ROWS, run.random(5))
    features = bin_features(sample, space)
    grid = make_grid(features, sample)

    def for_rule(at: int) -> list[PlainRule]:
        target = all_hold(rules[at].conditions, sample.table) & sample.flags
        taken, found = set(rules[at].columns), list[PlainRule]()
        while len(found) < _MOST and target.sum() >= _FEWEST_ANOMALIES:
            banned = np.array([b.encoding.feature.names[0] in taken for b in features])
            narrowed = grid._replace(
                widths=np.where(banned, space.options["max_conditions"] + 1, grid.widths)
            )
            cover = Cover(narrowed, space.options, run.random(6, at, len(found)))
            open_rows = target | ~sample.flags
            stakes = cover.stakes([], false_alarm=1.0)._replace(open_rows=to_bits(open_rows))
            pick = cover.best_rule(stakes, SAPLINGS // 4, None)
            if pick is None:
                break
            other, rows = to_rule(
                pick, features, narrowed, stakes.gains * open_rows, np.ones_like(target)
            )
            if np.count_nonzero(rows & target) < _CLOSE * target.sum():
                break
            found.append(without_idle_conditions(other, sample))
            taken.update(other.columns)
        return found

    return run.map("Looking for alternatives", for_rule, range(len(rules)))


def close_alternatives(rule: PlainRule) -> tuple[PlainRule, ...]:
    """Those of a measured rule's alternatives that are nearly as precise, and not much broader."""
    assert rule.stats is not None
    least, most = _CLOSE * rule.stats.precision, rule.stats.anomalies / _CLOSE
    return tuple(
        other
        for other in rule.alternatives
        if other.stats and other.stats.precision >= least and other.stats.anomalies <= most
    )
