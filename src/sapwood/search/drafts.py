"""Drafts of rules on the grid, improved one condition at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Bytes, Floats, Ints
from sapwood.kernels.jit import kernel, leaf, mixed
from sapwood.search.bounds import (
    Cuts,
    ItemScratch,
    best_cuts,
    best_items,
    best_range,
    gain_of_all,
    sum_by_value,
)
from sapwood.search.layout import (
    ANY_OF,
    CONDITION,
    EPSILON,
    ITEM_SUMS,
    NONE_OF,
    RANGE,
    UNUSED,
    Goal,
    Lists,
    Numbers,
    Record,
    Records,
)

# How far to go: only mark the rows; move, drop or add a condition; or also swap one for any other.
MARK, MOVE, SWAP = range(3)

_MOST_SWEEPS = 8
_REMEMBERED = 1024


class Drafts(NamedTuple):
    conditions: Records  # [draft, slot], of `GridCondition`
    named: Bools  # [draft, slot, item]
    passes: Bits  # [draft, slot, word]: the rows that each condition holds for

    @classmethod
    def blank(cls, count: int, slots: int, lists: Lists) -> "Drafts":
        items, words = lists.shapes["items"].max(initial=0), -(-lists.values.shape[1] // 64)
        conditions = np.zeros((count, slots), CONDITION)
        conditions["feature"] = UNUSED
        return cls(
            conditions,
            np.zeros((count, slots, items + 1), dtype=bool),
            np.full((count, slots, words), ~np.uint64(0)),
        )

    @classmethod
    def joined(cls, lots: Sequence["Drafts"]) -> "Drafts":
        return cls(*map(np.concatenate, zip(*lots, strict=True)))

    def take(self, chosen: Ints | slice | list[int]) -> "Drafts":
        return Drafts(self.conditions[chosen], self.named[chosen], self.passes[chosen])


class Memory(NamedTuple):
    """Drafts converge, and then seek the best condition for the same rows. So answers are kept."""

    questions: Bits  # a hash of what was asked, placed by its remainder
    conditions: Records
    scores: Floats


class Scratch(NamedTuple):
    """Kernels that make no arrays compile sooner and run faster, so they are given these."""

    cuts: Cuts
    items: ItemScratch
    by_code: Floats
    passed: Bytes  # one for each row
    passed_by_eight: Bits  # the same memory
    rows: Bits  # the open rows that a draft's other conditions hold for
    barred: Bools  # the lists that may not stand beside those conditions
    memory: Memory

    @classmethod
    def of(cls, numbers: Numbers, lists: Lists) -> "Scratch":
        words = -(-lists.values.shape[1] // 64)
        values, items = (lists.shapes[field].max(initial=0) + 1 for field in ("values", "items"))
        sums = np.empty(values, ITEM_SUMS), np.empty(items, ITEM_SUMS)
        return cls(
            Cuts.of(numbers),
            ItemScratch(*sums, np.empty(values, dtype=bool), np.empty(items, dtype=bool)),
            np.empty(numbers.last.max(initial=0) + 1),
            passed := np.zeros(64 * words, dtype=np.uint8),
            passed.view(np.uint64),
            np.empty(words, dtype=np.uint64),
            np.empty(len(lists.shapes), dtype=bool),
            Memory(*(np.empty(_REMEMBERED, dtype) for dtype in (np.uint64, CONDITION, float))),
        )


@kernel
def improve(
    numbers: Numbers,
    lists: Lists,
    goal: Goal,
    drafts: Drafts,
    room: int,
    depth: int,
    scratch: Scratch,
    scores: Floats,
) -> None:
    """Improve each draft in place, until no step betters it, and write its score.

    A step takes the next slot, and puts there what is best beside the other conditions. The sweep
    before the first, whose steps are negative, only marks the rows of each condition.
    """
    slots = drafts.conditions.shape[1]
    for place in range(_REMEMBERED):
        scratch.memory.questions[place] = 0
    for draft in range(len(scores)):
        conditions, passes = drafts.conditions[draft], drafts.passes[draft]
        score, idle_steps, nothing_to_add = -np.inf, 0, False
        for step in range(-slots, 0 if depth == MARK else _MOST_SWEEPS * slots):
            slot = step % slots
            condition, named = conditions[slot], drafts.named[draft, slot]
            before, was_empty, bettered = _fields(condition), condition.feature == UNUSED, False
            if step >= 0:
                idle_steps += 1
                if idle_steps > slots:
                    break
                if was_empty and nothing_to_add:
                    continue
                width, paid = _beside(goal, conditions, passes, slot, scratch)
                if was_empty and room - width < 1:
                    continue
                only = UNUSED if depth == SWAP else condition.feature
                reached = _step(numbers, lists, goal, only, room - width, scratch, condition, named)
                nothing_to_add |= was_empty
                bettered, score = reached - paid > score + EPSILON, reached - paid
            moved = before != _fields(condition)
            if bettered or moved:
                idle_steps, nothing_to_add = 1, was_empty and condition.feature == UNUSED
            if step < 0 or moved or condition.form != RANGE:
                _mark(numbers, lists, condition, named, scratch, passes[slot])
        scores[draft] = score


@leaf
def _beside(
    goal: Goal, conditions: Records, passes: Bits, slot: int, scratch: Scratch
) -> tuple[float, float]:
    """Mark what the other slots' conditions leave open. Return their width and their price."""
    rows, barred, width, paid = scratch.rows, scratch.barred, 0.0, 0.0
    first_list = len(goal.pricing) - len(barred)
    for at in range(len(barred)):
        barred[at] = False
    for word in range(len(rows)):
        rows[word] = goal.open_rows[word]
    for other in range(len(conditions)):
        condition = conditions[other]
        if other != slot and condition.feature != UNUSED:
            pricing = goal.pricing[condition.feature]
            width += pricing.width
            paid += _price(pricing, condition.items)
            for word in range(len(rows)):
                rows[word] &= passes[other, word]
            for at in range(len(barred) if condition.feature >= first_list else 0):
                rival = goal.pricing[first_list + at]
                if rival.column == pricing.column:
                    barred[at] |= rival.is_exclusive or pricing.is_exclusive
    return width, paid


