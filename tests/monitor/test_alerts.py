"""A row for each alert, and the rate of alerts then and now."""

from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from databases import to_spark

import sapwood
from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.api.ruleset import public_rules
from sapwood.base.options import resolve
from sapwood.engines.population import measure
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.profiling import ready_to_save

START = datetime(2025, 3, 3)
ERRORS, LARGE = Rule([Condition("status", ">=", 400)]), Rule([Condition("size", ">", 990)])


def log(seed, days=4, scanners=10, huge=0):
    """Each day, 2,000 ordinary requests and scanners that fail 5 times. One may fail far more."""
    random = np.random.default_rng(seed)
    scans = scanners * days
    sources = [*random.integers(200, size=2_000 * days), *np.arange(scans).repeat(5) + 300]
    seconds = np.r_[
        random.integers(86_400 * days, size=2_000 * days),
        random.integers(86_400 * days - 60, size=scans).repeat(5) + np.tile(range(5), scans),
        random.integers(86_400, size=huge),
    ]
    odd = np.arange(len(seconds)) >= 2_000 * days
    columns = {
        "time": [START + timedelta(seconds=int(second)) for second in seconds],
        "src_ip": [f"10.0.{n // 250}.{n % 250}" for n in [*sources, *[299] * huge]],
        "status": np.where(odd, 404, 200),
        "size": random.integers(1_000, size=len(seconds)),
        "bad": odd,
    }
    return pl.DataFrame(columns).sort("time")


def saved(rules, data):
    study = prepare(data, Request(resolve({}, "bad")))
    found = PlainRuleSet(measure(rules, study.population)[0], study.origin)
    return public_rules(ready_to_save(found, study))


def naive_alerts(rules, frame, entity):
    alerts = {}
    for row in rules.apply(frame).drop_nulls("rule").to_dicts():
        alerts.setdefault((row[entity], row["time"] and row["time"].date()), []).append(row)
    return {
        (
            who,
            day and min(row["time"] for row in rows),
            day and max(row["time"] for row in rows),
            len(rows),
            " ".join(sorted({number for row in rows for number in row["rules"].split()})),
        )
        for (who, day), rows in alerts.items()
    }


@pytest.fixture(scope="module")
def rules():
    return saved([ERRORS, LARGE], log(0))


@pytest.mark.parametrize("engine", ["memory", "duckdb", "spark"])
def test_an_alert_is_an_entitys_matched_rows_on_one_day(engine, rules, request):
    at = pl.int_range(pl.len())
    frame = log(1, huge=300).with_columns(
        pl.when(at % 37 > 0).then("src_ip"), pl.when(at % 41 > 0).then("time")
    )
    data = frame
    if engine == "duckdb":
        frame = frame.with_columns(pl.col("time").dt.replace_time_zone("UTC"))
        data = duckdb.connect().from_arrow(frame.to_arrow())
    if engine == "spark":
        data = to_spark(request.getfixturevalue("spark"), frame)
    alerts = rules.alerts(data)
    assert alerts.columns == ["entity", "start", "end", "rows", "rules"]
    assert set(alerts.rows()) == naive_alerts(rules, frame, "src_ip")
    assert alerts.height == alerts.n_unique() > 100
    assert alerts["start"].drop_nulls().is_sorted()
    assert set(alerts["rules"]) == {"1", "2", "1 2"}


def test_the_entity_is_saved_or_found_or_told(rules, tmp_path):
    frame = log(1).with_columns(dst_ip=pl.format("10.9.9.{}", pl.col("size") % 3))
    expected = naive_alerts(rules, frame, "src_ip")
    rules.save(tmp_path / "rules.json")
    loaded, typed = sapwood.load(tmp_path / "rules.json"), RuleSet([ERRORS, LARGE])
    assert loaded._plain.origin.alerts == rules._plain.origin.alerts is not None
    assert set(loaded.alerts(frame).rows()) == set(typed.alerts(frame).rows()) == expected
    assert set(rules.alerts(frame, per="dst_ip").rows()) == naive_alerts(rules, frame, "dst_ip")


