"""Finds the cases of a log: by how much they hold, by what is new in them, and by odd cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.detect.actions import Actions, Log, events_of, in_runs
from sapwood.detect.cases import NO_CASE, Case, Cases, Excess, FirstTime, Stretches
from sapwood.detect.cells import OddCell
from sapwood.detect.excess import excesses
from sapwood.detect.novelty import first_times
from sapwood.features.feature import Numbering
from sapwood.rules.tree import Field

_MOST_NEW = 20  # cases that are flagged only for a first time
_FEWEST_TRIALS = (
    100  # a first time must be rarer than one in so many for each column, and in all the cases
)


def find_cases(table: Table, log: Log, guard: Guard) -> Cases:
    """Judge each key's entities in turn."""
    actions = {some.name: some.of(table) for some in log.actions}
    ports = [some.name for some in log.actions if some.feature.numbering == Numbering.PORT]
    cases, firsts, trials = Cases(log), [], _FEWEST_TRIALS * len(actions)
    for key in log.keys:
        events = in_runs(events_of(table, log.clock, key).drop_nulls(), "entity")
        events = events if key == log.keys[0] else _of_actors(events)
        if events.is_empty():
            continue
        varied = table.select([*ports, *(other.name for other in log.keys if other != key)])
        cases = _with_excesses(cases, table, key, events, actions, varied.cells)
        if actions:
            trials = max(trials, events["run"].n_unique())
            found = first_times(events, actions).filter(pl.col("surprise") >= math.log(trials))
            firsts.append(found.with_columns(key=pl.lit(key.name)))
    cases = _with_first_times(cases, table, pl.concat(firsts)) if firsts else cases
    return replace(cases, each=[_masked(case, guard) for case in cases.each])


def with_lone_rows(
    cases: Cases, table: Table, scores: Floats, cells: Mapping[int, OddCell]
) -> Cases:
    """Make cases of the flagged rows that are in none, each of the first entity that it names."""
    each, stretches, is_left = list(cases.each), list(cases.stretches), np.ones(table.height, bool)
    for key in (*cases.log.keys, None):
        is_named = table.cells[key.name].is_not_null().to_numpy() if key else True
        events = events_of(table, cases.log.clock, key).with_columns(score=pl.Series(scores))
        events = in_runs(events.filter(is_left & is_named).drop_nulls("time"), "entity")
        is_left &= np.logical_not(is_named)
        runs = _spans(events, len(each), oddest=pl.col("row").sort_by("score", "row").last())
        for first, last, row in runs.select("row", "last", "oddest").iter_rows():
            oddities = (cells[row],) if row in cells else ()
            each.append(
                Case(*_placed(table, cases.log, key, first, last), scores.item(row), oddities)
            )
        stretches += [Stretches(key, None, runs)] * (not runs.is_empty())
    return replace(cases, each=each, stretches=stretches)


def _masked(case: Case, guard: Guard) -> Case:
    told = cast("Sequence[Excess | FirstTime]", case.oddities)
    oddities = (one._replace(value=guard.shown(one.column or "", one.value)) for one in told)
    return case._replace(oddities=tuple(oddities))


def _of_actors(events: pl.DataFrame) -> pl.DataFrame:
    """Keep a further key's events, but for those that would only repeat the first key's cases.

    A process's id never comes back, and a value in most of the rows is the server itself.
    """
    come_back = 2 * pl.n_unique("entity") <= pl.n_unique("run")
    return events.filter(come_back, 2 * pl.len().over("entity") <= events.height)


def _with_excesses(
    cases: Cases,
    table: Table,
    key: Field,
    events: pl.DataFrame,
    actions: Mapping[str, pl.Series],
    varied: Mapping[str, pl.Series],
) -> Cases:
    found = dict(excesses(events, actions, varied))
    # A case that an earlier key has mostly accounted for is the same one, seen from another side.
    is_free = pl.Series(cases.of(table) == NO_CASE).gather(events["row"])
    events = events.with_columns(is_free=is_free).filter(pl.col("run").is_in(list(found)))
    events = events.filter(2 * pl.mean("is_free").over("run") > 1)
    runs = _spans(events, len(cases.each))
    new = [
        Case(*_placed(table, cases.log, key, first, last), *found[run])
        for run, first, last in runs.select("run", "row", "last").iter_rows()
    ]
    stretches = [*cases.stretches, Stretches(key, None, runs)]
    return replace(cases, each=[*cases.each, *new], stretches=stretches)


def _with_first_times(cases: Cases, table: Table, firsts: pl.DataFrame) -> Cases:
    """A first time within a case is told with it. Of the others, the rarest are cases."""
    each, by_name = list(cases.each), {key.name: key for key in cases.log.keys}
    # Of one row's first times, by several keys and columns, the rarest says it all.
    firsts = firsts.sort("surprise", "row", "key", "column", descending=True)
    firsts = firsts.unique("row", keep="first", maintain_order=True)
    firsts = firsts.with_columns(case=pl.Series(cases.of(table.take(firsts["row"].to_numpy()))))
    inside = firsts.filter(pl.col("case") != NO_CASE, pl.col("earlier") > 0)
    for place, *fields in inside.select("case", *FirstTime._fields).iter_rows():
        each[place] = each[place]._replace(oddities=(*each[place].oddities, FirstTime(*fields)))

    apart = in_runs(firsts.filter(case=NO_CASE), "key", "entity")
    apart = apart.sort("surprise", "row", descending=[True, False])
    rarest = apart["run"].unique(maintain_order=True).head(_MOST_NEW)
    places = range(len(each), len(each) + len(rarest))
    apart = apart.filter(pl.col("run").is_in(rarest.implode()))
    apart = apart.with_columns(case=pl.col("run").replace_strict(rarest, places), start="time")
    for _, together in apart.group_by("case", maintain_order=True):
        ends = pl.col("row").sort_by("time").first(), pl.col("last").sort_by("end").last()
        name, surprise, *rows = together.select(pl.first("key", "surprise"), *ends).row(0)
        oddities = tuple(map(FirstTime._make, together.select(FirstTime._fields).iter_rows()))
        each.append(Case(*_placed(table, cases.log, by_name[name], *rows), surprise, oddities))

    actions: dict[str, Actions] = {some.name: some for some in cases.log.actions}
    stretches = [
        Stretches(
            by_name[name], actions[column], frame.select("case", "entity", "value", "start", "end")
        )
        for (name, column), frame in apart.group_by("key", "column", maintain_order=True)
    ]
    return replace(cases, each=each, stretches=[*cases.stretches, *stretches])


def _spans(events: pl.DataFrame, first: int, **more: pl.Expr) -> pl.DataFrame:
    """Make a stretch of each run, with its first `row` and its `last`. Number them from `first`."""
    runs = events.group_by("run", maintain_order=True)
    ends = {"last": pl.last("row"), "start": pl.first("time"), "end": pl.last("time")}
    spans = runs.agg(pl.first("row", "entity"), **ends, **more)
    return spans.with_row_index("case", first).with_columns(value=pl.lit(""))


def _placed(
    table: Table, log: Log, key: Field | None, first: int, last: int
) -> tuple[Field | None, Any, Any, Any]:
    """Give a case's key, entity, start and end as the table has them, from two of its rows."""
    times = table.cells[log.clock.name]
    return key, key and table.cells[key.name][first], times[first], times[last]
