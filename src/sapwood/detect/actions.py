"""What the rows of a log say was done, and the runs in which each entity did it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.calendars import HOUR
from sapwood.base.table import Table
from sapwood.features.clock import seconds_of
from sapwood.features.feature import Feature, Numbering
from sapwood.rules.tree import Field
from sapwood.schema.schema import Schema
from sapwood.stats.sampling import sampled

SILENCE = 1_800  # seconds without a row, which end an entity's case

_MOST_COLUMNS = 8
_FEW_MESSAGES, _MOST_ACTIONS = 100, 300  # different values in a column
_LEAST_PRESENT = 0.25  # of the rows
_JUDGED_ROWS = 20_000
_REGULAR = 0.9  # of an entity's rows come at one interval, where they are readings
_OPENING = r"^\s*(\S{1,40}(?:\s+\S{1,40})?)"
_SUCCESSES = (200, 399)


@dataclass(frozen=True)
class Actions:
    """A column whose values are actions."""

    feature: Feature
    by_opening: bool  # it holds messages, and an action is the first two words of one

    @property
    def name(self) -> str:
        return self.feature.names[0]

    def of(self, table: Table) -> pl.Series:
        """Give each row's action as text, with `#` for a message's words that have digits."""
        cells = self.feature.values(table)
        if self.feature.numbering == Numbering.STATUS:
            # A browser with a warm cache gets 304 for 200, and has done nothing else for that.
            cells = cells.set(cells.is_between(*_SUCCESSES).fill_null(False), None)
        if self.by_opening:
            return cells.str.extract(_OPENING).str.replace_all(r"\S*\d\S*", "#") + "…"
        return cells.cast(pl.String)


class Log(NamedTuple):
    """The columns of a log that say when, who and what."""

    clock: Field
    keys: Sequence[Field]
    actions: Sequence[Actions]
    comes_in_runs: bool  # as connections do, whereas most payments are cases by themselves


def as_log(table: Table, schema: Schema) -> Log | None:
    """Take the table for a log if entities' rows come when something happens, unlike readings.

    It must hold whole entities, or whole stretches of time.
    """
    who = schema.who_and_when
    # Plain names may as well be services or countries, and are taken only for want of better.
    keys = [key for key in who.keys if schema.decisions[key.name].tied_to] or who.keys[:1]
    if not keys or who.clock is None or who.in_steps:
        return None
    events = in_runs(events_of(table, who.clock, keys[0]).drop_nulls(), "entity")
    gaps = events.select(pl.col("time").diff().over("entity")).to_series().drop_nulls().to_numpy()
    # Dates and whole hours are those of totals.
    if not len(gaps) or (events["time"] % HOUR == 0).all():
        return None
    if (usual := np.median(gaps)) and np.isclose(gaps, usual, 1 - _REGULAR).mean() >= _REGULAR:
        return None
    names = {key.name for key in keys}
    actions = [some for some in _find_actions(table, schema) if some.name not in names]
    return Log(who.clock, keys, actions, 2 * events["run"].is_unique().sum() < table.height)


def _find_actions(table: Table, schema: Schema) -> list[Actions]:
    """Take the event type, and then the messages, categories, statuses and ports that fill most.

    Columns that are tied to entities say who or where, and not what.
    """
    found, event_type = {}, schema.who_and_when.event_type
    for feature in (*schema.features, *schema.patterns):
        name, kind = feature.names[0], feature.columns[0].kind
        names_things = feature.categorical or feature.numbering or feature.names_words
        if name in found or feature.tied_to or feature.term != "column" or kind == "list":
            continue
        cells = sampled(table.cells[name], _JUDGED_ROWS)
        if not names_things or cells.count() < _LEAST_PRESENT * len(cells):
            continue
        is_prose = kind == "text" and 2 * cells.str.contains(r"\s").sum() > cells.count()
        actions = Actions(feature, is_prose and cells.n_unique() > _FEW_MESSAGES)
        values = actions.of(Table({name: cells}, table.columns, len(cells)))
        if feature.numbering or values.n_unique() <= _MOST_ACTIONS:
            found[name] = (
                (name != (event_type and event_type.name), cells.null_count(), name),
                actions,
            )
    return [actions for _, actions in sorted(found.values())[:_MOST_COLUMNS]]


def events_of(table: Table, clock: Field, key: Field | None) -> pl.DataFrame:
    """Give each `row` with its `entity`, as text, and its `time` in seconds."""
    entities = table.cells[key.name] if key else pl.repeat(None, table.height, eager=True)
    times = pl.Series(seconds_of(table.cells[clock.name]), nan_to_null=True)
    return pl.DataFrame({"entity": entities.cast(pl.String), "time": times}).with_row_index("row")


def in_runs(events: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Sort the events, and number each `run`: those alike in `by`, until a silence."""
    events = events.sort(*by, "time", "row")
    differs = [pl.col(name).ne_missing(pl.col(name).shift()) for name in by]
    starts = pl.any_horizontal(*differs, pl.col("time").diff() > SILENCE).fill_null(True)
    return events.with_columns(run=starts.cum_sum())
