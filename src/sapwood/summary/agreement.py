"""How far searches on different rows agree."""

from collections.abc import Sequence

import numpy as np

from sapwood.engines.population import Sample
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule


def times_found(rule: PlainRule, found: Sequence[Sequence[PlainRule]], sample: Sample) -> int:
    """How many of the searches found the rule, give or take its thresholds and its weaker tests.

    One did if its rules that test at least half of this rule's columns match most of its anomalies.
    """
    anomalies = sample.take(sample.flags).table
    hits, columns = all_hold(rule.conditions, anomalies), set(tested_columns(*rule.conditions))

    def has_it(rules: Sequence[PlainRule]) -> bool:
        matched = np.zeros_like(hits)
        for other in rules:
            if 2 * len(columns.intersection(tested_columns(*other.conditions))) >= len(columns):
                matched |= all_hold(other.conditions, anomalies)
        return bool(2 * np.count_nonzero(matched & hits) > np.count_nonzero(hits))

    return sum(map(has_it, found))
