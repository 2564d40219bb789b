"""A grown forest, and the aggregation of its saplings into measured rules."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from numbers import Real
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.errors import InputError, require_whole
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Options
from sapwood.base.running import Run
from sapwood.base.table import Table
from sapwood.base.words import anomalies, counted, option
from sapwood.features.feature import Feature, encode, fit_encodings
from sapwood.features.thresholds import bound_between, condition_on
from sapwood.forest.growing import grow_saplings, without_infinities
from sapwood.forest.kernel import ABOVE, BELOW, EQUAL, MISSING, NO_ITEM, PRESENT, WAYS
from sapwood.kernels.index import Index
from sapwood.rules.condition import Condition
from sapwood.rules.measures import Stats
from sapwood.rules.rule import PlainRule

ItemSet = tuple[tuple[int, int], ...]  # (item, the category's code or 0), in order

BARE_SAPLINGS = NoteTemplate(
    Severity.INFO, "{count:#sapling} gave no rule: the anomaly equals its whole grow set."
)


class Group(NamedTuple):
    """The saplings that share a set of items."""

    items: ItemSet
    thresholds: Floats  # [sapling, item]


class GrownForest:
    """Every sapling of every anomaly. `len(forest)` counts them."""

    def __init__(
        self,
        table: Table,
        features: Sequence[Feature],
        flags: Bools,
        options: Options,
    ) -> None:
        run = Run.of(options)
        self._encodings = fit_encodings(features, table)
        self._matrix = without_infinities(encode(self._encodings, table))
        self._saplings = grow_saplings(self._matrix, flags, self._encodings, options, run)
        self._flags, self._run, self.notes = flags, run, list[Note]()
        if bare := int(np.count_nonzero(self._saplings.items[:, :, 0] == NO_ITEM)):
            self.notes.append(BARE_SAPLINGS(count=bare))

    def __len__(self) -> int:
        return math.prod(self._saplings.items.shape[:2])

    def __repr__(self) -> str:
        return f"Forest({counted(len(self), 'sapling')} for {anomalies(len(self._saplings.items))})"

    def aggregate(self, tau: float, rival_support: float) -> list[PlainRule]:
        return self._rules(self._all_groups, tau, rival_support)

    def why(self, row: int, tau: float, rival_support: float) -> list[PlainRule]:
        require_whole("row", row, 0, len(self._flags) - 1)
        if not self._flags[row]:
            raise InputError(f"Row {row} is not an anomaly, so the forest has no saplings for it.")
        at = int(np.count_nonzero(self._flags[:row]))
        return self._rules(self._groups(slice(at, at + 1)), tau, rival_support)

    @cached_property
    def _all_groups(self) -> list[Group]:
        return self._groups(slice(None))

    def _groups(self, part: slice) -> list[Group]:
        """Groups from largest to smallest."""
        depth = self._saplings.items.shape[2]
        items = self._saplings.items[part].reshape(-1, depth)
        thresholds = self._saplings.thresholds[part].reshape(-1, depth)
        thresholds = np.take_along_axis(
            thresholds, np.argsort(items, axis=1, kind="stable"), axis=1
        )
        items = np.sort(items, axis=1)
        categories = np.where(items % WAYS == EQUAL, thresholds, 0).astype(np.int64)
        keys = items.astype(np.int64) << 32 | categories
        by_key = np.lexsort(keys.T)
        starts = np.flatnonzero(np.diff(keys[by_key], axis=0).any(axis=1)) + 1
        groups = []
        for members in np.split(by_key, starts):
            used = items[members[0]] != NO_ITEM
            item_set = tuple(divmod(key, 2**32) for key in keys[members[0], used].tolist())
            if item_set:
                groups.append(Group(item_set, thresholds[members][:, used]))
        return sorted(groups, key=lambda group: (-len(group.thresholds), len(group.items)))

    def _rules(self, groups: list[Group], tau: float, rival_support: float) -> list[PlainRule]:
        if not (isinstance(tau, Real) and 0 < tau <= 1):
            raise InputError(f"{option('tau')} must be above 0 and at most 1; got {tau!r}.")
        if not (isinstance(rival_support, Real) and 0 <= rival_support < 1):
            raise InputError(
                f"{option('rival_support')} must be a share below 1; got {rival_support!r}."
            )
        sizes = np.cumsum([len(group.thresholds) for group in groups])
        kept = groups[: int(np.count_nonzero(sizes <= tau * sizes[-1:] + 1e-9)) + 1]
        means = [Group(g.items, _mean(g.thresholds)[None]) for g in kept]
        conditions, limits = zip(*map(self._rounded, means), strict=True) if kept else ((), ())
        rivals = self._best_precision(rival_support)
        rules = []
        for group, rule, (normal, odd) in zip(
            kept, conditions, self._count(limits).tolist(), strict=True
        ):
            boost = _boost(odd / max(normal + odd, 1), group.items, rivals)
            stats = Stats(normal + odd, odd, len(self._flags), len(self._saplings.items), boost)
            rules.append(PlainRule(rule, stats))
        return rules

    def _rounded(self, mean: Group) -> tuple[list[Condition], Group]:
        """The group's conditions as printed, and the limits that select the same rows."""
        conditions, limits = [], []
        for (item, code), threshold in zip(mean.items, mean.thresholds[0], strict=True):
            feature, way = divmod(item, WAYS)
            encoding, limit = self._encodings[feature], threshold
            if way <= BELOW:
                seen = self._distinct[feature]
                at = int(np.searchsorted(seen, threshold, "left" if way == ABOVE else "right"))
                at = min(max(at, 1), len(seen) - 1)
                inside, outside = (
                    (seen[at], seen[at - 1]) if way == ABOVE else (seen[at - 1], seen[at])
                )
                condition, limit = bound_between(encoding, inside, outside, float(threshold))
            elif way == EQUAL:
                condition = condition_on(encoding.feature, "in", encoding.decode(code))
            else:
                condition = condition_on(
                    encoding.feature, "is missing" if way == MISSING else "is present"
                )
            conditions.append(condition)
            limits.append(limit)
        return conditions, Group(mean.items, np.array([limits]))

    def _best_precision(self, rival_support: float) -> dict[ItemSet, float]:
        """For each set of items, the highest precision among its saplings' own rules."""
        best = {}
        counts, at = self._sapling_counts, 0
        matched = counts.sum(axis=1)
        eligible = matched > rival_support * len(self._flags)
        precision = np.where(eligible, counts[:, 1] / np.maximum(matched, 1), 0)
        for group in self._all_groups:
            best[group.items] = float(precision[at : at + len(group.thresholds)].max())
            at += len(group.thresholds)
        return best

    @cached_property
    def _sapling_counts(self) -> Ints:
        return self._count(self._all_groups)

    def _count(self, groups: Sequence[Group]) -> Ints:
        """The normal rows and the anomalies that each sapling of these groups matches."""
        if not groups:
            return np.empty((0, 2), dtype=np.int64)
        sides = np.concatenate([_sides(group) for group in groups])
        lengths = np.repeat([len(g.items) for g in groups], [len(g.thresholds) for g in groups])
        starts = np.concatenate([[0], np.cumsum(lengths)])
        counts = self._run.map(
            "Counting rules", lambda index: index.count_many(sides, starts), self._indexes
        )
        return np.column_stack(counts)

    @cached_property
    def _indexes(self) -> list[Index]:
        sides = (np.compress(rows, self._matrix, axis=1) for rows in (~self._flags, self._flags))
        return [Index(list(side), np.ones(side.shape[1], dtype=bool)) for side in sides]

    @cached_property
    def _distinct(self) -> list[Floats]:
        return [np.unique(values[~np.isnan(values)]) for values in self._matrix]


def _mean(thresholds: Floats) -> Floats:
    """Rounding must not carry a mean outside its terms."""
    mean: Floats = np.clip(thresholds.mean(axis=0), thresholds.min(axis=0), thresholds.max(axis=0))
    return mean


def _sides(group: Group) -> Floats:
    features, ways = np.divmod([item for item, _ in group.items], WAYS)
    limits = np.where(ways == MISSING, np.nan, group.thresholds)
    lows = np.where((ways == BELOW) | (ways == PRESENT), -np.inf, limits)
    highs = np.where((ways == ABOVE) | (ways == PRESENT), np.inf, limits)
    return np.stack([np.broadcast_to(features, lows.shape), lows, highs], axis=2).reshape(-1, 3)


def _boost(precision: float, items: ItemSet, rivals: dict[ItemSet, float]) -> float:
    subsets = (subset for size in range(1, len(items)) for subset in combinations(items, size))
    strongest = max((rivals.get(subset, 0.0) for subset in subsets), default=0.0)
    return precision / strongest if strongest else math.inf
