"""Terms over earlier rows, in the four real engines."""

import sqlite3

import awkward
import polars as pl
import pytest
from databases import LOADERS, in_sqlite
from naive_windows import naive_window

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.export.sql_windows import with_windows_sql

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
        if dialect == "spark" and at > 1:  # it takes a second for each
            windows = [w for w in windows if w.season or w.statistic == "since_previous"]
        rows = sorted(run(with_windows_sql("rows", ["at"], windows, dialect, "rows.at")))
        for window, values in zip(windows, list(zip(*rows, strict=True))[1:], strict=True):
            assert len(set(expected[window])) > 1, window.name
            if [value if value == value else None for value in values] != expected[window]:
                wrong.append((window.name, clock.name))
    assert not wrong


def test_the_query_gives_the_tables_columns_and_the_rule_that_apply_does(dialect, request):
    run = LOADERS[dialect](TABLE, request)
    conditions = list(awkward.window_conditions())
    # Each rule has rows to itself, so that those before it do not hide it.
    for shift in range(0, len(conditions), 30):
        rules = RuleSet(
            Rule([Condition("at", "in", list(range(n, 300, 30))), condition])
            for n, condition in enumerate(conditions[shift : shift + 30])
        )
        rows = run(rules.to_sql(dialect, table="rows"))
        assert {len(row) for row in rows} == {TABLE.width + 1}
        assert [row[-2:] for row in rows] == rules.apply(TABLE).select("at", "rule").rows()


def test_without_a_table_the_error_says_what_to_do():
    with pytest.raises(InputError, match=r"count\(per k, 1m\).*table=.*context=False"):
        BURST.to_sql("duckdb")


def test_a_view_stops_the_query_in_sqlite():
    run = in_sqlite(pl.DataFrame({"k": ["a"], "t": ["2024-01-01 10:00:00"]}))
    run("CREATE VIEW seen AS SELECT * FROM rows")
    with pytest.raises(sqlite3.OperationalError, match=r"not a view|_rowid_"):
        run(BURST.to_sql("sqlite", table="seen"))
