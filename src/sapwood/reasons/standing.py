"""How a row stands among the normal rows, and the chance that one of them stands so far out."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.detect.dependence import dependent_groups
from sapwood.features.feature import Encoding, Feature
from sapwood.reasons.distance import Distances, margins
from sapwood.reasons.holes import NO_SIDE, Holes, HoleSearch, Shapes, shapes_of, subsets
from sapwood.reasons.reason import STRONG_CHANCE
from sapwood.reasons.reference import Placed, Reference
from sapwood.reasons.residuals import Residuals

CALIBRATION_ROWS = 500

_RARE_MARGIN = 0.005  # of the normal rows
_MOST_PAIRS, _MOST_GROUPS = 1_000, 40
_ALL_PAIRS_UP_TO = 64  # features
_INDEPENDENT_WEIGHT = 0.5  # a hole in features that seem independent is likelier to be chance
_NARROW_WEIGHT = 0.5


class Standing(NamedTuple):
    rows: Placed
    margins: Floats  # [row, feature]
    surprise: Floats  # [row, feature]: the square of a z-score, or what a rare category equals
    holes: Holes
    measures: Floats  # [measure, row]: the widest margin, the hole's merit, a distance, and novelty


def is_narrow(feature: Feature) -> bool:
    """Whether a rule on it says less than one on another feature: it may not recur, or is vague."""
    is_shape = feature.columns[0].kind == "text" and feature.term != "column"
    return bool(feature.tied_to) or is_shape or feature.term == "weekday"


class Measurer:
    def __init__(
        self, reference: Reference, pairs: Ints, encodings: Sequence[Encoding], most_sides: int
    ) -> None:
        self.reference, self._whole = reference, np.array([e.whole for e in encodings], dtype=bool)
        self.search, self._distances = HoleSearch(reference), Distances(reference)
        self.residuals = Residuals(reference, pairs)
        worth = np.array([_NARROW_WEIGHT if is_narrow(e.feature) else 1.0 for e in encodings])
        linked = pairs[: _MOST_PAIRS if most_sides > 1 else 0].tolist()
        larger = subsets(dependent_groups(pairs, _MOST_GROUPS), most_sides)
        self.dependent = shapes_of([*linked, *larger], worth)
        count = len(encodings) if len(encodings) <= _ALL_PAIRS_UP_TO and most_sides > 1 else 0
        others = sorted(set(combinations(range(count), 2)) - set(map(tuple, linked)))
        both = zip(
            shapes_of(linked, worth), shapes_of(others, worth * _INDEPENDENT_WEIGHT), strict=True
        )
        self._every_pair = Shapes._make(map(np.concatenate, both))
        self._commonest = np.count_nonzero(reference.values == 0, axis=1)

    def measure(self, values: Floats, novelty: Floats, left_out: Ints | None = None) -> Standing:
        """`novelty` is [row, pattern], from the search for new words."""
        rows, lone, surprise, measures = self._without_holes(values, novelty, left_out)
        holes = self.search.best(rows, self.dependent)
        self._add_holes(measures, rows, holes)
        return Standing(rows, lone, surprise, holes, measures)

    def chance_if_weak(self, values: Floats, novelty: Floats, calibration: "Calibration") -> Floats:
        """Quicker, as it stops once a row is known to be strong. That row's is then too high."""
        rows, _, _, measures = self._without_holes(values, novelty, None)
        chances = calibration.chance(measures)
        weak = np.flatnonzero(chances > STRONG_CHANCE)
        rows, measures = rows.take(weak), measures[:, weak]
        holes = self.search.best(rows, self.dependent, enough=calibration.strong_merit)
        self._add_holes(measures, rows, holes)
        chances[weak] = calibration.chance(measures)
        return chances

    def farthest_pair(self, rows: Placed) -> Ints:
        """Each row's sides, if two leave a box empty. Where merit is low, distance says more.

        So the best pair by merit competes with the best that do without each of its features.
        """
        first = self.search.best(rows, self._every_pair).sides
        rows, sides = rows.take(found := np.flatnonzero(first[:, 0] != NO_SIDE)), [first[found]]
        for features in sides[0].T[:2] >> 1:
            banned = np.arange(rows.values.shape[1]) == features[:, None]
            sides.append(self.search.best(rows, self._every_pair, banned).sides)
        farthest = np.argmax([self._distances.nearest(rows, own >> 1) for own in sides], axis=0)
        first[found] = np.array(sides)[farthest, np.arange(len(found))]
        return first

    def _without_holes(
        self, values: Floats, novelty: Floats, left_out: Ints | None
    ) -> tuple[Placed, Floats, Floats, Floats]:
        rows = self.reference.place(values, left_out)
        lone, surprise = margins(self.reference, rows, self._whole), self._surprise(rows)
        oddest, others = np.full((len(values), 3), -1), surprise.copy()
        for rank in range(min(2, values.shape[1])):
            oddest[:, rank] = others.argmax(axis=1)
            others[np.arange(len(values)), oddest[:, rank]] = -1
        widest, newest = (part.max(axis=1, initial=0) for part in (lone, novelty))
        distance = self._distances.nearest(rows, oddest)
        return rows, lone, surprise, np.array([widest, np.zeros(len(values)), distance, newest])

    def _add_holes(self, measures: Floats, rows: Placed, holes: Holes) -> None:
        measures[1] = holes.merit
        measures[2] = np.maximum(measures[2], self._distances.nearest(rows, holes.sides >> 1))

    def _surprise(self, rows: Placed) -> Floats:
        reference = self.reference
        squares = (reference.scaled(rows.values) * reference.widening(rows)) ** 2
        if not rows.exact.any():
            return squares
        missing, equal = np.isnan(rows.values), rows.last - rows.first - rows.own
        usual = np.maximum(reference.size - reference.present, reference.present)
        share = (equal + 1) / (np.where(missing, usual, self._commonest) + 1)
        # A category is no rarer than all the rare ones are together. The commoner come first.
        as_rare = np.where(rows.alone, 0, reference.present - rows.first) / reference.size
        as_rare = np.maximum(as_rare, reference.new_share)
        share = np.where(missing, share, np.maximum(share, as_rare))
        return np.where(rows.exact, -2 * np.log(share.clip(max=1)), squares)


class Calibration:
    """From the measures of some normal rows, each taken as if the row were new."""

    def __init__(self, measures: Floats) -> None:
        self._measures = np.sort(measures, axis=1)
        self._rarest = np.sort(self._as_far(measures).min(axis=0))
        beyond = np.full(measures.shape, -np.inf)
        beyond[1] = np.nextafter(self._measures[1], np.inf)
        strong = self.chance(beyond) <= STRONG_CHANCE
        # Any hole of more merit than this makes a row strong.
        self.strong_merit = float(self._measures[1].min(where=strong, initial=np.inf))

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
