import awkward
import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from tables import numbers

from sapwood import Condition, InputError, Rule, RuleSet, explain, summarize


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def shaded(ax):
    (box,) = (patch for patch in ax.patches if patch.get_label() == "rule")
    return box.get_bbox()


def test_the_threshold_is_drawn_on_a_scale_that_suits_heavy_tails(flows):
    ax = Rule([Condition("bytes_out", ">", 5000.5)]).plot(flows, "alert")
    assert (shaded(ax).x0, ax.get_xscale()) == (5000.5, "symlog")


def test_categories_are_named_with_the_rules_own_inside_the_box(explained, flows):
    ax = explained.rules[2].plot(flows, "alert", ax=(given := Figure().add_subplot()))
    assert ax is given
    assert ax.get_yticklabels()[0].get_text() == "dns"
    assert shaded(ax).y1 == 0.5


def test_a_reason_marks_its_row(explained, flows):
    row = flows["ports_tried"].arg_max()
    (star,) = (c for c in explained.reasons[row].plot().collections if c.get_label() == "this row")
    assert star.get_offsets()[0, 0] == flows["ports_tried"][row]


def test_each_kind_of_reason_in_a_log_has_its_row_inside_its_rule(flows_path):
    result = explain(flows_path.with_name("processes.csv"), "alert", ignore="kind")
    by_tests = {tuple(c.op for c in r.rule.conditions): r for r in result.reasons.values()}
    assert len(by_tests) > 1
    for reason in by_tests.values():
        ax = reason.plot(ax=Figure().add_subplot())
        (star,) = (c for c in ax.collections if c.get_label() == "this row")
        assert shaded(ax).contains(*star.get_offsets()[0])


def test_weekdays_are_in_order(flows):
    ax = Rule([Condition("time", "in", [7, 2], term="weekday")]).plot(flows, "alert")
    assert " ".join(t.get_text() for t in ax.get_yticklabels()) == "Mon Tue Wed Thu Fri Sat Sun"


def test_ticks_follow_a_zoom(flows):
    ax = Rule([Condition("failed_logins", ">=", 9)]).plot(flows, "alert")
    ax.set_xlim(10.5, 13.5)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["11", "12", "13"]


def test_a_set_draws_each_rules_counts(explained):
    assert [bar.get_width() for bar in explained.rules.plot().containers[0]] == [48, 36, 30, 20]
    with pytest.raises(InputError, match="no stats"):
        RuleSet([Rule(explained.rules[0].conditions)]).plot()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_kind_of_condition_can_be_drawn():
    table, labels = awkward.table(), np.arange(300) % 9 == 0
    rules = [*awkward.lone_rules()[::11], *(rule for s in awkward.rule_sets(10) for rule in s)]
    for rule in rules:
        ax = rule.plot(table, labels, ax=Figure().add_subplot())
        ax.figure.draw_without_rendering()
        if "weekday" not in str(rule) or rule.matches(table).any():  # day 0.2 has no place
            assert np.isfinite(shaded(ax).bounds).all()


def test_dollars_are_not_mathematics():
    ax = Rule([Condition("$x^$", "in", r"$\no$")]).plot({"$x^$": [r"$\no$", "b"]}, [1, 0])
    ax.figure.draw_without_rendering()
    assert ax.get_ylabel() == r"\$x^\$"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e-310, 4e307])
@pytest.mark.parametrize("largest", [None, np.finfo(float).max])
def test_the_ends_of_the_floats_are_explained_and_drawn(scale, largest):
    rows = numbers(columns=2).clip(-4, 4)
    labels = rows[:, 0] > 2
    rows[:, 0] *= scale
    rows[labels, 0] = largest or rows[labels, 0]
    (rule,) = summarize(rows, labels)
    assert np.array_equal(rule.matches(rows), labels)
    ax = rule.plot(rows, labels)
    ax.figure.draw_without_rendering()
    assert np.isfinite(shaded(ax).bounds).all()
