"""Exported SQL runs on the user's own file, as each engine loads it, in a session far from UTC."""

import csv
import json
import sqlite3
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from databases import LOADERS, in_sqlite

from sapwood import Condition, DataWarning, InputError, Rule, RuleSet
from sapwood.base.options import resolve
from sapwood.read.frames import open_sheet
from sapwood.read.reader import Reader

pytestmark = pytest.mark.filterwarnings("ignore:Times in .*(are at|several offsets)")

MOMENTS = [datetime(2024, 3, 30) + timedelta(minutes=97 * step) for step in range(40)]


def rules_on(data, *tests):
    """One rule for each test, with all that the reader learns of its column, as a search has."""
    sheet = open_sheet(data, resolve({}))
    columns = Reader().table(sheet, [])[0].columns
    for name, op, value, *term in tests:
        kind, codes, zone, source = vars(columns[name]).values()
        storage = {"kind": kind, "missing": [codes], "zone": zone, "sources": [source]}
        yield RuleSet([Rule([Condition(name, op, value, term=(*term, "column")[0], **storage)])])


def load_duckdb(path, _):
    connection = duckdb.connect()
    connection.execute(f"SET TimeZone = 'Asia/Kathmandu'; CREATE TABLE rows AS FROM '{path}'")
    return lambda query: connection.execute(query).fetchall()


def load_spark(path, request):
    spark = request.getfixturevalue("spark")
    reader = spark.read.options(header=True, inferSchema=True).format(path.suffix[1:])
    reader.load(str(path)).createOrReplaceTempView("rows")
    return lambda query: spark.sql(query).collect()


def load_sqlite(path, _=None):
    """As `.import` does, with every cell as text. An object is stored as JSON."""
    if path.suffix == ".json":
        return in_sqlite(pl.read_ndjson(path))
    header, *rows = csv.reader(path.read_text().splitlines())
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE rows ({', '.join(f'`{name}` TEXT' for name in header)})")
    connection.executemany(f"INSERT INTO rows VALUES ({', '.join('?' * len(header))})", rows)
    return lambda query: connection.execute(query).fetchall()


def load_postgres(path, request):
    """In the types that DuckDB finds."""
    run = load_duckdb(path, request)
    run("SET TimeZone = 'UTC'")
    names = {"DOUBLE": "float8", "STRUCT": "jsonb"}
    types = {name: names.get(kind.split("(")[0], kind) for name, kind, *_ in run("DESCRIBE rows")}
    cells = (f"to_json({n})" if kind == "jsonb" else f'"{n}"::VARCHAR' for n, kind in types.items())
    connection = request.getfixturevalue("postgres")
    connection.execute("SET TimeZone = 'Asia/Kathmandu'; DROP TABLE IF EXISTS pg_temp.rows")
    columns = ", ".join(f'"{name}" {kind}' for name, kind in types.items())
    connection.execute(f"CREATE TEMPORARY TABLE rows ({columns})")
    with connection.cursor().copy("COPY rows FROM STDIN") as copy:
        for row in run(f"SELECT {', '.join(cells)} FROM rows"):
            copy.write_row(row)
    return lambda query: connection.execute(query).fetchall()


FROM_FILE = {
    "duckdb": load_duckdb,
    "sqlite": load_sqlite,
    "postgres": load_postgres,
    "spark": load_spark,
}


@pytest.fixture(params=FROM_FILE)
def dialect(request):
    return request.param


def assert_same_rows(run, dialect, data, *tests):
    sets = list(rules_on(data, *tests))
    columns = ", ".join(rules.to_sql(dialect) for rules in sets)
    rows = sorted(run(f"SELECT CAST(n AS INTEGER), {columns} FROM rows"))
    for rules, got in zip(sets, list(zip(*rows, strict=True))[1:], strict=True):
        expected = rules.predict(data)
        assert 0 < expected.sum() < len(expected)
        assert list(got) == expected.tolist(), rules[0]


def as_csv(**columns):
    cycled = {name: np.resize(cells, len(MOMENTS)) for name, cells in columns.items()}
    return pl.DataFrame(cycled).with_row_index("n").write_csv(quote_style="never")


def stamps(*endings):
    return [f"{m.isoformat()}{endings[n % len(endings)]}" for n, m in enumerate(MOMENTS)]


def time_tests(name):
    yield name, "<=", 3, "hour"
    yield name, "in", 7, "weekday"
    yield name, ">=", MOMENTS[20]


