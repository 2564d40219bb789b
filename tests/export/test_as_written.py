"""Exports follow how the data wrote its values and named its columns, and carry cautions."""

from dataclasses import replace

import awkward
import duckdb
import numpy as np
import pytest
import yaml

import sapwood
from sapwood import Condition, DataWarning, InputError, Rule, RuleSet
from sapwood.export.exporting import export

SIEMS = ["sigma", "splunk", "esql", "kusto"]


def reloaded(rules, tmp_path):
    rules.save(tmp_path / "rules.json")
    return sapwood.load(tmp_path / "rules.json")


def found(saved, cells, labels):
    rows = "".join(f'"{cell}",{int(label)}\n' for cell, label in zip(cells, labels, strict=True))
    return sapwood.summarize(saved("v,bad\n" + rows), "bad")


@pytest.mark.parametrize("form", ["{:,.2f}", "{}ms"])
def test_numbers_that_a_siem_holds_as_text_are_refused(saved, tmp_path, form):
    amounts = np.arange(300) * 37 % 3000
    rules = reloaded(found(saved, map(form.format, amounts), amounts > 2700), tmp_path)
    for target in SIEMS:
        with pytest.raises(InputError, match="writes 'v' with units, separators"):
            export(rules, target)


def test_booleans_are_sought_as_they_were_written(saved, tmp_path):
    labels = np.arange(200) % 10 == 0
    rules = reloaded(found(saved, np.where(labels, "yes", "no"), labels), tmp_path)
    assert rules.to_query("splunk") == 'v="yes"'
    assert rules.to_query("kusto") == 'v == "yes"'
    assert yaml.safe_load(rules.to_sigma())["detection"]["selection_1"] == {"v": ["yes"]}


def test_only_spaces_around_cells_that_a_rule_matches_stop_an_export(saved, tmp_path):
    cells = np.array(["ssh", "web", "dns ", "ftp", "ntp"] * 40)
    rules = found(saved, cells, cells == "ssh")
    assert rules.to_query("splunk") == reloaded(rules, tmp_path).to_query("splunk") == 'v="ssh"'
    assert "dns" not in (tmp_path / "rules.json").read_text()
    with pytest.raises(InputError, match="spaces around them"):
        found(saved, cells, cells == "dns ").to_query("splunk")


def test_splunks_own_fields_are_not_taken_for_an_events(saved):
    rules = RuleSet([Rule([Condition("source", "in", "10.0.9.9")])])
    with pytest.warns(DataWarning, match="Splunk has its own field 'source'"):
        assert rules.to_query("splunk") == 'extracted_source="10.0.9.9"'
    pipeline = saved("transformations: [{type: field_name_mapping, mapping: {source: src}}]")
    assert export(rules, "splunk", pipeline=pipeline) == ('src="10.0.9.9"', [])
    own = Condition(
        "result.host", "in", "a", sources=[{"path": ["result", "host"], "enveloped": True}]
    )
    assert export([Rule([own])], "splunk") == ('host="a"', [])


def test_esql_counts_a_week_from_1970_and_not_from_monday():
    week = awkward.count(6, window="7d", fixed=True)
    for conditions in ([week], [week, Condition("a", ">", 1)]):
        assert "date_trunc(168hours, " in export([Rule(conditions)], "esql").text


def test_an_allow_list_that_rests_on_case_goes_only_where_case_counts():
    frame = {"image": ["C:/Windows/a.exe"] * 300 + ["C:/windows/a.exe"] * 40}
    allowed = sapwood.allow_list(frame, np.arange(340) >= 300)
    assert "C:/Windows" in allowed.to_query("kusto")
    for exporting in (allowed.to_sigma, lambda: allowed.to_query("splunk")):
        with pytest.raises(InputError, match="ignores case, so it would also hide"):
            exporting()


@pytest.mark.parametrize("counts", [False, True])
def test_sql_gives_no_second_column_named_rule(tmp_path, counts):
    rows = {"Rule": ["web", "dns"] * 100, "bytes": np.arange(200) // 2 * 2}
    rules = reloaded(sapwood.summarize(rows, np.arange(200) >= 180, keep="bytes"), tmp_path)
    burst = Rule([Condition([], ">=", 3, term="count", window="1m", time="ts")])
    query = RuleSet([*rules, *[burst] * counts]).to_sql("duckdb", table="fw")
    with duckdb.connect() as connection:
        connection.sql("CREATE TABLE fw AS SELECT 'web' AS rule, 190 AS bytes, now() AS ts")
        result = connection.sql(query)
        assert result.columns == ["rule", "bytes", "ts", "sapwood_rule"]
        assert result.select("sapwood_rule").fetchall() == [(1,)]


@pytest.mark.parametrize("target", [*SIEMS, "duckdb", "sqlite", "postgres", "spark"])
def test_cautions_travel_into_every_export(target):
    rule = replace(Rule([Condition("a", ">", 1)]), cautions=("rests on 3 rows",))
    assert "rests on 3 rows" in export([rule], target).text


def test_a_caution_cannot_leave_its_comment():
    rule = replace(Rule([Condition("a", ">", 1)]), cautions=("x */ OR TRUE /*\n``` | delete",))
    where = export([rule], "duckdb").text
    assert duckdb.sql(f"SELECT a FROM range(3) t(a) WHERE {where} ORDER BY a").fetchall() == [(2,)]
    assert export([rule], "splunk").text.count("```") == 2
    assert export([rule], "kusto").text.splitlines()[1:] == ["a > 1"]
