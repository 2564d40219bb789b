"""The duties that a column may have beside its role: the clock, a key, or the event type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from sapwood.base.errors import InputError, require_columns
from sapwood.base.options import Options, as_names
from sapwood.base.table import Table
from sapwood.base.words import option
from sapwood.features.clock import ticks_per_second
from sapwood.rules.tree import Field
from sapwood.schema.clock import choose_clock, is_series
from sapwood.schema.deciding import holds_years, typed_as
from sapwood.schema.facts import Facts
from sapwood.schema.hints import Hint
from sapwood.schema.keys import Sign, find_event_type, name_the_same
from sapwood.schema.roles import Decision, Role, as_told

Duties = dict[str, Decision]

_MOST_KEYS = 3  # of those that are found; each multiplies the terms over earlier rows
_PLAIN_KEYS = (Sign.SOURCES, Sign.ADDRESSES, Sign.ACTORS, Sign.THINGS, Sign.TOLD)


@dataclass(frozen=True)
class WhoAndWhen:
    clock: Field | None = None  # times, Unix times, or a number of seconds or of steps
    keys: tuple[Field, ...] = ()  # columns whose values are entities, the likeliest first
    event_type: Field | None = None
    in_steps: bool = False  # the clock's numbers are not seconds
    entity: Field | None = None  # the key by which alerts are counted, one for each value and day
    # With no clock, one of these may still put the rows in order.
    years: str | None = None
    is_series: bool = False


def clock_duty(columns: Sequence[Facts], signs: Mapping[str, Sign], options: Options) -> Duties:
    if options["time"] is not None:
        return {options["time"]: as_told(Role.CLOCK)}
    free = [f for f in columns if not typed_as(f, options) and signs.get(f.name) != Sign.TOLD]
    if found := choose_clock(free, has_keys=bool(signs)):
        clock, reason = found
        return {clock.name: Decision(Role.CLOCK, reason, "time")}
    return {}


def event_duty(columns: Sequence[Facts], signs: Mapping[str, Sign], options: Options) -> Duties:
    if options["event"] is not None:
        return {options["event"]: as_told(Role.EVENT_TYPE)}
    # Each host may write its own fields, and is no type of event for that.
    candidates = [facts for facts in columns if signs.get(facts.name) not in _PLAIN_KEYS]
    found = find_event_type(candidates, columns)
    decision = Decision(Role.EVENT_TYPE, "it predicts which other columns a row has", "event")
    return {found.name: decision} if found else {}


def key_duties(used: Sequence[Facts], signs: Mapping[str, Sign], options: Options) -> Duties:
    if told := as_names(options["per"]):
        return dict.fromkeys(told, as_told(Role.KEY))
    by_name, keys = {facts.name: facts for facts in used}, list[Facts]()
    for facts in filter(None, map(by_name.get, signs)):
        if len(keys) < _MOST_KEYS and not any(name_the_same(facts, key) for key in keys):
            keys.append(facts)
    return {key.name: Decision(Role.KEY, signs[key.name].value, "per") for key in keys}


def who_and_when(
    duties: Duties, every: Mapping[str, Facts], used: Sequence[Facts], *, is_counted: bool
) -> WhoAndWhen:
    """Gather the duties. `used` are the columns that rules may test."""

    def having(role: Role) -> list[Field]:
        return [Field(name, every[name].column) for name in duties if duties[name].role == role]

    keys, event_type = tuple(having(Role.KEY)), next(iter(having(Role.EVENT_TYPE)), None)
    if clocks := having(Role.CLOCK):
        clock = every[clocks[0].name]
        in_steps = clock.column.kind == "number" and (
            Hint.STEPS in clock.hints or ticks_per_second(clock.values) > 1
        )
        sure = (key for key in keys if duties[key.name].reason != Sign.NAMES.value)
        entity = None if in_steps or is_counted else next(sure, None)
        return WhoAndWhen(clocks[0], keys, event_type, in_steps, entity)
    years = next((f.name for f in used if Hint.YEAR in f.hints and holds_years(f)), None)
    follow_each_other = not is_counted and is_series(used)
    return WhoAndWhen(None, keys, event_type, years=years, is_series=follow_each_other)


def check_told(table: Table, options: Options) -> None:
    """Refuse a `time=`, `per=` or `event=` that names a column which cannot serve."""
    time, keys = options["time"], as_names(options["per"])
    told = [("time", time), ("event", options["event"]), *(("per", key) for key in keys)]
    flagging = [given for given in (options["labels"], options["scores"]) if isinstance(given, str)]
    for keyword, name in told:
        if name is None:
            continue
        require_columns([name], table.cells)
        values = table.cells[name]
        if name in flagging:
            raise InputError(f"{name!r} marks the anomalies, so it cannot be in {option(keyword)}.")
        if keyword == "time":
            is_timed = values.dtype.is_numeric() or values.dtype in (pl.Datetime, pl.Date)
            if not (is_timed and values.count()):
                raise InputError(
                    f"{option('time')} needs times with their dates, Unix times or a number of "
                    f"seconds, and {name!r} has none."
                )
        elif name == time or table.columns[name].kind not in ("text", "number", "boolean"):
            says = "who a row is about" if keyword == "per" else "what happened"
            raise InputError(
                f"{option(keyword)} needs names, numbers or addresses that say {says}, and "
                f"{name!r} holds {'the time' if name == time else 'none'}."
            )
