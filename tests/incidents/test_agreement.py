"""An incident's sentences, recounted from the data, and its plots beside their captions."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.incidents.finding import gathering_of
from sapwood.report.page.timeline import incidents_section

START = datetime(2025, 3, 1)


def flood():
    """For ten minutes requests come thirty times as fast and most fail. Half are labelled."""
    random = np.random.default_rng(0)
    seconds = np.r_[random.uniform(0, 86_400, 4_000), random.uniform(40_000, 40_600, 900)]
    failed = np.r_[random.random(4_000) < 0.01, random.random(900) < 0.6]
    return pl.DataFrame(
        {
            "time": [START + timedelta(seconds=second) for second in seconds],
            "outcome": np.where(failed, "failed", "served"),
            "label": failed & (np.arange(4_900) >= 4_000),
        }
    )


def shop():
    """Forty days by the hour: a holiday, and an afternoon in which the queue dips once."""
    random, hours = np.random.default_rng(0), np.arange(24 * 40)
    busy = (hours % 24 >= 8) & (hours % 24 < 20)
    holiday, afternoon = busy & (hours // 24 == 25), busy & (hours // 24 == 33)
    queue = random.normal(50, 1, len(hours))
    queue[33 * 24 + 15] = 7
    return pl.DataFrame(
        {
            "time": [START + timedelta(hours=int(hour)) for hour in hours],
            "orders": random.normal(np.where(busy & ~holiday, 900, 100), 20),
            "queue": queue,
            "label": holiday | afternoon,
        }
    )


def figures(text, pattern):
    return [float(figure.replace(",", "")) for figure in re.search(pattern, text).groups()]


def test_rates_and_shares_are_of_all_the_rows_in_the_period():
    result = sapwood.explain(frame := flood(), "label", context=False)
    (incident,), text = result.incidents, " ".join(repr(result).split())
    during = frame.filter(pl.col("time").is_between(incident.start, incident.end))
    minutes = (incident.end - incident.start) / timedelta(minutes=1)
    assert figures(text, r"rows a minute: \S+ → (\d+)") == pytest.approx(
        [during.height / minutes], 0.02
    )
    share = 100 * (during["outcome"] == "failed").mean()
    assert figures(text, r"outcome failed: \S+ → (\d+)%") == [round(share)]
    assert f"{incident.start:%F %T} to {incident.end:%T} (10 minutes)" in text


def test_levels_say_where_they_come_from_and_a_dip_is_the_lowest_value():
    frame = shop()
    holiday, afternoon = sapwood.explain(frame, "label").incidents_frame()["changes"]
    by_day = frame.filter(pl.col("time").dt.hour().is_between(8, 19), ~pl.col("label"))
    on_holiday = frame.filter("label").head(12)["orders"].quantile(0.5, "lower")
    told = figures(holiday, r"^orders (\S+) \(usual at that hour\) → ([\d.]+)(?:;|$)")
    assert told == pytest.approx([by_day["orders"].median(), on_holiday], 0.01)
    before = frame[33 * 24 + 8 - 30 : 33 * 24 + 8]["queue"].quantile(0.5, "lower")
    assert figures(afternoon, r"^queue (\S+) → (\S+) \(dip\)") == pytest.approx([before, 7], 0.002)


@pytest.mark.parametrize("frame", [flood(), shop()], ids=["flood", "shop"])
def test_the_dashed_line_is_the_figure_that_the_caption_starts_from(frame):
    findings = sapwood.explain(frame, "label", context=False)._findings
    section = incidents_section(gathering_of(findings.incidents), findings)
    plots = [plot for card in section["cards"] for plot in card["plots"]]
    assert len(plots) >= 2
    for plot in plots:
        low, high, usual = (
            figures(text, r"([\d.,]+)")[0] for text in (*plot["ends"], plot["change"])
        )
        (height,) = figures(plot["usual"], r"^M0 (\S+)h100$")
        drawn = low + (high - low) * (92 - height) / 84
        assert drawn == pytest.approx(usual, abs=0.015 * (high - low))


def test_ordinary_incidents_are_counted_and_not_listed():
    frame = shop().with_columns(label=pl.col("label") | pl.int_range(pl.len()).is_between(200, 210))
    text = " ".join(repr(sapwood.explain(frame, "label")).split())
    assert "3 incidents. 1 changes no more than healthy stretches do." in text
    assert ("Incident 1:" in text, "Incident 2:" in text, "Incident 3:" in text) == (
        False,
        True,
        True,
    )


def test_no_change_is_a_column_that_the_type_of_event_lacks():
    frame = flood().with_columns(
        size=pl.when(pl.int_range(pl.len()) % 10 > 4, outcome="served").then(5)
    )
    frame = frame.with_columns(unit=pl.when(pl.col("size").is_not_null()).then(pl.lit("kB")))
    (incident,) = sapwood.explain(frame, "label", context=False).incidents
    assert list(incident.changes) == ["outcome"]


@pytest.mark.usefixtures("public")
def test_a_long_outage_and_a_long_attack_are_strong():
    from benchmarks.common import labelled
    from benchmarks.incidents import servers

    server = next(servers())[0]
    for data, size in (
        ((server, "label"), 235),
        (labelled("lines/auth_bruteforce_raw", ["part"]), 143),
    ):
        longest = max(sapwood.explain(*data, context=False).incidents, key=lambda i: i.anomalies)
        assert (longest.anomalies, longest.strong) == (size, True)
