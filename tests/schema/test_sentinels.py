import numpy as np
import polars as pl
import pytest
from tables import noted, texts

import sapwood
from sapwood.schema.sentinels import find_sentinels, new_sentinel_notes

RANDOM = np.random.default_rng(0)
TEMPERATURES = RANDOM.normal(20, 3, 600).round(1)
SIZES = (1 / RANDOM.random(600) ** 1.5).round()
SPIKED = np.r_[TEMPERATURES, RANDOM.uniform(40, 200, 20)]


def found(values, *codes, times=5):
    return find_sentinels(pl.Series(np.r_[values, np.repeat(codes, times)]))


@pytest.mark.parametrize("values", [TEMPERATURES, TEMPERATURES - 20, SPIKED])
@pytest.mark.parametrize("codes", [(-999,), (65535,), (9.97e36,), (-999, -888), (-999, 9999)])
def test_a_code_is_known_by_its_shape(values, codes):
    assert found(values, *codes) == codes


def test_a_lone_negative_and_a_code_among_few_values_or_in_most_rows():
    assert found(SIZES, -1) == (-1,)
    assert found([1, 2, 3, 4, 5] * 9, 99) == (99,)
    assert found(TEMPERATURES, 999, times=9000) == (999,)


@pytest.mark.parametrize(
    ("values", "added", "times"),
    [
        (TEMPERATURES, [-999], 2),
        (TEMPERATURES, [35], 20),  # a sensor at the end of its scale
        (TEMPERATURES + 1000, [0], 50),
        (TEMPERATURES, [100], 5),  # a share at its full scale
        (TEMPERATURES / 100, [1], 5),
        (TEMPERATURES, [100], 9000),  # the usual value, with rare dips
        (TEMPERATURES.round(), [97, 98, 99], 5),
        (SIZES, [3 * SIZES.max()], 5),
        (TEMPERATURES, [12_345], 5),
        (TEMPERATURES, [30_000], 50),  # a timeout
        (TEMPERATURES - 20, [-5_000], 5),  # a refund
        ([64, 70] * 9, [1500], 5),
        (TEMPERATURES, [np.inf, np.nextafter(1000, 1001)], 5),
    ],
)
def test_values_that_are_amounts(values, added, times):
    assert found(values, *added, times=times) == ()


def test_no_bound_spans_a_code():
    temp = np.r_[TEMPERATURES, [-999] * 30]
    result = sapwood.explain({"temp": temp}, (temp < 16) & (temp > 0))
    ((bound,),) = (rule.conditions for rule in result.rules)
    assert (bound.op, noted(result, "-999 is read as a code")) == ("<", True)
    assert result.rules.predict({"temp": [-999, -50]}).tolist() == [False, True]
    (plain,) = sapwood.summarize({"temp": temp}, temp < 16, numeric="temp")
    assert plain.matches({"temp": [-999]}).tolist() == [True]


@pytest.mark.parametrize("others", [[], [np.nan] * 40, [-999] * 40])
def test_a_code_can_be_the_cause(others):
    gain = np.r_[TEMPERATURES, others, [99999] * 30]
    assert texts(sapwood.summarize({"gain": gain}, gain == 99999)) == ["gain = 99999"]


def test_only_a_code_that_the_rules_do_not_know_draws_a_warning():
    def warned(values, known=(), span=(10, 30)):
        return [dict(n.facts)["codes"] for n in new_sentinel_notes("t", values, known, span)]

    coded = pl.Series(np.r_[TEMPERATURES, [9999] * 5, [-999] * 5])
    assert warned(coded) == ["-999 or 9999"]
    assert warned(coded, known=[-999]) == warned(coded, span=(-1000, 30)) == ["9999"]
    assert (warned(pl.Series([9999])), warned(pl.Series([123]))) == (["9999"], [])
