"""What memory and DuckDB must answer alike, against the plain answer."""

import duckdb
import numpy as np
import polars as pl
import pytest

from sapwood.base.options import resolve
from sapwood.engines.population import Span
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare

ROWS = 20_000


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    host = random.integers(400, size=ROWS)
    seconds = 1_700_000_000 + np.arange(ROWS) * 7
    return pl.DataFrame(
        {
            "time": pl.from_epoch(pl.Series(seconds)),
            "host": [f"h{n}" for n in host],
            "x": random.normal(size=ROWS),
            "odd": (host < 5) & (random.random(ROWS) < 0.5),
        }
    )


@pytest.fixture(scope="module", params=["memory", "duckdb"])
def population(request, frame):
    data = frame if request.param == "memory" else duckdb.connect().from_arrow(frame.to_arrow())
    return prepare(data, Request(resolve({}, "odd"))).population


def test_entities_come_whole_and_those_with_anomalies_first(population, frame):
    sample = population.whole_entities("host", "time", 2_000)
    hosts = sample.table.cells["host"]
    assert 1_500 < len(hosts) == frame["host"].is_in(hosts.implode()).sum() < 2_500
    assert sample.flags.sum() == frame["odd"].sum()
    assert sample.weights.sum() == pytest.approx(ROWS)


def test_with_no_key_the_rows_come_in_a_few_unbroken_stretches(population):
    sample = population.whole_entities(None, "time", 2_000)
    assert np.count_nonzero(np.diff(sample.positions) > 1) < 12
    assert sample.weights.sum() == pytest.approx(ROWS)


def test_a_span_has_both_its_ends_and_one_entity(population, frame):
    rows = (frame["host"] == "h3").arg_true().to_numpy()[2:9]
    start, end = 1_700_000_000 + 7.0 * rows[[0, -1]]
    sample = population.in_spans("time", "host", [Span(start, end, "h3")], 100)
    assert sample.positions.tolist() == rows.tolist()


def test_a_long_span_is_thinned_kind_by_kind(population, frame):
    sample = population.in_spans("time", None, [Span(0, 2e9)], 500)
    assert sample.flags.sum() == frame["odd"].sum()
    assert sample.weights.sum() == pytest.approx(ROWS, rel=0.15)
    assert len(sample.flags) < 800


def test_the_nth_value(population, frame):
    assert population.nth("x", 30, descending=True) == frame["x"].sort()[-30]
    assert population.nth("x", 1, descending=False) == frame["x"].min()
