"""The terms over earlier rows that the built-in detector judges by.

With no labels to screen them by, a term is kept only where the table has the structure that it
measures: bursts, or a usual value that differs by entity or by hour.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.base.table import Column, Table
from sapwood.derive.window_order import microseconds
from sapwood.derive.windows import window_values
from sapwood.rules.evaluate import evaluate
from sapwood.rules.tree import Field
from sapwood.rules.window import MILLION, Statistic, Window
from sapwood.schema.context import candidate_windows
from sapwood.schema.schema import Schema

_PEAKS = (0.01, 0.001, 0.0001)  # the shares of the rows beyond a peak
_FEWEST_IN_PEAK = 3  # rows
_BURST = 3.0  # times the peak that the same rows would have at other times
_BLUR, _MOST_BLUR = 0.05, 3_600  # of the table's time, and in seconds
_SHOWN = 0.05  # of the rows: a term shows the bursts in which it has its highest counts
_MOST_BURST_TERMS = 3
_FAR = 0.9  # the quantile of deviations by which two guesses at a value are compared
_BETTER_GUESS = 0.6  # a usual value deviates at most so many times as much as the median does


class _Bursts(NamedTuple):
    window: Window
    excess: float  # of its peaks over those by chance, multiplied together
    at_peak: Bools
    shown: Bools


def detector_windows(table: Table, schema: Schema) -> list[Window]:
    """The table must hold whole entities, or whole stretches of time."""
    candidates = candidate_windows(table, schema)
    counts = [w for w in candidates if w.statistic in (Statistic.COUNT, Statistic.DISTINCT)]
    bursts = list(_bursts(table, counts)) if counts else []
    usual = [window for window in candidates if window.statistic.is_about_usual]
    worst_first = sorted(_better_guesses(table, usual), key=lambda guess: -guess[1])
    guesses = list({window.of: window for window, _ in worst_first}.values())
    if len({window.of for window in usual}) > 1:
        # A fault soon becomes a reading's recent level. The other readings show it for longer.
        guesses = [window for window in guesses if window.per or window.season]
    return [*_different([b for b in bursts if b.window.per] or bursts), *guesses]


def _different(bursts: Sequence[_Bursts]) -> list[Window]:
    """Each key's burstiest term and then the others, as long as their peaks are elsewhere."""
    by_excess, kept = sorted(bursts, key=lambda found: -found.excess), list[_Bursts]()
    keys = dict.fromkeys(found.window.per for found in bursts)  # the likeliest come first
    leading = [next(found for found in by_excess if found.window.per == key) for key in keys]
    for new in (*leading, *by_excess):
        if all(earlier.shown[new.at_peak].mean() < 0.5 for earlier in kept):
            kept.append(new)
    return [found.window for found in kept[:_MOST_BURST_TERMS]]


def _bursts(table: Table, windows: Sequence[Window]) -> Iterator[_Bursts]:
    """Times that are dealt out anew, and blurred, keep the busy entities and the busy hours."""
    name, random = windows[0].time.name, np.random.default_rng(0)
    seconds = microseconds(windows[0].time, table).cast(pl.Float64).to_numpy() / MILLION
    blur = min(_BLUR * (np.nanmax(seconds) - np.nanmin(seconds)), _MOST_BLUR)
    seconds = random.permutation(seconds) + blur * random.random(table.height)
    dealt = replace(table, cells=table.cells | {name: pl.Series(seconds, nan_to_null=True)})
    on_dealt = [replace(window, time=Field(name, Column("number"))) for window in windows]
    both = zip(window_values(table, windows), window_values(dealt, on_dealt), strict=True)
    for (window, counts), (_, by_chance) in both:
        peaks, usual_peaks = _peaks(counts, _PEAKS), _peaks(by_chance, _PEAKS)
        ratios = (peaks + 1) / (usual_peaks + 1)  # a count of 3 beside 1 says little
        if ratios.max() >= _BURST:
            is_high = counts > usual_peaks[ratios.argmax()]
            at_peak, shown = counts >= peaks[0], counts >= _peaks(counts, [_SHOWN])
            yield _Bursts(window, float(ratios.prod()), is_high & at_peak, is_high & shown)


def _peaks(counts: Floats, shares: Sequence[float]) -> Floats:
    depths = (np.array(shares) * len(counts)).astype(int).clip(_FEWEST_IN_PEAK)
    return np.asarray(np.sort(np.nan_to_num(counts)).take(len(counts) - depths, mode="clip"))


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


def departures(windows: Sequence[Window], terms: Floats) -> Floats:
    """[window, row]: how far each row is from those before it.

    A ratio can fall by 1 at most, so a fall stands out in a steady reading, and not in a payment.
    """
    usual = np.array([window.statistic == Statistic.OVER_USUAL for window in windows], float)
    return np.asarray(np.nan_to_num(np.abs(terms - usual[:, None])))
