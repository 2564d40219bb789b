"""The gauges, held to slow and obvious twins."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from sapwood.base.table import Column
from sapwood.features.feature import Feature
from sapwood.incidents.departures import Found, Level, Shares
from sapwood.incidents.ordered import Stretches

ROWS = 200


def some_stretches(random):
    during, baseline = (
        [random.choice(ROWS, random.integers(1, 30), replace=False) for _ in range(40)]
        for _ in range(2)
    )
    return during, baseline, Stretches.of(during, baseline)


@pytest.mark.parametrize("heaviest", [1, 3])
def test_levels_are_those_of_the_rows_written_out(heaviest):
    random = np.random.default_rng(0)
    numbers, weights = random.normal(size=ROWS), random.integers(1, heaviest + 1, ROWS)
    during, baseline, stretches = some_stretches(random)
    gauge = Level("x", numbers, np.zeros(ROWS), weights.astype(float), np.zeros(ROWS, bool))
    found = gauge.departures(stretches)

    def median(rows):
        return np.quantile(numbers[rows].repeat(weights[rows]), 0.5, method="inverted_cdf")

    for at, (rows, earlier) in enumerate(zip(during, baseline, strict=True)):
        usual = median(earlier)
        distances = [abs(median(rows) - usual), np.abs(numbers[rows] - usual).max()]
        assert list(found.distances[:, at]) == pytest.approx(distances)
        change = gauge.change(rows, earlier, Found(1, 0, None))
        assert (change.usual, change.during) == pytest.approx((usual, median(rows)))


def test_shares_are_those_of_the_word_that_moved_most():
    random = np.random.default_rng(0)
    words = [list(random.choice(list("abcdefg"), random.integers(4), False)) for _ in range(ROWS)]
    weights = random.integers(1, 4, ROWS)
    during, baseline, stretches = some_stretches(random)
    lists = pl.Series([list(map(str, some)) for some in words], dtype=pl.List(pl.String))
    items = Feature("column", ("x",), (Column("list"),), op="contains")
    gauge = Shares.of(items, lists, weights.astype(float), is_sparse=False)
    found = gauge.departures(stretches)

    def shares(rows):
        counts = Counter(word for row in rows.repeat(weights[rows]) for word in words[row])
        return {word: counts[word] / weights[rows].sum() for word in "abcdefg"}

    for at, (now, usual) in enumerate(zip(map(shares, during), map(shares, baseline), strict=True)):
        rises = [np.arcsin(now[word] ** 0.5) - np.arcsin(usual[word] ** 0.5) for word in now]
        assert found.distances[0, at] == pytest.approx(max(*rises, -min(rises) / 2))
        word = found.values[at]
        change = gauge.change(during[at], baseline[at], Found(1, 0, word))
        assert (change.usual, change.during) == pytest.approx((usual[word], now[word]))
