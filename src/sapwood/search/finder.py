"""The best next rule, given the rows that are still open and what a false alarm costs."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.kernels.jit import to_bools
from sapwood.rules.rule import PlainRule
from sapwood.search.drafts import MARK, MOVE, SWAP, Drafts, Scratch, improve
from sapwood.search.evidence import GridRule, crosses_a_gap, surplus
from sapwood.search.grid import Grid
from sapwood.search.layout import Goal
from sapwood.search.objective import Objective
from sapwood.search.saplings import new_saplings
from sapwood.search.slices import whole_slice
from sapwood.search.thresholds import to_grid
from sapwood.search.tuning import TUNING

_MANY_LEFT = 50  # anomalies that no rule matches
_SEEDS = 3  # given rules that stand in for one sapling, as most are of no use to the open rows


class RuleFinder:
    """Drafts start from the `seeds`, if any are given."""

    def __init__(
        self,
        objective: Objective,
        room: int,
        random: np.random.Generator,
        seeds: Sequence[PlainRule] = (),
    ) -> None:
        self.objective, self.grid, self.room = objective, objective.grid, room
        self.random = random
        self.allowed: Bools | None = None  # the features to use
        self._scratch = Scratch.of(*self.grid.arrays)
        self.seeds = self.on_grid(seeds) if seeds else []

    def on_grid(self, rules: Sequence[PlainRule]) -> list[GridRule]:
        drafts = Drafts.joined([self._blank(0), *(to_grid(r, self.grid, self.room) for r in rules)])
        goal = self.objective.goal(self.grid.everyone, 1.0)
        improve(
            *self.grid.arrays, goal, drafts, self.room, MARK, self._scratch, np.empty(len(rules))
        )
        return [rule for rule in map(GridRule, *drafts) if rule.features]

    def best_rule(
        self, open_rows: Bits, false_alarm: float, saplings: int, current: GridRule | None = None
    ) -> GridRule | None:
        goal = self.objective.goal(open_rows, false_alarm, self.allowed)
        is_open = to_bools(goal.open_rows, len(self.grid.odd))
        odd = np.flatnonzero(is_open & self.grid.odd)
        if len(odd) in (0, np.count_nonzero(is_open)):
            return None
        best = self._best_from(self._starts(goal, odd, saplings), goal, current)
        is_new_rule = current is None and not self.seeds
        if best is None and is_new_rule and self.grid.real[odd].sum() >= _MANY_LEFT:
            # Among many columns, saplings can miss a cause that is several mild bounds. Where a
            # false alarm costs next to nothing, each of those pays by itself.
            (left,) = self.grid.sums(goal.open_rows[None])
            self._improve(
                goal._replace(false_alarm=left.hits / max(left.alarms, 1)), start := self._blank(1)
            )
            best = self._best_from(start, goal, None)
        if best is None or self.objective.fixed_cost is not None:
            return best
        return whole_slice(best, goal.open_rows, self.objective)

    def _best_from(self, starts: Drafts, goal: Goal, current: GridRule | None) -> GridRule | None:
        # At full cost most saplings would shrink to nothing, so they first grow at a low one.
        eased = goal._replace(
            false_alarm=TUNING.ease * goal.false_alarm, pricing=goal.pricing.copy()
        )
        eased.pricing["price"] *= TUNING.ease
        self._improve(eased, starts)
        first = self._blank(0 if self.seeds else 1) if current is None else _as_drafts([current])
        if not len((drafts := Drafts.joined([first, starts])).conditions):
            return None
        finalists = drafts.take(_ranked(self._improve(goal, drafts))[: TUNING.finalists])
        scores = self._improve(goal, finalists, depth=SWAP)
        best, most = None, self.objective.price
        for at in _ranked(scores):
            if scores[at] > most:
                rule, score = self._borne_out(goal, finalists.take(slice(at, at + 1)), scores[at])
                best, most = (rule, score) if score > most + 1e-6 else (best, most)
        if current is not None and most < scores.max() - 1e-6:
            # What was added to it may have lacked evidence, and displaced its earlier conditions.
            score = self._refitted(goal, kept := _as_drafts([current]))
            rule, score = self._borne_out(goal, kept, score)
            best = rule if score > most + 1e-6 else best
        return best

    def _borne_out(self, goal: Goal, draft: Drafts, score: float) -> tuple[GridRule, float]:
        """The rule without the conditions that have too little evidence, and its score then."""
        while (rule := _first(draft)).features:
            spare = surplus(rule, goal.open_rows, self.grid)
            weakest = min(spare.conditions, key=spare.conditions.__getitem__)
            if (idle := _names_every_value(rule, self.grid)) is not None:
                weakest = idle
            elif spare.conditions[weakest] >= 0:
                doubted = 0 <= spare.rule < self.objective.least_surplus
                stands = crosses_a_gap(rule, self.grid) if doubted else spare.rule >= 0
                # Dates that are open towards the future get an upper bound, which needs room.
                width = goal.pricing["width"][rule.features].sum() + len(rule.open_dates(self.grid))
                return rule, score if stands and width <= self.room else 0.0
            score = self._refitted(goal, draft := _as_drafts([rule.without(weakest)]))
        return rule, 0.0

    def _refitted(self, goal: Goal, draft: Drafts) -> float:
        """Improve one draft with no room to grow, and return its score."""
        room = goal.pricing["width"][_first(draft).features].sum()
        return float(self._improve(goal, draft, int(room))[0])

    def _starts(self, goal: Goal, odd: Ints, count: int) -> Drafts:
        if self.seeds:
            useful = [s for s in self.seeds if to_bools(s.rows, len(self.grid.odd))[odd].any()]
            chosen = [useful[at] for at in self.random.permutation(len(useful))[: _SEEDS * count]]
            return _as_drafts(chosen) if chosen else self._blank(0)
        return new_saplings(self.grid, goal, count, self.room, self.random)

    def _blank(self, count: int) -> Drafts:
        return Drafts.blank(count, self.room, self.grid.arrays[1])

    def _improve(
        self, goal: Goal, drafts: Drafts, room: int | None = None, *, depth: int = MOVE
    ) -> Floats:
        scores, room = np.empty(len(drafts.conditions)), self.room if room is None else room
        improve(*self.grid.arrays, goal, drafts, room, depth, self._scratch, scores)
        return scores


def _names_every_value(rule: GridRule, grid: Grid) -> int | None:
    """The slot of a window that is listed as true or false, which only says that it is present."""
    listed = (
        slot for slot, c in rule.used.items() if c.items > 1 and grid.features[c.feature].window
    )
    return next(listed, None)


def _first(drafts: Drafts) -> GridRule:
    return GridRule(*(part[0] for part in drafts))


def _as_drafts(rules: Sequence[GridRule]) -> Drafts:
    return Drafts(*map(np.array, zip(*rules, strict=True)))


def _ranked(scores: Floats) -> Ints:
    """From best to worst. Drafts with the same score are nearly always the same, so one stays."""
    places = {score: at for at, score in reversed(list(enumerate(scores.round(6).tolist())))}
    return np.array([places[score] for score in sorted(places, reverse=True)], dtype=np.int64)
