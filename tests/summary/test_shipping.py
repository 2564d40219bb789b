"""Rules that an analyst would ship unedited."""

import numpy as np
import polars as pl
import pytest
from tables import mixed, searched, texts

import sapwood
from sapwood import Condition, Rule
from sapwood.base.secrets import Guard
from sapwood.judge.agreement import times_found

ROWS = 2000
START = np.datetime64("2025-03-01T00:00:00", "ms")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def summary(frame, labels, **options):
    return sapwood.summarize(frame, labels, context=False, **options)


def lines(random, odd, usual):
    labels, numbers = random.random(ROWS) < 0.05, random.integers(10**6, size=ROWS)
    forms = np.where(labels, random.choice(odd, ROWS), random.choice(usual, ROWS))
    return {"line": list(map(str.format, forms, numbers))}, labels


@pytest.mark.parametrize(
    ("odd", "usual", "part"),
    [
        (["/{}/.env?a", "/{}x.env.b"], ["/{}/a.html", "/{}/b?a", "/{}x.b.c"], ".env"),
        (["agent {} ${{jndi:x/a}}"], ["agent {}", "agent {} (x) on a long line"], "${jndi:"),
        (['{}" a', 'b"{}'], ["{} a", "b{}"], '"'),
        (["x DownloadString {}"] * 3 + ["y downloadstring {}"], ["x {}", "y {}"], "DownloadString"),
    ],
)
def test_a_word_keeps_its_punctuation_and_its_commonest_spelling(random, odd, usual, part):
    rules = summary(*lines(random, odd, usual), text="line")
    assert [(c.op, c.value) for rule in rules for c in rule.conditions] == [("contains", (part,))]


def test_a_broad_word_is_not_patched_with_a_negated_one(random):
    frame, labels = lines(random, ["get secret {}"], ["get public {}"] * 30 + ["get secret ok {}"])
    rules = summary(frame, labels, text="line", max_conditions=2)
    assert rules
    assert not any(c.op == "not contains" for rule in rules for c in rule.conditions)


def test_a_text_that_only_anomalies_have_is_present_and_has_no_shape(random):
    labels = random.random(ROWS) < 0.1
    errors = [f"{n} e{n}" if odd else None for n, odd in enumerate(labels)]
    assert texts(summary({"error": errors}, labels, text="error")) == ["error is present"]


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ('curl -H "Authorization: Bearer {}" https://a.example', "sesame"),
        ("mysql -u root -p{} sales", "X9$kL2!qZ"),
        ("deploy --password {} now", "sunshine"),
        ("clone https://ann:{}@a.example/b", "sunshine"),
        ("run --id {} now", "bbf52fc0-aaaa-bbbb-cccc-ddddeeeeffff"),
        ("send {} now", "kXqZpWmRtLvNbHs"),
    ],
)
def test_a_secret_is_not_quoted_as_a_category_or_as_a_word(random, tmp_path, form, secret):
    labels = random.random(300) < 0.1
    commands = np.where(labels, form.format(secret), random.choice(["ls", "pwd"], 300))
    for options in ({}, {"text": "command"}):
        rules = summary({"command": commands}, labels, **options)
        assert np.array_equal(rules.predict({"command": commands}), labels)
        rules.save(path := tmp_path / "rules.json")
        assert secret[-6:].lower() not in path.read_text().lower()
    assert secret in texts(summary({"command": commands}, labels, categorical="command"))[0]


def test_a_token_is_not_quoted_even_where_it_alone_tells_the_anomalies(random):
    labels = np.arange(300) % 15 == 0
    usual = random.choice(["ls", "pwd", "send --to tok_Zx81Kq7LmN0pQ"], 300)
    rules = summary({"command": np.where(labels, "send --to tok_9fK2LmQ8xZ7Tt", usual)}, labels)
    assert "tok_" not in str(rules)


def test_names_codes_and_messages_are_no_secrets():
    plain = pl.Series(
        [
            *("Failed password for root", "token: expired", "http://a.example:8080/x"),
            *("DescribeDBInstances", "GetS3ObjectV2", "0xC000006A", "x7k2p9q4m1z8.com"),
            *(r"C:\Windows\SysWOW64\rundll32.exe", "XMLHttpRequest", "1%20union%20select", None),
        ]
    )
    assert Guard().without_secrets("line", plain).to_list() == plain.to_list()


