"""Counts of only some rows mean the same in every engine, and go to SIEMs or are refused."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import awkward
import duckdb
import filtered
import polars as pl
import pytest
import yaml
from databases import LOADERS, in_sqlite, to_spark
from naive_windows import naive_window
from sigma.backends.sqlite import sqliteBackend
from sigma.collection import SigmaCollection

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.base.table import Column, Table
from sapwood.derive.fields.finding import find_fields
from sapwood.export.exporting import export
from sapwood.export.sql_windows import with_windows_sql
from sapwood.export.targets import window_for
from sapwood.rules.condition import on_window, window_of
from sapwood.rules.statistics import Statistic
from sapwood.rules.tree import Field
from sapwood.rules.window import Window

pytestmark = pytest.mark.filterwarnings("ignore:.*(look back|looks like a code)")

TABLE = awkward.table()
FAILED, SUCCEEDED = (Condition("event", "in", value) for value in ("failed", "success"))


@pytest.fixture(scope="module")
def expected():
    rows = TABLE.rows(named=True)
    return {window: naive_window(window, rows) for window in filtered.windows()}


@pytest.mark.parametrize("dialect", LOADERS)
def test_sql_gives_the_value_of_the_definition(dialect, request, expected):
    run, windows = LOADERS[dialect](TABLE.reverse(), request), list(expected)
    assert sum(len(set(values) - {None}) > 1 for values in expected.values()) > len(windows) / 2
    for start in range(0, len(windows), 9 if dialect == "spark" else 3):  # Spark takes seconds
        some = windows[start : start + 3]
        rows = sorted(run(with_windows_sql("rows", ["at"], some, dialect, "rows.at")))
        for window, values in zip(some, list(zip(*rows, strict=True))[1:], strict=True):
            assert list(values) == expected[window], window.name


def test_memory_does_too(expected):
    for window, values in expected.items():
        matched = Rule([on_window(window, ">=", 2)]).matches(TABLE)
        assert matched.tolist() == [(value or 0) >= 2 for value in values], window.name


@pytest.mark.parametrize("dialect", LOADERS)
def test_a_filter_may_test_a_field_of_a_line(dialect, request):
    lines = [
        f"Mar 14 22:{n // 9:02}:{n % 9 * 6:02} web-1 sshd[{n}]: from 10.0.0.{n * n % 7} port 22"
        for n in range(120)
    ]
    frame = pl.DataFrame({"line": lines}).with_columns(at=pl.int_range(len(lines)))
    found = find_fields(Table({"line": frame["line"].alias("")}, {"line": Column("text")}, 120))
    time, address, pid = (Field(n, found[n]) for n in ("line.time", "line.address", "line.pid"))
    late = (Condition(pid.name, ">", 60, sources=[pid.column.source]),)
    burst = Window(Statistic.COUNT, None, address, time, timedelta(minutes=1), where=late)
    rules = RuleSet([Rule([on_window(burst, ">=", 3)])])
    assert 5 < rules.predict(frame).sum() < 58
    if dialect == "sqlite":
        with pytest.raises(InputError, match="no regular expressions"):
            rules.to_sql(dialect, table="rows")
        return
    rows = LOADERS[dialect](frame, request)(rules.to_sql(dialect, table="rows"))
    assert [rule == 1 for *_, rule in sorted(rows)] == rules.predict(frame).tolist()


@pytest.mark.parametrize("engine", ["memory", "duckdb", "spark"])
def test_history_is_filtered_too_whatever_the_filters_text(engine, request):
    """Engines ignore case in a column's name, and Spark takes ${…} in one for a variable."""
    events = ["Fail", "fail", "${env:HOME}`", "Fail", "ok"]
    frame = pl.DataFrame(
        {
            "moment": [datetime(2024, 1, 1) + timedelta(seconds=n) for n in range(60)],
            "user": ["a", "b", "a"] * 20,
            "event": events * 12,
        }
    )
    counts = [filtered.count([Condition("event", "in", e)], 3, window="15s") for e in events[:3]]
    rules = RuleSet(Rule([on_window(window_of(c), ">", n % 2 + 1)]) for n, c in enumerate(counts))
    place = {
        "memory": lambda part: part,
        "duckdb": lambda part: duckdb.connect().from_arrow(part.to_arrow()),
        "spark": lambda part: to_spark(request.getfixturevalue("spark"), part),
    }[engine]
    marked = rules.apply(place(frame[30:]), history=place(frame[:30]))
    marked = pl.DataFrame(marked.toArrow() if engine == "spark" else marked).sort("moment")
    assert marked["rules"].to_list() == rules.apply(frame)["rules"][30:].to_list()
    assert marked["rules"].n_unique() > 2


