"""A log is judged by the alerts that its rules would raise, and a count may take only some rows."""

from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
from tables import texts

import sapwood
from sapwood.base.options import resolve
from sapwood.judge.filters import filtered_windows
from sapwood.judge.units import find_units
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.rules.rule import PlainRule
from sapwood.schema.context import candidate_windows

START, DAY = 1_700_006_400, 86_400


def log(rows, *names):
    frame = pl.DataFrame(rows, ["time", "ip", *names, "label"], orient="row").sort("time")
    return frame.with_columns(time=pl.from_epoch(pl.col("time").cast(pl.Int64) + START))


@pytest.fixture(scope="module")
def requests():
    """One scanner sends most of the probes. A thousand visitors each meet one missing page."""
    random, rows = np.random.default_rng(0), []
    for visitor in range(1_000):
        first, ip = random.uniform(0, 4 * DAY), f"10.1.{visitor // 40}.{2 * (visitor % 40)}"
        rows += [(first + 5 * n, ip, 404 if n == 3 else 200, False) for n in range(12)]
    for scanner, probes in enumerate([15_000, *[12] * 24]):
        first = scanner * 13_000 + 600
        rows += [
            (first + n / 3, f"10.1.{scanner}.{2 * scanner + 1}", 404, True) for n in range(probes)
        ]
    return log(rows, "status")


def raised(rules, rows):
    alerts = rows.with_columns(matched=pl.Series(rules.predict(rows, history=[])))
    label, matched = pl.col("label"), pl.col("matched")
    alerts = alerts.group_by("ip", pl.col("time").dt.date()).agg(
        label.any(), caught=(label & matched).any(), false=matched.any() & ~label.any()
    )
    return alerts.select("label", "caught", "false").sum().row(0)


def test_a_rule_pays_for_each_innocent_address_however_many_rows_it_catches(requests):
    incidents, caught, false = raised(sapwood.summarize(requests, "label"), requests)
    assert (caught, false) == (incidents, 0)


def test_the_headline_counts_alerts_as_a_recount_does(requests):
    result = sapwood.explain(requests, "label", context=False, beta=3)
    incidents, caught, false = raised(result.rules, requests)
    assert false > 900
    said = f"{caught} of {incidents} incidents, with {round(false / 4)} false alerts a day"
    assert said in repr(result).splitlines()[0]
    held = result.rules.held_out.alerts
    assert (held.entity, held.caught) == ("ip", held.incidents)
    assert held.false / held.days == pytest.approx(false / 4, rel=0.15)


def test_no_alerts_are_counted_from_a_sample_of_the_false_alarms(requests, monkeypatch):
    monkeypatch.setattr("sapwood.engines.memory.MOST_FALSE_ALARMS", 100)
    assert sapwood.summarize(requests, "label", context=False, beta=3).held_out.alerts is None


@pytest.mark.parametrize(("largest", "is_weighed"), [(0.97, False), (0.02, True)])
def test_rows_are_not_weighed_by_a_key_that_nearly_all_of_them_share(largest, is_weighed):
    random, count = np.random.default_rng(0), 5_000
    rows = {
        "time": pl.from_epoch(pl.Series(START + 40 * np.arange(count))),
        "device": np.where(random.random(count) < largest, 1, random.integers(2, 80, count)),
        "risk": random.random(count),
    }
    study = prepare(rows, Request(resolve({}, rows["risk"] > 0.99)))
    assert study.schema.who_and_when.entity.name == "device"
    assert (find_units(study, study.population.sample()).alerts is not None) == is_weighed


def test_whole_entities_weigh_as_they_do_among_all_the_rows(requests):
    study = prepare(requests, Request(resolve({}, "label")))
    everyone = study.population.sample()
    units, some = find_units(study, everyone), study.population.whole_entities("ip", "time", 3_000)
    visitors = ~some.flags
    assert np.median(some.weights[visitors]) > 2
    estimate = units.weights_of_whole_alerts(some)[visitors].sum()
    assert estimate == pytest.approx(units.weights(everyone)[~everyone.flags].sum(), rel=0.05)


def test_held_out_alerts_are_saved(requests, tmp_path):
    rules = sapwood.summarize(requests, "label", context=False)
    rules.save(path := tmp_path / "rules.json")
    assert astuple(sapwood.load(path).held_out.alerts) == astuple(rules.held_out.alerts)


def test_a_success_after_failures_is_told_by_a_count_of_the_failures():
    random, rows = np.random.default_rng(0), []
    for visit in range(600):
        first, ip = random.uniform(0, 6 * DAY), f"10.0.{visit // 250}.{visit % 250}"
        failures = random.choice([0, 1, 5], p=[0.6, 0.2, 0.2])
        events = [*["read"] * (5 - failures), *["failed"] * failures, "read"]
        events += ["success"] * (random.random() < 0.6)
        rows += [
            (first + 4 * n, ip, event, event == "success" and bool(failures > 2))
            for n, event in enumerate(events)
        ]
    result = sapwood.explain(log(rows, "event"), "label")
    (rule,) = result.rules
    assert all(incident.rules == (1,) for incident in result.incidents)
    assert str(rule).startswith("event = success and count(where event = failed, per ip,")
    assert rule.stats.precision == rule.stats.recall == 1


def test_a_filter_that_passes_nearly_all_rows_is_not_tried(requests):
    study = prepare(requests, Request(resolve({}, "label")))
    sample = study.population.sample()
    windows = candidate_windows(sample.table, study.schema)
    telling, idle = sapwood.Condition("status", ">=", 400), sapwood.Condition("status", ">=", 200)
    offered = filtered_windows(windows, [PlainRule([telling]), PlainRule([idle])], sample, study)
    assert {window.where for window in offered} == {(telling,)}


def test_a_rule_on_few_rows_names_their_event_type():
    random, count = np.random.default_rng(0), 3_000
    types, odd = random.choice([4624, 4662, 4688], count), np.arange(count) % 700 == 5
    types[odd] = 4662
    fields = {f"f{n}": np.where(types == n, random.random(count), np.nan) for n in set(types)}
    rows = {"time": pl.from_epoch(pl.Series(START + 60 * np.arange(count))), "c1": types, **fields}
    rows["right"] = np.where(odd, "replicate", "read")
    assert texts(sapwood.summarize(rows, odd)) == ["c1 = 4662 and right = replicate"]


def test_no_rule_rests_on_the_words_of_one_domain():
    random = np.random.default_rng(0)

    def name(fewest, most):
        return "".join(random.choice(list("abcdefghijklmnop"), random.integers(fewest, most)))

    usual = [f"{name(3, 9)}.{name(4, 10)}.com" for _ in range(2_000)]
    tunnels = [f"{name(25, 50)}.www.lab.example" for _ in range(200)]
    rules = sapwood.summarize({"query": usual + tunnels}, np.arange(2_200) >= 2_000)
    assert rules.predict({"query": [f"{name(40, 41)}.other.org", "a.www.b.com"]}).tolist() == [1, 0]


def test_a_lone_colon_is_no_sign_of_attack():
    random = np.random.default_rng(0)
    odd = random.random(2_000) < 0.1
    values = [
        f"{n}:{'x' * (n % 9)}" if bad else f"{n} {'x' * (n % 9)}" for n, bad in enumerate(odd)
    ]
    rules = sapwood.summarize({"value": values}, odd, text="value")
    assert not rules.predict({"value": ["12:30"]}).any()
