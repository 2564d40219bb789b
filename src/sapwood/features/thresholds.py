"""From a gap between two values to the condition with the shortest threshold in it."""

import math
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from sapwood.base.calendars import DAY, HOUR
from sapwood.features.feature import Encoding, Feature
from sapwood.rules.condition import Condition, on_window

_TIME_STEPS = tuple(
    int(seconds * 1e6) for seconds in (DAY, HOUR, 600, 60, 1, 1e-3, 1e-6)
)  # microseconds
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def condition_on(feature: Feature, op: str, value: Any = None) -> Condition:
    if feature.window:
        return on_window(feature.window, op, value)
    if feature.sentinels and not feature.categorical and op == "is missing":
        return condition_on(_as_written(feature), "in", feature.sentinels)
    first = feature.columns[0]
    codes = [column.missing for column in feature.columns]
    sources = [column.source for column in feature.columns]
    return Condition(
        feature.names,
        op,
        value,
        term=feature.term,
        kind=first.kind,
        missing=codes,
        zone=first.zone,
        sources=sources,
    )


def _as_written(feature: Feature) -> Feature:
    """Take a number's codes as values again, to say `gain = 99999` and not `gain is missing`."""
    (column,) = feature.columns
    declared = tuple(code for code in column.missing if code not in feature.sentinels)
    return replace(feature, columns=(replace(column, missing=declared),))


def bound_amid(encoding: Encoding, inside: float, outside: float) -> tuple[Condition, float]:
    """As `bound_between`, but in the middle half of the gap, to leave room on both sides.

    A far rounder number anywhere in the gap is unlikely to be there by chance, and so wins.
    """
    anywhere = bound_between(encoding, inside, outside)
    margin = float(outside) / 4 - float(inside) / 4
    if encoding.is_time or encoding.feature.numbering or not math.isfinite(margin):
        return anywhere
    margin = math.trunc(margin) if encoding.whole else margin
    if inside + margin == outside - margin:
        return anywhere
    amid = bound_between(encoding, inside + margin, outside - margin)
    return anywhere if _digits(anywhere[0].value) + 2 <= _digits(amid[0].value) else amid


def _digits(number: float) -> int:
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


def bound_between(
    encoding: Encoding, inside: float, outside: float, near: float | None = None
) -> tuple[Condition, float]:
    """A bound that keeps `inside` and cuts off `outside`, and the last float that it keeps.

    All are in the encoding's units. Of equally short thresholds, the one nearest `near` wins.
    """
    above = bool(inside > outside)
    if encoding.feature.numbering and encoding.whole and math.isfinite(inside + outside):
        return _bound_on_codes(encoding.feature, int(inside), int(outside))
    low, high = _finite(*sorted((float(inside), float(outside))))
    near = low / 2 + high / 2 if near is None else float(near)
    if encoding.whole and low.is_integer() and high.is_integer() and max(-low, high) < 2**64:
        origin = encoding.origin
        first, last = int(low) + above + origin, int(high) - (not above) + origin
        steps = _TIME_STEPS if encoding.is_time else None
        nearest = math.ceil(near) if above else math.floor(near)
        shift = _offset(encoding, nearest)  # a round time is round on the column's own clock
        whole = roundest_whole(first + shift, last + shift, nearest + origin + shift, steps) - shift
        limit = float(whole - origin)
        value: int | datetime = encoding.decode(whole) if encoding.is_time else whole
        return condition_on(encoding.feature, ">=" if above else "<=", value), limit
    threshold = shortest_between(low, high, near)
    if threshold is None:  # neighbouring floats
        limit, beyond = (high, low) if above else (low, high)
        if _digits(beyond) < _digits(limit):
            return condition_on(encoding.feature, ">" if above else "<", beyond), limit
        return condition_on(encoding.feature, ">=" if above else "<=", limit), limit
    shown = int(threshold) if threshold.is_integer() and abs(threshold) < 1e15 else threshold
    condition = condition_on(encoding.feature, ">" if above else "<", shown)
    return condition, math.nextafter(threshold, math.inf if above else -math.inf)


def _bound_on_codes(feature: Feature, inside: int, outside: int) -> tuple[Condition, float]:
    """At the start of a class if one lies between, as in `status >= 400`, or else at the code."""
    low, high = sorted((inside, outside))
    classes = feature.numbering.value if feature.numbering else ()
    starts = [start for start in classes if low < start <= high]
    if inside > outside:
        first = max(starts, default=inside)
        return condition_on(feature, ">=", first), first
    if starts:
        return condition_on(feature, "<", starts[0]), starts[0] - 1
    return condition_on(feature, "<=", inside), inside


def _offset(encoding: Encoding, moment: int) -> int:
    if not (encoding.is_time and encoding.feature.columns[0].zone):
        return 0
    offset: timedelta = encoding.decode(moment).utcoffset()
    return offset // timedelta(microseconds=1)


def _finite(low: float, high: float) -> tuple[float, float]:
    """Stand-ins for infinite ends, a step beyond the finite one."""
    if math.isinf(low) and math.isinf(high):
        return -1.0, 1.0
    largest = math.nextafter(math.inf, 0)
    if math.isinf(high):
        return low, min(low + max(abs(low), 1), largest)
    return (max(high - max(abs(high), 1), -largest) if math.isinf(low) else low), high


def roundest_whole(first: int, last: int, near: int, steps: tuple[int, ...] | None = None) -> int:
    """The multiple of the largest step that lies from first to last."""
    digits = len(str(max(abs(first), abs(last))))
    for step in steps or (10**power for power in range(digits, -1, -1)):
        lowest, highest = -(-first // step), last // step
        if lowest <= highest:
            return step * min(max((near + step // 2) // step, lowest), highest)
    return first


def shortest_between(low: float, high: float, near: float) -> float | None:
    """The decimal with the fewest digits strictly between, as float32 too where that can be."""
    coarsest = -math.ceil(math.log10(max(abs(low), abs(high))))
    narrow = max(abs(low), abs(high)) < _FLOAT32_MAX and _has_float32_between(low, high)
    middle = low / 2 + high / 2
    for digits in range(max(coarsest, -308), coarsest + 18):
        # If any decimal of this length is inside, the one nearest the middle is.
        for target in (near, middle):
            candidate = _rounded(target, digits)
            if low < candidate < high and (
                not narrow or np.float32(low) < np.float32(candidate) < np.float32(high)
            ):
                return candidate
    return middle if low < middle < high else None


def _rounded(number: float, digits: int) -> float:
    try:
        return round(number, digits) + 0.0  # never -0.0
    except OverflowError:
        return math.inf


def _has_float32_between(low: float, high: float) -> bool:
    return bool(np.nextafter(np.float32(low), np.float32(np.inf)) < np.float32(high))
