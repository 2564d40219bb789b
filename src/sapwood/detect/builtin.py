"""The built-in detector: an isolation forest on the numbers, with a say for categories.

A forest picks its columns at random, so it overlooks a row that is extreme in just one, and
one-hot columns would drown the numbers. Lone values and rare categories are scored beside it.
"""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.running import Run, chunks
from sapwood.base.table import Table
from sapwood.data.features import Feature, encode, fit_encodings, spreads

NAME = "the built-in detector"

_FITTED_ROWS = 100_000
_CATEGORY_WEIGHT = 0.2  # beside the forest's 1, both in standard deviations
_RARE = 0.0005  # of the rows
_LONE = 2.0  # times the distance from the median to the edge of the bulk, beyond that edge
_LIFTED_TO = 0.998  # the quantile of scores above which lone values are put
_BATCH_CELLS = 1_000_000


class BuiltInDetector:
    """Fitted on a sample. Each row's score then depends on that row alone."""

    def __init__(self, table: Table, features: Sequence[Feature], run: Run) -> None:
        from sklearn.ensemble import IsolationForest

        if table.height > _FITTED_ROWS:
            table = table.take(
                np.sort(run.random(8).choice(table.height, _FITTED_ROWS, replace=False))
            )
        self._numbers = fit_encodings([f for f in features if not f.categorical], table)
        self._categories = fit_encodings([f for f in features if f.categorical], table)
        self._rare = max(1, int(_RARE * table.height))

        numbers = encode(self._numbers, table)
        self._marks = (
            np.array([_marks(values, self._rare + 1) for values in numbers])
            .reshape(-1, 5)
            .T[:, :, None]
        )
        self._spread = spreads(numbers)[:, None]
        self._forest = (
            IsolationForest(random_state=run.seed).fit(self._scaled(numbers))
            if self._numbers
            else None
        )

        self._counts = [
            np.bincount(_slots(codes), minlength=encoding.size + 2)
            for codes, encoding in zip(
                encode(self._categories, table), self._categories, strict=True
            )
        ]
        parts = self._parts(table)[:2]
        self._weights = (
            np.array([1, _CATEGORY_WEIGHT])
            / np.maximum(parts.std(axis=1), 1e-12)
            * (np.ptp(parts, axis=1) > 0)
        )
        self._lifted_to = np.quantile(self._weights @ parts, _LIFTED_TO)

    def scores(self, table: Table, run: Run) -> Floats:
        """Higher is odder."""

        def score(part: slice) -> Floats:
            forest, rarity, loneness = self._parts(table.take(part))
            usual = self._weights[0] * forest + self._weights[1] * rarity
            lifted = np.maximum(usual, self._lifted_to) + np.log(np.maximum(loneness, _LONE)) / 4
            scores: Floats = np.where(loneness >= _LONE, lifted, usual)
            return scores

        step = max(256, _BATCH_CELLS // (len(self._numbers) + len(self._categories)))
        return np.concatenate(run.map("Scoring rows", score, chunks(table.height, step)))

    def _parts(self, table: Table) -> Floats:
        """Each row's forest score, the rarity of its categories, and its loneliest value."""
        parts = np.zeros((3, table.height))
        if self._forest is not None:
            numbers = encode(self._numbers, table)
            parts[0] = -self._forest.score_samples(self._scaled(numbers))
            parts[2] = self._loneness(numbers).max(axis=0)
        for codes, counts in zip(encode(self._categories, table), self._counts, strict=True):
            seen = counts[_slots(codes)]
            parts[1] -= np.log((seen + 1) / (counts.sum() + 1))
            # Where many categories are rare, a rare one is nothing to remark on.
            if counts[counts <= self._rare].sum() <= 2 * self._rare and counts.sum() >= 50:
                parts[2] = np.maximum(parts[2], _LONE * (seen <= self._rare))
        return parts

    def _scaled(self, numbers: Floats) -> Floats:
        """The forest works in float32, takes no gaps, and overlooks differences below 1e-7."""
        least, _, median, _, most = self._marks
        scaled: Floats = (np.clip(numbers, least, most) - median) / self._spread
        return np.nan_to_num(scaled).T

    def _loneness(self, numbers: Floats) -> Floats:
        _, low, median, high, _ = self._marks
        with np.errstate(all="ignore"):
            beyond = np.maximum(numbers - high, low - numbers)
            reach = np.maximum(high - median, median - low)
            # Beside a constant bulk, any other value is like a rare category.
            loneness: Floats = np.where(reach > 0, beyond / reach, _LONE * (beyond > 0))
        return np.nan_to_num(loneness).clip(max=1e6)


def _marks(values: Floats, outer: int) -> Floats:
    """The least finite value, the bulk's low edge, the median, its high edge, and the greatest."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return np.zeros(5)
    outer = min(outer, (len(ordered) - 1) // 10)
    return ordered[[0, outer, len(ordered) // 2, -1 - outer, -1]]


def _slots(codes: Floats) -> np.ndarray:
    """0 for a missing value, 1 for an unseen category, and the others from 2."""
    return (np.nan_to_num(codes, nan=-2) + 2).astype(np.int64)
