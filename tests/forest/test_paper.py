"""The figures that Kopp and Holeňa published."""

import pytest
from tables import texts

from benchmarks import paper
from benchmarks.common import f1


def items(rule):
    return " ".join(c.columns[0] + c.op[0] for c in rule.conditions)


def test_the_donut_gives_the_eight_item_sets():
    *_, forest = paper.donut_experiment()
    inner = ["x1> x2>", "x1> x2<", "x1< x2<", "x1< x2>"]
    assert sorted(map(items, forest.aggregate())) == sorted([*inner, "x1>", "x1<", "x2>", "x2<"])


def test_refining_makes_one_box_of_the_donuts_inside():
    rows, labels, forest = paper.donut_experiment()
    refined = forest.aggregate().refine(rows, labels)
    assert sum(rule.matches(rows[1000:1100]).any() for rule in refined) == 1
    assert f1(labels, refined.predict(rows)) >= 0.95


def test_iris_gives_the_three_single_thresholds():
    *_, forest = paper.iris_experiment()
    found = {items(rule): rule.conditions[0].value for rule in forest.aggregate()}
    assert [found["x4>"], found["x3>"], found["x1>"]] == pytest.approx([2, 5.5, 7.3], abs=0.3)


def test_selection_and_alternatives_work_on_a_forests_rules():
    rows, labels, forest = paper.iris_experiment()
    chosen = forest.aggregate().select(rows, labels, max_rules=2)
    assert set(chosen) < set(forest.aggregate())
    assert f1(labels, chosen.predict(rows)) > f1(labels, chosen[:1].predict(rows))
    widened = chosen.with_alternatives(rows, labels)
    assert texts(widened) == texts(chosen)
    assert any(rule.alternatives for rule in widened)


@pytest.mark.usefixtures("public")
def test_letter():
    rows, labels, forest = paper.letter_experiment()
    assert len(forest.aggregate()) == pytest.approx(1955, rel=0.15)
    published = paper.published_rules().measure(rows, labels)
    assert {round(rule.stats.lift, 2) for rule in published} == {25.41}
    assert published.predict(rows).sum() == 20
