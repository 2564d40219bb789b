"""A table's rows in order of entity and time, and where each row's window begins and ends."""

from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.errors import InputError
from sapwood.base.table import TICKS_PER_SECOND, Table
from sapwood.rules.evaluate import evaluate
from sapwood.rules.tree import Field
from sapwood.rules.window import LATEST_MICROSECOND, MILLION

ABSENT = -1  # the code of a missing value
MICROSECOND = timedelta(microseconds=1)


def microseconds(clock: Field, table: Table) -> pl.Series:
    """Each row's time, null where it has none."""
    values = evaluate(clock, table)
    if values.dtype in (pl.Datetime, pl.Date):
        return values.dt.epoch("us")
    if not values.dtype.is_numeric() and values.count():
        held = "only times of day" if values.dtype == pl.Time else "no times"
        raise InputError(
            f"The column {clock.name!r} holds {held}. "
            "Earlier rows are found by dates and times, Unix times, or seconds."
        )
    per_tick = MILLION / TICKS_PER_SECOND.get(clock.column.kind, 1)
    with np.errstate(over="ignore"):
        times = np.floor(values.cast(pl.Float64).to_numpy() * per_tick + 0.5)
    times[np.abs(times) >= LATEST_MICROSECOND] = np.nan
    return pl.Series("", times, nan_to_null=True).cast(pl.Int64)


def value_codes(field: Field, table: Table) -> Ints:
    """Equal values get one code, which is less than the number of rows."""
    values = evaluate(field, table)
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise InputError(f"The column {field.name!r} does not hold one value in each row.")
    first_row = pl.col("index").first().over("value").cast(pl.Int64)
    code = pl.when(pl.col("value").is_not_null()).then(first_row).otherwise(ABSENT)
    return pl.DataFrame({"value": values}).with_row_index().select(code).to_series().to_numpy()


def stable_order(codes: Ints) -> Ints:
    """As a stable `argsort` of numbers below 2³¹, which takes several times as long."""
    return np.sort((codes << 32) | np.arange(len(codes))) & 0xFFFFFFFF


class OrderedRows:
    """The rows that have a time and a key: entity by entity, each from its earliest row.

    A position is a place in this order. `rows` holds the table's row at each position, and `ranks`
    the place of its time among the `moments`, which are in order.
    """

    def __init__(self, rows: Ints, entities: Ints, ranks: Ints, moments: Ints) -> None:
        self.rows, self.entities, self.ranks, self.moments = rows, entities, ranks, moments
        self._starts: dict[timedelta, Ints] = {}

    @classmethod
    def by_time(cls, clock: Field, table: Table) -> "OrderedRows":
        """All as one entity."""
        moments = microseconds(clock, table)
        rows = np.flatnonzero(moments.is_not_null().to_numpy())
        times = moments.drop_nulls().to_numpy()
        order = np.argsort(times, kind="stable")
        times = times[order]
        is_new = np.diff(times, prepend=times[:1] - 1) != 0
        return cls(rows[order], np.zeros_like(rows), np.cumsum(is_new) - 1, times[is_new])

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def times(self) -> Ints:
        return self.moments[self.ranks]

    def split_by(self, codes: Ints) -> "OrderedRows":
        """Each entity becomes one for each code. `codes` go by the table's rows."""
        codes = codes[self.rows]
        coded = np.flatnonzero(codes != ABSENT)
        order = coded[stable_order(codes[coded])]
        differs = (np.diff(codes[order]) != 0) | (np.diff(self.entities[order]) != 0)
        entities = np.zeros(len(order), dtype=np.int64)
        np.cumsum(differs, out=entities[1:])
        return OrderedRows(self.rows[order], entities, self.ranks[order], self.moments)

    def where(self, kept: Bools) -> "OrderedRows":
        """`kept` goes by the table's rows."""
        kept = kept[self.rows]
        if kept.all():
            return self
        return OrderedRows(self.rows[kept], self.entities[kept], self.ranks[kept], self.moments)

    def in_buckets(self, span: timedelta) -> "OrderedRows":
        """The rows of one bucket become ties."""
        buckets = self.moments // (span // MICROSECOND)
        return OrderedRows(self.rows, self.entities, self.ranks, buckets)

    def since(self, back: int) -> Floats:
        """Microseconds since the entity's row so many positions back, or NaN if it has none."""
        gaps = np.full(len(self), np.nan)
        same = self.entities[back:] == self.entities[:-back]
        gaps[back:][same] = (self.times[back:] - self.times[:-back])[same]
        return gaps

    def starts(self, span: timedelta) -> Ints:
        """The first position in each row's window. It never falls from one row to the next."""
        if span not in self._starts:
            self._starts[span] = self._find_starts(span // MICROSECOND)
        return self._starts[span]

    @cached_property
    def ends(self) -> Ints:
        """The position after each row's last tie."""
        is_last = np.ones(len(self), dtype=bool)
        is_last[:-1] = self.since(1)[1:] != 0
        after = np.flatnonzero(is_last) + 1
        return np.repeat(after, np.diff(after, prepend=0))

    def _find_starts(self, span: int) -> Ints:
        # Entity and time become one sorted number. Times themselves would not fit beside the
        # entity, but their ranks do.
        moments, ranks = self.moments, self.ranks
        earliest = np.searchsorted(moments, moments - span)
        offsets = self.entities * len(moments)
        return np.searchsorted(offsets + ranks, offsets + earliest[ranks])
