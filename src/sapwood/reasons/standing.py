"""How a row stands among the normal rows, and the chance that one of them stands so far out."""

from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.reasons.copies import distinct, row_keys
from sapwood.reasons.dependence import dependent_groups
from sapwood.reasons.distance import Disagreements, Distances, margins
from sapwood.reasons.holes import Holes, HoleSearch, shapes_of, subsets
from sapwood.reasons.reference import PlacedRows, Reference
from sapwood.reasons.tuning import TUNING
from sapwood.stats.rarity import count_as_high, tail_probability

_BATCH_ROWS = 128  # it changes no result


class Standing(NamedTuple):
    """What each of a row's values says by itself."""

    rows: PlacedRows
    margins: Floats  # [row, feature]: the gap in which the value stands alone, or 0
    rarity: Floats  # [row, feature]: minus the log of its tail probability
    novelty: Floats  # [row, pattern]: the same, of how new its words are

    def take(self, rows: Ints) -> "Standing":
        return Standing(self.rows.take(rows), *(part[rows] for part in self[1:]))


def standing_of(reference: Reference, rows: PlacedRows, novelty: Floats) -> Standing:
    others, equal = reference.size - rows.in_sample, rows.last - rows.first - rows.in_sample
    upward = reference.present - rows.first - rows.in_sample
    in_tails = 2 * np.minimum(upward, rows.last - rows.in_sample)
    # A category is no rarer than all the rare ones are together. The commoner come first.
    as_rare = np.maximum(np.where(rows.alone, 0, upward), reference.new_share * reference.size)
    of_category = np.maximum(
        tail_probability(as_rare, others), tail_probability(equal, reference.commonest)
    )
    of_gap = tail_probability(equal, reference.present)
    lone = margins(reference, rows)
    of_number = tail_probability(np.where(lone > 0, 0, in_tails), others) / (1 + lone)
    chance = np.select([np.isnan(rows.values), rows.exact], [of_gap, of_category], of_number)
    return Standing(rows, lone, -np.log(chance.clip(max=1)), novelty)


class Measures(NamedTuple):
    """Of how far each row stands from the normal rows. Higher is odder."""

    margin: Floats  # the widest gap in which one of its values stands alone
    novelty: Floats  # of its newest word, ending or network
    disagreement: Floats  # between two numbers that go together
    hole: Floats  # the merit of its best hole
    distance: Floats  # to the nearest normal row, in its oddest features or in those of its hole


def single_measures(standing: Standing) -> Measures:
    """Only those of single values, which are cheap."""
    widest, newest = (part.max(axis=1, initial=0) for part in (standing.margins, standing.novelty))
    return Measures(widest, newest, *np.zeros((3, len(widest))))


class Judge:
    """Measures rows, and compares them with normal rows that are each measured as if new."""

    def __init__(
        self, reference: Reference, pairs: Ints, most_sides: int, novelty: Floats, run: Run
    ) -> None:
        """`novelty` is [row, pattern], for the first rows of the sample."""
        linked = pairs[: TUNING.most_pairs if most_sides > 1 else 0].tolist()
        larger = subsets(dependent_groups(pairs, TUNING.most_groups), most_sides)
        self._holes = HoleSearch(reference, shapes_of([*linked, *larger]))
        self._distances = Distances(reference)
        self._disagreements = Disagreements(reference, pairs[: TUNING.most_pairs])

        def measure_normal(part: slice) -> Measures:
            rows = reference.place(reference.values.T[part], np.arange(part.start, part.stop))
            return self.measure(standing_of(reference, rows, novelty[part]))[0]

        batches = run.map("Calibrating", measure_normal, chunks(len(novelty), _BATCH_ROWS))
        measures = Measures._make(np.hstack(batches))
        self._usual = Measures._make(map(np.sort, measures))
        self._rarest = np.sort(np.min(self._as_far(measures), axis=0))
        # Among few normal rows, even a row beyond them all has a high chance. It keeps its rule.
        beyond_all = Measures._make(np.full((len(measures), 1), np.inf))
        self.highest_chance = max(TUNING.strong_chance, self.chance(beyond_all).item())

    def measure(self, standing: Standing) -> tuple[Measures, Holes]:
        """Rows with the same values, such as those of one attack, are searched once."""
        originals, copied = distinct(row_keys(standing.rows.values, standing.rarity))
        rows = standing.rows.take(originals)
        holes = self._holes.best(rows)
        oddest = np.argsort(-standing.rarity[originals], axis=1, kind="stable")[:, :2]
        oddest = np.pad(oddest, ((0, 0), (0, 1)), constant_values=-1)
        distance = np.maximum(
            self._distances.nearest(rows, oddest), self._distances.nearest(rows, holes.sides >> 1)
        )
        holes = Holes._make(part[copied] for part in holes)
        return single_measures(standing)._replace(
            disagreement=self._disagreements.widest(rows)[copied],
            hole=holes.merit,
            distance=distance[copied],
        ), holes

    def chance(self, measures: Measures) -> Floats:
        """A row is judged by the measure that favours it most, and so is each normal row."""
        rarest = np.min(self._as_far(measures), axis=0) + 1  # a normal row counts itself
        return tail_probability(self._rarest.searchsorted(rarest, "right"), len(self._rarest))

    def is_strong(self, standing: Standing) -> Bools:
        """Holes are sought only for the rows that no single value makes strong."""
        strong = self.chance(single_measures(standing)) <= TUNING.strong_chance
        measures, _ = self.measure(standing.take(np.flatnonzero(~strong)))
        strong[~strong] = self.chance(measures) <= TUNING.strong_chance
        return strong

    def favours_hole(self, measures: Measures) -> Bools:
        """In a wide table, many a row is just beyond all the others in some feature."""
        as_far = self._as_far(measures)
        return np.asarray(as_far.margin > as_far.hole)

    def _as_far(self, measures: Measures) -> Measures:
        """By each measure, how many of the normal rows stand as far out as each row."""
        return Measures._make(map(count_as_high, self._usual, measures))
