"""A row's value in a term over earlier rows, in words."""

from datetime import timedelta

from sapwood.base.words import counted, rounded, shorten
from sapwood.reasons.evidence import Reading, Usual, UsualCategories, UsualRange
from sapwood.report.reason_limits import limit_text
from sapwood.rules.condition import window_of
from sapwood.rules.window import Season, Statistic, Window

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_UNITS = {
    "day": timedelta(days=1),
    "hour": timedelta(hours=1),
    "minute": timedelta(minutes=1),
    "second": timedelta(seconds=1),
    "millisecond": timedelta(milliseconds=1),
}


def in_context(reading: Reading) -> str:
    """Such as `41 rows with this address in the last minute`. Empty for any other term."""
    window, value = window_of(reading.condition), reading.value
    if window is None or value is None:
        return ""
    of, key = (shorten(field.name) if field else "" for field in (window.of, window.per))
    with_key, for_key = (f" {word} this {key}" * bool(key) for word in ("with", "for"))
    when = f" in the last {_span(window.span)}" if window.span else ""
    match window.statistic:
        case Statistic.COUNT:
            return f"{counted(value, 'row')}{with_key}{when}"
        case Statistic.DISTINCT:
            return f"{counted(value, 'value', 'different values')} of {of}{with_key}{when}"
        case Statistic.MEAN:
            return f"{of} averages {_number(value)}{for_key}{when}"
        case Statistic.SINCE_PREVIOUS:
            return f"{_number(value)} s since the previous row{with_key}"
        case Statistic.FIRST_SEEN:
            return f"This {of} was {'not ' * value}seen{with_key}{when}"
    return f"{of} is {_number(reading.amount)}, {_beside_usual(window, reading)}"


def usual_in_context(reading: Reading, usual: Usual) -> str:
    """What normal rows have in that term, to follow `in_context`. Empty if plain words will do."""
    if (window := window_of(reading.condition)) is None:
        return ""
    if isinstance(usual, UsualCategories):
        return f"in normal rows it {'always' if reading.value else 'never'} was"
    if not isinstance(usual, UsualRange):
        return ""
    is_above = reading.value > usual.most
    edge = usual.most if is_above else usual.least
    if window.statistic == Statistic.MINUS_USUAL and (edge > 0) == is_above:
        side = "above" if is_above else "below"
        return f"normal rows are at most {_limit(abs(edge), up=True)} {side} their usual value"
    unit = {
        Statistic.SINCE_PREVIOUS: " s",
        Statistic.OVER_USUAL: " times their usual value",
        Statistic.MINUS_USUAL: " over their usual value",
    }.get(window.statistic, "")
    verb = "reach" if is_above else "have at least"
    return f"normal rows {verb} {_limit(edge, up=is_above)}{unit}"


def _beside_usual(window: Window, reading: Reading) -> str:
    is_ratio, amount = window.statistic == Statistic.OVER_USUAL, reading.amount
    key = f"this {shorten(window.per.name)}" if window.per else ""
    if is_ratio and not reading.value:  # 0 is no times whatever is usual
        return f"which is not usual for {key or 'the rows before'}"
    if window.season:
        is_weekly = window.season == Season.HOUR_OF_WEEK and reading.weekday
        days = f"{_DAYS[int(reading.weekday or 1) - 1]}s" if is_weekly else "rows"
        peers = f"{days} at {reading.hour:02}:00{f' with {key}' * bool(key)} usually have"
    else:
        peers = f"{key} usually has" if key else "the rows before usually have"
    usual = amount / reading.value if is_ratio else amount - reading.value
    return f"where {peers} {_number(usual)}" + f" ({_number(reading.value)} times)" * is_ratio


def _span(span: timedelta) -> str:
    unit = next(unit for unit, size in _UNITS.items() if not span % size)
    return unit if span == _UNITS[unit] else counted(span // _UNITS[unit], unit)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else rounded(value)[0]


def _limit(value: float, *, up: bool) -> str:
    text = limit_text(value, [], up=up)
    return f"{int(text):,}" if text.removeprefix("-").isdecimal() else text
