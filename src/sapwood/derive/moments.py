"""The clock of a table that has its dates in one column and its times of day in another."""

from collections.abc import Mapping

import polars as pl

from sapwood.base.source import Source
from sapwood.base.table import Column, Table


def find_moment(table: Table) -> dict[str, Column]:
    """The joined column by its name, if the table has such a pair and no better clock."""
    cells = {name: table.cells[name] for name in sorted(table.cells) if table.cells[name].count()}
    dates = [name for name, values in cells.items() if values.dtype in (pl.Date, pl.Datetime)]
    times = [name for name, values in cells.items() if values.dtype == pl.Time]
    if not times or not all(_holds_whole_days(cells[name]) for name in dates):
        return {}
    pairs = [(date, time) for date in dates for time in times]
    if len(pairs) > 1:  # only their names can then tell: `Start Date` and `Start Time`
        pairs = [(d, t) for d, t in pairs if d.casefold().replace("date", "time") == t.casefold()]
    for date, time in pairs:
        sources = [table.columns[name].source for name in (date, time)]
        if not any(source.path or source.extract for source in sources):
            respelled = any(source.respelled or source.padded for source in sources)
            source = Source(respelled=respelled, date_and_time=(date, time))
            return {f"{date} {time}": Column("time", source=source)}
    return {}


def _holds_whole_days(dates: pl.Series) -> bool:
    """A spreadsheet's dates come as midnights."""
    if isinstance(dates.dtype, pl.Datetime):
        return not dates.dtype.time_zone and (dates.dt.truncate("1d") == dates).all()
    return True


def moments_in(table: Table, columns: Mapping[str, Column]) -> Table:
    """The joined columns alone. A row that lacks either part has no time."""
    cells = {}
    for name, column in columns.items():
        if whole := column.source.local_time_of:  # these rows are all on one clock
            zone = table.columns[whole].zone
            times = table.cells[whole].dt.convert_time_zone(zone) if zone else table.cells[whole]
            cells[name] = times.cast(pl.Datetime("us", zone)).dt.replace_time_zone(None)
            continue
        assert column.source.date_and_time
        date, time = (table.cells[part] for part in column.source.date_and_time)
        parts = pl.DataFrame({"date": date.cast(pl.Date), "time": time.cast(pl.Time)})
        joined = parts.select(pl.col("date").dt.combine(pl.col("time"), "us"))
        cells[name] = joined.to_series().alias("")
    return Table(cells, dict(columns), table.height)
