"""How far searches on different rows agree."""

from collections.abc import Sequence

import numpy as np

from sapwood.engines.population import Sample
from sapwood.rules.condition import tested_columns, window_of
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule


def subjects_of(rule: PlainRule) -> set[str]:
    """The columns that a rule tests. All the terms over one key's earlier rows count as one."""
    each = ([w.subject] if (w := window_of(c)) else tested_columns(c) for c in rule.conditions)
    return {name for names in each for name in names}


def times_found(rule: PlainRule, found: Sequence[Sequence[PlainRule]], sample: Sample) -> int:
    """How many of the searches found the rule, give or take its thresholds and its weaker tests.

    One did if its rules that test at least half of this rule's columns match most of its anomalies.
    """
    anomalies = sample.take(sample.flags).table
    hits, columns = all_hold(rule.conditions, anomalies), subjects_of(rule)

    def has_it(rules: Sequence[PlainRule]) -> bool:
        matched = np.zeros_like(hits)
        for other in rules:
            if 2 * len(columns & subjects_of(other)) >= len(columns):
                matched |= all_hold(other.conditions, anomalies)
        return bool(2 * np.count_nonzero(matched & hits) > np.count_nonzero(hits))

    return sum(map(has_it, found))
