import numpy as np
import polars as pl
import pytest
from tables import noted, numbers

import sapwood
from sapwood import InputError

RANDOM, ROWS = np.random.default_rng(0), 400
VALUE = numbers(rows=ROWS)[:, 0]
LABELS = VALUE > 1.5
SECONDS = np.sort(RANDOM.integers(1_700_000_000, 1_701_000_000, ROWS))


def explain(columns, **options):
    return sapwood.explain({"value": VALUE} | columns, LABELS, **options)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.arange(ROWS), "row numbers"),
        (RANDOM.permutation(ROWS) + 1000, "row numbers"),
        ([f"C{n:x}" for n in RANDOM.integers(2**40, size=ROWS)], "unique identifiers"),
        ([7] * ROWS, "constant"),
        ([None] * ROWS, "empty"),
    ],
)
def test_misleading_columns_are_left_out_with_a_note_unless_kept(values, cause):
    result = explain({"a": values})
    assert cause in result.kinds["a"]
    assert any(cause in note and "'a'" in note and "keep=" in note for note in result.notes)
    assert explain({"a": values}, keep="a").kinds["a"] in ("number", "category")


def test_a_spreadsheets_day_numbers_are_dates_only_by_name():
    days = 45_000 + 30 * np.random.default_rng(0).random(ROWS)
    kinds = explain({"Order date": days, "price": days}).kinds
    assert ("day numbers" in kinds["Order date"], kinds["price"]) == (True, "number")


def test_distinct_measurements_and_repeating_codes_stay():
    gene, terminal = RANDOM.choice(30_000, ROWS, replace=False), RANDOM.integers(250, size=ROWS)
    kinds = explain({"gene": gene, "TERMINAL_ID": terminal}).kinds
    assert kinds == {"value": "number", "gene": "number", "TERMINAL_ID": "category"}


@pytest.mark.parametrize("times", [SECONDS, SECONDS * 1000, SECONDS.astype("M8[s]")])
def test_absolute_time_enters_a_rule_with_a_caution_unless_kept(times):
    frame, late = {"t": times, "value": VALUE}, np.arange(ROWS) >= 380
    (rule,), (kept,) = (sapwood.summarize(frame, late, keep=keep) for keep in (None, "t"))
    assert (rule, rule.columns) == (kept, ("t",))
    assert "tied to these dates in t" in set(rule.cautions) - set(kept.cautions)


def test_a_counter_of_days_is_time_too():
    kinds = explain({"ts": SECONDS, "day": SECONDS // 86_400}).kinds
    assert (kinds["ts"], kinds["day"]) == ("time", "left out: another measure of time")


def test_a_copy_of_the_label_is_flagged_and_a_true_cause_is_not():
    result = explain({"attack": np.where(LABELS, RANDOM.choice(["a", "b"], ROWS), "none")})
    assert [note.split()[0] for note in result.notes if "likely leak" in note] == ["'attack'"]


def test_a_likely_missing_value_code_is_flagged_until_declared():
    readings = {"no2": np.where(RANDOM.random(ROWS) < 0.1, -200, RANDOM.uniform(5, 90, ROWS))}
    assert noted(explain(readings), "missing=-200")
    assert not noted(explain(readings, missing=-200), "-200")


def test_a_lone_rule_still_rejects_the_declared_code():
    (rule,) = sapwood.summarize(
        {"a": np.r_[VALUE[1:], -200]}, VALUE[np.r_[1:ROWS, 0]] < -1.5, missing=-200
    )
    assert rule.matches({"a": [-200, -5]}).tolist() == [False, True]


def test_nothing_to_explain_with():
    with pytest.raises(InputError, match=r"No column is left.*constant"):
        sapwood.explain(pl.DataFrame({"a": [1] * ROWS}), LABELS)
