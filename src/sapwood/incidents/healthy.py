"""How far columns move in healthy stretches. An incident's changes are measured by that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.incidents.change import NOTABLE
from sapwood.incidents.departures import LEVEL_ROWS, Departures, Gauge
from sapwood.incidents.ordered import (
    FEWEST_BASELINE_ROWS,
    NO_ROW,
    EntityRows,
    Stretches,
    at_even_steps,
    baseline_length,
)

_STRETCHES = 200
_FEWEST_STRETCHES = 20
_ENOUGH_TO_OUTDO = 10  # stretches that do not overlap
_UNIT = 0.9  # this quantile of a column's healthy departures is a change of size 1
SELDOM = 0.95  # a strong incident changes more than this share of the healthy stretches do
_LARGEST_SIZE = 1_000.0  # as of a column that never moves otherwise


class Yardstick(NamedTuple):
    units: list[Floats]  # for each gauge, one for each of its ways of measuring
    strong_above: float
    length: int  # of the healthy stretches
    pooled: bool

    @classmethod
    def of(cls, gauges: Sequence[Gauge], stretches: Stretches) -> "Yardstick":
        departures = [gauge.departures(stretches) for gauge in gauges]
        length = stretches.during.shape[1]
        units = [
            _units(np.nan_to_num(found.distances)).clip(gauge.noise / length**0.5)
            for gauge, found in zip(gauges, departures, strict=True)
        ]
        never_strong = cls(units, np.inf, length, stretches.pooled)
        largest = never_strong.measure(gauges, departures)[0].max(axis=0)
        if len(largest) < _FEWEST_STRETCHES:
            return never_strong
        # A few stretches miss much of what is healthy, and overlapping ones add little.
        rows = np.union1d(stretches.during, stretches.baseline[:, :LEVEL_ROWS])
        separate = len(rows) / (length + LEVEL_ROWS)
        seldom = max(float(np.quantile(largest, SELDOM)), 1)
        bar = (1 + 2 / separate**0.5) * seldom
        # Long stretches are always few. To outdo every one of them is then enough.
        bar = min(bar, largest.max()) if separate >= _ENOUGH_TO_OUTDO else bar
        return never_strong._replace(strong_above=max(bar, NOTABLE))

    def measure(
        self, gauges: Sequence[Gauge], departures: Sequence[Departures]
    ) -> tuple[Floats, Ints]:
        """[gauge, stretch]: each change's size, and the way of measuring that shows it best."""
        sizes, ways = [], []
        for gauge, found, units in zip(gauges, departures, self.units, strict=True):
            distances = np.nan_to_num(found.distances)
            least = np.maximum(distances / _LARGEST_SIZE, 1e-300)
            each = (distances / np.maximum(units[:, None], least)).round(6)
            sizes.append((each.T * gauge.emphasis).max(axis=1))
            ways.append(each.argmax(axis=0))
        return np.array(sizes), np.array(ways)


def healthy_stretches(
    rows: EntityRows, ranges: Ints, length: int, *, own_baseline: bool
) -> Stretches | None:
    """Runs of one entity's normal rows, from among those in the `ranges`.

    They are shorter than asked where too few entities have so many rows. Their baseline is the
    rows just before them or, without `own_baseline`, the table's ordinary rows.
    """
    firsts, ends = np.searchsorted(rows.normal, ranges).reshape(-1, 2).T
    lead, depth = FEWEST_BASELINE_ROWS * own_baseline, baseline_length(length)
    while True:
        counts = np.maximum(ends - firsts - lead - length + 1, 0)
        if length == 1 or counts.sum() >= max(_FEWEST_STRETCHES, length):
            break
        length //= 2
    if not counts.any():
        return None
    chosen = at_even_steps(np.arange(counts.sum()), _STRETCHES)
    entities = np.searchsorted(counts.cumsum(), chosen, "right")
    starts = (firsts + lead - counts.cumsum() + counts)[entities] + chosen
    during = rows.normal[starts[:, None] + np.arange(length)]
    if own_baseline:
        earlier = starts[:, None] - 1 - np.arange(depth)
        baseline = np.where(earlier >= firsts[entities, None], rows.normal[earlier.clip(0)], NO_ROW)
    else:
        baseline = np.tile(rows.ordinary_rows(depth), (len(starts), 1))
    return Stretches(during, baseline, pooled=len(firsts) > 1)


def _units(distances: Floats) -> Floats:
    """The root mean square is the larger for a column that is mostly still, but jumps at times."""
    spread = np.sqrt((distances**2).mean(axis=1))
    units: Floats = np.maximum(np.quantile(distances, _UNIT, axis=1), spread)
    # A median that never moves may still take one step of a rounded column.
    return units if units.all() or not units.any() else units.clip(distances[distances > 0].min())
