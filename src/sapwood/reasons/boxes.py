"""Makes boxes that hold a row and few or no normal rows: one side, a hole, or side by side."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.kernels.index import Box, Side
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.holes import NO_SIDE, Holes
from sapwood.reasons.normal import BoxCounts, side_at
from sapwood.reasons.reference import PlacedRows
from sapwood.reasons.sharing import SharedBoxes
from sapwood.reasons.standing import Standing
from sapwood.reasons.tuning import TUNING
from sapwood.stats.rarity import tail_probability


class BoxFinder:
    """For the rows of one call, which share what it works out."""

    def __init__(self, baseline: Baseline, counts: BoxCounts) -> None:
        self._reference, self._normal = baseline.reference, baseline.rows
        self._counts, self._most_sides = counts, baseline.most_sides
        sampled, self._shared = self._reference.size / self._normal.size, None
        self._real = TUNING.real_hole * math.log(2 * len(baseline.encodings) or 2) * sampled
        if sampled < 1:
            self._shared = SharedBoxes(baseline, counts)

    def lone_sides(
        self, standing: Standing, at: int, features: Sequence[int], spare: int
    ) -> Iterator[Side]:
        """The sides on these features that hold no normal row by themselves, the widest first.

        Each takes at most `spare` conditions.
        """
        rows, margins = standing.rows, standing.margins[at].tolist()
        for feature in sorted(filter(margins.__getitem__, features), key=lambda f: -margins[f]):
            value, exact = rows.values.item(at, feature), rows.exact.item(at, feature)
            rank, ordered = rows.first.item(at, feature), self._reference.ordered[feature]
            edge = self._shared.beyond_all(feature, value) if self._shared and not exact else value
            side = empty = side_at(feature, edge, exact=exact, downward=not rank)
            if not exact and 0 < rank < self._reference.present[feature]:
                side = feature, value, value
                empty = feature, (ordered[rank - 1] + value) / 2, (ordered[rank] + value) / 2
            if self._conditions(side) <= spare and not self._counts.within([empty]):
                yield side

    def in_hole(self, rows: PlacedRows, at: int, holes: Holes) -> Box:
        """Half of the room is kept, so that the rule does not hang on the row's exact values."""
        if holes.merit[at] < self._real:
            return ()
        sides, room = _sides(holes, at), holes.room.item(at)
        if self._shared and (shared := self._shared.hole(rows, at, sides)):
            return shared
        for ranks in (room, 0):
            box = [self._side(rows, at, *side, ranks) for side in sides]
            if not self._counts.within(box):
                return self._counts.pruned(box)
        return ()

    def by_chance(self, rows: PlacedRows, at: int, holes: Holes) -> Box:
        """The better of two boxes: one grown from nothing, and one from the row's hole."""
        hole = [self._side(rows, at, *side) for side in _sides(holes, at)]
        grown = self._grown(rows, at, []), self._grown(rows, at, hole)
        box = min(grown, key=lambda box: (self._counts.within(box), len(box)))
        return self._rare_category(rows, at, box)

    def _grown(self, rows: PlacedRows, at: int, box: list[Side]) -> tuple[Side, ...]:
        """Add the side that keeps the fewest normal rows, until none is left."""
        while len(box) < self._most_sides and (matched := self._counts.within(box)):
            features = np.setdiff1d(np.flatnonzero(~rows.unusable[at]), [side[0] for side in box])
            if not len(features):
                break
            kept, share = self._kept(rows, at, box, features.tolist())
            best, way = divmod(int((kept + share).argmin()), 2)
            side = self._side(rows, at, int(features[best]), way)
            if self._counts.within([*box, side]) == matched:
                break
            box.append(side)
        return self._counts.pruned(box)

    def on_columns(
        self, standing: Standing, at: int, columns: Sequence[list[int]], taken: int = 0
    ) -> list[Side]:
        """One side for each of these columns, in their order. Each is a list of its features.

        The rule already has `taken` conditions.
        """
        rows, sides, spare = standing.rows, {}, self._most_sides - taken - len(columns)
        for place, features in enumerate(columns):
            for side in islice(self.lone_sides(standing, at, features, spare + 1), 1):
                sides[place], spare = side, spare + 1 - self._conditions(side)
        owners = {
            feature: place
            for place, features in enumerate(columns)
            for feature in features
            if place not in sides and not rows.unusable[at, feature]
        }
        while owners:
            kept, share = self._kept(rows, at, list(sides.values()), list(owners))
            # A side points to the nearer end of its column, unless the other keeps far fewer rows.
            best, way = divmod(int(((kept + 1) * share).argmin()), 2)
            feature = list(owners)[best]
            sides[owners[feature]] = self._side(rows, at, feature, way)
            owners = {other: place for other, place in owners.items() if place not in sides}
        return [sides[place] for place in sorted(sides)]

    def _conditions(self, side: Side) -> int:
        """A number between the normal ones takes two."""
        return 1 + (side[1] == side[2] and not self._reference.categorical[side[0]])

    def _kept(
        self, rows: PlacedRows, at: int, box: Box, features: list[int]
    ) -> tuple[Floats, Floats]:
        """[feature, way]: how many of the box's rows a side would keep, and its share of all."""
        reference, row = self._reference, rows.values[at, features, None]
        first, last, exact = (part[at, features] for part in (rows.first, rows.last, rows.exact))
        upward = np.where(exact, last, reference.present[features]) - first
        in_sample = np.column_stack([upward, np.where(exact, upward, last)])
        kept = in_sample
        if box:
            inside = self._normal.rows(box)
            others = self._normal.values(inside[:: len(inside) // reference.size + 1], features)
            is_equal = (others == row) | (np.isnan(others) & np.isnan(row))
            beyond = np.stack([others > row, others < row], axis=1) & ~exact[:, None, None]
            kept = (beyond | is_equal[:, None]).sum(axis=2)
        # That a category is new says nothing where most are, so it comes last.
        is_unique = (exact & (upward == 0) & (reference.new_category[features] == 0))[:, None]
        share = np.where(is_unique, 1, tail_probability(in_sample, reference.size))
        return np.where(is_unique, reference.size, kept), share

    def _side(self, rows: PlacedRows, at: int, feature: int, downward: int, room: int = 0) -> Side:
        edge, exact = rows.values.item(at, feature), rows.exact.item(at, feature)
        if room > 1 and not exact:
            ordered = self._reference.ordered[feature, : self._reference.present[feature]]
            steps = np.array([room // 2, room + 1])
            ranks = (
                rows.last[at, feature] - 1 + steps if downward else rows.first[at, feature] - steps
            )
            halfway, beyond = ordered.take(ranks, mode="clip").tolist()
            edge = edge if halfway == beyond else halfway  # equal values stay out together
        return side_at(feature, edge, exact=exact, downward=bool(downward))

    def _rare_category(self, rows: PlacedRows, at: int, box: Box) -> Box:
        """What parts a row from the one or two normal rows that share its category is luck."""
        few = min(TUNING.rare_rows, TUNING.rare_share * self._normal.size)
        listed = [(side,) for side in box if rows.exact.item(at, side[0])]
        rarest = min(listed, key=self._counts.within, default=box)
        return rarest if self._counts.within(rarest) <= few else box


def _sides(holes: Holes, at: int) -> list[tuple[int, int]]:
    return [divmod(side, 2) for side in holes.sides[at].tolist() if side != NO_SIDE]