def sigma_alerts(rule, frame):
    """The seconds at which SQLite's backend raises an alert, and for whom."""
    documents = SigmaCollection.from_yaml(export([rule], "sigma").text)
    (query,) = sqliteBackend(table="rows", timestamp_field="moment").convert(documents)
    found = in_sqlite(frame)(query)
    return {(seconds, *json.loads(keys).values()) for _, keys, seconds, *_ in found}


@pytest.mark.parametrize("rule", filtered.counting_rules()[:5], ids=str)
def test_a_correlation_alerts_at_the_counted_events_that_the_rule_matches(rule):
    frame = awkward.siem_table().with_columns(
        pl.col("moment") + pl.duration(seconds=2 * pl.col("at")), pl.col("user").str.to_lowercase()
    )
    window = window_of(rule.conditions[-1])
    matched = frame.filter(Rule([*rule.conditions, *window.where]).matches(frame))
    keys = [window.per.name] if window.per else []
    expected = set(matched.select(pl.col("moment").dt.epoch("s"), *keys).rows())
    assert len(expected) > 3
    assert sigma_alerts(rule, frame) == expected


def test_failures_and_then_a_success_are_an_ordered_chain():
    rule = Rule([SUCCEEDED, filtered.count([FAILED], 3, window="10m")])
    stories = {
        "in": "fffs",
        "few": "ffs",
        "out": "ffff",
        "first": "sfff",
        "late": f"fff{'-' * 12}s",
    }
    rows = [
        (user, datetime(2024, 1, 1, 0, minute), {"f": "failed", "s": "success"}.get(letter, "-"))
        for user, story in stories.items()
        for minute, letter in enumerate(story)
    ]
    frame = pl.DataFrame(rows, ["user", "moment", "event"], orient="row")
    assert frame.filter(rule.matches(frame))["user"].to_list() == ["in"]
    assert [user for _, user in sigma_alerts(rule, frame)] == ["in"]
    text, notes = export([rule], "sigma")
    *_, chain = yaml.safe_load_all(text)
    assert chain["correlation"]["type"] == "temporal_ordered"
    assert any("may alert more often" in str(note) for note in notes)


def test_splunk_counts_the_failures_and_gives_the_success():
    failures = filtered.count([FAILED], 3, window="10m", fixed=True)
    assert export([Rule([FAILED, failures])], "splunk").text == (
        'user=* event="failed"\n| bin _time span=10m\n'
        "| stats count as event_count by _time user\n| search event_count >= 3"
    )
    assert export([Rule([SUCCEEDED, failures])], "splunk", table="auth").text == (
        "| multisearch\n"
        '[ search index="auth" user=* event="failed" | eval counted_1=1 ]\n'
        '[ search index="auth" event="success" | eval may_alert=1 ]\n'
        "| bin span=10m _time as bucket_1\n"
        "| eventstats count(counted_1) as count_1 by bucket_1, user\n"
        "| search count_1>=3 may_alert=1"
    )


@pytest.mark.parametrize("target", ["sigma", "splunk", "esql"])
def test_what_a_siem_cannot_count_is_refused(target):
    with pytest.raises(InputError, match="only a lower bound"):
        export([Rule([filtered.count([FAILED], 1, op="<")])], target)
    product = filtered.count([Condition(["a", "b"], ">", 1, term="product")], 2)
    with pytest.raises(InputError, match="no product"):
        export([Rule([product])], target)
    assert window_for(target, window_of(product)) is None
    plain = window_of(filtered.count([FAILED], 2))
    assert window_for(target, plain) == replace(plain, fixed=target != "sigma")
