"""The facts that let a reader check a reason: the row's values, and what normal rows have."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from sapwood.base.table import Table
from sapwood.rules.condition import Condition, lower, term_text, window_of
from sapwood.rules.evaluate import evaluate
from sapwood.rules.rule import PlainRule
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

    focus: tuple[Condition, ...]
    others: tuple[Condition, ...]
    rows: int
    at_most: Any = None  # of a number, the nearest of their values that the rule keeps out
    at_least: Any = None
    gaps: int = 0  # those of them that have no value


class Remark(Enum):
    """Evidence that needs no figures beyond the reason's own."""

    NEVER_MISSING = auto()
    ALWAYS_MISSING = auto()
    NEW_PART = auto()  # no normal row has the word, ending or network that the rule names
    FROM_SUMMARY = auto()
    EQUALS_A_NORMAL_ROW = auto()
    AMONG_THE_NORMAL_ROWS = auto()


Usual: TypeAlias = UsualRange | EmptyStretch | UsualCategories | UsualAmong | Remark


class Reading(NamedTuple):
    """The row's value in one term of its rule."""

    condition: Condition  # the first on that term
    value: Any  # None if it is missing; a code such as −999 is given as it is
    amount: Any = None  # under a term about a usual value, the row's amount itself
    weekday: int | None = None  # and, if that goes by a season, when the row was
    hour: int | None = None


class Evidence(NamedTuple):
    usual: Usual
    readings: tuple[Reading, ...] = ()


class Readings:
    """Of the rows of one table. Each term is evaluated once, for all of them."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._by_term: dict[str, list[list[Any]]] = {}
        self._by_rule: dict[PlainRule, list[Callable[[int], Reading]]] = {}

    def of(self, rule: PlainRule, row: int) -> tuple[Reading, ...]:
        if (readers := self._by_rule.get(rule)) is None:
            first = {term_text(c): c for c in reversed(rule.conditions)}
            terms = dict.fromkeys(map(term_text, rule.conditions))
            readers = self._by_rule[rule] = [self._reader(term, first[term]) for term in terms]
        return tuple(read(row) for read in readers)

    def _reader(self, term: str, condition: Condition) -> Callable[[int], Reading]:
        if term not in self._by_term:
            self._by_term[term] = list(map(as_written, self._columns(condition)))
        columns = self._by_term[term]
        return lambda row: Reading(condition, *(column[row] for column in columns))

    def _columns(self, condition: Condition) -> list[pl.Series]:
        table, window = self._table, window_of(condition)
        if condition.term == "column" and condition.kind == "number":
            return [table.cells[condition.columns[0]]]
        columns = [evaluate(lower(condition).value, table)]
        if window and window.of and window.statistic.is_about_usual:
            columns.append(evaluate(window.of, table))
        if window and window.season:
            parts = TimePart("weekday", window.time), TimePart("hour", window.time)
            columns += [evaluate(part, table) for part in parts]
        return columns


def as_written(cells: pl.Series) -> list[Any]:
    """A float32 0.1 is not to become 0.10000000149."""
    is_narrow = cells.dtype == pl.Float32
    return (cells.cast(pl.String).cast(pl.Float64) if is_narrow else cells).to_list()
