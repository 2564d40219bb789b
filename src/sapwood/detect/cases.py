"""Cases: what one entity did in a stretch of time, and what was unusual in that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.table import Table
from sapwood.detect.actions import Actions, Log, events_of
from sapwood.detect.cells import OddCell
from sapwood.rules.tree import Field

NO_CASE = -1


class Excess(NamedTuple):
    """A case has far more of something than others have."""

    column: str | None  # with none, all its rows are counted
    value: str | None  # the action
    is_variety: bool  # the column's different values are counted
    held: int
    habit: int  # what the entity reaches on a busy day; 1 if it has no habit
    most: int  # of any case that is not flagged
    typical: int  # the median of those that have any


class FirstTime(NamedTuple):
    """An entity takes an action that it has not taken before."""

    column: str
    value: str
    earlier: int  # the entity's rows before it
    others: int  # entities that take it at any time


Oddity: TypeAlias = Excess | FirstTime | OddCell


class Case(NamedTuple):
    key: Field | None  # None for rows that name nobody
    entity: Any
    start: Any  # the clock's values
    end: Any
    surprise: float
    oddities: tuple[Oddity, ...]  # the most telling first


class Stretches(NamedTuple):
    """Where some cases lie: each `case` with its `entity` as text, its `start` and its `end`."""

    key: Field | None
    actions: Actions | None  # if given, only the rows with the stretch's `value` are in the case
    frame: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Cases:
    log: Log
    each: Sequence[Case] = ()
    stretches: Sequence[Stretches] = ()  # a row is in the first that holds it

    @cached_property
    def columns(self) -> list[str]:
        """List those that say which case a row is in."""
        deciding = (part for some in self.stretches for part in (some.key, some.actions))
        return list(dict.fromkeys(part.name for part in (self.log.clock, *deciding) if part))

    def of(self, table: Table) -> Ints:
        """Give each row's place among the cases, or NO_CASE."""
        places = np.full(table.height, NO_CASE)
        for key, actions, frame in reversed(self.stretches):
            rows = events_of(table, self.log.clock, key)
            rows = rows.with_columns(value=actions.of(table) if actions else pl.lit(""))
            by = pl.struct("entity", "value").hash().alias("by")  # so that missing entities match
            spans = frame.with_columns(by).sort("start")
            rows = rows.with_columns(by).join(spans, on="by", how="semi").drop_nulls("time")
            inside = rows.sort("time").join_asof(
                spans, left_on="time", right_on="start", by="by", check_sortedness=False
            )
            inside = inside.filter(pl.col("time") <= pl.col("end"))
            places[inside["row"].to_numpy()] = inside["case"].to_numpy()
        return places
