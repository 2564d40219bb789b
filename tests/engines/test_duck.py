"""Rows that stay in DuckDB, against the same rows in memory."""

import duckdb
import numpy as np
import polars as pl
import pytest
from tables import numbers

import sapwood
from benchmarks.common import f1
from sapwood import InputError
from sapwood.engines import loading
from sapwood.engines.in_sql import InEngine

OPTIONS = {"id": "flow_id", "check": "kind"}


@pytest.fixture(autouse=True)
def every_file_is_big(monkeypatch):
    monkeypatch.setattr(loading, "BIG_CELLS", 0)
    monkeypatch.setattr(loading, "BIG_TEXT_BYTES", 0)


@pytest.fixture(params=["parquet", "csv", "parquet folder", "csv folder", "relation"])
def outside(request, flows, tmp_path):
    if request.param == "relation":
        return duckdb.connect().from_arrow(flows.to_arrow())
    ending, *folder = request.param.split()
    for at, part in enumerate(flows.iter_slices(1500) if folder else [flows]):
        getattr(part, f"write_{ending}")(path := tmp_path / f"part[{at}].{ending}")
    (tmp_path / "_SUCCESS").touch()
    return tmp_path if folder else path


def test_the_result_equals_that_in_memory(outside, explained):
    result = sapwood.explain(outside, "alert", **OPTIONS)
    assert isinstance(result._findings.study.population, InEngine)
    ours, theirs = result.to_dict(), explained.to_dict()
    for document in (ours, theirs):
        assert document.pop("held_out")["recall"] > 0.9  # the folds differ
    assert ours == theirs
    assert np.array_equal(result.flagged, explained.flagged)
    assert result.why(0) == explained.why(0)


def test_applying_and_measuring(outside, flows, explained):
    rules = explained.rules
    marks = pl.DataFrame(rules.apply(outside)).select("rule", "rules")
    assert marks.rows() == rules.apply(flows).select("rule", "rules").rows()
    assert [r.stats for r in rules.measure(outside, "alert")] == [r.stats for r in rules]


@pytest.mark.parametrize(
    "options",
    [
        {"scores": "ports_tried", "top": 70},
        {"scores": "duration", "top": 0.01, "low": True},
        {"scores": "failed_logins", "threshold": 6},
        {},
    ],
)
def test_scores_and_the_built_in_detector_flag_the_same_rows(flows, tmp_path, options):
    flows.write_parquet(path := tmp_path / "flows.parquet")
    ours, theirs = (sapwood.explain(data, ignore="kind", **options) for data in (path, flows))
    assert np.array_equal(ours.flagged, theirs.flagged)
    assert ours.kinds == theirs.kinds


def test_rows_beyond_the_samples_are_counted(tmp_path):
    frame = pl.DataFrame(numbers(rows=500_000, columns=3), list("abc"))
    frame = frame.with_columns(
        label=(pl.col("a") > 2.5) & (pl.col("b") > 1), day=pl.row_index() // 999
    )
    frame.write_parquet(path := tmp_path / "rows.parquet")
    result = sapwood.explain(path, "label", split_by="day", ignore="day")
    assert [r.stats for r in result.rules] == [
        r.stats for r in result.rules.measure(frame, "label")
    ]
    assert f1(frame["label"].to_numpy(), result.rules.predict(frame)) > 0.98
    assert result.rules.held_out.recall > 0.9
    row, reason = next(iter(result.reasons.items()))
    assert reason.rule.matches(frame[row])[0]
    assert 190_000 < reason.normal_checked < 210_000


def test_a_file_gets_the_same_types_whatever_its_size(saved, monkeypatch):
    lines = [
        f"{n % 97};0{n % 7};{n % 28 + 1:02}/03/2024 {n % 24}:00;{n % 50};;" for n in range(30_000)
    ]
    text = "Export\nlate;zip;when;x;;\n" + "\n".join([*lines, "30000,4;;;?;;", ";;;;;"])
    path = saved(text)
    big = sapwood.explain(path, scores="late", top=300).to_dict()
    monkeypatch.undo()
    small = sapwood.explain(path, scores="late", top=300).to_dict()
    for key in ("rows", "kinds", "reasons"):
        assert big[key] == small[key]
    assert sorted(big["notes"]) == sorted(small["notes"])


def test_a_zone_in_parquet_is_kept(flows, tmp_path):
    zoned = flows.with_columns(pl.col("time").dt.replace_time_zone("Asia/Tokyo"))
    zoned.write_parquet(path := tmp_path / "flows.parquet")
    ours, theirs = (sapwood.summarize(data, "alert", ignore="kind") for data in (path, zoned))
    assert [(r, r.stats) for r in ours] == [(r, r.stats) for r in theirs]


def test_the_callers_connection_is_left_as_it_was(flows):
    connection = duckdb.connect()
    connection.from_arrow(flows.to_arrow()).create("flows")
    sapwood.summarize(connection.sql("FROM flows WHERE service != 'dns'"), "alert")
    assert connection.sql("SHOW TABLES").fetchall() == [("flows",)]


def test_bad_input_outside_memory(saved, tmp_path):
    with pytest.raises(InputError, match="line 40,002: the row has more fields"):
        sapwood.explain(saved("a,b\n" + "1,2\n" * 40_000 + "1,2,3\n"))
    saved("a,b\n1,2\n")
    saved("a,c\n1,2\n", "second.csv")
    with pytest.raises(InputError, match="does not have the same columns"):
        sapwood.explain(tmp_path)
    with pytest.raises(InputError, match="must be columns"):
        sapwood.explain(tmp_path, [0, 1])
    saved(b"PAR1", "third.parquet")
    with pytest.raises(InputError, match="Parquet files only, or CSV files only"):
        sapwood.explain(tmp_path)


def test_a_split_by_a_time_of_day(flows):
    rows = duckdb.connect().from_arrow(flows.with_columns(pl.col("time").dt.time()).to_arrow())
    assert sapwood.summarize(rows, "alert", ignore="kind", split_by="time").held_out.recall > 0.8


@pytest.mark.parametrize("group", [None, "host"])
def test_words_networks_and_groups_give_the_rules_that_memory_does(processes, group):
    relation = duckdb.connect().from_arrow(processes.to_arrow())
    ours, theirs = (
        sapwood.summarize(rows, "alert", ignore="kind", group=group)
        for rows in (relation, processes)
    )
    assert [(r, r.stats, r.cautions) for r in ours] == [(r, r.stats, r.cautions) for r in theirs]
    assert ours.held_out == theirs.held_out
    assert (ours.held_out.by, ours.held_out.recall_range[1]) == ("group" if group else "time", 1)


@pytest.mark.parametrize("stored", ["parquet", "interval"])
def test_durations_are_seconds_as_in_memory(tmp_path, stored):
    waits = pl.Series(np.arange(600) * 7 % 100 * 1000).cast(pl.Duration("ms"))
    frame = pl.DataFrame({"wait": waits, "slow": waits.dt.total_seconds() >= 90})
    frame.write_parquet(data := tmp_path / "waits.parquet")
    if stored == "interval":
        data = duckdb.connect().from_arrow(frame.to_arrow())
    rules = sapwood.summarize(data, "slow")
    assert rules == sapwood.summarize(frame, "slow")
    assert np.array_equal(rules.predict(data), frame["slow"])
