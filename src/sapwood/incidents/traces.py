"""A changed column's readings before, during and after an incident, for plotting."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.engines.population import Span
from sapwood.incidents.change import Change, ChangeOf
from sapwood.incidents.comparing import Surroundings
from sapwood.incidents.departures import Level
from sapwood.incidents.ordered import NO_ROW

_MOST_READINGS = 80  # during the incident
_SIDE_READINGS = 30  # at least, on each side
_ROWS_FOR_SHARE = 10  # in one reading, where the incident has rows enough


class Trace(NamedTuple):
    """A reading is of a few consecutive rows: their level, a value's share, or their pace."""

    change: Change
    readings: list[Floats]  # before, during and after
    seconds_before: float  # how far the readings reach from the incident
    seconds_after: float


def traces_of(surroundings: Surroundings, span: Span, changes: Sequence[Change]) -> list[Trace]:
    rows = surroundings.rows
    around = rows.around(span, is_counted=surroundings.is_counted)
    traces, length = [], len(around.during)
    for change in changes:
        gauge = next(g for g in surroundings.gauges if (g.column, g.aspect) == change[:2])
        each = math.ceil(length / _MOST_READINGS)
        if change.aspect != ChangeOf.LEVEL:
            each = max(each, min(_ROWS_FOR_SHARE, math.ceil(length / 3)))
        side = max(length, _SIDE_READINGS * each)
        # The gap before an incident's first row is not part of its pace.
        during = around.during[int(change.aspect == ChangeOf.PACE) :]
        parts = (around.before[-side:], during, around.after[:side])
        lines = [_in_lines(part, each) for part in parts]
        if isinstance(gauge, Level) and change.is_peak:
            readings = [
                gauge.extremes(some, highest=change.during > change.usual) for some in lines
            ]
        else:
            readings = [gauge.readings(some, change.value) for some in lines]
        seconds = np.r_[rows.seconds[np.concatenate(parts)], span.start, span.end]
        sides = (span.start - seconds.min(), seconds.max() - span.end)
        traces.append(Trace(change, readings, *sides))
    return traces


def _in_lines(rows: Ints, each: int) -> Ints:
    """Lines of about so many rows, with none much shorter than the others."""
    ends = np.linspace(0, len(rows), math.ceil(len(rows) / each) + 1).round().astype(int)
    places = ends[:-1, None] + np.arange(each)
    return np.where(places < ends[1:, None], np.r_[rows, [NO_ROW] * each][places], NO_ROW)
