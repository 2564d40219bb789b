"""How far a row stands from the normal rows: in one value, in two that disagree, or in a few."""

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.kernels.jit import kernel
from sapwood.reasons.reference import FAR, PlacedRows, Ranks, Reference
from sapwood.reasons.tuning import TUNING

_SLIGHT = 1e-9  # an infinite value is still beyond a finite one that counts as equally far
_LEAST_VARIANCE = 1e-3  # since some columns are copies of others


def margins(reference: Reference, rows: PlacedRows) -> Floats:
    """[row, feature]: the width of the gap in which a value stands alone, or else 0.

    It does if it is beyond them all, or in a stretch far wider than the gaps around it.
    """
    values, first, last, near = rows.values, rows.first, rows.last, TUNING.near_rows
    below, above = reference.at_ranks(first - 1), reference.at_ranks(last)
    lowest, highest = first == 0, last >= reference.present
    with np.errstate(all="ignore"):
        usual = np.maximum(
            below - reference.at_ranks(first - near),
            reference.at_ranks(last + near - 1) - above,
        ) / (near - 1)
        nearest = np.where(lowest | (~highest & (above - values < values - below)), above, below)
        gap = np.abs(values - nearest)
        step = np.where(lowest | highest, gap, above - below) / reference.spread
        stretch = (above - below > TUNING.wide_stretch * usual) & (gap > 2 * usual)
    stretch &= (first >= near) & (last + near <= reference.present)
    stretch &= (step > TUNING.narrowest_stretch) | (reference.whole & (usual == 0))
    logs = np.abs(reference.logarithms(values) - reference.logarithms(nearest))
    step = np.fmax(step * reference.widening(rows), logs).clip(_SLIGHT, FAR)
    margin = np.where(lowest | highest | stretch, step, 0)
    margin = np.where(reference.categorical | (lowest & highest), reference.new_category, margin)
    margin = np.where(np.isnan(values), reference.new_gap, margin)
    return np.where(rows.alone, margin, 0)


class Disagreements:
    """Between numbers that rise or fall together in the normal rows. They are compared by rank."""

    def __init__(self, reference: Reference, pairs: Ints) -> None:
        self._reference, (self._one, self._other) = reference, pairs.T
        ranks = self._centred(reference.place(reference.values.T[: TUNING.donors]))
        self._spread = np.sqrt((ranks**2).mean(axis=0)) + _SLIGHT
        scores = ranks / self._spread
        self._correlation = (scores[:, self._one] * scores[:, self._other]).mean(axis=0)

    def widest(self, rows: PlacedRows) -> Floats:
        """Each row's greatest difference within a pair, in units of the usual difference."""
        scores = self._centred(rows) / self._spread
        apart = np.abs(scores[:, self._one] - np.sign(self._correlation) * scores[:, self._other])
        apart[rows.exact[:, self._one] | rows.exact[:, self._other]] = 0
        usual = np.sqrt(1 + _LEAST_VARIANCE - np.abs(self._correlation))
        return np.asarray((apart / usual).max(axis=1, initial=0))

    def _centred(self, rows: PlacedRows) -> Floats:
        middle = self._reference.present / (2 * self._reference.size)
        return np.where(rows.exact, 0, self._reference.quantiles(rows) - middle)


class Distances:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._normal = np.ascontiguousarray(self._points(reference.values.T).transpose(1, 0, 2))

    def nearest(self, rows: PlacedRows, features: Ints) -> Floats:
        """To the nearest row of the sample, in the `features` listed for each row, up to a -1."""
        reference, distances = self._reference, np.zeros(len(features))
        if (features < 0).all():
            return distances
        longest = np.where(rows.alone, reference.new_category, reference.other_category)
        longest = np.where(reference.categorical, longest, FAR)
        longest = np.where(np.isnan(rows.values), reference.new_gap, longest)
        points, order = self._points(rows.values), reference.order
        _nearest(
            self._normal, order, points, longest, rows.first, rows.left_out, features, distances
        )
        widening = np.take_along_axis(reference.widening(rows), features.clip(0), axis=1)
        return np.asarray(np.sqrt(distances) * widening.max(axis=1, where=features >= 0, initial=1))

    def _points(self, rows: Floats) -> Floats:
        """[row, feature, scale]. Categories and gaps lie far apart, in the order of their ranks."""
        scaled = np.where(self._reference.categorical, FAR * rows, self._reference.scaled(rows))
        return np.stack([np.nan_to_num(scaled, nan=FAR**3), self._reference.logarithms(rows)], 2)


@kernel
def _nearest(
    normal: Floats,
    order: Ranks,
    points: Floats,
    longest: Floats,
    ranks: Ints,
    left_out: Ints,
    features: Ints,
    squares: Floats,
) -> None:
    """Walk both ways from the row by its first feature, until that alone is too far."""
    for row in range(len(features)):
        lead, best = features[row, 0], FAR**2 if features[row, 0] >= 0 else 0.0
        for way in range(2):
            rank = ranks[row, lead] - way
            while best and 0 <= rank < order.shape[1]:
                other, total, at = order[lead, rank], 0.0, 0
                while total < best and features[row, at] >= 0:
                    feature = features[row, at]
                    step = abs(normal[feature, other, 0] - points[row, feature, 0])
                    logs = abs(normal[feature, other, 1] - points[row, feature, 1])
                    step = max(step, logs)
                    step = min(step, longest[row, feature])
                    total, at = total + step * step, at + 1
                if total >= best and at == 1:
                    break
                best = total if total < best and other != left_out[row] else best
                rank += 1 - 2 * way
        squares[row] = best
