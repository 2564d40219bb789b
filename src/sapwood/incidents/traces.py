"""A changed column's readings before, during and after an incident, for plotting."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.engines.population import Span
from sapwood.incidents.change import Change, ChangeOf, UsualFrom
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
    # How far the readings reach from the incident. None if they are the table's normal rows.
    seconds_before: float | None
    seconds_after: float


def traces_of(surroundings: Surroundings, span: Span, changes: Sequence[Change]) -> list[Trace]:
    rows = surroundings.rows
    around = rows.around(span, is_counted=surroundings.is_counted)
    # The baseline takes the place of its side, so that a plot shows what its caption compares.
    usual_from, baseline = rows.baseline_of(span, around, is_log=surroundings.is_log)
    before, after = baseline[::-1], around.after
    if usual_from == UsualFrom.AFTER:
        before, after = around.before, baseline
    traces, length = [], len(around.during)
    for change in changes:
        gauge = next(g for g in surroundings.gauges if (g.column, g.aspect) == change[:2])
        each = math.ceil(length / _MOST_READINGS)
        if change.aspect != ChangeOf.LEVEL:
            each = max(each, min(_ROWS_FOR_SHARE, math.ceil(length / 3)))
        side = max(length, _SIDE_READINGS * each)
        # The gap before an incident's first row is not part of its pace.
        during = around.during[int(change.aspect == ChangeOf.PACE) :]
        parts = (before[-side:], during, after[:side])
        lines = [_in_lines(part, each) for part in parts]
        if isinstance(gauge, Level) and change.is_peak:
            readings = [
                gauge.extremes(some, highest=change.during > change.usual) for some in lines
            ]
        else:
            readings = [gauge.readings(some, change.value) for some in lines]
        since = span.start - rows.seconds[parts[0]].min(initial=span.start)
        until = rows.seconds[parts[2]].max(initial=span.end) - span.end
        traces.append(
            Trace(change, readings, None if usual_from == UsualFrom.TABLE else since, until)
        )
    return traces


def _in_lines(rows: Ints, each: int) -> Ints:
    """Lines of about so many rows, with none much shorter than the others."""
    ends = np.linspace(0, len(rows), math.ceil(len(rows) / each) + 1).round().astype(int)
    places = ends[:-1, None] + np.arange(each)
    return np.where(places < ends[1:, None], np.r_[rows, [NO_ROW] * each][places], NO_ROW)
