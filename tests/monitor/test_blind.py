"""A rule that can no longer see its columns is a failure."""

import json

import numpy as np
import polars as pl
import pytest

import sapwood

ROWS = np.arange(900)
LABELS = (ROWS >= 400) & (ROWS < 500)  # one burst, so that a fall to nothing proves nothing
FRAME = pl.DataFrame(
    {"ts": 1_700_000_000 + 60 * ROWS, "took": 100.0 + ROWS * 37 % 90 + 900 * LABELS, "x": ROWS % 5}
)


def lines(form):
    rows = FRAME.select(pl.from_epoch("ts"), "took").rows()
    return "".join(f"{when:{form}} web1 app[7]: done took={took} ok=1\n" for when, took in rows)


@pytest.fixture
def rules(tmp_path):
    sapwood.summarize(FRAME, LABELS, ignore="ts").save(path := tmp_path / "rules.json")
    return path


@pytest.mark.parametrize(
    "took", [pl.lit(None, pl.Float64), pl.col("took") / 1000, pl.lit(0)], ids=str
)
def test_an_emptied_or_rescaled_column_fails(command, rules, tmp_path, took):
    FRAME.with_columns(took=took).write_csv(file := tmp_path / "new.csv")
    outcome = command("monitor", rules, file)
    assert outcome.status == 1
    assert "Rule 1 has gone blind" in outcome.out
    assert "Bursts" not in outcome.out
    document = json.loads(command("monitor", rules, file, "--json").out)
    assert (document["drifted"], document["rules"][0]["verdict"]) == (True, "blind")
    assert command("apply", rules, file, "--out", tmp_path / "marked.csv").status == 1
    assert pl.read_csv(tmp_path / "marked.csv").height == len(FRAME)


def test_a_quiet_day_or_a_column_that_no_rule_reads_does_not(command, rules, tmp_path):
    FRAME.head(60).with_columns(x=None).write_csv(file := tmp_path / "new.csv")
    assert command("apply", rules, file).status == 0
    assert "blind" not in command("monitor", rules, file).out


def test_lines_that_no_longer_parse_fail(saved):
    rules = sapwood.summarize(saved(lines("%b %e %H:%M:%S"), "old.log"), LABELS, context=False)
    assert rules[0].columns == ("line.took",)
    result = rules.monitor(saved(lines("%d.%m. %Hh%M"), "new.log"))
    assert result.to_dict()["rules"][0]["verdict"] == "blind"


def test_a_key_that_json_has_lost_fails(rules, tmp_path):
    FRAME.drop("took").write_ndjson(file := tmp_path / "new.jsonl")
    assert "gone blind" in repr(sapwood.load(rules).monitor(file))