@leaf
def _step(
    numbers: Numbers,
    lists: Lists,
    goal: Goal,
    only: int,
    room: float,
    scratch: Scratch,
    chosen: Record,
    named: Bools,
) -> float:
    """Write the best condition for `scratch.rows`, or none. Return its gain less its price.

    It is on the feature `only`, or on any if that is `UNUSED`.
    """
    rows, memory, first_list = scratch.rows, scratch.memory, len(numbers.last)
    question = mixed(mixed(np.uint64(only + 2)) ^ np.uint64(room))
    for word in rows:
        question = mixed(question ^ word)
    for at in range(len(scratch.barred)):
        if scratch.barred[at]:
            question = mixed(question + np.uint64(at))
    place = question % np.uint64(_REMEMBERED)
    if memory.questions[place] == question:
        answer = memory.conditions[place]
        if answer.form == RANGE:
            _write(chosen, (answer.feature, RANGE, answer.low, answer.high, 0))
            return float(memory.scores[place])
        only = answer.feature  # its items were not kept

    best, best_slack, found = -np.inf, 1.0, (UNUSED, RANGE, 0, 0, 0)
    total, best_of_numbers, promise = 0.0, -np.inf, scratch.cuts.best
    if only >= first_list:
        best = total = gain_of_all(goal, rows)
    if only == UNUSED:  # one scan of all the numbers shows which are worth a closer look
        best_of_numbers = best = total = best_cuts(numbers, goal, rows, scratch.cuts)
        for feature in range(first_list):
            pricing = goal.pricing[feature]
            promise[feature] -= pricing.price
            # The scan counts every kind of range, so it may promise too much where one is barred.
            if pricing.width <= room and pricing.tests_presence and pricing.has_upper_bounds:
                best_of_numbers = max(best_of_numbers, promise[feature])

    for feature in range(max(only, 0), len(goal.pricing) if only == UNUSED else only + 1):
        pricing, is_number = goal.pricing[feature], feature < first_list
        fits = pricing.width <= room
        fits &= is_number or not scratch.barred[feature - first_list]
        if only == UNUSED and (
            not fits or (is_number and promise[feature] <= best_of_numbers - EPSILON)
        ):
            continue
        if is_number:
            codes, last = numbers.by_feature[feature], numbers.last[feature]
            total, gain, slack, low, high = best_range(
                codes, last, pricing, goal, rows, scratch.by_code
            )
            best, gain = max(best, total), gain - pricing.price
            # Of equally good bounds, the one with more room to move is likelier the real one.
            if fits and (gain > best + EPSILON or (gain > best - EPSILON and slack > best_slack)):
                best, best_slack, found = gain, slack, (feature, RANGE, low, high, 0)
            continue
        shape = lists.shapes[feature - first_list]
        most = sum_by_value(lists, feature - first_list, goal, rows, total, scratch.items.by_value)
        if not fits or most - pricing.price <= best:
            continue
        # One broad item can shut out several pure ones that are better together, so where items
        # overlap, the pure ones are also tried alone.
        attempts = ((RANGE, np.inf), (ANY_OF, np.inf), (NONE_OF, np.inf), (ANY_OF, goal.impurity))
        for at in range(3 + shape.overlaps):
            form, impurity = attempts[at]
            missing = scratch.items.by_value[0].gain
            gain, items = missing if form == RANGE else total - missing, 0
            if form == ANY_OF or (form == NONE_OF and shape.negatable):
                gain, items = best_items(lists, shape, pricing, form, impurity, scratch.items)
            gain -= _price(pricing, items)
            if gain > best + EPSILON and (items or (form != ANY_OF and pricing.tests_presence)):
                best, best_slack, found = gain, 1.0, (feature, form, 0, 0, items)
                for item in range(shape.items):
                    named[item] = scratch.items.named[item] and items > 0

    _write(chosen, found)
    memory.questions[place], memory.conditions[place], memory.scores[place] = question, chosen, best
    return best


