"""Between rules on the grid and rules in the user's terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.features.thresholds import bound_amid, condition_on
from sapwood.kernels.jit import to_bools
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.rule import PlainRule
from sapwood.rules.tests import Bound
from sapwood.summary.bounds import ANY_OF, FEATURE, FORM, HIGH, LOW, NONE_OF, RANGE, UNUSED
from sapwood.summary.drafts import Drafts
from sapwood.summary.evidence import GridRule
from sapwood.summary.grid import ALARMS, HITS, Grid

NEAR_BINS = 8  # on each side of a bound, within which its threshold is placed
SLACK = 1.5  # in anomalies where false alarms are cheap: about one nat of evidence


class Placed(NamedTuple):
    """A rule's conditions, each with the rows of the grid that it holds for."""

    passes: dict[Condition, Bools]
    tied: list[Condition]  # those on what may not recur

    @property
    def rows(self) -> Bools:
        rows: Bools = np.logical_and.reduce(list(self.passes.values()))
        return rows


def place(
    rules: Sequence[GridRule], grid: Grid, false_alarm: float, open_rows: Bools | None = None
) -> list[Placed]:
    """Place each threshold on the raw values, given the other bounds and the other rules.

    Copies can loosen several bounds at once, which no move of one undoes. So bounds are first let
    out from the real anomalies, in case that is exact.
    """
    gains = grid.counts[:, HITS] - false_alarm * grid.counts[:, ALARMS]
    gains = gains if open_rows is None else gains * open_rows
    slack = SLACK * max(1 - false_alarm, 0) * max(grid.counts[:, HITS].max(), 1)
    tied = np.array([rule.may_not_recur(grid) for rule in rules])
    for from_inside in (True, False) if grid.has_copies else (False,):
        matched, placed = [to_bools(rule.rows, len(grid.odd)) for rule in rules], []
        for at, rule in enumerate(rules):
            rivals = np.compress(tied <= tied[at], matched, axis=0)  # as in `Cover.refitted`
            own = gains * (rivals.sum(axis=0) == matched[at])
            placed.append(_placed(rule, grid, own, slack, from_inside=from_inside))
            matched[at] = placed[-1].rows
            if from_inside and np.any(matched[at] & grid.real & ~grid.odd):
                break
        else:
            if np.array_equal(np.any(matched, axis=0) & grid.real, grid.odd & grid.real):
                break
    return placed


def _placed(
    rule: GridRule, grid: Grid, gains: Floats, slack: float, *, from_inside: bool
) -> Placed:
    slots = sorted(
        rule.slots, key=lambda slot: (rule.bounds[slot, FEATURE], -rule.bounds[slot, LOW])
    )
    passes = [to_bools(rule.passes[slot], len(grid.odd)).copy() for slot in slots]
    if from_inside and (own := np.all(passes, axis=0) & grid.real & (gains > 0)).any():
        for at, bound in enumerate(rule.bounds[slots]):
            if _has_threshold(bound, grid):
                values = _signed(bound, grid)
                passes[at] &= values <= values[own].max()
    conditions = []
    for at, slot in enumerate(slots):
        feature, form, _, high = bound = rule.bounds[slot]
        if form != RANGE:
            vocabulary = grid.lists[feature - len(grid.numbers)]
            condition = vocabulary.condition(rule.named[slot], negated=form == NONE_OF)
        elif _has_threshold(bound, grid):
            others = np.all([grid.codes[feature] > 0, *passes[:at], *passes[at + 1 :]], axis=0)
            condition, passes[at] = _threshold(bound, grid, others, gains, slack)
        else:
            condition = condition_on(grid.features[feature], "is present" if high else "is missing")
        conditions.append(condition)
    tied = [c for c, slot in zip(conditions, slots, strict=True) if rule.is_tied(slot, grid)]
    return Placed(dict(zip(conditions, passes, strict=True)), tied)


def _has_threshold(bound: Ints, grid: Grid) -> bool:
    if bound[FORM] != RANGE or not bound[HIGH]:
        return False
    return bool(bound[LOW] > 1 or bound[HIGH] < grid.arrays[0].last[bound[FEATURE]])


