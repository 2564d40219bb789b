"""How far a row stands from the normal rows, in units of each feature's spread."""

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.search.kernels.index import ALL, Index, list_rows, rows_in
from sapwood.search.kernels.jit import inner, kernel, leaf
from sapwood.search.reasons.reference import Reference
from sapwood.search.reasons.sides import NOBODY, first_at_least, set_side

_FAR = 1e6  # for infinity, and for any step away from a constant
_GAP_TO_VALUE = 3.0  # a normal row without the value is no near neighbour


@leaf
def _spread(reference: Reference, feature: int, value: float, left_out: int) -> float:
    """A normal row must not widen the spread that it is measured by, since a new row cannot."""
    spread, count = reference.spread[feature], reference.present[feature]
    if left_out == NOBODY or count < 2 or spread == 0 or not np.isfinite(value):
        return float(spread)
    score = (value - reference.mean[feature]) / spread
    return float(spread * np.sqrt(max(count * (1 - score**2 / (count - 1)) / (count - 1), 0.0)))


@leaf
def _log_step(reference: Reference, feature: int, one: float, other: float) -> float:
    """A heavy tail sets the spread, and by that spread 100 bytes would lie next to 2,000."""
    shift = reference.log_shift[feature]
    if np.isnan(shift) or one < 0:
        return 0.0
    return float(abs(np.log((one + shift) / (other + shift))) / reference.log_spread[feature])


@leaf
def margin(reference: Reference, feature: int, value: float, left_out: int) -> float:
    """The distance from a value that is beyond all normal ones to the nearest of them."""
    if np.isnan(value):
        return float(reference.new_gap[feature])
    ordered, present = reference.ordered[feature], reference.present[feature]
    if reference.categorical[feature] or present <= (left_out != NOBODY):
        return float(reference.new_category[feature])
    at = first_at_least(ordered, present, value)
    nearest = ordered[at - 1] if at else ordered[int(left_out != NOBODY)]
    step = abs(value - nearest) / _spread(reference, feature, value, left_out)
    return float(min(max(step, _log_step(reference, feature, value, nearest)), _FAR))


@inner
def distance_to_normal(reference: Reference, row: Floats, left_out: int, box: Floats) -> float:
    """The distance to the nearest row of the sample, in the box's features."""
    squares = np.zeros(reference.ordered.shape[1])
    for side in range(len(box)):
        feature = int(box[side, 0])
        value, values = row[feature], reference.rows.values[feature]
        scale = 1 / _spread(reference, feature, value, left_out)
        for other in range(len(squares)):
            if np.isnan(value):
                step = 0.0 if np.isnan(values[other]) else reference.new_gap[feature]
            elif values[other] == value:
                step = 0.0
            elif reference.categorical[feature]:
                step = reference.new_category[feature]
            elif np.isnan(values[other]):
                step = _GAP_TO_VALUE
            else:
                step = abs(values[other] - value) * scale
                step = min(max(step, _log_step(reference, feature, value, values[other])), _FAR)
            squares[other] += step * step
    nearest = np.inf
    for other in range(len(squares)):
        nearest = nearest if other == left_out else min(nearest, squares[other])
    return float(np.sqrt(nearest))


@leaf
def find_twin(reference: Reference, row: Floats, candidates: Ints) -> int:
    for other in candidates:
        for feature in range(len(row)):
            value = reference.rows.values[feature, other]
            if value != row[feature] and not (np.isnan(value) and np.isnan(row[feature])):
                break
        else:
            return int(other)
    return -1


@kernel
def nearest_cut_off(index: Index, box: Floats, side: int, above: bool) -> float:
    """The value nearest to one end of a side, among the rows that only that end keeps out.

    The nearest among the first rows leaves a narrow stretch to look through in all of them.
    """
    feature, trial = int(box[side, 0]), box.copy()
    edge, bins = box[side, 1 if above else 2], index.bins[feature]
    at, nearest = min(first_at_least(index.highs[feature], bins, edge), bins - 1), np.nan
    # The stretch is checked first, since it rules out the most.
    set_side(trial, side, int(box[0, 0]), box[0, 1], box[0, 2])
    for words in (len(index.everyone) // 32, len(index.everyone)):
        found, reach = np.empty(words, dtype=np.uint64), 0
        while True:  # look through ever more bins, since the nearest row is seldom far
            far = max(at - reach, 0) if above else min(at + reach, bins - 1)
            end = index.lows[feature, far] if above else index.highs[feature, far]
            end = end if np.isnan(nearest) else nearest
            start = np.nextafter(edge, -np.inf if above else np.inf)
            set_side(trial, 0, feature, end if above else start, start if above else end)
            for row in list_rows(found, rows_in(index, trial, found, ALL)):
                value = index.values[feature, row]
                if value != edge and not (nearest >= value if above else nearest <= value):
                    nearest = value
            if not np.isnan(nearest) or far == (0 if above else bins - 1):
                break
            reach = 2 * reach + 1
    return nearest
