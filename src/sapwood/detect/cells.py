"""Finds the cell that a row's other cells, or its column, make least likely.

Each column has up to two expectations: what rows have at large, or in a log those of the same event
type, and what they have where the column that best predicts it is the same. A cell's surprise is in
nats, and a row takes its highest.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.features.feature import UNSEEN, Encoding, Feature
from sapwood.stats.rarity import tail_probability

_COMPARED_ROWS, _COMPARED_CELLS = 4_000, 1e8  # in the search for predictors
# A predictor must leave at most this share of the differences between rows.
_LEFT_OF_NUMBER, _LEFT_OF_CATEGORY = 0.5, 0.7
_ROWS_PER_BIN, _MOST_BINS = 50, 64
_OUTERMOST = 0.001  # of a predictor's numbers, at each end
_FEWEST_PAIRS = 30  # of neighbouring rows, to judge a predictor by
_FEWEST_ROWS = 10  # of a group, for it to have a spread
_SHOULDER, _TAIL = 0.1, 0.025  # the shares of the rows beyond them
_NORMAL_REACH = 1.53  # how many times as far as the shoulder a normal tail is
_NARROWEST = 0.5  # times the typical spread of a group
_SETTLED = 0.7  # of a group's rows have one value, so that another can be an exception
_EXCEPTIONAL = 0.2  # of a group's rows at most have a value that is so rare
_PATTERN = 0.01  # of all rows; the same exception in more of them is a rule of its own
_SELDOM_MISSING = 0.05
_FIXED = 0.99  # of an entity's rows have its own value, on average
_PAIRING_WEIGHT = 3  # an exception counts for more, the more seldom its pairing fails anywhere


class OddCell(NamedTuple):
    """A cell beside what was expected of it."""

    feature: Feature
    value: Any  # None for a gap, and `...` for a category that the fitted sample lacks
    usual: tuple[Any, ...]  # the commonest category, or the range that holds most numbers
    is_settled: bool  # that category holds most of the rows
    given: Feature | None = None  # the rows that it is compared with are alike in this
    given_value: Any = None  # the row's own


class _Groups:
    """Sorts rows by one feature: by its categories, or into bins of equal size."""

    def __init__(self, at: int | None, values: Floats, *, in_bins: bool = False) -> None:
        """With no feature `at`, all rows are one group."""
        self.at = at
        column = self._column(values)
        starts = np.sort(column[~np.isnan(column)])
        end = starts[-1]
        if in_bins:
            # No bin speaks for the outermost numbers, which may lie far from all the others.
            bins = np.clip(len(starts) // _ROWS_PER_BIN, 2, _MOST_BINS)
            shares = np.linspace(_OUTERMOST, 1 - _OUTERMOST, bins + 1)
            edges = np.quantile(starts, shares, method="nearest")
            starts, end = edges[:-1], edges[-1]
        self._edges = np.r_[np.unique(starts), np.nextafter(end, np.inf)]
        self.count = len(self._edges)

    def of(self, values: Floats) -> Ints:
        """Number each row's group from 1. A gap, a new category and a far number get 0."""
        return np.asarray(self._edges.searchsorted(self._column(values), "right") % self.count)

    def _column(self, values: Floats) -> Floats:
        return np.zeros(values.shape[1]) if self.at is None else values[self.at]


