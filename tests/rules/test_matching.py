import math

import awkward
import naive
import numpy as np
import pandas as pd
import polars as pl
import pytest

from sapwood import Condition, InputError, Rule

# The table is meant to look suspect.
pytestmark = pytest.mark.filterwarnings("ignore::sapwood.DataWarning")

TABLE = awkward.table()


def matched(column, *condition, **storage):
    return Rule([Condition("a", *condition, **storage)]).matches({"a": column}).tolist()


def test_every_kind_of_condition_agrees_with_plain_python():
    frame = TABLE.with_columns(pl.col("day").cast(pl.Datetime))
    rules = awkward.lone_rules()
    wrong = [r for r in rules if not np.array_equal(r.matches(TABLE), naive.matches(r, frame))]
    assert not wrong


@pytest.mark.parametrize("form", ["arrow", "pandas", "parquet"])
def test_other_forms_of_the_table_match_the_same_rows(form, tmp_path):
    TABLE.write_parquet(tmp_path / "rows.parquet")
    data = {
        "arrow": TABLE.to_arrow(),
        "pandas": TABLE.to_pandas(use_pyarrow_extension_array=True),
        "parquet": tmp_path / "rows.parquet",
    }[form]
    for rules in awkward.rule_sets():
        assert np.array_equal(rules.predict(data), rules.predict(TABLE)), list(rules)


@pytest.mark.parametrize("test", [(">", 0), ("<=", 0), ("in", [1]), ("not in", [1])])
def test_a_missing_value_fails_every_comparison(test):
    assert matched([None, math.nan, -200.0], *test, missing=[[-200]]) == [False] * 3


def test_infinity_is_a_value_beyond_every_threshold():
    assert matched([math.inf, -math.inf], ">", 1e308) == [True, False]
    assert matched([math.inf], "is missing") == [False]


def test_an_unseen_category_is_outside_every_list():
    assert matched(["new"], "in", ["old"]) == [False]
    assert matched(["new"], "not in", ["old"]) == [True]


def test_pandas_floats_with_gaps_match_whole_number_codes():
    assert matched(pd.Series([3, None, 4]), "in", [3]) == [True, False, False]


def test_an_absent_column_is_named():
    with pytest.raises(InputError, match=r"no column 'amount'\. Did you mean 'amounts'"):
        Rule([Condition("amount", ">", 1)]).matches({"amounts": [1]})


def test_a_column_of_the_wrong_kind_is_named():
    with pytest.raises(InputError, match="'a' should hold numbers"):
        matched(["x", "y"], ">", 1)
