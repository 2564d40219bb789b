import math

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import sapwood
from sapwood.features.thresholds import roundest_whole, shortest_between

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@given(FLOATS, FLOATS)
def test_a_threshold_lies_strictly_between(one, other):
    low, high = sorted((one, other))
    assume(math.nextafter(low, math.inf) < high)
    assert low < shortest_between(low, high, low) < high


@given(st.integers(-5000, 5000), st.integers(2, 3000))
def test_no_shorter_decimal_lies_between(start, width):
    found = round(1000 * shortest_between(start / 1000, (start + width) / 1000, start / 1000))
    inside = range(start + 1, start + width)
    for step in (10, 100, 1000):
        assert found % step == 0 or all(value % step for value in inside)


@given(st.integers(-3000, 3000), st.integers(0, 500))
def test_no_rounder_whole_number_lies_between(first, width):
    found = roundest_whole(first, first + width, first)
    assert first <= found <= first + width
    for step in (10, 100, 1000):
        assert found % step == 0 or all(n % step for n in range(first, first + width + 1))


@pytest.mark.parametrize(
    ("normal", "odd", "text"),
    [
        ([3, 7], [8, 9], "a >= 8"),
        ([0.1, 0.2], [0.4, 0.5], "a > 0.3"),
        (np.float32([0.05, 0.1]), np.float32([0.2, 0.3]), "a > 0.15"),
        ([1e-9, 2e-9], [4e-9, 5e-9], "a > 3e-09"),
        ([2**60 - 9, 2**60], [2**60 + 1, 2**60 + 9], f"a >= {2**60 + 1}"),
        ([0.5, 1.0], [math.nextafter(1, 2), 2.5], "a > 1"),
        ([0.5, 1.5], [math.inf, math.inf], "a > 2"),
    ],
)
def test_the_printed_rule_separates_the_rows(normal, odd, text):
    frame = pl.DataFrame({"a": np.r_[np.tile(normal, 100), np.tile(odd, 10)]})
    labels = np.arange(220) >= 200
    rules = sapwood.summarize(frame, labels)
    assert list(map(str, rules)) == [text]
    assert np.array_equal(rules.predict(frame), labels)
