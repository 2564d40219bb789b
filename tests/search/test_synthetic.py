import numpy as np
import pytest
from hypothesis import given, settings
from tables import SEEDS, mixed, numbers, searched

import sapwood
from sapwood.search.synthetic import with_synthetic_rows


@settings(max_examples=25)
@given(SEEDS)
def test_synthetic_rows_keep_the_weight_and_stay_like_the_rows(seed):
    frame, labels = mixed(seed, 300)
    grid = searched(frame, labels).grid
    taught = with_synthetic_rows(grid, np.random.default_rng(seed))
    assert taught.real.sum() == 300 < len(taught.real)
    assert np.array_equal(taught.values[:, :300], grid.values, equal_nan=True)
    evidence = ["anomalies", "units", "normal", "sampled_normal"]
    for field in evidence:
        assert taught.counts[field].sum() == pytest.approx(grid.counts[field].sum())
    # Those that cross the boundary share only what the anomalies gave away, so weight can go.
    assert 300 - labels.sum() < taught.weights.sum() <= 300 + 1e-6
    assert 0.5 * labels.sum() < taught.total().hits <= labels.sum() + 1e-6
    for end in (np.nanmin, np.nanmax):
        assert np.array_equal(end(taught.values, axis=1), end(grid.values, axis=1))


def test_a_far_tail_of_a_big_table_gets_its_one_exact_rule():
    rows = numbers(0, 500_000, 8)
    labels = rows[:, 0] > 4
    (rule,) = sapwood.summarize(rows, labels)
    assert len(rule.conditions) == 1
    assert np.array_equal(rule.matches(rows), labels)


def test_eight_spikes_in_eight_columns_each_get_a_rule():
    rows = numbers(0, 2000, 8)
    rows[range(8), range(8)] = 20
    assert np.flatnonzero(sapwood.summarize(rows, np.arange(2000) < 8).predict(rows)).tolist() == [
        *range(8)
    ]


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_synthetic_rows_do_not_loosen_several_bounds_of_an_exact_cause(seed):
    rows = numbers(seed, 4000, 10)
    labels = (rows[:, :3] > 0.5).all(axis=1)
    rules = sapwood.summarize(rows, labels)
    assert [len(rule.conditions) for rule in rules] == [3]
    assert np.array_equal(rules.predict(rows), labels)
