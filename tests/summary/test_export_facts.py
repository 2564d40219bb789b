"""What is saved with a rule for its exports."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood import Condition, DataWarning, Rule, RuleSet
from sapwood.base.options import resolve
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.rules.condition import window_of
from sapwood.rules.rule import with_export_facts
from sapwood.summary.export_facts import export_facts

START = datetime(2024, 3, 1)


@pytest.fixture(scope="module")
def logins():
    """Thirty bursts of twelve rows in 22 seconds. Every third lies across the start of an hour."""
    draw = np.random.default_rng(0)
    quiet = [(s, f"10.0.0.{draw.integers(60)}", False) for s in draw.integers(0, 32 * 3600, 4000)]
    bursts = [
        (3600 * (n + 1) + (1 if n % 3 else -11) + 2 * step, f"10.0.0.{n * 2}", True)
        for n in range(30)
        for step in range(12)
    ]
    rows = [(START + timedelta(seconds=int(s)), ip, odd) for s, ip, odd in sorted(quiet + bursts)]
    return pl.DataFrame(rows, ["ts", "ip", "odd"], orient="row")


def test_the_warning_counts_the_episodes_that_buckets_would_miss(logins):
    burst = Condition([], ">=", 10, term="count", per="ip", window="1m", time="ts")
    study = prepare(logins, Request(resolve({}, "odd"))).with_windows([window_of(burst)])
    facts = export_facts(Rule([burst]), study.population, study.episodes)
    assert (facts.episodes, facts.missed_by_buckets) == (30, 10)
    with pytest.warns(DataWarning, match="miss 10 of the 30 incidents"):
        RuleSet([with_export_facts(Rule([burst]), facts)]).to_query("splunk")


@pytest.mark.filterwarnings("error::sapwood.DataWarning")
def test_with_a_target_the_printed_figures_are_those_of_buckets(logins):
    rules = sapwood.summarize(logins, "odd", target="esql")
    (count,) = rules[0].conditions
    assert (count.term, count.per, count.op in (">", ">=")) == ("count", "ip", True)
    in_bucket = pl.len().over("ip", pl.col("ts").dt.truncate(count.window))
    deployed = logins.filter(in_bucket >= count.value + (count.op == ">"))
    assert (rules[0].stats.matched, rules[0].stats.anomalies) == (
        len(deployed),
        deployed["odd"].sum(),
    )
    assert "stats event_count" in rules.to_query("esql")
