"""Settles typed rules against the data that they meet, read as a search would read it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.table import Column, Table
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import Told, find_fields
from sapwood.derive.moments import find_moment, moments_in
from sapwood.engines.loading import Loaded
from sapwood.engines.opening import open_population
from sapwood.features.clock import epoch_kind
from sapwood.prepare.request import Request, as_spelled, source_of
from sapwood.read.reader import Reader
from sapwood.read.spelling.clocks import local_name
from sapwood.read.spelling.decide import Conventions, Expected
from sapwood.rules.condition import (
    Condition,
    columns_read,
    fields_read,
    typed_of,
    window_of,
    windows_of,
)
from sapwood.rules.rule import conditions_in
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.settling import Columns
from sapwood.rules.terms import TERMS, Hour
from sapwood.rules.tree import Field
from sapwood.schema.clock import find_clock, tells_dates
from sapwood.schema.deciding import Decider
from sapwood.schema.facts import Facts, Glance
from sapwood.schema.sentinels import sentinel_note
from sapwood.schema.who_and_when import check_told


def settled(
    saved: PlainRuleSet, loaded: Loaded, options: Options, notes: list[Note]
) -> PlainRuleSet:
    """Give each typed condition its columns' kinds, fields, units, codes and clock.

    Other conditions stay as they are.
    """
    unsure = [c for c in conditions_in(saved.rules) if _is_unsure(c, saved.origin.profiles)]
    if not unsure:
        return saved
    typed = list(filter(typed_of, unsure))
    table, conventions = _first_reading(loaded, options, unsure, saved.origin.conventions)
    options = Request(options).resolved(list(table.columns)).options
    columns = _described(_with_derived(table, typed, options), typed, options, notes)

    def settle(condition: Condition) -> Condition:
        if typed_of(condition):
            is_absent = loaded.sheet.sparse and columns.lack(condition)
            # Any key of JSON may be absent from a batch, and is then read as missing.
            return condition if is_absent else columns.settled(condition)
        column = table.columns.get(condition.columns[0]) if condition in unsure else None
        return replace(condition, kind="list") if column and column.kind == "list" else condition

    rules = [replace(rule, conditions=tuple(map(settle, rule.conditions))) for rule in saved.rules]
    if typed:
        _require_one_reading(fields_read(*conditions_in(rules)))
        saved = replace(saved, origin=replace(saved.origin, conventions=conventions))
    return replace(saved, rules=rules)


def _is_unsure(condition: Condition, profiled: Collection[str]) -> bool:
    """One that was built by hand does not say either whether `contains` is for text or a list."""
    may_be_list = condition.op in ("contains", "not contains") and condition.kind == "text"
    return bool(typed_of(condition)) or (may_be_list and condition.columns[0] not in profiled)


def _first_reading(
    loaded: Loaded, options: Options, unsure: Sequence[Condition], remembered: Conventions
) -> tuple[Table, Conventions]:
    """Read the columns that these need, or all of them if that cannot be told from their names."""
    typed = list(filter(typed_of, unsure))

    def reader(names: Sequence[str]) -> Reader:
        told = Request(options).resolved(names).options
        needed = _raw_columns(typed, told, names)
        expected: dict[str, Expected] = dict.fromkeys(set(names) - needed, "lossless")
        # A category is never refused, and a list stays a list.
        expected |= dict.fromkeys(set(columns_read(*unsure)) - needed, "category")
        natural = Reader.from_options(names, told, aside=())
        expected |= {name: kind for name, kind in natural.expected.items() if name in needed}
        return replace(natural, expected=expected, remembered=remembered)

    opened = open_population(loaded, options, reader, expected_only=True)
    if not typed:  # the kinds are enough, and they take no pass over the rows
        return Table({}, dict(opened.population.columns), 0), opened.conventions
    return opened.population.glance(), opened.conventions


def _raw_columns(typed: Sequence[Condition], options: Options, names: Sequence[str]) -> set[str]:
    wanted = columns_read(*typed)
    if windows_of(*typed):
        if options["time"] is None:
            return set(names)
        wanted.append(options["time"])
    spelled = (as_spelled(name, names) for name in wanted)
    needed = {name if name in names else source_of(name, names) or name for name in spelled}
    return needed if needed.issubset(names) else set(names)


def _with_derived(table: Table, typed: Sequence[Condition], options: Options) -> Table:
    """Add the fields of lines and a joined clock. Fields that nothing may need get no cells."""
    wanted = columns_read(*typed)
    if not windows_of(*typed) and table.columns.keys() >= set(wanted):
        return table
    told = Told(options["date_format"], options["year"], options["fields"] or {})
    fields = find_fields(table, told=told)
    names = {as_spelled(name, fields) for name in [*wanted, options["time"] or ""]}
    needed = {name: c for name, c in fields.items() if name in names or c.kind == "time"}
    table = with_fields(table, needed, [])
    table = table.plus(moments_in(table, find_moment(table)))
    return replace(table, columns=fields | table.columns)


def _described(
    table: Table, typed: Sequence[Condition], options: Options, notes: list[Note]
) -> Columns:
    """Decide on the columns that the conditions name, as a schema would."""
    stored, named = (
        dict(table.columns),
        [as_spelled(n, table.columns) for n in columns_read(*typed)],
    )
    every = [inner for c in typed for inner in (c, *(c.where.conditions if c.where else ()))]
    timed = {as_spelled(c.columns[0], stored) for c in every if _is_on_a_clock(c)}
    keys = {as_spelled(c.per, stored) for c in typed if c.per}
    table = table.select(table.cells)
    for name in filter(table.cells.__contains__, named):
        facts = Facts(name, stored[name], table.cells[name])
        if not facts.values.count() and not facts.column.source.extract:
            stored[name] = replace(facts.column, kind="other")  # it can be read as any
        elif name in timed or tells_dates(facts):
            stored[name] = _as_times(facts)
        elif facts.column.kind == "number" and name not in keys:
            codes = _sentinels(facts, table, options)
            stored[name] = replace(facts.column, missing=(*facts.column.missing, *codes))
            if codes:
                notes.append(sentinel_note(name, codes))
    return Columns(stored, _clock(table, options) if windows_of(*typed) else None)


def _is_on_a_clock(condition: Condition) -> bool:
    is_part = not window_of(condition) and TERMS[condition.term].kinds == Hour.kinds
    return is_part or condition.kind == "time"


def _as_times(facts: Facts) -> Column:
    """Numbers are Unix times if the middle one is, so that a stray 0 changes nothing."""
    if facts.column.kind != "number":
        return facts.column
    middle = facts.values.quantile(0.5, "nearest")
    return replace(facts.column, kind=epoch_kind(pl.Series([middle])) or "number")


def _sentinels(facts: Facts, table: Table, options: Options) -> tuple[float, ...]:
    glance = Glance(table, table.height, table, np.zeros(table.height, bool), lambda _: False)
    kept = options | {"keep": (facts.name,)}
    decider = Decider(glance, kept, None, None, {}, all_normal=True, guess_codes=True)
    return decider.decide(facts).sentinels


def _clock(table: Table, options: Options) -> Field | None:
    name = options["time"] and as_spelled(options["time"], table.columns)
    check_told(table, options | {"time": name, "per": (), "event": None})
    local = set(map(local_name, table.cells))  # each row's own clock, which jumps between offsets
    name = name or find_clock(table.select(n for n in table.cells if n not in local))
    if name is None:
        return None
    return Field(name, _as_times(Facts(name, table.columns[name], table.cells[name])))


def _require_one_reading(fields: Sequence[Field]) -> None:
    """A column is read once, so it cannot be text for one condition and more for another."""
    texts = {field.name for field in fields if field.column.kind == "text"}
    for field in fields:
        if field.name in texts and field.column.kind not in ("text", "other"):
            raise InputError(
                f"The rules test {field.name!r} both as text and as a {field.column.kind}. Write "
                "all its tests in one way."
            )
