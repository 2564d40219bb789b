"""The report's timeline, and each incident's small plots. Places are in percent of a plot."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats
from sapwood.base.calendars import DAY
from sapwood.base.words import percent, printable
from sapwood.engines.population import Sample
from sapwood.features.clock import seconds_of, ticks_per_second
from sapwood.findings import Findings
from sapwood.incidents.change import ChangeOf
from sapwood.incidents.gathering import Gathering
from sapwood.incidents.traces import Trace
from sapwood.report.charts.axis import Axis
from sapwood.report.page.picture import ticks_in_percent
from sapwood.report.words import incidents as words
from sapwood.report.words.raw_lines import raw_lines

MOST_CARDS = 20
_PLOTS = 6  # of one incident
_BINS = 240
_VALUE_WIDTH = 1_000  # an opened incident has room for its values whole
_DIGIT_WIDTH = 3.5  # a digit's room on a phone
_LABEL_LANES = 3  # how many numbers may be stacked
_ROOM = 0.08  # above and below a small plot's readings


def incidents_section(among: Gathering, findings: Findings) -> dict[str, Any]:
    """What `report_incidents.html` takes. Ordinary incidents fill the room that is left."""
    listed, largest = words.worth_listing(among, MOST_CARDS), words.largest(among, MOST_CARDS)
    ordinary = [number for number in largest if not among.comparison(number).strong]
    numbers = [*listed, *ordinary][:MOST_CARDS]
    traces = among.traces(numbers, _PLOTS) if numbers else []
    return {
        "overview": words.overview(among, len(listed)) if largest else None,
        "lead": among.are_cases,
        "timeline": _timeline(among, findings.study.population.sample(), numbers),
        "cards": [
            _card(among, number, plots) | {"lines": raw_lines(findings, number)}
            for number, plots in zip(numbers, traces, strict=True)
        ],
    }


def _timeline(among: Gathering, sample: Sample, numbers: Sequence[int]) -> dict[str, Any]:
    seconds = seconds_of(sample.table.cells[among.clock.name])
    sample, seconds = sample.take(~np.isnan(seconds)), seconds[~np.isnan(seconds)]
    times = np.unique(np.r_[seconds, among.seconds])
    # A whole number of the clock's steps in each bin, or a regular series would look striped.
    step = float(np.median(np.diff(times))) if len(times) > 1 else 1.0
    width = step * np.ceil((np.ptp(times) + step) / step / _BINS)
    first, bins = times[0], int((np.ptp(times) + step / 2) // width) + 1

    def bin_of(when: Floats) -> Any:
        return ((when - first + step / 2) // width).astype(int).clip(0, bins - 1)

    def place(when: float) -> float:
        return round(float(100 * (when - first) / (width * bins)), 2)

    odd = np.bincount(bin_of(among.seconds), among.weights, bins).astype(float)
    rows = np.bincount(bin_of(seconds), sample.weights * ~sample.flags, bins).astype(float) + odd
    top = ("rows", np.where(rows > 0, 0, np.nan), rows)
    if column := _telling_number(among, numbers, sample, seconds):
        values = sample.table.cells[column].cast(float).to_numpy()
        lows, highs = np.full((2, bins), np.nan)
        np.fmin.at(lows, bin_of(seconds), np.where(np.isfinite(values), values, np.nan))
        np.fmax.at(highs, bin_of(seconds), np.where(np.isfinite(values), values, np.nan))
        top = (printable(column), lows, highs)
    spans = {n: tuple(map(place, among.span(n)[:2])) for n in numbers}
    axis = _time_axis(among, first, first + width * bins)
    return {
        "lanes": [
            _lane("normal", *top),
            _lane("odd", "anomalies", np.where(odd > 0, 0, np.nan), odd),
        ],
        "bins": bins,
        "bar": words.span_text(among, width),
        "shaded": [(start, round(end - start, 2)) for start, end in spans.values()],
        "labels": _labels({number: sum(spans[number]) / 2 for number in numbers}),
        "x": {"title": axis.title, "ticks": ticks_in_percent(axis)},
    }


def _telling_number(
    among: Gathering, numbers: Sequence[int], sample: Sample, seconds: Floats
) -> str | None:
    """In one series of readings, the rows' count says nothing, so the column that changed most."""
    gaps = np.diff(np.sort(seconds))
    if any(among.keys) or not len(gaps) or np.mean(np.isclose(gaps, np.median(gaps))) < 0.5:
        return None
    sizes: dict[str, float] = {}
    for change in (c for number in numbers for c in among.comparison(number).changes):
        if change.aspect == ChangeOf.LEVEL and change.column in sample.table.cells:
            sizes[change.column] = sizes.get(change.column, 0) + np.log1p(change.size)
    return max(sizes, key=sizes.__getitem__) if sizes and np.median(gaps) > 0 else None


