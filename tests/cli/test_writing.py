"""Output is written whole or not at all, and never over the input."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.base.output import write_together


@pytest.fixture
def rules_path(tmp_path):
    RuleSet([Rule([Condition("ports_tried", ">=", 10)])]).save(tmp_path / "rules.json")
    return tmp_path / "rules.json"


@contextmanager
def little_room(most_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["rows/a.parquet", "rows/new.parquet", "link.parquet"])
def test_apply_leaves_its_input_folder_alone(command, rules_path, flows, tmp_path, name):
    (folder := tmp_path / "rows").mkdir()
    flows.write_parquet(part := folder / "a.parquet")
    (tmp_path / "link.parquet").symlink_to(part)
    before = part.read_bytes()
    status, _, err = command("apply", rules_path, folder, "--out", tmp_path / name)
    assert (status, [path.read_bytes() for path in folder.iterdir()]) == (2, [before])
    assert "the input" in err


def test_files_are_replaced_together_or_not_at_all(tmp_path):
    small, large = tmp_path / "small", tmp_path / "large"
    small.write_text("old")
    writers = {small: lambda p: p.write_text("new"), large: lambda p: p.write_text("x" * 9999)}
    with pytest.raises(InputError, match=r"Cannot write .*large: File too"), little_room(100):
        write_together(writers)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_folder_is_checked_before_the_data_is_read(command, saved, tmp_path):
    (tmp_path / "out" / "report.html").mkdir(parents=True)
    for out in (tmp_path / "out", saved("") / "below"):
        status, _, err = command("explain", tmp_path / "absent.csv", "--out", out)
        assert (status, err[:19]) == (2, "Error: Cannot write")


@pytest.mark.parametrize("name", ["marked.parquet", "marked.csv"])
def test_no_room_for_a_table(command, rules_path, flows, tmp_path, name):
    flows.write_parquet(path := tmp_path / "flows.parquet")
    with little_room(1000):
        status, _, err = command("apply", rules_path, path, "--out", tmp_path / name)
    assert (status, err) == (2, f"Error: Cannot write {tmp_path / name}: File too large.\n")
    assert set(tmp_path.iterdir()) == {path, rules_path}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's full device")
def test_no_room_for_standard_output(rules_path):
    line = [sys.executable, "-m", "sapwood", "export", rules_path, "--to", "sqlite"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"
    assert done.returncode == 2


def test_a_closed_pipe_is_not_taken_for_drift(rules_path, flows_path):
    reading, writing = os.pipe()
    os.close(reading)
    line = [sys.executable, "-m", "sapwood", "monitor", rules_path, flows_path]
    done = subprocess.run(line, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
