import itertools

import naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import SEEDS, mixed, noted, numbers, texts

import sapwood
from benchmarks.common import donut, f1, large_table
from sapwood import Rule


@settings(max_examples=40)
@given(SEEDS, st.integers(1, 4), st.integers(1, 4))
def test_counts_are_exact_limits_hold_and_nothing_is_idle(seed, max_rules, max_conditions):
    frame, labels = mixed(seed, 300)
    rules = sapwood.summarize(frame, labels, max_rules=max_rules, max_conditions=max_conditions)
    assert len(rules) <= max_rules
    for rule in (rule for main in rules for rule in (main, *main.alternatives)):
        matched = naive.matches(rule, frame)
        assert (rule.stats.matched, rule.stats.anomalies) == (matched.sum(), labels[matched].sum())
        assert sum(len(c.columns) for c in rule.conditions) <= max_conditions
        for fewer in filter(
            None, itertools.combinations(rule.conditions, len(rule.conditions) - 1)
        ):
            assert naive.matches(Rule(fewer), frame).sum() > matched.sum()
    hits = np.array([naive.matches(rule, frame) & labels for rule in rules])
    assert all((own & (hits.sum(axis=0) == 1)).any() for own in hits)


def test_the_example_gives_one_rule_for_each_kind_of_attack(explained):
    assert explained.checks == [
        {"port scan": 48},
        {"brute force": 36},
        {"dns tunnel": 30},
        {"exfiltration": 20},
    ]
    assert noted(explained, "No rule fits 6 anomalies")


def test_the_inside_of_the_donut_is_one_box():
    rows, labels = donut()
    rules = sapwood.summarize(rows, labels)
    assert sum(rule.matches(rows[1000:1100]).any() for rule in rules) == 1
    assert f1(labels, rules.predict(rows)) >= 0.95


def test_a_cause_of_several_mild_bounds_is_found_in_a_wide_table():
    rules = sapwood.summarize(*large_table(60_000, 70))
    assert "x3 > 1 and x4 > 1 and x5 > 1" in texts(rules)


def test_no_rule_holds_up_on_random_labels():
    rows = numbers(columns=10)
    drawn = (np.random.default_rng(seed).random(2000) < 0.05 for seed in range(1, 6))
    results = [sapwood.summarize(rows, labels) for labels in drawn]
    assert [len(rules) for rules in results] == [0] * 5
    assert noted(results[0], "No rule holds up")


def test_stray_anomalies_get_no_rule_of_their_own():
    def rules_found(seed):
        rows = numbers(seed, 3000, 10)
        strays = np.random.default_rng([seed, 1]).random(3000) < 0.003
        return len(sapwood.summarize(rows, (rows[:, 0] > 2) | strays))

    assert [rules_found(seed) for seed in range(4)] == [1] * 4


def test_held_out_figures_foretell_those_on_new_rows():
    def noisy(seed, rows):
        x = numbers(seed, rows, 11)
        return x[:, :10], x[:, 0] + x[:, 1] + x[:, 10] > 3

    rules, (rows, labels) = sapwood.summarize(*noisy(0, 4000)), noisy(1, 50_000)
    matched = rules.predict(rows)
    assert rules.held_out.precision == pytest.approx(labels[matched].mean(), abs=0.1)
    assert rules.held_out.recall == pytest.approx(matched[labels].mean(), abs=0.1)


def test_split_by_shows_a_cause_that_changed():
    rows, day = numbers(), np.arange(2000) // 20
    frame = pl.DataFrame(rows).with_columns(day=day)
    labels = np.where(day < 80, rows[:, 0], rows[:, 1]) > 1.5
    assert sapwood.summarize(frame, labels, ignore="day").held_out.recall > 0.7
    assert sapwood.summarize(frame, labels, ignore="day", split_by="day").held_out.recall < 0.3


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_anomalies_get_a_rule_and_no_estimate(count):
    rows = numbers(rows=500)
    rows[:count, 2] = 50
    rules = sapwood.summarize(rows, np.arange(500) < count)
    assert [rule.columns for rule in rules] == [("x2",)]
    assert rules.held_out is None
    assert noted(rules, "too few anomalies")


def test_beta_trades_precision_for_recall():
    rows = numbers(rows=5000)
    labels = rows[:, 0] + rows[:, 4] > 2.2
    strict, eager = (sapwood.summarize(rows[:, :4], labels, beta=b).held_out for b in (0.3, 3))
    assert strict.precision > eager.precision + 0.15
    assert eager.recall > strict.recall + 0.15


def test_alternatives_use_other_columns_and_do_not_predict():
    rows = numbers()
    rows[:, 1] = rows[:, 0] + 0.05 * rows[:, 1]
    rules = sapwood.summarize(rows, rows[:, 0] > 2)
    assert [(r.columns, [o.columns for o in r.alternatives]) for r in rules] == [
        (("x0",), [("x1",)])
    ]
    assert rules.predict({"x0": [0.0]}).tolist() == [False]


def test_a_search_on_a_sample_still_counts_every_row():
    rows = numbers(rows=400_000, columns=3)
    labels = (rows[:, 0] > 2.3) & (rows[:, 1] > 1.5)
    (rule,) = sapwood.summarize(rows, labels)
    assert rule.stats.matched == rule.matches(rows).sum()
    assert f1(labels, rule.matches(rows)) > 0.99


def test_threads_change_nothing(flows):
    one, two = (sapwood.explain(flows, ignore="kind", n_jobs=n).to_dict() for n in (1, 2))
    assert one == two


def test_gaps_hours_and_weekdays():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "seen": random.integers(17 * 10**11, 18 * 10**11, 4000).astype("M8[ms]"),
            "fee": np.where(random.random(4000) < 0.02, np.nan, random.random(4000)),
        }
    )
    seen = frame["seen"].dt
    labels = frame["fee"].is_nan() | ((seen.hour() <= 3) & (seen.weekday() >= 6))
    assert sorted(texts(sapwood.summarize(frame, labels))) == [
        "fee is missing",
        "hour(seen) <= 3 and weekday(seen) in {Sat, Sun}",
    ]


@pytest.mark.parametrize("beta", [1e-9, 1e9])
def test_an_extreme_beta(beta):
    rows = numbers(rows=600)
    assert sapwood.summarize(rows, rows[:, 0] > 1.5, beta=beta)[0].columns == ("x0",)


def test_the_order_of_independent_rows_changes_nothing():
    for count in (3000, 150_000):
        rows = numbers(rows=count, columns=4)
        labels = rows[:, 0] + rows[:, 3] > 3
        order = np.random.default_rng(0).permutation(count)
        one, other = (sapwood.summarize(rows[at, :3], labels[at]) for at in (order, np.sort(order)))
        assert one
        assert (one, one.held_out) == (other, other.held_out)


def test_one_value_is_an_equality_and_a_range_one_phrase():
    random = np.random.default_rng(0)
    frame = {"a": random.integers(60, size=4000), "b": random.random(4000)}
    labels = (frame["a"] == 37) | (np.abs(frame["b"] - 0.45) < 0.05)
    assert texts(sapwood.summarize(frame, labels, numeric="a")) == ["0.4 < b < 0.5", "a = 37"]


def test_a_threshold_leaves_room_on_both_sides():
    values = np.r_[np.linspace(0, 99, 1000), np.linspace(900, 990, 30)]
    ((bound,),) = (rule.conditions for rule in sapwood.summarize({"a": values}, values > 100))
    assert 300 <= bound.value <= 700
