from datetime import datetime, timedelta
from itertools import pairwise

import polars as pl
import pytest
from derive.fields.layouts import LAYOUTS, START, fields_of, table_of, written

import sapwood
from sapwood.base.table import Column, Table
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import Told, find_fields
from sapwood.derive.fields.leaks import giving_away

SYSLOG = LAYOUTS["syslog 3164"][0]
ORDINARY_TEXT = [
    "powershell.exe -nop -w hidden -enc SQBFAFgA{n}",
    "dd if=/dev/zero of=/tmp/f{n} bs=1M count=10",
    "LANG=C TZ=UTC ./run.sh --job {n} --fast",
    "java -Xmx2g -Da=1 -Db={n} -Dc=3 -jar app.jar",
    'journalctl --since "{t:%F %T}" --unit web{n}',
    "C:\\Windows\\System32\\schtasks.exe /create /st {t:%F %T} /tn job{n}",
    "https://a.example/search?q={n}&at={t:%FT%T}&lang=en",
    "/backups/{t:%Y%m%d-%H%M%S}/part-{n}.tar",
    "1' or {n}={n} and a=a -- x=y",
    "The parcel left our depot on {t:%F %T} and was {n} days late.",
    "Customer 12{n} called about order {unix} and asked for a refund",
    "1{t:%M}4567890 Main Street, flat {n}",
    "Mozilla/5.0 (X11; Linux x86_64; rv:{n}.0) Gecko/20100101 Firefox/120.0",
    "CN=host{n}.example,OU=Web,O=Acme,C=US",
    "SELECT a FROM t WHERE b = {n} AND c=2 AND d=3",
    "{{a template}} for {n}",
    "{t:%F %T}",
]


def said(notes):
    return " ".join(map(str, notes))


@pytest.mark.parametrize("template", ORDINARY_TEXT)
def test_ordinary_text_has_no_fields(template):
    assert find_fields(table_of(written(template))) == {}


def hours(start, count, apart=1):
    return [start + timedelta(hours=apart * at) for at in range(count)]


def gaps(times):
    return {later - earlier for earlier, later in pairwise(times)}


@pytest.mark.parametrize("month", range(1, 13))
def test_times_with_no_year_stay_in_order_in_the_history_and_over_later_months(month):
    first = datetime(2023, month, 3)
    every = hours(first - timedelta(days=14), 320, apart=24)
    times = fields_of(written(SYSLOG, every), found_in=written(SYSLOG, hours(first, 30)))["time"]
    assert [(t.month, t.day, t.hour) for t in times] == [(t.month, t.day, t.hour) for t in every]
    assert gaps(times) <= {timedelta(days=1), timedelta(days=2)}  # it allows for a 29 February


@pytest.mark.parametrize("start", [(2023, 12, 31), (2023, 2, 28), (2024, 2, 28)])
def test_hours_stay_an_hour_apart_over_new_year_and_the_end_of_february(start):
    times = fields_of(written(SYSLOG, hours(datetime(*start), 60)))["time"]
    assert gaps(times) == {timedelta(hours=1)}


def test_rows_on_both_sides_of_the_day_when_the_year_starts_over_draw_a_warning():
    notes, lines = [], written(SYSLOG, hours(datetime(2025, 2, 14), 48))
    fields_of(lines, found_in=written(SYSLOG), notes=notes)
    assert "start over on 15 February" in said(notes)


def test_times_with_several_offsets_are_instants_and_keep_their_own_clocks():
    stamps = ["01:58:00 +0100", "01:59:00 +0100", "03:00:00 +0200", "23:31:00 -0130"]
    days = [31, 31, 31, 30]
    lines = [f'::1 - - [{d}/Mar/2024:{s}] "GET /" 200 1' for d, s in zip(days, stamps, strict=True)]
    assert gaps(fields_of(lines)["time"]) == {timedelta(minutes=1)}
    assert [time.hour for time in fields_of(lines)["time.local"]] == [1, 1, 3, 23]


def test_the_order_of_day_and_month_comes_from_the_days_or_the_user():
    def first_day(times, date_format=None):
        table, notes = table_of(written("{t:%d/%m/%Y %T} job {n} ran", times)), []
        fields = find_fields(table, notes, Told(date_format))
        return with_fields(table, fields, []).cells["line.time"][0], said(notes)

    start = datetime(2024, 3, 4)
    assert first_day(hours(start, 40))[0] == start
    assert first_day(hours(start, 9), "%d/%m/%Y") == (start, "")
    assert "is read as a time on 03 April" in first_day(hours(start, 9))[1]


