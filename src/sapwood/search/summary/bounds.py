"""The best single bound for a set of rows, from one histogram of what each row is worth."""

import math
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.search.kernels.jit import ONE, inner, kernel, leaf, lowest_bit, mixed
from sapwood.search.summary.grid import UNNAMED, Grid

# A bound is four numbers: feature, form, and two that depend on the form.
FEATURE, FORM, LOW, HIGH = range(4)
RANGE = 0  # codes from LOW to HIGH; from 0 to 0 is "is missing"
LISTED = 1  # the categories marked in a mask; LOW counts them
UNLISTED = 2  # the same mask, but printed as the LOW categories that it leaves out
UNUSED = -1

VALUE_PRICE = 0.5  # in anomalies, for each further value in a list
_CHANCE_VALUES = 0.5  # how many values may be expected to enter a list by luck
_REMEMBERED = 1024


class Gains(NamedTuple):
    """What matching each row is worth to the next rule, and what a condition costs."""

    gains: Floats
    open_rows: Bits  # those that no other rule matches
    prices: Floats  # of a bound on each feature
    base_rate: float
    max_conditions: int


class Scratch(NamedTuple):
    gains: Floats  # by feature and code
    odd: Floats  # by code, for one feature at a time
    rows: Floats
    mask: Bools
    questions: Bits  # a hash of what was asked at these stakes, by its last bits
    answers: Floats  # the bound and then its gain


@inner
def new_scratch(grid: Grid, codes: int) -> Scratch:
    return Scratch(
        np.empty(grid.starts[-1]),
        np.empty(codes),
        np.empty(codes),
        np.empty(codes, dtype=np.bool_),
        np.zeros(_REMEMBERED, dtype=np.uint64),
        np.empty((_REMEMBERED, 5)),
    )


@leaf
def cost(stakes: Gains, bound: Ints) -> float:
    if bound[FEATURE] == UNUSED:
        return 0.0
    extra_values = 0 if bound[FORM] == RANGE else bound[LOW] - 1
    return float(stakes.prices[bound[FEATURE]] + VALUE_PRICE * extra_values)


@leaf
def best_bound(
    grid: Grid,
    stakes: Gains,
    rows: Bits,
    first: int,
    stop: int,
    room: int,
    scratch: Scratch,
    bound: Ints,
    mask: Bools,
) -> float:
    """Write the best bound on features first to stop, or none. Return its gain less its cost.

    Drafts converge and then ask the same, so answers are kept, but for lists and their masks.
    """
    question = mixed(np.uint64(first + (stop << 20) + (room << 40)))
    for word in rows:
        question = mixed(question ^ word)
    place = question % np.uint64(_REMEMBERED)
    answer = scratch.answers[place]
    if scratch.questions[place] == question:
        for at in range(4):
            bound[at] = int(answer[at])
        return float(answer[4])
    gain = _search(grid, stakes, rows, first, stop, room, scratch, bound, mask)
    if bound[FEATURE] == UNUSED or bound[FORM] == RANGE:
        scratch.questions[place], answer[4] = question, gain
        for at in range(4):
            answer[at] = bound[at]
    return gain


@leaf
def _search(
    grid: Grid,
    stakes: Gains,
    rows: Bits,
    first: int,
    stop: int,
    room: int,
    scratch: Scratch,
    bound: Ints,
    mask: Bools,
) -> float:
    best = _histogram(grid, stakes, rows, first, stop, scratch.gains)
    best_slack = 1.0
    bound[FEATURE] = UNUSED
    for feature in range(first, stop):
        if grid.widths[feature] > room:
            continue
        gains = scratch.gains[grid.starts[feature] : grid.starts[feature + 1]]
        price = stakes.prices[feature]
        gain, slack, low, high = _best_range(gains, grid.categories[feature] == 0)
        # Of equally good bounds, the one with more room to move is likelier to be the real one.
        if gain - price > best + 1e-9 or (gain - price > best - 1e-9 and slack > best_slack):
            best, best_slack = gain - price, slack
            bound[FEATURE], bound[FORM], bound[LOW], bound[HIGH] = feature, RANGE, low, high
        if grid.categories[feature]:
            rate = _count_by_code(grid, rows, feature, len(gains), scratch)
            for form in range(LISTED, UNLISTED + 1):
                chance = stakes.base_rate if form == LISTED else rate
                gain, count = _best_list(gains, form, chance, grid.categories[feature], scratch)
                gain -= price + VALUE_PRICE * (count - 1)
                if count and gain > best + 1e-9:
                    best, best_slack = gain, 1.0
                    bound[FEATURE], bound[FORM], bound[LOW], bound[HIGH] = feature, form, count, 0
                    for code in range(len(gains)):
                        mask[code] = scratch.mask[code]
    return best


