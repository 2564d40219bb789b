"""The held-out figures in words."""

from sapwood.base.words import counted, percent, printable
from sapwood.features.clock import duration
from sapwood.rules.measures import AlertCounts, EpisodeRecall, HeldOut, Unit, unseen_units

_DAY = 86_400


def held_out_sentence(held_out: HeldOut) -> str:
    """The best guess, and the range to expect on the next file.

    >>> print(held_out_sentence(HeldOut(0.9, 0.8, 140, Unit.ROWS, (0.85, 0.95), (0.7, 0.9))))
    Held out, 80% at 90%. On more rows like these, expect 70–90% at 85–95% precision.
    """
    unseen = f", on {unseen_units(held_out.by, held_out.key)}" * (held_out.by != Unit.ROWS)
    guess = f"Held out{unseen}, {percent(held_out.recall)} at {percent(held_out.precision)}."
    if not (held_out.recall_range and held_out.precision_range):
        return printable(guess)
    ranges = f"{range_text(held_out.recall_range)} at {range_text(held_out.precision_range)}"
    if not (ends := what_the_ends_assume(held_out)):
        return printable(f"{guess} On more rows like these, expect {ranges} precision.")
    return printable(f"{guess} Next time, expect {ranges} precision: {ends}.")


def range_text(ends: tuple[float, float]) -> str:
    """
    >>> range_text((0.4, 0.93)), range_text((1, 1))
    ('40–93%', '100%')
    """
    low, high = map(percent, ends)
    return high if low == high else f"{low.removesuffix('%')}–{high}"


def what_the_ends_assume(held_out: HeldOut) -> str:
    """Nothing for independent rows, whose range is only that of chance."""
    if held_out.by in (Unit.ROWS, Unit.DUPLICATES):
        return ""
    new = f"a cause or {held_out.key}" if held_out.key else "a cause"
    return f"high for more of the same causes, low for {new} not yet seen"


def alerts_sentence(fitted: AlertCounts, held_out: AlertCounts | None) -> str:
    """Say what the rules would raise.

    >>> print(alerts_sentence(AlertCounts("ip", 23, 22, 14, 10), AlertCounts("ip", 9, 8, 2, 0.5)))
    With one alert for each ip and day, they catch 22 of 23 incidents, with 1.4 false alerts a day.
    Held out, 8 of 9 incidents, with 2 false alerts in 12 hours.
    """
    lines = [f"With one alert for each {fitted.entity} and day, they catch {_raised(fitted)}."]
    if held_out:
        lines.append(f"Held out, {_raised(held_out)}.")
    return "\n".join(map(printable, lines))


def _raised(alerts: AlertCounts) -> str:
    caught = f"{alerts.caught:,} of {counted(alerts.incidents, 'incident')}"
    if not alerts.false:
        return f"{caught}, with no false alert"
    rate = alerts.false / max(alerts.days, 1)
    # A rate a day would be a guess from less than one, and hard to read if under one.
    if alerts.days < 1 or rate < 1:
        span = counted(*duration(alerts.days * _DAY))
        return f"{caught}, with {counted(alerts.false, 'false alert')} in {span}"
    return f"{caught}, with {round(rate, 1 if rate < 10 else None):,g} false alerts a day"


def episodes_sentence(by_episode: EpisodeRecall) -> str:
    """
    >>> episodes_sentence(EpisodeRecall(25, 24, 5, 12.4))
    'Held out, 24 of 25 episodes were caught, typically after 5 rows and 12 seconds.'
    """
    verb = "was" if by_episode.caught == 1 else "were"
    caught = f"Held out, {by_episode.caught:,} of {counted(by_episode.episodes, 'episode')} {verb}"
    if by_episode.rows_before is None:
        return f"{caught} caught."
    if not (rows := round(by_episode.rows_before)):
        return f"{caught} caught, typically at the first row."
    seconds = by_episode.seconds_before or 0
    delay = f" and {counted(*duration(seconds))}" if seconds >= 1 else ""
    return f"{caught} caught, typically after {counted(rows, 'row')}{delay}."
