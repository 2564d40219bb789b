"""Incidents that were planted, and healthy stretches that must not pass for any."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.incidents import comparing

START = datetime(2025, 3, 1)
PLANTED = [(300, 320, "cpu", 0.6), (700, 712, "memory", -0.3), (1100, 1130, "cpu", 0.5)]


def server(seed=0, planted=PLANTED, rows=1_500, cpu=0.2):
    random, label = np.random.default_rng(seed), np.zeros(rows, bool)
    levels = {"cpu": cpu, "memory": 0.6, "disk": 0.4}
    columns = {name: random.normal(level, 0.02, rows) for name, level in levels.items()}
    for first, end, name, shift in planted:
        columns[name][first:end] += shift
        label[first:end] = True
    times = [START + timedelta(minutes=5 * step) for step in range(rows)]
    return pl.DataFrame({"time": times, **columns, "label": label})


def requests():
    """From the 3,000th request to the 3,300th, a third fail and a word is new."""
    random, rows = np.random.default_rng(0), 6_000
    during = (np.arange(rows) >= 3_000) & (np.arange(rows) < 3_300)
    failed = random.random(rows) < np.where(during, 0.34, 0.002)
    verbs = np.where(during & (random.random(rows) < 0.5), "timeout", "served")
    return pl.DataFrame(
        {
            "time": 1_750_000_000 + random.exponential(2, rows).cumsum().astype(int),
            "status": np.where(failed, 503, random.choice([200, 304], rows)),
            "message": [f"request {at} was {verb} by the pool" for at, verb in enumerate(verbs)],
            "latency": random.lognormal(4.6, 1, rows) * np.where(during, 4, 1),
            "queue": np.where(during & failed, np.nan, random.normal(9, 1, rows)),
            "label": during,
        }
    )


@pytest.fixture(scope="module")
def found():
    return sapwood.explain(server(), "label").incidents


def test_each_has_its_rows_and_its_span(found):
    assert [incident.rows for incident in found] == [list(range(*p[:2])) for p in PLANTED]
    first = found[0]
    assert (first.start, first.end) == (server()["time"][300], server()["time"][319])
    assert (first.number, first.entity, first.anomalies) == (1, None, 20)
    assert (found[-1], found[1:]) == (found[2], [found[1], found[2]])


def test_the_planted_column_comes_first_with_its_two_levels(found):
    for incident, (_, _, name, shift) in zip(found, PLANTED, strict=True):
        column, (usual, during) = next(iter(incident.changes.items()))
        level = {"cpu": 0.2, "memory": 0.6}[name]
        assert (column, incident.strong) == (name, True)
        assert (usual, during) == pytest.approx((level, level + shift), abs=0.02)


def test_like_incidents_name_each_other(found):
    assert [incident.alike for incident in found] == [(3,), (), (1,)]


def test_each_has_the_rules_that_match_its_rows():
    result = sapwood.explain(frame := server(), "label", pairs=False)
    fits = [
        tuple(n for n, rule in enumerate(result.rules, 1) if rule.matches(frame)[first:end].any())
        for first, end, _, _ in PLANTED
    ]
    assert [incident.rules for incident in result.incidents] == fits
    assert fits[0] != fits[1]


def test_a_spike_is_told_by_its_height():
    frame = server(planted=[(700, 730, "cpu", 0), (710, 712, "disk", 0.5)])
    (incident,) = sapwood.explain(frame, "label").incidents
    assert next(iter(incident.changes.items())) == ("disk", pytest.approx((0.4, 0.9), abs=0.04))


def test_the_baseline_is_what_came_just_before():
    frame = server(planted=[(1100, 1130, "cpu", 0.3)])
    frame = frame.with_columns(pl.col("cpu") + 0.25 * (pl.int_range(pl.len()) > 1000))
    (incident,) = sapwood.explain(frame, "label").incidents
    assert incident.changes["cpu"] == pytest.approx((0.45, 0.75), abs=0.02)


def test_at_the_start_of_the_table_it_is_what_came_after():
    result = sapwood.explain(server(planted=[(0, 20, "cpu", 0.6)]), "label")
    assert result.incidents[0].changes["cpu"] == pytest.approx((0.2, 0.8), abs=0.02)
    assert result.to_dict()["incidents"][0]["baseline"] == "after"


def test_healthy_stretches_are_not_strong():
    planted = [(first, first + 15, "cpu", 0) for first in range(200, 3_000, 200)]
    incidents = sapwood.explain(server(planted=planted, rows=3_000), "label").incidents
    assert [incident.strong for incident in incidents] == [False] * len(planted)


def test_values_words_and_gaps_count_too():
    result = sapwood.explain(requests(), "label")
    (incident,) = result.incidents
    changes = incident.changes
    assert (changes["status"].value, changes["message"].value) == (503, "timeout")
    assert changes["status"] == pytest.approx((0.002, 0.34), abs=0.06)
    assert changes["message"] == pytest.approx((0, 0.5), abs=0.06)
    assert changes["queue"] == pytest.approx((0, changes["status"][1]))
    assert changes["latency"] == pytest.approx((100, 400), rel=0.2)
    texts = " | ".join(change["text"] for change in result.to_dict()["incidents"][0]["changes"])
    for part in ("status 503: 0.", 'message contains "timeout": 0% → ', "queue missing: 0% → "):
        assert part in texts


def fleet():
    planted = {"web-1": [(300, 320, "cpu", 0.3)], "web-2": [(310, 340, "cpu", 0.3)]}
    hosts = [
        server(at, planted.get(f"web-{at}", []), 600, 0.1 * at).with_columns(
            host=pl.lit(f"web-{at}")
        )
        for at in range(1, 6)
    ]
    return pl.concat(hosts).sort("time", "host")


@pytest.mark.parametrize("way", ["memory", "fetched", "duckdb"])
def test_each_host_is_compared_with_itself(way, tmp_path, monkeypatch):
    data = frame = fleet()
    if way != "memory":
        monkeypatch.setattr(comparing, "_REFERENCE_ROWS", (1_500, 1_500))
    if way == "duckdb":
        frame.write_parquet((data := tmp_path) / "rows.parquet")
    incidents = sapwood.explain(data, "label").incidents
    assert [(i.entity, i.anomalies, i.strong) for i in incidents] == [
        ("web-1", 20, True),
        ("web-2", 30, True),
    ]
    assert frame[incidents[1].rows].equals(frame.filter("label", host="web-2"))
    for incident, usual in zip(incidents, (0.1, 0.2), strict=True):
        assert next(iter(incident.changes.items())) == (
            "cpu",
            pytest.approx((usual, usual + 0.3), abs=0.02),
        )


def test_the_order_of_rows_and_columns_has_no_say(found):
    frame = server()
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1).select(frame.columns[::-1])
    again = sapwood.explain(shuffled, "label").incidents
    assert [list(i.changes.items()) for i in again] == [list(i.changes.items()) for i in found]


def test_with_no_clock_there_are_none_and_nothing_is_said():
    result = sapwood.explain(server().drop("time"), "label")
    assert (len(result.incidents), result.to_dict()["incidents"]) == (0, [])
    assert "ncident" not in repr(result)


def test_an_anomaly_with_no_time_is_in_no_incident():
    frame = server().with_columns(pl.when(pl.int_range(pl.len()) != 305).then("time"))
    assert sapwood.explain(frame, "label").incidents[0].anomalies == 19


def test_a_day_that_is_as_quiet_as_a_night_is_a_change():
    hours = np.arange(24 * 40)
    busy = (hours % 24 >= 8) & (hours % 24 < 20)
    holiday = busy & (hours // 24 == 25)
    orders = np.random.default_rng(0).normal(np.where(busy & ~holiday, 900, 100), 20)
    frame = pl.DataFrame({"time": 1_750_032_000 + 3_600 * hours, "orders": orders})
    (incident,) = sapwood.explain(frame, holiday).incidents
    assert incident.strong
    assert incident.changes["orders"] == pytest.approx((900, 100), abs=25)


def test_a_burst_changes_its_pace_and_not_the_largest_of_its_random_sizes():
    random, quiet, burst = np.random.default_rng(0), 6_000, 100
    starts = np.arange(1, 7) * 10_000
    times = np.r_[random.uniform(0, 86_400, quiet), (starts[:, None] + np.arange(burst) / 5).flat]
    clients = np.r_[random.integers(1_000, size=quiet), np.arange(1_000, 1_006).repeat(burst)]
    frame = pl.DataFrame(
        {
            "time": 1_750_000_000 + times,
            "client": [f"c{number}" for number in clients],
            "bytes": random.lognormal(7, 1, len(times)),
        }
    )
    result = sapwood.explain(frame, clients >= 1_000, context=False)
    told = result.incidents_frame()
    assert (told["strong"].to_list(), told["entity"][0]) == ([True] * 6, "c1000")
    assert told["changes"].str.contains(r"^rows a minute: [0-9.]+ → 300$").all()


def test_in_spark_they_are_the_same_but_have_no_positions(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(comparing, "_REFERENCE_ROWS", (1_500, 1_500))
    frame = fleet()
    frame.write_parquet(path := tmp_path / "rows.parquet")
    there, here = (
        sapwood.explain(data, "label", context=False).incidents
        for data in (spark.read.parquet(str(path)), frame)
    )
    assert list(there) == list(here)
    assert [i.changes["cpu"] for i in there] == [i.changes["cpu"] for i in here]
    with pytest.raises(sapwood.InputError, match="no positions"):
        _ = there[0].rows


def test_the_first_attempts_of_an_attack_are_not_its_baseline():
    random, quiet, attempts = np.random.default_rng(0), 3_000, np.arange(45)
    starts = np.arange(1, 6) * 12_000
    frame = pl.DataFrame(
        {
            "time": 1_750_000_000
            + np.r_[random.uniform(0, 86_400, quiet), (starts[:, None] + attempts).flat],
            "client": [f"c{n}" for n in (*random.integers(50, size=quiet), *starts.repeat(45))],
            "failed": np.r_[random.random(quiet) < 0.05, np.ones(5 * 45, bool)],
        }
    )
    flags = np.r_[np.zeros(quiet, bool), np.tile(attempts >= 25, 5)]
    for incident in sapwood.explain(frame, flags, context=False).incidents:
        assert incident.anomalies == 20
        assert incident.changes["failed"] == pytest.approx((0.09, 1), abs=0.07)


@pytest.mark.parametrize("usual", [0, 0.002])
def test_in_a_counted_table_the_usual_few_failures_are_no_incident(usual):
    cells = [(START + timedelta(minutes=at), cdn) for at in range(300) for cdn in "abc"]
    outage = (np.arange(900) % 3 == 1) & (np.arange(900) // 60 == 7)
    failed = np.random.default_rng(0).binomial(1_000, np.where(outage, 0.3, usual))
    frame = pl.DataFrame(cells, ["time", "cdn"], orient="row").with_columns(n=1_000, failed=failed)
    (incident,) = sapwood.explain(frame, "failed", weight="n", context=False).incidents
    assert (incident.rows, incident.anomalies) == (
        list(np.flatnonzero(outage)),
        failed[outage].sum(),
    )
    assert (incident.changes["cdn"].value, incident.strong) == ("b", True)


def test_a_small_entity_is_not_measured_by_the_moves_of_large_ones():
    random, rows = np.random.default_rng(0), 6_000
    device = np.arange(rows) % 60
    sent = np.geomspace(100, 1e6, 60)[device] * random.lognormal(0, 0.2, rows)
    label = np.zeros(rows, bool)
    for small in range(4):
        label[np.flatnonzero(device == small)[20 + 15 * small :][:8]] = True
    table = {
        "time": [START + timedelta(minutes=step) for step in range(rows)],
        "device": [f"ws-{number}" for number in device],
        "sent": sent * np.where(label, 10, 1),
    }
    incidents = sapwood.explain(table, label).incidents
    assert [(i.strong, next(iter(i.changes))) for i in incidents] == [(True, "sent")] * 4
