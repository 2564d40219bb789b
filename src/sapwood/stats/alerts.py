"""Groups rows into alerts. An alert is one entity's rows on one calendar day of the clock."""

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.calendars import DAY
from sapwood.base.table import Table
from sapwood.derive.window_order import microseconds
from sapwood.rules.evaluate import evaluate
from sapwood.rules.tree import Field

_MICROSECONDS_A_DAY = DAY * 10**6


def local_times(minutes: Ints, zone: str | None) -> pl.Series:
    """Show minutes since 1970 as the zone's clock does, or else as UTC's."""
    instants = pl.Series(minutes * 60_000).cast(pl.Datetime("ms", "UTC"))
    return instants.dt.convert_time_zone(zone or "UTC").dt.replace_time_zone(None)


def calendar_days(table: Table, clock: Field) -> pl.Series:
    """Each row's day since 1970, null where it has no time.

    A time with a zone goes by that zone's midnight, and a Unix time by UTC's.
    """
    times = evaluate(clock, table)
    if times.dtype == pl.Datetime:
        return times.dt.date().cast(pl.Int64)
    return microseconds(clock, table) // _MICROSECONDS_A_DAY


def alert_numbers(table: Table, entity: Field | None, clock: Field) -> Ints:
    """For each row, the number of the alert that it would be part of. They count from 0, no gaps.

    No row is left out: a missing entity counts as one entity, and a missing time as one day.
    With no `entity`, all the rows of a day are one alert.
    """
    groups = pl.DataFrame({"day": calendar_days(table, clock)})
    if entity:
        groups = groups.with_columns(entity=evaluate(entity, table))
    first_row = pl.col("index").first().over(groups.columns)
    numbers = groups.with_row_index().select(first_row.rank("dense") - 1)
    return numbers.to_series().to_numpy().astype(np.int64)
