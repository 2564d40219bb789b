"""A history that holds rows of the batch itself, as a folder that has today's file does."""

from collections.abc import Sequence

import polars as pl

from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Table
from sapwood.engines.population import Population, row_hashes
from sapwood.features.clock import minutes_of
from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule

_NEARLY_ALL = 0.9

OVERLAP = NoteTemplate(
    Severity.INFO, "The history also holds some of these rows. Each is counted once."
)


def without_batch(
    earlier: Population, rows: Population, clock: str, notes: list[Note]
) -> Population:
    """The history, in which the batch's own rows have no time, and so are no row's context.

    Another source's rows from the same hours stay. So the history is taken to hold the batch only
    if, as far as it goes, it has nearly all of the batch's rows.
    """
    shared = [name for name in earlier.columns if _is_comparable(name, earlier, rows)]
    batch, before = rows.only(shared).glance(), earlier.only([clock]).glance().cells[clock]
    times, earlier_times = _ticks(batch.cells[clock]), _ticks(before)
    if not (times.count() and earlier_times.count()):
        return earlier
    start, end = times.min(), earlier_times.max()
    if end <= start:  # type: ignore[operator]
        return earlier
    counts = dict(_hashes(batch, shared).value_counts().rows())

    def are_copies(table: Table) -> pl.Series:
        """Of equal rows, as many as the batch has."""
        copies = pl.first().replace_strict(counts, default=0, return_dtype=pl.Int64)
        is_copy = pl.first().cum_count().over(pl.first()) <= copies
        return _hashes(table, shared).to_frame().select(is_copy).to_series()

    def untimed(table: Table, are_dropped: pl.Series) -> Table:
        cells = {clock: table.cells[clock].set(are_dropped.fill_null(False), None)}
        return Table(cells, {clock: table.columns[clock]}, table.height)

    cleaned = earlier.with_columns(lambda table: untimed(table, are_copies(table)))
    found = _timeless(cleaned, clock) - _timeless(earlier, clock)
    within = times.filter((times >= earlier_times.min()) & (times <= end))
    if not found or found < _NEARLY_ALL * len(within):
        return earlier
    notes.append(OVERLAP())
    if batch.height == rows.height:
        return cleaned
    # Only a sample of the batch is at hand, so the history is cut off at the minute when it begins.
    minutes = rows.by_minute([], clock)[0]
    return earlier.with_columns(lambda t: untimed(t, minutes_of(t.cells[clock]) >= minutes[0]))


def _is_comparable(name: str, earlier: Population, rows: Population) -> bool:
    kind = earlier.columns[name].kind
    return (
        name in rows.columns and kind == rows.columns[name].kind and kind not in ("list", "other")
    )


def _ticks(times: pl.Series) -> pl.Series:
    return times.dt.epoch("us") if times.dtype in (pl.Datetime, pl.Date) else times.to_physical()


def _hashes(table: Table, names: Sequence[str]) -> pl.Series:
    """Two files may hold one column as whole numbers and as fractions."""
    columns = (_ticks(table.cells[name]) for name in names)
    alike = [cells.cast(pl.Float64) if cells.dtype.is_numeric() else cells for cells in columns]
    return pl.Series("hash", row_hashes(alike))


def _timeless(rows: Population, clock: str) -> int:
    missing = Condition(clock, "is missing", kind=rows.columns[clock].kind)
    return int(rows.tally([PlainRule([missing])]).matched.sum())
