"""Which terms over earlier rows say something about the anomalies that no other feature has said.

The rows are split again and again, as in a decision tree. Each step takes the feature that has the
most evidence, summed over the parts so far, and splits the parts in which its evidence pays for its
length. Plain features compete too, so a term that only repeats a column is not taken.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Bytes, Floats, Ints
from sapwood.features.feature import Feature
from sapwood.rules.window import Window
from sapwood.search.families import EARLIER_ROWS, family_of
from sapwood.search.grid import Grid
from sapwood.stats.evidence import evidence_between

MOST_WINDOWS = 12

_CODES = 129  # a missing value, and the bins of `binning.py`
_FEW_VALUES = 40  # a list with no more is split as a number is, in order of its rate of anomalies
_MOST_STEPS = 30
_THRESHOLDS = 20  # about how many of a feature's thresholds give independent splits
# A new term must beat the features in use by so many nats, and by this share of the evidence that
# a perfect split would have.
_LEAST_EVIDENCE, _LEAST_SHARE = 3.0, 0.003


class BinnedRows(NamedTuple):
    windows: Sequence[Window | None]  # for each feature; a plain one has none
    codes: Bytes  # [feature, row]
    odd: Bools
    weights: Floats  # as evidence: an episode's rows share 1, and a sampled normal row has about 1

    @classmethod
    def of(cls, grid: Grid) -> "BinnedRows":
        windows, rows = [], []
        for at, codes in enumerate([*grid.codes, *grid.listed]):
            is_number = at < len(grid.numbers)
            if is_number or codes.max() <= _FEW_VALUES:
                windows.append(grid.features[at].window)
                rows.append(codes if is_number else _ranked_by_rate(codes, grid.odd))
        totals, counts = grid.total(), grid.counts
        weights = counts["units"] + counts["normal"] * (totals.sampled_normal / totals.normal)
        return cls(windows, np.array(rows, dtype=np.uint8), grid.odd, weights)


class Screening(NamedTuple):
    chosen: list[Window]  # in the order in which they were taken
    evidence: dict[Window, float]  # the most that each term had to spare, at any step


class _Part(NamedTuple):
    """Some rows, and each feature's best split of them."""

    rows: Ints
    sums: Floats  # [normal or anomalous, feature, code]
    evidence: Floats
    cuts: Ints  # the last code of the lower side
    takes_lower: Bools  # the side with more anomalies, which no missing value is on


def screen(binned: BinnedRows, matched: Bools | None = None) -> Screening:
    """`matched` marks the rows of rules that are known already."""
    windows, codes, odd, weights = binned
    if not any(windows):
        return Screening([], {})
    rises_only = np.array([bool(window and window.statistic.is_count) for window in windows])
    length = math.log(len(windows) * _THRESHOLDS)

    def part(rows: Ints, sums: Floats | None = None) -> _Part:
        sums = _histograms(binned, rows) if sums is None else sums
        return _Part(rows, sums, *_best_splits(sums, rises_only))

    sides = [np.ones_like(odd)] if matched is None else [matched, ~matched]
    parts = [part(np.flatnonzero(side)) for side in sides]
    entry = max(_LEAST_EVIDENCE, _LEAST_SHARE * _entropy(weights[odd].sum(), weights.sum()))
    prices = [family_of(Feature.of_window(window)).price if window else 0 for window in windows]
    fees = entry * np.array(prices) / EARLIER_ROWS.price
    chosen, most = list[Window](), np.zeros(len(windows))
    for _ in range(_MOST_STEPS):
        evidence = np.sum([np.maximum(each.evidence - length, 0) for each in parts], axis=0)
        most, best = np.maximum(most, evidence), int(np.argmax(evidence - fees))
        if evidence[best] <= fees[best] or len(chosen) == MOST_WINDOWS:
            break
        if (window := windows[best]) and window not in chosen:
            chosen.append(window)
            fees[[bool(other and _differ_in_span(window, other)) for other in windows]] = np.inf
            fees[best] = 0.0
        for at, whole in enumerate(list(parts)):
            if whole.evidence[best] > length:
                smaller, larger = _halves(whole, best, codes[best])
                parts.append(part(smaller))
                parts[at] = part(larger, whole.sums - parts[-1].sums)
    return Screening(chosen, {w: nats for w, nats in zip(windows, most.tolist(), strict=True) if w})


def _ranked_by_rate(values: Ints, odd: Bools) -> Ints:
    rates = np.bincount(values, odd) / np.maximum(np.bincount(values), 1)
    ranks: Ints = np.r_[0, 1 + np.argsort(np.argsort(rates[1:], kind="stable"))][values]
    return ranks


def _histograms(binned: BinnedRows, rows: Ints) -> Floats:
    offsets, weights = binned.odd[rows] * _CODES, binned.weights[rows]
    sums = [np.bincount(offsets + codes[rows], weights, 2 * _CODES) for codes in binned.codes]
    return np.array(sums, dtype=np.float64).reshape(len(sums), 2, _CODES).swapaxes(0, 1)


def _best_splits(sums: Floats, rises_only: Bools) -> tuple[Floats, Ints, Bools]:
    sums = sums.clip(0)  # a difference of histograms can fall a rounding error below 0
    odd, rows = sums[1], sums.sum(axis=0)
    all_odd, all_rows = odd[0].sum(), rows[0].sum()
    evidence = np.zeros((len(odd), 2, _CODES - 2))
    if 1e-9 < all_odd < all_rows - 1e-9:
        odd, rows = _above_and_below(odd), _above_and_below(rows)
        evidence = evidence_between(odd, rows, all_odd - odd, all_rows - rows).clip(0)
        evidence[rises_only, 1] = 0
    by_split = evidence.reshape(len(evidence), -1)
    side, cut = np.divmod(by_split.argmax(axis=1), _CODES - 2)
    return by_split.max(axis=1), cut + 1, side == 1


def _above_and_below(sums: Floats) -> Floats:
    """From [feature, code] to [feature, side, cut]."""
    up_to = sums[:, 1:].cumsum(axis=1)
    return np.stack([up_to[:, -1:] - up_to[:, :-1], up_to[:, :-1]], axis=1)


def _halves(part: _Part, feature: int, codes: Bytes) -> Sequence[Ints]:
    """The smaller first."""
    codes, cut = codes[part.rows], part.cuts[feature]
    taken = (codes > 0) & (codes <= cut) if part.takes_lower[feature] else codes > cut
    return sorted((part.rows[taken], part.rows[~taken]), key=len)


def _entropy(odd: float, rows: float) -> float:
    return -sum(count * math.log(count / rows) for count in (odd, rows - odd) if count > 0)


def _differ_in_span(one: Window, other: Window) -> bool:
    """Such terms rise together, and a rule that names both says the same thing twice."""
    own, others = ((each.statistic, each.of, each.per, each.where) for each in (one, other))
    return own == others
