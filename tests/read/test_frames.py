import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from tables import numbers, read

import sapwood
from sapwood import InputError


def test_every_kind_of_frame_gives_the_same_result_and_gets_its_own_kind_back(
    flows, flows_path, explained
):
    pandas = flows.to_pandas()
    categorical = pandas.astype({"service": "category"})
    forms = [
        (pandas, pd.DataFrame),
        (pandas.convert_dtypes(), pd.DataFrame),
        (categorical, pd.DataFrame),
        (flows.to_arrow(), pa.Table),
        (flows.lazy(), pl.DataFrame),
        (flows_path, pl.DataFrame),
    ]
    for data, kind in forms:
        result = sapwood.explain(data, "alert", id="flow_id", check="kind")
        # A frame that declares a category has that for its reason.
        reasons = {"schema": None} if data is categorical else {}
        assert result.to_dict() | reasons == explained.to_dict() | reasons
        assert isinstance(result.to_frame(), kind)


def test_pandas_keeps_its_index_and_is_not_changed():
    index = pd.MultiIndex.from_product([["b", "a"], range(100, 0, -1)], names=["site", "n"])
    frame = pd.DataFrame(numbers(rows=200), index=index)
    before, labels = frame.copy(), frame[0] > 1.5
    result = sapwood.explain(frame, labels)
    assert result.to_frame().index.equals(index[labels])
    assert result.rules.apply(frame).index.equals(index)
    assert result.rules[0].columns == ("0",)
    assert frame.equals(before)


def test_an_arrays_columns_are_named_as_in_scikit_learn():
    assert read(np.array([[1, 2]]))[0] == {"x0": [1], "x1": [2]}


def test_pandas_own_kinds_of_gap():
    frame = pd.DataFrame(
        {
            "whole": pd.array([2**60 + 1, None], dtype="Int64"),
            "yes": pd.array([True, None], dtype="boolean"),
            "text": pd.Series(["007", np.nan], dtype=object),
            "took": pd.to_timedelta(["90s", None]),
        }
    )
    firsts = {"whole": 2**60 + 1, "yes": True, "text": "007", "took": 90}
    assert read(frame)[0] == {name: [first, None] for name, first in firsts.items()}


def test_the_hour_is_in_the_columns_own_zone():
    times = pd.date_range("2024-01-01", periods=480, freq="h", tz="Asia/Tokyo")
    (rule,) = sapwood.summarize(pd.DataFrame({"t": times}), times.hour <= 2)
    assert (str(rule), rule.conditions[0].zone) == ("hour(t) <= 2", "Asia/Tokyo")


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (np.zeros(5), {}, "2-D array"),
        (None, {}, "2-D array"),
        (pd.DataFrame({"a": []}), {}, "no rows"),
        ({"a": [1, 2], "b": [1]}, {}, "different lengths"),
        (np.zeros((5, 2)), {"sheet": "x"}, "paths only"),
    ],
)
def test_what_is_no_table(data, options, cause):
    with pytest.raises(InputError, match=cause):
        sapwood.explain(data, **options)


def test_lists_arrive_as_lists():
    cells = {"ports": [[80, 443], [], None], "tags": [["a", "b"], ["c", "d"], ["e", "f"]]}
    polars = pl.DataFrame(cells)
    arrow_backed = polars.to_pandas(use_pyarrow_extension_array=True)
    for data in (cells, polars, polars.to_arrow(), polars.to_pandas(), arrow_backed):
        assert read(data)[0] == cells
    assert read(pd.DataFrame({"a": [{2, 1}, (3,), 4, np.nan]}))[0]["a"] == [[1, 2], [3], [4], None]
    assert read({"n": 1, "ports": [80, 443]})[0] == {"n": [1], "ports": [[80, 443]]}


def test_an_index_that_is_data_is_a_column():
    times = pd.date_range("2024-01-01", periods=2, freq="h")
    frame = pd.DataFrame({"host": ["a", "b"], "n": [1, 2]}, index=times)
    assert read(frame)[0]["index"] == list(times)
    assert read(frame.to_period())[0]["index"] == list(times)
    assert list(read(frame.set_index("host"))[0]) == ["n", "host"]
    assert list(read(frame.set_index("host", drop=False))[0]) == ["host", "n"]
    assert list(read(frame.reset_index(drop=True)[::-1])[0]) == ["host", "n"]


def test_a_sparse_matrix():
    assert read(sparse.csr_array([[0, 2], [3, 0]]))[0] == {"x0": [0, 3], "x1": [2, 0]}
    with pytest.raises(InputError, match="Keep fewer rows or columns"):
        read(sparse.csr_matrix((100_000, 10_000)))


def test_a_saved_rule_reads_any_spelling_of_its_kind():
    rule = sapwood.Rule([sapwood.Condition("a", "in", [True])])
    for cells in (["Yes", "n", "?"], [1, 0, None], [1.0, 0.0, np.nan], ["T", "F", None]):
        assert rule.matches({"a": cells}).tolist() == [True, False, False]
    with pytest.raises(InputError, match="should hold true or false"):
        rule.matches({"a": [0, 2]})
    rule = sapwood.Rule([sapwood.Condition("a", "contains", ["x"], kind="list")])
    for cells in ([["y", "x"], []], ["x", None]):
        assert rule.matches({"a": cells}).tolist() == [True, False]


def test_a_rule_on_a_datetime_index():
    times = pd.date_range("2024-01-01", periods=480, freq="h", name="t")
    frame = pd.DataFrame({"n": np.arange(480) % 7}, index=times)
    rules = sapwood.summarize(frame, times.hour <= 2)
    assert [str(rule) for rule in rules] == ["hour(t) <= 2"]
    marked = rules.apply(frame)
    assert (list(marked), marked["rule"].count()) == (["n", "rule", "rules"], 60)
