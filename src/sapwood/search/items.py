"""What a list in a rule can name: categories, words, affixes, networks and the items of lists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bits, Bools, Ints
from sapwood.features.feature import Feature, Tie
from sapwood.features.thresholds import condition_on
from sapwood.rules.addresses import PRIVATE_NETWORKS
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.tests import Bound
from sapwood.rules.text import fold_case, folded
from sapwood.search.candidates import Candidates, CountedCells, is_text_pattern

_COMMON_ITEMS = 256  # only an item that has anomalies can be listed, and a common one excluded
# Where more anomalies each have a value that no other row has, the next ones will bring new values.
_MOST_LONE_ITEMS = 10


@dataclass(frozen=True)
class Itemized:
    """A feature's items. Rows that have the same items have the same value."""

    feature: Feature
    items: list[Any]  # of two that do equally well, the earlier one is named
    choices: int  # how many items there were to choose from
    links: Ints  # pairs of a value and one of its items, in order
    values: int  # how many there are: 0 is a missing one, and 1 has no item
    negatable: bool  # never for text, to which an attacker can add any word
    is_exclusive: bool = False  # whether a rule that has this list has no other on its column

    @property
    def op(self) -> str:
        return self.feature.op or "in"

    def is_allowed(self, allows: Callable[[Condition], bool]) -> bool:
        return allows(self.condition(np.ones(1, dtype=bool), negated=False))

    def within(self, allows: Callable[[Condition], bool]) -> "Itemized":
        negatable = self.negatable and allows(self.condition(np.ones(1, dtype=bool), negated=True))
        return replace(self, negatable=negatable)

    def condition(self, named: Bools, *, negated: bool) -> Condition:
        named = named[: len(self.items)]
        names_all = self.op == "in" and not negated and named.sum() == self.choices > 1
        if names_all or not named.any():
            return condition_on(self.feature, "is present")
        items = [self.items[at] for at in np.flatnonzero(named)]
        op = f"not {self.op}" if negated else self.op
        return condition_on(self.feature, op, PRIVATE_NETWORKS if self.feature.private else items)

    def held_by(self, values: Ints) -> Bools | None:
        """The items of these values of a category, if each has one."""
        links = self.links[np.isin(self.links[:, 0], values)]
        return (
            np.isin(np.arange(len(self.items)), links[:, 1]) if len(links) == len(values) else None
        )

    def named_by(self, condition: Condition) -> Bools | None:
        """The items that a condition names, if it is one on this feature."""
        if not is_list_of(condition, self.feature):
            return None
        if self.feature.private:
            return np.ones(1, dtype=bool)
        wanted = set(folded(condition.value) if is_text_pattern(self.feature) else condition.value)
        return np.array([item in wanted for item in self._folded_items], dtype=bool)

    @cached_property
    def _folded_items(self) -> list[Any]:
        if not is_text_pattern(self.feature):
            return self.items
        return fold_case(pl.Series(self.items, dtype=pl.String)).to_list()


def is_list_of(condition: Condition, feature: Feature) -> bool:
    """Whether the condition is a list of this feature's items, negated or not."""
    op = condition.op.removeprefix("not ")
    tested = (condition.term, tested_columns(condition), op, condition.value == PRIVATE_NETWORKS)
    return tested == (feature.term, feature.names, feature.op or "in", feature.private)


def is_test_of(condition: Condition, feature: Feature) -> bool:
    """Whether the condition is a list of this feature's items, or a bound on its numbers."""
    if feature.categorical or feature.op:
        return is_list_of(condition, feature)
    is_bound = condition.op in Bound.ops or condition.op == "in"  # two equal bounds print as one
    return is_bound and (condition.term, tested_columns(condition)) == (feature.term, feature.names)


def itemize(
    feature: Feature,
    distinct: CountedCells,
    candidates: Candidates,
    given: Sequence[Any],
    may_name: Callable[[pl.Series], Bools],
) -> tuple[Itemized, Ints]:
    """The items to search among, and each row's value. The `given` items are always kept."""
    negatable = feature.op in ("", "in network") or feature.columns[0].kind == "list"
    negatable &= feature.tied_to not in (Tie.DATES, Tie.TIMES)  # it would match all future periods
    negatable &= not feature.sentinels  # that a reading is there is no cause
    is_given = _among(candidates.items, given, feature)
    chosen = _chosen(candidates, distinct, is_given, may_name, negatable=negatable)
    places = np.full(len(candidates.items), -1)
    places[chosen] = np.arange(len(chosen))
    kept = places[candidates.held] >= 0
    keys, held = candidates.keys[kept], places[candidates.held[kept]]

    # The first signature is 0, that of a cell with no item, which so gets the value 1.
    signatures = np.r_[np.uint64(0), _signatures(keys, held, len(distinct.cells))]
    _, examples, by_key = np.unique(signatures, return_index=True, return_inverse=True)
    by_key[1:] += 1
    is_example = np.isin(keys + 1, examples)
    links = np.column_stack([by_key[keys[is_example] + 1], held[is_example]])
    links = links[np.lexsort(links.T[::-1])]
    items, choices = candidates.items.gather(chosen).to_list(), max(candidates.choices, 1)
    itemized = Itemized(feature, items, choices, links, len(examples) + 1, negatable)
    return itemized, by_key[distinct.keys + 1]


def _chosen(
    candidates: Candidates,
    distinct: CountedCells,
    is_given: Bools,
    may_name: Callable[[pl.Series], Bools],
    *,
    negatable: bool,
) -> Ints:
    """The places of the items worth naming, in order. Of those with the same rows, one will do."""
    items, ranks, keys, held, _ = candidates
    odd, rows = (np.bincount(held, by[keys], len(items)) for by in (distinct.odd, distinct.rows))
    by_name = items.arg_sort().to_numpy().astype(np.int64)
    order = by_name[np.argsort(-rows[by_name], kind="stable")]
    is_common = np.arange(len(order)) < _COMMON_ITEMS
    is_useful = (odd[order] > 0) | is_common if negatable else odd[order] > 1
    is_lone = (rows[order] == 1) & (odd[order] == 1)
    if is_lone.sum() > _MOST_LONE_ITEMS:
        is_useful &= ~is_lone
    order = order[(is_useful | is_given[order]) & (rows[order] > 0)]
    order = order[may_name(items.gather(order)) | is_given[order]]
    order = order[np.argsort(ranks[order], kind="stable")]
    is_first = pl.Series(_signatures(held, keys, len(items))[order]).is_first_distinct().to_numpy()
    chosen: Ints = order[is_first | is_given[order]]
    return chosen


def _signatures(sets: Ints, members: Ints, count: int) -> Bits:
    """A number for each of so many sets, which is the same for those with the same members."""
    numbers = np.random.default_rng(0).integers(2**64, size=members.max(initial=0) + 1, dtype="u8")
    signatures = np.zeros(count, dtype=np.uint64)
    np.add.at(signatures, sets, numbers[members])
    return signatures


def _among(items: pl.Series, values: Sequence[Any], feature: Feature) -> Bools:
    if not (len(items) and len(values)):
        return np.zeros(len(items), dtype=bool)
    if is_text_pattern(feature):
        items, values = fold_case(items), folded(values)
    return items.is_in(pl.Series(values, dtype=items.dtype, strict=False).implode()).to_numpy()