class _Categories:
    """How often each group has each category."""

    def __init__(self, groups: Ints, codes: Floats, count: int, *, is_pairing: bool) -> None:
        self._levels = np.unique(codes)  # a gap comes last
        self._width = len(self._levels) + 1
        pairs, rows = np.unique(self._pairs(groups, codes), return_counts=True)
        owners, commonest = pairs // self._width, np.argsort(rows, kind="stable")
        # The rows of a pair's group whose category is at least as rare there.
        ranks = owners * (len(groups) + 1) + rows
        ordered = np.sort(ranks)
        so_far = np.r_[0, np.cumsum(ordered % (len(groups) + 1))]
        as_rare = so_far[ordered.searchsorted(ranks, "right")] - so_far[owners.searchsorted(owners)]
        sizes, most = np.bincount(groups, minlength=count), np.zeros(count)
        self.usual = np.zeros((count, 1))
        self.usual[owners[commonest], 0] = self._levels[pairs[commonest] % self._width - 1]
        most[owners[commonest]] = rows[commonest]
        self.is_settled = is_settled = most >= _SETTLED * sizes

        # A category that a group was not seen with is taken as one that it has once.
        owners, ones = np.r_[owners, np.arange(count)], np.ones(count)
        singles = np.bincount(pairs[rows == 1] // self._width, minlength=count).clip(1)
        counts, as_rare = np.r_[rows, ones], np.r_[as_rare, singles]
        # Among many rare values none stands out, unless nearly all rows have one other value.
        like_it = np.where(is_settled[owners], counts, as_rare)
        surprises = -np.log(tail_probability(like_it - 1, sizes[owners].clip(1) - 1))
        if is_pairing:
            is_exception = as_rare <= _EXCEPTIONAL * sizes[owners]
            failing = tail_probability(rows[is_exception[: len(rows)]].sum(), len(groups))
            surprises -= _PAIRING_WEIGHT * np.log(failing)
            is_pattern = counts > max(_PATTERN * len(groups), 1)
            surprises *= is_exception & is_settled[owners] & ~is_pattern
        self._known, self._surprises = np.r_[pairs, np.iinfo(np.int64).max], surprises

    def surprise(self, groups: Ints, codes: Floats) -> Floats:
        pairs = self._pairs(groups, codes)
        at = self._known.searchsorted(pairs)
        return self._surprises[
            np.where(self._known[at] == pairs, at, len(self._known) - 1 + groups)
        ]

    def _pairs(self, groups: Ints, codes: Floats) -> Ints:
        first, last = self._levels.searchsorted(codes), self._levels.searchsorted(codes, "right")
        return groups * self._width + np.where(first < last, last, 0)


class _Numbers:
    """Each group's median and shoulders, and how fast the tails thin beyond the shoulders.

    Arrays are [side, group] or [side, row], with the low side first.
    """

    def __init__(self, groups: Ints, numbers: Floats, count: int) -> None:
        ordered = np.r_[numbers[np.lexsort([numbers, groups])], 0]
        sizes = np.bincount(groups, minlength=count)
        firsts, depths = sizes.cumsum() - sizes, np.ceil(_SHOULDER * sizes).astype(int)
        low, high = ordered.take([firsts + depths, firsts + sizes - 1 - depths], mode="clip")
        self.usual, self.is_settled = np.column_stack([low, high]), np.ones(count, dtype=bool)
        self._medians = np.where(sizes >= _FEWEST_ROWS, ordered[firsts + sizes // 2], np.nan)
        spreads = np.abs([low, high] - self._medians)
        # A group may be narrow by chance, so none counts as much narrower than most.
        typical = [np.median(side[side > 0]) if any(side > 0) else 0 for side in spreads]
        self._spreads = np.maximum(spreads, np.c_[typical] * _NARROWEST)
        steps = self._steps(groups, numbers)
        # With no spread, any other number is as rare as all of them are together.
        others = np.bincount(groups, steps.max(axis=0) > 0, count)
        self._of_others = -np.log(tail_probability(others, sizes))
        reach = np.quantile(np.c_[self._in_spreads(groups, steps), [0, 0]], 1 - _TAIL, axis=1)
        self._rates = math.log(_SHOULDER / _TAIL) / np.log(np.c_[reach].clip(_NORMAL_REACH))

    def surprise(self, groups: Ints, numbers: Floats) -> Floats:
        """Extend each tail as a power law, through its shoulder and a point further out."""
        steps = self._steps(groups, numbers)
        out = self._in_spreads(groups, steps)
        in_tail = (self._rates * np.log(out.clip(1)) - math.log(_SHOULDER)) * (out > 1)
        is_other = (steps > 0) & (self._spreads[:, groups] == 0)
        return np.asarray(np.maximum(in_tail, is_other * self._of_others[groups]).max(axis=0))

    @np.errstate(all="ignore")
    def _steps(self, groups: Ints, numbers: Floats) -> Floats:
        return np.asarray(np.nan_to_num(np.c_[[-1, 1]] * (numbers - self._medians[groups])))

    @np.errstate(all="ignore")
    def _in_spreads(self, groups: Ints, steps: Floats) -> Floats:
        spreads = self._spreads[:, groups]
        return np.nan_to_num(np.where(spreads > 0, steps / spreads, 0))


class _Expectation:
    """What one feature is in each group of rows."""

    def __init__(
        self, at: int, groups: _Groups, values: Floats, *, is_listed: bool, is_pairing: bool
    ) -> None:
        self.at, self.groups = at, groups
        # A gap is one more category where it is seldom seen, as when a typo spoils a code.
        self._counts_gaps = is_listed and np.isnan(values[at]).mean() < _SELDOM_MISSING
        _, among, cells = self._present(values)
        self.model: _Categories | _Numbers
        if is_listed:
            self.model = _Categories(among, cells, groups.count, is_pairing=is_pairing)
        else:
            self.model = _Numbers(among, cells, groups.count)

    def surprise(self, values: Floats) -> Floats:
        rows, among, cells = self._present(values)
        surprises = np.zeros(values.shape[1])
        surprises[rows] = self.model.surprise(among, cells)
        return surprises

    def _present(self, values: Floats) -> tuple[Ints, Ints, Floats]:
        """The rows that have the feature and a group, with their groups and their values."""
        groups, cells = self.groups.of(values), values[self.at]
        rows = np.flatnonzero((self._counts_gaps | ~np.isnan(cells)) & (groups > 0))
        return rows, groups[rows], cells[rows]


class Cells:
    """All arrays of values are [feature, row], as `encode` gives them."""

    def __init__(
        self, encodings: Sequence[Encoding], values: Floats, event_type: str, keys: Sequence[str]
    ) -> None:
        """The rows are in random order. With `keys`, only those predict other columns."""
        self._encodings = encodings
        listed = np.array([e.feature.categorical for e in encodings], dtype=bool)
        names = np.array([str(e.feature) for e in encodings], dtype=object)
        types = next(iter(np.flatnonzero(listed & (names == event_type)).tolist()), None)
        everyone, by_type = _Groups(None, values), _Groups(types, values)
        self._expectations = [
            _Expectation(
                at,
                everyone if at == types else by_type,
                values,
                is_listed=listed[at],
                is_pairing=False,
            )
            for at in range(len(values))
        ]
        # The parts of two times go together by their nature, and a trip may cross midnight.
        whole = np.flatnonzero([e.feature.term == "column" for e in encodings])
        own, is_listed = values[whole], listed[whole]
        pairs: Iterable[tuple[int, int]]
        if keys:
            pairs = _fixed_for_entities(own, is_listed, np.flatnonzero(np.isin(names[whole], keys)))
        else:
            pairs = _best_predictors(own, is_listed, np.arange(len(whole)))
        for at, given in (whole[list(pair)].tolist() for pair in pairs):
            groups = _Groups(given, values, in_bins=not listed[given])
            expect = partial(_Expectation, at, groups, values, is_pairing=True)
            self._expectations.append(expect(is_listed=listed[at]))
            # A whole number that a category fixes, as a name does its postcode, is itself a code.
            if listed[given] and encodings[at].whole and not listed[at]:
                self._expectations.append(expect(is_listed=True))

    def surprises(self, values: Floats) -> Floats:
        """[number or category, row]: the highest surprise of a cell of each kind."""
        highest = np.zeros((2, values.shape[1]))
        for expected in self._expectations:
            of_kind = highest[int(isinstance(expected.model, _Categories))]
            np.maximum(of_kind, expected.surprise(values), out=of_kind)
        return highest

    def oddest(self, values: Floats, least: float) -> dict[int, OddCell]:
        """For each row that has a cell of at least that surprise, its most surprising one."""
        none = np.full(values.shape[1], least)
        best = np.argmax([none, *(e.surprise(values) for e in self._expectations)], axis=0)
        return {
            row: self._odd_cell(self._expectations[best[row] - 1], values[:, [row]])
            for row in np.flatnonzero(best).tolist()
        }

    def _odd_cell(self, expected: _Expectation, row: Floats) -> OddCell:
        at, given, model = expected.at, expected.groups.at, expected.model
        (group,) = expected.groups.of(row)
        value, *usual = (
            self._decoded(at, number) for number in (row.item(at), *model.usual[group])
        )
        cell = OddCell(
            self._encodings[at].feature, value, tuple(usual), model.is_settled.item(group)
        )
        if given is None:
            return cell
        other = self._encodings[given].feature
        return cell._replace(given=other, given_value=self._decoded(given, row.item(given)))

    def _decoded(self, at: int, number: float) -> Any:
        encoding = self._encodings[at]
        if encoding.feature.categorical and number == UNSEEN:
            return ...
        return None if math.isnan(number) else encoding.decode(number)


def _fixed_for_entities(values: Floats, listed: Bools, keys: Ints) -> Iterator[tuple[int, int]]:
    """Pair each key with the categories in which an entity keeps to one value, as in its country.

    In a log, any other two columns go together through the type of event, and loosely.
    """
    for key in keys.tolist():
        for at, _ in _best_predictors(values, listed, np.array([key])):
            rows = pl.DataFrame({"entity": values[key], "value": values[at]}).drop_nans()
            counts = rows.group_by("entity", "value").len().group_by("entity")
            each = counts.agg(rows=pl.sum("len"), kept=pl.max("len") / pl.sum("len"))
            kept = each.filter(pl.col("rows") >= _FEWEST_ROWS)["kept"].to_numpy()
            if listed[at] and len(kept) and kept.mean() >= _FIXED:
                yield at, key


def _best_predictors(values: Floats, listed: Bools, among: Ints) -> list[tuple[int, int]]:
    """Pair each feature with the one that predicts it best, if any does well.

    The rows are sorted by each predictor in turn. A feature that follows it then differs less from
    one row to the next than it does in random order.
    """
    values = values[:, :_COMPARED_ROWS]
    ranks = np.array([np.sort(column).searchsorted(column) for column in values], np.float32)
    ranks = np.where(np.isnan(values), np.nan, ranks.reshape(values.shape))
    farthest = np.where(listed, 1, np.inf)[:, None]  # any two categories are equally far apart

    def differences(rows: Ints) -> Floats:
        """Average each feature's, over the neighbours that both have it. Too few give NaN."""
        steps = np.abs(np.diff(ranks[:, rows]))
        pairs = np.isfinite(steps).sum(axis=1)
        total = np.nansum(np.minimum(steps, farthest, dtype=np.float32), axis=1)
        return np.asarray(total / np.where(pairs >= _FEWEST_PAIRS, pairs, np.nan))

    best, least = np.full(len(values), -1), np.where(listed, _LEFT_OF_CATEGORY, _LEFT_OF_NUMBER)
    for given in among[: int(_COMPARED_CELLS / (values.size + 1))]:
        rows = np.flatnonzero(~np.isnan(values[given]))
        in_order = rows[np.argsort(values[given, rows], kind="stable")]
        with np.errstate(all="ignore"):
            left = differences(in_order) / differences(rows)
        # Bins of a number cut across categories, and would make exceptions at their edges.
        is_better = (left < least) & (listed[given] | ~listed)
        is_better[given] = False
        best[is_better], least[is_better] = given, left[is_better]
    return [(at, best.item(at)) for at in np.flatnonzero(best >= 0).tolist()]
