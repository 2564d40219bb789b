import gzip
import json
import math
import shlex
import signal
import subprocess
import sys

import polars as pl
import pytest

import sapwood

SAPWOOD = [sys.executable, "-m", "sapwood"]
ALERTS = ["--label", "alert", "--id", "flow_id", "--check", "kind"]


@pytest.fixture
def rules_path(explained, tmp_path):
    explained.rules.save(tmp_path / "rules.json")
    return tmp_path / "rules.json"


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_results_go_to_stdout_and_notes_to_stderr(command, flows_path):
    status, out, err = command("explain", flows_path, "--label", "alert", "--check", "kind")
    assert status == 0
    assert out.startswith("4,000 rows, 140 anomalies (alert = 1).  4 rules catch 96%")
    assert "kind: port scan 48" in out
    assert err == "1 note: see --kinds.\n"
    assert "note" not in out.lower()
    assert "--keep" in command("explain", flows_path, "--label", "alert", "--kinds").err


def test_the_suggested_command_runs(command, flows_path):
    suggested = shlex.split(command("explain", flows_path, *ALERTS).out.split("See one with: ")[1])
    assert f"(flow_id {suggested[3]})" in command(*suggested[1:]).out


def test_json_is_to_dict(command, flows_path, explained):
    out = command("explain", flows_path, *ALERTS, "--json").out
    assert strict_json(out.replace("--keep time", "keep='time'")) == explained.to_dict()


def test_out_writes_five_files(command, flows_path, explained, tmp_path):
    command("explain", flows_path, *ALERTS, "--out", out := tmp_path / "new" / "folder")
    assert sorted(p.name for p in out.iterdir()) == [
        "incidents.csv",
        "reasons.csv",
        "report.html",
        "rules.json",
        "rules.txt",
    ]
    assert sapwood.load(out / "rules.json") == explained.rules
    assert pl.read_csv(out / "reasons.csv").equals(explained.to_frame())


def test_why_takes_flagged_rows_and_others(command, flows_path, explained):
    arguments = ["why", flows_path, 1, 0, "--label", "alert", "--ignore", "kind,flow_id"]
    out = command(*arguments).out
    assert f"Row 1: {explained.reasons[1]}" in out
    assert "Row 0, not flagged" in out
    reasons = strict_json(command(*arguments, "--json").out)["reasons"]
    assert [(r["row"], r["flagged"]) for r in reasons] == [(1, True), (0, False)]


def test_forest_ranks_and_filters(command, flows_path):
    arguments = ["forest", flows_path, "--label", "alert", "--ignore", "kind", "--rank", "boost"]
    assert "1,400 saplings aggregate to" in command(*arguments).out
    rules = strict_json(command(*arguments, "--above", "lift=20", "--json").out)["rules"]
    boosts = [float(rule["confidence_boost"]) for rule in rules]
    assert boosts == sorted(boosts, reverse=True)
    assert boosts[0] == math.inf
    assert min(rule["lift"] for rule in rules) > 20


@pytest.mark.parametrize("name", ["marked.csv", "marked.tsv.gz", "marked.parquet"])
def test_apply_marks_every_row(command, rules_path, flows_path, flows, tmp_path, name):
    assert "134 of 4,000" in command("apply", rules_path, flows_path, "--out", tmp_path / name).out
    path, separator = tmp_path / name, "\t" if "tsv" in name else ","
    marked = pl.read_parquet(path) if "parquet" in name else pl.read_csv(path, separator=separator)
    assert marked.columns == [*flows.columns, "rule", "rules"]
    assert (
        marked["rule"].cast(int).to_list()
        == sapwood.load(rules_path).apply(flows)["rule"].to_list()
    )
    assert marked["bytes_in"].equals(flows["bytes_in"], check_dtypes=True)


def test_apply_with_labels_says_how_rules_hold_up(command, rules_path, flows, tmp_path):
    flows[:2000].select(flows.columns[::-1]).write_csv(path := tmp_path / "new.csv")
    report = strict_json(command("apply", rules_path, path, "--label", "alert", "--json").out)
    assert report["rules"][0]["anomalies"] == (flows[:2000]["kind"] == "port scan").sum()


