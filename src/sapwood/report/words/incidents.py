"""Incidents in words."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime
from itertools import chain

from sapwood.base.calendars import DAY, HOUR
from sapwood.base.table import TICKS_PER_SECOND
from sapwood.base.words import anomalies, counted, exact, listing, percent, printable, shorten
from sapwood.features.clock import duration, ticks_per_second
from sapwood.incidents.change import Change, ChangeOf, Comparison, UsualFrom
from sapwood.incidents.gathering import LARGEST, Gathering
from sapwood.report.words.cases import unusual_text
from sapwood.rules.quoting import quoted

_OF_EACH_SORT = 2
_TOLD_CHANGES = 4
_VALUE_WIDTH = 40
_MOST_ALIKE = 4  # incidents that are named; any more are counted
_PACE_UNITS = (("a second", 1), ("a minute", 60), ("an hour", HOUR), ("a day", DAY))
_BASELINES = {
    UsualFrom.BEFORE: "what came just before",
    UsualFrom.AFTER: "what came just after",
    UsualFrom.TABLE: "the table's normal rows",
}


def largest(among: Gathering, most: int) -> list[int]:
    """The numbers of the first incidents by rank. One row is none, unless it is a case."""
    are_incidents = (among.lengths[among.ranked - 1] > 1) | among.are_cases
    return list(among.ranked[are_incidents][:most].tolist())


def worth_listing(among: Gathering, most: int) -> list[int]:
    """The first incidents that are not ordinary.

    Of cases, each sort of oddity gets its turn and each entity one place, or the largest attacks
    would hide the one login that worked.
    """
    if not among.are_cases:
        return [n for n in largest(among, LARGEST) if among.comparison(n).strong][:most]
    seen, by_sort = set(), defaultdict(list)
    for number in largest(among, len(among.cases)):
        sort = type(next(iter(among.oddities(number)), None))
        if (sort, who(among, number)) not in seen:
            seen.add((sort, who(among, number)))
            by_sort[sort].append(number)
    leads = [number for numbers in by_sort.values() for number in numbers[:_OF_EACH_SORT]]
    chosen = list(dict.fromkeys([*leads, *chain(*by_sort.values())]))[:most]
    return [number for number in chain(*by_sort.values()) if number in chosen]


def overview(among: Gathering, shown: int) -> str:
    count, keys = len(among.counts), sorted({key.name for key in among.keys if key})
    by = f"{listing(keys, joint='or')} and time" if keys else "time"
    text = f"Grouped by {by}, the anomalies make {counted(count, 'incident')}"
    if shown == count:
        return printable(f"{text}:")
    if among.are_cases:
        return printable(f"{text}. The most unusual:")
    compared = largest(among, LARGEST)
    strong = sum(among.comparison(number).strong for number in compared)
    if ordinary := len(compared) - strong:
        which = "largest" if len(compared) == LARGEST else "with several rows"
        of = f" of the {len(compared)} {which}" if len(compared) < count else ""
        told = counted(ordinary, f"{of} changes".strip(), f"{of} change".strip())
        text += f". {told if count > 1 else 'It changes'} no more than healthy stretches do"
    which = "The largest" + " of the others" * bool(ordinary)
    return printable(f"{text}. {which}:" if shown else f"{text}.")


def title(among: Gathering, number: int) -> str:
    """Who, when and how many."""
    parts = [who(among, number), when(among, number), anomalies(among.counts.item(number - 1))]
    return ", ".join(filter(None, parts))


def when(among: Gathering, number: int) -> str:
    """Such as "2025-03-01 16:53 to 16:56 (3 minutes)"."""
    span, ends = among.span(number), (among.starts[number - 1], among.ends[number - 1])
    if among.in_steps:
        start, end = map(exact, ends)
        return printable(f"{among.clock.name} {start}" + f" to {end}" * (start != end))
    day, start, zone = _moment_parts(among, ends[0], span.start)
    last_day, end, _ = _moment_parts(among, ends[1], span.end)
    lasts = span.end - span.start
    until = (
        ["to", "" if last_day == day else last_day, end] if (day, start) != (last_day, end) else []
    )
    parts = [day, start, *until, zone]
    return " ".join(filter(None, parts)) + (f" ({span_text(among, lasts)})" if lasts else "")


def span_text(among: Gathering, seconds: float) -> str:
    if among.in_steps:
        return counted(round(seconds * ticks_per_second(among.starts)), "step")
    return counted(*duration(seconds)) if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _moment_parts(among: Gathering, value: object, seconds: float) -> tuple[str, str, str]:
    """The date, the time of day and the zone. A number has the clock's name for its date."""
    if among.clock.column.kind in TICKS_PER_SECOND:
        value = datetime.fromtimestamp(seconds, UTC)
    if not isinstance(value, date):
        return printable(among.clock.name), exact(value), ""
    if not isinstance(value, datetime):
        return exact(value), "", ""
    return exact(value.date()), f"{value:%H:%M:%S}".removesuffix(":00"), value.tzname() or ""


