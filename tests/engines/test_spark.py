"""Rows that stay in Spark, on two executor processes, against the same rows in memory."""

import os
import signal
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT
from databases import to_spark

import sapwood
from sapwood import InputError
from sapwood.base.options import resolve
from sapwood.engines.engine import ROWS
from sapwood.engines.loading import load
from sapwood.engines.opening import open_population
from sapwood.engines.spark import SparkEngine
from sapwood.prepare.request import Request


@pytest.fixture(scope="module")
def rows(spark, flows):
    return to_spark(spark, flows, partitions=4)


@pytest.fixture(scope="module")
def result(rows):
    return sapwood.explain(rows, "alert", id="flow_id", check="kind")


def counts(rules):
    return [rule.stats for main in rules for rule in (main, *main.alternatives)]


def test_counts_equal_a_recount_in_memory(result, flows, explained):
    assert counts(result.rules) == counts(result.rules.measure(flows, "alert"))
    assert (result.checks, result.kinds) == (explained.checks, explained.kinds)


def test_reasons_come_back_as_a_spark_frame_keyed_by_id(result, explained):
    reasons = pl.DataFrame(result.to_frame().toArrow()).sort("flow_id")
    expected = explained.to_frame()
    assert reasons.select("flow_id", "rule").equals(expected.select("flow_id", "rule"))
    scans = pl.col("rule") == 1
    assert reasons.filter(scans)["evidence"].equals(expected.filter(scans)["evidence"])


def test_there_are_no_positions(result, rows, tmp_path):
    for accessor in (lambda: result.flagged, lambda: result.reasons, lambda: result.why(0)):
        with pytest.raises(InputError, match="no positions"):
            accessor()
    with pytest.raises(InputError, match="must be columns"):
        sapwood.explain(rows, [0, 1])
    result.to_html(tmp_path / "report.html")
    assert "flow_id F1" in (tmp_path / "report.html").read_text("utf-8")


def test_applying(rows, flows, explained):
    marks = explained.rules.apply(rows).select("flow_id", "rule", "rules").collect()
    expected = explained.rules.apply(flows).select("flow_id", "rule", "rules")
    assert sorted(map(tuple, marks)) == expected.rows()


def test_passes_do_not_grow_with_the_rules(spark, rows, explained):
    def jobs(rules):
        spark.sparkContext.setJobGroup(group := f"{len(rules)} rules", "")
        rules.measure(rows, "alert")
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    assert 0 < jobs(explained.rules[:1]) == jobs(sapwood.RuleSet([*explained.rules] * 8))


@pytest.mark.parametrize("options", [{"scores": "ports_tried", "top": 70}, {"top": 8}])
def test_scores_and_the_built_in_detector(rows, flows, options):
    found, in_memory = (
        sapwood.explain(data, id="flow_id", ignore=["kind", "alert"], **options)
        for data in (rows, flows)
    )
    assert found.to_frame().count() == in_memory.flagged.sum()


def test_structs_intervals_and_lists(spark):
    rows = spark.sql(
        "SELECT named_struct('a.b', 1) AS s, INTERVAL '2' MINUTE AS took, array(80) ports, 7 n"
    )
    request = Request(resolve({"text": "n"}))
    table = open_population(
        load(rows, request.options), request.options, request.reader
    ).population.glance()
    assert pl.DataFrame(table.cells).rows() == [(1, 120, [80], "7")]
    assert [c.kind for c in table.columns.values()] == ["number", "number", "list", "text"]


def test_scoring_where_nothing_may_be_persisted(spark, monkeypatch):
    from pyspark.errors import AnalysisException

    def refuse(*_):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

    rows = spark.range(3)
    monkeypatch.setattr(type(rows), "persist", refuse)
    scored = SparkEngine(rows).with_columns(lambda batch: batch.select(score=pl.col("id") / 2))
    assert scored.fetch(f"SELECT SUM(score) FROM {ROWS}").item() == 1.5


def test_the_result_survives_a_killed_executor(spark, flows, tmp_path):
    for at, part in enumerate(flows.iter_slices(1000)):
        part.write_parquet(tmp_path / f"{at}.parquet")
    marker = tmp_path / "_killed"

    def kill_the_executor_once(batches):
        if not marker.exists():
            marker.touch()
            daemon = Path(f"/proc/{os.getppid()}/stat").read_text()
            os.kill(int(daemon.rpartition(")")[2].split()[1]), signal.SIGKILL)
        yield from batches

    if not Path("/proc").is_dir():
        pytest.skip("it finds the executor through /proc")
    stored = spark.read.parquet(str(tmp_path))
    unharmed = sapwood.summarize(stored, "alert", ignore="kind")
    before = executors(spark)
    harmed = sapwood.summarize(
        stored.mapInArrow(kill_the_executor_once, stored.schema), "alert", ignore="kind"
    )
    assert before - executors(spark)
    assert (harmed, counts(harmed)) == (unharmed, counts(unharmed.measure(flows, "alert")))


def executors(spark):
    return {info.port() for info in spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()}


def test_words_networks_and_groups_give_the_rules_that_memory_does(spark, processes):
    rows = processes.drop("time", "kind")
    ours, theirs = (
        sapwood.summarize(own, "alert", group="host") for own in (to_spark(spark, rows), rows)
    )
    assert [(rule, rule.stats) for rule in ours] == [(rule, rule.stats) for rule in theirs]
    assert ours.held_out.by == "group"


def test_fields_windows_and_history_give_the_rows_that_memory_does(spark):
    lines = (ROOT / "examples" / "auth.log").read_text().splitlines()
    rules, before, after = (
        sapwood.load(ROOT / "tests/fixtures/rules-v3.json"),
        lines[:900],
        lines[900:],
    )
    expected = rules.apply({"line": after}, history={"line": before})
    history, rows = (spark.createDataFrame(zip(part), ["line"]) for part in (before, after))
    marked = pl.DataFrame(rules.apply(rows, history=history).toArrow())
    assert expected["rule"].count() > 50
    assert marked.sort(pl.all()).equals(expected.sort(pl.all()))


def test_a_counted_table_and_a_condition(spark, flows):
    counted = flows.group_by("service", "ports_tried").agg(
        rows=pl.len().cast(int), odd=pl.sum("alert")
    )
    ours, theirs = (
        sapwood.summarize(data, "odd", weight="rows")
        for data in (to_spark(spark, counted), counted)
    )
    assert [(r, r.stats) for r in ours] == [(r, r.stats) for r in theirs]
    stats = ours.measure(to_spark(spark, counted), flag="odd > 0", weight="rows")[0].stats
    assert stats.total_anomalies == counted.filter(pl.col("odd") > 0)["rows"].sum()


def test_what_spark_read_gives(spark, tmp_path):
    """Its times are instants, and a line's field may be whole in one row and not in the next."""
    rows = [
        f"2025-03-03 {n // 60:02}:{n % 60:02}:00,user=u{n % 7} took={took},{int(took > 800)}\n"
        for n in range(600)
        for took in [900.5 + n if n % 40 == 7 else n * 7 % 50]
    ]
    (path := tmp_path / "rows.csv").write_text("ts,line,bad\n" + "".join(rows))
    frame = spark.read.csv(str(path), header=True, inferSchema=True)
    assert dict(frame.dtypes)["ts"] == "timestamp"
    rules = sapwood.summarize(frame.drop("bad"), top=15, context=False)
    assert (rules[0].columns, rules[0].stats.matched) == (("line.took",), 15)
    marked = rules.apply(frame)
    assert (
        marked.filter("rule = 1").select("ts").collect()
        == frame.filter("bad = 1").select("ts").collect()
    )
