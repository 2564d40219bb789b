from datetime import timedelta

import numpy as np
import polars as pl

from sapwood.base.options import resolve
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.rules.statistics import Statistic
from sapwood.rules.window import Season
from sapwood.schema.context import candidate_windows

ROWS = 3_000


def flows(days=10):
    random = np.random.default_rng(0)
    sources = random.integers(30, size=ROWS)
    seconds = 1_700_000_000 + np.sort(random.integers(days * 86_400, size=ROWS))
    return pl.DataFrame(
        {
            "time": pl.from_epoch(pl.Series(seconds)),
            "src_ip": [f"10.0.0.{source}" for source in sources],
            "zone": np.array(["north", "south", "west"])[sources % 3],
            "src_port": random.integers(32_768, 60_000, ROWS),
            "dst_port": random.integers(1, 200, ROWS),
            "bytes": random.lognormal(6, 1, ROWS).round(),
        }
    )


def offered(frame, **options):
    study = prepare(frame, Request(resolve(options, np.arange(len(frame)) < 10)))
    return candidate_windows(study.population.glance(), study.schema)


def names(frame, **options):
    return [window.name for window in offered(frame, **options)]


def test_ports_are_counted_and_amounts_are_averaged():
    terms = {(w.statistic.value, w.of and w.of.name) for w in offered(flows()) if w.per}
    assert terms == {
        ("count", None),
        ("since_previous", None),
        ("distinct", "dst_port"),
        ("first_seen", "dst_port"),
        ("mean", "bytes"),
        ("over_usual", "bytes"),
    }


def test_a_count_is_never_so_long_that_it_stands_for_a_date():
    counts = [w for w in offered(flows()) if w.statistic == Statistic.COUNT]
    assert max(w.span for w in counts if w.per) == timedelta(days=1)
    assert max(w.span for w in counts if not w.per) == timedelta(hours=1)


def test_a_stray_time_does_not_stretch_the_spans():
    frame = flows()
    unset = frame.head(1).with_columns(time=pl.datetime(1970, 1, 1))
    assert max(w.span for w in offered(pl.concat([unset, frame])) if w.span) == timedelta(days=1)


def test_the_order_of_columns_has_no_say():
    frame = flows()
    assert names(frame.select(frame.columns[::-1])) == names(frame)


def test_per_overrules_the_keys():
    assert {w.per.name for w in offered(flows(), per="zone") if w.per} == {"zone"}


def test_without_a_clock_there_are_no_earlier_rows():
    assert offered(flows().drop("time")) == []


def test_a_regular_series_gets_its_season_and_no_counts():
    def seasons(hours):
        times = pl.from_epoch(pl.Series(1_700_000_000 + 3600 * np.arange(hours)))
        series = pl.DataFrame({"time": times, "load": np.sin(np.arange(hours))})
        return [(window.statistic, window.season) for window in offered(series)]

    level = (Statistic.MINUS_USUAL, None)
    assert seasons(100) == [level]
    assert seasons(500) == [(Statistic.MINUS_USUAL, Season.HOUR_OF_DAY), level]
    assert seasons(2_000) == [(Statistic.MINUS_USUAL, Season.HOUR_OF_WEEK), level]


def test_steps_are_not_taken_for_seconds():
    frame = flows().drop("time").with_row_index("step")
    assert names(frame, time="step") == ["over_usual(bytes per src_ip)"]
