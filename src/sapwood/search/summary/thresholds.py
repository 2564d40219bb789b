"""Between rules on the grid and rules in the user's terms."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Table
from sapwood.data.thresholds import bound_between, condition_on
from sapwood.expr.condition import Condition
from sapwood.expr.evaluate import holds
from sapwood.expr.rule import PlainRule
from sapwood.expr.tests import Bound, Membership
from sapwood.search.summary.bounds import FEATURE, FORM, HIGH, LISTED, LOW, RANGE, UNLISTED
from sapwood.search.summary.cover import Cover, GridRule
from sapwood.search.summary.drafts import blank_drafts
from sapwood.search.summary.grid import UNNAMED, Binned, Grid

COVERED_SHARE = 1e-3  # rows that another rule matches only break ties
TIE_BREAK = 10 * COVERED_SHARE  # no such row gains this much


def to_rules(
    picks: Sequence[GridRule], features: Sequence[Binned], cover: Cover, real: Bools
) -> list[PlainRule]:
    """Place each threshold on the raw values, given the other bounds and the other rules.

    `real` marks the rows that are not copies. Copies can loosen several bounds at once, which no
    move of one undoes. So bounds are first let out from the real anomalies, in case that is exact.
    """
    if not real.all():
        rules, covered = _placed(picks, features, cover, real, from_inside=True)
        if np.array_equal(covered[real], cover.grid.odd[real]):
            return rules
    return _placed(picks, features, cover, real, from_inside=False)[0]


def _placed(
    picks: Sequence[GridRule],
    features: Sequence[Binned],
    cover: Cover,
    real: Bools,
    *,
    from_inside: bool,
) -> tuple[list[PlainRule], Bools]:
    picks, rules, false_alarm = list(picks), [], cover.false_alarm_cost(picks)
    for at, pick in enumerate(picks):
        others = [*picks[:at], *picks[at + 1 :]]
        gains = cover.stakes(others, false_alarm).gains * np.where(
            cover.covered(others), COVERED_SHARE, 1
        )
        rule, rows = to_rule(pick, features, cover.grid, gains, real, from_inside=from_inside)
        picks[at] = pick._replace(rows=rows)
        rules.append(rule)
    return rules, cover.covered(picks)


def to_rule(
    pick: GridRule,
    features: Sequence[Binned],
    grid: Grid,
    gains: Floats,
    real: Bools,
    *,
    from_inside: bool = False,
) -> tuple[PlainRule, Bools]:
    slots = sorted(pick.slots, key=lambda slot: (pick.bounds[slot, 0], -pick.bounds[slot, 2]))
    passes = [pick.passes(slot, grid) for slot in slots]
    if from_inside and (own := pick.rows & real & (gains > TIE_BREAK)).any():
        for at, bound in enumerate(pick.bounds[slots]):
            passes[at] &= _as_far_as(own, bound, features[bound[FEATURE]])
    conditions = []
    for at, slot in enumerate(slots):
        position, form, low, high = pick.bounds[slot]
        binned = features[position]
        feature = binned.encoding.feature
        if form != RANGE:
            conditions.append(_list(binned, pick.masks[slot], form))
        elif _is_about_gaps(pick.bounds[slot], binned):
            conditions.append(condition_on(feature, "is present" if high else "is missing"))
        else:
            others = np.logical_and.reduce([*passes[:at], *passes[at + 1 :], binned.codes > 0])
            condition, passes[at] = _bound(binned, others, passes[at], gains, real, above=low > 1)
            conditions.append(condition)
    return PlainRule(conditions), np.logical_and.reduce(passes)


def _as_far_as(rows: Bools, bound: Ints, binned: Binned) -> Bools:
    """What a threshold would keep if it stood at the outermost of these rows."""
    if bound[FORM] != RANGE or _is_about_gaps(bound, binned):
        return np.ones_like(rows)
    values = -binned.values if bound[LOW] > 1 else binned.values
    kept: Bools = values <= values[rows].max()
    return kept


def _is_about_gaps(bound: Ints, binned: Binned) -> bool:
    return bool(bound[HIGH] == 0 or (bound[LOW] == 1 and bound[HIGH] == len(binned.keys)))


def _list(binned: Binned, mask: Bools, form: int) -> Condition:
    kept, keys = mask[UNNAMED + 1 : len(binned.keys) + 1], binned.keys[1:]
    # Of two values, naming the one that matches says more than naming the other.
    listing = form == LISTED or (len(keys) == binned.encoding.size and kept.sum() == 1)
    values = [binned.encoding.decode(key) for key in keys[kept == listing]]
    return condition_on(binned.encoding.feature, "in" if listing else "not in", values)


def _bound(
    binned: Binned, others: Bools, passed: Bools, gains: Floats, real: Bools, *, above: bool
) -> tuple[Condition, Bools]:
    sign = -1.0 if above else 1.0  # so that the rule always keeps the lower values
    rows = others if len(np.unique(passed[others])) == 2 else binned.codes > 0
    values, ranks = np.unique(sign * binned.values[rows], return_inverse=True)
    last = _last_kept(ranks, (gains * others)[rows], real[rows])
    # Any threshold between the same two real rows does as well, so the shortest may be taken.
    real_ranks = ranks[real[rows]]
    inside = values[real_ranks[real_ranks <= last].max(initial=0)]
    outside = values[real_ranks[real_ranks > last].min(initial=len(values) - 1)]
    best = values[last] / 2 + values[last + 1] / 2
    condition, limit = bound_between(binned.encoding, sign * inside, sign * outside, sign * best)
    return condition, sign * binned.values <= sign * limit


def _last_kept(ranks: Ints, gains: Floats, real: Bools) -> int:
    """The rank after which to cut. Copies may not move a cut that parts the real rows perfectly."""
    kept = np.cumsum(np.bincount(ranks, gains))[:-1]
    wanted, unwanted = (ranks[real & (side * gains > TIE_BREAK)] for side in (1, -1))
    if len(wanted) and len(unwanted) and wanted.max() < unwanted.min():
        return int(wanted.max() + np.argmax(kept[wanted.max() : unwanted.min()]))
    return int(np.argmax(kept))


def to_pick(
    rule: PlainRule, features: Sequence[Binned], grid: Grid, table: Table, room: int
) -> GridRule:
    """The nearest rule on the grid. Conditions that have no place there are left off."""
    positions = {
        (b.encoding.feature.term, b.encoding.feature.names, b.encoding.feature.categorical): i
        for i, b in enumerate(features)
    }
    (bounds,), (masks,) = blank_drafts(grid, 1, room)
    slot = 0
    for condition in rule.conditions:
        forms = (
            [True]
            if condition.op in Membership.ops
            else [False]
            if condition.op in Bound.ops
            else [False, True]
        )
        found = [positions.get((condition.term, condition.columns, form)) for form in forms]
        position = next((at for at in found if at is not None), None)
        if position is None or len(condition.columns) > room:
            continue
        codes = features[position].codes[holds(condition, table)]
        if not len(codes):
            continue
        if condition.op in Membership.ops:
            masks[slot, codes] = True
            bounds[slot] = (
                position,
                LISTED if condition.op == "in" else UNLISTED,
                len(condition.value),
                0,
            )
        else:
            bounds[slot] = position, RANGE, codes.min(), codes.max()
        slot, room = slot + 1, room - len(condition.columns)
    pick = GridRule(bounds, masks, np.ones_like(grid.odd))
    return pick._replace(
        rows=np.logical_and.reduce([pick.rows, *(pick.passes(at, grid) for at in pick.slots)])
    )
