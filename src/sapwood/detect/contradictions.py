"""Categories that contradict each other, such as a shop in the wrong town."""

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.detect.dependence import dependent_pairs

_MOST_PAIRS = 60
_MOST_EXCEPTIONS = 0.05  # of the rows
_MOST_CELLS = 2_000_000  # in the table of one pair
_NEARLY_ALWAYS = 0.8  # of a value's rows have one partner, so that any other is an exception
_CLEAR_SURPRISE = np.log(6)
_REPEATS = 10  # rows for each value, on average, for a number to count as a category


class Contradictions:
    def __init__(self, values: Floats, categorical: Bools) -> None:
        """`values` is [feature, row], in random order."""
        self._levels: dict[int, tuple[Floats, Ints]] = {}
        for feature, column in enumerate(values):
            levels, counts = np.unique(column, return_counts=True)
            if categorical[feature] or _REPEATS * len(levels) <= len(column):
                self._levels[feature] = levels, np.argsort(-counts, kind="stable").argsort()
        codes, features = self._codes(values), np.array(list(self._levels), dtype=np.int64)
        listed = np.array(list(codes.values()), dtype=float).reshape(-1, values.shape[1])
        pairs = features[dependent_pairs(listed, np.ones(len(listed), dtype=bool))].tolist()
        sizes = {feature: len(levels) + 1 for feature, (levels, _) in self._levels.items()}
        pairs = [
            (a, b)
            for a, b in pairs
            if sizes[a] * sizes[b] <= _MOST_CELLS and (categorical[a] or categorical[b])
        ]
        self._surprises, self._exceptions = {}, {}
        for a, b in pairs[:_MOST_PAIRS]:
            counts = np.bincount(codes[a] * sizes[b] + codes[b], minlength=sizes[a] * sizes[b])
            counts = counts.reshape(sizes[a], sizes[b])
            # A rare value with its usual partner is no contradiction: both must be surprised.
            surprise = np.minimum(_surprise(counts), _surprise(counts.T).T)
            # Exceptions count only where they are few.
            usual = np.quantile(surprise[codes[a], codes[b]], 1 - _MOST_EXCEPTIONS)
            self._surprises[a, b] = surprise = (surprise - max(usual, 0)).clip(0)
            settled = _has_one_partner(counts)[:, None] | _has_one_partner(counts.T)
            self._exceptions[a, b] = surprise * (settled & (surprise >= _CLEAR_SURPRISE))
        self._levels = {f: self._levels[f] for pair in self._surprises for f in pair}

    def of(self, values: Floats) -> Floats:
        """For each row, the log of how much rarer its pairs are than independence predicts.

        Then the same for its clearest exception to a pairing that nearly always holds, or 0.
        """
        codes = self._codes(values)
        total, exception = found = np.zeros((2, values.shape[1]))
        for (a, b), surprise in self._surprises.items():
            total += surprise[codes[a], codes[b]]
            np.maximum(exception, self._exceptions[a, b][codes[a], codes[b]], out=exception)
        return found

    def _codes(self, values: Floats) -> dict[int, Ints]:
        """The commonest value is 0, and an unseen one comes last."""
        codes = {}
        for feature, (levels, by_count) in self._levels.items():
            first, last = (levels.searchsorted(values[feature], end) for end in ("left", "right"))
            codes[feature] = np.where(first < last, by_count[last - 1], len(levels))
        return codes


def _has_one_partner(counts: Ints) -> Bools:
    return np.asarray(counts.max(axis=1) >= _NEARLY_ALWAYS * counts.sum(axis=1).clip(1))


def _surprise(counts: Ints) -> np.ndarray:
    """Of the cells in a row that are as rare as this one: the log of expected over actual share."""
    rows, total = counts.sum(axis=1, keepdims=True), counts.sum()
    order = np.argsort(counts, axis=1, kind="stable")
    ordered = np.take_along_axis(counts, order, axis=1)
    offsets = np.arange(len(counts))[:, None] * (total + 2)
    last = (ordered + offsets).ravel().searchsorted(counts.clip(1) + offsets, "right") - 1
    within = ordered.cumsum(axis=1).ravel()[last].clip(1) / rows.clip(1)
    overall = counts.sum(axis=0)[order].cumsum(axis=1).ravel()[last].clip(1) / total
    return np.asarray(np.log(overall / within), dtype=np.float32)
