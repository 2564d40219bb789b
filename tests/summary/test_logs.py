import numpy as np
import polars as pl
import pytest
from tables import noted, texts

import sapwood
from benchmarks.common import log_lines
from sapwood import InputError
from sapwood.export.targets import expresses

ROWS = 3000
EXAMPLE = "examples/processes.csv"


@pytest.fixture
def random():
    return np.random.default_rng(0)


def found(frame, labels, **options):
    rules = sapwood.summarize(frame, labels, **options)
    assert np.array_equal(rules.predict(frame), labels)
    return texts(rules)


def test_whole_words_are_named_and_numbers_are_not():
    frame, labels = log_lines(ROWS)
    assert found(frame, labels) == ['line contains {"denied", "panic"}']


def test_a_word_inside_a_normal_one_is_told_by_its_space_and_not_by_a_negation(random):
    verbs = random.choice(["Fail", "failover", "start", "stop"], ROWS, p=[0.05, 0.1, 0.4, 0.45])
    frame = {"line": [f"job did {verb} {n} times" for n, verb in enumerate(verbs)]}
    assert found(frame, verbs == "Fail") == ['line contains "Fail "']


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_on_text_give_no_rule(seed):
    assert not sapwood.summarize(
        log_lines(ROWS)[0], np.random.default_rng(seed).random(ROWS) < 0.05
    )


@pytest.mark.parametrize(
    ("odd", "usual", "part"),
    [
        ("/{}/../f{}", ["/{}/f{}", "/{}/./long/f{}"], "../"),
        ("/f{}%00", ["/f{}%20", "/f{}100"], "%00"),
        ("run {} -e x{}", ["run {} -f x{}", "run-e {} -o x{}"], " -e "),
        ("curl {} | sh", ["curl {} | wc", "curl sh {}"], "| sh"),
        (
            "{} not granted",
            ["{} granted, not due", "{} not cleared", "{} granted"],
            "not granted",
        ),
        ("用户{}登录失败", ["用户{}登录成功", "用户{}登录失效"], "登录失败"),
    ],
)
def test_phrases_flags_and_symbols_where_no_word_will_do(random, odd, usual, part):
    labels, numbers = random.random(ROWS) < 0.05, random.integers(10**6, size=(ROWS, 2))
    forms = np.where(labels, odd, random.choice(usual, ROWS))
    frame = {"line": [form.format(*each) for form, each in zip(forms, numbers, strict=True)]}
    assert found(frame, labels, text="line") == [f'line contains "{part}"']
    assert str(sapwood.explain(frame, labels, text="line").why(labels.argmax()).rule) == (
        f'line contains "{part}"'
    )


def test_a_file_name_is_the_end_of_its_path(random):
    names = random.choice(["cmd.exe", "notepad.exe", "excel.exe"], ROWS, p=[0.05, 0.5, 0.45])
    frame = {"image": [f"C:\\Users\\u{n}\\{name}" for n, name in enumerate(names)]}
    assert found(frame, names == "cmd.exe") == ['image ends with "\\cmd.exe"']


def test_a_table_of_names_alone_is_told_by_their_shape(random):
    labels = random.random(ROWS) < 0.1
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    names = ["".join(random.choice(letters, random.integers(5, 11) + 12 * odd)) for odd in labels]
    (rule,) = found({"domain": names}, labels)
    assert rule.startswith("length(domain) >= ")


@pytest.mark.parametrize(
    ("usual", "odd", "rule"),
    [
        ("10.{}.{}.7", "10.66.{}.{}", "src in network 10.66.0.0/16"),
        ("192.168.{}.{}:443", "{}7.3.{}.9:443", "src not in a private network"),
        ("2001:db8:1:{}::{}", "[2001:db8:2:{}::{}]:80", "src in network 2001:db8:2::/48"),
    ],
)
def test_the_widest_network_that_fits(random, usual, odd, rule):
    labels = random.random(ROWS) < 0.05
    parts = random.integers(1, 10, (ROWS, 2))
    addresses = [
        (odd if flag else usual).format(*each) for flag, each in zip(labels, parts, strict=True)
    ]
    assert found({"src": addresses}, labels) == [rule]