def test_with_no_entity_a_day_is_an_alert_and_unix_times_stay_as_they_are():
    frame = log(1).drop("src_ip").with_columns(pl.col("time").dt.epoch("ms"))
    alerts = RuleSet([ERRORS]).alerts(frame)
    assert alerts["entity"].to_list() == [None] * 4
    assert alerts["start"][0] == frame.filter("bad")["time"].min()


def test_no_match_gives_no_alert(rules):
    for frame in (log(1).filter(~pl.col("bad"), pl.col("size") < 900), log(1).clear()):
        assert rules.alerts(frame).shape == (0, 5)


@pytest.mark.parametrize(
    ("dropped", "options", "message"),
    [
        ("time", {}, "no column of dates and times"),
        ("size", {"per": "user"}, "user"),
        ("size", {"per": ["src_ip", "status"]}, "one column"),
        ("size", {"time": "src_ip", "per": "status"}, "needs dates"),
    ],
)
def test_what_cannot_be_grouped_gets_a_clear_error(dropped, options, message):
    with pytest.raises(InputError, match=message):
        RuleSet([ERRORS]).alerts(log(1).drop(dropped), **options)


def changes(rules, data, **options):
    result = rules.monitor(data, **options).to_dict()
    return [
        (change["measure"], change["since"]) for change in result["changes"] if change["drifted"]
    ]


def test_one_huge_episode_decides_nothing_now_or_then():
    calm, stormy = log(1), log(2, huge=30_000)
    for then, now in ((calm, stormy), (stormy, calm)):
        result = saved([ERRORS], then).monitor(now, "bad")
        assert not result.drifted
        assert result.to_dict()["alerts_a_day"] == pytest.approx({"then": 10, "now": 10}, abs=0.3)


def test_a_huge_episode_hides_no_flood_of_alerts():
    rules, flood = saved([ERRORS], log(1, huge=30_000)), log(2, scanners=100)
    assert changes(rules, flood) == [("alerts", None)]
    assert "raises 100 alerts a day, against 10 expected" in str(rules.monitor(flood))
    assert not rules.measure(flood, "bad").monitor(log(3, scanners=100)).drifted


def test_a_rise_is_dated():
    later = log(3, days=2, scanners=60).with_columns(pl.col("time") + timedelta(days=4))
    found = changes(saved([ERRORS], log(1, huge=30_000)), pl.concat([log(2), later]), every="1d")
    assert found == [("alerts", "2025-03-07T00:00:00")]


def test_part_of_a_day_can_show_more_alerts_but_not_fewer():
    def morning(frame):
        return frame.filter(pl.col("time") < START + timedelta(hours=6))

    busy = saved([ERRORS], log(1, scanners=200, huge=30_000))
    assert changes(busy, morning(log(2, scanners=200))) == []
    assert changes(busy, log(2, scanners=20)) == [("alerts", None)]
    short = saved([ERRORS], morning(log(1, scanners=40, huge=30_000)))
    assert changes(short, log(2, scanners=40)) == []
    assert changes(short, morning(log(2, scanners=400))) == [("alerts", None)]


def test_the_command_gives_the_same_alerts(rules, command, tmp_path):
    path, data, out = (tmp_path / name for name in ("rules.json", "log.csv", "alerts.parquet"))
    rules.save(path)
    log(1).write_csv(data)
    expected = rules.alerts(log(1))
    command("apply", path, data, "--alerts", "--out", out)
    assert pl.read_parquet(out).equals(expected)
    printed = command("apply", path, data, "--alerts").out
    assert printed.splitlines()[0] == "entity,start,end,rows,rules"
    assert len(printed.splitlines()) == expected.height + 1
    assert "need --alerts" in command("apply", path, data, "--per", "src_ip").err
