"""The terms over earlier rows that the built-in detector judges by.

With no labels to screen them by, a term is kept only where the table has the structure that it
measures: bursts, or a usual value that differs by entity or by hour.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.table import Table
from sapwood.derive.windows import window_values
from sapwood.features.context import candidate_windows
from sapwood.features.roles import Roles
from sapwood.rules.evaluate import evaluate
from sapwood.rules.window import Statistic, Window

_PEAKS = (0.01, 0.001, 0.0001)  # the shares of the rows beyond a peak
_FEWEST_IN_PEAK = 3  # rows
_BURST = 3.0  # times the peak that the same rows would have at other times
_BURST_OF_ALL = 5.0  # times the count in a busy window, where there is no key
_BUSY = 0.75  # a quantile
_FAR = 0.9  # the quantile of deviations by which two guesses at a value are compared
_BETTER_GUESS = 0.6  # a usual value deviates at most so many times as much as the median does


def detector_windows(table: Table, roles: Roles) -> list[Window]:
    """The table must hold whole entities, or whole stretches of time."""
    candidates = candidate_windows(table, roles)
    counts = [w for w in candidates if w.statistic in (Statistic.COUNT, Statistic.DISTINCT)]
    usual = [window for window in candidates if window.statistic.is_about_usual]
    if len({window.of for window in usual}) > 1:
        # A fault soon becomes a reading's recent level. The other readings show it for longer.
        usual = [window for window in usual if window.per or window.season]
    bursts = _best(_bursts_of_entities(table, [window for window in counts if window.per]))
    bursts = bursts or _best(_bursts_of_all(table, [window for window in counts if not window.per]))
    return [*bursts, *_best(_better_guesses(table, usual))]


def _best(found: Iterator[tuple[object, Window, float]]) -> list[Window]:
    """Of the windows on each subject, the first of those with the most merit."""
    merits: dict[object, dict[Window, float]] = defaultdict(dict)
    for subject, window, merit in found:
        merits[subject][window] = merit
    return [max(rivals, key=rivals.__getitem__) for rivals in merits.values()]


def _bursts_of_entities(
    table: Table, windows: Sequence[Window]
) -> Iterator[tuple[object, Window, float]]:
    """Dealing the times out anew keeps busy entities and busy hours, and breaks up only bursts."""
    if not windows:
        return
    clock, order = windows[0].time.name, np.random.default_rng(0).permutation(table.height)
    dealt = replace(table, cells=table.cells | {clock: table.cells[clock].gather(order)})
    both = zip(window_values(table, windows), window_values(dealt, windows), strict=True)
    for (window, counts), (_, by_chance) in both:
        if (ratios := _peaks(counts) / _peaks(by_chance)).max() >= _BURST:
            yield window.per, window, float(ratios.prod())


def _bursts_of_all(
    table: Table, windows: Sequence[Window]
) -> Iterator[tuple[object, Window, float]]:
    for window, counts in window_values(table, windows):
        if (ratios := _peaks(counts) / (np.nanquantile(counts, _BUSY) + 1)).max() >= _BURST_OF_ALL:
            yield None, window, float(ratios.prod())


def _peaks(counts: Floats) -> Floats:
    """One more than each, since a count of 3 beside 1 says little."""
    ordered = np.sort(np.append(counts[~np.isnan(counts)], 0))
    depths = (np.array(_PEAKS) * len(ordered)).astype(int).clip(_FEWEST_IN_PEAK)
    return np.asarray(ordered.take(len(ordered) - depths, mode="clip") + 1)


def _better_guesses(
    table: Table, windows: Sequence[Window]
) -> Iterator[tuple[object, Window, float]]:
    """Where a column's usual value is a far better guess at it than its median is."""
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
                yield window.of, window, -by_usual / by_median


def departures(windows: Sequence[Window], terms: Floats) -> Floats:
    """[window, row]: how far each row is from those before it.

    A difference counts both ways. An amount far below the usual one is seldom of note.
    """
    both_ways = np.array([window.statistic == Statistic.MINUS_USUAL for window in windows], bool)
    return np.nan_to_num(np.where(both_ways[:, None], np.abs(terms), terms))
