"""Round places along an axis, and their labels."""

import math
from calendar import month_abbr
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import chain, count

import numpy as np

from sapwood.base.calendars import DAY, is_placeholder
from sapwood.base.words import exact

Ticks = dict[float, str]

_MOST = 7
_ROOM = 50  # characters, with two between labels
_SECONDS = (1, 5, 15, 30, 60, 300, 900, 1_800, 3_600, 10_800, 21_600, 43_200)
_DAYS, _MONTHS = (1, 2, 3, 7, 14), (1, 2, 3, 6)


def linear_ticks(low: float, high: float, *, whole: bool = False) -> Ticks:
    """Multiples of 1, 2 or 5 times a power of ten.

    >>> list(linear_ticks(-0.02, 0.33).values()), list(linear_ticks(0, 61_000).values())[:2]
    (['0', '0.05', '0.1', '0.15', '0.2', '0.25', '0.3'], ['0', '10k'])
    """

    def every(step: float) -> Ticks:
        places = (float(f"{step * n:.15g}") for n in _multiples(low, high, step))
        return {at: _short(at) if step >= 1000 else f"{at:.15g}" for at in places}

    least = max((high - low) / (_MOST + 1), whole)
    return _first_to_fit(map(every, _round_steps(least)))


def log_ticks(low: float, high: float, linear_within: float) -> Ticks:
    """Zero and powers of ten, with 2 and 5 times those if there is room."""
    first, last = round(math.log10(linear_within)), math.ceil(math.log10(max(-low, high)))

    def every(decades: int, digits: Iterable[int] = (1,)) -> Ticks:
        # A label at the end of the linear part would crowd zero where the decades are narrow.
        powers = range(first + (decades > 1 and low <= 0) * (decades - 1), last + 1, decades)
        sizes = [float(f"{digit}e{power}") for digit in digits for power in powers]
        places = sorted([0.0, *sizes, *(-size for size in sizes)])
        return {at: _short(at) for at in places if low <= at <= high}

    fine = every(1, (1, 2, 5))
    return fine if _fits(fine) else _first_to_fit(map(every, count(1)))


def time_ticks(low: float, high: float) -> Ticks:
    """Places are days since 1970.

    >>> list(time_ticks(0.6, 1.4).values())
    ['15:00', '18:00', '21:00', 'Jan 2', '03:00', '06:00', '09:00']
    """
    return _first_to_fit(_calendars(low, high))


def date_at(place: float) -> str:
    day = np.datetime64(math.floor(place), "D")
    return exact(day.item()) if _lacks_year(day) else str(day)


def _lacks_year(day: np.datetime64) -> bool:
    known = day.item()  # a number, beyond the years that Python has
    return isinstance(known, date) and is_placeholder(known)


def _calendars(low: float, high: float) -> Iterator[Ticks]:
    least = (high - low) / (_MOST + 1)
    for step in (seconds for seconds in _SECONDS if seconds >= least * DAY):
        seconds = (step * n for n in _multiples(low * DAY, high * DAY, step))
        yield {second / DAY: _clock(second, step) for second in seconds}
    for step in (days for days in _DAYS if days >= least):
        yield {step * n: _day(step * n) for n in _multiples(low, high, step)}
    first, last = (
        np.datetime64(math.floor(end), "D").astype("M8[M]").astype(int) for end in (low, high)
    )
    for months in chain(_MONTHS, (12 * round(years) for years in _round_steps(1))):
        if 31 * months >= least:
            # Counted from the year 0, so that the years are round.
            counted = _multiples(first + 12 * 1970, last + 12 * 1970, months)
            starts = (np.datetime64(months * n - 12 * 1970, "M") for n in counted)
            days = {float(start.astype("M8[D]").astype(int)): _month(start) for start in starts}
            yield {
                at: text[:-3] if months >= 12 else text for at, text in days.items() if at >= low
            }


def _month(start: np.datetime64) -> str:
    return f"{start.item():%b}" if _lacks_year(start) else str(start)


def _clock(second: int, step: int) -> str:
    time = str(np.datetime64(second, "s"))[-8:]
    return time[: 5 if step >= 60 else 8] if second % DAY else _day(second // DAY)


def _day(place: int) -> str:
    *_, month, day = str(np.datetime64(place, "D")).split("-")
    return f"{month_abbr[int(month)]} {int(day)}"


def _multiples(low: float, high: float, step: float) -> range:
    return range(math.ceil(low / step), math.floor(high / step) + 1)


def _round_steps(least: float) -> Iterator[float]:
    powers = count(math.floor(math.log10(least)))
    steps = (float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5))
    return (step for step in steps if step >= least)


def _fits(ticks: Ticks) -> bool:
    widest = max(map(len, ticks.values()), default=0)
    return len(ticks) <= max(2, min(_MOST, _ROOM // (widest + 2)))


def _first_to_fit(finest_first: Iterable[Ticks]) -> Ticks:
    return next(filter(_fits, finest_first))


def _short(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.15g}{suffix}"
    return f"{value:.15g}"
