import csv

import numpy as np
import polars as pl
from markupsafe import escape

import sapwood

ODD = np.arange(400) % 20 == 0
NAME, VALUE = "=SUM(A1)<b>[red]", "\x1b[2J[/red]:smile:"
FRAME = pl.DataFrame({NAME: np.where(ODD, VALUE, "@b"), "n": -(np.arange(400) % 7), "label": ODD})
SHOWN = r'"=SUM(A1)<b>[red]" = e"\x1b[2J[/red]:smile:"'


def test_users_text_stays_text_in_notebooks():
    result = sapwood.explain(FRAME, "label")
    for shown in (result, result.rules, result.reasons[0]):
        assert SHOWN in repr(shown)
        assert escape(SHOWN) in shown._repr_html_()


def test_users_text_stays_text_on_a_terminal_and_in_spreadsheets(command, tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "200")
    FRAME.write_csv(path := tmp_path / "rows.csv")
    explained = command("explain", path, "--label", "label", "--kinds", "--out", tmp_path)
    assert SHOWN in explained.out
    assert "\x1b[2J" not in explained.out + explained.err
    assert pl.read_csv(tmp_path / "reasons.csv")["reason"][0] == SHOWN
    marked = list(csv.reader(command("apply", tmp_path / "rules.json", path).out.splitlines()))
    assert [marked[0][0], *marked[2][:2]] == [f"'{NAME}", "'@b", "-1"]
