"""What a picture shows, held to the rows that its rule matches."""

from datetime import datetime

import awkward
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sapwood import Condition, Rule
from sapwood.api.rule import opened_for
from sapwood.base.options import resolve
from sapwood.base.secrets import Guard
from sapwood.base.table import Column, Table
from sapwood.report.charts.captions import meaning, small_print
from sapwood.report.charts.chart import MOST_DOTS, MOST_RINGS, charts_of
from sapwood.report.charts.drawing import drawing_of
from sapwood.report.charts.ticks import linear_ticks, log_ticks, time_ticks
from sapwood.report.page.excerpts import derived_values
from sapwood.rules.condition import window_of

LABELS = np.arange(300) % 9 == 0


def drawn(rule, data, labels):
    population = opened_for(rule, data, resolve({}, labels)).flagged().population
    (chart,) = charts_of([rule], population, Guard())
    return chart, drawing_of(chart)


def is_shaded(drawing, x, y):
    return any(b.left <= x <= b.right and b.bottom <= y <= b.top for b in drawing.shaded)


def shaded_rows(drawing, kinds):
    """Those that bars stand for, or dots."""
    bars = (bar for kind in kinds for bar in drawing.bars.get(kind, ()))
    marks = [(np.mean(box[:2]), np.mean(box[2:]), rows) for box, rows in bars]
    marks += [(x, y, 1) for kind in kinds for x, y in drawing.dots.get(kind, ())]
    return sum(rows for x, y, rows in marks if is_shaded(drawing, x, y))


def assert_shades_what_matches(rule, data, labels):
    (chart, drawing), matched = drawn(rule, data, labels), rule.matches(data)
    shown = [shaded_rows(drawing, k) for k in (["normal rows", "false alarms"], ["anomalies"])]
    wrong = (matched & ~labels).sum()
    if "counts under each" not in small_print(chart):
        assert shown == [
            min(wrong, MOST_RINGS) if drawing.dots else wrong,
            (matched & labels).sum(),
        ], rule


def test_the_bars_in_the_shade_are_the_rows_that_match():
    table = awkward.table()
    for rule in awkward.lone_rules()[::3]:
        assert_shades_what_matches(rule, table, LABELS)


@pytest.mark.parametrize(
    "conditions",
    [
        [("time", ">=", datetime(2025, 3, 9)), ("time", "<", datetime(2025, 3, 12))],
        [("time", ">=", datetime(2025, 3, 9)), ("source", "not in network", "10.1.0.0/22")],
        [("command", ">=", 60, "length"), ("parent", "ends with", ["cmd.exe", "winword.exe"])],
        [("command", ">", 0.15, "digit_share"), ("command", "<", 0.25, "vowel_share")],
        [("command", "not contains", "winword"), ("parent", "starts with", "C:\\Windows")],
        [("time", "<=", 9, "hour"), ("time", ">=", 3, "hour"), ("command", ">", 45, "length")],
    ],
)
def test_so_are_the_dots_though_equal_ones_are_moved_apart(flows_path, conditions):
    log = pl.read_csv(flows_path.with_name("processes.csv"), try_parse_dates=True)
    rule = Rule(Condition(*c[:3], term=(*c, "column")[3]) for c in conditions)
    assert_shades_what_matches(rule, log, log["alert"].to_numpy() == 1)
    for dots in drawn(rule, log, "alert")[1].dots.values():
        assert len(np.unique(dots, axis=0)) > 0.9 * len(dots)


@pytest.mark.parametrize("in_engine", [False, True])
def test_counts_and_false_alarms_come_from_beyond_the_sample(tmp_path, in_engine):
    random, rows = np.random.default_rng(0), 200_000
    x, y = random.random((2, rows))
    frame = pl.DataFrame(
        {"x": x, "y": y, "code": random.choice(list("abc"), rows, p=[0.001, 0.3, 0.699])}
    )
    labels = random.random(rows) < 0.01
    frame.with_columns(odd=labels).write_parquet(tmp_path / "rows.parquet")
    data, given = (tmp_path, "odd") if in_engine else (frame, labels)
    high, rare = Condition("x", ">", 0.98), Condition("code", "in", "a")
    for rule in (Rule([high]), Rule([rare]), Rule([high, Condition("y", "<", 0.02)])):
        (chart, drawing), wrong = drawn(rule, data, given), (rule.matches(frame) & ~labels).sum()
        assert shaded_rows(drawing, ["normal rows", "false alarms"]) == wrong
    assert f"{MOST_DOTS + wrong:,} of {(~labels).sum():,} normal rows" in small_print(chart)


@given(st.floats(-1e6, 1e6), st.integers(-3, 7), st.floats(1, 10))
def test_ticks_are_few_and_say_where_they_are(low, power, size):
    high = low + size * 10.0**power
    for ticks in (linear_ticks(low, high), time_ticks(low, high), log_ticks(0, abs(high) + 30, 1)):
        assert 1 <= len(ticks) <= 7
    for place, label in linear_ticks(low, high).items():
        assert low <= place <= high
        assert float(label.replace("k", "e3").replace("M", "e6")) == pytest.approx(place)


def test_rings_go_over_the_dots_and_are_too_few_to_hide_them():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.random((6_000, 2)), ["x", "y"])
    rule = Rule([Condition("x", ">", 0.7), Condition("y", ">", 0.7)])
    chart, drawing = drawn(rule, frame, random.random(6_000) < 0.3)
    assert list(drawing.dots)[-1] == "false alarms"
    assert f"{MOST_RINGS} of {chart.matched[0]} false alarms" in small_print(chart)


def test_an_example_has_no_error_of_the_floats():
    condition = Condition(("hot", "cold"), "<", 8.6, term="difference")
    cells = {"hot": pl.Series([308.7]), "cold": pl.Series([300.1])}
    table = Table(cells, dict.fromkeys(cells, Column("number")), 1)
    assert list(derived_values([condition], table).values()) == [["8.6"]]


@pytest.mark.filterwarnings("ignore::sapwood.DataWarning")
@pytest.mark.parametrize(
    ("term", "column", "test", "window"),
    [
        ("count", (), (">=", 4), "2h"),
        ("distinct", "country", (">=", 3), "2h"),
        ("mean", "bytes_in", (">", 30_000), "2h"),
        ("since_previous", (), ("<", 600), None),
        ("first_seen", "country", ("in", [True]), "1d"),
        ("over_usual", "bytes_out", (">", 3), None),
        ("minus_usual", "bytes_in", ("<", -1), None),
    ],
)
def test_each_term_over_earlier_rows_has_its_picture(flows_path, term, column, test, window):
    flows = pl.read_csv(flows_path, try_parse_dates=True).head(1_500)
    condition = Condition(column, *test, term=term, per="service", window=window, time="time")
    for rule in (Rule([condition]), Rule([condition, Condition("duration", ">", 2)])):
        assert rule.matches(flows).any()
        assert_shades_what_matches(rule, flows, flows["alert"].to_numpy() == 1)
    assert " with the same service" in meaning(window_of(condition))


def test_a_counted_table_has_the_bars_of_the_table_written_out():
    counted = pl.DataFrame({"cdn": ["a", "b", "c"], "rows": [900, 50, 7], "failed": [9, 40, 0]})
    rule = Rule([Condition("cdn", "in", "b")])
    population = (
        opened_for(rule, counted, resolve({"weight": "rows"}, "failed")).flagged().population
    )
    (chart,) = charts_of([rule], population, Guard())
    assert chart.counts.tolist() == [[10, 40], [891, 9], [7, 0]]
