"""What a set of rules is worth: its F score, less a price for each thing that it makes us read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats
from sapwood.rules.measures import f_score
from sapwood.search.bounds import independent
from sapwood.search.evidence import GridRule
from sapwood.search.families import family_of
from sapwood.search.grid import Grid
from sapwood.search.layout import PRICING, Goal, Records, Totals
from sapwood.search.tuning import TUNING

FEWEST_ANOMALIES = 10  # for a hold-out

_FEW_ROWS = 20
_BETAS = (1e-3, 1e3)  # beyond these, nothing changes but the rounding


@dataclass(frozen=True, eq=False)
class Objective:
    grid: Grid
    beta: float
    fixed_cost: float | None = None  # of a false alarm, in place of the F score

    @cached_property
    def totals(self) -> Totals:
        return self.grid.total()

    @cached_property
    def price(self) -> float:
        """With a handful of anomalies, one alone must be able to pay for a rule."""
        anomalies = self.totals.hits
        return max(TUNING.price * min(1, anomalies / 10), TUNING.price_share * anomalies)

    @property
    def least_surplus(self) -> float:
        """With too few anomalies to hold any out, a rule must be significant by itself.

        Among a few dozen rows none could be, so there less is asked.
        """
        if self.totals.anomalies >= FEWEST_ANOMALIES:
            return 0.0
        return min(math.log(max(self.totals.normal / _FEW_ROWS, 1)), TUNING.significant)

    @property
    def tilt(self) -> float:
        """β², which is how much more recall counts than precision."""
        return min(max(self.beta, _BETAS[0]), _BETAS[1]) ** 2

    @property
    def least_cost(self) -> float:
        """Were a false alarm any cheaper, matching rows at random would pay."""
        odds = self.totals.hits / self.totals.alarms
        return odds * TUNING.least_lift / min(max(self.tilt, 1), 10)

    @cached_property
    def pricing(self) -> Records:
        """`Goal.pricing`, but for the rates."""
        grid, features = self.grid, self.grid.features
        pricing = np.zeros(len(features), PRICING)
        twin_price = TUNING.twin_price * min(self.totals.anomalies / TUNING.twin_anomalies, 1)
        for feature, record in zip(features, pricing, strict=True):
            family, twins = family_of(feature), len(grid.twins.intersection(feature.names))
            price = self.price * (family.price + twin_price * twins)
            record["price"] = max(price, family.least_share * self.totals.hits)
            record["item_price"] = max(min(TUNING.value_price, self.price), family.further * price)
            record["width"], record["has_upper_bounds"] = family.columns, family.has_upper_bounds
            record["tests_presence"] = feature.tests_presence
        pricing["dependence"] = grid.dependence
        columns = [itemized.feature.names for itemized in grid.lists]
        for itemized, record in zip(grid.lists, pricing[len(grid.numbers) :], strict=True):
            record["column"] = columns.index(itemized.feature.names)
            record["is_exclusive"] = itemized.is_exclusive
            record["item_length"] = math.log(itemized.choices / TUNING.chance_items)
        return pricing

    def covered(self, rules: Sequence[GridRule]) -> Bits:
        covered = np.zeros_like(self.grid.everyone)
        for rule in rules:
            covered |= rule.rows
        return covered

    def counts(self, rules: Sequence[GridRule]) -> tuple[float, float]:
        """The anomalies that the rules match, and the normal rows."""
        sums = self.grid.sums(self.covered(rules)[None])[0]
        return sums.hits, sums.alarms

    def score(self, rules: Sequence[GridRule]) -> float:
        return f_score(*self.counts(rules), self.totals.hits, math.sqrt(self.tilt))

    def worth(self, rules: Sequence[GridRule]) -> float:
        """In anomalies. The logarithm makes one more worth about one, whatever the F score."""
        (hits, alarms), anomalies, scale = self.counts(rules), self.totals.hits, 1 + self.tilt
        if self.fixed_cost is None:
            score = f_score(hits, alarms, anomalies, math.sqrt(self.tilt))
            gain = -scale * anomalies * math.log(max(1 - score / scale, 1e-12))
        else:
            gain = hits - self.fixed_cost * alarms
        return float(gain - sum(self.price + self.price_of(rule) for rule in rules))

    def price_of(self, rule: GridRule) -> float:
        """Of its conditions together."""
        first, further = self.pricing["price"], self.pricing["item_price"]
        used = rule.used.values()
        return float(sum(first[c.feature] + further[c.feature] * max(c.items - 1, 0) for c in used))

    def false_alarm_cost(self, rules: Sequence[GridRule]) -> float:
        """What one more false alarm does to the rules, as a share of what one more hit does.

        Rows pay where anomalies are commoner among them than the F score over 1 + β². Where causes
        are weak that nears the rules' precision, which noise would then cross at random. So it
        stays as far below that as a likelihood would have it.
        """
        if self.fixed_cost is not None:
            return self.fixed_cost
        (hits, alarms), anomalies = self.counts(rules), self.totals.hits
        usual = anomalies / (anomalies + self.totals.alarms)
        precision = hits / (hits + alarms) if hits else usual
        score = f_score(hits, alarms, anomalies, math.sqrt(self.tilt))
        even = min(score / (1 + self.tilt), usual + (precision - usual) / (1 + self.tilt))
        return float(max(even / (1 - even), self.least_cost))

    def goal(self, open_rows: Bits, false_alarm: float, allowed: Bools | None = None) -> Goal:
        """What the next rule is to gain. It may use only the `allowed` features."""
        grid, pricing = self.grid, self.pricing.copy()
        if grid.lists:
            left = grid.sums(open_rows[None])[0]
            odd = independent(left.anomalies, left.units, grid.dependence)  # type: ignore[arg-type]
            pricing["rate"] = odd / np.maximum(odd + left.normal, 1e-9)
        if allowed is not None:
            pricing["width"][~allowed] = np.inf
        rows = open_rows & grid.everyone
        return Goal(self._signed, float(false_alarm), grid.counts, pricing, rows, TUNING.impurity)

    @cached_property
    def _signed(self) -> Floats:
        signed: Floats = self.grid.counts["hits"] - self.grid.counts["alarms"]
        return signed
