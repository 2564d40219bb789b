import numpy as np
import pytest

import sapwood
from benchmarks.common import f1

A, B, C = np.random.default_rng(0).uniform(1, 9, (3, 4000))


def terms(rules):
    return {(c.term, *sorted(c.columns)) for rule in rules for c in rule.conditions}


@pytest.mark.parametrize(
    ("term", "labels"), [("product", A * B > 55), ("ratio", A / B > 3.5), ("difference", A - B > 4)]
)
def test_a_slanted_boundary_is_one_term(term, labels):
    frame = {"a": A, "b": B, "c": C}
    rules = sapwood.summarize(frame, labels)
    assert terms(rules) == {(term, "a", "b")}
    assert f1(labels, rules.predict(frame)) > 0.99
    assert {t for t, *_ in terms(sapwood.summarize(frame, labels, pairs=False))} == {"column"}


def test_plain_conditions_win_where_they_do_as_well():
    rules = sapwood.summarize({"a": A, "b": B, "c": C}, (A > 7) & (B > 7))
    assert terms(rules) == {("column", "a"), ("column", "b")}


def test_a_difference_needs_comparable_columns():
    frame = {"a": A + 300, "b": B + 1500}
    assert "difference" not in {term for term, *_ in terms(sapwood.summarize(frame, A - B > 4))}
