"""Builds a set of rules: each earns its place by anomalies that the others do not cover."""

from dataclasses import dataclass

from sapwood.search.evidence import GridRule
from sapwood.search.finder import RuleFinder
from sapwood.search.tuning import TUNING


@dataclass(frozen=True)
class Cover:
    finder: RuleFinder
    most: int  # rules

    def build(self) -> list[GridRule]:
        """Begin with precise rules, and then let them out.

        A loose first rule takes the easy anomalies of several causes, and no later step undoes it.
        """
        objective = self.finder.objective
        cost = TUNING.first_cost / min(objective.tilt, 1)
        while not (rules := self.adjusted(self.extended([], cost))) and cost > objective.least_cost:
            cost = max(min(cost / 4, 1), objective.least_cost)
        return rules

    def adjusted(self, rules: list[GridRule]) -> list[GridRule]:
        for _ in range(TUNING.refits if rules else 0):
            before = self.finder.objective.worth(rules)
            rules = self.extended(self.refitted(rules))
            if abs(self.finder.objective.worth(rules) - before) < 1e-6:
                break
        return rules

    def extended(self, rules: list[GridRule], least_cost: float = 0.0) -> list[GridRule]:
        objective = self.finder.objective
        while len(rules) < self.most:
            cost = max(least_cost, objective.false_alarm_cost(rules))
            found = self.finder.best_rule(~objective.covered(rules), cost, TUNING.saplings)
            if found is None:
                break
            rules = [*rules, found]
        return rules

    def refitted(self, rules: list[GridRule]) -> list[GridRule]:
        """Find each rule again given the others. One that another has absorbed falls away."""
        objective, done = self.finder.objective, list[GridRule]()
        for at, rule in enumerate(rules):
            others = [*done, *rules[at + 1 :]]
            cost = objective.false_alarm_cost([*others, rule])
            closed = objective.covered(others)
            found = self.finder.best_rule(~closed, cost, TUNING.refit_saplings, rule)
            done += [] if found is None else [found]
        return done
