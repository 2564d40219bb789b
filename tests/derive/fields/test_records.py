"""Every value of a record reaches the rules, whatever holds the record."""

import json
from contextvars import copy_context
from datetime import timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from databases import LOADERS
from derive.fields.layouts import START, fields_of, table_of, written
from typer.testing import CliRunner

import sapwood
from sapwood import DataWarning, InputError
from sapwood.base.options import resolve
from sapwood.cli.app import app
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import Told, find_fields
from sapwood.derive.fields.unread import largely_unread
from sapwood.engines.loading import load
from sapwood.engines.opening import open_population
from sapwood.export.dialects import DIALECTS
from sapwood.export.sql_extracts import extract_sql
from sapwood.prepare.reading import read_columns
from sapwood.prepare.request import Request
from sapwood.read.reader import Reader

TIMES = [START + timedelta(seconds=7 * step) for step in range(200)]
LOGIN = "Failed password for ann from {ip} port {n}7 ssh2"


def lines_of(template):
    return written(template, TIMES)


def cells_of(data):
    request = Request(resolve({}))
    table = read_columns(load(data, request.options), request).population.glance()
    return {name: cells.to_list() for name, cells in table.cells.items()}


def text_of(lines):
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("container", ["log", "json", "csv", "frame"])
def test_a_message_is_split_alike_in_any_container(saved, container):
    messages = lines_of(LOGIN)
    frame = pl.DataFrame({"line": messages, "n": range(200)})
    data = {
        "log": saved(text_of(lines_of("{t:%b %e %T} h sshd[1]: " + LOGIN)), "a.log"),
        "json": saved(frame.write_ndjson(), "a.jsonl"),
        "csv": saved(frame.write_csv()),
        "frame": frame,
    }[container]
    cells = cells_of(data)
    assert (cells["line.address"][:2], cells["line.port"][:2]) == (
        ["10.0.0.1", "10.0.0.2"],
        [17, 27],
    )


def test_categories_and_values_that_a_column_holds_give_no_fields():
    bands = ["26 to 30", "31 to 35", "more than 35"] * 100
    assert list(cells_of({"age": bands})) == ["age"]
    record = {"said": lines_of(LOGIN), "ip": lines_of("{ip}")}
    assert list(cells_of(record)) == ["said", "ip", "said.port"]


def test_a_message_stays_in_the_rules_beside_its_values():
    lines = [
        f"job {n} {'aborted' if n % 9 == 0 else 'finished'} after {n % 7} tries" for n in range(300)
    ]
    rules = sapwood.summarize({"text": lines}, ["aborted" in line for line in lines])
    assert list(map(str, rules)) == ['text contains "aborted"']


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_list_of_named_values_gives_fields_that_duckdb_finds_too(tmp_path, name):
    items = [
        [{"Name": "Who", "Value": f"u{n % 3}"}, {"Name": "Type", "Value": str(n % 10)}]
        for n in range(200)
    ]
    frame, path = (
        pl.DataFrame({"event": [{"data": held} for held in items], "k": 1}),
        tmp_path / name,
    )
    (frame.write_ndjson if "json" in name else frame.write_parquet)(path)
    rules = sapwood.summarize(path, [n % 10 == 9 for n in range(200)])
    assert rules[0].columns == ("event.data.Type",)
    found = duckdb.sql(f"SELECT {rules.to_sql('duckdb')} FROM '{path}'").fetchall()
    assert found == [(n % 10 == 9,) for n in range(200)]


def test_bytes_among_texts_are_text(saved):
    rows = [{"MESSAGE": "up"}, {"MESSAGE": [*b"down\r", 255]}]
    assert cells_of(saved(text_of(map(json.dumps, rows)), "a.json"))["MESSAGE"] == [
        "up",
        "down\r\\xff",
    ]


