"""The best single condition for a set of rows, from histograms of what each row gains."""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Bytes, Floats
from sapwood.kernels.jit import ONE, leaf, lowest_bit
from sapwood.search.layout import ANY_OF, EPSILON, Goal, Lists, Numbers, Record, Records
from sapwood.stats.evidence import log_likelihood_ratio

_log_likelihood_ratio = leaf(log_likelihood_ratio)


class Cuts(NamedTuple):
    """Room for `best_cuts`. Features come last, so that one step of a scan takes several."""

    by_code: Floats  # [code, feature]
    best: Floats
    below: Floats  # the gain of the codes scanned so far
    least: Floats  # the least and the most that it has been
    most: Floats

    @classmethod
    def of(cls, numbers: Numbers) -> "Cuts":
        features = len(numbers.last)
        by_code = np.empty((numbers.last.max(initial=0) + 1, features))
        return cls(by_code, *(np.empty(features) for _ in range(4)))


@leaf
def gain_of(weight: float, false_alarm: float) -> float:
    return max(weight, 0.0) + false_alarm * min(weight, 0.0)


@leaf
def best_cuts(numbers: Numbers, goal: Goal, rows: Bits, cuts: Cuts) -> float:
    """Write the most that one range of each feature can gain. Return the gain of all the rows."""
    by_code, best, below, least, most = cuts
    by_row, features, everyone = numbers.by_row, len(numbers.last), 0.0
    for code in range(len(by_code)):
        for feature in range(features):
            by_code[code, feature] = 0.0
    for word in range(len(rows)):
        left = rows[word]
        while left:
            row = word * 64 + lowest_bit(left)
            left &= left - ONE
            gain = gain_of(goal.weights[row], goal.false_alarm)
            everyone += gain
            for feature in range(features):
                by_code[by_row[row, feature], feature] += gain
    for feature in range(features):
        below[feature] = least[feature] = most[feature] = 0.0
    for code in range(1, len(by_code)):
        gains = by_code[code]
        for feature in range(features):
            total = below[feature] + gains[feature]
            below[feature] = total
            least[feature] = min(least[feature], total)
            most[feature] = max(most[feature], total)
    for feature in range(features):
        best[feature] = max(by_code[0, feature], most[feature], below[feature] - least[feature])
    return everyone


@leaf
def best_range(
    codes: Bytes, last: int, pricing: Record, goal: Goal, rows: Bits, by_code: Floats
) -> tuple[float, float, float, int, int]:
    """The gain of all the rows and of the best range; its slack; its lowest and highest code.

    The slack is the share of the codes over which its bound could move and gain the same.
    """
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
    best, below, cut = best if pricing.tests_presence else -np.inf, 0.0, 0
    for code in range(1, last):
        below += by_code[code]
        if below > best + EPSILON and pricing.has_upper_bounds:
            best, low, high, cut = below, 1, code, code
        if present - below > best + EPSILON:
            best, low, high, cut = present - below, code + 1, last, code
    empty = 0
    while cut and cut + empty < last and by_code[cut + empty + 1] == 0:
        empty += 1
    return present + by_code[0], best, empty / max(last, 1), low, high


@leaf
def gain_of_all(goal: Goal, rows: Bits) -> float:
    everyone = 0.0
    for word in range(len(rows)):
        left = rows[word]
        while left:
            everyone += gain_of(goal.weights[word * 64 + lowest_bit(left)], goal.false_alarm)
            left &= left - ONE
    return everyone


@leaf
def sum_by_value(
    lists: Lists, at: int, goal: Goal, rows: Bits, everyone: float, by_value: Records
) -> float:
    """Write the `ItemSums` of each of a list's values. Return the most that a condition can gain.

    Most columns of a wide log are missing in most rows. Those rows are not visited, and gain what
    is left of `everyone`.
    """
    values, filled, count = lists.values[at], lists.filled[at], lists.shapes[at].values
    for value in range(count):
        _clear(by_value[value])
    for word in range(len(rows)):
        left = rows[word] & filled[word]
        while left:
            row = word * 64 + lowest_bit(left)
            left &= left - ONE
            gain = gain_of(goal.weights[row], goal.false_alarm)
            sums, counts = by_value[values[row]], goal.counts[row]
            sums.gain += gain
            sums.anomalies += counts.anomalies
            sums.units += counts.units
            sums.normal += counts.normal
    missing, most = everyone, 0.0
    for value in range(1, count):
        missing -= by_value[value].gain
        most += max(by_value[value].gain, 0.0)
    by_value[0].gain = missing
    return max(most, missing)


class ItemScratch(NamedTuple):
    """Room for `best_items`."""

    by_value: Records  # of `ItemSums`
    by_item: Records  # with one more, for all the rows that have a value
    taken: Bools  # the values that hold a named item
    named: Bools


@leaf
def best_items(
    lists: Lists, shape: Record, pricing: Record, form: int, impurity: float, scratch: ItemScratch
) -> tuple[float, int]:
    """Name items one by one, while one pays its price and its length. Return the gain and count.

    `scratch.by_value` holds the rows' sums. No item is named that has more normal rows for each
    anomaly than `impurity`, if that is finite.
    """
    by_value, by_item, taken, named = scratch
    sign = 1.0 if form == ANY_OF else -1.0
    for item in range(shape.items + 1):
        named[item] = False
        _clear(by_item[item])
    present = by_item[shape.items]
    for value in range(1, shape.values):
        taken[value] = False
        _add(present, by_value[value], 1.0)
        _add_to_items(lists, shape.first_value + value, by_value[value], 1.0, by_item)
    odd = _independent(present.anomalies, present.units, pricing.dependence)
    rate = pricing.rate if form == ANY_OF else odd / (odd + present.normal)
    gain, count, item = 0.0 if form == ANY_OF else present.gain, 0, 0
    while True:
        best, most = -1, pricing.item_price
        # Items that share no row do not change one another's gain, so one pass finds them all.
        for rival in range(0 if shape.overlaps else item, shape.items):
            sums = by_item[rival]
            if sign * sums.gain <= most + EPSILON:
                continue
            if impurity < np.inf and sums.normal > impurity * sums.anomalies:
                continue
            odd = _independent(sums.anomalies, sums.units, pricing.dependence)
            if sign * _log_likelihood_ratio(odd, odd + sums.normal, rate) > pricing.item_length:
                best, most = rival, sign * sums.gain
                if not shape.overlaps:
                    break
        if best < 0:
            return gain, count
        item, gain, count, named[best] = best, gain + most, count + 1, True
        node = shape.first_item + item
        for value in lists.links[lists.starts[node] : lists.starts[node + 1]]:
            if not taken[value]:
                taken[value] = True
                _add_to_items(lists, shape.first_value + value, by_value[value], -1.0, by_item)


@leaf
def _add_to_items(lists: Lists, node: int, sums: Record, sign: float, by_item: Records) -> None:
    if sums.gain or sums.anomalies:
        for at in range(lists.starts[node], lists.starts[node + 1]):
            _add(by_item[lists.links[at]], sums, sign)


@leaf
def _add(sums: Record, more: Record, sign: float) -> None:
    sums.gain += sign * more.gain
    sums.anomalies += sign * more.anomalies
    sums.units += sign * more.units
    sums.normal += sign * more.normal


@leaf
def _clear(sums: Record) -> None:
    sums.gain = sums.anomalies = sums.units = sums.normal = 0.0


def independent(rows: float, units: float, dependence: float) -> float:
    """How many independent rows these are worth, by Kish's design effect."""
    return rows / (1 + (rows / units - 1) * dependence) if units > EPSILON else 0.0


_independent = leaf(independent)
