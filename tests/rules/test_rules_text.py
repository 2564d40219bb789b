"""rules.txt and --rule."""

import json
from pathlib import Path

import pytest

import sapwood
from sapwood import InputError, RuleSet

EXAMPLES = Path(__file__).parents[2] / "examples"
AUTH, NEXT = EXAMPLES / "auth.log", EXAMPLES / "auth-next.log"


def test_a_set_survives_as_text_and_as_json_before_it_meets_data(tmp_path):
    rules = RuleSet(["v = 1.10 and 1 s < took <= 2 s", 'count(where a = e"x\\n", per b, 1h) > 2'])
    for name in ("rules.txt", "rules.json"):
        rules.save(tmp_path / name)
        assert list(map(str, sapwood.load(tmp_path / name))) == list(map(str, rules))
        assert sapwood.load(tmp_path / name).notes == ()


def test_a_file_as_an_editor_on_windows_saves_it(saved):
    path = saved("\ufeff# mine\r\n\r\n  a > 1  # why\r\n\tb = 'x # y'", "RULES.TXT")
    assert sapwood.load(path) == RuleSet(["a > 1", "b = 'x # y'"])
    with pytest.raises(InputError, match="not UTF-8"):
        sapwood.load(saved("a > 1".encode("utf-16"), "rules.txt"))


def test_json_that_an_earlier_release_saved_under_a_txt_name(saved):
    old = EXAMPLES.parent / "tests" / "fixtures" / "rules-v2.json"
    assert sapwood.load(saved(old.read_bytes(), "rules.txt")) == sapwood.load(old)


def test_an_allow_list_stays_one(command, tmp_path):
    command(
        "allow",
        EXAMPLES / "alerts.csv",
        "--label",
        "verdict",
        "--out",
        tmp_path,
    )
    expected = command("export", tmp_path / "rules.json", "--to", "kusto").out
    (tmp_path / "rules.json").unlink()
    assert "allow-list" in repr(sapwood.load(tmp_path / "rules.txt"))
    assert command("export", tmp_path / "rules.txt", "--to", "kusto").out == expected


def test_find_edit_measure_export(command, tmp_path):
    flag = "line.message like 'Failed%'"
    assert command("explain", AUTH, "--flag", flag, "--out", tmp_path).status == 0
    text, record = tmp_path / "rules.txt", sapwood.load(tmp_path / "rules.json")
    assert repr(sapwood.load(text)) == repr(record)

    text.write_text(text.read_text() + "line.address in network 203.0.113.0/24\n")
    edited = sapwood.load(text)
    assert (edited[0].stats, edited[-1].stats, edited.held_out) == (record[0].stats, None, None)
    assert "so far" in command("apply", text, AUTH, "--flag", flag).out
    exported = command("export", text, "--to", "duckdb")
    assert "regexp" in exported.out

    (tmp_path / "rules.json").unlink()
    assert "give --data FILE" in command("export", text, "--to", "duckdb").err
    settled = command("export", text, "--to", "duckdb", "--data", AUTH)
    assert settled.out.splitlines()[-1] == exported.out.splitlines()[-1]


def test_a_rule_needs_no_file(command, flows_path):
    rules = ("--rule", "ports_tried >= 12", "--rule", "failed_logins >= 4")
    applied = json.loads(command("apply", *rules, flows_path, "--label", "alert", "--json").out)
    assert [rule["anomalies"] for rule in applied["rules"]] == [48, 36]
    assert command("monitor", flows_path, *rules).status == 0
    assert '"ports_tried" >= 12' in command("export", *rules, "--to", "duckdb").out
    counting = ("--rule", "count(per line.address, 10m) >= 28")
    assert "event_count" in command("export", *counting, "--to", "sigma").out
    assert command("monitor", NEXT, *counting, "--history", AUTH, "--every", "1h").status == 0
    assert "Give a rules file" in command("apply", flows_path).err
    assert "needs --data" in command("export", *rules, "--to", "sqlite", "--missing", "0").err


def test_an_error_names_the_line(command, saved, flows_path):
    path = saved("# mine\nduration > 1\nduration > 1 and port_tried > 3 \x1b\n", "rules.txt")
    status, _, error = command("apply", path, flows_path)
    assert (status, "\x1b" in error) == (2, False)
    path.write_text(path.read_text().replace("\x1b", ""))
    assert command("apply", path, flows_path).err.splitlines() == [
        "Error: rules.txt, line 3: There is no column 'port_tried'. Did you mean 'ports_tried'?",
        "  duration > 1 and port_tried > 3",
        "                   ^",
    ]
