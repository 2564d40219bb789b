"""The evidence about one column. Each fact is worked out when a decision first asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.secrets import GUID
from sapwood.base.table import Column, Table
from sapwood.features.strings import Content, are_codes, content_of
from sapwood.schema.hints import Hint, hints_in
from sapwood.stats.sampling import sampled

JUDGED_ROWS = 50_000
ENOUGH_ROWS = 20  # with fewer, values can be all different, or in order, by chance
NEARLY_ALL = 0.95

_JUDGED_VALUES = 500
_ROWS_EACH = 4  # on average, for values to recur
_FLAT = 0.15  # the most that an even spread strays from a straight line; a bell curve has 0.2
_OUT_OF_ORDER = 0.1  # of the changes from one row to the next
_FEW_ROWS, _BRIEF = 10, 0.02  # that one request writes, and the share of the table that they span
# F ratios, which are 1 by chance. The lesser will do if so many standard errors lie above it.
_SLIGHTLY, _PLAINLY = 1.5, 3.0

_TOKEN = rf"{GUID}|[0-9A-Za-z]{{12,}}"
_SWITCH = r"[0-9][A-Za-z]|[A-Za-z][0-9]|[a-z][A-Z]|-"  # words have few, and random strings many
_BREAK = r"[\s/\\<>]|^\d+\.\d"
_LEAST_SWITCHES = 0.2  # for each character
_READABLE = r"^0x|\.[A-Za-z]{2,}$"  # a bit mask or a payload; a domain or a file


@dataclass(frozen=True)
class Glance:
    """The rows that a schema is decided from."""

    table: Table  # all the rows, or a sample of them
    rows: int  # in all the data
    flagged: Table  # some rows with known labels; none is an anomaly if a detector is yet to run
    flags: Bools
    repeats: Callable[[str], bool]  # whether a column's values repeat in all the data

    def labels_tell_apart(self, name: str) -> bool:
        """Test whether the anomalies follow single values of a column of numbers, and no range."""
        return tells_values_apart(self.flagged.cells[name], self.flags.astype(float))


@dataclass(frozen=True, eq=False)
class Facts:
    name: str
    column: Column
    values: pl.Series  # in the table's order, with the gaps

    @cached_property
    def hints(self) -> set[Hint]:
        return hints_in(self.name)

    @cached_property
    def present(self) -> pl.Series:
        """A random sample of the cells that have a value, in order."""
        return sampled(self.values.drop_nulls(), JUDGED_ROWS)

    @cached_property
    def counts(self) -> Ints:
        """How often each different value comes in that sample."""
        return self.present.unique_counts().to_numpy().astype(np.int64)

    @cached_property
    def distinct(self) -> pl.Series:
        """A random sample of the different values, whatever the order of the rows."""
        return sampled(self.present.unique().sort(), _JUDGED_VALUES)

    @property
    def is_constant(self) -> bool:
        """A column with gaps is not, since a rule can tell them from its one value."""
        ends = self.values.gather([0, -1]).to_list()
        return ends[0] == ends[1] and self.values.n_unique() == 1

    @property
    def recur(self) -> bool:
        return len(self.counts) * _ROWS_EACH <= len(self.present)

    @cached_property
    def never_return(self) -> bool:
        """Whether each value marks a few rows close together, as a request's id does."""
        # This is about neighbours, so it takes an unbroken stretch and no sample.
        stretch = self.values.head(JUDGED_ROWS)
        rows = stretch.alias("value").to_frame().with_row_index("row").drop_nulls()
        row = pl.col("row")
        each = rows.group_by("value").agg(rows=pl.len(), reach=row.max() - row.min())
        if each.height < max(ENOUGH_ROWS, rows.height / _FEW_ROWS):
            return False
        is_brief = pl.col("reach") <= max(_BRIEF * len(stretch), _FEW_ROWS)
        return bool(each.filter(is_brief)["rows"].sum() >= NEARLY_ALL * rows.height)

    @cached_property
    def is_sorted(self) -> bool:
        """Whether the values nearly always rise, or fall, or each category's rows lie together."""
        stretch = self.values.drop_nulls().head(JUDGED_ROWS)
        if self.column.kind == "text":
            return self.recur and len(stretch.rle()) == stretch.n_unique()
        numbers = stretch.to_physical().to_numpy()
        ups, downs = np.sum(numbers[1:] > numbers[:-1]), np.sum(numbers[1:] < numbers[:-1])
        return len(numbers) > ENOUGH_ROWS and bool(min(ups, downs) <= _OUT_OF_ORDER * (ups + downs))

    # Of numbers

    @cached_property
    def is_whole(self) -> bool:
        if self.column.kind != "number" or not self.values.count():
            return False
        # A few cells rule out nearly every column of fractions, before any sample is drawn.
        return _are_whole(self.values.head(ENOUGH_ROWS)) and _are_whole(self.present)

    @cached_property
    def ordered(self) -> Floats:
        """The sampled numbers, from the least to the greatest."""
        return np.sort(self.present.cast(pl.Float64).to_numpy())

    def lie_within(self, low: float, high: float) -> bool:
        """Whether the values are whole numbers in this range."""
        return self.is_whole and bool(low <= self.ordered[0] and self.ordered[-1] <= high)

    @cached_property
    def is_flat(self) -> bool:
        """Whether the numbers spread evenly over their range, as ids do and amounts seldom do."""
        with np.errstate(all="ignore"):
            reached = (self.ordered - self.ordered[0]) / np.ptp(self.ordered)
        return bool(np.abs(reached - np.linspace(0, 1, len(reached))).max() < _FLAT)

    # Of strings

    @cached_property
    def content(self) -> Content:
        return content_of(self.values)

    @cached_property
    def are_codes(self) -> bool:
        return are_codes(self.distinct)

    @cached_property
    def are_names(self) -> bool:
        """Whether nearly all are single names: no paths, messages, versions or bands."""
        return self.distinct.str.contains(_BREAK).sum() <= len(self.distinct) / 10

    @cached_property
    def look_random(self) -> bool:
        """Whether most values are mostly a GUID, a hash or a token, however often each repeats."""
        if not self.distinct.str.contains(_TOKEN).any():
            return False
        cell, token = pl.col("cell").str, pl.element().str
        is_random = token.contains("[0-9]") & (
            token.count_matches(_SWITCH) >= _LEAST_SWITCHES * token.len_bytes()
        )
        random_bytes = cell.extract_all(_TOKEN).list.eval(token.len_bytes().filter(is_random))
        is_token = (2 * random_bytes.list.sum() > cell.len_bytes()) & ~cell.contains(_READABLE)
        cells = self.distinct.alias("cell").to_frame().filter(cell.contains("[0-9A-Za-z]"))
        return bool(cells.select(2 * is_token.sum() > pl.len()).item())


