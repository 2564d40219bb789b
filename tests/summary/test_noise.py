import numpy as np
import pytest
from tables import noted, numbers, texts

import sapwood
from benchmarks.common import f1


def columns_named(rules):
    return sorted([c.columns[0] for c in rule.conditions] for rule in rules)


def chances(seed, rows):
    return np.random.default_rng([seed, 1]).random(rows)


@pytest.mark.parametrize("seed", range(3))
def test_a_cause_that_strikes_half_the_time_gets_one_condition(seed):
    rows = numbers(seed, 5000, 8)
    rules = sapwood.summarize(rows, (rows[:, 0] > 1.5) & (chances(seed, 5000) < 0.5))
    assert columns_named(rules) == [["x0"]]
    assert f1(rows[:, 0] > 1.5, rules.predict(rows)) > 0.9


def test_a_small_sure_kind_keeps_its_rule_beside_a_noisy_one():
    rows = numbers(0, 5000, 8)
    labels = ((rows[:, 0] > 1.5) & (chances(0, 5000) < 0.4)) | (rows[:, 1] > 2.7)
    assert columns_named(sapwood.summarize(rows, labels)) == [["x0"], ["x1"]]


def rare_cause(seed, risk):
    random = np.random.default_rng(seed)
    rows = random.random((60_000, 5))
    return rows, random.random(60_000) < np.where(rows[:, 2] > 0.9, risk, 0.01)


@pytest.mark.parametrize("risk", [0.04, 0.08])
def test_a_rare_cause_is_one_condition_and_is_told_by_its_lift(risk):
    result = sapwood.explain(*rare_cause(300, risk))
    assert texts(result.rules) == ["x2 > 0.9"]
    assert f"{result.rules[0].stats.lift:.1f} times the usual rate" in repr(result)


def test_no_cause_gives_no_rule():
    assert not sapwood.summarize(*rare_cause(300, 0.01))


def graded(seed, count):
    random = np.random.default_rng(seed)
    rows = random.random((count, 4))
    return rows, random.random(count) < 0.7 * rows[:, 0] ** 6


@pytest.mark.parametrize("wanted", [0.3, 0.5])
def test_min_precision_comes_true_on_new_rows(wanted):
    rules, (rows, labels) = (
        sapwood.summarize(*graded(0, 8000), min_precision=wanted),
        graded(1, 50_000),
    )
    assert labels[rules.predict(rows)].mean() == pytest.approx(wanted + 0.02, abs=0.05)


def test_boxes_that_only_fit_a_smooth_boundary_by_luck_do_not_count_as_precise():
    rows = np.random.default_rng(0).normal(size=(3000, 8))
    rules = sapwood.summarize(rows, rows.sum(axis=1) > 3.7, min_precision=0.9, pairs=False)
    assert not rules  # ten exact boxes can be found, which are 60% precise on new rows
    assert noted(rules, "The best on offer")


def test_exact_causes_reach_a_precision_of_one():
    rows = np.random.default_rng(0).integers(100, size=(4000, 3))
    labels = (rows[:, 0] > 96) | (rows[:, 1] < 3)
    assert np.array_equal(sapwood.summarize(rows, labels, min_precision=1).predict(rows), labels)


def test_a_precision_out_of_reach_names_the_best_on_offer():
    rules = sapwood.summarize(*graded(0, 8000), min_precision=0.95)
    assert not rules
    assert noted(rules, "The best on offer")
    assert noted(rules, "x0 >")


def test_a_low_beta_still_finds_the_most_precise_rule():
    assert sapwood.summarize(*rare_cause(300, 0.08), beta=0.25)[0].columns == ("x2",)


@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_handful_of_random_rows_is_seldom_given_a_rule(count):
    tables = np.random.default_rng(count).normal(size=(20, 1200, 6))
    assert sum(bool(sapwood.summarize(rows, np.arange(1200) < count)) for rows in tables) <= 3


@pytest.mark.parametrize("rows", [12, 30, 2000])
def test_one_glaring_outlier_is_given_a_rule(rows):
    values = np.random.default_rng(0).normal(size=(rows, 3))
    values[5, 1] = 9
    assert columns_named(sapwood.summarize(values, np.arange(rows) == 5)) == [["x1"]]


@pytest.mark.parametrize("beta", [1e-9, 0.1, 10, 1e9])
def test_exact_causes_are_found_at_any_beta(beta):
    rows = np.random.default_rng(0).normal(size=(1200, 4))
    rules = sapwood.summarize(rows, (rows[:, 0] > 1.6) | (rows[:, 1] < -2), beta=beta)
    assert texts(rules) == ["x0 > 1.6", "x1 < -2"]
