import json
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from databases import to_spark
from matplotlib import pyplot as plt
from monitored import FLOW_RULES, fitted, without_profile

from sapwood import Condition, DataWarning, HeldOut, InputError, Rule, RuleSet, Stats

col = pl.col
HIGH = [[Condition("a", ">", 0.5)]]


@pytest.fixture(scope="module")
def calm(flows):
    """Every anomaly is covered, so nothing waits for the search."""
    return flows.filter(
        RuleSet(map(Rule, FLOW_RULES)).predict(flows) | (flows["alert"] == 0).to_numpy()
    )


@pytest.fixture(scope="module")
def rules(calm):
    return fitted(FLOW_RULES, calm, "alert", HeldOut(0.99, 0.96, 134), ignore="kind")


@pytest.fixture(scope="module")
def noisy(calm):
    """From 8 March, a tenth of the rows are a harmless scanner's."""
    scanner = (col("time") >= datetime(2025, 3, 8)) & (pl.int_range(pl.len()) % 10 == 0)
    return calm.with_columns(ports_tried=pl.when(scanner).then(20).otherwise("ports_tried"))


def verdicts(result):
    return [rule["verdict"] for rule in result.to_dict()["rules"]]


def log(rows, fires, random, burst=1):
    """Thirty days of rows, in which a > 0.5 comes so many at once."""
    starts = random.integers(30 * 1440, size=random.poisson(rows * fires / burst))
    minutes = np.r_[
        random.integers(30 * 1440, size=rows - len(starts) * burst), starts.repeat(burst)
    ]
    odd = np.arange(rows) >= rows - len(starts) * burst
    return pl.DataFrame({"ts": 1_700_000_000 + 60 * minutes, "a": odd.astype(float), "y": odd})


def test_unchanged_data_and_its_parts_do_not_drift(rules, calm):
    for data in (calm, calm[::3], calm[:5], calm[-300:]):
        for some in (rules, without_profile(rules)):
            assert not some.monitor(data, "alert", every="1h").drifted
    result = rules.monitor(calm, "alert").to_dict()
    assert [rule["now"]["matched"] for rule in result["rules"]] == [48, 36, 30, 20]
    assert all(rule["now"] == rule["then"] for rule in result["rules"])


def test_a_rule_that_fires_more_and_is_less_precise(rules, noisy):
    for some in (rules, without_profile(rules)):
        assert verdicts(some.monitor(noisy)) == ["drift", "no drift", "no drift", "no drift"]
    changes = rules.monitor(noisy, "alert", every="day").to_dict()["changes"]
    assert [(c["rule"], c["measure"], c["since"]) for c in changes] == [
        (1, "support", "2025-03-08T00:00:00"),
        (1, "precision", "2025-03-08T00:00:00"),
    ]


def test_a_rule_that_has_gone_silent(rules, calm):
    result = rules.monitor(calm.filter(col("failed_logins") < 4))
    assert (verdicts(result)[1], result.uncovered) == ("drift", None)


def test_a_trivial_change_in_a_large_file_is_no_drift():
    random = np.random.default_rng(0)
    rules = fitted(HIGH, log(200_000, 0.05, random), "y")
    slightly = log(200_000, 0.06, random).with_columns(y=col("y") & (random.random(200_000) < 0.95))
    assert verdicts(rules.monitor(slightly, "y")) == ["no drift"]
    assert rules.monitor(log(200_000, 0.1, random)).drifted


def test_bursts_are_not_drift_but_a_lasting_rise_in_them_is():
    random = np.random.default_rng(0)
    seen = []
    for _ in range(15):
        rules = fitted(HIGH, log(8_000, 0.04, random, burst=40), "y")
        seen += verdicts(rules.monitor(log(8_000, 0.04, random, burst=40), every="1d"))
    assert set(seen) == {"no drift", "burst"}
    assert rules.monitor(log(8_000, 0.4, random, burst=40)).drifted


def test_a_rule_for_the_night_is_not_judged_on_a_night(rules, calm):
    night = calm.filter(col("time").dt.hour() < 4).with_columns(
        time=pl.datetime(2025, 4, 1, col("time").dt.hour(), col("time").dt.minute())
    )
    result = rules.monitor(night)
    assert verdicts(result)[3] == "no drift"
    assert "does not span a day" in result.notes[-1]


def test_falling_to_the_held_out_precision_is_no_drift():
    data, labels = {"a": np.ones(1000)}, np.arange(1000) < 700
    then = {"a": np.arange(1000) % 900 / 1000 + 0.501}
    for held_out, drifted in [(None, True), (HeldOut(0.7, 1.0, 200), False)]:
        rules = fitted(HIGH, then, np.arange(1000) < 950, held_out)
        assert rules.monitor(data, labels).drifted == drifted


