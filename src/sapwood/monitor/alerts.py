"""The alerts that existing rules raise on new data: one for each entity and day."""

from typing import Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.options import Options, as_names
from sapwood.base.words import option
from sapwood.engines.loading import Loaded
from sapwood.engines.marks import all_numbers
from sapwood.engines.population import Population
from sapwood.monitor.new_rows import NewRows, load_new, open_new, without_alternatives
from sapwood.monitor.timeline import tells_time
from sapwood.prepare.choosing import schema_for, without_ignored
from sapwood.prepare.reading import read_columns
from sapwood.prepare.request import Request, as_spelled
from sapwood.rules.rule import windows_in
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.tree import Field
from sapwood.rules.typed import UNKNOWN_CLOCK
from sapwood.schema.who_and_when import WhoAndWhen
from sapwood.summary.alerting import ANY, entity_days, with_alert_rates


def saved_entity(saved: PlainRuleSet) -> str | None:
    """The entity that the rules were found by, or else the key of their first window."""
    if saved.origin.alerts:
        return saved.origin.alerts.entity.name
    return next((window.per.name for window in windows_in(saved.rules) if window.per), None)


def saved_clock(saved: PlainRuleSet) -> str | None:
    clocks = (window.time for window in windows_in(saved.rules) if window.time != UNKNOWN_CLOCK)
    return saved.origin.clock or next((clock.name for clock in clocks), None)


def saved_columns(saved: PlainRuleSet) -> list[str]:
    """The entity and the clock, if the rules know both. It takes them to count alerts."""
    entity, clock = saved_entity(saved), saved_clock(saved)
    return [entity, clock] if entity and clock else []


def recounted(saved: PlainRuleSet, rows: Population) -> PlainRuleSet:
    """With the alerts on these rows in place of the saved ones, if they have both columns."""
    names = [as_spelled(name, rows.columns) for name in saved_columns(saved)]
    if not names or not all(name in rows.columns for name in names):
        return saved
    entity, clock = (Field(name, rows.columns[name]) for name in names)
    return with_alert_rates(saved, rows, entity, clock) if _has_times(rows, clock.name) else saved


def alerts_of(saved: PlainRuleSet, data: Any, options: Options) -> tuple[pl.DataFrame, NewRows]:
    """A row for each alert, from the earliest; and the data as it was opened."""
    saved, loaded = without_alternatives(saved), load_new(data, options)
    entity, clock = _entity_and_clock(saved, loaded, options)
    new = open_new(saved, loaded, options, asked=list(filter(None, (entity, clock))))
    rows = new.population
    entity, clock = entity and as_spelled(entity, rows.columns), as_spelled(clock, rows.columns)
    new.require_columns(filter(None, (entity, clock)))
    _require_usable(rows, entity, clock)
    found = entity_days(new.saved.rules, rows, entity, clock)
    matched = found.counts.sum(axis=2)
    fired = all_numbers(matched[:, :ANY].T > 0, len(matched))
    frame = found.frame.drop("day").with_columns(rows=matched[:, ANY], rules=fired)
    return frame.sort("start", "entity", nulls_last=True), new


def _entity_and_clock(
    saved: PlainRuleSet, loaded: Loaded, options: Options
) -> tuple[str | None, str]:
    """As the options say, or else the rules, or else the new data's schema."""
    if len(told := as_names(options["per"])) > 1:
        raise InputError(f"An alert is about one entity, so {option('per')} takes one column.")
    entity = told[0] if told else saved_entity(saved)
    clock = options["time"] or saved_clock(saved)
    if not (entity and clock):
        found = _who_and_when(loaded, options)
        if not entity and found.entity:
            entity = found.entity.name
        if not clock and found.clock and not found.in_steps:
            clock = found.clock.name
    if not clock:
        raise InputError(
            "An alert is an entity's rows on one day, and no column of dates and times was found. "
            f"Name it with {option('time')}."
        )
    return entity, clock


def _who_and_when(loaded: Loaded, options: Options) -> WhoAndWhen:
    if loaded.is_empty:
        return WhoAndWhen()
    read = read_columns(loaded, Request(options))
    rows = without_ignored(read.population, read.request)
    return schema_for(rows, read.request, list(read.population.columns)).who_and_when


def _require_usable(rows: Population, entity: str | None, clock: str) -> None:
    if entity and (entity == clock or rows.columns[entity].kind == "list"):
        raise InputError(f"{option('per')} needs a column that says who a row is about.")
    if not _has_times(rows, clock):
        raise InputError(f"{option('time')} needs dates or Unix times, and {clock!r} has neither.")


def _has_times(rows: Population, name: str) -> bool:
    return tells_time(rows, name) or not rows.totals.any()
