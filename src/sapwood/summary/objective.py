"""What a set of rules is worth: its F score, less a price for each thing that it makes us read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.features.feature import Feature, Tie
from sapwood.rules.measures import f_score
from sapwood.summary import bounds
from sapwood.summary.bounds import FEATURE, FORM, LOW, RANGE, UNUSED, Goal
from sapwood.summary.evidence import GridRule, independent
from sapwood.summary.grid import ALARMS, ANOMALIES, HITS, NORMAL, UNITS, Grid

# A condition must win this many anomalies, or this share of them if that is more.
PRICE, PRICE_SHARE = 0.35, 0.0015
ITEM_PRICE = 0.5  # in anomalies, for each further value in a list
PAIR_PRICE = 3.0  # in conditions: two for its columns, and more, since it must clearly beat them
SHAPE_PRICE = 3.0  # a string's length or make-up says less than two of its words do
TIED_DISCOUNT = 0.2  # of all that a rule gains, if it rests on what may not recur
# A host's name often recurs at another site, but even an exception for these must win this share.
_SELDOM_RECUR, TIED_SHARE = (Tie.ADDRESSES, Tie.PORTS, Tie.TIMES), 0.01
LEAST_LIFT = 1.25
FEWEST_ANOMALIES = 10  # for a hold-out
SIGNIFICANT = 3.0  # nats to spare
_FEW_ROWS = 20
_CHANCE_ITEMS = 0.5  # how many may be expected to enter a list by luck
_BETAS = (1e-3, 1e3)  # beyond these, nothing changes but the rounding


def relative_price(feature: Feature) -> float:
    """The plainer wins: a column, the end of a path, a word, a phrase, a shape, two columns."""
    if feature.is_pair:
        return PAIR_PRICE
    if feature.columns[0].kind == "text" and feature.term != "column":
        return SHAPE_PRICE
    if feature.phrases:
        return 1.6
    return {"": 1.0, "contains": 1.3, "starts with": 1.35}.get(feature.op, 1.2)


@dataclass(frozen=True, eq=False)
class Objective:
    grid: Grid
    beta: float
    fixed_cost: float | None = None  # of a false alarm, in place of the F score

    @cached_property
    def totals(self) -> Floats:
        totals: Floats = self.grid.sums(self.grid.everyone[None])[0]
        return totals

    @cached_property
    def price(self) -> float:
        """With a handful of anomalies, one alone must be able to pay for a rule."""
        anomalies = float(self.totals[HITS])
        return max(PRICE * min(1, anomalies / 10), PRICE_SHARE * anomalies)

    @property
    def least_surplus(self) -> float:
        """With too few anomalies to hold any out, a rule must be significant by itself.

        Among a few dozen rows none could be, so there less is asked.
        """
        if self.totals[ANOMALIES] >= FEWEST_ANOMALIES:
            return 0.0
        return min(math.log(max(self.totals[NORMAL] / _FEW_ROWS, 1)), SIGNIFICANT)

    @property
    def tilt(self) -> float:
        return min(max(self.beta, _BETAS[0]), _BETAS[1]) ** 2

    @property
    def least_cost(self) -> float:
        """Were a false alarm any cheaper, matching rows at random would pay."""
        return (
            float(self.totals[HITS] / self.totals[ALARMS]) * LEAST_LIFT / min(max(self.tilt, 1), 10)
        )

    @cached_property
    def terms(self) -> Floats:
        """`Goal.features`, but for the rates."""
        grid, features = self.grid, self.grid.features
        terms = np.zeros((len(features), bounds.RATE + 1))
        terms[:, bounds.WIDTH] = [len(feature.names) for feature in features]
        terms[:, bounds.PRICE] = [self.price * relative_price(feature) for feature in features]
        terms[:, bounds.KEPT] = [1 - TIED_DISCOUNT * bool(f.tied_to) for f in features]
        terms[:, bounds.DEPENDENCE] = grid.dependence
        for own, row in zip(grid.lists, terms[len(grid.numbers) :], strict=True):
            least = min(ITEM_PRICE, self.price)
            row[bounds.ITEM_PRICE] = (
                max(least, row[bounds.PRICE] * 0.9) if own.feature.op else least
            )
            row[bounds.ITEM_LENGTH] = math.log(own.choices / _CHANCE_ITEMS)
        dear = [feature.tied_to in _SELDOM_RECUR for feature in features]
        terms[dear, bounds.PRICE] = terms[dear, bounds.PRICE].clip(TIED_SHARE * self.totals[HITS])
        return terms

    def covered(self, rules: Sequence[GridRule]) -> Bits:
        covered = np.zeros_like(self.grid.everyone)
        for rule in rules:
            covered |= rule.rows
        return covered

    def counts(self, rules: Sequence[GridRule]) -> tuple[float, float]:
        """The anomalies that the rules match, and the normal rows."""
        sums = self.grid.sums(self.covered(rules)[None])[0]
        return float(sums[HITS]), float(sums[ALARMS])

    def score(self, rules: Sequence[GridRule]) -> float:
        return f_score(*self.counts(rules), self.totals[HITS], math.sqrt(self.tilt))

    def worth(self, rules: Sequence[GridRule]) -> float:
        """In anomalies. The logarithm makes one more worth about one, whatever the F score."""
        (hits, alarms), anomalies, scale = self.counts(rules), self.totals[HITS], 1 + self.tilt
        if self.fixed_cost is None:
            score = f_score(hits, alarms, anomalies, math.sqrt(self.tilt))
            gain = -scale * anomalies * math.log(max(1 - score / scale, 1e-12))
        else:
            gain = hits - self.fixed_cost * alarms
        return float(gain - sum(self.price + self.prices(rule.bounds) for rule in rules))

    def prices(self, conditions: Ints) -> Floats:
        """Of each draft's conditions together."""
        terms = self.terms[conditions[..., FEATURE]]
        items = np.where(conditions[..., FORM] > RANGE, np.maximum(conditions[..., LOW] - 1, 0), 0)
        each = terms[..., bounds.PRICE] + terms[..., bounds.ITEM_PRICE] * items
        prices: Floats = np.sum(each, axis=-1, where=conditions[..., FEATURE] != UNUSED)
        return prices

    def false_alarm_cost(self, rules: Sequence[GridRule]) -> float:
        """What one more false alarm does to the rules, as a share of what one more hit does.

        Rows pay where anomalies are commoner among them than the F score over 1 + β². Where causes
        are weak that nears the rules' own rate, which noise would then cross at random. So it
        stays as far below their rate as a likelihood would have it.
        """
        if self.fixed_cost is not None:
            return self.fixed_cost
        (hits, alarms), anomalies = self.counts(rules), self.totals[HITS]
        usual = anomalies / (anomalies + self.totals[ALARMS])
        own = hits / (hits + alarms) if hits else usual
        score = f_score(hits, alarms, anomalies, math.sqrt(self.tilt))
        even = min(score / (1 + self.tilt), usual + (own - usual) / (1 + self.tilt))
        return float(max(even / (1 - even), self.least_cost))

    def goal(self, open_rows: Bits, false_alarm: float, allowed: Bools | None = None) -> Goal:
        grid, terms = self.grid, self.terms.copy()
        if grid.lists:
            left = grid.sums(open_rows[None])[0]
            odd = independent(left[ANOMALIES], left[UNITS], grid.dependence)
            terms[:, bounds.RATE] = odd / np.maximum(odd + left[NORMAL], 1e-9)
        if allowed is not None:
            terms[~allowed, bounds.WIDTH] = np.inf
        return Goal(self._signed, float(false_alarm), grid.counts, terms, open_rows & grid.everyone)

    @cached_property
    def _signed(self) -> Floats:
        return self.grid.counts[:, HITS] - self.grid.counts[:, ALARMS]
