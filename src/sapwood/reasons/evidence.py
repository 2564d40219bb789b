"""The facts that let a reader check a reason: the row's values, and what normal rows have."""

from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from sapwood.base.secrets import Guard
from sapwood.base.table import Table, distinct_rows
from sapwood.detect.cases import Oddity
from sapwood.rules.condition import Condition, lower, term_text, window_of
from sapwood.rules.evaluate import evaluate
from sapwood.rules.tree import TimePart


class UsualRange(NamedTuple):
    """The row's value is beyond all the normal ones."""

    least: Any
    most: Any


class EmptyStretch(NamedTuple):
    """The row's value lies between these two normal ones, which are far apart."""

    below: Any
    above: Any


class UsualCategories(NamedTuple):
    """The row's category is none of the normal ones."""

    commonest: tuple[Any, ...]
    total: int
    share_of_three: float  # of the normal rows, that have one of the first three


class UsualAmong(NamedTuple):
    """What one term is among the normal rows that pass the rule's other conditions."""

    others: tuple[Condition, ...]
    rows: int
    below: Any = None  # of a number, the nearest of their values that the rule keeps out
    above: Any = None
    gaps: int = 0  # those of them that have no value


class UsualPart(NamedTuple):
    """So many normal rows have the word, ending or network that the rule names."""

    rows: int


class Remark(Enum):
    """Evidence that needs no figures beyond the reason's own."""

    NEVER_MISSING = auto()
    ALWAYS_MISSING = auto()
    FROM_SUMMARY = auto()
    EQUALS_A_NORMAL_ROW = auto()
    IN_A_CASE = auto()
    ORDINARY = auto()
    ONLY_AN_EXTREME = auto()  # it was flagged for being one, and noise has such extremes too


Usual: TypeAlias = UsualRange | EmptyStretch | UsualCategories | UsualAmong | UsualPart | Remark


class Reading(NamedTuple):
    """The row's value in one term of its rule."""

    condition: Condition  # the first on that term
    value: Any  # None if it is missing; a code such as −999 is given as it is
    amount: Any = None  # under a term about a usual value, the row's amount itself
    weekday: int = 0  # and, if that goes by a season, when the row was
    hour: int = 0


class Evidence(NamedTuple):
    usual: Usual
    focus: tuple[Condition, ...] = ()  # the conditions on the term that `usual` is about
    readings: tuple[Reading, ...] = ()  # one for each term of the rule
    oddities: tuple[Oddity, ...] = ()  # what the built-in detector found in its case or its cells


class Readings:
    """The values of one table's rows, as they may be shown. Each term is evaluated once."""

    def __init__(self, table: Table, guard: Guard) -> None:
        self._table, self._guard = table, guard
        self._by_column: dict[str, list[Any]] = {}
        self._by_term: dict[str, list[list[Any]]] = {}

    def cell(self, name: str, row: int) -> Any:
        if name not in self._by_column:
            self._by_column[name] = as_written(self._guard.masked(name, self._table.cells[name]))
        return self._by_column[name][row]

    def of(self, condition: Condition, row: int, position: int) -> Reading:
        """`position` is the row's place in the data that was read."""
        if condition.op == "is missing" and condition.term == "column":
            (name,) = condition.columns
            # A cell such as 1xx19 is only missing in that it is no number.
            if written := (self._table.columns[name].source.strays or {}).get(position):
                return Reading(condition, self._guard.shown(name, written))
        if condition.term == "column" and condition.kind in ("number", "text", "list"):
            return Reading(condition, self.cell(condition.columns[0], row))
        if (term := term_text(condition)) not in self._by_term:
            self._by_term[term] = list(map(as_written, self._columns(condition)))
        return Reading(condition, *(column[row] for column in self._by_term[term]))

    def _columns(self, condition: Condition) -> list[pl.Series]:
        table, window = self._table, window_of(condition)
        columns = [evaluate(lower(condition).value, table)]
        if window and window.of and window.statistic.is_about_usual:
            columns.append(evaluate(window.of, table))
        if window and window.season:
            parts = TimePart("weekday", window.time), TimePart("hour", window.time)
            columns += [evaluate(part, table) for part in parts]
        return columns


def as_written(cells: pl.Series) -> list[Any]:
    """A float32 0.1 is not to become 0.10000000149."""
    if cells.dtype == pl.String:  # equal texts are one object, or a log's would fill the memory
        originals, copied = distinct_rows(cells)
        return list(map(cells.gather(originals).to_list().__getitem__, copied.tolist()))
    is_narrow = cells.dtype == pl.Float32
    return (cells.cast(pl.String).cast(pl.Float64) if is_narrow else cells).to_list()