@leaf
def _histogram(
    grid: Grid, stakes: Gains, rows: Bits, first: int, stop: int, gains: Floats
) -> float:
    for slot in range(grid.starts[first], grid.starts[stop]):
        gains[slot] = 0.0
    total, starts = 0.0, grid.starts[first:stop]
    for word in range(len(rows)):
        left = rows[word]
        while left:
            row = word * 64 + lowest_bit(left)
            left &= left - ONE
            gain = stakes.gains[row]
            total += gain
            if len(starts) == 1:
                gains[np.uint64(starts[0]) + grid.by_feature[first, row]] += gain
                continue
            for at in range(len(starts)):  # unsigned, to spare the check for a negative index
                gains[np.uint64(starts[at]) + grid.by_row[row, np.uint64(first + at)]] += gain
    return total


@leaf
def _best_range(gains: Floats, ordered: bool) -> tuple[float, float, int, int]:
    """The gain of the best range of codes, the share of codes it could move by, and its ends."""
    last, present = len(gains) - 1, 0.0
    for code in range(1, last + 1):
        present += gains[code]
    best, low, high = (present, 1, last) if present >= gains[0] else (gains[0], 0, 0)
    below, cut = 0.0, 0
    for code in range(1, last if ordered else 0):
        below += gains[code]
        if below > best + 1e-9:
            best, low, high, cut = below, 1, code, code
        if present - below > best + 1e-9:
            best, low, high, cut = present - below, code + 1, last, code
    empty = 0
    while cut and cut + empty < last and gains[cut + empty + 1] == 0:
        empty += 1
    return best, empty / max(last, 1), low, high


@leaf
def _count_by_code(grid: Grid, rows: Bits, feature: int, codes: int, scratch: Scratch) -> float:
    """Count anomalies and rows for each category, and return the share of anomalies."""
    for code in range(codes):
        scratch.odd[code], scratch.rows[code] = 0.0, 0.0
    odd, everyone = 0.0, 0.0
    for word in range(len(rows)):
        left = rows[word]
        while left:
            row = word * 64 + lowest_bit(left)
            left &= left - ONE
            code, weight = grid.by_feature[feature, row], grid.weights[row]
            scratch.odd[code] += weight * grid.odd[row]
            scratch.rows[code] += weight
            odd, everyone = odd + weight * grid.odd[row], everyone + weight
    return odd / max(everyone, 1.0)


@leaf
def _best_list(
    gains: Floats, form: int, rate: float, categories: int, scratch: Scratch
) -> tuple[float, int]:
    """Name each category that pays for its place and is unlikely to do so by luck."""
    total, count, listing = 0.0, 0, form == LISTED
    scratch.mask[0] = False
    for code in range(1, len(gains)):
        odd, rows = scratch.odd[code], scratch.rows[code]
        named = code != UNNAMED and (gains[code] if listing else -gains[code]) > VALUE_PRICE
        if named:
            hits, share = (odd, rate) if listing else (rows - odd, 1 - rate)
            named = binomial_tail(hits, rows, share) * categories < _CHANCE_VALUES
        scratch.mask[code] = named == listing
        count += named
        total += gains[code] * scratch.mask[code]
    return total, count


@kernel
def binomial_tail(hits: float, trials: float, rate: float) -> float:
    """A close upper bound on the chance of so many hits or more."""
    if hits <= trials * rate or rate >= 1:
        return 1.0
    misses = max(trials - hits, 0.0)
    ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(misses + 1)
    exactly = math.exp(ways + hits * math.log(max(rate, 1e-300)) + misses * math.log(1 - rate))
    return exactly / (1 - misses * rate / ((hits + 1) * (1 - rate)))
