"""A changed column's readings before, during and after an incident, for plotting."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.incidents.change import Aspect, Change
from sapwood.incidents.comparing import Surroundings
from sapwood.incidents.ordered import NO_ROW, Span

_MOST_READINGS = 60  # during the incident
_SIDE_READINGS = 30  # at least, on each side
_ROWS_FOR_SHARE = 10  # in one reading, where the incident has rows enough


class Trace(NamedTuple):
    """A reading is of a few consecutive rows: their median, a value's share, or their pace."""

    change: Change
    before: Floats
    during: Floats
    after: Floats
    first: float  # the seconds of the first row that was read, and of the last
    last: float


def traces_of(surroundings: Surroundings, span: Span, changes: Sequence[Change]) -> list[Trace]:
    rows, around = surroundings.rows, surroundings.rows.around(span)
    traces, length = [], len(around.anomalies)
    for change in changes:
        gauge = next(g for g in surroundings.gauges if (g.column, g.aspect) == change[:2])
        each = math.ceil(length / _MOST_READINGS)
        if change.aspect != Aspect.LEVEL:
            each = max(each, min(_ROWS_FOR_SHARE, math.ceil(length / 3)))
        side = max(length, _SIDE_READINGS * each)
        # The gap before an incident's first row is not part of its pace.
        during = around.anomalies[int(change.aspect == Aspect.PACE) :]
        parts = (around.before[-side:], during, around.after[:side])
        readings = [gauge.readings(_in_lines(part, each), change.value) for part in parts]
        seconds = rows.seconds[np.concatenate(parts)]
        traces.append(Trace(change, *readings, seconds.min(), seconds.max()))
    return traces


def _in_lines(rows: Ints, each: int) -> Ints:
    """Lines of about so many rows, with none much shorter than the others."""
    ends = np.linspace(0, len(rows), math.ceil(len(rows) / each) + 1).round().astype(int)
    places = ends[:-1, None] + np.arange(each)
    return np.where(places < ends[1:, None], np.r_[rows, [NO_ROW] * each][places], NO_ROW)
