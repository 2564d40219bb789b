"""Finds the cases that hold far more of an action than others do.

A case is an entity's rows until a silence. For each action, its chance is that of holding the
action at all, times that of holding so much of it. Counts are taken to be half-normal on a log
scale, from 1 or from the level that is the entity's habit.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.calendars import DAY
from sapwood.detect.cases import Excess
from sapwood.rules.window import FEWEST_EARLIER
from sapwood.stats.rarity import log_normal_tail

_FALSE_DISCOVERIES = 0.005  # as a share of the cases that are flagged
_LEAST_SPREAD = 0.55  # so that one or two more than usual is never much
_OUTLYING = 3  # spreads
_CROWD = 100  # cases; what more of them do is no outlier
_ENOUGH_OTHERS = 20  # cases, for those that stand out to outnumber them
_ODD_STAFF, _ODD_STRANGERS = 0.05, 2 / 3  # of an action's cases, at most
_BUSY_DAY = 0.75  # a quantile
_RAREST = 0.1  # no action counts as rarer, since among thousands of ports each one is rare
_COMMON = 0.2  # of an action's cases
_RESIDENT = 0.25  # of the log's time


def excesses(
    events: pl.DataFrame, actions: Mapping[str, pl.Series], varied: Mapping[str, pl.Series]
) -> Iterator[tuple[int, tuple[float, tuple[Excess, ...]]]]:
    """Give each case that stands out: its run, its surprise, and what it has too much of.

    The events are in runs by entity. The columns' values go by the events' `row`. Of the `varied`
    ones, the different values are counted.
    """
    time = pl.col("time")
    cases = events.group_by("run").agg(
        pl.first("entity"), day=time.min() // DAY, lasts=time.max() - time.min(), rows=pl.len()
    )
    duration = np.ptp(events["time"].to_numpy())
    # Where most rows are of entities that never fall silent, rows do not come in cases at all.
    if 2 * cases.filter(2 * pl.col("lasts") >= duration)["rows"].sum() > events.height:
        return
    counts = _counts(events, actions, varied).join(cases, on="run")
    entities = cases.group_by("entity").agg(days=pl.n_unique("day"), there=pl.sum("lasts"))
    # Where most entities come back, as staff do, all are known. Among strangers, only one that is
    # there for much of the time is, as an office's gateway. An attacker may well call every day.
    are_staff = entities.select(pl.median("days") >= 2).item()
    is_resident = (pl.col("days") >= FEWEST_EARLIER) & (pl.col("there") >= _RESIDENT * duration)
    counts = _with_habits(counts, entities.filter(is_resident | are_staff))
    counts = _with_surprise(counts, cases.height, _ODD_STAFF if are_staff else _ODD_STRANGERS)
    flagged = _discoveries(counts, cases.height)
    # Among a handful of cases, each is the only one of its kind, and none shows what is usual.
    if cases.height - flagged.height < min(flagged.height, _ENOUGH_OTHERS):
        return

    others = counts.join(flagged, on="run", how="anti")
    others = others.group_by("action").agg(
        most=pl.max("count"), typical=pl.median("count").cast(int)
    )
    telling = counts.join(flagged, on="run").filter(2 * pl.col("surprise") >= pl.col("of_case"))
    telling = telling.join(others, on="action", how="left").fill_null(0).rename({"count": "held"})
    telling = telling.sort("surprise", "action", descending=[True, False])
    for (run,), rows in telling.group_by("run", maintain_order=True):
        fields = rows.select(Excess._fields).iter_rows()
        yield run, (rows["of_case"][0], tuple(map(Excess._make, fields)))


def _counts(
    events: pl.DataFrame, actions: Mapping[str, pl.Series], varied: Mapping[str, pl.Series]
) -> pl.DataFrame:
    """Count each case's rows: all of them, those of each action, and the different values."""
    parts = [events.group_by("run").agg(count=pl.len()).with_columns(is_variety=False)]
    for name, values in actions.items():
        rows = events.select("run", value=values.gather(events["row"])).drop_nulls()
        counted = rows.group_by("run", "value").agg(count=pl.len())
        parts.append(counted.with_columns(column=pl.lit(name), is_variety=False))
    for name, values in varied.items():
        rows = events.select("run", value=values.gather(events["row"])).drop_nulls()
        counted = rows.group_by("run").agg(count=pl.n_unique("value"))
        parts.append(counted.with_columns(column=pl.lit(name), is_variety=True))
    named = pl.DataFrame(schema={"column": pl.String, "value": pl.String})
    counts = pl.concat([*parts, named], how="diagonal")
    return counts.with_columns(action=pl.struct("column", "is_variety", "value").rank("dense"))


