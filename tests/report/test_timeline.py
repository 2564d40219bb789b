"""Incidents in the report and in words."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import sapwood

NAME = "<img src=x onerror=document.title=1>[bold]"
STEPS = np.arange(1_000)
FIRST, SECOND = (STEPS >= 200) & (STEPS < 220), (STEPS >= 700) & (STEPS < 740)


def readings(times):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "time": times,
            "cpu": random.normal(0.2 + 0.6 * SECOND, 0.002).round(2),
            NAME: np.where(FIRST, NAME, "ok"),
            "label": FIRST | SECOND,
        }
    )


def every(start, **step):
    return [start + at * timedelta(**step) for at in STEPS.tolist()]


@pytest.fixture(scope="module")
def page_path(write):
    return write(sapwood.explain(readings(every(datetime(2025, 3, 1), minutes=5)), "label"))


def test_the_timeline_shades_each_incident_where_it_is(visit, page_path):
    page = visit(page_path)
    plot = page.locator(".timeline .plot.odd").bounding_box()
    shades = [one.bounding_box() for one in page.locator(".timeline .odd .during").all()]
    starts = sorted((box["x"] - plot["x"]) / plot["width"] for box in shades)
    assert starts == pytest.approx([0.2, 0.7], abs=0.01)


def test_an_incident_opens_to_its_plots_and_lists_its_anomalies(visit, page_path):
    page = visit(page_path, viewport={"width": 360, "height": 700})
    assert page.inner_text("#incident-2 figcaption") == "cpu 0.2 → 0.8"
    usual, during = (page.locator(f"#incident-2 path.{c}").bounding_box() for c in ("usual", "odd"))
    assert during["y"] + during["height"] < usual["y"] - 30
    page.click(".marks a[href='#incident-1']")
    assert page.inner_text("#incident-1 figcaption") == f'{NAME} "{NAME[:39]}…" 0% → 100%'
    page.click("#incident-1 button")
    assert (page.inner_text("#count"), page.title()) == ("20 of 60", "Anomalies")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    ("times", "told"),
    [
        (every(date(2020, 1, 1), days=1), "2021-12-01 to 2022-01-09 (39 days)"),
        (
            every(datetime(2025, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")), hours=1),
            "01-30 04:00 to 2025-01-31 19:00 JST",
        ),
        (1_750_000_000_000 + 10 * STEPS, "2025-06-15 15:06:47 UTC (390 ms)"),
        (STEPS / 4, "time 175 to 184.75 (10 seconds)"),
    ],
)
def test_each_kind_of_clock_is_told_in_its_own_terms(write, times, told):
    result = sapwood.explain(readings(times), "label", time="time")
    assert told in repr(result)
    assert told in write(result).read_text("utf-8")
    assert result.incidents[1].start == times[700]
