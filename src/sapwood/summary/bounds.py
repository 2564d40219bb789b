"""The best single condition for a set of rows, from histograms of what each row gains."""

import math
from typing import NamedTuple

from sapwood.base.arrays import Bits, Bools, Bytes, Floats, Ints
from sapwood.kernels.jit import ONE, leaf, lowest_bit

# A condition on the grid is four numbers: its feature, its form, and two that depend on the form.
FEATURE, FORM, LOW, HIGH = range(4)
UNUSED = -1
RANGE = 0  # the codes from LOW to HIGH; from 0 to 0 is "is missing"
ANY_OF = 1  # rows with any of the named items, which LOW counts
NONE_OF = 2  # HIGH is 1 if it only makes a small exception

# The columns of a list's sums: the gain, and then the first three of `Grid.counts`.
GAIN, ANOMALIES, UNITS, NORMAL = range(4)
# The columns of `Goal.features`. The last four are for lists.
WIDTH, PRICE, KEPT, ITEM_PRICE, ITEM_LENGTH, DEPENDENCE, RATE = range(7)
# The columns of `Lists.shapes`.
FIRST_VALUE, VALUES, FIRST_ITEM, ITEMS, OVERLAPS, NEGATABLE = range(6)
TIE = 1e-9


class Numbers(NamedTuple):
    by_feature: Bytes  # codes; 0 is a missing value
    by_row: Bytes
    last: Ints  # each feature's greatest code


class Lists(NamedTuple):
    """Features whose values hold items: a category holds itself, and a text its words."""

    values: Ints  # [feature, row]; 0 is a missing value
    shapes: Ints
    # Node FIRST_VALUE + v links to the items of value v, and FIRST_ITEM + i to the values with i.
    starts: Ints
    links: Ints


class Goal(NamedTuple):
    """What matching each row gains the next rule, and what a condition on each feature costs."""

    weights: Floats  # negative for a normal row
    false_alarm: float  # its cost, in anomalies
    counts: Floats
    features: Floats  # the numbers, and then the lists
    open_rows: Bits  # those that no other rule matches


@leaf
def gain_of(weight: float, false_alarm: float) -> float:
    return max(weight, 0.0) + false_alarm * min(weight, 0.0)


@leaf
def best_cuts(numbers: Numbers, goal: Goal, rows: Bits, codes: int, table: Floats) -> float:
    """Leave in `table[0]` the most that one range of each feature can gain. Return all rows' gain.

    The table is by code and then feature, so that the scan takes several features in one step.
    """
    by_row, count, everyone = numbers.by_row, len(numbers.last), 0.0
    for code in range(codes + 3):
        for feature in range(count):
            table[code, feature] = 0.0
    for word in range(len(rows)):
        left = rows[word]
        while left:
            row = word * 64 + lowest_bit(left)
            left &= left - ONE
            gain = gain_of(goal.weights[row], goal.false_alarm)
            everyone += gain
            for feature in range(count):
                table[by_row[row, feature], feature] += gain
    best, below, least, most = table[0], table[codes], table[codes + 1], table[codes + 2]
    for code in range(1, codes):
        own = table[code]
        for feature in range(count):
            total = below[feature] + own[feature]
            below[feature] = total
            least[feature] = min(least[feature], total)
            most[feature] = max(most[feature], total)
    for feature in range(count):
        best[feature] = max(best[feature], most[feature], below[feature] - least[feature])
    return everyone


@leaf
def best_range(
    codes: Bytes, last: int, goal: Goal, rows: Bits, by_code: Floats
) -> tuple[float, float, float, int, int]:
    """The gain of all rows and of the best range, the share of codes it could move, its ends."""
    for code in range(last + 1):
        by_code[code] = 0.0
    for word in range(len(rows)):
        left = rows[word]
        while left:
            row = word * 64 + lowest_bit(left)
            left &= left - ONE
            by_code[codes[row]] += gain_of(goal.weights[row], goal.false_alarm)
    present = 0.0
    for code in range(1, last + 1):
        present += by_code[code]
    best, low, high = (present, 1, last) if present >= by_code[0] else (by_code[0], 0, 0)
    below, cut = 0.0, 0
    for code in range(1, last):
        below += by_code[code]
        if below > best + TIE:
            best, low, high, cut = below, 1, code, code
        if present - below > best + TIE:
            best, low, high, cut = present - below, code + 1, last, code
    empty = 0
    while cut and cut + empty < last and by_code[cut + empty + 1] == 0:
        empty += 1
    return present + by_code[0], best, empty / max(last, 1), low, high


