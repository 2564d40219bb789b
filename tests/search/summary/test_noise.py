import numpy as np
import pytest
from tables import numbers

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
