"""Which tier's rules are shown, and that the held-out figures are those of its search."""

import numpy as np
import polars as pl
import pytest
from tables import noted, texts

import sapwood
from benchmarks.common import f1

START, DAY = 1_700_006_400, 86_400


def visits(day):
    """Visits of 30 requests each. In the hostile ones most requests are refused."""
    random, count = np.random.default_rng(day), 400
    is_hostile = (np.arange(count) < 25).repeat(30)
    refused = random.random(len(is_hostile)) < np.where(is_hostile, 0.7, 0.08)
    seconds = random.uniform(0, DAY, count).repeat(30) + random.uniform(0, 40, len(refused))
    columns = {
        "time": pl.from_epoch(pl.Series((START + day * DAY + seconds).astype(int))),
        "ip": np.repeat([f"10.{day}.{n // 200}.{n % 200}" for n in random.permutation(count)], 30),
        "status": np.where(refused, 401, 200),
        "label": refused & is_hostile,
    }
    return pl.DataFrame(columns).sort("time")


@pytest.mark.parametrize("context", [True, False])
def test_addresses_that_never_return_lose_to_a_rule_that_holds(context):
    rules, later = sapwood.summarize(visits(0), "label", context=context), visits(1)
    assert not any(c.columns == ("ip",) for rule in rules for c in rule.conditions if not c.per)
    assert f1(later["label"].to_numpy(), np.asarray(rules.predict(later, history=visits(0)))) > 0.5


def test_a_list_that_fails_on_later_rows_is_not_shown_even_if_nothing_else_holds():
    rows = visits(0).with_columns(pl.col("label").any().over("ip")).drop("status")
    assert not sapwood.summarize(rows, "label", context=False)


def test_many_entities_that_do_return_are_listed():
    random, rows = np.random.default_rng(0), 12_000
    terminals, amounts = random.integers(600, size=rows), random.lognormal(3, 1, rows)
    columns = {"time": pl.from_epoch(pl.Series(START + 60 * np.arange(rows))), "amount": amounts}
    labels = (terminals % 23 == 5) | (amounts > 250)
    rules = sapwood.summarize(columns | {"terminal_id": terminals}, labels)
    assert [rule.columns for rule in rules] == [("amount",), ("terminal_id",)]
    assert (rules.held_out.by, rules.held_out.recall > 0.9) == ("time", True)


def test_groups_that_hold_no_normal_row_are_still_tested_beside_some():
    random = np.random.default_rng(0)
    tool = random.choice(["none", "a", "b", "c"], 3_000, p=[0.85, 0.05, 0.05, 0.05])
    size = random.normal(size=3_000) + 3 * (tool != "none")
    rules = sapwood.summarize({"tool": tool, "size": size}, tool != "none", group="tool")
    assert 0.6 < rules.held_out.precision < 0.95
    assert not noted(rules, "better than chance")


def test_folds_of_a_weak_cause_search_as_the_whole_table_does():
    random = np.random.default_rng(0)
    rows = random.normal(size=(60_000, 6))
    labels = random.random(60_000) < 1 / (1 + np.exp(3.2 - 0.7 * rows[:, 0] - 0.5 * rows[:, 1]))
    rules = sapwood.summarize(rows[:10_000], labels[:10_000])
    low, high = rules.held_out.recall_range
    assert low <= rules.predict(rows[10_000:])[labels[10_000:]].mean() <= high


def test_a_little_more_weight_on_recall_changes_little():
    random, rows = np.random.default_rng(0), 30_000
    cdn, device = random.choice(list("abcd"), rows), random.choice(list("uvwx"), rows)
    rate = np.where(cdn == "b", np.where(device < "w", 0.6, 0.15), 0.01)
    columns, labels = {"cdn": cdn, "device": device}, random.random(rows) < rate
    for beta in (0.99, 1, 1.01):
        assert texts(sapwood.summarize(columns, labels, beta=beta)) == ["cdn = b"]
    assert "device" in texts(sapwood.summarize(columns, labels, beta=0.5))[0]


def test_monitor_suggests_a_count_for_bursts_that_no_rule_covers():
    random = np.random.default_rng(0)
    bursts = random.uniform(0, DAY, 12).repeat(30) + np.tile(np.arange(30), 12)
    clients = np.r_[random.integers(40, size=2_000), random.integers(40, size=12).repeat(30)]
    seconds, is_large = np.r_[random.uniform(0, DAY, 2_000), bursts], random.random(2_360) < 0.02
    rows = {
        "time": pl.from_epoch(pl.Series((START + seconds).astype(int))),
        "ip": [f"10.0.0.{client}" for client in clients],
        "bytes": random.integers(100, 900, 2_360) + 9_000 * is_large,
    }
    labels = is_large | (np.arange(2_360) >= 2_000)
    suggested = sapwood.summarize(rows, is_large).monitor(rows, labels).suggested
    assert suggested[0].conditions[0].per == "ip"
