import numpy as np
import polars as pl
import pytest

import sapwood
from benchmarks.detector import study_of, top_precision

START = np.datetime64("2025-01-06", "ms")  # a Monday


def requests(burst):
    """Ten days of a few busy clients and many quiet ones. The first 41 rows may be a burst."""
    random = np.random.default_rng(0)
    seconds, clients = random.integers(864_000, size=3000), random.zipf(1.4, 3000) % 150
    if burst:
        seconds[:41], clients[:41] = 400_000 + np.arange(41), 77
    return pl.DataFrame(
        {
            "time": START + seconds.astype("m8[s]"),
            "client": [f"10.0.0.{n}" for n in clients],
            "size": random.normal(500, 50, 3000).round(),
        }
    )


def riders():
    """Twelve weeks by the hour. Row 1,607 is a Thursday at 23:00 on which few rode."""
    hours = np.arange(12 * 168)
    usual = 6_000 + 700 * (hours % 24) - 4_000 * (hours % 168 >= 120)
    usual += np.random.default_rng(0).integers(-300, 300, len(hours))
    usual[hours % 168 == 95], usual[1607] = 22_859, 8_270
    return pl.DataFrame({"time": START + hours.astype("m8[h]"), "riders": usual})


def terms(frame, **options):
    return [str(feature) for feature in study_of(frame, **options).features if feature.window]


def test_busy_clients_are_no_burst():
    assert not sapwood.explain(requests(burst=False)).flagged.any()


def test_a_burst_is_flagged_whole_and_told_in_its_own_terms():
    result = sapwood.explain(requests(burst=True))
    assert np.flatnonzero(result.flagged).tolist() == list(range(41))
    assert result.reasons[0].evidence.startswith("It is part of a case. 41 rows; others ")


def test_a_flood_that_names_nobody_is_flagged_by_its_pace():
    frame = requests(burst=True).drop("client")
    assert terms(requests(burst=False).drop("client")) == terms(frame, context=False) == []
    assert sapwood.explain(frame).flagged[:41].sum() >= 25


def test_a_holiday_is_flagged_though_its_value_is_common():
    reason = sapwood.explain(riders(), top=1).reasons[1607]
    assert reason.evidence.startswith(
        "riders is 8,270, where Thursdays at 23:00 usually have 22,859; normal rows are at most"
    )


def test_an_amount_is_judged_by_what_its_customer_usually_spends():
    frame = requests(burst=False).sort("time")
    level = pl.col("client").str.split(".").list.last().cast(pl.Int64) ** 2 + 1
    frame = frame.with_columns(size=pl.col("size") * level)
    row = frame["client"].eq("10.0.0.2").arg_true()[-1]
    frame[row, "size"] = 20_000
    reason = sapwood.explain(frame, top=3).reasons[row]
    assert "size is 20,000, where this client usually has 2," in reason.evidence


@pytest.mark.usefixtures("public")
def test_it_finds_the_holidays_of_the_taxis():
    assert top_precision("context/nab_taxi")[0] >= 0.8
