import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from tables import numbers

import sapwood
from sapwood.detect.noise import Noise

SHAPE = (5, 3000)
NOISES = {
    "normal": lambda random: random.normal(size=SHAPE),
    "uniform": lambda random: random.random(SHAPE),
    "exponential": lambda random: random.exponential(size=SHAPE),
    "lognormal": lambda random: random.lognormal(size=SHAPE),
    "counts": lambda random: random.poisson(3, SHAPE).astype(float),
    "yes or no": lambda random: (random.random(SHAPE) < 0.1).astype(float),
    "correlated": lambda random: random.normal(size=SHAPE) + random.normal(size=SHAPE[1]),
}


def is_noise(values):
    return Noise(values).accounts_for(values, values.shape[1])


@pytest.mark.parametrize("kind", NOISES)
def test_noise_of_several_shapes_is_noise(kind):
    assert all(is_noise(NOISES[kind](np.random.default_rng(seed))) for seed in range(5))


@pytest.mark.parametrize(
    ("rows", "columns", "shift"), [(1, 1, 9), (30, 1, 5), (150, 1, 8), (600, 1, 8), (150, 5, 3)]
)
def test_a_spike_or_a_clump_is_not(rows, columns, shift):
    values = numbers(0, *SHAPE)
    values[:columns, :rows] += shift
    assert not is_noise(values)


def test_dependence_that_is_no_correlation_of_normal_numbers_is_not():
    values = np.random.default_rng(0).random(SHAPE)
    values[1] = values[0] ** 2
    assert not is_noise(values)


def test_the_extremes_of_noise_are_weak_and_get_no_rules():
    result = sapwood.explain(numbers(rows=3000))
    verdicts = [reason.verdict for reason in result.reasons.values()]
    assert verdicts.count("looks ordinary") >= 0.7 * 30
    assert (len(result.rules), "Nothing stands apart" in repr(result)) == (0, True)


def test_a_callers_forest_picks_extremes_too():
    forest = IsolationForest(n_estimators=30)
    reasons = sapwood.explain(numbers(rows=3000), detector=forest, top=30).reasons
    assert sum(reason.strong for reason in reasons.values()) <= 9


def test_spikes_stay_strong_among_the_extremes_of_noise():
    rows = numbers(rows=3000)
    rows[:10, 2] = np.linspace(6, 8, 10)
    result = sapwood.explain(rows)
    strong = [row for row, reason in result.reasons.items() if reason.strong]
    assert strong[:10] == list(range(10))
    assert len(strong) <= 16
    assert "x2" in result.rules[0].columns
