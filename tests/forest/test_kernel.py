import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import SEEDS

from sapwood.forest.kernel import ABOVE, NO_ITEM, WAYS, GrowSettings, Saplings, grow
from sapwood.kernels.jit import random_states


def saplings(anomaly, normal, *, size=None, count=1, reach=0.5, widest_tie=False):
    """Each as a list of (feature, keeps the rows above, threshold)."""
    features, normal = len(anomaly), np.array(normal, dtype=float)
    no_categories, spread = np.zeros(features, bool), np.ones(features)
    settings = GrowSettings(normal, no_categories, spread, size or len(normal), reach, widest_tie)
    out = Saplings(np.full((1, count, features), NO_ITEM, np.int32), np.zeros((1, count, features)))
    states = random_states(np.random.default_rng(0), 1)
    grow(settings, np.array([anomaly], dtype=float), np.empty((1, 0), np.int64), states, out)
    return [
        [(i // WAYS, i % WAYS == ABOVE, t) for i, t in zip(*path, strict=True) if i != NO_ITEM]
        for path in zip(out.items[0].tolist(), out.thresholds[0].tolist(), strict=True)
    ]


@pytest.mark.parametrize("impurity", [naive.entropy, naive.gini])
@given(SEEDS, st.integers(1, 40), st.booleans())
def test_every_split_is_one_that_the_formula_picks(impurity, seed, rows, widest_tie):
    anomaly, *normal = np.random.default_rng(seed).integers(6, size=(rows + 1, 4)).astype(float)
    (path,) = saplings(anomaly, normal, widest_tie=widest_tie)
    left, unused = np.array(normal), {0, 1, 2, 3}
    for feature, above, threshold in path:
        best = naive.best_splits(anomaly, left, impurity, unused)
        assert (feature, above) in best
        cut_off = left[(left[:, feature] > threshold) != above, feature]
        assert threshold == (anomaly[feature] + (cut_off.max() if above else cut_off.min())) / 2
        left, unused = best[feature, above], unused - {feature}
    assert not naive.best_splits(anomaly, left, impurity, unused)


def test_a_tight_threshold_is_a_twentieth_of_the_way():
    assert saplings([30], [[0], [10]], reach=0.05) == [[(0, True, 29)]]


def test_ties_go_to_the_widest_margin_or_fall_evenly():
    def first_features(**how):
        return [path[0][0] for path in saplings([1, 9], [[0, 0]], count=400, **how)]

    assert set(first_features(widest_tie=True)) == {1}
    assert 160 < sum(first_features()) < 240


def test_a_column_is_cut_once():
    assert saplings([5], [[1], [2], [9]]) == [[(0, True, 3.5)]]


def test_grow_sets_are_drawn_evenly_without_replacement():
    grown = saplings([10], [[0], [1], [2], [3]], size=2, count=1200)
    greatest = np.bincount([int(2 * path[0][2] - 10) for path in grown])
    assert greatest == pytest.approx([0, 200, 400, 600], abs=50)
    assert greatest[0] == 0
