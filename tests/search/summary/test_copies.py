import numpy as np
import pytest
from hypothesis import given, settings
from tables import SEEDS, mixed, numbers

import sapwood
from sapwood.base.options import resolve
from sapwood.search.summary.copies import with_copies
from sapwood.search.summary.grid import Binned
from sapwood.tasks.request import Request
from sapwood.tasks.study import prepare


@settings(max_examples=25)
@given(SEEDS)
def test_copies_keep_the_weight_and_stay_like_the_rows(seed):
    frame, labels = mixed(seed, 300)
    study = prepare(frame, Request(resolve({}, labels)))
    sample = study.population.sample()
    features = [Binned.of(feature, sample) for feature in study.features]
    taught = with_copies(sample, features, np.random.default_rng(seed))
    assert taught.table.height > sample.table.height
    # Copies that cross the boundary share only what the anomalies gave away, so weight can go.
    assert 300 - labels.sum() < taught.weights.sum() <= 300 + 1e-6
    assert 0.5 * labels.sum() < taught.anomalies <= labels.sum() + 1e-6
    for name, own in sample.table.cells.items():
        cells = taught.table.cells[name]
        assert cells[:300].equals(own)
        assert (cells.dtype, cells.min(), cells.max()) == (own.dtype, own.min(), own.max())
        assert cells.has_nulls() == own.has_nulls()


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
def test_copies_do_not_loosen_several_bounds_of_an_exact_cause(seed):
    rows = numbers(seed, 4000, 10)
    labels = (rows[:, :3] > 0.5).all(axis=1)
    rules = sapwood.summarize(rows, labels)
    assert [len(rule.conditions) for rule in rules] == [3]
    assert np.array_equal(rules.predict(rows), labels)
