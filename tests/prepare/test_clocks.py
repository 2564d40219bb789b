"""A rule keeps its clock, however new data writes the same instants."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pytest
from monitored import fitted

from sapwood import Condition, DataWarning
from sapwood.base.source import Source

pytestmark = pytest.mark.filterwarnings("error::sapwood.DataWarning")


def instants(start, zone):
    first = datetime(2025, start, 6, tzinfo=UTC)
    return [(first + timedelta(minutes=50 * n)).astimezone(ZoneInfo(zone)) for n in range(120)]


def as_text(times):
    return {"time": [time.isoformat() for time in times]}


def night_rule(times, **stored):
    night = Condition("time", "<=", 2, term="hour", **stored)
    return fitted([[night]], as_text(times), [time.hour <= 2 for time in times])


@pytest.mark.filterwarnings("ignore:.*read as written")
@pytest.mark.parametrize("form", ["UTC", "America/Lima", "text", "text in UTC", "relation"])
def test_the_same_instants_at_another_offset(form):
    tokyo = instants(1, "Asia/Tokyo")
    rules = night_rule(tokyo, sources=[Source(offsets=(540,))])
    data = pl.DataFrame({"time": instants(1, form if "/" in form else "UTC")})
    if form.startswith("text"):
        data = as_text(instants(1, "UTC" if "UTC" in form else "America/Lima"))
    elif form == "relation":
        data = duckdb.connect().from_arrow(data.to_arrow())
    night = [time.hour <= 2 for time in tokyo]
    assert rules.predict(data).tolist() == night
    assert rules.measure(data, night)[0].stats.precision == 1


def test_daylight_saving_leaves_the_clock_unknown():
    rules = night_rule(instants(1, "Europe/Prague"), sources=[Source(offsets=(60,))])
    summer = instants(7, "Europe/Prague")
    with pytest.warns(DataWarning, match=r"at \+01:00, and this data has it at \+02:00"):
        matched = rules.predict(pl.DataFrame({"time": summer}))
    assert matched.tolist() == [time.hour <= 2 for time in summer]
