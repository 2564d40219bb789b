"""Sapling random forests, as published."""

import numpy as np

from sapwood.api.ruleset import RuleSet, public_rules
from sapwood.forest.forest import GrownForest
from sapwood.prepare.study import Study
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet


class Forest:
    """Every sapling of every anomaly. `len(forest)` counts them."""

    def __init__(self, study: Study) -> None:
        rows, self._origin = study.population, study.origin
        table = rows.glance()
        flags = np.isin(np.arange(table.height), rows.anomalous_rows().positions)
        self._grown = GrownForest(table, study.features, flags, study.options)
        self._notes = [*study.notes, *self._grown.notes]

    def aggregate(self, tau: float = 0.95, rival_support: float = 0.0) -> RuleSet:
        """One rule for each of the fewest groups that hold more than the share `tau` of saplings.

        Confidence boost compares a rule with the saplings whose support is above `rival_support`.
        """
        return self._rules(self._grown.aggregate(tau, rival_support))

    def why(self, row: int, tau: float = 0.95, rival_support: float = 0.0) -> RuleSet:
        """The same aggregation over the saplings of the anomaly at this position."""
        return self._rules(self._grown.why(row, tau, rival_support))

    def _rules(self, rules: list[PlainRule]) -> RuleSet:
        return public_rules(PlainRuleSet(rules, self._origin, self._notes))

    def __len__(self) -> int:
        return len(self._grown)

    def __repr__(self) -> str:
        return repr(self._grown)
