import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import numbers

import sapwood
from sapwood import InputError


@pytest.fixture(scope="module")
def requests():
    random = np.random.default_rng(0)
    paths = random.choice(["/", "/shop", "/about", "/export"], 600)
    status = np.where(paths == "/export", 503, random.choice([200, 304], 600))
    lines = [
        f'192.0.2.{n % 40} - - [03/Mar/2025:10:{n // 60:02}:{n % 60:02} +0000] "GET {path} '
        f'HTTP/1.1" {code} {random.integers(100, 900)}'
        for n, (path, code) in enumerate(zip(paths, status, strict=True))
    ]
    return pl.DataFrame({"line": lines}), status == 503


def test_a_condition_names_the_anomalies_and_stays_out_of_the_rules(requests):
    log, failed = requests
    result = sapwood.explain(log, flag="line.status >= 500")
    assert np.array_equal(result.flagged, failed)
    assert result.kinds["line.status"] == "flag"
    assert not {"line", "line.status"} & {name for rule in result.rules for name in rule.columns}
    assert result.rules.measure(log, flag='"line.status" >= 500')[0].stats.precision == 1
    assert not result.rules.monitor(log, flag="line.status >= 500").drifted


def test_a_flagged_status_does_not_come_back_as_a_code():
    status = np.random.default_rng(0).choice([200, 304, 404, 503], 600, p=[0.6, 0.2, 0.1, 0.1])
    frame = {"status": status, "noise": numbers(rows=600)[:, 0]}
    assert not sapwood.summarize(frame, flag="status >= 500")


def test_options_can_name_fields(requests):
    log, failed = requests
    assert sapwood.explain(log, failed, ignore="line.stat*").kinds["line.status"] == "ignored"
    with pytest.raises(InputError, match=r"Did you mean 'line\.status'"):
        sapwood.explain(log, failed, ignore="line.statsu")


def test_names_match_in_another_case():
    frame = pl.DataFrame(numbers(rows=300), list("abcde")).with_columns(y=pl.col("a") > 1.5)
    upper = frame.rename(str.upper)
    rules = sapwood.summarize(frame, "Y", ignore="B")
    assert np.array_equal(rules.predict(upper), frame["y"])
    assert rules.measure(upper, "y")[0].stats == rules[0].stats
    assert rules.apply(upper).columns[:2] == ["A", "B"]


def test_columns_can_be_named_by_numbers():
    frame = pd.DataFrame(numbers(rows=300)).assign(g=np.arange(300) % 20).set_axis(range(6), axis=1)
    result = sapwood.explain(frame, frame[0] > 1.5, group=5, check=4)
    assert (result.kinds["5"], result.kinds["4"]) == ("group", "check")


@pytest.mark.parametrize("flagging", [{"labels": "y"}, {}])
def test_an_ignored_column_is_in_no_note_and_no_pickle(flagging):
    frame = pd.DataFrame(numbers(rows=300)[:, :2], columns=["a", "b"])
    frame = frame.assign(y=frame.a > 1.5, name=["SECRET", *map(str, range(299))])
    result = sapwood.explain(frame, ignore="name", **flagging)
    assert b"SECRET" not in pickle.dumps(result)