def test_a_csv_file(dialect, request, saved):
    content = as_csv(
        plain=stamps(""),
        utc=[f" {stamp}" for stamp in stamps("Z")],
        west=stamps("-03:30"),
        padded=[" dns", "dns\t", "ssh", " ", "http "],
        spaced=[" 9", "10 ", "200"],
        name=["a", "", "b"],
        size=["9", "10", "", "200", "1e3", "-0.5"],
        ok=["true", "False", ""],
    )
    tests = [test for name in ("plain", "utc", "west") for test in time_tests(name)]
    tests += [("padded", "in", "dns"), ("padded", "not in", "ssh"), ("padded", "ends with", "p")]
    tests += [("name", "not in", "a"), ("name", "is missing", None), ("spaced", ">=", 10)]
    tests += [("size", ">=", 10), ("size", "<", 10), ("size", "is missing", None)]
    tests += [("ok", "in", True), ("ok", "not in", True)]
    path = saved(content)
    assert_same_rows(FROM_FILE[dialect](path, request), dialect, path, *tests)


def test_a_json_file(dialect, request, saved):
    records = [
        {
            "n": n,
            "a.b": n % 2,
            "user": {"name": "ab"[n % 2], "org": {"size": n}, "admin": n < 5, "tags": ["x"][:n]},
            "event": {"seen": seen} if n else None,
        }
        for n, seen in enumerate(stamps("Z"))
    ]
    path = saved("\n".join(map(json.dumps, records)), "rows.json")
    tests = [("user.name", "in", "a"), ("user.org.size", ">", 9), ("user.admin", "in", True)]
    tests += [("user.tags", "not contains", "x"), ("a.b", "in", 1), *time_tests("event.seen")]
    tests += [("event.seen", "is missing", None)]
    assert_same_rows(FROM_FILE[dialect](path, request), dialect, path, *tests)


def test_several_offsets_are_read_from_text(dialect, request, saved):
    path = saved(as_csv(t=stamps("+01:00", "+02:00")))
    run = LOADERS[dialect](pl.read_csv(path), request)
    assert_same_rows(run, dialect, path, *time_tests("t"), *time_tests("t.local"))


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "spark"])
def test_local_times_at_several_offsets_stop_a_query_on_instants(dialect, request, saved):
    path = saved(as_csv(t=stamps("+01:00", "+02:00")))
    (rules,) = rules_on(path, ("t.local", "<=", 3, "hour"))
    with pytest.warns(DataWarning, match="'t.local' have several offsets"):
        sql = rules.to_sql(dialect)
    with pytest.raises(Exception, match="Load t as text"):
        FROM_FILE[dialect](path, request)(f"SELECT {sql} FROM rows")


def test_a_rule_with_no_zone_does_not_follow_duckdbs_session(saved):
    path = saved(as_csv(t=stamps("Z")))
    rules = RuleSet([Rule([Condition("t", "<=", 3, term="hour")])])
    found = load_duckdb(path, None)(f"SELECT {rules.to_sql('duckdb')} FROM rows")
    assert np.ravel(found).tolist() == [moment.hour <= 3 for moment in MOMENTS]


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "spark"])
def test_a_duration_is_in_seconds(dialect, request):
    spans = [timedelta(seconds=seconds) for seconds in (0, 90, 90.5, -3, 200_000)]
    frame = pl.DataFrame({"took": [*spans, None]}).with_columns(n=pl.int_range(pl.len()))
    tests = [("took", ">", 90.25), ("took", "is present", None)]
    assert [str(rules[0]) for rules in rules_on(frame, *tests)] == [
        "took > 90.25 s",
        "took is present",
    ]
    assert_same_rows(LOADERS[dialect](frame, request), dialect, frame, *tests)


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "spark"])
def test_names_that_differ_only_by_case_are_refused(dialect):
    (found,) = rules_on({"x": [1], "X": [2]}, ("X", ">", 1))
    by_hand = RuleSet([Rule([Condition("x", ">", 1), Condition("X", ">", 1)])])
    for rules in (found, by_hand):
        with pytest.raises(InputError, match=r"rule 1 .* differs only by case"):
            rules.to_sql(dialect)
        assert '"X" > 1' in rules.to_sql("postgres")


def test_numbers_that_engines_do_not_read_are_named(saved):
    (rules,) = rules_on(saved("fee;n\n1.234,5;1\n2,5;2\n"), ("fee", ">", 3))
    with pytest.warns(DataWarning, match="writes 'fee' in a form"):
        rules.to_sql("sqlite")


def test_found_rules_hold_in_sqlite_after_import(flows_path, explained):
    query = f"SELECT {explained.rules.to_sql('sqlite')} FROM rows"
    assert np.array_equal(
        np.ravel(load_sqlite(flows_path)(query)), explained.rules.predict(flows_path)
    )


def test_control_characters_never_reach_a_terminal(dialect, command, tmp_path):
    path = tmp_path / "rules.json"
    RuleSet([Rule([Condition("a", "in", "\x1b[2J\x85\u202e")])]).save(path)
    assert command("export", path, "--to", dialect).out.strip().isprintable()
    RuleSet([Rule([Condition("\x1b[2J", ">", 1)])]).save(path)
    assert command("export", path, "--to", dialect)[:2] == (2, "")
