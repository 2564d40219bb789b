"""Saplings on the grid: the first drafts of a rule, each grown to set one anomaly apart."""

import numpy as np

from sapwood.base.arrays import Bits, Ints
from sapwood.kernels.jit import kernel, leaf, random_below, random_states, to_bools
from sapwood.search.drafts import Drafts
from sapwood.search.grid import Grid
from sapwood.search.layout import ANY_OF, UNUSED, Goal, Lists, Numbers, Records

LARGEST_GROW_SET = 256
_MISSING, _NO_ITEM = -1, -2  # in place of one of a row's items


def new_saplings(
    grid: Grid, goal: Goal, count: int, room: int, random: np.random.Generator
) -> Drafts:
    """Each for a random one of the open anomalies, against open normal rows."""
    is_open = to_bools(goal.open_rows, len(grid.odd))
    odd, normal = (np.flatnonzero(is_open & side) for side in (grid.odd, ~grid.odd))
    drafts, state = Drafts.blank(count, room, grid.arrays[1]), random_states(random, 1)[0]
    anomalies = odd[random.integers(len(odd), size=count)]
    grow_sets = normal[random.integers(len(normal), size=(count, LARGEST_GROW_SET))]
    grow_saplings(*grid.arrays, goal.pricing, anomalies, grow_sets, state, drafts)
    return drafts


@kernel
def grow_saplings(
    numbers: Numbers,
    lists: Lists,
    pricing: Records,
    anomalies: Ints,
    grow_sets: Ints,
    state: Bits,
    drafts: Drafts,
) -> None:
    """Each split keeps the anomaly and the fewest of the first 16 to 256 rows of its grow set."""
    first_list, slots = len(numbers.last), drafts.conditions.shape[1]
    for draft in range(len(anomalies)):
        anomaly, rows = anomalies[draft], grow_sets[draft]
        left, room = LARGEST_GROW_SET >> random_below(state, 5), float(slots)
        for slot in range(slots):
            fewest, ties, chosen = left - 1, 0, (UNUSED, 0, 0)
            for feature in range(len(pricing)):
                for side in range(2 if pricing[feature].width <= room else 0):
                    if feature < first_list:
                        code = int(numbers.by_feature[feature, anomaly])
                        low = min(code, 1) if side else code
                        high = code if side or not code else numbers.last[feature]
                    else:
                        # A rare item cuts off every row, and so would always win if always tried.
                        if random_below(state, 4):
                            continue
                        low = high = _random_item(lists, feature - first_list, anomaly, state)
                    kept = _keep(numbers, lists, feature, low, high, rows[:left], False)
                    if kept <= fewest:
                        fewest, ties = kept, ties + 1 if kept == fewest else 1
                        if random_below(state, ties) == 0:
                            chosen = (feature, low, high)
            feature, low, high = chosen
            if feature == UNUSED:
                break
            left = _keep(numbers, lists, feature, low, high, rows[:left], True)
            room -= pricing[feature].width
            condition = drafts.conditions[draft, slot]
            condition.feature = feature
            if feature < first_list:
                condition.low, condition.high = low, high
            elif low >= 0:
                condition.form, condition.items, drafts.named[draft, slot, low] = ANY_OF, 1, True


@leaf
def _random_item(lists: Lists, feature: int, row: int, state: Bits) -> int:
    """One of the row's items. Failing that, whether it has a value."""
    value = lists.values[feature, row]
    node = lists.shapes[feature].first_value + value
    first, stop = lists.starts[node], lists.starts[node + 1]
    if first == stop:
        return _NO_ITEM if value else _MISSING
    return int(lists.links[first + random_below(state, stop - first)])


@leaf
def _keep(
    numbers: Numbers, lists: Lists, feature: int, low: int, high: int, rows: Ints, move: bool
) -> int:
    """Count the rows in the range of codes, or with the item, and perhaps move them first."""
    first_list, kept = len(numbers.last), 0
    for row in rows:
        if feature < first_list:
            code = numbers.by_feature[feature, row]
            passes = (low <= code) & (code <= high)
        else:
            value = lists.values[feature - first_list, row]
            node = lists.shapes[feature - first_list].first_value + value
            passes = low == _NO_ITEM or (low == _MISSING and value == 0)
            for at in range(lists.starts[node], lists.starts[node + 1]):
                passes |= lists.links[at] == low
        if move:
            rows[kept] = row
        kept += passes
    return kept