def _lane(style: str, name: str, lows: Floats, highs: Floats) -> dict[str, Any]:
    """A stroke in each bin, from its low to its high, and never too short to see."""
    bottom, top = float(np.nanmin(lows)), float(np.nanmax(highs))
    at = np.flatnonzero(~np.isnan(lows))
    starts, ends = (100 - 96 * (v[at] - bottom) / (top - bottom or 1) for v in (lows, highs))
    boxes = zip(at, starts, np.maximum(starts - ends, 3), strict=True)
    return {
        "style": style,
        "name": name,
        "ends": words.number_pair(bottom, top),
        "path": "".join(f"M{x} {y:.1f}v-{height:.1f}h1v{height:.1f}z" for x, y, height in boxes),
    }


def _labels(places: dict[int, float]) -> list[tuple[int, float, int]]:
    """Each number with its place and lane. The largest incidents come first to the lowest lanes."""
    labels: list[tuple[int, float, int]] = []
    width = _DIGIT_WIDTH * (len(str(max(places, default=0))) + 1)
    for number, place in places.items():
        taken = {lane for _, other, lane in labels if abs(other - place) < width}
        if free := [lane for lane in range(_LABEL_LANES) if lane not in taken]:
            labels.append((number, round(place, 2), free[0]))
    return sorted(labels)


def _time_axis(among: Gathering, first: float, last: float) -> Axis:
    if among.clock.column.kind == "number":
        ticks = ticks_per_second(among.starts)
        return Axis(among.clock.name, first * ticks, last * ticks)
    start = among.starts[0]
    offset = start.utcoffset() if isinstance(start, datetime) else None
    shift = offset.total_seconds() if offset else 0
    return Axis(among.clock.name, (first + shift) / DAY, (last + shift) / DAY, is_time=True)


def _card(among: Gathering, number: int, traces: Sequence[Trace]) -> dict[str, Any]:
    comparison = among.comparison(number)
    return {
        "number": number,
        "title": words.title(among, number),
        "anomalies": int(among.counts[number - 1]),
        "strong": comparison.strong,
        "changes": words.what_happened(among, number, 3),
        "verdict": words.verdict_sentence(among, number),
        "rules": among.rules_of(number),
        "alike": among.alike(number),
        "plots": [_small_plot(among, trace) for trace in traces],
        "others": [
            words.change_text(among, change, _VALUE_WIDTH) for change in comparison.notable[_PLOTS:]
        ],
    }


def _small_plot(among: Gathering, trace: Trace) -> dict[str, Any]:
    """Draw a change, and caption it from the same two figures as its two dashed lines.

    Readings are evenly spaced, and an incident takes at least a fifth of the width.
    """
    change, parts = trace.change, trace.readings
    readings = np.r_[*parts, change.usual, change.during]
    low, high = float(np.nanmin(readings)), float(np.nanmax(readings))
    low = low if change.aspect == ChangeOf.LEVEL else 0.0
    inner = float(np.clip(len(parts[1]) / max(sum(map(len, parts)), 1), 0.2, 0.5))
    edges = 100 * np.array([0, (1 - inner) / 2, (1 + inner) / 2, 1])

    def height(values: Any) -> Any:
        return 100 * (1 - _ROOM - (1 - 2 * _ROOM) * (values - low) / (high - low or 1))

    def points(at: int, values: Floats) -> list[str]:
        xs = edges[at] + np.diff(edges)[at] * (np.arange(len(values)) + 0.5) / len(values)
        pairs = zip(xs, height(values), strict=True)
        return [f"{x:.1f} {y:.1f}" for x, y in pairs if not np.isnan(y)]

    before, during, after = map(points, range(3), parts)
    leads_in = bool(before) and trace.seconds_before is not None
    subject, usual, value = words.change_parts(among, change, _VALUE_WIDTH)
    if change.aspect in (ChangeOf.VALUE, ChangeOf.WORD):
        ends = (percent(low), percent(high))
    else:
        scale = words.pace_unit(among, change)[1] if change.aspect == ChangeOf.PACE else 1
        ends = words.number_pair(low * scale, high * scale)
    return {
        "subject": subject,
        "change": f"{usual} → {value}",
        "ends": ends,
        "usual": f"M0 {height(change.usual):.1f}h100",
        "now": f"M{edges[1]:.1f} {height(change.during):.1f}H{edges[2]:.1f}",
        "shaded": (round(edges[1], 1), round(100 * inner, 1)),
        "normal": _path(before + during[:1] if leads_in else before)
        + _path(during[-1:] + after if after else []),
        "odd": _path(during),
        "sides": [
            _side(among, trace.seconds_before, "before") if before else "nothing before",
            _side(among, trace.seconds_after, "after") if after else "nothing after",
        ],
    }


def _side(among: Gathering, seconds: float | None, side: str) -> str:
    return "other normal rows" if seconds is None else f"{words.span_text(among, seconds)} {side}"


def _path(points: Sequence[str]) -> str:
    """It ends in a stroke of hardly any length, so that one point alone shows as a dot."""
    return "M" + "L".join(points) + "h.01" if points else ""
