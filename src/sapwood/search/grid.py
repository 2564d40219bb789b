"""A sample as the search sees it: numbers in bins, lists as items, and what each row counts for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from sapwood.base.arrays import Bits, Bools, Bytes, Floats, Ints
from sapwood.features.feature import Encoding, Feature, spreads
from sapwood.kernels.jit import ONE, kernel, lowest_bit, to_bits
from sapwood.rules.rule import PlainRule
from sapwood.search.binning import bin_edges, to_codes
from sapwood.search.items import Itemized, is_test_of
from sapwood.search.layout import LIST_SHAPE, TOTALS, Lists, ListShape, Numbers, Records, Totals
from sapwood.search.tuning import TUNING
from sapwood.stats.sampling import random_rows

_ROWS = 600  # of each side, on which amounts are correlated
_LEVEL_BINS = 40  # a whole number has two for each of its levels


@dataclass(frozen=True, eq=False)
class Grid:
    """Features are numbered through the numbers first, and then through the lists."""

    numbers: Sequence[Encoding]
    values: Floats  # [number, row]
    edges: Floats  # [number, bin]
    codes: Bytes  # [number, row]: the values' bins
    lists: Sequence[Itemized]
    listed: Ints  # [list, row]
    odd: Bools  # the anomalies
    counts: Records  # each row's `Totals`
    dependence: Floats  # for each feature, how alike the rows of one unit are in it
    spared: float = 0.0  # units of a rule's anomalies that count for nothing, as if held out

    @cached_property
    def features(self) -> list[Feature]:
        return [number.feature for number in self.numbers] + [each.feature for each in self.lists]

    @cached_property
    def amounts(self) -> list[int]:
        """The plain numbers that have more than two values and may recur."""
        return [
            at
            for at, number in enumerate(self.numbers)
            if number.feature.is_amount
            and not (number.origin or number.feature.tied_to)
            and np.count_nonzero(np.bincount(self.codes[at])[1:]) > 2
        ]

    @cached_property
    def contrasts(self) -> Floats:
        """How far apart the anomalies and the normal rows are in each feature, from 0 to 1."""
        odd, normal = self.counts["anomalies"], self.counts["normal"]
        shares = odd / odd.sum() - normal / normal.sum()
        kuiper = [np.ptp(np.cumsum(np.bincount(codes, shares))) for codes in self.codes]
        lists = [np.abs(np.bincount(values, shares)).sum() / 2 for values in self.listed]
        return np.array(kuiper + lists)

    @cached_property
    def relevant(self) -> Bools:
        """The features whose contrast is more than chance, at about the 1% level."""
        relevant: Bools = self.contrasts * np.sqrt(self.counts["units"].sum()) > 2
        return relevant

    @cached_property
    def twins(self) -> set[str]:
        """The amounts that set the anomalies apart much as one with more contrast does."""
        telling = [at for at in self.amounts if self.contrasts[at] > TUNING.telling_contrast]
        telling.sort(key=lambda at: -self.contrasts[at])
        odd, normal = (np.flatnonzero(side & self.real) for side in (self.odd, ~self.odd))
        rows = np.r_[odd[random_rows(len(odd), _ROWS)], normal[random_rows(len(normal), _ROWS)]]
        codes = self.codes[telling][:, rows].astype(np.float64)
        codes = (codes - codes.mean(axis=1, keepdims=True)) / spreads(codes)[:, None]
        correlations = np.abs(np.einsum("ar,br->ab", codes, codes)) / len(rows)
        twins, leaders = set(), list[int]()
        for place, at in enumerate(telling):
            if np.any(correlations[place, leaders] > TUNING.twin_correlation):
                twins.add(self.features[at].names[0])
            else:
                leaders.append(place)
        return twins

    @cached_property
    def has_synthetic_rows(self) -> bool:
        return not self.real.all()

    @cached_property
    def weights(self) -> Floats:
        weights: Floats = self.counts["hits"] + self.counts["alarms"]
        return weights

    @cached_property
    def real(self) -> Bools:
        """The rows that are not synthetic."""
        real: Bools = self.counts["anomalies"] + self.counts["normal"] > 0
        return real

    @cached_property
    def everyone(self) -> Bits:
        return to_bits(np.ones_like(self.odd))

    def has_levels(self, feature: int) -> bool:
        """Test for a column of categories, or of a few whole numbers such as bitrates."""
        if self.features[feature].term != "column" or self.features[feature].op:
            return False
        if feature >= len(self.numbers):
            return True
        return self.numbers[feature].whole and bool(self.arrays[0].last[feature] <= _LEVEL_BINS)

    def tied_features(self, rule: PlainRule) -> list[Feature]:
        """List the features of a rule that may not recur. A test for gaps is tied to nothing."""
        tested = (filter(partial(is_test_of, c), self.features) for c in rule.conditions)
        return [feature for each in tested for feature in islice(each, 1) if feature.tied_to]

    def total(self, rows: Bools | None = None) -> Totals:
        """Of these rows, or of all."""
        return self.sums((self.everyone if rows is None else to_bits(rows))[None])[0]

    def sums(self, sets: Bits) -> list[Totals]:
        """Of each set of rows."""
        sums = np.zeros(len(sets), TOTALS)
        _add_rows(self.counts, sets & self.everyone, sums)
        return list(map(Totals._make, sums.tolist()))

    def take(self, rows: Ints) -> "Grid":
        return replace(
            self,
            values=self.values.take(rows, axis=1),
            codes=self.codes.take(rows, axis=1),
            listed=self.listed.take(rows, axis=1),
            odd=self.odd[rows],
            counts=self.counts[rows],
        )

    def select(self, features: Ints) -> "Grid":
        count = len(self.numbers)
        numbers, lists = features[features < count], features[features >= count] - count
        return replace(
            self,
            numbers=[self.numbers[at] for at in numbers],
            values=self.values[numbers],
            edges=self.edges[numbers],
            codes=self.codes[numbers],
            lists=[self.lists[at] for at in lists],
            listed=self.listed[lists],
            dependence=self.dependence[features],
        )

    def joined(self, other: "Grid") -> "Grid":
        """Add the features of another grid on the same rows."""
        count, added = len(self.numbers), len(other.numbers)
        numbers = np.r_[self.dependence[:count], other.dependence[:added]]
        return replace(
            self,
            numbers=[*self.numbers, *other.numbers],
            values=np.vstack([self.values, other.values]),
            edges=np.vstack([self.edges, other.edges]),
            codes=np.vstack([self.codes, other.codes]),
            lists=[*self.lists, *other.lists],
            listed=np.vstack([self.listed, other.listed]),
            dependence=np.r_[numbers, self.dependence[count:], other.dependence[added:]],
        )

    def with_numbers(self, added: Sequence[Encoding], values: Floats, dependence: Floats) -> "Grid":
        edges = bin_edges(values, self.odd)
        return replace(
            self,
            numbers=[*self.numbers, *added],
            values=np.vstack([self.values, values]),
            edges=np.vstack([self.edges, edges]),
            codes=np.vstack([self.codes, to_codes(values, edges)]),
            dependence=np.insert(self.dependence, len(self.numbers), dependence),
        )

    @cached_property
    def arrays(self) -> tuple[Numbers, Lists]:
        """The grid as the kernels take it."""
        last = np.count_nonzero(self.edges < np.inf, axis=1) + 1
        shapes, sizes, links, first = [], [np.zeros(1, np.int64)], [np.zeros(0, np.int64)], 0
        for itemized in self.lists:
            (values, items), count = itemized.links.T, len(itemized.items)
            overlaps = bool(np.any(values[1:] == values[:-1]))
            first_item = first + itemized.values
            shapes.append(
                ListShape(first, itemized.values, first_item, count, overlaps, itemized.negatable)
            )
            sizes += [
                np.bincount(values, minlength=itemized.values),
                np.bincount(items, minlength=count),
            ]
            links += [items, values[np.argsort(items, kind="stable")]]
            first = first_item + count
        starts = np.cumsum(np.concatenate(sizes))
        filled = np.array([to_bits(values > 0) for values in self.listed], dtype=np.uint64)
        filled = filled.reshape(-1, len(self.everyone))
        return (
            Numbers(self.codes, np.ascontiguousarray(self.codes.T), last),
            Lists(self.listed, filled, np.array(shapes, LIST_SHAPE), starts, np.concatenate(links)),
        )


def row_counts(
    flags: Bools, rows: Floats, units: Floats | float = 1.0, weights: Floats | None = None
) -> Records:
    """Give each row's `Totals`.

    It stands for so many `rows`, has this share of its unit, and `weights` in the F score.
    """
    weights = rows if weights is None else weights
    counts = np.empty(len(flags), TOTALS)
    counts["anomalies"], counts["sampled_normal"] = flags, ~flags
    counts["hits"], counts["alarms"] = flags * weights, ~flags * weights
    counts["units"], counts["normal"] = flags * units, ~flags * rows / rows[flags].mean()
    return counts


@kernel
def _add_rows(counts: Records, sets: Bits, sums: Records) -> None:
    for at in range(len(sets)):
        for word in range(sets.shape[1]):
            left = sets[at, word]
            while left:
                total, row = sums[at], counts[word * 64 + lowest_bit(left)]
                left &= left - ONE
                total.anomalies += row.anomalies
                total.units += row.units
                total.normal += row.normal
                total.sampled_normal += row.sampled_normal
                total.hits += row.hits
                total.alarms += row.alarms