def _signed(bound: Ints, grid: Grid) -> Floats:
    """The feature's values, such that the bound keeps the lower ones."""
    values: Floats = grid.values[bound[FEATURE]]
    return -values if bound[LOW] > 1 else values


def _threshold(
    bound: Ints, grid: Grid, others: Bools, gains: Floats, slack: float
) -> tuple[Condition, Bools]:
    """`others` marks the rows that the rule's other conditions hold for."""
    values, sign = _signed(bound, grid), -1.0 if bound[LOW] > 1 else 1.0
    codes, real = grid.codes[bound[FEATURE]], others & grid.real
    wanted, unwanted = values[real & (gains > 0)], values[real & (gains < 0)]
    if len(wanted) and len(unwanted) and wanted.max() < unwanted.min():
        outside = unwanted.min()
        inside = values[real & grid.odd & (values < outside)].max()
    else:
        cut = bound[LOW] - 0.5 if sign < 0 else bound[HIGH] + 0.5
        near = others & (np.abs(codes - cut) < NEAR_BINS)
        if not (np.any(codes[near] < cut) and np.any(codes[near] > cut)):
            near = codes > 0
        inside, outside = _best_cuts(values[near], (gains * others)[near], slack)
    condition, limit = bound_amid(grid.numbers[bound[FEATURE]], sign * inside, sign * outside)
    return condition, values <= sign * limit


def _best_cuts(values: Floats, gains: Floats, slack: float) -> tuple[float, float]:
    """The values between which a threshold does about as well as the best."""
    distinct, ranks = np.unique(values, return_inverse=True)
    kept = np.cumsum(np.bincount(ranks, gains))[:-1]
    if not len(kept):
        return distinct[0], np.nextafter(distinct[0], np.inf)
    first, last = np.flatnonzero(kept >= kept.max() - slack - 1e-9)[[0, -1]]
    return distinct[first], distinct[last + 1]


def to_grid(rule: PlainRule, grid: Grid, room: int) -> Drafts:
    """The nearest draft. Conditions that have no place on the grid are left off."""
    draft, slot = Drafts.blank(1, room, grid.arrays[1]), 0
    for condition in (part for whole in rule.conditions for part in _as_bounds(whole, grid)):
        if len(tested_columns(condition)) <= room:
            draft.bounds[0, slot] = bound = _nearest(condition, grid, draft.named[0, slot])
            if bound[FEATURE] != UNUSED:
                slot, room = slot + 1, room - len(tested_columns(condition))
    return draft


def _as_bounds(condition: Condition, grid: Grid) -> list[Condition]:
    """`hour(time) = 3` is two bounds."""
    if condition.op != "in" or len(condition.value) > 1:
        return [condition]
    own = [
        f for f in grid.features if (f.term, f.names) == (condition.term, tested_columns(condition))
    ]
    if not own or any(feature.categorical or feature.op for feature in own):
        return [condition]
    return [condition_on(own[0], op, condition.value[0]) for op in (">=", "<=")]


def _nearest(condition: Condition, grid: Grid, named: Bools) -> tuple[int, int, int, int]:
    for at, feature in enumerate(grid.features):
        if (feature.term, feature.names) != (condition.term, tested_columns(condition)):
            continue
        if condition.op == "is missing":
            return at, RANGE, 0, 0
        if at >= len(grid.numbers):
            items = grid.lists[at - len(grid.numbers)].named_by(condition)
            if condition.op == "is present":
                return at, NONE_OF, 0, 0
            if items is not None and items.any():
                named[: len(items)] = items
                return at, NONE_OF if condition.op.startswith("not") else ANY_OF, items.sum(), 0
        elif condition.op == "is present" or condition.op in Bound.ops:
            last = grid.arrays[0].last[at]
            if condition.op == "is present":
                return at, RANGE, 1, last
            code = (
                int(np.searchsorted(grid.edges[at], grid.numbers[at].number(condition.value))) + 1
            )
            return (at, RANGE, code, last) if condition.op[0] == ">" else (at, RANGE, 1, code)
    return UNUSED, UNUSED, UNUSED, UNUSED
