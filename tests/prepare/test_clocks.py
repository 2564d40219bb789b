"""A rule keeps its clock, however new data writes the same instants."""

import io
import warnings
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pytest
from derive.fields.layouts import table_of
from monitored import fitted

from sapwood import Condition, DataWarning, InputError, Rule, RuleSet, explain, load, summarize
from sapwood.base.source import Source
from sapwood.derive.fields.finding import find_fields
from sapwood.report.records.incidents import incidents_frame
from sapwood.report.records.spreadsheet import write_csv
from sapwood.rules.condition import on_window
from sapwood.rules.statistics import Statistic
from sapwood.rules.tree import Field
from sapwood.rules.window import Window

pytestmark = pytest.mark.filterwarnings("error:(?!Times in):sapwood.DataWarning", "ignore:Times in")


def instants(start, zone):
    first = datetime(2025, start, 6, tzinfo=UTC)
    return [(first + timedelta(minutes=50 * n)).astimezone(ZoneInfo(zone)) for n in range(120)]


def as_text(times):
    return {"time": [time.isoformat() for time in times]}


def night_rule(times, **stored):
    night = Condition("time", "<=", 2, term="hour", **stored)
    return fitted([[night]], as_text(times), [time.hour <= 2 for time in times])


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


TWICE = RuleSet([Rule([Condition([], ">=", 2, term="count", window="1m", time="time")])])
CHANGES = [
    "03-30T01:59:58+01:00",
    "03-30T03:00:02+02:00",
    "10-26T02:30:00+02:00",
    "10-26T02:30:05+01:00",
]
SERVERS = [
    "03-30T01:59:58+09:00",
    "03-29T12:00:02-05:00",
    "10-26T02:30:00+09:00",
    "10-26T02:30:05-05:00",
]


@pytest.mark.parametrize("stamps", [CHANGES, SERVERS], ids=["summer time", "two places"])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "folder/a.csv"])
def test_an_offset_gives_an_instant_for_windows_and_a_local_clock_for_hours(tmp_path, stamps, name):
    frame = pl.DataFrame({"time": [f"2025-{stamp}" for stamp in stamps], "k": 1})
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    (frame.write_csv if "csv" in name else frame.write_ndjson)(path)
    at_two = RuleSet([Rule([Condition("time", "in", [2], term="hour")]), *TWICE])
    data = path.parent if "/" in name else path
    assert TWICE.predict(data, history=[]).tolist() == [False, True, False, False]
    assert at_two.predict(data, history=[]).tolist() == [False, True, True, True]


@pytest.mark.parametrize("form", ["{:%FT%T%z}", "{:%FT%T%z} INFO up"], ids=["cell", "line"])
@pytest.mark.parametrize("zones", [["America/New_York"], ["Asia/Tokyo", "Asia/Kolkata", "UTC"]])
def test_a_rule_finds_the_local_hour(form, zones):
    first = datetime(2025, 10, 25, tzinfo=UTC)
    times = [
        (first + timedelta(minutes=23 * n)).astimezone(ZoneInfo(zones[n % len(zones)]))
        for n in range(900)
    ]
    data, early = {"t": list(map(form.format, times))}, [time.hour <= 2 for time in times]
    rules = summarize(data, early)
    assert [c.term for rule in rules for c in rule.conditions] == ["hour"]
    assert rules.predict(data).tolist() == early
    found = duckdb.connect().from_arrow(pl.DataFrame(data).to_arrow())
    with warnings.catch_warnings(action="ignore"):
        assert found.project(rules.to_sql("duckdb")).fetchall() == [(hit,) for hit in early]


def test_a_rule_on_a_field_keeps_its_clock():
    def log(times):
        return {"line": [f"{time:%FT%T%z} INFO up" for time in times]}

    prague = instants(1, "Europe/Prague")
    night = [time.hour <= 2 for time in prague]
    rules = summarize(log(prague), night)
    assert rules.predict(log(instants(1, "Asia/Tokyo"))).tolist() == night
    summer = instants(7, "Europe/Prague")
    with pytest.warns(DataWarning, match="as they stand"):
        assert rules.predict(log(summer)).tolist() == [time.hour <= 2 for time in summer]


