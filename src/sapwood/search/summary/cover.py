"""Builds a set of rules on the grid: each earns its place by anomalies not yet covered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints, total
from sapwood.base.options import Options
from sapwood.expr.measures import f_score
from sapwood.search.kernels.jit import random_states, to_bits, to_bools
from sapwood.search.summary.bounds import FEATURE, FORM, LOW, RANGE, UNUSED, VALUE_PRICE, Gains
from sapwood.search.summary.drafts import (
    DraftPool,
    Drafts,
    blank_drafts,
    grow_saplings,
    improve,
    joined,
    ranked,
)
from sapwood.search.summary.grid import Grid

SAPLINGS = 32
REFIT_SAPLINGS = 8
FROM_SHELF = 6
FINALISTS = 3
REFITS = 2

# A condition must win this many anomalies, or this share of them if that is more.
PRICE = 0.4
PRICE_SHARE = 0.0015
PAIR_PRICE = 3.0  # in conditions: two for its columns, and more, since it must clearly beat them

# What a false alarm costs at the start of a search, in anomalies.
CAUTIONS = (1.5, 5.0, 0.8)
LAST_RESORT = 0.1
MANY_ANOMALIES = 300  # with fewer, the best of several starts is only the luckiest
EASE = 0.2
NARROWINGS = 3
THRESHOLDS = 4  # about how many really different ones a bound could have had


class GridRule(NamedTuple):
    """One rule on the grid."""

    bounds: Ints
    masks: Bools
    rows: Bools

    @property
    def slots(self) -> Ints:
        return np.flatnonzero(self.bounds[:, FEATURE] != UNUSED)

    def passes(self, slot: int, grid: Grid) -> Bools:
        feature, form, low, high = self.bounds[slot]
        codes = grid.by_feature[feature]
        within: Bools = (
            (codes >= low) & (codes <= high) if form == RANGE else self.masks[slot][codes]
        )
        return within

    def without(self, slot: int, grid: Grid) -> "GridRule":
        bounds = self.bounds.copy()
        bounds[slot] = UNUSED
        kept = [self.passes(other, grid) for other in self.slots if other != slot]
        return GridRule(bounds, self.masks, np.logical_and.reduce(kept))


@dataclass
class Cover:
    grid: Grid
    options: Options
    random: np.random.Generator
    seeds: Sequence[GridRule] = ()  # if given, rules start from these and not from saplings
    doubt: float = 1.0  # the share of the full test against luck that a rule must pass
    least_price: float = 0.0
    anomalies: float = field(init=False)
    price: float = field(init=False)
    prices: Floats = field(init=False)
    pool: DraftPool = field(init=False, default_factory=DraftPool)

    def __post_init__(self) -> None:
        self.anomalies = float(self.grid.weights[self.grid.odd].sum())
        # With a handful of anomalies, one alone must be able to pay for a rule.
        self.price = max(
            PRICE * min(1, self.anomalies / 8), PRICE_SHARE * self.anomalies, self.least_price
        )
        self.prices = self.price * np.where(self.grid.widths == 2, PAIR_PRICE, 1.0)

    def build(self) -> list[GridRule]:
        """The best of a few sets, each begun with precise rules that are then let out.

        A loose first rule takes the easy anomalies of several kinds, and no later step undoes that.
        """
        cautions = CAUTIONS if self.anomalies >= MANY_ANOMALIES else CAUTIONS[:1]
        sets = [self.adjusted(self._extended([], caution)) for caution in cautions]
        if not any(sets):
            sets = [self.adjusted(self._extended([], LAST_RESORT))]
        return max(sets, key=self.worth)

    def adjusted(self, picks: list[GridRule]) -> list[GridRule]:
        for _ in range(REFITS if picks else 0):
            picks = self._extended(self._refitted(picks), 0.0)
        return picks

    def with_precise_rules(self, picks: list[GridRule]) -> list[GridRule]:
        return self._extended(picks, max(CAUTIONS))

    def pruned(self, picks: Sequence[GridRule]) -> list[GridRule]:
        """Drop, one at a time, the bound or the rule that pays least, while one does not pay."""
        best = list(picks)
        while best:
            trials = [
                [*best[:at], *smaller, *best[at + 1 :]]
                for at, pick in enumerate(best)
                for smaller in [
                    [],
                    *(
                        [pick.without(slot, self.grid)]
                        for slot in pick.slots
                        if len(pick.slots) > 1
                    ),
                ]
            ]
            trial = max(trials, key=self.worth)
            if self.worth(trial) < self.worth(best):
                break
            best = trial
        return best

    def score(self, picks: Sequence[GridRule]) -> float:
        covered = self.covered(picks)
        hits = total(self.grid.weights, covered & self.grid.odd)
        return f_score(
            hits, total(self.grid.weights, covered) - hits, self.anomalies, self.options["beta"]
        )

    def worth(self, picks: Sequence[GridRule]) -> float:
        """The F score in anomalies, less the price of the conditions."""
        # The logarithm makes one more anomaly worth about one, whatever the score.
        scale = 1 + self.options["beta"] ** 2
        return -scale * self.anomalies * math.log(max(1 - self.score(picks) / scale, 1e-12)) - sum(
            map(self._cost, picks)
        )

    def covered(self, picks: Sequence[GridRule]) -> Bools:
        covered = np.zeros_like(self.grid.odd)
        for pick in picks:
            covered |= pick.rows
        return covered

    def false_alarm_cost(self, picks: Sequence[GridRule]) -> float:
        """What one more false alarm does to this set's F score, as a share of one more hit."""
        score = max(self.score(picks), 0.05)
        return score / (1 - score + self.options["beta"] ** 2)

    def stakes(self, others: Sequence[GridRule], false_alarm: float) -> Gains:
        odd, weights = self.grid.odd, self.grid.weights
        gains = np.where(odd, weights, -false_alarm * weights)
        base_rate = self.anomalies / float(weights.sum())
        return Gains(
            gains,
            to_bits(~self.covered(others)),
            self.prices,
            base_rate,
            int(self.options["max_conditions"]),
        )

    def _extended(self, picks: list[GridRule], caution: float) -> list[GridRule]:
        while len(picks) < self.options["max_rules"]:
            stakes = self.stakes(
                picks, max(caution / self.options["beta"] ** 2, self.false_alarm_cost(picks))
            )
            found = self.best_rule(stakes, SAPLINGS, None)
            if found is None:
                break
            picks = [*picks, found]
        return picks

    def _refitted(self, picks: list[GridRule]) -> list[GridRule]:
        """Find each rule again given the others. One that another has absorbed falls away."""
        done: list[GridRule] = []
        for at, pick in enumerate(picks):
            others = [*done, *picks[at + 1 :]]
            found = self.best_rule(
                self.stakes(others, self.false_alarm_cost([*others, pick])), REFIT_SAPLINGS, pick
            )
            done += [] if found is None else [found]
        return done

    def best_rule(self, stakes: Gains, saplings: int, current: GridRule | None) -> GridRule | None:
        drafts = self._starts(stakes.open_rows, saplings, current)
        if drafts is None:
            return None
        # At full stakes most saplings would shrink to nothing, so they first grow at low ones.
        eased = self._eased(stakes, EASE)._replace(prices=EASE * stakes.prices)
        improve(self.grid, eased, drafts.take(slice(1, None)), False)
        if current is None and not self.seeds:
            self._narrow(drafts.take(slice(1)), stakes)
        drafts = joined([drafts, *self.pool.best(stakes, FROM_SHELF)])
        scores, covers = improve(self.grid, stakes, drafts, False)
        order = ranked(scores)
        paying = order[scores[order] > 0]
        self.pool.put(drafts.take(paying), covers[paying])
        finalists = drafts.take(order[:FINALISTS])
        scores, covers = improve(self.grid, stakes, finalists, True)
        self.pool.put(finalists, covers)
        for at in np.argsort(-scores.round(6), kind="stable"):
            pick = GridRule(
                finalists.bounds[at], finalists.masks[at], to_bools(covers[at], len(self.grid.odd))
            )
            if scores[at] > 1e-6 and len(pick.slots) and self._beats_luck(pick, stakes):
                return pick
        return None

    def _narrow(self, blank: Drafts, stakes: Gains) -> None:
        """Grow a rule from the top down, as false alarms go from cheap to dear.

        In a wide table every row is extreme in some column, and saplings split on that. A cause
        made of several mild bounds shows only in many anomalies together.
        """
        gains, odd = stakes.gains * to_bools(stakes.open_rows, len(self.grid.odd)), self.grid.odd
        balanced = gains[odd].sum() / -gains[~odd].sum()
        for share in np.geomspace(min(balanced, 1), 1, NARROWINGS, endpoint=False):
            improve(self.grid, self._eased(stakes, share), blank, False)

    def _eased(self, stakes: Gains, share: float) -> Gains:
        """The stakes with a false alarm at this share of its cost."""
        return stakes._replace(gains=np.where(self.grid.odd, 1, share) * stakes.gains)

    def _starts(self, open_rows: Bits, saplings: int, current: GridRule | None) -> Drafts | None:
        """The current rule or a blank one, and then saplings or seeds for uncovered anomalies."""
        is_open = to_bools(open_rows, len(self.grid.odd))
        odd, normal = (np.flatnonzero(is_open & side) for side in (self.grid.odd, ~self.grid.odd))
        if not len(odd) or not len(normal):
            return None
        room = int(self.options["max_conditions"])
        seeds = self._useful_seeds(odd, saplings)
        drafts = blank_drafts(self.grid, 1 + (len(seeds) if self.seeds else saplings), room)
        for at, pick in enumerate([current, *seeds]):
            if pick is not None:
                drafts.bounds[at], drafts.masks[at] = pick.bounds, pick.masks
        if not self.seeds:
            state = random_states(self.random, 1)[0]
            grow_saplings(self.grid, odd, normal, room, state, drafts.take(slice(1, None)))
        return drafts

    def _useful_seeds(self, odd: Ints, count: int) -> list[GridRule]:
        useful = [seed for seed in self.seeds if seed.rows[odd].any()]
        return [useful[at] for at in self.random.permutation(len(useful))[:count]]

    def _beats_luck(self, pick: GridRule, stakes: Gains) -> bool:
        """Among all the rules of its size, fewer than one should do as well on random labels."""
        is_open = to_bools(stakes.open_rows, len(self.grid.odd))
        weights, odd = self.grid.weights, self.grid.odd
        rows, hits, everyone, anomalies = (
            total(weights, is_open & part) for part in (pick.rows, pick.rows & odd, is_open, odd)
        )
        if hits * everyone <= rows * anomalies:
            return False
        luck = (
            _log_choose(rows, hits)
            + _log_choose(everyone - rows, anomalies - hits)
            - _log_choose(everyone, anomalies)
        )
        return luck + self.doubt * sum(map(self._log_choices, pick.bounds[pick.slots])) < 0

    def _log_choices(self, bound: Ints) -> float:
        """How many really different bounds could have stood in this one's place, as a log."""
        categories = float(self.grid.categories[bound[FEATURE]])
        values = (
            math.log(THRESHOLDS) if bound[FORM] == RANGE else _log_choose(categories, bound[LOW])
        )
        return math.log(2 * len(self.grid.widths)) + values

    def _cost(self, pick: GridRule) -> float:
        """A rule costs as much as one more condition."""
        bounds = pick.bounds[pick.slots]
        values = np.where(bounds[:, FORM] == RANGE, 0, bounds[:, LOW] - 1)
        return float(
            self.price + self.prices[bounds[:, FEATURE]].sum() + VALUE_PRICE * values.sum()
        )


def _log_choose(count: float, chosen: float) -> float:
    return (
        math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(max(count - chosen, 0) + 1)
    )