@pytest.mark.parametrize("between", ["", "\n", "\r\n  "])
def test_xml_events_are_rows_however_their_lines_break(saved, between):
    event = "<Event xmlns='x'>{0}<EventID>{1}</EventID>{0}<Data Name='Who'>a,b</Data>{0}</Event>"
    events = between.join(event.format(between, number) for number in (4624, 4625))
    cells = cells_of(saved(f'<?xml version="1.0"?>\n<Events>{events}</Events>', "a.xml"))
    assert (cells["line.EventID"], cells["line.Who"]) == ([4624, 4625], ["a,b"] * 2)


def test_event_viewers_sixth_field_is_the_message(saved):
    message = "An account logged on.\r\n\r\nSubject:\r\n" + "\tName:\t\tann\r\n" * 30
    rows = "".join(
        f'Audit,3/14/2024 3:09:{n} PM,Security,4624,Logon,"{message}"\r\n' for n in range(10, 40)
    )
    cells = cells_of(saved("Keywords,Date and Time,Source,Event ID,Task Category\r\n" + rows))
    assert cells["Event ID"] == [4624] * 30
    assert cells["Message"][0].startswith("An account")


@pytest.mark.parametrize(
    "template",
    [
        '{t:%FT%T}Z INFO {{"ms":{n},"user":"ann"}}',
        "[pid: {n}|app: 0|req: 1] [{t:%c}] GET /",
        "{t:%FT%T}Z\terror\tsend failed\nmain.send\n  main.go:{n}",
        "{t:%F %T} INFO saw ann, bo, and cy",
        "{t:%F %T} UTC [7] LOG: select\n\ta\n\tfrom b",
    ],
)
def test_a_log_with_delimiters_is_no_table(saved, template):
    assert cells_of(saved(text_of(lines_of(template)), "messages"))["line"] == lines_of(template)


def test_rare_keys_and_prose_are_found_among_many_records():
    lines = [
        f"ts=2024-03-14T10:00:00Z op={'get' if n % 2 else f'put ms={n}'}" for n in range(30_000)
    ]
    lines[12_345] += " error=deadlock"
    lines[23_456] = "disk failure"
    fields = fields_of(lines)
    assert (fields["ms"][2], fields["error"][12_345]) == (2, "deadlock")
    assert fields["unparsed"][23_455:23_457] == [None, "disk failure"]


def test_labels_bring_out_a_value_that_few_lines_have():
    lines = [f"2024-03-14 10:00:00 INFO served page {n % 50}" for n in range(8_000)]
    for at in range(0, 8_000, 400):
        lines[at] = f"2024-03-14 10:00:00 INFO retried {at // 400} times"
    assert "line.retried" not in find_fields(table_of(lines))
    assert "line.retried" in sapwood.explain({"line": lines}, np.arange(8_000) % 400 == 0).kinds


@pytest.mark.parametrize(
    ("usual", "forged", "field"),
    [
        (LOGIN, "Failed password for 10.9.9.9 from {ip} port 4 ssh2", "address"),
        (LOGIN, 'Failed password for "x from 10.9.9.9 port 1 from {ip} port 4 ssh2', "address"),
        (LOGIN, "Connection closed by invalid user 10.9.9.9 {ip} port 4", "address"),
        (LOGIN, 'denied "from 10.9.9.9" at {ip} for "from 10.9.9.9"', "address"),
        ("user=ann src={ip} ok=1", 'user="x src=10.9.9.9 y" src={ip} ok=1', "src"),
        ("user='ann' src={ip} ok=1", "user='x src=10.9.9.9 y' src={ip} ok=1", "src"),
    ],
)
def test_what_a_stranger_writes_is_not_taken_for_a_field(usual, forged, field):
    header = "{t:%b %e %T} h app[1]: "
    found = fields_of(written(header + forged), found_in=written(header + usual))
    assert found[field][0] == "10.0.0.1"


def test_a_users_name_in_an_access_log_may_have_spaces():
    line = '{ip} - NAME [{t:%d/%b/%Y:%T} +0000] "GET / HTTP/1.1" 401 {n}'
    found = fields_of(written(line.replace("NAME", "john doe")), found_in=written(line))
    assert (found["user"][0], found["status"][0]) == ("john doe", 401)