def syslog(start, seconds):
    return {"line": [f"{start + timedelta(seconds=s):%b %e %T} h app[1]: up" for s in seconds]}


def five_a_minute():
    table = table_of(syslog(datetime(2025, 6, 10), range(9))["line"])
    clock = Field("line.time", find_fields(table)["line.time"])
    window = Window(Statistic.COUNT, None, None, clock, timedelta(minutes=1))
    return RuleSet([Rule([on_window(window, ">=", 5)])])


@pytest.mark.parametrize(
    "day", [(2026, 5, 15), (2026, 1, 1), (2026, 3, 1), (2028, 2, 29), (2028, 3, 1)]
)
def test_windows_with_no_year_run_on_across_any_midnight(day):
    midnight, rules = datetime(*day), five_a_minute()
    history = syslog(midnight, [-90_000, -4, -3, -2])
    assert rules.predict(syslog(midnight, [0, 1]), history=history).tolist() == [False, True]
    assert rules.predict(syslog(midnight, [-4, -3, -2, 0, 1]), history=[]).sum() == 1


def test_a_log_with_no_year_prints_none_until_it_is_given_one():
    log = syslog(datetime(2024, 12, 30, 16, 55, 57), range(0, 400_000, 1_000))
    log["n"] = [n % 7 + (50 if n < 12 else 0) for n in range(400)]
    result = explain(log, flag="line.time < '2024-12-30 20:00'")
    assert "Dec 30 16:55:57" in str(result)
    write_csv([incidents_frame(result.incidents)], table := io.BytesIO())
    assert "2251" not in f"{result} {result.to_dict()} {table.getvalue()}"
    for flag in (
        "isodow(line.time) = 3",
        "line.time > '2024-06-01'",
        "strftime(line.time, '%a') = 'Wed'",
    ):
        with pytest.raises(InputError, match=r"needs the year.*year="):
            explain(log, flag=flag)
    by_weekday = explain(log, flag="isodow(line.time) = 3", year=2024).flagged
    by_date = explain(log, flag="line.time::date = '2025-01-01'", year=2024).flagged
    assert by_weekday.tolist() == by_date.tolist()


@pytest.mark.parametrize("in_engine", [False, True])
def test_rows_in_both_the_history_and_the_batch_count_once(in_engine):
    def rows(seconds):
        frame = pl.DataFrame(
            {"time": [datetime(2025, 1, 1) + timedelta(seconds=s) for s in seconds]}
        )
        return duckdb.connect().from_arrow(frame.to_arrow()) if in_engine else frame

    rules = RuleSet([Rule([Condition([], ">=", 4, term="count", window="1m", time="time")])])
    batch = [100, 110, 200, 210, 220]
    with pytest.warns(DataWarning, match="counted once"):
        found = rules.predict(rows(batch), history=rows([0, 90, 100, *batch, 900]))
    assert found.tolist() == [False, True, False, False, False]
    another_source = rows([0, 195, 205, 900])
    assert rules.predict(rows(batch), history=another_source).tolist() == [0, 0, 0, 1, 1]


def test_rules_on_a_log_with_no_year_are_saved_whole(tmp_path):
    log = syslog(datetime(2024, 12, 30), range(0, 400_000, 1_000))
    late = [n >= 300 for n in range(400)]
    rules = RuleSet([*summarize(log, late, keep="line.time"), *five_a_minute()])
    assert "line.time >= Jan 2" in str(rules[0])
    rules.save(tmp_path / "rules.json")
    loaded = load(tmp_path / "rules.json")
    assert (loaded, loaded[0].stats) == (rules, rules[0].stats)
    with warnings.catch_warnings(action="ignore"):
        assert loaded.predict(log, history=[]).tolist() == late
