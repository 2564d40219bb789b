"""The alerts that rules raise on a population, and how many there are day by day."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.base.table import TICKS_PER_SECOND, Table
from sapwood.engines.population import Population
from sapwood.features.clock import days_spanned, ticks_per_second
from sapwood.prepare.study import Study
from sapwood.rules.alert_rates import AlertRates, Raised
from sapwood.rules.measures import AlertCounts
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.tree import Field
from sapwood.stats.alerts import alert_numbers, calendar_days, local_times
from sapwood.stats.evidence import burst_size

ANY, ALL = -2, -1  # in counts, after the rules: the rows that any of them matches, and all rows

_MINUTES_A_DAY = 24 * 60
_WHOLE_DAY = 0.85  # of its minutes; no file begins and ends at midnight sharp


class EntityDays(NamedTuple):
    """Each entity's day that has a matched or an anomalous row. One with a match is an alert."""

    frame: pl.DataFrame  # entity, start, end, day
    counts: Ints  # of those rows: by entity-day; by rule, ANY and ALL; normal and anomalous


class DailyAlerts(NamedTuple):
    """Alerts on the days that the data covers whole or, if there is none, on all its days."""

    days: Ints  # since 1970, in order
    counts: Floats  # by day; by rule and ANY
    entity_days: EntityDays
    rates: AlertRates


def entity_days(
    rules: Sequence[PlainRule], rows: Population, entity: str | None, clock: str
) -> EntityDays:
    """Gather the matched and the anomalous rows by entity and day."""
    parts = rows.by_entity(rules, entity, clock)
    table, times = parts.table, _as_clock(parts.table, clock)
    numbers = alert_numbers(table, Field(entity, table.columns[entity]) if entity else None, times)
    columns = {
        "entity": table.cells[entity]
        if entity
        else pl.Series([None] * table.height, dtype=pl.String),
        "start": table.cells[clock],
        "end": parts.ends,
        "day": calendar_days(table, times),
    }
    # Numbers rise in order of their first rows, which is the order that the groups keep.
    groups = pl.DataFrame({"number": numbers, **columns}).group_by("number", maintain_order=True)
    frame = groups.agg(pl.first("entity"), pl.min("start"), pl.max("end"), pl.first("day"))
    tests = [*parts.matches, parts.matches.any(axis=0), np.ones(table.height, dtype=bool)]
    counts = [
        [np.bincount(numbers, side * test, frame.height) for side in parts.counts.T]
        for test in tests
    ]
    return EntityDays(frame.drop("number"), np.rint(counts).astype(np.int64).transpose(2, 0, 1))


def fitted_alerts(rules: Sequence[PlainRule], study: Study) -> AlertCounts | None:
    """Count the alerts on all the study's rows. None where it has no entity to count them by."""
    entity, clock = study.schema.who_and_when.entity, study.schema.who_and_when.clock
    if not (rules and entity and clock):
        return None
    counts = entity_days(rules, study.population, entity.name, clock.name).counts
    is_incident = counts[:, ALL, 1] > 0
    return AlertCounts(
        entity.name,
        incidents=int(is_incident.sum()),
        caught=int(np.count_nonzero(counts[:, ANY, 1])),
        false=int((~is_incident).sum()),  # such a day is here only because a rule matches it
        days=days_spanned(study.population.sample().table.cells[clock.name]),
    )


def daily_alerts(
    rules: Sequence[PlainRule], rows: Population, entity: str, clock: str, minutes: Ints
) -> DailyAlerts:
    """Count alerts by day. `minutes` are those that have rows: one or more, in order."""
    found = entity_days(rules, rows, entity, clock)
    days, length, are_whole = _days_covered(minutes, rows.columns[clock].zone)
    matched = found.counts[:, :ALL].sum(axis=2)
    is_counted = found.frame["day"].is_in(days.tolist()).fill_null(False).to_numpy()
    places = np.searchsorted(days, found.frame["day"].filter(is_counted).to_numpy())
    counts = np.zeros((len(days), matched.shape[1]))
    np.add.at(counts, places, matched[is_counted] > 0)
    *each, together = map(_raised, counts.T, matched.T)
    by_rule = dict(zip(map(str, rules), each, strict=True))
    rates = AlertRates(Field(entity, rows.columns[entity]), length, are_whole, together, by_rule)
    return DailyAlerts(days, counts, found, rates)


def with_alert_rates(
    found: PlainRuleSet, rows: Population, entity: Field | None, clock: Field | None
) -> PlainRuleSet:
    """Save with the rules their entity, their clock, and how often they alert on these rows."""
    if not (entity and clock and found.rules) or found.origin.is_allow_list:
        return found
    minutes = rows.by_minute([], clock.name)[0].drop_nulls().to_numpy()
    if not len(minutes):
        return found
    rates = daily_alerts(found.rules, rows, entity.name, clock.name, minutes).rates
    return replace(found, origin=replace(found.origin, clock=clock.name, alerts=rates))


def typical_size(sizes: Ints) -> float:
    """The size of the group that an average row is in. So many rows count as one piece of evidence.

    >>> typical_size(np.array([3, 3, 3])), round(typical_size(np.array([1000, 1, 1])))
    (3.0, 998)
    """
    return max(1.0, float(np.square(sizes, dtype=float).sum() / max(sizes.sum(), 1)))


def _raised(by_day: Floats, rows_by_alert: Ints) -> Raised:
    burst = burst_size(by_day, np.ones(len(by_day)), by_day.mean())
    return Raised(int(by_day.sum()), round(burst, 1), round(typical_size(rows_by_alert), 1))


def _as_clock(table: Table, name: str) -> Field:
    """A reader takes Unix times for plain numbers. Their size shows their unit."""
    column, values = table.columns[name], table.cells[name]
    if values.dtype.is_numeric():
        kinds = {ticks: kind for kind, ticks in TICKS_PER_SECOND.items()}
        column = replace(column, kind=kinds[ticks_per_second(values)])
    return Field(name, column)


def _days_covered(minutes: Ints, zone: str | None) -> tuple[Ints, float, bool]:
    """The days whose alerts count, their length, and whether they are whole.

    An entity alerts once in a day or in an hour of it, so part of a day says little about the rate.
    """
    minutes = local_times(minutes, zone).to_physical().to_numpy() // 60_000
    days = np.unique(minutes // _MINUTES_A_DAY)
    first, last = minutes.min() / _MINUTES_A_DAY, (minutes.max() + 1) / _MINUTES_A_DAY
    whole = days[np.minimum(days + 1, last) - np.maximum(days, first) >= _WHOLE_DAY]
    if len(whole):
        return whole, float(len(whole)), True
    return days, round(float(last - first), 4), False
