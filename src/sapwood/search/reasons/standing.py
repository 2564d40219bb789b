"""How a row stands among the normal rows, and the chance that one of them stands so far out."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.detect.dependence import dependent_groups
from sapwood.search.reasons.distance import Distances, margins
from sapwood.search.reasons.holes import Holes, HoleSearch, Shapes, shapes_of, subsets
from sapwood.search.reasons.reference import Placed, Reference

CALIBRATION_ROWS = 500

_RARE_MARGIN = 0.005  # of the normal rows
_MOST_PAIRS, _MOST_GROUPS = 1_000, 40
_ALL_PAIRS_UP_TO = 64  # features
_INDEPENDENT_WEIGHT = 0.25  # a hole in features that seem independent is likelier to be chance


class Standing(NamedTuple):
    rows: Placed
    margins: Floats  # [row, feature]
    surprise: Floats  # [row, feature]: the square of a z-score, or what a rare category equals
    holes: Holes
    measures: Floats  # [measure, row]: the widest margin, the hole's merit, a distance, and novelty


class Measurer:
    def __init__(self, reference: Reference, pairs: Ints, whole: Bools, most_sides: int) -> None:
        self.reference, self._whole = reference, whole
        self.search, self._distances = HoleSearch(reference), Distances(reference)
        groups, count = dependent_groups(pairs, _MOST_GROUPS), len(whole)
        linked = pairs[: _MOST_PAIRS if most_sides > 1 else 0].tolist()
        self.dependent = shapes_of([*linked, *subsets(groups, most_sides)])
        affordable = count <= _ALL_PAIRS_UP_TO and most_sides > 1
        known = set(map(tuple, linked))
        others = (pair for pair in combinations(range(count * affordable), 2) if pair not in known)
        both = zip(shapes_of(linked), shapes_of(others, _INDEPENDENT_WEIGHT), strict=True)
        self.every_pair = Shapes._make(map(np.concatenate, both))
        self._commonest = np.count_nonzero(reference.values == 0, axis=1)

    def measure(self, values: Floats, novelty: Floats, left_out: Ints | None = None) -> Standing:
        """`novelty` is [row, pattern], from the search for new words."""
        rows = self.reference.place(values, left_out)
        lone, surprise = margins(self.reference, rows, self._whole), self._surprise(rows)
        holes = self.search.best(rows, self.dependent)
        oddest = np.full((len(values), 3), -1)
        oddest[:, : min(2, values.shape[1])] = np.argsort(-surprise, axis=1, kind="stable")[:, :2]
        distance = np.maximum(
            *(self._distances.nearest(rows, f) for f in (oddest, holes.sides >> 1))
        )
        measures = np.array(
            [lone.max(axis=1, initial=0), holes.merit, distance, novelty.max(axis=1, initial=0)]
        )
        return Standing(rows, lone, surprise, holes, measures)

    def _surprise(self, rows: Placed) -> Floats:
        reference = self.reference
        gaps = np.maximum(reference.size - reference.present, reference.present)
        usual = np.where(np.isnan(rows.values), gaps, self._commonest)
        rarity = 2 * np.log((usual + 1) / (rows.last - rows.first - rows.own + 1))
        scores = reference.scaled(rows.values) * reference.widening(rows)
        return np.where(rows.exact, rarity.clip(0), scores**2)


class Calibration:
    """From the measures of some normal rows, each taken as if the row were new."""

    def __init__(self, measures: Floats) -> None:
        self._measures = np.sort(measures, axis=1)
        self._rarest = np.sort(self._as_far(measures).min(axis=0))

    def chance(self, measures: Floats) -> Floats:
        """A row is judged by the measure that favours it most, and so is each normal row."""
        rarer = np.searchsorted(self._rarest, self._as_far(measures).min(axis=0) + 1, "right")
        return np.asarray((rarer + 1) / (len(self._rarest) + 1))

    def favours_hole(self, measures: Floats) -> Bools:
        """In a wide table, many a row is just beyond all the others in some feature."""
        margin, hole, *_ = self._as_far(measures)
        return np.asarray(margin > np.maximum(hole, _RARE_MARGIN * len(self._rarest)))

    def _as_far(self, measures: Floats) -> Ints:
        pairs = zip(self._measures, measures, strict=True)
        return np.array([len(usual) - usual.searchsorted(own) for usual, own in pairs])