@pytest.mark.parametrize("outside", [False, True])
def test_a_new_kind_of_anomaly_is_counted_and_gets_a_rule(rules, calm, tmp_path, outside):
    new = (col("duration") > 12).fill_null(False) & (col("alert") == 0)
    data = calm.with_columns(
        alert=col("alert") + new, kind=pl.when(new).then(pl.lit("slow")).otherwise("kind")
    )
    data.write_parquet(tmp_path / "a.parquet")
    result = rules.monitor(tmp_path if outside else data, "alert")
    assert (result.drifted, result.uncovered) == (True, calm.filter(new).height)
    assert [rule.columns for rule in result.suggested] == [("duration",)]
    assert str(result.suggested[0]) in repr(result)


def test_periods_follow_the_columns_own_clock(tmp_path):
    times = pl.datetime_range(
        datetime(2025, 3, 29), datetime(2025, 3, 31), "1h", time_zone="Europe/Prague", eager=True
    )
    data = pl.DataFrame({"at": times.append(times.clear(1)), "a": 1})
    data.write_parquet(tmp_path / "a.parquet")
    for source in (data, tmp_path):
        result = RuleSet(map(Rule, HIGH)).monitor(source, every=timedelta(days=1))
        assert result.to_frame()["matched"].to_list() == [24, 23, 1]
        assert (verdicts(result), len(result.notes)) == (["unknown"], 2)


@pytest.mark.parametrize("clock", [col("time"), col("time").dt.epoch("ms")])
def test_duckdb_counts_as_memory_does(rules, noisy, tmp_path, clock):
    data = noisy.filter(col("kind") != "exfiltration").with_columns(clock)
    data.write_parquet(path := tmp_path / "a.parquet")
    inside, outside = (
        rules[:3].monitor(rows, "alert", every="6h").to_dict()
        for rows in (data, duckdb.connect().read_parquet(str(path)))
    )
    assert outside == inside


def test_spark_counts_as_memory_does(rules, noisy, spark):
    outside = rules.monitor(to_spark(spark, noisy), "alert", every="6h")
    assert outside.to_dict() == rules.monitor(noisy, "alert", every="6h").to_dict()


def test_the_command(command, rules, calm, noisy, tmp_path):
    rules.save(saved := tmp_path / "rules.json")
    calm.write_csv(same := tmp_path / "same.csv")
    noisy.write_csv(changed := tmp_path / "changed.csv")
    assert command("monitor", saved, same)[::2] == (0, "")
    flags = ["--label", "alert", "--every", "1d"]
    status, out, _ = command("monitor", saved, changed, *flags, "--plot", tmp_path / "drift.svg")
    assert status == 1
    assert "1 of 4 rules has drifted." in out
    assert "expected, since 2025-03-08." in out
    assert (tmp_path / "drift.svg").read_text("utf-8").startswith("<?xml")
    printed = json.loads(command("monitor", saved, changed, *flags, "--json").out)
    assert printed == rules.monitor(changed, "alert", every="1d").to_dict()


def test_the_plot_shows_the_counts_and_keeps_text_as_text():
    rule = Rule([Condition("$a^$", ">", 0)], Stats(1, 1, 4, 1))
    data = {"day": ["2025-01-01"] * 2 + ["2025-01-02"] * 4, "$a^$": [1, 0, 1, 0, 0, 0]}
    ax = RuleSet([rule]).monitor(data, every="1d").plot()
    ax.figure.canvas.draw()
    assert [list(line.get_ydata()) for line in ax.get_lines()] == [[0.5, 0.25], [0.25, 0.25]]
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"every": "often"}, "takes a period"),
        ({"every": "1M"}, "takes a period"),
        ({"every": "1d"}, "needs a column of times"),
        ({"time": "nmae"}, "Did you mean 'name'"),
        ({"time": "name"}, "needs dates or Unix times"),
    ],
)
def test_bad_options(keywords, cause):
    with pytest.raises(InputError, match=cause):
        RuleSet(map(Rule, HIGH)).monitor({"a": [1], "name": ["x"]}, **keywords)


def test_a_large_fall_on_a_few_rows_is_too_few_to_tell():
    x = np.arange(1000) + 0.5
    rules = fitted([[Condition("x", ">=", 900)]], {"x": x}, x >= 916)
    result = rules.monitor({"x": x[25::25]}, x[25::25] > 975)
    assert result.to_dict()["rules"][0]["verdict"] == "too few to tell"
    assert not result.drifted
    assert "too few rows to tell" in repr(result)


def test_joined_and_measured_sets_lose_nothing():
    a, b = np.random.default_rng(0).uniform(1, 100, (2, 3000))
    table, odd = pl.DataFrame({"a": a, "b": b}), (a > 95) | (b > 95)
    parts = [fitted([[Condition(name, ">", 95)]], table, odd) for name in "ab"]
    joined = RuleSet([*parts[0], *parts[1]])
    with pytest.warns(DataWarning, match="'b' is typically"):
        joined.predict(table.with_columns(b=b * 1000))
    assert joined.measure(table, odd).monitor(table, odd | (b < 20)).drifted
