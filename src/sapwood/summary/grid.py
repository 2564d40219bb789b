"""A sample as the search sees it: numbers in bins, lists as items, and what each row counts for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Bytes, Floats, Ints
from sapwood.features.feature import Encoding, Feature
from sapwood.kernels.jit import ONE, kernel, lowest_bit, to_bits
from sapwood.summary.binning import bin_edges, to_codes
from sapwood.summary.bounds import Lists, Numbers
from sapwood.summary.items import Itemized

# The columns of `Grid.counts`. The first four are evidence, counted in sampled anomalies.
ANOMALIES, UNITS, NORMAL, SAMPLED_NORMAL, HITS, ALARMS = range(6)


class Totals(NamedTuple):
    """What some rows count for. The first four are evidence, and the last two make the F score."""

    anomalies: float  # in the sample
    units: float  # independent units among those anomalies
    normal: float  # normal rows, weighted as if they were sampled at the anomalies' rate
    sampled_normal: float
    hits: float  # the anomalies of the whole table that the rows stand for
    alarms: float  # and its normal rows


@dataclass(frozen=True, eq=False)
class Grid:
    """Features count through the numbers first, and then through the lists."""

    numbers: Sequence[Encoding]
    values: Floats  # [number, row]
    edges: Floats
    codes: Bytes
    lists: Sequence[Itemized]
    listed: Ints  # [list, row]
    odd: Bools
    counts: Floats  # [row, 6]
    dependence: Floats  # for each feature, how alike the rows of one unit are in it
    spared: float = 0.0  # units of a rule's anomalies that count for nothing, as if held out

    @cached_property
    def features(self) -> list[Feature]:
        return [own.feature for own in (*self.numbers, *self.lists)]  # type: ignore[attr-defined]

    @cached_property
    def amounts(self) -> list[int]:
        """The plain numbers that have more than two values and may recur."""
        return [
            at
            for at, own in enumerate(self.numbers)
            if own.feature.is_plain_number
            and not (own.origin or own.feature.tied_to)
            and np.count_nonzero(np.bincount(self.codes[at])[1:]) > 2
        ]

    @cached_property
    def contrasts(self) -> Floats:
        """How far apart the anomalies and the normal rows are in each feature, from 0 to 1."""
        odd, normal = self.counts[:, ANOMALIES], self.counts[:, NORMAL]
        shares = odd / odd.sum() - normal / normal.sum()
        kuiper = [np.ptp(np.cumsum(np.bincount(codes, shares))) for codes in self.codes]
        lists = [np.abs(np.bincount(values, shares)).sum() / 2 for values in self.listed]
        return np.array(kuiper + lists)

    @cached_property
    def relevant(self) -> Bools:
        """The features whose contrast is more than chance, at about the 1% level."""
        relevant: Bools = self.contrasts * np.sqrt(self.counts[:, UNITS].sum()) > 2
        return relevant

    @cached_property
    def has_copies(self) -> bool:
        return not self.real.all()

    @cached_property
    def weights(self) -> Floats:
        return self.counts[:, HITS] + self.counts[:, ALARMS]

    @cached_property
    def real(self) -> Bools:
        """The rows that are not made up."""
        real: Bools = self.counts[:, ANOMALIES] + self.counts[:, NORMAL] > 0
        return real

    @cached_property
    def everyone(self) -> Bits:
        return to_bits(np.ones_like(self.odd))

    def total(self, rows: Bools | None = None) -> Totals:
        """Of these rows, or of all."""
        return Totals(
            *self.sums((self.everyone if rows is None else to_bits(rows))[None])[0].tolist()
        )

    def sums(self, sets: Bits) -> Floats:
        """The counts of each set of rows."""
        sums = np.zeros((len(sets), self.counts.shape[1]))
        _add_rows(self.counts, sets & self.everyone, sums)
        return sums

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
        for own in self.lists:
            (values, items), count = own.links.T, len(own.items)
            overlaps = bool(np.any(values[1:] == values[:-1]))
            shapes.append([first, own.values, first + own.values, count, overlaps, own.negatable])
            sizes += [
                np.bincount(values, minlength=own.values),
                np.bincount(items, minlength=count),
            ]
            links += [items, values[np.argsort(items, kind="stable")]]
            first += own.values + count
        starts = np.cumsum(np.concatenate(sizes))
        return (
            Numbers(self.codes, np.ascontiguousarray(self.codes.T), last),
            Lists(
                self.listed,
                np.array(shapes, np.int64).reshape(-1, 6),
                starts,
                np.concatenate(links),
            ),
        )


def row_counts(flags: Bools, weights: Floats, units: Floats | float = 1.0) -> Floats:
    """`units` is each anomaly's share of its unit."""
    normal = ~flags
    per_anomaly = weights[flags].mean()
    columns = [flags, flags * units, normal * weights / per_anomaly, normal]
    return np.column_stack([*columns, flags * weights, ~flags * weights])


@kernel
def _add_rows(counts: Floats, sets: Bits, sums: Floats) -> None:
    for at in range(len(sets)):
        for word in range(sets.shape[1]):
            left = sets[at, word]
            while left:
                row = word * 64 + lowest_bit(left)
                left &= left - ONE
                for column in range(6):
                    sums[at, column] += counts[row, column]
