import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import numbers

import sapwood
from sapwood import InputError

ROWS = numbers(rows=6)


def flagged(labels, **options):
    return np.flatnonzero(sapwood.explain(ROWS, labels, **options).flagged).tolist()


@pytest.mark.parametrize(
    ("odd", "usual"), [(True, False), (1, 0), (1.0, 0.0), (-1, 1), ("Yes", "no"), ("1", "0")]
)
def test_conventions_hold_even_where_anomalies_are_the_majority(odd, usual):
    assert flagged([odd] * 4 + [usual] * 2) == [0, 1, 2, 3]


def test_otherwise_the_rarer_value_is_taken_and_named():
    result = sapwood.explain(ROWS, ["Fraud", " fraud", "ok", "OK", "ok", "Ok"])
    assert result.flagged.tolist() == [True, True, False, False, False, False]
    assert "fraud)" in repr(result).lower().splitlines()[0]


def test_many_values_with_one_side_named():
    assert flagged(list("abcccd"), anomaly=["a", "D"]) == [0, 5]
    assert flagged(list("abcccd"), normal="c") == [0, 1, 5]


def test_labels_go_by_position_in_any_container():
    labels = [0, 0, 0, 0, 1, 0]
    forms = [pd.Series(labels, index=[5, 4, 3, 2, 1, 0]), pl.Series(labels), np.c_[labels]]
    assert [flagged(form) for form in forms] == [[4]] * 3


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        ([0] * 6, {}, "No row is an anomaly"),
        ([1] * 6, {}, "Every row is an anomaly"),
        ([0, 1], {}, "2 labels for 6 rows"),
        (list("aaabbb"), {}, "equally often"),
        (list("abcccc"), {}, "anomaly= or normal="),
        (list("abcccc"), {"anomaly": "x"}, "No row has the label 'x'"),
        ([0, 1, None, 0, 0, 0], {}, "missing in 1 row"),
        ("lable", {}, "no column 'lable'"),
        ([0, 1] * 3, {"scores": range(6)}, "not both"),
    ],
)
def test_labels_that_cannot_be_used(labels, options, cause):
    with pytest.raises(InputError, match=cause):
        flagged(labels, **options)


def test_a_stray_third_label_names_its_row():
    with pytest.raises(InputError, match="Only row 3 has 'flag'"):
        sapwood.summarize({"x": range(6), "y": ["0", "1", "0", "flag", "1", "0"]}, "y")
