import numpy as np
import polars as pl
import pytest
from tables import noted, numbers, texts

import sapwood
from benchmarks.holdout import (
    categories,
    claimed_f1,
    hosts,
    jittered,
    random_walks,
    repeated,
    replayed,
    resent,
)
from sapwood import InputError, SaplingRuleClassifier


@pytest.mark.parametrize(
    ("case", "by"),
    [
        *((case, "duplicates") for case in (repeated, jittered, resent, categories, replayed)),
        (random_walks, "time"),
        (hosts, "group"),
    ],
)
def test_dependent_rows_with_no_cause_claim_nothing(case, by):
    frame, labels, options = case(0)
    rules = sapwood.summarize(frame, labels, **options)
    assert (rules.held_out.by, len(rules)) == (by, 0)
    assert claimed_f1(rules) <= 0.3


def test_plainly_ordered_rows_are_held_out_in_order_and_sorted_ones_are_not():
    frame, labels, _ = random_walks(0)
    assert sapwood.summarize(frame.drop("time"), labels).held_out.by == "order"
    rows = numbers()
    rows = rows[np.argsort(rows[:, 0])]
    assert sapwood.summarize(rows, rows[:, 0] > 1.5).held_out.by == "rows"


def test_a_real_cause_in_repeated_rows_is_found():
    frame, *_ = repeated(0)
    rules = sapwood.summarize(frame, frame["a"] > 1.6)
    assert (texts(rules), rules.held_out.by) == (["a > 1.6"], "duplicates")
    assert claimed_f1(rules) > 0.9


def test_rows_that_are_equal_by_chance_are_independent():
    codes = np.random.default_rng(0).integers(6, size=(3, 5000))
    frame = {name: values.astype(str) for name, values in zip("abc", codes, strict=True)}
    rules = sapwood.summarize(frame, codes[0] == 1, categorical=list("abc"))
    assert (rules.held_out.by, rules.held_out.recall) == ("rows", 1)


@pytest.mark.parametrize(("levels", "columns"), [(3, 4), (2, 8), (12, 3), (40, 2)])
def test_small_whole_numbers_with_noisy_labels_are_independent(levels, columns):
    random = np.random.default_rng(0)
    rows = random.integers(levels, size=(5000, columns))
    cause = (rows[:, 0] >= 2 * levels // 3) & (rows[:, 1] < levels / 3)
    rules = sapwood.summarize(rows, random.random(5000) < np.where(cause, 0.7, 0.01))
    assert (rules.held_out.by, [rule.columns for rule in rules]) == ("rows", [("x0", "x1")])


def test_the_headline_names_the_group_and_the_estimator_takes_groups():
    frame, *_ = hosts(0)
    labels = (frame["a"] > 1).to_numpy()
    result = sapwood.explain(frame, labels, group="host")
    assert "On other values of host" in repr(result)
    model = SaplingRuleClassifier().fit(frame.drop("host"), labels, groups=frame["host"])
    assert (model.rules_, model.rules_.held_out) == (result.rules, result.rules.held_out)


def test_a_list_of_the_entities_held_out_says_so_and_how_to_overrule_that():
    frame, labels, _ = hosts(0)
    rules = sapwood.summarize(frame, labels)
    assert noted(rules, "name it in keep='host'")
    assert sapwood.summarize(frame, labels, keep="host").held_out.recall == 1
    assert "these values of host may not come again" in rules[-1].cautions


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        (["a"] * 2000, "in one value of 'g'"),
        (["a", "b"] * 1000, "Only 2 values of 'g'"),
        ([*"abcdefg", None] * 250, "'g' is missing count as one group"),
    ],
)
def test_what_few_groups_cannot_show_is_said(groups, words):
    values = numbers()[:, 0]
    rules = sapwood.summarize(pl.DataFrame({"x": values, "g": groups}), values > 1.5, group="g")
    assert [rule.columns for rule in rules] == [("x",)]
    assert noted(rules, words)


def test_the_label_cannot_be_the_group():
    values = numbers()[:, 0]
    with pytest.raises(InputError, match="'y' is the label"):
        sapwood.summarize({"x": values, "y": values > 1.5}, "y", group="y")


def test_a_setting_of_one_group_is_no_rule():
    random = np.random.default_rng(0)
    host, load = random.integers(30, size=6000), random.random(6000)
    frame = {"g": host.astype(str), "load": load, "firmware": random.random(30)[host]}
    labels = (load > 0.95) | (host == 3)
    assert [rule.columns for rule in sapwood.summarize(frame, labels, group="g")] == [("load",)]


def test_one_burst_keeps_its_rule_and_says_so():
    random = np.random.default_rng(0)
    times = np.datetime64("2025-03-01") + np.arange(5000) * np.timedelta64(60, "s")
    labels = (np.arange(5000) >= 3000) & (np.arange(5000) <= 3040)
    frame = {"time": times.astype("M8[ms]"), "tries": random.integers(5, size=5000) + 50 * labels}
    rules = sapwood.summarize(frame, labels)
    assert [rule.columns for rule in rules] == [("tries",)]
    assert rules[0].cautions == ("seen in only one 40-minute burst",)
    assert rules.held_out is None
    assert noted(rules, "in one burst")
