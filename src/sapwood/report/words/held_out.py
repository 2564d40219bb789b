"""The held-out figures in words."""

from sapwood.base.calendars import DAY
from sapwood.base.words import anomalies, counted, percent, printable
from sapwood.features.clock import duration
from sapwood.rules.measures import AlertCounts, EpisodeRecall, HeldOut, Unit

_WIDEST = 0.75  # a wider range tells nothing


def held_out_sentence(held_out: HeldOut) -> str:
    """Say what to expect on the next file: the best guess, and its range.

    >>> print(held_out_sentence(HeldOut(0.9, 0.8, 140, Unit.ROWS, (0.85, 0.95), (0.7, 0.9))))
    On more rows like these, expect to catch 80% (70–90%), with 90% (85–95%) of matches right.
    """
    where, recall, precision = _rows_ahead(held_out), held_out.recall, held_out.precision
    if not recall:
        return f"Expect little on {where}: in a test, such rules caught none of the anomalies."
    recalls, precisions = held_out.recall_range, held_out.precision_range
    test = f"such rules caught {percent(recall)}, and {percent(precision)} of matches were right"
    if not (recalls and precisions):
        return f"In a test on {where}, {test}."
    are_independent = held_out.by in (Unit.ROWS, Unit.DUPLICATES)
    if any(high - low > _WIDEST for low, high in (recalls, precisions)):
        few = "anomalies" if are_independent else "incidents"
        return f"There are too few {few} to tell what to expect on {where}. In a test, {test}."
    expected = (
        f"On {where}, expect to catch {_with_range(recall, recalls)}, "
        f"with {_with_range(precision, precisions)} of matches right"
    )
    if are_independent:
        return f"{expected}."
    return f"{expected}: the low ends if new causes appear, the high if none do."


def _rows_ahead(held_out: HeldOut) -> str:
    """Name the rows that the held-out ones stand for."""
    if held_out.by == Unit.GROUP:
        return printable(f"other values of {held_out.key}") if held_out.key else "other groups"
    if held_out.by == Unit.DUPLICATES:
        return "rows that repeat none of these"
    return "more rows like these" if held_out.by == Unit.ROWS else "later rows"


def _with_range(share: float, ends: tuple[float, float]) -> str:
    """
    >>> _with_range(0.8, (0.4, 0.93)), _with_range(1, (1, 1))
    ('80% (40–93%)', '100%')
    """
    low, high = map(percent, ends)
    return high if low == high else f"{percent(share)} ({low.removesuffix('%')}–{high})"


def held_out_alerts_sentence(held_out: HeldOut, alerts: AlertCounts) -> str:
    """
    >>> held_out_alerts_sentence(HeldOut(1, 1, 40, Unit.TIME), AlertCounts("ip", 9, 8, 2, 0.5))
    'In a test on later rows, such rules caught 8 of 9 incidents, with 2 false alerts in 12 hours.'
    """
    return f"In a test on {_rows_ahead(held_out)}, such rules caught {raised(alerts)}."


def raised(alerts: AlertCounts) -> str:
    """
    >>> raised(AlertCounts("ip", 23, 22, 14, 10))
    '22 of 23 incidents, with 1.4 false alerts a day'
    """
    caught = f"{alerts.caught:,} of {counted(alerts.incidents, 'incident')}"
    if not alerts.false:
        return f"{caught}, with no false alert"
    rate = alerts.false / max(alerts.days, 1)
    # A rate a day would be a guess from less than one, and hard to read if under one.
    if alerts.days < 1 or rate < 1:
        span = counted(*duration(alerts.days * DAY))
        return f"{caught}, with {counted(alerts.false, 'false alert')} in {span}"
    rate = round(rate, 1 if rate < 10 else None)
    return f"{caught}, with {rate:,g} false {'alert' if rate == 1 else 'alerts'} a day"


def delay_sentence(by_episode: EpisodeRecall | None) -> str:
    """Say how soon the rules fire. Empty if that is not known.

    >>> delay_sentence(EpisodeRecall(25, 24, 5, 12.4))
    'The rules typically fired 5 anomalies and 12 seconds into an incident.'
    """
    if by_episode is None or by_episode.rows_before is None:
        return ""
    if not (rows := round(by_episode.rows_before)):
        return "The rules typically fired at an incident’s first anomaly."
    seconds = by_episode.seconds_before or 0
    delay = f" and {counted(*duration(seconds))}" if seconds >= 1 else ""
    return f"The rules typically fired {anomalies(rows)}{delay} into an incident."
