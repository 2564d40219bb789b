import math

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import SEEDS, mixed, noted, numbers, texts

import sapwood
from sapwood import InputError


@settings(max_examples=25)
@given(SEEDS, st.sampled_from(["uniform", "nearest"]), st.sampled_from(["tight", "midpoint"]))
def test_measures_equal_a_recount_of_the_printed_rules(seed, sampling, placement):
    frame, labels = mixed(seed)
    forest = sapwood.grow_forest(frame, labels, size=20, sampling=sampling, placement=placement)
    assert len(forest) == 10 * labels.sum()
    for rule in forest.aggregate(tau=1)[:25]:
        expected = naive.measures(naive.matches(rule, frame), labels)
        assert {name: getattr(rule.stats, name) for name in expected} == pytest.approx(expected)


def test_aggregation_keeps_the_largest_groups_and_averages_their_thresholds():
    rows = [[0.0, 0.0]] * 5 + [[-0.5, -0.5]] + [[4.0, 0], [8.0, 0], [12.0, 0]] + [[0, 6.5]]
    forest = sapwood.grow_forest(np.array(rows), np.arange(10) > 5, placement="midpoint")
    assert texts(forest.aggregate(tau=0.7)) == ["x0 > 2"]
    assert texts(forest.aggregate(tau=0.75)) == ["x0 > 2", "x1 > 3"]
    assert texts(forest.why(9)) == ["x1 > 3"]
    with pytest.raises(InputError, match="not an anomaly"):
        forest.why(0)


def test_boost_is_confidence_over_that_of_the_best_simpler_sapling():
    rows = np.array([[0, 0]] * 6 + [[9, 0]] * 3 + [[0, 9]] * 4 + [[9, 9]])
    forest = sapwood.grow_forest(rows, np.arange(14) == 13, saplings=300, size=3)
    boosts = {str(rule): rule.stats.confidence_boost for rule in forest.aggregate(tau=1)}
    assert boosts == {"x0 >= 9": math.inf, "x1 >= 9": math.inf, "x0 >= 9 and x1 >= 9": 4}
    only_the_commoner_rival = forest.aggregate(tau=1, rival_support=0.3).rank("boost")
    assert only_the_commoner_rival[-1].stats.confidence_boost == 5


@pytest.mark.parametrize("sampling", ["uniform", "nearest"])
def test_the_seed_decides_and_threads_do_not(sampling):
    rows = numbers(columns=40).round(1)

    def rules(**run):
        options = {"saplings": 20, "size": 300, "sampling": sampling}
        return sapwood.grow_forest(rows, rows[:, 0] > 1.5, **options, **run).aggregate()

    assert rules(n_jobs=1) == rules(n_jobs=2) != rules(seed=1)


def test_an_anomaly_equal_to_every_normal_row_gives_no_rule():
    rows = np.array([[1, 1], [1, 1], [1, 1], [1, 1], [2, 2]])
    forest = sapwood.grow_forest(rows, [0, 0, 0, 1, 1])
    assert not forest.why(3)
    assert noted(forest.aggregate(), "10 saplings gave no rule")


def test_a_forest_never_guesses_codes():
    frame = {"terminal_id": np.arange(200) % 20}
    (rule,) = sapwood.grow_forest(frame, frame["terminal_id"] == 19).aggregate()
    assert str(rule) == "terminal_id >= 19"


@pytest.mark.parametrize("bad", [{"size": 0}, {"saplings": 1.5}, {"ties": "first"}])
def test_bad_options_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        sapwood.grow_forest(numbers(), **bad)
