import numpy as np
import pytest
from tables import noted, numbers

import sapwood
from sapwood import InputError

SCORES = [5, 1, 9, 5, 5, 0, np.nan, 2, 3, 4]


def explain(**options):
    return sapwood.explain(numbers(rows=10), **{"scores": SCORES} | options)


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, [2]),
        ({"top": 3}, [0, 2, 3, 4]),
        ({"top": 0.2}, [2]),
        ({"top": 2, "low": True}, [1, 5]),
        ({"threshold": 5}, [0, 2, 3, 4]),
        ({"threshold": 0, "low": True}, [5]),
    ],
)
def test_cuts(options, rows):
    assert np.flatnonzero(explain(**options).flagged).tolist() == rows


def test_ties_and_missing_scores_are_noted():
    result = explain(top=3)
    assert noted(result, "3 rows share the score at the cut")
    assert noted(result, "The score is missing in 1 row")


def test_a_score_column_is_never_a_feature():
    rows = numbers()
    result = sapwood.explain({"a": rows[:, 0], "s": rows[:, 0] + rows[:, 1] / 9}, scores="s")
    assert result.kinds == {"a": "number", "s": "score"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"top": 1.0}, "a count such as 50"),
        ({"top": 10}, "flags all 10 rows"),
        ({"top": 2, "threshold": 1}, "not both"),
        ({"threshold": 99}, "No row is an anomaly"),
        ({"scores": [1] * 10}, "the same score"),
        ({"scores": list("abcdefghij")}, "must be numbers"),
        ({"scores": [1, 2]}, "2 scores for 10 rows"),
    ],
)
def test_cuts_that_make_no_sense(options, cause):
    with pytest.raises(InputError, match=cause):
        explain(**options)


@pytest.mark.parametrize(("share", "top"), [(0.1, 0.01), (0.005, 0.05)])
def test_rows_with_equal_scores_get_the_same_flag(share, top):
    odd = np.random.default_rng(0).random(2000) < share
    assert np.array_equal(sapwood.explain(numbers(), scores=100 * odd, top=top).flagged, odd)


def test_scores_of_minus_one_and_one_are_verdicts():
    odd = numbers()[:, 0] > 2
    assert np.array_equal(sapwood.explain(numbers(), scores=np.where(odd, -1, 1)).flagged, odd)