def test_an_address_is_taken_out_of_an_endpoint_or_a_chain():
    cells = cells_of(
        {"peer": ["10.0.0.1:80", "[2001:db8::1]:443"], "via": ["10.0.0.2, 10.9.9.9", "10.0.0.3"]}
    )
    assert (cells["peer.address"], cells["peer.port"]) == (["10.0.0.1", "2001:db8::1"], [80, 443])
    assert cells["via.address"] == ["10.0.0.2", "10.0.0.3"]


def test_a_value_at_the_end_of_an_unfinished_line_fires_no_rule(saved):
    lines = [
        f"ts=2024-03-14T10:00:00Z bytes={n % 30 if n % 25 == 0 else 8000 + n}" for n in range(500)
    ]
    rules = sapwood.summarize({"line": lines}, np.arange(500) % 25 == 0)
    with pytest.warns(DataWarning, match="may be cut short"):
        assert rules.predict(saved("\n".join(lines[:3])[:-3], "a.log")).tolist() == [1, 0, 0]
    assert rules.predict(saved("\n".join(lines[:3])[:-3] + "\n", "a.log")).tolist() == [1, 0, 1]


HIDDEN = "{t:%F %T} INFO done cost{n}u"


def test_a_field_of_the_users_own_is_saved_with_its_rule(saved, tmp_path):
    path, rules = saved(text_of(lines_of(HIDDEN)), "a.log"), tmp_path / "out"
    flag = "line.time > '2024-03-14 22:26:05'"
    arguments = ["explain", str(path), "--flag", flag, "--field", r"cost=cost(\d+)u"]
    assert (
        copy_context()
        .run(CliRunner().invoke, app, [*arguments, "--keep", "line.cost", "--out", str(rules)])
        .exit_code
        == 0
    )
    assert sapwood.load(rules / "rules.json").predict(
        {"line": ["cost7u", "cost700u"]}
    ).tolist() == [False, True]


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "spark"])
def test_a_users_pattern_means_the_same_in_sql(engine, request):
    lines = ["a.b cost 12 $34 x", "COST ٣ 56", "[x] 8", None]
    patterns = [r"\bcost.*?(\d+)", r"(?i)^cost\D+(?P<n>\d+)$", r"[$\[](\w+)", r"\d$", r"\$(\S+)"]
    told = Told(patterns={f"f{n}": pattern for n, pattern in enumerate(patterns)})
    fields = find_fields(table_of(lines), told=told)
    cells = with_fields(table_of(lines), fields, []).cells
    assert [cells[name][0] for name in fields] == [12, None, "34", None, 34]
    run = LOADERS[engine](pl.DataFrame({"line": lines, "n": range(len(lines))}), request)
    columns = ", ".join(extract_sql(field, "line", DIALECTS[engine]) for field in fields.values())
    expected = list(zip(*(cells[name] for name in fields), strict=True))
    assert list(map(tuple, run(f"SELECT {columns} FROM rows ORDER BY n"))) == expected


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("cost(", "unterminated"),
        (r"(?<=cost)\d+", "Look-arounds"),
        (r"(c)\1", "backreferences"),
        (r"(c)(\d)", "several groups"),
        (r"c{300}", "every engine"),
        (r"price (\d+)", "matches no text"),
    ],
)
def test_a_bad_pattern_is_refused(pattern, cause):
    with pytest.raises(InputError, match=f"the pattern for 'x'.*{cause}"):
        find_fields(table_of(lines_of(HIDDEN)), told=Told(patterns={"x": pattern}))


def test_figures_in_no_field_are_counted_as_unread():
    def unread(template):
        table = table_of(lines_of(template))
        return largely_unread(with_fields(table, find_fields(table), []))

    assert unread(HIDDEN) == {"line": 1}
    assert unread("{t:%F %T} INFO " + LOGIN) == {}


def test_a_cell_that_is_no_number_is_kept_as_it_was_written(saved):
    path = saved("dose,k\n" + "".join(f"{cell},1\n" for cell in [*range(30), "1xx19", "NA"]))
    opened = open_population(load(path, resolve({})), resolve({}), lambda _: Reader())
    assert opened.population.columns["dose"].source.strays == {30: "1xx19"}
