"""A counted table against the same table written out row by row."""

import duckdb
import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood import InputError, SaplingRuleClassifier


@pytest.fixture(scope="module")
def counted():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "cdn": random.choice(list("abcde"), 300),
            "size": random.integers(100, size=300),
            "rows": random.integers(0, 12, 300),
        }
    )
    rate = np.where((frame["cdn"] == "c") & (frame["size"] > 40), 0.9, 0.01)
    return frame.with_columns(failed=pl.Series(random.binomial(frame["rows"], rate)))


@pytest.fixture(scope="module")
def written_out(counted):
    rows = counted.with_columns(at=pl.int_ranges("rows")).filter(pl.col("rows") > 0).explode("at")
    return rows.select("cdn", "size", failed=pl.col("at") < pl.col("failed"))


def with_stats(rules):
    return [(rule, rule.stats) for rule in rules]


@pytest.mark.parametrize("in_duckdb", [False, True])
def test_the_rules_and_counts_are_those_of_the_rows(counted, written_out, in_duckdb):
    data = duckdb.connect().from_arrow(counted.to_arrow()) if in_duckdb else counted
    rules = sapwood.summarize(data, "failed", weight="rows")
    assert rules[0].stats.total_rows == written_out.height
    assert with_stats(rules) == with_stats(sapwood.summarize(written_out, "failed"))
    assert with_stats(rules.measure(data, "failed", weight="rows")) == with_stats(rules)
    monitored = rules.monitor(data, "failed", weight="rows").to_frame()
    assert monitored.equals(rules.monitor(written_out, "failed").to_frame())


def test_a_batch_whose_counts_are_all_0_or_1_is_still_counted(counted):
    rules = sapwood.summarize(counted, "failed", weight="rows")
    few = counted.filter(pl.col("failed") <= 1)
    stats = rules.measure(few, "failed", weight="rows")[0].stats
    assert stats.total_anomalies == few["failed"].sum()


def test_flags_mark_whole_rows_and_scores_count_by_weight(counted):
    result = sapwood.explain(counted.drop("failed"), counted["size"] > 89, weight="rows")
    assert result.rules[0].stats.anomalies == counted.filter(pl.col("size") > 89)["rows"].sum()
    assert len(result.flagged) == counted.height
    asked = result.rules[0].stats.anomalies
    by_score = sapwood.explain(counted, scores=counted["size"], top=asked, weight="rows")
    assert np.array_equal(by_score.flagged, result.flagged)


@pytest.mark.parametrize(
    ("rows", "failed", "cause"),
    [
        (-1, 0, "Row 7 has a negative weight"),
        (None, 0, "Row 7 has no weight"),
        (3, 4, "Row 7 has more anomalies than its weight"),
    ],
)
def test_a_bad_weight_names_its_row(counted, rows, failed, cause):
    broken = counted.clone()
    broken[7, "rows"], broken[7, "failed"] = rows, failed
    with pytest.raises(InputError, match=cause):
        sapwood.summarize(broken, "failed", weight="rows")


def test_sample_weights_repeat_rows(counted):
    table, odd = counted.select("cdn", "size"), (counted["failed"] > 1).to_numpy()
    repeats = np.repeat(np.arange(counted.height), counted["rows"])
    weighted = SaplingRuleClassifier().fit(table, odd, sample_weight=counted["rows"])
    repeated = SaplingRuleClassifier().fit(table[repeats], odd[repeats])
    assert len(weighted.rules_) > 0
    assert with_stats(weighted.rules_) == with_stats(repeated.rules_)