@pytest.mark.parametrize("most", [1, 2])
def test_no_bound_on_dates_is_open_towards_the_future(random, most):
    times = START + np.sort(random.integers(86_400, size=ROWS)).astype("m8[s]")
    frame, labels = pl.DataFrame({"time": times}), np.arange(ROWS) >= 1800
    rules = summary(frame, labels, max_conditions=most)
    assert rules.predict(frame).tolist() == (labels & (most == 2)).tolist()
    assert not rules.predict(frame.select(pl.col("time") + pl.duration(days=1))).any()


def test_an_outage_among_steady_failures_ends_where_it_ended(random):
    minutes, cdn = np.arange(900) // 3, np.tile(list("abc"), 300)
    is_outage = (cdn == "b") & (minutes >= 150) & (minutes < 170)
    failed = random.binomial(1000, np.where(is_outage, 0.3, 0.002))
    frame = {"time": START + minutes.astype("m8[m]"), "cdn": cdn, "n": [1000] * 900, "bad": failed}
    assert np.array_equal(summary(frame, "bad", weight="n").predict(frame), is_outage)


def test_an_incident_is_told_by_what_moved(random):
    labels = np.arange(400) >= 360
    drifting = random.normal(size=(3, 400)).cumsum(axis=1) % 5
    frame = dict(zip(("cpu", "disk", "queue"), drifting, strict=True))
    frame["queue"] = frame["queue"] + 4.5 * labels
    frame["time"] = START + (5 * np.arange(400)).astype("m8[m]")
    (rule,) = summary(frame, labels)
    assert "queue" in rule.columns
    assert "time" not in rule.columns


def test_a_behaviour_is_shown_beside_a_fixed_size(random):
    labels = random.random(ROWS) < 0.1
    frame = {
        "bytes": np.where(labels, 335, 2 * random.integers(2000, size=ROWS)),
        "jitter": np.where(labels & (random.random(ROWS) < 0.96), 0, 1) + random.random(ROWS),
    }
    (rule,) = summary(frame, labels)
    assert {each.columns for each in (rule, *rule.alternatives)} == {("bytes",), ("jitter",)}


def test_an_address_is_the_alternative_to_a_behaviour(random):
    labels = random.random(ROWS) < 0.1
    frame = {
        "ip": np.where(labels, "10.0.0.9", "10.0.0.1"),
        "event": np.where(labels, "scan", "ok"),
    }
    (rule,) = summary(frame, labels)
    assert (str(rule), texts(rule.alternatives)) == ("event = scan", ["ip = 10.0.0.9"])


def test_a_category_is_tested_once_and_named_for_what_matches(random):
    names = [f"{kind}_{part}" for kind in ("ftp", "http", "auth") for part in "abcdefgh"]
    frame = {"service": random.choice(names, ROWS), "flag": random.choice(list("RSTU"), ROWS)}
    labels = np.isin(frame["service"], names[1:8]) & (frame["flag"] != "R")
    (rule,) = summary(frame, labels)
    assert [(c.columns, c.op) for c in rule.conditions] == [(("flag",), "in"), (("service",), "in")]
    assert np.array_equal(rule.matches(frame), labels)


def test_a_twin_tells_the_anomalies_as_a_better_column_does(random):
    level, noise, idle = random.normal(size=(3, ROWS))
    frame = {"blurred": level + 0.3 * noise, "level": level, "idle": idle, "idle too": 2 * idle}
    assert searched(frame, level > 1.5).grid.twins == {"blurred"}


def test_the_order_of_the_columns_changes_nothing():
    frame, labels = mixed(3, 600)
    one, other = (
        summary(frame.select(names), labels) for names in (frame.columns, frame.columns[::-1])
    )
    assert texts(one) == texts(other) != []


def test_a_search_found_a_rule_if_it_tests_its_columns_and_matches_its_anomalies():
    values = np.arange(100.0)
    sample = searched({"a": values % 97 / 2, "b": values % 97 / 4}, values % 97 > 80).sample
    rule, looser, elsewhere, other_column = (
        Rule([Condition(*test)])
        for test in (("a", ">", 40), ("a", ">", 42), ("a", ">", 47), ("b", ">", 20))
    )
    assert (
        times_found(rule, [[rule], [elsewhere, looser], [elsewhere], [other_column], []], sample)
        == 2
    )
