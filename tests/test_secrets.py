"""No output holds a secret, unless `keep` asks for it."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import sapwood

ROWS = np.arange(600)
LABELS = (ROWS // 30) % 10 == 4
SECRETS = ("tulipgarden", "9fK2LmQ8xZ7TtR4vB1nC", "ann.lee")


def frame(is_secret):
    url = f"/in?pwd={SECRETS[0]}&to={SECRETS[2]}%40example.org"
    return pl.DataFrame(
        {
            "time": [datetime(2025, 3, 3) + timedelta(minutes=n) for n in ROWS.tolist()],
            "bytes": np.where(LABELS, 9000, 100 + ROWS * 7 % 50),
            "url": np.where(is_secret, url, "/ping"),
            "sessionToken": np.where(is_secret, SECRETS[1], "none"),
        }
    )


def leaked(text):
    return [secret for secret in SECRETS if secret in text]


def test_incidents_and_the_rows_in_the_report_are_masked(tmp_path):
    result = sapwood.explain(frame(LABELS), LABELS)
    assert "/in?pwd=***&to=***" in json.dumps(result.to_dict()["incidents"])
    assert not leaked(json.dumps(result.to_dict()["incidents"]))
    result.to_html(tmp_path / "report.html")
    assert "/in?pwd=***" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("keep", [None, ["url", "sessionToken"]])
def test_an_allow_list_closes_a_secrets_column_without_quoting_it(tmp_path, keep):
    rules = sapwood.allow_list(frame(~LABELS), LABELS, keep=keep)
    assert rules.predict(frame(~LABELS)).tolist() == (~LABELS).tolist()
    assert not rules.predict(frame(~LABELS).with_columns(url=pl.lit("/admin"))).any()
    rules.save(tmp_path / "rules.json")
    assert leaked((tmp_path / "rules.json").read_text()) == (list(SECRETS) if keep else [])


def test_no_output_holds_a_secret(tmp_path):
    result = sapwood.explain(frame(LABELS).drop("bytes"), LABELS)
    result.to_html(tmp_path / "report.html")
    result.rules.save(tmp_path / "rules.json")
    files = (path.read_text("utf-8") for path in tmp_path.iterdir())
    texts = [repr(result), json.dumps(result.to_dict()), result.to_frame().write_csv(), *files]
    assert not leaked("".join(texts))


@pytest.mark.parametrize("form", ["login attempt [{}/{}] failed", "{} tried {}", "{1} by {0}"])
def test_a_text_that_echoes_a_secret_column_is_masked(tmp_path, form):
    passwords = np.where(LABELS, SECRETS[0], np.array(["crocus9", "dahlia", "begonia"])[ROWS % 3])
    users = np.array(["ann", "bo"])[ROWS % 2]
    logins = frame(LABELS).select(
        "time",
        password=pl.Series(passwords),
        message=pl.Series(list(map(form.format, users, passwords))),
        slow=pl.Series(LABELS),
    )
    result = sapwood.explain(logins, LABELS, ignore="password")
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not leaked(page + json.dumps(result.to_dict()) + result.to_frame().write_csv())
    kept = sapwood.explain(logins, LABELS, ignore=["password", "slow"], keep="message")
    assert leaked(json.dumps(kept.to_dict()))


def test_a_chart_names_no_text_that_echoes_a_secret(tmp_path):
    passwords = np.array([SECRETS[0], SECRETS[0], "crocus9", "dahlia"])[ROWS % 4]
    logins = pl.DataFrame({"password": passwords}).with_columns(
        message=pl.when(pl.Series(LABELS))
        .then(pl.lit("login refused"))
        .otherwise(pl.format("login [ann/{}]", "password"))
    )
    result = sapwood.explain(logins, LABELS)
    result.to_html(tmp_path / "report.html")
    assert not leaked((tmp_path / "report.html").read_text("utf-8"))
    result.rules.save(tmp_path / "rules.json")
    loaded = sapwood.load(tmp_path / "rules.json")
    typed = sapwood.RuleSet(['message = "login refused"'])
    plots = [result.rules[0].plot()]
    for rules in (loaded, typed):
        plots += [rules[0].plot(logins, LABELS), rules.measure(logins, LABELS)[0].plot()]
    for plot in plots:
        names = [label.get_text() for label in plot.get_yticklabels()]
        assert any("refused" in name for name in names)
        assert not leaked("".join(names))


def test_no_note_quotes_the_words_among_numeric_passwords(tmp_path):
    passwords = [*map(str, 100_000 + ROWS[2:]), SECRETS[0], SECRETS[0]]
    frame(LABELS).with_columns(password=pl.Series(passwords)).write_csv(tmp_path / "logins.csv")
    measured = sapwood.RuleSet(["bytes > 500"]).measure(tmp_path / "logins.csv", LABELS)
    assert measured[0].stats.precision == 1
    assert not leaked("".join(map(str, measured.notes)))
    notes = "".join(map(str, sapwood.summarize(tmp_path / "logins.csv", LABELS).notes))
    assert "2 other cells as missing: '***'" in notes
    assert not leaked(notes)
