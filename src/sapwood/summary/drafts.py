"""Drafts of rules on the grid, improved one condition at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Bytes, Floats, Ints
from sapwood.kernels.jit import kernel, leaf, mixed
from sapwood.summary.bounds import (
    ANY_OF,
    FEATURE,
    FIRST_ITEM,
    FORM,
    GAIN,
    HIGH,
    ITEM_PRICE,
    ITEMS,
    KEPT,
    LOW,
    NEGATABLE,
    NONE_OF,
    OVERLAPS,
    PRICE,
    RANGE,
    TIE,
    UNUSED,
    VALUES,
    WIDTH,
    Goal,
    Lists,
    Numbers,
    best_cuts,
    best_items,
    best_range,
    sum_by_value,
)

# How far to go: only mark the rows; move, drop or add a condition; or also swap one for any other.
MARK, MOVE, SWAP = range(3)

_MOST_SWEEPS = 8
_REMEMBERED = 1024


class Drafts(NamedTuple):
    bounds: Ints  # [draft, slot, 4]
    named: Bools  # [draft, slot, item]
    passes: Bits  # [draft, slot, word]: the rows that each condition holds for

    @classmethod
    def blank(cls, count: int, slots: int, lists: Lists) -> "Drafts":
        items, words = lists.shapes[:, ITEMS].max(initial=0), -(-lists.values.shape[1] // 64)
        return cls(
            np.full((count, slots, 4), UNUSED),
            np.zeros((count, slots, items + 1), dtype=bool),
            np.full((count, slots, words), ~np.uint64(0)),
        )

    @classmethod
    def joined(cls, lots: Sequence["Drafts"]) -> "Drafts":
        return cls(*map(np.concatenate, zip(*lots, strict=True)))

    def take(self, chosen: Ints | slice | list[int]) -> "Drafts":
        return Drafts(self.bounds[chosen], self.named[chosen], self.passes[chosen])


class Scratch(NamedTuple):
    """Kernels that make no arrays compile sooner and run faster, so they are given these."""

    table: Floats
    sums: Floats
    by_code: Floats
    marks: Bools  # [taken or named, value or item]
    passed: Bytes  # one for each row
    eights: Bits  # the same memory
    rows: Bits
    questions: Bits  # a hash of what was asked, by its last bits
    answers: Floats  # the condition and then its score

    @classmethod
    def of(cls, numbers: Numbers, lists: Lists) -> "Scratch":
        codes, words = numbers.last.max(initial=0) + 1, -(-lists.values.shape[1] // 64)
        nodes = (lists.shapes[:, VALUES] + lists.shapes[:, ITEMS]).max(initial=0) + 1
        return cls(
            np.empty((codes + 3, len(numbers.last))),
            np.empty((nodes, 4)),
            np.empty(codes),
            np.empty((2, nodes), dtype=bool),
            passed := np.zeros(64 * words, dtype=np.uint8),
            passed.view(np.uint64),
            np.empty(words, dtype=np.uint64),
            np.empty(_REMEMBERED, dtype=np.uint64),
            np.empty((_REMEMBERED, 5)),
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
    """Improve each draft in place, until no step betters it, and write its score."""
    terms, rows, slots = goal.features, scratch.rows, drafts.bounds.shape[1]
    for place in range(_REMEMBERED):
        scratch.questions[place] = 0
    for draft in range(len(scores)):
        bounds, named, passes = drafts.bounds[draft], drafts.named[draft], drafts.passes[draft]
        score, idle, full = -np.inf, 0, False
        for step in range(-slots, 0 if depth == MARK else _MOST_SWEEPS * slots):
            slot = step % slots
            bound, bettered = bounds[slot], False
            before = (bound[FEATURE], bound[FORM], bound[LOW], bound[HIGH])
            if step >= 0:
                idle += 1
                if idle > slots:
                    break
                if before[FEATURE] == UNUSED and full:
                    continue
                free, kept, paid = float(room), 1.0, 0.0
                for word in range(len(rows)):
                    rows[word] = goal.open_rows[word]
                for other in range(slots):
                    feature = bounds[other, FEATURE]
                    if other != slot and feature != UNUSED:
                        free -= terms[feature, WIDTH]
                        if not (bounds[other, FORM] == NONE_OF and bounds[other, HIGH]):
                            kept = min(kept, terms[feature, KEPT])
                        paid += _price(terms[feature], bounds[other, FORM], bounds[other, LOW])
                        for word in range(len(rows)):
                            rows[word] &= passes[other, word]
                if before[FEATURE] == UNUSED and free < 1:
                    continue
                only = UNUSED if depth == SWAP else before[FEATURE]
                reached = _step(numbers, lists, goal, only, free, kept, scratch, bound, named[slot])
                full |= before[FEATURE] == UNUSED
                bettered, score = reached - paid > score + TIE, reached - paid
            moved = before != (bound[FEATURE], bound[FORM], bound[LOW], bound[HIGH])
            if bettered or moved:
                idle, full = 1, before[FEATURE] == bound[FEATURE] == UNUSED
            if step < 0 or moved or bound[FORM] > RANGE:
                _mark(numbers, lists, bound, named[slot], scratch, passes[slot])
        scores[draft] = score


@leaf
def _price(terms: Floats, form: int, count: int) -> float:
    return float(terms[PRICE] + terms[ITEM_PRICE] * (max(count - 1, 0) if form > RANGE else 0))


@leaf
def _step(
    numbers: Numbers,
    lists: Lists,
    goal: Goal,
    only: int,
    room: float,
    kept: float,
    scratch: Scratch,
    bound: Ints,
    named: Bools,
) -> float:
    """Write the best condition for `scratch.rows`, or none. Return its gain less its price."""
    rows, terms, count = scratch.rows, goal.features, len(numbers.last)
    # Drafts converge and then ask the same, so answers are kept. Of a list, only its feature is.
    question = mixed(np.uint64(1 + only + ((int(room) + 16 * int(64 * kept)) << 24)))
    for word in rows:
        question = mixed(question ^ word)
    place = question % np.uint64(_REMEMBERED)
    answer = scratch.answers[place]
    if scratch.questions[place] == question:
        if answer[FORM] <= RANGE:
            for at in range(4):
                bound[at] = int(answer[at])
            return float(answer[4])
        only = int(answer[FEATURE])
    best, best_slack, chosen = -np.inf, 1.0, (UNUSED, UNUSED, UNUSED, UNUSED)
    most, table = -np.inf, scratch.table
    if only == UNUSED:
        most = best = kept * best_cuts(numbers, goal, rows, len(scratch.by_code), table)
        for feature in range(count):
            own = terms[feature]
            table[0, feature] = min(kept, own[KEPT]) * table[0, feature] - own[PRICE]
            most = max(most, table[0, feature]) if own[WIDTH] <= room else most
    for feature in range(max(only, 0), len(terms) if only == UNUSED else only + 1):
        own = terms[feature]
        share, fits = min(kept, own[KEPT]), own[WIDTH] <= room
        if only == UNUSED and not (fits and (feature >= count or table[0, feature] > most - TIE)):
            continue
        if feature < count:
            codes, last = numbers.by_feature[feature], numbers.last[feature]
            total, gain, slack, low, high = best_range(codes, last, goal, rows, scratch.by_code)
            best, gain = max(best, kept * total), share * gain - own[PRICE]
            # Of equally good bounds, the one with more room to move is likelier the real one.
            if fits and (gain > best + TIE or (gain > best - TIE and slack > best_slack)):
                best, best_slack, chosen = gain, slack, (feature, RANGE, low, high)
            continue
        shape, sums, marks = lists.shapes[feature - count], scratch.sums, scratch.marks
        total = sum_by_value(lists.values[feature - count], shape[VALUES], goal, rows, sums)
        best = max(best, kept * total)
        for attempt in range(4 * fits):
            form, pure = (attempt, False) if attempt <= NONE_OF else (ANY_OF, True)
            if (form == NONE_OF and not shape[NEGATABLE]) or (pure and not shape[OVERLAPS]):
                continue
            gain, items = sums[0, GAIN], 0
            if form != RANGE:
                gain, items = best_items(lists, shape, own, form, pure, sums, marks[0], marks[1])
            # If what an exception names does not recur, the rule loses no more than it cut off.
            exception = form == NONE_OF and total >= own[KEPT] * gain
            gain = (kept if exception else share) * gain - _price(own, form, items)
            if gain > best + TIE and (items or form != ANY_OF):
                best, best_slack, chosen = gain, 1.0, (feature, form, items, int(exception))
                for item in range(shape[ITEMS]):
                    named[item] = marks[1, item] and form != RANGE
    scratch.questions[place], answer[4] = question, best
    for at in range(4):
        bound[at] = answer[at] = chosen[at]
    return best


@leaf
def _mark(
    numbers: Numbers, lists: Lists, bound: Ints, named: Bools, scratch: Scratch, passes: Bits
) -> None:
    """Set `passes` to the rows that the condition holds for."""
    feature, count, passed = bound[FEATURE], len(numbers.last), scratch.passed
    if feature == UNUSED:
        for word in range(len(passes)):
            passes[word] = ~np.uint64(0)
        return
    if feature < count:
        codes, low, high = numbers.by_feature[feature], np.uint8(bound[LOW]), np.uint8(bound[HIGH])
        for row in range(len(codes)):
            passed[row] = (codes[row] >= low) & (codes[row] <= high)
    else:
        shape, values = lists.shapes[feature - count], lists.values[feature - count]
        holds = scratch.marks[0]
        for value in range(shape[VALUES]):
            holds[value] = bound[FORM] == (NONE_OF if value else RANGE)
        for item in range(shape[ITEMS]):
            node = shape[FIRST_ITEM] + item
            for at in range(lists.starts[node], lists.starts[node + named[item]]):
                holds[lists.links[at]] = bound[FORM] == ANY_OF
        for row in range(len(values)):
            passed[row] = holds[values[row]]
    for word in range(len(passes)):
        bits = np.uint64(0)
        for at in range(8):  # the product gathers the lowest bit of eight bytes into one byte
            gathered = scratch.eights[8 * word + at] * np.uint64(0x0102040810204080)
            bits |= (gathered >> np.uint64(56)) << np.uint64(8 * at)
        passes[word] = bits
