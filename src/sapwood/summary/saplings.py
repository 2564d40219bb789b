"""Saplings on the grid: the first drafts of a rule, each grown to set one anomaly apart."""

import numpy as np

from sapwood.base.arrays import Bits, Floats, Ints
from sapwood.kernels.jit import kernel, leaf, random_below, random_states, to_bools
from sapwood.summary.bounds import (
    ANY_OF,
    FIRST_VALUE,
    RANGE,
    UNUSED,
    WIDTH,
    Goal,
    Lists,
    Numbers,
)
from sapwood.summary.drafts import Drafts
from sapwood.summary.grid import Grid

LARGEST_GROW_SET = 256


def new_saplings(
    grid: Grid, goal: Goal, count: int, room: int, random: np.random.Generator
) -> Drafts:
    """Each for a random one of the open anomalies, against open normal rows."""
    is_open = to_bools(goal.open_rows, len(grid.odd))
    odd, normal = (np.flatnonzero(is_open & side) for side in (grid.odd, ~grid.odd))
    drafts, state = Drafts.blank(count, room, grid.arrays[1]), random_states(random, 1)[0]
    anomalies = odd[random.integers(len(odd), size=count)]
    grow_sets = normal[random.integers(len(normal), size=(count, LARGEST_GROW_SET))]
    grow_saplings(*grid.arrays, goal.features, anomalies, grow_sets, state, drafts)
    return drafts


@kernel
def grow_saplings(
    numbers: Numbers,
    lists: Lists,
    terms: Floats,
    anomalies: Ints,
    grow_sets: Ints,
    state: Bits,
    drafts: Drafts,
) -> None:
    """Each split keeps the anomaly and the fewest of the first 16 to 256 rows of its grow set."""
    count, slots = len(numbers.last), drafts.bounds.shape[1]
    for draft in range(len(anomalies)):
        anomaly, rows = anomalies[draft], grow_sets[draft]
        left, room = LARGEST_GROW_SET >> random_below(state, 5), float(slots)
        for slot in range(slots):
            fewest, ties, chosen = left - 1, 0, (UNUSED, 0, 0)
            for feature in range(len(terms)):
                for side in range(2 if terms[feature, WIDTH] <= room else 0):
                    if feature < count:
                        code = int(numbers.by_feature[feature, anomaly])
                        low = min(code, 1) if side else code
                        high = code if side or not code else numbers.last[feature]
                    else:
                        # A rare item cuts off every row, and so would always win if always tried.
                        if random_below(state, 4):
                            continue
                        low = high = _random_item(lists, feature - count, anomaly, state)
                    kept = _keep(numbers, lists, feature, low, high, rows[:left], False)
                    if kept <= fewest:
                        fewest, ties = kept, ties + 1 if kept == fewest else 1
                        if random_below(state, ties) == 0:
                            chosen = (feature, low, high)
            feature, low, high = chosen
            if feature == UNUSED:
                break
            left = _keep(numbers, lists, feature, low, high, rows[:left], True)
            room -= terms[feature, WIDTH]
            found = (feature, RANGE, max(low, 0), max(high, 0))
            if feature >= count and low >= 0:
                found, drafts.named[draft, slot, low] = (feature, ANY_OF, 1, 0), True
            for at in range(4):
                drafts.bounds[draft, slot, at] = found[at]


@leaf
def _random_item(lists: Lists, feature: int, row: int, state: Bits) -> int:
    """One of the row's items. Failing that, -1 for a missing value, and -2 for any other."""
    value = lists.values[feature, row]
    node = lists.shapes[feature, FIRST_VALUE] + value
    first, stop = lists.starts[node], lists.starts[node + 1]
    if first == stop:
        return -2 if value else -1
    return int(lists.links[first + random_below(state, stop - first)])


@leaf
def _keep(
    numbers: Numbers, lists: Lists, feature: int, low: int, high: int, rows: Ints, move: bool
) -> int:
    """Count the rows in the range of codes, or with the item, and perhaps move them first."""
    count, kept = len(numbers.last), 0
    for row in rows:
        if feature < count:
            code = numbers.by_feature[feature, row]
            passes = (low <= code) & (code <= high)
        else:
            value = lists.values[feature - count, row]
            node = lists.shapes[feature - count, FIRST_VALUE] + value
            passes = low == -2 or (low == -1 and value == 0)
            for at in range(lists.starts[node], lists.starts[node + 1]):
                passes |= lists.links[at] == low
        if move:
            rows[kept] = row
        kept += passes
    return kept
