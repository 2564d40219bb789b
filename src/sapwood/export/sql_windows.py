"""Terms over earlier rows as window functions, with exactly the values of `derive.windows`.

Spark adds up a sliding frame afresh for each row, which is quadratic for a busy key. So a total
over a span of time is the difference of two running totals, in whole numbers to keep it exact.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from sapwood.export.dialects import dialect_named
from sapwood.export.sql_conditions import SqlWriter
from sapwood.rules.tree import TimePart
from sapwood.rules.window import (
    FEWEST_EARLIER,
    LARGEST_AVERAGED,
    USUAL_ROWS,
    Season,
    Statistic,
    Window,
)

WITH_WINDOWS = "__windows"  # the last of the steps


def with_windows_sql(
    rows_sql: str, names: Sequence[str], windows: Iterable[Window], dialect: str, order_sql: str
) -> str:
    """A query for the named columns, then each window's under its name, in no particular order.

    `rows_sql` is what would follow FROM: a flat, typed table or a query in parentheses.
    `order_sql` is an expression on its rows that breaks ties in time.
    """
    writer = SqlWriter(dialect_named(dialect))
    columns = {window: window.name for window in windows}
    selected = ", ".join(map(writer.dialect.name, [*names, *columns.values()]))
    ordered = f"SELECT *, {order_sql} AS __order FROM {rows_sql}"
    steps, _ = _window_steps(writer, ordered, columns)
    return f"{steps}\nSELECT {selected} FROM {WITH_WINDOWS}"


def on_table_sql(
    writer: SqlWriter, table_sql: str, columns: Mapping[Window, str], rule_sql: str
) -> str:
    """A query for a user's table's columns and `rule`, whose SQL may test the windows."""
    dialect = writer.dialect
    steps, working = _window_steps(writer, dialect.in_stored_order(table_sql), columns)
    return f"{steps}\n{dialect.stored_columns(table_sql, WITH_WINDOWS, working, rule_sql)}"


def _window_steps(
    writer: SqlWriter, ordered_sql: str, columns: Mapping[Window, str]
) -> tuple[str, list[str]]:
    """A WITH clause that ends in `WITH_WINDOWS`, and all the columns that it adds.

    `ordered_sql` is a query whose column `__order` breaks ties in time.
    """
    steps = _Steps()
    final = {
        writer.dialect.name(name): _Timeline.of(window, writer, steps).statistic()
        for window, name in columns.items()
    }
    stages = [steps.stages[number] for number in sorted(steps.stages)]
    clauses, previous = [f"__rows AS ({ordered_sql})"], "__rows"
    for number, stage in enumerate([*stages, final], 1):
        name = WITH_WINDOWS if stage is final else f"__step_{number}"
        added = "".join(f",\n    {sql} AS {column}" for column, sql in stage.items())
        clauses.append(f"{name} AS (\n  SELECT *{added}\n  FROM {previous})")
        previous = name
    return "WITH " + ",\n".join(clauses), ["__order", *steps.named.values(), *final]


class _Steps:
    """Working columns, each computed once. One may use those of earlier stages."""

    OPERANDS, NEIGHBOURS, TOTALS = range(3)

    def __init__(self) -> None:
        self.named: dict[str, str] = {}
        self.stages: dict[int, dict[str, str]] = defaultdict(dict)

    def add(self, stage: int, hint: str, sql: str) -> str:
        """The name of a column that holds the expression."""
        if sql not in self.named:
            self.named[sql] = f"__{hint}_{len(self.named) + 1}"
            self.stages[stage][self.named[sql]] = sql
        return self.named[sql]


@dataclass(frozen=True)
class _Timeline:
    """One window, with the names of its operands' columns."""

    window: Window
    writer: SqlWriter
    steps: _Steps
    time: str  # in microseconds
    keys: list[str]
    value: str  # empty if the term takes none

    @classmethod
    def of(cls, window: Window, writer: SqlWriter, steps: _Steps) -> "_Timeline":
        def operand(hint: str, sql: str) -> str:
            return steps.add(steps.OPERANDS, hint, sql)

        time = operand("micros", writer.microseconds(window.time))
        keys = [operand("key", writer.unless_missing(window.per))] if window.per else []
        if window.season:
            keys.append(operand("hour", writer.value(TimePart("hour", window.time))))
        if window.season == Season.HOUR_OF_WEEK:
            keys.append(operand("day", writer.value(TimePart("weekday", window.time))))
        value = writer.unless_missing(window.of) if window.of else ""
        if window.statistic.takes_number:
            value = writer.dialect.as_double(value)
        return cls(window, writer, steps, time, keys, value and operand("value", value))

    @property
    def span(self) -> int:
        return (self.window.span or timedelta()) // timedelta(microseconds=1)

    def statistic(self) -> str:
        match self.window.statistic:
            case Statistic.COUNT | Statistic.DISTINCT if self.window.fixed:
                sql = self._in_bucket()
            case Statistic.COUNT:
                sql = self._total("1")
            case Statistic.DISTINCT:
                sql = self._distinct()
            case Statistic.MEAN:
                sql = self._mean()
            case Statistic.SINCE_PREVIOUS:
                gap = self._gap("LAG")
                sql = f"{self.writer.dialect.as_double(gap)} / 1e6"
            case Statistic.FIRST_SEEN:
                sql = self._first_seen()
            case Statistic.OVER_USUAL | Statistic.MINUS_USUAL:
                sql = self._beside_usual()
        placed = " AND ".join(f"{name} IS NOT NULL" for name in [self.time, *self.keys])
        return f"CASE WHEN {placed} THEN {sql} END"

    def _over(self, *also_by: str, order: str = ", __order", frame: str = "") -> str:
        """Rows with no time come last, so they are context for none that has one."""
        groups = ", ".join([*self.keys, *also_by])
        partition = f"PARTITION BY {groups} " if groups else ""
        return f"OVER ({partition}ORDER BY {self.time} NULLS LAST{order}{frame})"

    def _gap(self, neighbour: str, *also_by: str, rows: int = 1) -> str:
        """The microseconds to an earlier (LAG) or later (LEAD) row, or NULL if there is none."""
        other = f"{neighbour}({self.time}, {rows}) {self._over(*also_by)}"
        return self.steps.add(self.steps.NEIGHBOURS, "gap", f"ABS({self.time} - {other})")

    def _total(self, entering: str, leaving: str | None = None) -> str:
        """The sum of `entering` up to this time, less that of `leaving` before the span."""
        running = []
        for sql, end in (entering, "CURRENT ROW"), (leaving, f"{self.span + 1} PRECEDING"):
            over = self._over(order="", frame=f" RANGE BETWEEN UNBOUNDED PRECEDING AND {end}")
            running.append(f"COALESCE(SUM({sql or entering}) {over}, 0)")
        total = self.steps.add(self.steps.TOTALS, "total", " - ".join(running))
        return total if self.window.statistic == Statistic.MEAN else f"CAST({total} AS BIGINT)"

    def _in_bucket(self) -> str:
        time, span, steps = self.time, self.span, self.steps
        bucket = f"{time} - ({time} % {span} + {span}) % {span}"
        counted = "1"
        if self.value:
            is_first = (
                f"{self.value} IS NOT NULL AND {self._gap('LAG', bucket, self.value)} IS NULL"
            )
            counted = f"CASE WHEN {is_first} THEN 1 END"
        over = f"OVER (PARTITION BY {', '.join([*self.keys, bucket])})"
        return steps.add(steps.TOTALS, "total", f"COUNT({counted}) {over}")

    def _distinct(self) -> str:
        """A value's rows form runs, split by gaps longer than the span. Count the open runs."""
        starts, ends = (
            f"CASE WHEN {self.value} IS NULL OR {self._gap(neighbour, self.value)} <= {self.span} "
            "THEN 0 ELSE 1 END"
            for neighbour in ("LAG", "LEAD")
        )
        return self._total(starts, ends)

    def _mean(self) -> str:
        dialect, value, stage = self.writer.dialect, self.value, self.steps.NEIGHBOURS
        most = dialect.number(float(LARGEST_AVERAGED))
        clipped = f"CASE WHEN ABS({value}) > {most} THEN SIGN({value}) * {most} ELSE {value} END"
        whole = dialect.floor(clipped)
        millionths = dialect.floor(f"(({clipped} - {whole}) * 1e6 + 0.5)")
        parts = [
            f"CAST({self.steps.add(stage, 'whole', whole)} AS DECIMAL(28))",
            self.steps.add(stage, "millionths", millionths),
            f"CASE WHEN {value} IS NOT NULL THEN 1 END",
        ]
        wholes, fractions, count = (dialect.as_double(self._total(part)) for part in parts)
        return f"({wholes} * 1e6 + {fractions}) / NULLIF({count} * 1e6, 0)"

    def _first_seen(self) -> str:
        enough = self._gap("LAG", f"{self.value} IS NULL", rows=FEWEST_EARLIER)
        is_new = f"COALESCE({self._gap('LAG', self.value)} > {self.span}, TRUE)"
        return f"CASE WHEN {self.value} IS NOT NULL AND {enough} <= {self.span} THEN {is_new} END"

    def _beside_usual(self) -> str:
        dialect, value, steps = self.writer.dialect, self.value, self.steps
        frame = f" ROWS BETWEEN {USUAL_ROWS} PRECEDING AND 1 PRECEDING"
        gathered = dialect.gathered(value, self._over(f"{value} IS NULL", frame=frame))
        usual = dialect.median(steps.add(steps.TOTALS, "earlier", gathered))
        enough = self._gap("LAG", f"{value} IS NULL", rows=FEWEST_EARLIER)
        is_ratio = self.window.statistic == Statistic.OVER_USUAL
        sql = f"{value} / NULLIF({usual}, 0)" if is_ratio else f"{value} - {usual}"
        return f"CASE WHEN {value} IS NOT NULL AND {enough} IS NOT NULL THEN {sql} END"
