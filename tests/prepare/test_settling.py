"""Typed rules take from the data all that found ones carry."""

from datetime import datetime, timedelta
from pathlib import Path

import awkward
import duckdb
import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood import DataWarning, InputError, Rule, RuleSet

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.DataWarning")

EXAMPLES = Path(__file__).parents[2] / "examples"
AUTH = EXAMPLES / "auth.log"
FAILURES = 'count(where line.message contains "Failed", per line.address, 10m) >= 5'


def matched(text, data, **options):
    return np.flatnonzero(Rule(text).matches(data, **options)).tolist()


def test_the_text_of_every_kind_of_condition_selects_the_same_rows():
    """Codes are no part of a rule's text, so they are left out here and tested below."""
    table = awkward.table()
    rules = [r for r in awkward.lone_rules() if not any(r.conditions[0].missing)]
    by_columns = {}
    for rule in rules:
        by_columns.setdefault(rule.columns, []).append(rule)
    for alike in by_columns.values():
        given = RuleSet(alike).apply(table)["rules"]
        typed = RuleSet(map(str, alike)).apply(table, numeric=["real", "whole", "single", "big"])
        assert typed["rules"].equals(given), alike[0].columns


@pytest.mark.parametrize("name", ["flows", "processes"])
def test_found_rules_typed_back_in_have_the_same_counts_and_sql(name):
    path = EXAMPLES / f"{name}.csv"
    found = sapwood.summarize(path, "alert", ignore="kind")
    typed = RuleSet(map(str, found)).measure(path, "alert")
    assert typed.to_frame().equals(found.to_frame())
    assert typed.to_sql("duckdb") == found.to_sql("duckdb")


def test_a_value_is_read_as_its_column_calls_for():
    data = {"code": ["1.10", "y", "x"], "n": [7, 1, 2], "ok": [True, False, None]}
    data |= {"ports": [[22], [220], []], "tags": [["a"], ["ab"], []], "note": ["a 22", "b", "c"]}
    for text in ("code = 1.10", "n = 007", "n = '7'", "ok = yes", "OK = 1", "n starts with 7"):
        assert matched(text, data) == [0], text
    for text in ("ports contains 22", "tags contains a", "note contains 22"):
        assert matched(text, data) == [0], text


def test_a_hyphen_is_a_minus_sign_only_where_no_column_has_it():
    assert matched("a-b > 0", {"a": [2, 1], "b": [1, 2]}) == [0]
    assert matched("a-b > 0", {"a": [2, 1], "b": [1, 2], "a-b": [0, 1]}) == [1]


def test_units_are_converted(saved):
    path = saved("took,n\n900 ms,1\n1100 ms,1\n2.5 s,1\n700 ms,1\n")
    assert matched("took > 1.1 s", path) == matched("took > 1100", path) == [2]
    assert matched("took in {0.9 s, 700ms}", path) == [0, 3]
    assert str(RuleSet(["took > 1.1 s"]).measure(path)[0]) == "took > 1100 ms"
    assert matched("d >= 2 min", {"d": [timedelta(seconds=s) for s in (119, 120)]}) == [1]
    with pytest.raises(InputError, match="cannot be put in 'ms'"):
        matched("took > 1 kg", path)
    with pytest.raises(InputError, match="gives no unit"):
        matched("n > 1 s", path)


def test_a_code_for_a_missing_value_fails_a_bound_unless_it_is_overruled():
    data = {"t": [-999.0] * 3 + [n / 2 for n in range(40)]}
    with pytest.warns(DataWarning, match="-999 is read as a code"):
        assert matched("t < 1", data) == [3, 4]
    assert matched("t = -999", data) == matched("t is missing", data) == [0, 1, 2]
    assert matched("t < 1", data, numeric="t") == [0, 1, 2, 3, 4]
    assert matched("t < 1", data, missing={"t": 0.5}) == [3]
    settled = RuleSet(["t < 1"]).measure(data)
    assert settled.predict({"t": [-999.0, 0.0]}).tolist() == [False, True]
    query = f"SELECT {settled.to_sql('duckdb')} FROM (SELECT -999.0 AS t)"
    assert duckdb.sql(query).fetchall() == [(False,)]
    with pytest.warns(DataWarning, match="missing= is for typed rules"):
        settled.predict(data, missing=3)


def test_the_clock_is_found_or_told():
    first = [1_700_000_000 + second for second in (0, 1, 2, 900)]
    data = {"ts": first, "ip": ["a"] * 4}
    assert matched("count(per ip, 1m) >= 2", data) == [1, 2]
    assert matched("hour(ts) = 22 and ts > 2023-11-14 22:13:21", data) == [2, 3]
    data["later"] = [datetime(2024, 1, 1, hour) for hour in (1, 2, 3, 3)]
    assert matched("count(per ip, 1m) >= 2", data, time="later") == [2, 3]
    with pytest.raises(InputError, match="Name one with time="):
        matched("count(per ip, 1m) >= 2", {"ip": ["a"]})


def test_a_field_of_a_line_is_carried_to_the_file_and_to_sql(tmp_path):
    rules = RuleSet([FAILURES, "line.time >= Dec 31 23:00 and line.pid > 0"])
    expected = rules.predict(AUTH)
    assert 0 < expected.sum() < len(expected) / 2
    with pytest.raises(InputError, match="Only the data can say which column is the clock"):
        rules.to_sql("duckdb", "lines")
    rules.measure(AUTH).save(tmp_path / "rules.json")
    loaded = sapwood.load(tmp_path / "rules.json")
    lines = pl.DataFrame({"line": AUTH.read_text().splitlines()})  # noqa: F841
    assert duckdb.sql(loaded.to_sql("duckdb", "lines")).pl()["rule"].count() == expected.sum()
    assert rules.alerts(AUTH).equals(loaded.alerts(AUTH))


def test_a_field_that_the_user_defines():
    lines = {"line": ["a took 5", "b took 70"]}
    assert matched("line.took > 9", lines, fields={"took": r"took (\d+)"}) == [1]


@pytest.mark.parametrize(
    ("text", "fault", "cause"),
    [
        ("line.pid > 1 and line.adress = x", "line.adress", "Did you mean 'line.address'"),
        ("count(per address, 1m) > 1", "address", "Did you mean 'line.address'"),
        ("line.pid > 1 and line.message > 3", "line.message", "is read as text"),
        ("line.time > 2024-01-01", "line.time", "has no year"),
        ("weekday(line.time) = Sun", "weekday", "has no year"),
    ],
)
def test_an_error_points_at_the_column(text, fault, cause):
    with pytest.raises(InputError, match=cause) as error:
        matched(text, AUTH)
    assert str(error.value).endswith(f"  {text}\n  {' ' * text.index(fault)}^")


def test_a_column_cannot_be_both_text_and_a_number():
    with pytest.raises(InputError, match="both as text and as a number"):
        matched("n > 1 and n ends with 0", {"n": [10]})


def test_a_key_of_json_may_be_absent_but_not_misspelt(saved):
    path = saved('{"user": "a"}\n{"user": "b"}\n', "rows.jsonl")
    assert RuleSet(["port > 1", "user = b"]).predict(path).tolist() == [False, True]
    with pytest.raises(InputError, match="Did you mean 'user'"):
        matched("usr = b", path)


def test_a_relation_stays_lazy(flows):
    rules = RuleSet(["ports_tried >= 12", "count(per service, 1h) > 12 and hour(time) < 12"])
    for part in (rules[:1], rules):
        marked = part.apply(duckdb.from_arrow(flows.to_arrow()))
        assert marked.pl()["rule"].count() == part.predict(flows).sum() > 0