def _are_whole(numbers: pl.Series) -> bool:
    return numbers.dtype.is_integer() or (numbers % 1 == 0).all()


def tells_values_apart(numbers: pl.Series, measure: Floats | None = None) -> bool:
    """Test whether numbers are names: each has rows of its own kind, unlike the next number's.

    The rows of each number are compared by their mean in `measure`, or else by how many they are.
    The numbers must differ by more than chance, and neighbours must differ about as much as any
    two do. That is von Neumann's ratio, which is near 0 along an amount and near 1 among ids.

    >>> ids = pl.Series(range(20)).repeat_by(30).explode()
    >>> tells_values_apart(ids, ids.to_numpy() * 7 % 5), tells_values_apart(ids, ids.to_numpy())
    (True, False)
    """
    rows = pl.DataFrame({"number": numbers}).with_columns(
        measure=0.0 if measure is None else pl.Series(measure, dtype=pl.Float64, nan_to_null=True)
    )
    each = rows.drop_nulls().group_by("number").agg(pl.len(), pl.mean("measure")).sort("number")
    if each.height < ENOUGH_ROWS / 2:
        return False
    sizes = each["len"].to_numpy().astype(float)
    if measure is None:
        levels, noise = sizes, sizes  # a count's variance is its mean
    else:
        levels, noise = each["measure"].to_numpy(), np.nanvar(measure) / sizes
    with np.errstate(all="ignore"):
        from_all = np.mean((levels - np.average(levels, weights=1 / noise)) ** 2 / noise)
        steps = np.diff(levels) ** 2 / (noise[1:] + noise[:-1])
        error = steps.std() / np.sqrt(len(steps))
    least = min(_PLAINLY, _SLIGHTLY + _PLAINLY * error)
    return bool(steps.mean() > max(least, from_all / 2))
