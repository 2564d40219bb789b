"""Cells that contradict the rest of their row."""

import re

import numpy as np
import polars as pl
import pytest

import sapwood
from benchmarks import detector


def test_a_number_is_told_as_observed_against_expected():
    random = np.random.default_rng(0)
    x = random.uniform(4, 9, 3_000).round(2)
    z = (0.62 * x + random.normal(0, 0.03, 3_000)).round(2)
    x[0], z[0] = 6.5, 2.9  # each is an ordinary value by itself
    frame = pl.DataFrame({"x": x, "z": z, "other": random.normal(size=3_000)})
    reason = sapwood.explain(frame, top=1).reasons[0]
    assert set(reason.rule.columns) == {"x", "z"}
    told = re.fullmatch(
        r"(.) is (\S+); most rows with (.) near (\S+) have (\S+) to (\S+)\.", reason.evidence
    )
    odd, value, given, near, low, high = told.groups()
    assert (frame[odd][0], frame[given][0]) == (float(value), float(near))
    peers = frame.filter((pl.col(given) - float(near)).abs() < 0.03)
    assert peers[odd].is_between(float(low), float(high)).mean() > 0.5
    assert list(reason.counterfactual) == [odd]


@pytest.mark.parametrize(("spoiled", "told"), [("twon 3", '"twon 3"'), (None, "missing")])
def test_a_typo_or_a_gap_is_told_beside_what_its_group_has(spoiled, told):
    frame = pl.DataFrame(detector.shops(0)[20:].to_dict("list"))
    row = frame["shop"].eq("shop 13").arg_true()[0]
    frame[row, "town"] = spoiled
    evidence = sapwood.explain(frame, top=1).reasons[row].evidence
    assert evidence == f'town is {told}; most rows with shop "shop 13" have "town 3".'


def test_a_number_that_a_category_fixes_is_a_code():
    frame = detector.shops(0)
    frame["town"] = frame["town"].str[5:].astype(int) ** 2
    assert sapwood.explain(frame.rename(columns={"town": "c0"}), top=30).flagged[:20].sum() >= 18


def test_a_trip_that_crosses_midnight_is_no_contradiction():
    random = np.random.default_rng(0)
    starts = np.datetime64("2025-01-06", "ms") + random.integers(40_000, size=4_000).astype("m8[m]")
    ends = starts + random.integers(5, 25, 4_000).astype("m8[m]")
    frame = pl.DataFrame({"start": starts, "end": ends, "fare": random.lognormal(2, 0.5, 4_000)})
    crosses = starts.astype("M8[D]") != ends.astype("M8[D]")
    assert crosses[sapwood.explain(frame).flagged].mean() < 0.15


@pytest.mark.usefixtures("public")
def test_it_meets_its_targets_on_public_tables():
    for name, frame, is_bad, top, fewest in detector.dirty_tables():
        assert is_bad[detector.flags_of(frame, top=top)].sum() >= fewest, name