def test_one_hour_is_one_condition(random):
    minutes = np.sort(random.integers(30 * 24 * 60, size=ROWS))
    frame = {"time": np.datetime64("2025-01-01", "ms") + minutes.astype("m8[m]")}
    assert found(frame, minutes // 60 % 24 == 3) == ["hour(time) = 3"]


def test_commands_that_differ_only_in_a_flag_are_no_identifiers(random):
    flags = random.choice(["-e", "-f", "-o"], ROWS, p=[0.05, 0.5, 0.45])
    frame = {"command": [f"run {flag} job{1000 + n}" for n, flag in enumerate(flags)]}
    assert found(frame, flags == "-e") == ['command contains "run -e"']


def test_a_list_holds_a_value(random):
    ports = [
        random.choice([22, 80, 443, 8080, 4444], 2, p=[0.3, 0.3, 0.3, 0.08, 0.02]).tolist()
        for _ in range(ROWS)
    ]
    labels = np.array([4444 in each for each in ports])
    assert found(pl.DataFrame({"ports": ports}), labels) == ["ports contains 4444"]


@pytest.mark.parametrize("days", [7, 40])
def test_a_day_is_a_range_of_dates_and_not_a_weekday(random, days):
    seconds = np.sort(random.integers(days * 86_400, size=ROWS))
    times = (np.datetime64("2025-03-01T00:00:00") + seconds).astype("M8[ms]")
    rules = sapwood.summarize({"time": times, "x": random.random(ROWS)}, seconds // 86_400 == 3)
    assert texts(rules) == ["2025-03-04 <= time <= 2025-03-05"]
    assert rules[0].cautions == ("holds only for these dates in time",)


@pytest.mark.parametrize("seed", range(6))
def test_a_local_day_runs_between_local_midnights(seed):
    seconds = np.sort(np.random.default_rng(seed).integers(14 * 86_400, size=3_000))
    times = pl.Series((np.datetime64("2025-01-01T00:00:00") + seconds).astype("M8[ms]"))
    rows = {"time": times.dt.replace_time_zone("Europe/Prague")}
    assert texts(sapwood.summarize(rows, seconds // 86_400 == 8)) == [
        "2025-01-09 <= time <= 2025-01-10"
    ]


def test_what_may_not_recur_gives_way_to_what_does_about_as_well(random):
    labels = random.random(ROWS) < 0.1
    frame = {
        "ip": np.where(labels, "10.0.0.9", "10.0.0.1"),
        "src_port": np.where(labels, 60_000, 40_000) + random.integers(999, size=ROWS),
        "event": np.where(labels & (random.random(ROWS) < 0.97), "scan", "login"),
    }
    assert texts(sapwood.summarize(frame, labels)) == ["event = scan"]


@pytest.mark.parametrize("seed", range(3))
def test_a_general_rule_keeps_its_rows_from_an_exact_network(seed):
    random = np.random.default_rng(seed)
    labels = random.random(8000) < 0.02
    frame = {
        "src": [f"10.{int(odd)}.{random.integers(20)}.9" for odd in labels],
        "fails": random.poisson(np.where(labels, 7, 0.3)),
    }
    assert texts(sapwood.summarize(frame, labels))[0] in ("fails >= 3", "fails >= 4")


def test_a_target_that_leaves_no_column_gives_no_rule(random):
    labels = random.random(ROWS) < 0.1
    assert not sapwood.summarize({"a|b": random.random(ROWS) + labels}, labels, target="sigma")


def test_addresses_are_not_listed_to_shave_off_a_few_false_alarms(random):
    scans = random.random(20_000) < 0.3
    benign = scans & (random.random(20_000) < 0.004)
    hosts = np.where(benign, 9, random.integers(9, size=20_000))
    frame = {"event": np.where(scans, "scan", "login"), "ip": [f"10.0.0.{n}" for n in hosts]}
    assert texts(sapwood.summarize(frame, scans & ~benign)) == ["event = scan"]


def test_the_example_log_is_told_by_words_and_networks():
    rules = sapwood.summarize(EXAMPLE, "alert", ignore="kind")
    assert sum(rule.stats.matched - rule.stats.anomalies for rule in rules) == 0
    assert rules.predict(EXAMPLE).sum() == 90
    # The first fold learns from two fifths of the rows, where one kind is still too rare.
    assert (rules.held_out.precision, rules.held_out.recall > 0.8) == (1, True)
    assert {c.op for rule in rules for c in rule.conditions} >= {"contains", "not in network"}


@pytest.mark.parametrize("target", ["sigma", "splunk", "kusto", "sqlite"])
@pytest.mark.parametrize("path", ["examples/flows.csv", EXAMPLE])
def test_a_target_gets_only_what_it_expresses(path, target):
    rules = sapwood.summarize(path, "alert", ignore="kind", target=target)
    conditions = [c for main in rules for r in (main, *main.alternatives) for c in r.conditions]
    assert all(expresses(target, condition) for condition in conditions)
    assert rules.held_out.recall > 0.7


@pytest.mark.parametrize("shares", [(0.6, 0.02), (0.02, 0.02)])
def test_a_value_that_a_target_cannot_express_costs_only_that_value(random, shares):
    odd = ["*", "root"]
    users = random.choice([*odd, *"abcdef"], ROWS, p=[*shares, *[(1 - sum(shares)) / 6] * 6])
    rules = sapwood.summarize({"login": users}, np.isin(users, odd), target="splunk")
    assert np.array_equal(rules.predict({"login": users}), np.isin(users, odd))
    assert "*" not in texts(rules)[0]


def test_an_unknown_target_names_the_known_ones():
    with pytest.raises(InputError, match="splunk"):
        sapwood.summarize(EXAMPLE, "alert", target="splnk")


def test_where_no_rule_holds_it_is_said_that_figures_went_unread(random):
    codes = random.integers(10**6, size=(ROWS, 3))
    lines = [f"2025-03-01T00:00:00Z INFO job x{a}y q{b}z k{c}m ended" for a, b, c in codes]
    rules = sapwood.summarize({"line": lines}, random.random(ROWS) < 0.05)
    assert (len(rules), noted(rules, "are in no field")) == (0, True)
