"""Chooses the terms over earlier rows by which the built-in detector judges a single row."""

from collections.abc import Iterator, Sequence

import numpy as np

from sapwood.base.table import Table
from sapwood.derive.windows import window_values
from sapwood.rules.evaluate import evaluate
from sapwood.rules.statistics import Statistic
from sapwood.rules.window import Window
from sapwood.schema.context import candidate_windows
from sapwood.schema.schema import Schema

_FAR = 0.9  # the quantile of deviations by which two guesses at a value are compared
_BETTER_GUESS = 0.6  # a usual value deviates at most so many times as much as the median does
_FLOOD = 5  # times the count that few rows exceed


def detector_windows(table: Table, schema: Schema, *, has_cases: bool) -> list[Window]:
    """Find each amount's usual value, where it has one, and any flood that no case explains.

    The table must hold whole entities, or whole stretches of time.
    """
    candidates = candidate_windows(table, schema)
    usual = [window for window in candidates if window.statistic.is_about_usual]
    worst_first = sorted(_better_guesses(table, usual), key=lambda guess: -guess[1])
    guesses = list({window.of: window for window, _ in worst_first}.values())
    if len({window.of for window in usual}) > 1:
        # A fault soon becomes a reading's recent level. The other readings show it for longer.
        guesses = [window for window in guesses if window.per or window.season]
    return guesses if has_cases else guesses + _flooding(table, candidates)


def _better_guesses(table: Table, windows: Sequence[Window]) -> Iterator[tuple[Window, float]]:
    """The usual values that miss by far less than their column's median, with the ratio."""
    for window, terms in window_values(table, windows):
        assert window.of
        pair = np.array([evaluate(window.of, table).to_numpy(), terms], dtype=float)
        with np.errstate(all="ignore"):
            pair = np.log(pair) if window.statistic == Statistic.OVER_USUAL else pair
        values, from_usual = pair[:, np.isfinite(pair).all(axis=0)]
        if 2 * len(values) >= table.height:
            deviations = np.abs([from_usual, values - np.median(values)])
            by_usual, by_median = np.quantile(deviations, _FAR, axis=1)
            if 0 < by_usual <= _BETTER_GUESS * by_median:
                yield window, by_usual / by_median


def _flooding(table: Table, windows: Sequence[Window]) -> list[Window]:
    """The shortest count of rows that rises far above its usual height, if any does."""
    counts = [
        window for window in windows if window.statistic == Statistic.COUNT and not window.per
    ]
    for window, rows in window_values(table, counts):
        if np.nanmax(rows) >= _FLOOD * (np.nanquantile(rows, _FAR) + 1):
            return [window]
    return []
