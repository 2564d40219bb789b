"""Finds the actions that an entity takes for the first time, where that is rare.

The chance of one is that of the entity doing anything new, by how often it lately has, times that
of any row having an action that is so rare in the log.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from sapwood.detect.actions import in_runs
from sapwood.stats.rarity import tail_probability

ESTABLISHED = 20  # rows, by which an entity has shown what it does
_BRIEF = 0.1  # of the entity's earlier rows


def first_times(events: pl.DataFrame, actions: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Give each entity's first run of each action that is not everyone's, with its `surprise`.

    The events are in runs by entity, and the actions go by their `row`. A first time has its first
    `row` and its `last`, its `entity`, `time` and `end`, its `column` and `value`, the entity's
    `earlier` rows, and the `others` that have the action.
    """
    events = events.with_columns(earlier=pl.int_range(pl.len()).over("entity"))
    parts = []
    for name, values in actions.items():
        rows = events.with_columns(value=values.gather(events["row"])).drop_nulls("value")
        parts.append(_in_column(rows, events).with_columns(column=pl.lit(name)))
    return pl.concat(parts)


def _in_column(rows: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    first = pl.first("row", "entity", "value", "time", "earlier")
    runs = (
        in_runs(rows, "entity", "value")
        .group_by("run", maintain_order=True)
        .agg(first, last=pl.last("row"), end=pl.max("time"), count=pl.len())
    )
    often = rows["value"].value_counts(name="rows").sort("rows")
    often = often.with_columns(as_rare=pl.col("rows").cum_sum())
    often = often.with_columns(pl.col("as_rare").max().over("rows"))

    established = events.filter(pl.col("earlier") == ESTABLISHED)["entity"]
    is_established = pl.col("entity").is_in(established.implode())
    firsts = runs.unique(["entity", "value"], keep="first").join(often, on="value")
    firsts = firsts.with_columns(others=pl.len().over("value") - 1)
    # An entity's first failed login is nothing new, where nearly all have failed at some time.
    peers_with_it = is_established.sum().over("value") - is_established
    firsts = firsts.with_columns(is_usual=2 * peers_with_it > len(established))

    # The entity's other first times, in the later half of its rows before this one.
    firsts = firsts.sort("entity", "earlier")
    earlier = firsts["earlier"].to_numpy().astype(np.int64)
    places = firsts["entity"].rle_id().to_numpy().astype(np.int64) * events.height + earlier
    lately = np.arange(len(places)) - places.searchsorted(places - earlier // 2)
    of_anything_new = tail_probability(lately, earlier // 2)
    of_one_so_rare = tail_probability(firsts["as_rare"] - 1, events.height)
    firsts = firsts.with_columns(surprise=pl.Series(-np.log(of_anything_new * of_one_so_rare)))
    # A long run of a new action is a new phase of work, which its count must speak for.
    is_brief = pl.col("count") <= (pl.col("earlier") * _BRIEF).clip(ESTABLISHED)
    return firsts.filter(is_brief, ~pl.col("is_usual")).select(
        "row", "last", "entity", "time", "end", "value", "earlier", "others", "surprise"
    )