def who(among: Gathering, number: int) -> str:
    key, entity = among.keys[number - 1], among.entities[number - 1]
    if key is None:
        return ""
    return printable(f"{key.name} {'missing' if entity is None else shorten(exact(entity))}")


def what_happened(among: Gathering, number: int, most: int = _TOLD_CHANGES) -> str:
    """What was unusual in a case, or else the incident's largest changes."""
    return unusual_text(among.oddities(number)) or changes_text(
        among, among.comparison(number), most
    )


def changes_text(among: Gathering, comparison: Comparison, most: int = _TOLD_CHANGES) -> str:
    if comparison.crowding:
        rows, usual = comparison.crowding
        texts = [change_text(among, change) for change in comparison.notable[: most - 1]]
        return "; ".join(
            [f"{rows:,} rows, where healthy bursts seldom have over {usual:,}", *texts]
        )
    if not comparison.notable:
        if not comparison.changes:
            return "No column moved."
        return f"{change_text(among, comparison.changes[0])}, but healthy stretches change as much"
    told = "; ".join(change_text(among, change) for change in comparison.notable[:most])
    rest = len(comparison.notable[most:])
    return told + f"; and {rest:,} more" * bool(rest)


def change_text(among: Gathering, change: Change, width: int = _VALUE_WIDTH) -> str:
    """Such as "cpu 0.21 → 0.88" or "status 503: 0.1% → 34%"."""
    subject, usual, during = change_parts(among, change, width)
    return f"{subject}{':' * (change.aspect != ChangeOf.LEVEL)} {usual} → {during}"


def change_parts(among: Gathering, change: Change, width: int) -> tuple[str, str, str]:
    """What changed, from what, and to what. A value is cut to the `width`."""
    pair = (change.usual, change.during)
    if change.aspect == ChangeOf.LEVEL:
        usual, during = number_pair(*pair)
        extreme = " (peak)" if change.during > change.usual else " (dip)"
        during += " in its anomalies" if change.of_anomalies else ""
        usual += f" ({_by_cycle(among)})" if change.by_hour else ""
        return printable(change.column), usual, during + extreme * change.is_peak
    if change.aspect == ChangeOf.PACE:
        unit, seconds = pace_unit(among, change)
        return f"rows {unit}", *number_pair(pair[0] * seconds, pair[1] * seconds, digits=2)
    value = "missing" if change.value is None else shorten(exact(change.value), width)
    if change.aspect == ChangeOf.WORD:
        value = f"contains {quoted(value)}"
    elif isinstance(change.value, str) and not re.fullmatch(r"(?!missing$)\S+", value):
        value = quoted(value)
    during = percent(pair[1]) + " of its anomalies" * among.is_counted
    return printable(f"{change.column} {value}"), percent(pair[0]), during


def pace_unit(among: Gathering, change: Change) -> tuple[str, int]:
    """The shortest in which the incident has ten rows, and its seconds."""
    if among.in_steps:
        return "a step", 1
    return next((u for u in _PACE_UNITS if change.during * u[1] >= 10), _PACE_UNITS[-1])


def number_pair(usual: float, during: float, digits: int = 3) -> tuple[str, str]:
    def shown(value: float) -> str:
        if 1000 <= abs(value) < 1e15:
            return f"{round(value, max(digits - 4, 0)):,}".removesuffix(".0")
        return exact(float(f"{value:.{digits}g}"))

    while shown(usual) == shown(during) and usual != during and digits < 17:
        digits += 1
    return shown(usual), shown(during)


def _by_cycle(among: Gathering) -> str:
    is_number = among.clock.column.kind == "number"
    return "usual in its cycle" if is_number else "usual at that hour"


def verdict_sentence(among: Gathering, number: int) -> str:
    """Say how unusual the changes are, and what they are changes from."""
    comparison = among.comparison(number)
    by_cycle = [change.by_hour for change in comparison.leading(len(comparison.changes))]
    baseline = _BASELINES[comparison.baseline]
    if any(by_cycle):
        baseline = f"what is {_by_cycle(among)}" if all(by_cycle) else f"{baseline}, unless marked"
    rows = "Its anomalies" if among.is_counted else "All its rows in that time"
    compared = f"{rows}, compared with {baseline}:"
    if among.oddities(number) or comparison.crowding:  # those make it strong, whatever changed
        return compared
    often = "seldom change" if comparison.strong else "sometimes change"
    return f"Healthy stretches of its length {often} as much. {compared}"


def relations(among: Gathering, number: int) -> str:
    """The rules that it fits, and the incidents that are like it."""
    rules, alike = among.rules_of(number), among.alike(number)
    fits = f"Fits {_numbered('rule', rules)}." if rules else ""
    others = f"{len(alike)} others" if len(alike) > _MOST_ALIKE else _numbered("incident", alike)
    return f"{fits} Like {others}.".lstrip() if alike else fits


def _numbered(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'s' if len(numbers) > 1 else ''} {listing(map(str, numbers))}"
