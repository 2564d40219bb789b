"""The windowed tier: its terms over earlier rows, and how each search picks among them."""

from collections.abc import Sequence

import numpy as np

from sapwood.derive.window_order import OrderedRows
from sapwood.derive.windows import window_values
from sapwood.engines.population import Sample, any_match
from sapwood.export.targets import window_for
from sapwood.judge.entries import Entry
from sapwood.judge.filters import filtered_windows
from sapwood.rules.evaluate import evaluate
from sapwood.rules.rule import PlainRule, windows_in
from sapwood.rules.window import Window
from sapwood.schema.context import context_keys, windows_per
from sapwood.search.binning import bin_edges, to_codes
from sapwood.search.fitting import Fit, fit_rules
from sapwood.search.grid import Grid
from sapwood.search.screening import BinnedRows, Screening, screen
from sapwood.search.space import SearchSpace

_SCREENED_ROWS = 30_000
# Runners-up are computed on all rows too, for the folds to choose from, while that is cheap.
# The best one always is, since the screened rows are too few to show a rare false alarm.
_MOST_TERMS, _MOST_VALUES = 32, 2_000_000


def promising_windows(general: Entry) -> list[Window]:
    """Choose the terms to compute on all rows: none, unless one adds to the general rules."""
    study, units = general.study, general.plan.units
    rows, clock, keys = study.everyone, study.schema.who_and_when.clock, context_keys(study.schema)
    if clock is None:
        return []
    # Rules that were found on all the rows may fit them by fencing in each episode, and so seem to
    # leave nothing to explain. A fold's rules leave what they could not foresee.
    known = [*study.request.saved.rules, *general.fits[-1].rules]
    chosen, evidence = list[Window](), dict[Window, float]()
    # A large table is screened on whole entities, and so on other rows for each key.
    for sharing_rows in [keys] if rows.height <= _SCREENED_ROWS else [[key] for key in keys]:
        key = sharing_rows[0]
        sample = rows.whole_entities(key.name if key else None, clock.name, _SCREENED_ROWS)
        offered = windows_per(sharing_rows, sample.table, study.schema)
        offered += filtered_windows(offered, general.rules, sample, study)
        if windows := [w for each in offered if (w := window_for(study.options["target"], each))]:
            sample = sample._replace(weights=units.weights_of_whole_alerts(sample))
            screening = _screened(windows, sample, study.among, known, float(units.shares.mean()))
            chosen += screening.chosen
            evidence |= screening.evidence
    runners_up = [window for window in evidence if evidence[window] and window not in chosen]
    room = min(_MOST_TERMS, _MOST_VALUES // rows.height) - len(chosen)
    return chosen and chosen + sorted(runners_up, key=lambda w: -evidence[w])[: max(room, 1)]


def _screened(
    windows: Sequence[Window],
    sample: Sample,
    among: PlainRule | None,
    known: Sequence[PlainRule],
    share: float,
) -> Screening:
    """Rank terms on the rows of `among`, which all rows come before.

    `share` is that of an episode that an anomaly has, on average.
    """
    # In order of time, so that the order of the file has no say in the bins.
    table, rows = sample.table, OrderedRows.by_time(windows[0].time, sample.table).rows
    if among:
        rows = rows[any_match([among], table)[rows]]
    odd, weights = sample.flags[rows], sample.weights[rows]
    if odd.all() or not odd.any():
        return Screening([], {})
    amounts = dict.fromkeys(w.of for w in windows if w.of and w.statistic.takes_number)
    terms = {window: values[rows] for window, values in window_values(table, windows)}
    columns = [evaluate(amount, table).to_numpy().astype(float)[rows] for amount in amounts]
    values = np.array([*terms.values(), *columns])
    weights = weights * np.where(odd, share / weights[odd].mean(), 1 / weights[~odd].mean())
    codes = to_codes(values, bin_edges(values, odd))
    binned = BinnedRows([*terms, *[None] * len(columns)], codes, odd, weights)
    return screen(binned, any_match(known, table)[rows])


def fit_with_windows(
    grid: Grid, space: SearchSpace, random: np.random.Generator, start: Sequence[PlainRule]
) -> Fit:
    """Search with the terms that these rows choose, so that a fold's test rows have no say."""
    if grid.odd.all() or not grid.odd.any():
        return Fit([])
    windows = windows_in(start) if start else screen(BinnedRows.of(grid)).chosen
    kept = [feature.window in (None, *windows) for feature in grid.features]
    return fit_rules(grid.select(np.flatnonzero(kept)), space, random, start)
