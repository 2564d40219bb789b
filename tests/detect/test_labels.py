import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import noted, numbers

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


def test_labels_go_by_position_where_the_rows_have_no_index():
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
        ([None, 1, None, None, 1, None], {}, "missing in 4 rows.*Fill in"),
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


TIMES = pd.date_range("2025-05-01", periods=300, freq="10min", name="time")
ODD = pd.Series(np.arange(300) % 23 == 5, TIMES)
LOAD = pd.DataFrame({"load": 50.0 + np.arange(300) % 7 + 30 * ODD})


@pytest.mark.parametrize(
    ("given", "note"),
    [
        (ODD, "matched by their index"),
        (ODD.to_frame(), "matched by their index"),
        (pd.Series(ODD[::-1].to_numpy()), "matched by position"),
    ],
)
def test_new_rows_get_their_labels_by_index(given, note):
    rules = sapwood.RuleSet([sapwood.Rule([sapwood.Condition("load", ">", 70)])])
    measured = rules.measure(LOAD[::-1], given)
    assert (measured[0].stats.precision, measured[0].stats.recall) == (1, 1)
    assert noted(measured, note)


def test_labels_with_an_index_that_cannot_be_matched():
    rules = sapwood.RuleSet([sapwood.Rule([sapwood.Condition("load", ">", 70)])])
    with pytest.raises(InputError, match=r"index .* has repeats"):
        rules.measure(LOAD, pd.concat([ODD, ODD]))
    with pytest.raises(InputError, match="has none of the rows' index"):
        rules.measure(LOAD, ODD.reset_index(drop=True)[:9])


@pytest.mark.parametrize("form", [np.array, list, pd.Series])
def test_rows_without_a_label_count_as_neither(form):
    labels = ODD.astype(float).to_numpy().copy()
    labels[:20] = np.nan  # row 5 is odd, and is no false alarm
    frame = LOAD.reset_index(drop=True)
    rules = sapwood.summarize(frame, form(labels))
    stats = rules[0].stats
    assert (stats.total_rows, stats.matched, stats.anomalies) == (280, 12, 12)
    assert noted(rules.measure(frame, form(labels)), "The label is missing in 20 rows")


def test_rows_without_a_score_count_as_neither():
    def warming_up(rows):
        return rows["load"].sort_index().iloc[20:]

    by_scores = sapwood.explain(LOAD, scores=np.r_[[np.nan] * 20, LOAD["load"][20:]], threshold=70)
    by_function = sapwood.explain(LOAD[::-1], detector=warming_up, threshold=70)
    for result, flags in ((by_scores, by_scores.flagged), (by_function, by_function.flagged[::-1])):
        assert flags.tolist() == [False] * 20 + ODD[20:].tolist()
        assert (result.rules[0].stats.total_rows, result.rules[0].stats.precision) == (280, 1)
        assert noted(result, "The score is missing in 20 rows")


def test_with_weights_the_reading_of_ones_is_named():
    frame = pd.DataFrame({"x": range(40), "requests": 50, "failed": [0] * 36 + [1] * 4})
    rules = sapwood.RuleSet([sapwood.Rule([sapwood.Condition("x", ">", 35)])])
    assert noted(rules.measure(frame, "failed", weight="requests"), "A label of 1 was taken")
    assert not rules.measure(frame, "failed", weight="requests", anomaly=1).notes


def test_a_part_of_a_set_keeps_no_note_about_the_whole(tmp_path):
    rows = numbers(rows=600)
    labels = (rows[:, 0] > 1.6) | (rows[:, 1] < -1.6) | (np.arange(600) % 150 == 0)
    rules = sapwood.summarize(rows, labels)
    rules.save(tmp_path / "rules.json")
    for whole in (rules, sapwood.load(tmp_path / "rules.json")):
        assert noted(whole, "No rule fits")
        assert not noted(whole[:1], "No rule fits")


def test_a_search_gets_its_labels_by_index():
    result = sapwood.explain(LOAD[::-1], ODD[20:])
    assert result.flagged[::-1].tolist() == [False] * 20 + ODD[20:].tolist()
    assert noted(result, "matched by their index")
    assert noted(result, "The label is missing in 20 rows")
