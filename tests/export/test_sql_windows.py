"""Terms over earlier rows, in the four real engines."""

import sqlite3
from datetime import timedelta

import awkward
import polars as pl
import pytest
from databases import LOADERS, in_sqlite
from naive_windows import naive_window

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.base.table import Column, Table
from sapwood.derive.fields.finding import find_fields
from sapwood.export.sql_windows import with_windows_sql
from sapwood.rules.condition import on_window
from sapwood.rules.statistics import Statistic
from sapwood.rules.tree import Field
from sapwood.rules.window import Season, Window

pytestmark = pytest.mark.filterwarnings("ignore:The rules look back")

TABLE = awkward.table()
BURST = RuleSet([Rule([Condition([], ">=", 2, term="count", per="k", window="1m", time="t")])])


@pytest.fixture(params=LOADERS)
def dialect(request):
    return request.param


@pytest.fixture(scope="module")
def expected():
    rows = TABLE.rows(named=True)
    return {window: naive_window(window, rows) for window in awkward.windows()}


def test_each_term_has_the_value_of_its_definition_to_the_last_bit(dialect, request, expected):
    run, wrong = LOADERS[dialect](TABLE.reverse(), request), []
    for at, clock in enumerate(awkward.CLOCKS):
        windows = [window for window in expected if window.time == clock]
        if dialect == "spark" and at != 1:  # it takes a second for each
            windows = [w for w in windows if w.season or w.statistic == "since_previous"]
        rows = sorted(run(with_windows_sql("rows", ["at"], windows, dialect, "rows.at")))
        for window, values in zip(windows, list(zip(*rows, strict=True))[1:], strict=True):
            assert len(set(expected[window])) > 1, window.name
            if [value if value == value else None for value in values] != expected[window]:
                wrong.append((window.name, clock.name))
    assert not wrong


def test_the_query_gives_the_tables_columns_and_the_rule_that_apply_does(dialect, request):
    run = LOADERS[dialect](TABLE, request)
    table, conditions = "rows", list(awkward.window_conditions())
    if dialect == "postgres":  # it puts short rows into the gaps of earlier pages
        table = "in_order"
        view = "CREATE TEMPORARY VIEW in_order AS SELECT * FROM rows ORDER BY rows.at"
        request.getfixturevalue("postgres").execute(view)
    # Each rule has rows to itself, so that those before it do not hide it.
    rules = RuleSet(
        Rule([Condition("at", "in", list(range(n, 300, len(conditions)))), condition])
        for n, condition in enumerate(conditions)
    )
    rows = run(rules.to_sql(dialect, table=table))
    assert {len(row) for row in rows} == {TABLE.width + 1}
    assert [row[-2:] for row in rows] == rules.apply(TABLE).select("at", "rule").rows()
    assert len({row[-1] for row in rows}) > len(rules) / 2


def test_without_a_table_the_error_says_what_to_do():
    with pytest.raises(InputError, match=r"count\(per k, 1m\).*table=.*context=False"):
        BURST.to_sql("duckdb")


def test_a_view_stops_the_query_in_sqlite():
    run = in_sqlite(pl.DataFrame({"k": ["a"], "t": ["2024-01-01 10:00:00"]}))
    run("CREATE VIEW seen AS SELECT * FROM rows")
    with pytest.raises(sqlite3.OperationalError, match=r"not a view|_rowid_"):
        run(BURST.to_sql("sqlite", table="seen"))


def test_a_field_of_a_line_is_tested_and_is_a_windows_operand(dialect, request):
    lines = [
        f"Mar 14 22:{n // 9:02}:{n % 9 * 6:02} web-1 sshd[{n}]: from 10.0.0.{n * n % 7} port 22"
        for n in range(120)
    ]
    frame = pl.DataFrame({"line": lines}).with_columns(at=pl.int_range(len(lines)))
    found = find_fields(Table({"line": frame["line"].alias("")}, {"line": Column("text")}, 120))
    time, address, pid = (Field(n, found[n]) for n in ("line.time", "line.address", "line.pid"))
    burst = Window(Statistic.COUNT, None, address, time, timedelta(minutes=1))
    late = Condition(pid.name, ">", 30, sources=[pid.column.source])
    rules = RuleSet([Rule([on_window(burst, ">=", 4), late])])
    if dialect == "sqlite":
        with pytest.raises(InputError, match="no regular expressions"):
            rules.to_sql(dialect, table="rows")
        return
    rows = LOADERS[dialect](frame, request)(rules.to_sql(dialect, table="rows"))
    assert [rule == 1 for *_, rule in sorted(rows)] == rules.predict(frame).tolist()
    assert 5 < rules.predict(frame).sum() < 80


def test_a_clock_may_be_loaded_as_text(dialect, request):
    frame = TABLE.select(pl.col("moment").dt.to_string("%F %T"), "amount", "at")
    clock, amount = Field("moment", Column("time")), Field("amount", Column("number"))
    weekly = Window(Statistic.MINUS_USUAL, amount, None, clock, season=Season.HOUR_OF_WEEK)
    rules = RuleSet([Rule([on_window(weekly, ">", 0)])])
    rows = LOADERS[dialect](frame, request)(rules.to_sql(dialect, table="rows"))
    assert [at for *_, at, rule in rows if rule] == frame.filter(rules.predict(frame))[
        "at"
    ].to_list()
    assert any(rule for *_, rule in rows)
