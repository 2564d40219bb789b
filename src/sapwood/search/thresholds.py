"""Between rules on the grid and rules in the user's terms."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats
from sapwood.features.thresholds import bound_amid, bound_between, condition_on
from sapwood.kernels.jit import to_bools
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.rule import PlainRule
from sapwood.rules.tests import Bound
from sapwood.search.drafts import Drafts
from sapwood.search.evidence import GridRule
from sapwood.search.grid import Grid
from sapwood.search.layout import ANY_OF, EPSILON, NONE_OF, RANGE, UNUSED, GridCondition
from sapwood.search.tuning import TUNING

_NEW_VALUES = 0.05  # the share of a list's rows that may be expected to bring a new value
_NEAR_BINS = 8  # on each side of a bound, within which its threshold is placed


class PlacedRule(NamedTuple):
    """A rule's conditions, each with the rows of the grid that it holds for."""

    passes: dict[Condition, Bools]
    tied: list[Condition]  # those on tied features

    @property
    def rows(self) -> Bools:
        rows: Bools = np.logical_and.reduce(list(self.passes.values()))
        return rows


def place(
    rules: Sequence[GridRule], grid: Grid, false_alarm: float, open_rows: Bools | None = None
) -> list[PlacedRule]:
    """Place each threshold on the raw values, given the other bounds and the other rules.

    Synthetic rows can loosen several bounds at once, which no move of one undoes. So bounds are
    first let out from the real anomalies, in case that is exact.
    """
    gains = grid.counts["hits"] - false_alarm * grid.counts["alarms"]
    gains = gains if open_rows is None else gains * open_rows
    slack = TUNING.slack * max(1 - false_alarm, 0) * max(grid.counts["hits"].max(), 1)
    for from_inside in (True, False) if grid.has_synthetic_rows else (False,):
        matched, placed = [to_bools(rule.rows, len(grid.odd)) for rule in rules], []
        for at, rule in enumerate(rules):
            left = gains * (np.sum(matched, axis=0) == matched[at])  # no other rule has these
            placed.append(_placed(rule, grid, left, slack, from_inside=from_inside))
            matched[at] = placed[-1].rows
            if from_inside and np.any(matched[at] & grid.real & ~grid.odd):
                break
        else:
            if np.array_equal(np.any(matched, axis=0) & grid.real, grid.odd & grid.real):
                break
    return placed


def _placed(
    rule: GridRule, grid: Grid, gains: Floats, slack: float, *, from_inside: bool
) -> PlacedRule:
    used = sorted(rule.used.items(), key=lambda entry: (entry[1].feature, -entry[1].low))
    passes = [to_bools(rule.passes[slot], len(grid.odd)).copy() for slot, _ in used]
    if from_inside and (wanted := np.all(passes, axis=0) & grid.real & (gains > 0)).any():
        for at, (_, bound) in enumerate(used):
            if _has_threshold(bound, grid):
                values = _signed(bound, grid)
                passes[at] &= values <= values[wanted].max()
    conditions, tied = [], []
    for at, (slot, bound) in enumerate(used):
        if bound.form != RANGE:
            condition, passes[at] = _list(rule, slot, grid)
        elif _has_threshold(bound, grid):
            present = grid.codes[bound.feature] > 0
            others = np.all([present, *passes[:at], *passes[at + 1 :]], axis=0)
            condition, passes[at] = _threshold(bound, grid, others, gains, slack)
        else:
            op = "is present" if bound.high else "is missing"
            condition = condition_on(grid.features[bound.feature], op)
        conditions.append(condition)
        if grid.features[bound.feature].tied_to:
            tied.append(condition)
    for dates in rule.open_dates(grid):
        condition, rows = _last_date(dates, np.all(passes, axis=0), gains, grid)
        conditions, passes, tied = [*conditions, condition], [*passes, rows], [*tied, condition]
    return PlacedRule(dict(zip(conditions, passes, strict=True)), tied)


def _list(rule: GridRule, slot: int, grid: Grid) -> tuple[Condition, Bools]:
    """On a column of categories, those that the rule matches are named if that is about as short.

    They are not if the next rows may bring others: where some come only once, or are entities.
    """
    bound, first_list = rule.used[slot], len(grid.numbers)
    itemized = grid.lists[bound.feature - first_list]
    is_indirect = bound.items and (bound.form == NONE_OF or itemized.feature.op)
    is_open = bound.form == NONE_OF and itemized.feature.tied_to
    column = replace(itemized.feature, categorical=True, op="", phrases=False)
    if is_indirect and itemized.is_exclusive and not is_open and column in grid.features:
        at = grid.features.index(column) - first_list
        categories, values = grid.lists[at], grid.listed[at]
        hits = to_bools(rule.rows, len(grid.odd)) & grid.odd & grid.real
        matched, counts = np.unique(values[hits], return_counts=True)
        is_short = 0 < len(matched) <= bound.items + TUNING.positive_extra
        is_closed = np.sum(counts == 1) <= _NEW_VALUES * counts.sum()
        if is_short and is_closed and (named := categories.held_by(matched)) is not None:
            return categories.condition(named, negated=False), np.isin(values, matched)
    condition = itemized.condition(rule.named[slot], negated=bound.form == NONE_OF)
    return condition, to_bools(rule.passes[slot], len(grid.odd))


