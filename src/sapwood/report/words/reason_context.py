"""A row's value in a term over earlier rows, in words."""

from datetime import timedelta

from sapwood.base.words import counted, rounded, shorten
from sapwood.reasons.evidence import Reading, Usual, UsualCategories, UsualRange
from sapwood.report.words.reason_limits import limit_text
from sapwood.rules.condition import window_of
from sapwood.rules.window import Season, Window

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
    of = shorten(window.of.name) if window.of else ""
    if window.statistic.is_about_usual:
        return f"{of} is {_number(reading.amount)}, {_beside_usual(window, reading)}"
    return window.statistic.reading.format(
        of=of,
        number=_number(value),
        rows=counted(value, "row"),
        values=counted(value, "value", "different values"),
        seen="not seen" if value else "seen",
        with_key=_naming_key(window, " with"),
        for_key=_naming_key(window, " for"),
        where=f" where {window.filter_text}" if window.where else "",
        when=f" in the last {_span(window.span)}" if window.span else "",
    )


def usual_in_context(reading: Reading, usual: Usual) -> str:
    """What normal rows have in that term, to follow `in_context`. Empty if plain words will do."""
    if (window := window_of(reading.condition)) is None:
        return ""
    if isinstance(usual, UsualCategories):
        return f"in normal rows it {'always' if reading.value else 'never'} was"
    if not isinstance(usual, UsualRange):
        return ""
    is_above = reading.value > usual.most
    edge, side, verb = (
        (usual.most, "above", "reach") if is_above else (usual.least, "below", "have at least")
    )
    statistic = window.statistic
    if statistic.is_about_usual and statistic.sign == "-" and (edge > 0) == is_above:
        return f"normal rows are at most {_limit(abs(edge), up=True)} {side} their usual value"
    return f"normal rows {verb} {_limit(edge, up=is_above)}{statistic.unit_in_words}"


def _beside_usual(window: Window, reading: Reading) -> str:
    is_ratio, amount = window.statistic.sign == "/", reading.amount
    peers, verb = (
        (f"this {shorten(window.per.name)}", "has") if window.per else ("the rows before", "have")
    )
    if is_ratio and not reading.value:  # 0 is no times whatever is usual
        return f"which is not usual for {peers}"
    if window.season:
        days = _DAYS[reading.weekday - 1] if window.season == Season.HOUR_OF_WEEK else "row"
        peers, verb = f"{days}s at {reading.hour:02}:00{_naming_key(window, ' with')}", "have"
    if is_ratio:
        usual = f"{_number(amount / reading.value)} ({_number(reading.value)} times)"
    else:
        usual = _number(amount - reading.value)
    return f"where {peers} usually {verb} {usual}"


def _naming_key(window: Window, word: str) -> str:
    return f"{word} this {shorten(window.per.name)}" if window.per else ""


def _span(span: timedelta) -> str:
    unit = next(unit for unit, size in _UNITS.items() if not span % size)
    return unit if span == _UNITS[unit] else counted(span // _UNITS[unit], unit)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else rounded(value)[0]


def _limit(value: float, *, up: bool) -> str:
    text = limit_text(value, [], up=up)
    return f"{int(text):,}" if text.removeprefix("-").isdecimal() else text