def _with_habits(counts: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Add the `habit`: what a known entity reaches on a busy day, in an action of most days."""
    daily = counts.join(known, on="entity").group_by("entity", "action", "day")
    habits = (
        daily.agg(pl.max("count"), pl.first("days"))
        .group_by("entity", "action")
        .agg(pl.len(), pl.first("days"), habit=pl.quantile("count", _BUSY_DAY, "lower"))
        .filter(pl.col("len") >= (pl.col("days") / 2).clip(2))
    )
    counts = counts.join(habits.drop("len", "days"), on=["entity", "action"], how="left")
    return counts.with_columns(pl.col("habit").fill_null(1).cast(pl.Int64))


def _with_surprise(counts: pl.DataFrame, cases: int, most_odd: float) -> pl.DataFrame:
    """Add each count's `surprise`, in nats, and whether it `is_common` for its action."""
    counts = counts.with_columns(excess=(pl.col("count") / pl.col("habit")).log().clip(0))
    counts = counts.sort("action", "excess", "run").with_columns(having=pl.len().over("action"))
    in_spreads, having = counts["excess"].to_numpy() / _spreads(counts, most_odd), pl.col("having")
    at_all = (counts["having"].to_numpy() / cases).clip(_RAREST)
    surprise = (in_spreads > 2) * -(log_normal_tail(in_spreads) + math.log(2) + np.log(at_all))

    # How many of the action's cases hold at least half as much.
    count = pl.col("count")
    alike = having - count.sort().search_sorted((count + 1) // 2).over("action")
    is_special = ~pl.col("is_variety") & (2 * having < cases)
    is_common = is_special & (alike >= (_COMMON * having).clip(_CROWD))
    return counts.with_columns(surprise=pl.Series(surprise), is_common=is_common)


def _spreads(counts: pl.DataFrame, most_odd: float) -> Floats:
    """Fit each action's spread without its outliers, which are at most that share of its cases.

    The fit takes the cases in rising order, and stops before the first that lies far out.
    """
    excess, taken = pl.col("excess"), pl.int_range(pl.len()).over("action")
    squares = (excess**2).cum_sum().over("action")
    # Two imagined cases of one row let an action that only one case has be judged too.
    before = ((squares - excess**2).clip(0) / (taken + 2)).sqrt().clip(_LEAST_SPREAD)
    of_all = (squares / (taken + 3)).sqrt().clip(_LEAST_SPREAD)
    may_be_odd = pl.col("having") - taken <= (most_odd * (pl.col("having") + 2)).clip(0, _CROWD)
    fits = counts.select(
        "action",
        of_all=of_all,
        before=pl.when(may_be_odd & (excess > _OUTLYING * before)).then(before),
    )
    spread = pl.coalesce(pl.col("before").drop_nulls().first(), pl.last("of_all")).over("action")
    return fits.select(spread).to_series().to_numpy()


def _discoveries(counts: pl.DataFrame, cases: int) -> pl.DataFrame:
    """Choose cases by Benjamini and Hochberg. Each has the surprise `of_case` of its oddest count.

    A case is ordinary if it mostly holds one special action, in an amount that a crowd has too:
    thirty connections are many, but not among the hundreds of cases on port 22.
    """
    is_ordinary = (pl.col("is_common") & (2 * pl.col("count") >= pl.col("rows"))).any()
    each = counts.group_by("run").agg(of_case=pl.max("surprise"), is_ordinary=is_ordinary)
    ranked = each.filter(~pl.col("is_ordinary")).sort("of_case", "run", descending=True)
    allowed = _FALSE_DISCOVERIES * np.arange(1, ranked.height + 1) / cases
    passing = np.flatnonzero(ranked["of_case"].to_numpy() >= -np.log(allowed))
    return ranked.head(passing.max(initial=-1) + 1).drop("is_ordinary")