@leaf
def sum_by_value(values: Ints, count: int, goal: Goal, rows: Bits, sums: Floats) -> float:
    everyone = 0.0
    for value in range(count):
        for column in range(4):
            sums[value, column] = 0.0
    for word in range(len(rows)):
        left = rows[word]
        while left:
            row = word * 64 + lowest_bit(left)
            left &= left - ONE
            gain, own = gain_of(goal.weights[row], goal.false_alarm), sums[values[row]]
            own[GAIN], everyone = own[GAIN] + gain, everyone + gain
            for column in range(3):
                own[column + 1] += goal.counts[row, column]
    return everyone


@leaf
def best_items(
    lists: Lists,
    shape: Ints,
    terms: Floats,
    form: int,
    pure: bool,
    sums: Floats,
    taken: Bools,
    named: Bools,
) -> tuple[float, int]:
    """Name items one by one, while one pays its price and its length. Return the gain and count.

    `sums` holds the sums by value, and those by item go after them. A broad item can shut out
    several that are `pure`, and so better together.
    """
    starts, links, values, items = lists.starts, lists.links, shape[VALUES], shape[ITEMS]
    by_item, sign = sums[values:], 1.0 if form == ANY_OF else -1.0
    for item in range(items + 1):
        named[item] = False
        for column in range(4):
            by_item[item, column] = 0.0
    present = by_item[items]
    for value in range(1, values):
        taken[value] = False
        for column in range(4):
            present[column] += sums[value, column]
        _spread(starts, links, shape[FIRST_VALUE] + value, sums[value], 1.0, by_item)
    odd = independent(present[ANOMALIES], present[UNITS], terms[DEPENDENCE])
    rate = terms[RATE] if form == ANY_OF else odd / (odd + present[NORMAL])
    gain, count, item = 0.0 if form == ANY_OF else present[GAIN], 0, 0
    while True:
        best, most = -1, terms[ITEM_PRICE]
        # Items that share no row do not change one another's gain, so one pass finds them all.
        for rival in range(0 if shape[OVERLAPS] else item, items):
            own = by_item[rival]
            if sign * own[GAIN] > most + TIE:
                if pure and own[NORMAL] > 0.03 * own[ANOMALIES]:
                    continue
                odd = independent(own[ANOMALIES], own[UNITS], terms[DEPENDENCE])
                if sign * surprise(odd, own[NORMAL], rate) > terms[ITEM_LENGTH]:
                    best, most = rival, sign * own[GAIN]
                    if not shape[OVERLAPS]:
                        break
        if best < 0:
            return gain, count
        item, gain, count, named[best] = best, gain + most, count + 1, True
        node = shape[FIRST_ITEM] + item
        for value in links[starts[node] : starts[node + 1]]:
            if not taken[value]:
                taken[value] = True
                _spread(starts, links, shape[FIRST_VALUE] + value, sums[value], -1.0, by_item)


@leaf
def _spread(starts: Ints, links: Ints, node: int, own: Floats, sign: float, sums: Floats) -> None:
    if own[GAIN] or own[ANOMALIES]:
        for at in range(starts[node], starts[node + 1]):
            for column in range(4):
                sums[links[at], column] += sign * own[column]


@leaf
def independent(rows: float, units: float, dependence: float) -> float:
    """How many independent rows these are worth, by Kish's design effect."""
    return rows / (1 + (rows / units - 1) * dependence) if units > TIE else 0.0


@leaf
def surprise(odd: float, normal: float, rate: float) -> float:
    """The log-likelihood ratio of these rows' own rate against this one; negative below it."""
    rows, ratio = odd + normal, 0.0
    if odd > TIE:
        ratio += odd * math.log(odd / (rows * rate))
    if normal > TIE:
        ratio += normal * math.log(normal / (rows * (1 - rate)))
    return ratio if odd > rows * rate else -ratio