def test_apply_reads_new_data_as_the_old_was_read(command, saved, tmp_path):
    rows = [
        f"0{n % 9};{n % 40},5;{'bad' if n % 9 == 1 and n % 40 > 9 else 'ok'}" for n in range(360)
    ]
    command("explain", saved("\n".join(["zip;x;y", *rows])), "--label", "y", "--out", tmp_path)
    new = saved("x;zip;y\n1.234;01;bad\n1.234;1;bad\n3;01;ok\n", "new.csv")
    report = strict_json(
        command("apply", tmp_path / "rules.json", new, "--label", "y", "--json").out
    )
    assert (report["matched"], report["anomalies"]) == (1, 2)


def test_export(command, rules_path, explained):
    rules = explained.rules
    assert command("export", rules_path, "--to", "sqlite").out == rules.to_sql("sqlite") + "\n"
    query = command("export", rules_path, "--to", "postgres", "--table", "net.flows").out
    assert query.endswith('FROM "net"."flows"\n')
    sigma = command("export", rules_path, "--to", "sigma", "--logsource", "product=zeek").out
    assert sigma == rules.to_sigma(logsource={"product": "zeek"})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("explain FILE --label alret", "Did you mean 'alert'"),
        ("explain FILE --label kind", "--anomaly or --normal"),
        ("explain FILE --label alert --top 5", "--label or --top, not both"),
        ("explain FILE --top lots", "--top is a count"),
        ("explain FILE --max-rules 0", "--max-rules must be"),
        ("explain FILE --split-by service", "--split-by needs numbers or times"),
        ("explain FILE --out FILE", "--out takes a folder"),
        ("why FILE 4000 --label alert", "numbered from 0 to 3999"),
        ("why FILE F10001 --label alert", "use --id"),
        ("forest FILE --rank best", "--rank must be one of"),
        ("apply FILE FILE", "not valid JSON"),
        ("apply RULES FILE --out FILE", "is the input"),
        ("apply RULES FILE --out RULES", "is the input"),
        ("export RULES --to oracle", "--to must be one of"),
    ],
)
def test_bad_input_exits_2_with_one_message(command, flows, rules_path, tmp_path, line, cause):
    flows.write_csv(path := tmp_path / "flows.csv")
    files = {"FILE": path, "RULES": rules_path}
    status, out, err = command(*(files.get(word, word) for word in line.split()))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize("name", ["explain", "why", "forest", "apply", "monitor", "export"])
def test_help_loads_nothing_heavy(name):
    line = [sys.executable, "-X", "importtime", "-m", "sapwood", name, "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "sklearn", "polars"}


def test_after_compile_a_run_does_not_wait(command, flows_path):
    assert command("compile")[:2] == (0, "")
    assert "Compiling" not in command("explain", flows_path, *ALERTS, "--json").err


def test_gzipped_standard_input(flows_path, explained):
    packed, line = gzip.compress(flows_path.read_bytes()), [*SAPWOOD, "explain", "-", *ALERTS]
    done = subprocess.run(line, input=packed, capture_output=True, check=True)
    assert str(explained.rules[3]) in done.stdout.decode()


def test_the_first_run_says_that_it_compiles_and_ctrl_c_stops_it(flows_path, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    line = [*SAPWOOD, "explain", flows_path, *ALERTS]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert run.stderr.readline().startswith("Compiling")
        run.send_signal(signal.SIGINT)
        out, err = run.communicate(timeout=60)
    assert (run.returncode, out) == (130, "")
    assert "Traceback" not in err
    assert not list(tmp_path.rglob("*improve*")), "it went on compiling"


def test_ctrl_c_ends_a_wait_for_standard_input():
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*SAPWOOD, "explain", "-", "--progress"], **pipes) as run:
        assert run.stderr.readline().startswith(b"Reading")
        run.send_signal(signal.SIGINT)
        assert run.wait(timeout=60) == 130


def test_compiling_with_nowhere_to_keep_the_result_warns_once(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "IPythonCacheLocator")  # it finds no folder
    script = (
        "import numpy as np; from sapwood.search.binning import to_codes\n"
        "for kind in 'fd': to_codes(np.zeros((1, 1), kind), np.zeros((1, 127), kind))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stderr.count(b"Set NUMBA_CACHE_DIR") == 1


def test_a_first_run_has_another_process_compile_the_later_kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    subprocess.run([sys.executable, "-m", "sapwood.cli.compile", "reasons"], check=True)
    cached = {path.name.split("-")[0] for path in tmp_path.rglob("*.nbi")}
    assert cached >= {"saplings.grow_saplings", "pairs._cut_gains", "holes._search"}
    assert "drafts.improve" not in cached
