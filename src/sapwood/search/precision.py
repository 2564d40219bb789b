"""The precision that rules can be expected to have on new rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sapwood.search.evidence import GridRule
from sapwood.search.objective import Objective
from sapwood.search.tuning import TUNING


def falls_short(precision: float, wanted: float | None) -> bool:
    """By three points, or by a tenth where that is less."""
    return wanted is not None and precision < wanted - min(0.03, wanted / 10)


class Aim(NamedTuple):
    objective: Objective
    wanted: float
    overfits: bool  # as the folds have shown

    def expected(self, rules: Sequence[GridRule]) -> float:
        """Where labels are noisy, each condition owes some anomalies to luck.

        Where the search overfits, a bound stops just short of a normal row, so as many new rows
        bring one false alarm for each.
        """
        (hits, alarms), luck = self.objective.counts(rules), 0.0
        for rule in rules:
            right, wrong = self.objective.counts([rule])
            variance = self.objective.grid.counts["hits"].max() * right * wrong / (right + wrong)
            luck += TUNING.optimism * len(rule.features) * math.sqrt(variance)
            alarms += self.overfits * len(rule.features)
        return (hits - luck) / (hits + alarms) if hits else 0.0

    def is_met(self, rules: Sequence[GridRule]) -> bool:
        return self.expected(rules) >= self.wanted

    def pruned(self, rules: list[GridRule]) -> list[GridRule]:
        """No cost of a false alarm removes a small rule that has none on the fitted rows."""
        while len(rules) > 1 and not self.is_met(rules):
            fewer = ([*rules[:at], *rules[at + 1 :]] for at in range(len(rules)))
            rules = max(fewer, key=self.expected)
        return rules
