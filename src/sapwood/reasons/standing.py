"""How a row stands among the normal rows, and the chance that one of them stands so far out."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.detect.dependence import dependent_groups
from sapwood.features.feature import Encoding
from sapwood.reasons.distance import Distances, margins
from sapwood.reasons.holes import NO_SIDE, Holes, HoleSearch, shapes_of, subsets
from sapwood.reasons.reference import PlacedRows, Reference
from sapwood.reasons.residuals import Residuals
from sapwood.reasons.tuning import TUNING


class Measures(NamedTuple):
    """Of how far each row stands from the normal rows. Higher is odder."""

    margin: Floats  # the widest gap in which one of its values stands alone
    hole: Floats  # the merit of its best hole
    distance: Floats  # to the nearest normal row, in its oddest features or in those of its hole
    novelty: Floats  # of its newest word, ending or network


class RowStanding(NamedTuple):
    rows: PlacedRows
    margins: Floats  # [row, feature]
    surprise: Floats  # [row, feature]: the square of a z-score, or what a rare category equals
    holes: Holes
    measures: Measures


class Measurer:
    def __init__(
        self, reference: Reference, pairs: Ints, encodings: Sequence[Encoding], most_sides: int
    ) -> None:
        self.reference, self._whole = reference, np.array([e.whole for e in encodings], dtype=bool)
        self.search, self._distances = HoleSearch(reference), Distances(reference)
        self.residuals = Residuals(reference, pairs)
        linked = pairs[: TUNING.most_pairs if most_sides > 1 else 0].tolist()
        larger = subsets(dependent_groups(pairs, TUNING.most_groups), most_sides)
        self.dependent = shapes_of([*linked, *larger])
        count = (
            len(encodings) if len(encodings) <= TUNING.every_pair_up_to and most_sides > 1 else 0
        )
        others = sorted(set(combinations(range(count), 2)) - set(map(tuple, linked)))
        self._every_pair = shapes_of([*linked, *others])
        self._commonest = np.count_nonzero(reference.values == 0, axis=1)

    def measure(self, values: Floats, novelty: Floats, left_out: Ints | None = None) -> RowStanding:
        """`novelty` is [row, pattern], from the search for new words."""
        rows, lone, surprise, measures = self._without_holes(values, novelty, left_out)
        holes = self.search.best(rows, self.dependent)
        return RowStanding(rows, lone, surprise, holes, self._with_holes(measures, rows, holes))

    def chance_if_weak(self, values: Floats, novelty: Floats, calibration: "Calibration") -> Floats:
        """Quicker, as it stops once a row is known to be strong. That row's is then too high."""
        rows, _, _, measures = self._without_holes(values, novelty, None)
        chances = calibration.chance(measures)
        weak = np.flatnonzero(chances > TUNING.strong_chance)
        rows, measures = rows.take(weak), Measures._make(measure[weak] for measure in measures)
        holes = self.search.best(rows, self.dependent, enough=calibration.strong_merit)
        chances[weak] = calibration.chance(self._with_holes(measures, rows, holes))
        return chances

    def farthest_pair(self, rows: PlacedRows) -> Ints:
        """Each row's sides, if two leave a box empty. Where merit is low, distance says more.

        So the best pair by merit competes with the best that do without each of its features.
        """
        first = self.search.best(rows, self._every_pair).sides
        rows, sides = rows.take(found := np.flatnonzero(first[:, 0] != NO_SIDE)), [first[found]]
        for features in sides[0].T[:2] >> 1:
            banned = np.arange(rows.values.shape[1]) == features[:, None]
            sides.append(self.search.best(rows, self._every_pair, banned).sides)
        farthest = np.argmax([self._distances.nearest(rows, pair >> 1) for pair in sides], axis=0)
        first[found] = np.array(sides)[farthest, np.arange(len(found))]
        return first

    def _without_holes(
        self, values: Floats, novelty: Floats, left_out: Ints | None
    ) -> tuple[PlacedRows, Floats, Floats, Measures]:
        rows = self.reference.place(values, left_out)
        lone, surprise = margins(self.reference, rows, self._whole), self._surprise(rows)
        oddest, others = np.full((len(values), 3), -1), surprise.copy()
        for rank in range(min(2, values.shape[1])):
            oddest[:, rank] = others.argmax(axis=1)
            others[np.arange(len(values)), oddest[:, rank]] = -1
        widest, newest = (part.max(axis=1, initial=0) for part in (lone, novelty))
        distance = self._distances.nearest(rows, oddest)
        return rows, lone, surprise, Measures(widest, np.zeros(len(values)), distance, newest)

    def _with_holes(self, measures: Measures, rows: PlacedRows, holes: Holes) -> Measures:
        distance = np.maximum(measures.distance, self._distances.nearest(rows, holes.sides >> 1))
        return measures._replace(hole=holes.merit, distance=distance)

    def _surprise(self, rows: PlacedRows) -> Floats:
        reference = self.reference
        squares = (reference.scaled(rows.values) * reference.widening(rows)) ** 2
        if not rows.exact.any():
            return squares
        missing, equal = np.isnan(rows.values), rows.last - rows.first - rows.in_sample
        usual = np.maximum(reference.size - reference.present, reference.present)
        share = (equal + 1) / (np.where(missing, usual, self._commonest) + 1)
        # A category is no rarer than all the rare ones are together. The commoner come first.
        as_rare = np.where(rows.alone, 0, reference.present - rows.first) / reference.size
        as_rare = np.maximum(as_rare, reference.new_share)
        share = np.where(missing, share, np.maximum(share, as_rare))
        return np.where(rows.exact, -2 * np.log(share.clip(max=1)), squares)


class Calibration:
    """From the measures of some normal rows, each taken as if the row were new."""

    def __init__(self, measures: Measures) -> None:
        self._usual = Measures._make(map(np.sort, measures))
        self._rarest = np.sort(np.min(self._as_far(measures), axis=0))
        merits, nothing = self._usual.hole, np.full(len(self._rarest), -np.inf)
        just_beyond = Measures(nothing, np.nextafter(merits, np.inf), nothing, nothing)
        strong = self.chance(just_beyond) <= TUNING.strong_chance
        # Any hole of more merit than this makes a row strong.
        self.strong_merit = float(merits.min(where=strong, initial=np.inf))

    def chance(self, measures: Measures) -> Floats:
        """A row is judged by the measure that favours it most, and so is each normal row."""
        rarer = np.searchsorted(self._rarest, np.min(self._as_far(measures), axis=0) + 1, "right")
        return np.asarray((rarer + 1) / (len(self._rarest) + 1))

    def favours_hole(self, measures: Measures) -> Bools:
        """In a wide table, many a row is just beyond all the others in some feature."""
        rows, rare = self._as_far(measures), TUNING.rare_margin * len(self._rarest)
        return np.asarray(rows.margin > np.maximum(rows.hole, rare))

    def _as_far(self, measures: Measures) -> Measures:
        """By each measure, how many of the normal rows stand as far out as each row."""
        pairs = zip(self._usual, measures, strict=True)
        return Measures._make(len(usual) - usual.searchsorted(given) for usual, given in pairs)
