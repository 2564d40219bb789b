"""The interface through which a detector is asked about altered rows.

An altered row takes some of its cells from donors, which are normal rows. So every value that a
detector is shown, or that a counterfactual names, is one that a normal row really has.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.table import Table
from sapwood.detect.cells import OddCell

UNCHANGED = -1  # in the place of a donor


class DetectorError(Exception):
    """The detector gave no usable answer about altered rows."""


class Probes(NamedTuple):
    table: Table
    positions: Ints  # of its rows in the whole
    normal: Table
    normal_positions: Ints
    rows: Ints  # of the table, one for each probe
    donors: Ints  # [probe, column]: a row of `normal`, or UNCHANGED

    def sources(self) -> Ints:
        """[probe, column]: the position of the row that each cell comes from."""
        original = self.positions[self.rows, None]
        return np.where(self.donors == UNCHANGED, original, self.normal_positions[self.donors])

    def widened(self, is_altered: Bools) -> "Probes":
        """The same probes on more columns, of which theirs are the marked ones."""
        donors = np.full((len(self.rows), len(is_altered)), UNCHANGED)
        donors[:, is_altered] = self.donors
        return self._replace(donors=donors)

    def as_table(self, columns: Sequence[str]) -> Table:
        cells = {}
        for name, donors in zip(columns, self.donors.T, strict=True):
            picks = np.where(donors == UNCHANGED, self.normal.height + self.rows, donors)
            cells[name] = _joined(self.normal.cells[name], self.table.cells[name])[picks]
        return Table(cells, self.table.columns, len(self.rows))


def _joined(first: pl.Series, second: pl.Series) -> pl.Series:
    if first.dtype == second.dtype:  # far quicker, which tells on thousands of columns
        return first.clone().append(second)
    if zone := getattr(first.dtype, "time_zone", None):  # an executor's rows may be in another
        second = second.dt.convert_time_zone(zone) if second.dtype == pl.Datetime else second
    both = [part.to_frame("cell") for part in (first, second)]
    return pl.concat(both, how="vertical_relaxed")["cell"].alias("")


Oddness: TypeAlias = Callable[[Probes], Floats]


@dataclass(frozen=True)
class Detector:
    """Whatever flagged the rows, ready to be asked again. Higher is odder."""

    name: str
    columns: Sequence[str]
    oddness: Oddness
    limit: Callable[[], float]  # the highest oddness that is surely not flagged
    picks_extremes: bool = True  # it learned from no labels, so it flags some rows even in noise
    # Whether its scores depend on the other rows, so that each probe of a row costs a call.
    needs_company: Callable[[], bool] | None = None
    # Given the donors' positions, rows that it has not seen, and `columns`: their probes' oddness.
    for_new_rows: Callable[[Ints, Table, Sequence[str]], Oddness] | None = None
    # The built-in detector can say which cell of a row it did not expect.
    odd_cells: Callable[[Table], Mapping[int, OddCell]] | None = None


def highest_unflagged(oddness: Floats, flags: Bools) -> float:
    below_flagged = np.nextafter(np.fmin.reduce(oddness[flags], initial=np.inf), -np.inf)
    return float(np.fmin(np.fmax.reduce(oddness[~flags]), below_flagged))
