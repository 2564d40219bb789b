import numpy as np
import polars as pl
import pytest
from tables import noted, texts

import sapwood

RANDOM = np.random.default_rng(0)
TERMINALS = RANDOM.integers(2000, size=30_000)
COMPROMISED = tuple(sorted(RANDOM.choice(2000, 25, replace=False).tolist()))
LABELS = np.isin(TERMINALS, COMPROMISED)
NOISE = RANDOM.random(30_000)


def test_whole_numbers_are_found_to_be_codes_from_the_data_alone():
    rules = sapwood.summarize({"a": TERMINALS, "b": NOISE}, LABELS)
    assert [c.value for rule in rules for c in rule.conditions] == [COMPROMISED]
    assert noted(rules, "Read as codes")
    assert str(COMPROMISED) in rules.to_sql("duckdb")


def test_numeric_overrules_the_guess():
    rules = sapwood.summarize({"a": TERMINALS, "b": NOISE}, LABELS, numeric="a")
    assert not any(c.op == "in" and len(c.value) > 1 for rule in rules for c in rule.conditions)


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_admit_no_value(seed):
    shuffled = np.random.default_rng(seed).permutation(LABELS)
    assert not sapwood.summarize({"a": TERMINALS * 5 + seed % 5}, shuffled, categorical="a")


def test_a_short_list_of_usual_values_becomes_not_in():
    country = np.where(NOISE < 0.03, TERMINALS.astype(str), np.where(NOISE < 0.5, "US", "DE"))
    assert texts(sapwood.summarize({"c": country}, NOISE < 0.03)) == ["c not in {DE, US}"]


def test_values_that_each_come_once_are_not_listed_where_many_do():
    port = np.where(NOISE < 0.001, 1024 + np.arange(len(NOISE)), np.where(NOISE < 0.5, 443, 80))
    labels = NOISE < 0.001
    rules = sapwood.summarize({"tool": [f"t{number}" for number in port]}, labels)
    assert texts(rules) == ["tool not in {t443, t80}"]


def test_whole_numbers_named_as_a_type_are_listed_and_not_bounded():
    kinds = np.array([2, 3, 10])[TERMINALS % 3]
    rules = sapwood.summarize({"LogonType": kinds, "b": NOISE}, (kinds == 3) & (NOISE > 0.9))
    assert "LogonType = 3" in str(rules[0])


def test_a_card_number_is_no_amount():
    rows = {"cc_num": 4 * 10**15 + 7_919 * (TERMINALS % 500), "b": NOISE}
    result = sapwood.explain(rows, NOISE > 0.99)
    assert result.kinds["cc_num"] == "category"


def test_words_are_adjusted_to_false_alarms_that_the_sample_missed():
    rows = np.arange(400_000)
    # Four normal rows have the anomalies' word, but none of them in the same zone.
    is_odd, is_harmless = rows < 300, rows % 100_000 == 99_999
    verbs = np.where(is_odd | is_harmless, "dropped", np.where(rows % 2, "read", "wrote"))
    frame = pl.DataFrame({"verb": verbs, "row": rows}).select(
        text=pl.format("it {} table number{}", "verb", "row"),
        zone=pl.Series(np.where(rows % 2 & ~is_odd, "lab", "live")),
    )
    (rule,) = sapwood.summarize(frame, is_odd, text="text")
    assert set(rule.columns) == {"text", "zone"}
    assert (rule.stats.matched, rule.stats.anomalies) == (300, 300)
