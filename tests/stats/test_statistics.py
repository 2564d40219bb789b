import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sapwood.stats.evidence import Share, chance_of_gap, log_likelihood_ratio


@given(st.integers(0, 50), st.integers(1, 50), st.floats(0.01, 0.99))
def test_the_ratio_is_that_of_two_binomials_and_has_the_sign_of_the_gap(part, rest, rate):
    whole = part + rest
    best, given_rate = (stats.binom.logpmf(part, whole, share) for share in (part / whole, rate))
    expected = math.copysign(best - given_rate, part / whole - rate)
    assert log_likelihood_ratio(part, whole, rate) == pytest.approx(expected, abs=1e-9)


def test_the_chance_of_a_gap_is_that_of_a_g_test():
    expected = stats.chi2_contingency([[10, 90], [25, 75]], lambda_="log-likelihood").pvalue
    assert chance_of_gap(Share(10, 100), Share(25, 100)) == pytest.approx(expected)