@pytest.mark.parametrize("layout", ["syslog 3164", "common access log", "json", "logfmt", "cef"])
def test_a_line_that_does_not_fit_keeps_its_row_and_is_counted(layout):
    lines, notes = written(LAYOUTS[layout][0]), []
    fields = fields_of([*lines[:3], "garbage from 10.0.0.1", None, *lines[3:], "{"], notes=notes)
    assert {len(values) for values in fields.values()} == {15}
    assert fields.pop("unparsed")[2:5] == [None, "garbage from 10.0.0.1", None]
    assert {value for values in fields.values() for value in values[3:5]} == {None}
    assert "missing for 2 lines with another layout. The first is in row 3." in said(notes)


def test_a_fraction_or_a_word_in_later_lines_is_not_misread():
    notes, lines = [], ["a=1.5 b=x", "a=oops b=x", "a=- b=x"]
    fields = fields_of(lines, found_in=["a=1 b=x", "a=2 b=y"], notes=notes)
    assert fields["a"] == [1.5, None, None]
    assert "such as 'oops', is missing in 1 row" in said(notes)


def test_durations_are_seconds():
    lines = [f"op=x took={took}" for took in ("870ms", "5.2s", "1m30s", "250µs", "1h")]
    assert fields_of(lines)["took"] == [0.87, 5.2, 90, 0.00025, 3600]


def test_only_the_hundred_commonest_fields_are_kept():
    lines, notes = [" ".join(f"k{n}=1" for n in range(count)) for count in (100, 100, 130)], []
    assert list(find_fields(table_of(lines), notes)) == [f"line.k{n}" for n in range(100)]
    assert "only the 100 commonest" in said(notes)


def test_a_field_never_takes_a_columns_name():
    cells = {"line": pl.Series(["a=1 b=2 B=3"]), "LINE.a": pl.Series(["x"])}
    table = Table(cells, dict.fromkeys(cells, Column("text")), 1)
    assert list(find_fields(table)) == ["line.b", "line.B_2"]


def test_lines_that_repeat_give_the_same_fields_as_when_each_is_parsed():
    lines = [*written(LAYOUTS["combined access log"][0]), None, "junk"]
    assert fields_of(lines * 1500, lines) == {k: v * 1500 for k, v in fields_of(lines).items()}


@pytest.mark.parametrize(
    ("layout", "named", "others"),
    [
        ("common access log", "line.status", ["line"]),
        ("syslog 3164", "line.address", ["line", "line.message"]),
        ("syslog 3164", "line", ["line.message"]),
        ("logfmt", "line.time", ["line", "line.ts"]),
    ],
)
def test_what_would_give_a_named_column_away(layout, named, others):
    table = table_of(written(LAYOUTS[layout][0]))
    assert giving_away(with_fields(table, find_fields(table), []), [named]) == others


def access_log(start):
    """Only the export fails."""
    return "".join(
        f'10.0.0.{n % 9} - - [{start + timedelta(minutes=n):%d/%b/%Y:%T} +0000] "GET /{path} '
        f'HTTP/1.1" {500 if path == "export" else 200} {n * 37 % 900}\n'
        for n, path in enumerate(["home", "cart", "export", "help", "home"] * 60)
    )


def test_rules_on_fields_are_saved_and_work_on_the_next_raw_file(saved, tmp_path):
    rules = sapwood.summarize(saved(access_log(START), "a.log"), flag="line.status >= 500")
    assert list(map(str, rules)) == ["line.path = /export"]
    rules.save(tmp_path / "rules.json")
    later = saved(access_log(START + timedelta(days=1)), "b.log")
    assert sapwood.load(tmp_path / "rules.json").predict(later).tolist() == [0, 0, 1, 0, 0] * 60


def test_a_stack_trace_is_part_of_one_anomaly(saved):
    trace = "java.io.IOException: full\n" + "\tat a.B.c(B.java:1)\n" * 40
    lines = written("{t:%F %T} INFO [web] served {n}\n", hours(START, 60))
    lines[9] = lines[9].replace("INFO [web]", "ERROR [disk]") + trace
    rules = sapwood.RuleSet([sapwood.Rule([sapwood.Condition("line", "contains", "exception")])])
    stats = rules.measure(saved("".join(lines), "a.log"), flag="line.level = 'ERROR'")[0].stats
    assert (stats.total_rows, stats.total_anomalies, stats.anomalies) == (60, 1, 1)
