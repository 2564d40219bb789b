import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import noted, numbers, texts

import sapwood
from benchmarks.holdout import f1_range, untold_hosts
from sapwood.report.words.held_out import held_out_sentence


def minutes(count):
    return np.datetime64("2025-01-01", "ms") + np.arange(count) * np.timedelta64(1, "m")


def graded(seed, count):
    rows = np.random.default_rng(seed).random((count, 3))
    return rows[:, :2], rows[:, 2] < np.where(rows[:, 0] > 0.9, 0.7, 0.01)


def test_many_independent_rows_give_a_narrow_range_that_comes_true():
    rules, (rows, labels) = sapwood.summarize(*graded(0, 20_000)), graded(1, 100_000)
    matched, held = rules.predict(rows), rules.held_out
    for true, (low, high) in (
        (labels[matched].mean(), held.precision_range),
        (matched[labels].mean(), held.recall_range),
    ):
        assert low <= true <= high <= low + 0.1
    assert "On more rows like these" in held_out_sentence(held)


def incidents(kinds):
    """Each incident lifts the column of its kind for 20 rows."""
    values, labels = numbers(0, 400 * len(kinds), 6), np.zeros(400 * len(kinds), dtype=bool)
    for at, kind in enumerate(kinds):
        rows = slice(400 * at + 200, 400 * at + 220)
        values[rows, kind] += 10
        labels[rows] = True
    return pl.DataFrame(values, schema=list("abcdef")).with_columns(
        time=minutes(len(labels))
    ), labels


def test_fewer_episodes_give_a_wider_range():
    few, many = (sapwood.summarize(*incidents([0] * count)).held_out for count in (5, 30))
    assert few.recall == many.recall == few.recall_range[1] == 1
    assert few.recall_range[0] < 0.6 < 0.8 < many.recall_range[0]


def test_the_future_does_not_teach_the_past():
    # Each kind comes twice, but only the last incident follows another of its kind.
    held = sapwood.summarize(*incidents([0, 1, 2, 3, 2])).held_out
    assert (held.by, held.by_episode.episodes, held.by_episode.caught) == ("time", 3, 1)
    assert held.recall == pytest.approx(1 / 3)
    assert held.recall_range[1] == 1


def test_incidents_that_only_differ_are_said_to():
    rules = sapwood.summarize(*incidents(range(6)))
    assert noted(rules, "missed the later ones")
    assert not noted(rules, "better than chance")
    assert f1_range(rules) == (0, 1)


def test_how_soon_an_episode_is_caught():
    frame, labels = incidents([0] * 10)
    first_three = pl.int_range(pl.len()).mod(400).is_between(200, 202)
    frame = frame.with_columns(a=pl.when(first_three).then(pl.col("a") - 10).otherwise("a"))
    held = sapwood.summarize(frame, labels, context=False).held_out
    assert held.recall == pytest.approx(0.85)
    episodes = held.by_episode
    assert (episodes.recall, episodes.rows_before, episodes.seconds_before) == (1, 3, 180)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("numbered", [False, True])
def test_a_few_hosts_are_held_out_without_being_told(timed, numbered):
    frame, labels, _ = untold_hosts(0)
    frame, key = frame.with_columns(time=minutes(len(frame))) if timed else frame, "host"
    if numbered:
        frame, key = frame.with_columns(box=pl.col("host").rank("dense")).drop("host"), "box"
    rules = sapwood.summarize(frame, labels, context=False)
    assert (rules.held_out.by, rules.held_out.key, rules.held_out.recall) == ("group", key, 0)
    assert f"on other values of {key}" in held_out_sentence(rules.held_out)


def test_a_cause_that_new_hosts_share_keeps_its_low_end():
    frame, *_ = untold_hosts(0)
    rules = sapwood.summarize(frame, frame["a"] > 1.2)
    assert (rules.held_out.key, [rule.columns for rule in rules]) == ("host", [("a",)])
    assert f1_range(rules)[0] > 0.8


def test_a_year_is_held_out_forwards():
    values, years = numbers(0, 6000), np.random.default_rng(0).integers(2021, 2024, 6000)
    labels = values[np.arange(6000), years - 2021] > 1.8
    held = sapwood.summarize(pl.DataFrame(values).with_columns(Year=years), labels).held_out
    assert held.by == "time"
    assert held.recall_range[0] < 0.1


def test_a_table_sorted_by_a_category_is_no_time_series():
    random = np.random.default_rng(0)
    region = np.repeat(list("ABCDEFGHIJ"), 300)
    frame = {"region": region, "ms": random.normal(100, 10, 3000).round()}
    rules = sapwood.summarize(frame, random.random(3000) < np.where(region == "C", 0.6, 0.01))
    assert (texts(rules), rules.held_out.by) == (["region = C"], "rows")


def test_a_table_sorted_by_its_label_is_no_time_series():
    rows = numbers()
    rows = rows[np.argsort(rows[:, 0] > 1.5, kind="stable")]
    assert sapwood.summarize(rows, rows[:, 0] > 1.5).held_out.by == "rows"


@pytest.mark.parametrize("timed", [False, True])
def test_neighbouring_rows_of_slow_sensors_are_one_piece_of_evidence(timed):
    for seed in range(4):
        frame = pl.DataFrame(numbers(seed, 303, 12).cumsum(axis=0))
        frame = frame.with_columns(time=minutes(303)) if timed else frame
        rules = sapwood.summarize(frame, np.arange(303) >= 288, context=False)
        assert all(rule.cautions for rule in rules)
        assert rules.held_out is None


def test_the_order_of_rows_and_columns_changes_no_figure():
    frame = pl.DataFrame(numbers(0, 600, 4).round(2), schema=list("abcd"))
    frame = frame.with_columns(label=pl.sum_horizontal("a", "b", "c") > 2.6)
    one, other = (sapwood.summarize(f, "label") for f in (frame, frame.reverse()[:, ::-1]))
    assert (one, one.held_out) == (other, other.held_out)


def test_a_group_can_be_named_by_a_number():
    rows = pd.DataFrame(np.c_[numbers(), np.arange(2000) % 10])
    assert sapwood.summarize(rows, rows[0] > 1.5, group=5).held_out.by == "group"
