"""Finds the few columns that make a detector flag a row.

A row swaps cells with a few normal rows, its donors. A set of columns explains the flag as far as
the row's score falls when it takes those cells from a donor, and the donor's score rises when it
takes them from the row. The set grows by the best column until the flag is cleared.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bits, Bools, Floats, Ints
from sapwood.base.running import chunks
from sapwood.base.table import Table
from sapwood.detect.probing import UNCHANGED, Detector, Oddness, Probes
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.copies import cell_keys, distinct
from sapwood.reasons.tuning import TUNING
from sapwood.stats.rarity import count_as_high, tail_probability

NO_COLUMN = -1  # fills up a list of columns

_BATCH_CELLS = 2_000_000  # in one call to the detector
_HUGE = 1e300  # stands for an infinite score, so that scores can be subtracted


class Prober:
    """A detector, and what it makes of the donors. It is asked about them once."""

    def __init__(self, detector: Detector, baseline: Baseline) -> None:
        # Not the detector itself, whose limit may need rows that cannot be sent to a worker.
        self.columns, self.limit = detector.columns, detector.limit()
        self.oddness, self.for_new_rows = detector.oddness, detector.for_new_rows
        self.donors, self.donor_positions = baseline.donors, baseline.donor_positions
        self.donor_keys = _keys(self.donors, self)
        every = np.arange(self.donors.height)
        swaps = Swaps(self, self.donors, self.donor_positions, self.oddness)
        scores = swaps.unchanged(every)
        self._ordered = np.sort(scores)
        # The trial donors are spread evenly by their scores, over the rows that are not flagged.
        is_dear = detector.needs_company and detector.needs_company()
        count = TUNING.screening_donors if is_dear else TUNING.trial_donors
        unflagged = max(np.count_nonzero(scores <= self.limit), 1)
        self.trial_donors = _spread(np.argsort(scores, kind="stable")[:unflagged], count)
        self.usual_score = float(np.nan_to_num(scores[self.trial_donors]).mean())

    def chance(self, scores: Floats) -> Floats:
        """About the share of the normal rows that score as high."""
        return tail_probability(count_as_high(self._ordered, scores), len(self._ordered))


class Swaps:
    """Scores the rows of one table with cells swapped. Equal altered rows are scored once."""

    def __init__(self, prober: Prober, table: Table, positions: Ints, oddness: Oddness) -> None:
        self.prober, self._oddness, self._keys = prober, oddness, _keys(table, prober)
        self._tables = table, positions, prober.donors, prober.donor_positions

    def unchanged(self, rows: Ints) -> Floats:
        return self.scores(rows, np.zeros_like(rows), np.full((len(rows), 1), NO_COLUMN), False)

    def differences(self, rows: Ints, donors: Ints, columns: Ints) -> Ints:
        """In how many of the `columns` each row differs from its donor."""
        own, given = self._keys[rows[..., None], columns], self.prober.donor_keys
        return np.asarray(np.count_nonzero(own != given[donors[..., None], columns], axis=-1))

    def scores(self, rows: Ints, donors: Ints, columns: Ints, kept: Bools | bool) -> Floats:
        """Each row's score with its `columns` from its donor or, where `kept`, with all others.

        `columns` has one more axis than the rest, which are broadcast together.
        """
        rows, donors, kept, _ = np.broadcast_arrays(rows, donors, kept, columns[..., 0])
        shape, count = rows.shape, columns.shape[-1]
        rows, donors, kept = rows.ravel(), donors.ravel(), kept.ravel()
        columns = np.broadcast_to(columns, (*shape, count)).reshape(-1, count)
        # An altered row's hash follows from those of its cells, so copies are never put together.
        own, given = self._keys, self.prober.donor_keys
        change = (given[donors[:, None], columns] - own[rows[:, None], columns]).sum(axis=1)
        keys = np.where(kept, given.sum(axis=1)[donors] - change, own.sum(axis=1)[rows] + change)
        originals, copied = distinct(keys)
        scores, width = np.empty(len(originals)), own.shape[1]
        for part in chunks(len(originals), _BATCH_CELLS // width + 1):
            asked = originals[part]
            is_given = marked(columns[asked], width - 1) != kept[asked, None]
            sources = np.where(is_given, donors[asked, None], UNCHANGED)
            scores[part] = self._oddness(Probes(*self._tables, rows[asked], sources))
        return scores.clip(-_HUGE, _HUGE)[copied].reshape(shape)


class Blame(NamedTuple):
    """Each array is [row, step]."""

    columns: Ints  # the most important first, and then NO_COLUMN
    gains: Floats


class _Trial(NamedTuple):
    """Of some sets of columns. Each array is [row, set], and a mean over the donors."""

    replaced: Floats  # the row's score with the donor's cells in the set
    kept: Floats  # the donor's score with the row's cells in the set
    clearing: Floats  # whether `replaced` is not flagged

    @property
    def merit(self) -> Floats:
        return self.kept - self.replaced


def blame(swaps: Swaps, rows: Ints, scores: Floats, rarity: Floats, most: int) -> Blame:
    """Choose up to `most` columns for each row, with one question to the detector at each step."""
    left, excess = _shortlist(swaps, rows, scores, rarity), scores - swaps.prober.usual_score
    chosen, gains = np.full((len(rows), most), NO_COLUMN), np.zeros((len(rows), most))
    merit, cleared = -excess, np.zeros(len(rows), dtype=bool)
    vital, active = np.zeros(rarity.shape), np.arange(len(rows))
    for step in range(min(most, left.shape[1])):
        known = rows[active], scores[active], chosen[active, :step]
        trial = _try(swaps, *known, left, swaps.prober.trial_donors)
        if step == 0:
            # Where a flag needs several columns at once, any one of them clears it. All are named.
            drops = scores[:, None] - trial.replaced
            is_vital = drops >= TUNING.vital_share * np.abs(excess[:, None])
            np.put_along_axis(vital, left, drops * is_vital, axis=1)
        offered = np.maximum(trial.merit - merit[active, None], vital[active[:, None], left])
        best = np.arange(len(active)), offered.argmax(axis=1)
        is_gain = offered[best] > TUNING.least_gain * gains[active].sum(axis=1)
        chosen[active, step], merit[active] = left[best], np.fmax(merit[active], trial.merit[best])
        # Columns that go together gain nothing until the last is added, so they share that gain.
        waiting = gains[active, : step + 1] == 0
        gains[active, : step + 1] += (
            waiting * (is_gain * offered[best] / waiting.sum(axis=1))[:, None]
        )
        may_gain = is_gain | ~cleared[active]
        cleared[active] = trial.clearing[best] >= TUNING.cleared_share
        # Columns whose values are common may clear the flag, but make no rule by themselves.
        is_chosen = marked(chosen[active], rarity.shape[1])
        is_rare = (rarity[active] * is_chosen).sum(axis=1) >= -math.log(TUNING.most_matched)
        is_whole = ~(vital[active] * ~is_chosen).any(axis=1)
        goes_on = may_gain & ~(cleared[active] & is_rare & is_whole)
        left = left[left != left[best][:, None]].reshape(len(active), -1)[goes_on]
        active = active[goes_on]
        if not len(active):
            break
    chosen[gains == 0] = NO_COLUMN
    order = np.argsort(-gains, axis=1, kind="stable")
    return Blame(np.take_along_axis(chosen, order, 1), np.take_along_axis(gains, order, 1))


def _shortlist(swaps: Swaps, rows: Ints, scores: Floats, rarity: Floats) -> Ints:
    """[row, rank]: the columns that do most by themselves, in a trial with fewer donors."""
    by_name = np.argsort(swaps.prober.columns)  # so that the order of the columns has no say
    rarest = by_name[np.argsort(-rarity[:, by_name], axis=1, kind="stable")]
    rarest = rarest[:, : TUNING.screened_columns]
    if rarest.shape[1] <= TUNING.shortlist:
        return rarest
    donors = _spread(swaps.prober.trial_donors, TUNING.screening_donors)
    merits = _try(swaps, rows, scores, rarest[:, :0], rarest, donors).merit
    best = np.argsort(-merits, axis=1, kind="stable")[:, : TUNING.shortlist]
    return np.take_along_axis(rarest, best, axis=1)


def _try(
    swaps: Swaps, rows: Ints, scores: Floats, chosen: Ints, tried: Ints, donors: Ints
) -> _Trial:
    """Each row's chosen columns together with each of its tried ones."""
    sets = np.dstack([chosen[:, None].repeat(tried.shape[1], axis=1), tried])
    ways = np.array([False, True])[:, None, None, None]
    # The axes are [way, row, set, donor].
    both = swaps.scores(rows[:, None, None], donors, sets[:, :, None], ways)
    # A mixture of two rows may be far odder than either, which says nothing more about this one.
    replaced, kept = np.fmin(both, scores[:, None, None])
    clears = replaced <= swaps.prober.limit
    return _Trial(*(part.mean(axis=2) for part in (replaced, kept, clears)))


def names_of(columns: Ints, names: Sequence[str]) -> list[str]:
    return [names[at] for at in columns.tolist() if at != NO_COLUMN]


def marked(columns: Ints, count: int) -> Bools:
    """[row, column]: whether it is in the row's list."""
    marks = np.zeros((len(columns), count + 1), dtype=bool)  # the last is NO_COLUMN's
    np.put_along_axis(marks, columns, True, axis=1)
    return marks[:, :count]


def _spread(ordered: Ints, count: int) -> Ints:
    """The middle one of each of so many equal parts."""
    return ordered[(2 * np.arange(count) + 1) * len(ordered) // (2 * count)]


def _keys(table: Table, prober: Prober) -> Bits:
    """[row, column]: a hash of each cell, and then 0 for NO_COLUMN."""
    bits = np.zeros((table.height, len(prober.columns) + 1), dtype=np.uint64)
    for at, name in enumerate(prober.columns):
        cells = table.cells[name]
        hashes = list(map(id, cells)) if cells.dtype.is_object() else cells.hash().to_numpy()
        bits[:, at] = hashes
    keys = cell_keys(bits)
    keys[:, NO_COLUMN] = 0
    return keys