def _last_date(dates: int, matched: Bools, gains: Floats, grid: Grid) -> tuple[Condition, Bools]:
    """The upper bound that gains most, or else a round one just after the matched rows."""
    values = grid.values[dates]
    rows = matched if matched.any() else grid.codes[dates] > 0
    seen, ranks = np.unique(values[rows], return_inverse=True)
    kept = np.cumsum(np.bincount(ranks, gains[rows]))
    last = np.flatnonzero(kept >= kept.max() - EPSILON)[-1]
    beyond = np.r_[seen[1:], seen[-1] + max(math.ceil(np.ptp(seen) / 100), 1)]
    condition, limit = bound_between(grid.numbers[dates], seen[last], beyond[last])
    return condition, values <= limit


def _has_threshold(bound: GridCondition, grid: Grid) -> bool:
    if bound.form != RANGE or not bound.high:
        return False
    return bool(bound.low > 1 or bound.high < grid.arrays[0].last[bound.feature])


def _signed(bound: GridCondition, grid: Grid) -> Floats:
    """The feature's values, such that the bound keeps the lower ones."""
    values: Floats = grid.values[bound.feature]
    return -values if bound.low > 1 else values


def _threshold(
    bound: GridCondition, grid: Grid, others: Bools, gains: Floats, slack: float
) -> tuple[Condition, Bools]:
    """`others` marks the rows that the rule's other conditions hold for."""
    values, sign = _signed(bound, grid), -1.0 if bound.low > 1 else 1.0
    codes, real = grid.codes[bound.feature], others & grid.real
    wanted, unwanted = values[real & (gains > 0)], values[real & (gains < 0)]
    if len(wanted) and len(unwanted) and wanted.max() < unwanted.min():
        outside = unwanted.min()
        inside = values[real & grid.odd & (values < outside)].max()
    else:
        cut = bound.low - 0.5 if sign < 0 else bound.high + 0.5
        near = others & (np.abs(codes - cut) < _NEAR_BINS)
        if not (np.any(codes[near] < cut) and np.any(codes[near] > cut)):
            near = codes > 0
        inside, outside = _best_cuts(values[near], (gains * others)[near], slack)
    condition, limit = bound_amid(grid.numbers[bound.feature], sign * inside, sign * outside)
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
            draft.conditions[0, slot] = bound = _nearest(condition, grid, draft.named[0, slot])
            if bound.feature != UNUSED:
                slot, room = slot + 1, room - len(tested_columns(condition))
    return draft


def _as_bounds(condition: Condition, grid: Grid) -> list[Condition]:
    """`hour(time) = 3` is two bounds."""
    if condition.op != "in" or len(condition.value) > 1:
        return [condition]
    tested = [
        f for f in grid.features if (f.term, f.names) == (condition.term, tested_columns(condition))
    ]
    if not tested or any(feature.categorical or feature.op for feature in tested):
        return [condition]
    return [condition_on(tested[0], op, condition.value[0]) for op in (">=", "<=")]


def _nearest(condition: Condition, grid: Grid, named: Bools) -> GridCondition:
    for at, feature in enumerate(grid.features):
        if (feature.term, feature.names) != (condition.term, tested_columns(condition)):
            continue
        if condition.op == "is missing":
            return GridCondition(at)
        if at >= len(grid.numbers):
            items = grid.lists[at - len(grid.numbers)].named_by(condition)
            if condition.op == "is present":
                return GridCondition(at, NONE_OF)
            if items is not None and items.any():
                named[: len(items)] = items
                form = NONE_OF if condition.op.startswith("not") else ANY_OF
                return GridCondition(at, form, items=int(items.sum()))
        elif condition.op == "is present" or condition.op in Bound.ops:
            last = grid.arrays[0].last[at]
            if condition.op == "is present":
                return GridCondition(at, RANGE, 1, last)
            code = (
                int(np.searchsorted(grid.edges[at], grid.numbers[at].number(condition.value))) + 1
            )
            return GridCondition(
                at, RANGE, *((code, last) if condition.op[0] == ">" else (1, code))
            )
    return GridCondition()
