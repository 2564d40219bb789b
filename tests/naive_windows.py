"""The terms over earlier rows, straight from their definitions: one row at a time, in Python."""

import math
from datetime import UTC, date, datetime, timedelta
from statistics import median
from zoneinfo import ZoneInfo

from naive import TICKS, holds

from sapwood.rules.statistics import Statistic
from sapwood.rules.window import Season

MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def naive_window(window, rows):
    """The window's value in each row, or None. A row is a dict of plain values."""
    times = [_microseconds(_cell(row, window.time), window.time.column.kind) for row in rows]
    keys = [_cell(row, window.per) if window.per else "all" for row in rows]
    values = [_cell(row, window.of) if window.of else None for row in rows]
    if window.statistic.takes_number:
        values = [None if v is None else float(v) for v in values]
    placed = [at for at in range(len(rows)) if times[at] is not None and keys[at] is not None]
    placed.sort(key=times.__getitem__)
    seasons = {at: _season(window, _cell(rows[at], window.time), times[at]) for at in placed}
    passing = {at for at in placed if all(holds(c, rows[at]) for c in window.where)}
    results = [None] * len(rows)
    for at in placed:
        peers = [p for p in placed if keys[p] == keys[at] and seasons[p] == seasons[at]]
        results[at] = _value(window, at, peers, times, values, passing)
    return results


def _value(window, at, peers, times, values, passing):
    now, value, earlier = times[at], values[at], peers[: peers.index(at)]
    start = now - window.span // MICROSECOND if window.span else -math.inf
    inside = [p for p in peers if start <= times[p] <= now]
    if window.fixed:
        inside = [p for p in peers if times[p] // (now - start) == now // (now - start)]
    inside = [p for p in inside if p in passing]
    present = [values[p] for p in inside if values[p] is not None]
    match window.statistic:
        case Statistic.COUNT:
            return len(inside)
        case Statistic.DISTINCT:
            return len(set(present))
        case Statistic.MEAN:
            clipped = [min(max(v, -1e15), 1e15) for v in present]
            millionths = sum(math.floor((v - math.floor(v)) * 1e6 + 0.5) for v in clipped)
            total = sum(map(math.floor, clipped)) * 1e6 + millionths
            return total / (len(present) * 1e6) if present else None
        case Statistic.SINCE_PREVIOUS:
            return float(now - times[earlier[-1]]) / 1e6 if earlier else None
    before = [values[p] for p in earlier if times[p] >= start and values[p] is not None]
    if value is None or len(before) < 5:
        return None
    if window.statistic == Statistic.FIRST_SEEN:
        return value not in before
    usual = median(before[-50:])
    if window.statistic == Statistic.MINUS_USUAL:
        result = value - usual
    else:
        result = value / usual if usual else math.nan
    return None if math.isnan(result) else result


def _cell(row, field):
    value = row[field.name]
    return None if value != value or value in field.column.missing else value


def _microseconds(time, kind):
    if time is None:
        return None
    if isinstance(time, date):
        moment = time if isinstance(time, datetime) else datetime(*time.timetuple()[:3], tzinfo=UTC)
        return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND
    scaled = time * (1e6 / TICKS.get(kind, 1)) + 0.5
    return math.floor(scaled) if abs(scaled) < 4e18 else None


def _season(window, time, microseconds):
    if not window.season:
        return None
    moment = EPOCH + microseconds * MICROSECOND
    if getattr(time, "tzinfo", None):
        zone = window.time.column.zone
        moment = moment.astimezone(ZoneInfo(zone) if zone else time.tzinfo)
    return moment.hour, moment.weekday() if window.season == Season.HOUR_OF_WEEK else None
