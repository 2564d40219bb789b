"""Incidents in the report and in words."""

import re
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
    assert page.inner_text("#incident-1 figcaption") == f'{NAME} "{NAME}" 0% → 100%'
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


PLOTS = """all => all.map(figure => {
    const heights = (kind) => [...figure.querySelector(`path.${kind}`).getAttribute("d")
        .matchAll(/[ML][\\d.]+ ([\\d.]+)/g)].map(found => +found[1]);
    return {
        caption: figure.querySelector("b").textContent,
        ends: [...figure.querySelectorAll(".y span")].map(end => end.textContent),
        ...Object.fromEntries(["usual", "now", "normal", "odd"].map(kind => [kind, heights(kind)])),
    };
})"""


def figure_in(text):
    return float(re.match(r" ?(-?[\d,.]+)", text)[1].replace(",", ""))


def plots_on(page):
    """Each plot's caption and lines, read off the page by the labels of its own axis."""
    for plot in page.locator(".small-plots figure").evaluate_all(PLOTS):
        top, bottom = map(figure_in, plot["ends"])
        lines = {
            kind: bottom + (92 - np.array(plot[kind])) / 84 * (top - bottom)
            for kind in ("usual", "now", "normal", "odd")
        }
        yield plot["caption"], lines, top - bottom


def cycling():
    """Sixteen rounds of 250 steps, with an outage, a spike and a dip, in billions."""
    steps = np.arange(4_000)
    load = 5 + 3 * np.sin(steps * 2 * np.pi / 250) + np.random.default_rng(0).normal(0, 0.1, 4_000)
    load[1_000:1_200], load[2_005], load[3_005] = 2.5, 20, -4
    label = ((steps >= 1_000) & (steps < 1_200)) | np.isin(steps // 10, [200, 300])
    return pl.DataFrame({"step": steps, "bytes": (1e9 * load).round(), "label": label})


def test_each_caption_agrees_with_its_plot(visit, write, page_path, flows_path):
    results = (
        sapwood.explain(cycling(), "label"),
        sapwood.explain(flows_path.with_name("auth.log")),
    )
    for path in (page_path, *map(write, results)):
        plots = list(plots_on(visit(path)))
        assert len(plots) >= 2
        for caption, lines, extent in plots:
            usual, now = map(figure_in, caption.split("→"))
            assert [*lines["usual"], *lines["now"]] == pytest.approx([usual, now], abs=extent / 20)
            slack, inside = extent / 20, lines["odd"]
            assert inside.min() - slack <= now <= inside.max() + slack
            # The rows beside the shade come nearer to the usual figure than to the new one.
            assert np.abs(lines["normal"] - usual).min() < abs(now - usual) / 2
            for mark, extreme in (("(peak)", inside.max()), ("(dip)", inside.min())):
                assert mark not in caption or now == pytest.approx(extreme, abs=slack)


def test_an_outage_in_a_cycle_of_steps_is_strong_and_large_values_are_whole(visit, write):
    result = sapwood.explain(frame := cycling(), "label")
    assert [incident.strong for incident in result.incidents] == [True] * 3
    page = visit(write(result), viewport={"width": 360, "height": 700})
    highest, card = page.locator(".timeline .y span").first, page.locator("#incidents .card")
    assert highest.inner_text() == f"{frame['bytes'].max():,.0f}"
    assert highest.bounding_box()["x"] > card.bounding_box()["x"]
    assert "Each bar is about 17 steps" in page.inner_text(".timeline figcaption")


def test_an_incident_in_a_log_shows_its_own_lines(visit, write, flows_path, command):
    result = sapwood.explain(log := flows_path.with_name("auth.log"))
    lines, incident = log.read_text().splitlines(), result.incidents[0]
    ends = [lines[incident.rows[0]], lines[incident.rows[-1]]]
    assert visit(write(result)).text_content("#incident-1 pre").splitlines()[::4] == ends
    told = " ".join(command("why", log, "--incident", 1).out.split())
    assert all(" ".join(line.split()) in told for line in ends)


def test_thefts_among_a_cards_own_payments_are_told_by_their_amounts():
    random, at = np.random.default_rng(0), np.arange(12_000)
    card = random.integers(40, size=len(at))
    stolen = (card < 6) & (abs(at - 1_500 * card - 2_500) < 600) & (random.random(len(at)) < 0.4)
    payments = {
        "time": np.datetime64("2025-01-01", "ms") + at * np.timedelta64(11, "m"),
        "card": [f"C{n}" for n in card],
        "amount": random.uniform(10, 50, len(at)) * np.where(stolen, 5, 1),
    }
    told = repr(sapwood.explain(payments, stolen, per="card", context=False))
    assert len(re.findall(r"amount [\d.]+ → 1\d\d in its anomalies", told)) == 3
    assert "healthy bursts" not in told


def test_a_code_for_a_missing_reading_is_no_level():
    frame = readings(every(datetime(2025, 3, 1), minutes=5)).drop(NAME)
    is_off = FIRST | ((STEPS >= 670) & (STEPS < 690))
    frame = frame.with_columns(cpu=pl.when(pl.Series(is_off)).then(-999).otherwise("cpu"))
    outage, overload = sapwood.explain(frame, "label", context=False).incidents
    assert overload.changes["cpu"] == pytest.approx((0.2, 0.8))
    assert outage.changes["cpu"] == (0, 1)
