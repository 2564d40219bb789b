"""A filter's columns are a rule's columns, in its file and in new data."""

from datetime import datetime, timedelta

import polars as pl
import pytest

import sapwood
from sapwood import Condition, InputError, Rule, RuleSet

START = datetime(2025, 3, 3)
FAILED = Rule([Condition("event", "in", "failed")])
LOGINS = pl.DataFrame(
    {
        "time": [START + timedelta(minutes=n) for n in range(600)],
        "ip": [f"10.0.0.{n % 2}" for n in range(600)],
        "event": ["failed" if n % 50 < 8 else "success" for n in range(600)],
    }
)


def count(where):
    return Condition([], ">=", 3, term="count", per="ip", window="10m", time="time", where=where)


@pytest.fixture
def rules(tmp_path):
    found = RuleSet([Rule([count(FAILED)])]).measure(LOGINS, LOGINS["event"] == "failed")
    found.save(tmp_path / "rules.json")
    return sapwood.load(tmp_path / "rules.json")


def test_the_filter_is_a_rule_and_is_saved(rules):
    (condition,) = rules[0].conditions
    assert condition.where == FAILED
    assert condition.where.matches(LOGINS).sum() == 96
    assert set(rules[0].columns) == {"event", "ip", "time"}


def test_a_filter_that_no_longer_sees_makes_its_rule_blind(rules):
    assert not rules.monitor(LOGINS, history=[]).drifted
    shouting = LOGINS.with_columns(pl.col("event").str.to_uppercase())
    assert rules.monitor(shouting, history=[]).to_dict()["rules"][0]["verdict"] == "blind"
    with pytest.raises(InputError, match=r"In the history.*'event'"):
        rules.predict(LOGINS[300:], history=LOGINS[:300].drop("event"))


def test_a_filter_on_the_hour_keeps_its_clock():
    def written(hours):
        times = (pl.col("time") + timedelta(hours=hours)).dt.strftime(f"%FT%T+{hours:02}:00")
        return LOGINS.with_columns(times)

    night = Condition("time", "<", 5, term="hour", zone="Etc/GMT-2")
    rules = RuleSet([Rule([count(Rule([night]))])])
    expected = rules.predict(written(2), history=[])
    assert 170 < expected.sum() < 190
    later = written(7)
    assert rules.predict(later[100:], history=later[:100]).tolist() == expected[100:].tolist()
