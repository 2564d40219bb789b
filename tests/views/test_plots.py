import awkward
import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from tables import numbers

from sapwood import Condition, InputError, Rule, RuleSet, summarize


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
