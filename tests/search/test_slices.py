"""Slices that fail more often, but not always."""

from itertools import product

import numpy as np
import polars as pl
import pytest

import sapwood


def viewers(rate):
    """A counted table. `rate` gives the share of a cell's viewers who stall."""
    cells = list(product(["a", "b", "c", "d"], [500, 1200, 2000, 4000], ["tv", "phone", "web"]))
    failed = np.random.default_rng(0).binomial(400, [rate(*cell[:2]) for cell in cells])
    frame = pl.DataFrame(cells, ["cdn", "bitrate", "device"], orient="row")
    return frame.with_columns(viewers=400, stalled=failed)


def uneven(cdn, bitrate):
    """The slice's best part fails at a rate that the F score would leave out."""
    return 0.01 if bitrate != 2000 else 0.17 if cdn == "d" else 0.5


def rules_for(rate, **options):
    return list(map(str, sapwood.summarize(viewers(rate), "stalled", weight="viewers", **options)))


def test_the_whole_slice_is_named_with_its_rates_and_its_excess():
    frame = viewers(uneven)
    result = sapwood.explain(frame, "stalled", weight="viewers")
    assert list(map(str, result.rules)) == ["bitrate = 2000"]
    inside, outside = (frame.filter((pl.col("bitrate") == 2000) == side) for side in (True, False))
    rate, others = (part["stalled"].sum() / part["viewers"].sum() for part in (inside, outside))
    excess = (rate - others) * inside["viewers"].sum()
    assert result.to_dict()["rules"][0]["slice"] == pytest.approx(
        {
            "rate": rate,
            "others_rate": others,
            "anomalies": excess,
            "share": excess / frame["stalled"].sum(),
        }
    )
    assert f"Its rate is {rate:.0%}" in repr(result)


def test_a_precision_that_was_asked_for_is_kept():
    assert "cdn" in rules_for(uneven, min_precision=0.45)[0]


def test_a_part_that_is_healthy_stays_out():
    def rate(cdn, bitrate):
        return 0.4 if bitrate == 2000 and cdn in "ab" else 0.01

    (rule,) = rules_for(rate)
    assert "bitrate" in rule
    assert "cdn" in rule


def test_a_second_cause_keeps_its_rule():
    def rate(cdn, bitrate):
        return 0.6 if (cdn, bitrate) == ("a", 500) else uneven(cdn, bitrate)

    first, second = rules_for(rate)
    assert (first, "cdn = a" in second) == ("bitrate = 2000", True)