@leaf
def _price(pricing: Record, items: int) -> float:
    return float(pricing.price + pricing.item_price * max(items - 1, 0))


@leaf
def _fields(c: Record) -> tuple[int, int, int, int, int]:
    return c.feature, c.form, c.low, c.high, c.items


@leaf
def _write(c: Record, fields: tuple[int, int, int, int, int]) -> None:
    c.feature, c.form, c.low, c.high, c.items = fields


@leaf
def _mark(
    numbers: Numbers, lists: Lists, condition: Record, named: Bools, scratch: Scratch, passes: Bits
) -> None:
    """Set `passes` to the rows that the condition holds for."""
    feature, first_list, passed = condition.feature, len(numbers.last), scratch.passed
    if feature == UNUSED:
        for word in range(len(passes)):
            passes[word] = ~np.uint64(0)
        return
    if feature < first_list:
        codes = numbers.by_feature[feature]
        low, high = np.uint8(condition.low), np.uint8(condition.high)
        for row in range(len(codes)):
            passed[row] = (codes[row] >= low) & (codes[row] <= high)
    else:
        shape, values = lists.shapes[feature - first_list], lists.values[feature - first_list]
        holds = scratch.items.taken
        for value in range(shape.values):
            holds[value] = condition.form == (NONE_OF if value else RANGE)
        for item in range(shape.items):
            if named[item]:
                node = shape.first_item + item
                for at in range(lists.starts[node], lists.starts[node + 1]):
                    holds[lists.links[at]] = condition.form == ANY_OF
        for row in range(len(values)):
            passed[row] = holds[values[row]]
    for word in range(len(passes)):
        bits = np.uint64(0)
        for at in range(8):  # the product gathers the lowest bit of eight bytes into one byte
            gathered = scratch.passed_by_eight[8 * word + at] * np.uint64(0x0102040810204080)
            bits |= (gathered >> np.uint64(56)) << np.uint64(8 * at)
        passes[word] = bits
