"""Terms over earlier rows as window functions, with exactly the values of `derive.windows`.

Engines are slow at a frame that slides by time, and Spark is quadratic. So each row is taken twice:
as it enters the window, and as it leaves. A total over the window is then a running total, which
is exact in whole numbers.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import pairwise

from sapwood.export.dialects import DIALECTS
from sapwood.export.sql_conditions import SqlWriter, column_name
from sapwood.rules.window import (
    FEWEST_EARLIER,
    LARGEST_AVERAGED,
    USUAL_ROWS,
    Season,
    Window,
)

Columns = dict[str, str]  # SQL, by the name that it gets

_WITH_WINDOWS = "__windows"  # the last of the steps


def with_windows_sql(
    rows_sql: str, names: Sequence[str], windows: Iterable[Window], dialect: str, order_sql: str
) -> str:
    """A query for the named columns, then each window's, in no particular order.

    `rows_sql` is what would follow FROM: a flat, typed table or a query in parentheses.
    `order_sql` is an expression on its rows that breaks ties in time.
    """
    writer = SqlWriter(DIALECTS[dialect])
    columns = {window: column_name(window) for window in windows}
    selected = ", ".join(map(writer.dialect.name, [*names, *columns.values()]))
    ordered = f"SELECT *, {order_sql} AS __order FROM {rows_sql}"
    steps, _ = _window_steps(writer, ordered, columns)
    return f"{steps}\nSELECT {selected} FROM {_WITH_WINDOWS}"


def on_table_sql(
    writer: SqlWriter, table_sql: str, columns: Mapping[Window, str], rule_sql: str, alias: str
) -> str:
    """A query for a user's table's columns and one more, whose SQL may test the windows."""
    dialect = writer.dialect
    steps, working = _window_steps(writer, dialect.in_stored_order(table_sql), columns)
    return f"{steps}\n{dialect.stored_columns(table_sql, _WITH_WINDOWS, working, rule_sql, alias)}"


def _window_steps(
    writer: SqlWriter, ordered_sql: str, columns: Mapping[Window, str]
) -> tuple[str, list[str]]:
    """A WITH clause that ends in `_WITH_WINDOWS`, and all the columns that it adds.

    `ordered_sql` is a query whose column `__order` breaks ties in time.
    """
    steps = _Steps()
    final = {
        writer.dialect.name(name): _Timeline.of(window, writer, steps).statistic()
        for window, name in columns.items()
    }
    queries = [
        *(partial(_adding, step) for step in (steps.operands, steps.neighbours) if step),
        *(partial(_adding_totals, span, totals) for span, totals in steps.totals.items()),
        *([partial(_adding, steps.gathered)] if steps.gathered else []),
        partial(_adding, final),
    ]
    names = ["__rows", *(f"__step_{number}" for number in range(1, len(queries))), _WITH_WINDOWS]
    clauses = [f"__rows AS ({ordered_sql})"]
    for query, (previous, name) in zip(queries, pairwise(names), strict=True):
        clauses.append(f"{name} AS (\n  {query(previous)})")
    working = ["__order", *steps.named.values(), *map(_leaves, steps.totals), *final]
    return "WITH " + ",\n".join(clauses), working


def _adding(columns: Columns, rows: str) -> str:
    added = "".join(f",\n    {sql} AS {name}" for name, sql in columns.items())
    return f"SELECT *{added}\n  FROM {rows}"


def _adding_totals(span: int, totals: Columns, rows: str) -> str:
    twice = f"{rows} CROSS JOIN (SELECT 0 AS {_leaves(span)} UNION ALL SELECT 1) AS sides"
    return f"SELECT * FROM ({_adding(totals, twice)}) AS twice\n  WHERE {_leaves(span)} = 0"


def _leaves(span: int) -> str:
    """The column that is 0 where a row enters a window of this span, and 1 where it leaves."""
    return f"__leaves_{span}"


class _Steps:
    """Working columns, each computed once. Those of one step may use those of the steps before."""

    def __init__(self) -> None:
        self.operands: Columns = {}
        self.neighbours: Columns = {}
        self.totals: dict[int, Columns] = defaultdict(dict)  # a step for each span
        self.gathered: Columns = {}  # last, since these may be large
        self.named: dict[str, str] = {}  # by their SQL

    def add(self, step: Columns, hint: str, sql: str) -> str:
        """The name of a column that holds the expression."""
        if sql not in self.named:
            self.named[sql] = f"__{hint}_{len(self.named) + 1}"
            step[self.named[sql]] = sql
        return self.named[sql]


@dataclass(frozen=True)
class _Timeline:
    """One window, with the names of its operands' columns. Each statistic is a method."""

    window: Window
    writer: SqlWriter
    steps: _Steps
    time: str  # in microseconds
    keys: list[str]
    value: str  # empty if the term takes none; NULL in a row that fails the filter

    @classmethod
    def of(cls, window: Window, writer: SqlWriter, steps: _Steps) -> "_Timeline":
        def operand(hint: str, sql: str) -> str:
            return steps.add(steps.operands, hint, sql)

        time = operand("micros", writer.microseconds(window.time))
        keys = [operand("key", writer.unless_missing(window.per))] if window.per else []
        if window.season:
            keys.append(operand("hour", writer.clock_part("hour", window.time)))
        if window.season == Season.HOUR_OF_WEEK:
            keys.append(operand("day", writer.clock_part("weekday", window.time)))
        value = writer.unless_missing(window.of) if window.of else ""
        if window.statistic.takes_number:
            value = writer.dialect.as_double(value)
        if window.where:
            value = f"CASE WHEN {writer.all_of(window.where)} THEN {value or 1} END"
        return cls(window, writer, steps, time, keys, value and operand("value", value))

    @property
    def span(self) -> int:
        return (self.window.span or timedelta()) // timedelta(microseconds=1)

    def statistic(self) -> str:
        sql = getattr(self, self.window.statistic)()
        placed = " AND ".join(f"{name} IS NOT NULL" for name in [self.time, *self.keys])
        return f"CASE WHEN {placed} THEN {sql} END"

    def _partition(self, *also_by: str) -> str:
        groups = ", ".join([*self.keys, *also_by])
        return f"PARTITION BY {groups} " if groups else ""

    def _over(self, *also_by: str, frame: str = "") -> str:
        """Rows with no time come last, so they are context for none that has one."""
        return f"OVER ({self._partition(*also_by)}ORDER BY {self.time} NULLS LAST, __order{frame})"

    def _gap(self, neighbour: str, *also_by: str, rows: int = 1) -> str:
        """The microseconds to an earlier (LAG) or later (LEAD) row, or NULL if there is none."""
        other = f"{neighbour}({self.time}, {rows}) {self._over(*also_by)}"
        return self.steps.add(self.steps.neighbours, "gap", f"ABS({self.time} - {other})")

    def _total(self, entering: str, leaving: str | None = None) -> str:
        """The sum of `entering` up to this time, less that of `leaving` before the span."""
        leaves = _leaves(self.span)
        change = f"CASE WHEN {leaves} = 0 THEN {entering} ELSE -{leaving or entering} END"
        moment = f"{self.time} + {leaves} * {self.span + 1}"
        total = f"SUM({change}) OVER ({self._partition()}ORDER BY {moment} NULLS LAST)"
        return self.steps.add(self.steps.totals[self.span], "total", total)

    def _in_bucket(self, counted: str) -> str:
        """How many rows of the bucket have a `counted` that is not NULL."""
        # With a partition for each bucket and no order, DuckDB would hold them all in memory.
        ties = "RANGE BETWEEN CURRENT ROW AND CURRENT ROW"
        over = f"OVER ({self._partition()}ORDER BY {self._bucket} NULLS LAST {ties})"
        return self.steps.add(self.steps.gathered, "total", f"COUNT({counted}) {over}")

    @property
    def _bucket(self) -> str:
        time, span = self.time, self.span
        return f"{time} - ({time} % {span} + {span}) % {span}"

    def count(self) -> str:
        if self.window.fixed:
            return self._in_bucket(self.value or "1")
        counted = f"COALESCE({self.value}, 0)" if self.value else "1"
        return f"CAST({self._total(counted)} AS BIGINT)"

    def distinct(self) -> str:
        """A value's rows form runs, split by gaps longer than the span. Count the open runs."""
        if self.window.fixed:
            gap = self._gap("LAG", self._bucket, self.value)
            return self._in_bucket(f"CASE WHEN {gap} IS NULL THEN {self.value} END")
        starts, ends = (
            f"CASE WHEN {self.value} IS NULL OR {self._gap(neighbour, self.value)} <= {self.span} "
            "THEN 0 ELSE 1 END"
            for neighbour in ("LAG", "LEAD")
        )
        return f"CAST({self._total(starts, ends)} AS BIGINT)"

    def mean(self) -> str:
        dialect, value, step = self.writer.dialect, self.value, self.steps.neighbours
        most = dialect.number(float(LARGEST_AVERAGED))
        clipped = f"CASE WHEN ABS({value}) > {most} THEN SIGN({value}) * {most} ELSE {value} END"
        whole = dialect.floor(clipped)
        millionths = dialect.floor(f"(({clipped} - {whole}) * 1e6 + 0.5)")
        parts = [
            f"CAST({self.steps.add(step, 'whole', whole)} AS DECIMAL(28))",
            self.steps.add(step, "millionths", millionths),
            f"CASE WHEN {value} IS NOT NULL THEN 1 END",
        ]
        wholes, fractions, count = (dialect.as_double(self._total(part)) for part in parts)
        return f"({wholes} * 1e6 + {fractions}) / NULLIF({count} * 1e6, 0)"

    def since_previous(self) -> str:
        return f"{self.writer.dialect.as_double(self._gap('LAG'))} / 1e6"

    def first_seen(self) -> str:
        enough = self._gap("LAG", f"{self.value} IS NULL", rows=FEWEST_EARLIER)
        is_new = f"COALESCE({self._gap('LAG', self.value)} > {self.span}, TRUE)"
        return f"CASE WHEN {self.value} IS NOT NULL AND {enough} <= {self.span} THEN {is_new} END"

    def over_usual(self) -> str:
        dialect, value, steps = self.writer.dialect, self.value, self.steps
        frame = f" ROWS BETWEEN {USUAL_ROWS} PRECEDING AND 1 PRECEDING"
        gathered = dialect.gathered(value, self._over(f"{value} IS NULL", frame=frame))
        usual = dialect.median(steps.add(steps.gathered, "earlier", gathered))
        enough = self._gap("LAG", f"{value} IS NULL", rows=FEWEST_EARLIER)
        is_ratio = self.window.statistic.sign == "/"
        sql = f"{value} / NULLIF({usual}, 0)" if is_ratio else f"{value} - {usual}"
        return f"CASE WHEN {value} IS NOT NULL AND {enough} IS NOT NULL THEN {sql} END"

    minus_usual = over_usual
