import json
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.allow.columns import columns_to_close
from sapwood.allow.limits import Alerts
from sapwood.base.options import resolve
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.rules.evaluate import all_hold

POSITIVE = {"in", ">=", "<=", "in network", "starts with", "consists of"}


def alerts(seed=0, size=1):
    """A scanner, a backup job and a monitor set a detector off. So do attacks and a few users."""
    random = np.random.default_rng(seed)

    def kind(name, rows, signatures, sources, low, high):
        rows *= size
        return pl.DataFrame(
            {
                "signature": random.choice(signatures, rows),
                "source": random.choice(sources, rows),
                "bytes": random.integers(low, high, rows),
                "noise": random.normal(size=rows),
                "kind": name,
            }
        )

    signatures = ["port scan", "large upload", "login burst", "odd process"]
    anyone = [f"10.{a}.{b}.7" for a in range(1, 9) for b in range(5)]
    frame = pl.concat(
        [
            kind("scanner", 600, ["port scan"], ["10.9.9.9"], 40, 400),
            kind("backup", 400, ["large upload"], ["10.9.8.1", "10.9.8.2"], 5_000, 9_000),
            kind("monitor", 200, ["health check"], anyone, 40, 90),
            kind("user", 200, signatures, anyone, 10, 20_000),
            kind("attack", 80, signatures, anyone, 10, 20_000),
        ]
    )
    return frame.with_columns(true=pl.col("kind") == "attack").sample(
        fraction=1, shuffle=True, seed=0
    )


def payloads(seed=0):
    random = np.random.default_rng(seed)

    def word():
        return "".join(random.choice(list("abcdefghilmnorstu"), random.integers(3, 9)))

    harmless = ["{}@{}.{}", "{} {}, 12", "c/ {} {}", "{}-{}"]
    attacks = ["1' or '{}'='{}", "<script>{}({})</script>", "{};{} -{}"]
    forms = [*random.choice(harmless, 600), *random.choice(attacks, 200)]
    texts = [form.format(word(), word(), word()) for form in forms]
    return pl.DataFrame({"payload": texts, "true": np.arange(800) >= 600})


@pytest.fixture(scope="module")
def allowed():
    return sapwood.allow_list(alerts(), "true", ignore="kind")


def test_it_suppresses_the_noisy_sources_and_hides_no_new_attack(allowed):
    later = alerts(seed=1, size=3)
    shares = dict(
        later.with_columns(hit=allowed.predict(later)).group_by("kind").agg(pl.mean("hit")).rows()
    )
    assert min(shares[kind] for kind in ("scanner", "backup", "monitor")) > 0.97
    assert shares["attack"] == shares["user"] == 0
    assert len(allowed) == 3
    assert {condition.op for rule in allowed for condition in rule.conditions} <= POSITIVE
    assert all({*rule.columns} == {"signature", "source", "bytes", "noise"} for rule in allowed)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"signature": "new"},
        {"source": "10.9.9.10"},
        {"bytes": 10**9},
        {"bytes": -1},
        {"bytes": None},
        {"noise": 9.0},
    ],
)
def test_anything_new_still_alerts(allowed, change):
    row = {"signature": "port scan", "source": "10.9.9.9", "bytes": 100, "noise": 0.0} | change
    assert allowed.predict(pl.DataFrame([row], schema_overrides={"bytes": int}))[0] == (not change)


def test_a_text_is_allowed_by_what_it_consists_of():
    rules = sapwood.allow_list(payloads(), "true")
    later = payloads(seed=1)
    assert rules.predict(later)[:600].mean() > 0.97
    new = [
        "../../etc/passwd",
        "/etc/passwd",
        "a--",
        "${jndi:x}",
        "a\0b",
        "a@b.c\n",
        "a " * 300,
        "",
        None,
    ]
    assert not rules.predict(pl.DataFrame({"payload": [*new, *later["payload"][600:]]})).any()


def test_a_beginning_does_not_let_anything_follow_it():
    random = np.random.default_rng(0)
    paths = [f"/{top}/{random.integers(10**6)}/view" for top in ["health"] * 400 + ["admin"] * 60]
    rules = sapwood.allow_list(pl.DataFrame({"path": paths}), np.arange(460) >= 400, text="path")
    new = ["/health/77/view", "/health/../admin/7", "/health/7;id", "/other/7/view"]
    assert rules.predict(pl.DataFrame({"path": new})).tolist() == [True, False, False, False]


def test_many_harmless_signatures_share_a_rule():
    names = np.repeat([f"s{n}" for n in range(18)], 60)
    true = (names == "s0") | ((names == "s1") & (np.arange(len(names)) % 2 == 0))
    rules = sapwood.allow_list(pl.DataFrame({"signature": names}), true, max_rules=3)
    assert set(names[rules.predict(pl.DataFrame({"signature": names}))]) == set(names) - {
        "s0",
        "s1",
    }


@pytest.mark.parametrize("seed", range(4))
def test_random_labels_allow_nothing(seed):
    frame = alerts(seed).drop("true", "kind")
    rules = sapwood.allow_list(frame, np.random.default_rng(seed).random(len(frame)) < 0.04)
    assert not rules
    assert repr(rules).startswith("No alerts are safe to suppress.")


@pytest.mark.parametrize("seed", range(5))
def test_a_limit_keeps_the_rows_that_its_conditions_select(seed):
    frame = pl.concat([alerts(seed).head(800).drop("true"), payloads(seed)], how="horizontal")
    frame = frame.with_columns(pl.col("payload", "bytes", "source").shift(5))
    study = prepare(frame, Request(resolve({}, "true")))
    table, flags, weights, _ = sample = study.population.sample()
    rows = Alerts.of(flags, weights)
    columns = columns_to_close(study, sample, lambda _: True)
    sorts = [sort for column in columns for sort in column.splitters]
    limits = [one for sort in sorts for one in (*sort.split(rows), sort.enclose(rows)) if one]
    assert {c.op for limit in limits for c in limit.conditions} == POSITIVE
    for limit in limits:
        held = limit.holds(np.arange(table.height))
        assert (held == all_hold(limit.conditions, table)).all(), limit.conditions


def test_it_needs_to_be_told_the_true_anomalies():
    with pytest.raises(sapwood.InputError, match="needs labels= or flag="):
        sapwood.allow_list(alerts())


def test_the_command_leads_with_what_it_hides_and_saves_the_list(allowed, command, tmp_path):
    alerts().write_csv(file := tmp_path / "alerts.csv")
    arguments = ["allow", file, "--flag", "kind = 'attack'", "--ignore", "true"]
    first, second, *_ = command(*arguments, "--out", tmp_path / "out").out.splitlines()
    assert first.startswith("An allow-list of 3 rules would hide 0 of 80 true anomalies (0%), and")
    assert second.startswith("Held out, it hid 0 of 80 (0%) and suppressed 8")
    loaded = sapwood.load(tmp_path / "out" / "rules.json")
    assert loaded == allowed
    assert repr(loaded).startswith(first)
    document = json.loads(command(*arguments, "--json").out)
    assert (document["hidden"], document["suppressed"]) == (0, allowed.predict(alerts()).sum())


def test_a_list_that_fails_where_held_out_is_not_returned():
    later = alerts(seed=1).filter(kind="scanner").head(60).with_columns(true=True)
    frame = pl.concat([alerts(), later]).with_row_index("order").drop("kind")
    rules = sapwood.allow_list(frame, "true", split_by="order")
    assert not rules
    assert rules.held_out.recall > 0.5
    assert "even the first rule" in repr(rules)


def test_a_list_stops_before_the_rule_that_fails_where_held_out():
    later = alerts(seed=1).filter(kind="backup").head(60).with_columns(true=True)
    frame = pl.concat([alerts(), later]).with_row_index("order").drop("kind")
    rules = sapwood.allow_list(frame, "true", split_by="order")
    assert (len(rules), rules.held_out.recall) == (1, 0)
    assert "The list was cut short" in repr(rules)


def test_two_true_alerts_still_give_a_list():
    frame = alerts()
    frame = pl.concat([frame.filter(~pl.col("true")), frame.filter("true").head(2)])
    rules, later = sapwood.allow_list(frame, "true", ignore="kind"), alerts(seed=1)
    assert sum(rule.stats.anomalies for rule in rules) == 0
    noisy = later.filter(pl.col("kind").is_in(["scanner", "backup", "monitor"]))
    assert rules.predict(noisy).mean() > 0.9
    assert not rules.predict(noisy.with_columns(source=pl.lit("203.0.113.5"))).any()
    swapped = noisy.filter(kind="scanner").with_columns(signature=pl.lit("large upload"))
    assert not rules.predict(swapped).any()


def queue(**false):
    """300 alike false alerts, and 40 true ones that only their signature sets apart."""
    columns = {
        name: [values[n % len(values)] for n in range(340)] for name, values in false.items()
    }
    return pl.DataFrame({"signature": ["scan"] * 300 + ["rce"] * 40, **columns}), np.arange(
        340
    ) >= 300


@pytest.mark.parametrize(
    ("seen", "new"),
    [
        (["web1"], "db7"),
        ([None], "evil"),
        ([None, None, None, "a"], "b"),
        ([False], True),
        ([22, 80, 443, 8080], 4444),
        ([0], 1),
        (["9e107d9d372bb6826bd81d3542a419d6", "e4d909c290d0fb1ca068ffaddf22cbd0"], "0" * 32),
        ([f"10.{n % 200}.{n}.9" for n in range(250)], "203.0.113.5"),
        ([f"{n % 90 + 11}.9.{n % 250}.{n % 7}" for n in range(340)], "10.0.0.5"),
        (
            [f"job {n * 7} for ann failed in {n} ms" for n in range(340)],
            "job 7 for ann passed in 1 ms",
        ),
        ([f"/ping?token=t{n}x&mode=read" for n in range(340)], "/ping?token=a&mode=drop"),
        ([["lan"], ["lan", "tcp"]], ["wan"]),
    ],
)
def test_every_column_is_closed_though_none_is_needed(seen, new):
    frame, labels = queue(other=seen)
    rules = sapwood.allow_list(frame, labels)
    assert rules.predict(frame)[:300].mean() > 0.7
    assert not rules.predict({"signature": ["scan"], "other": [new]})[0]
    assert not any("Left out" in note for note in rules.notes)


def test_what_cannot_recur_is_not_closed():
    frame, labels = queue(
        time=[datetime(2025, 3, 3) + timedelta(minutes=7 * n) for n in range(340)],
        alert_id=[f"a-{n:05}" for n in range(340)],
    )
    assert [rule.columns for rule in sapwood.allow_list(frame, labels)] == [("signature",)]


def test_a_list_never_rests_on_an_hour():
    times = [datetime(2025, 3, 3) + timedelta(minutes=7 * n) for n in range(3000)]
    frame = pl.DataFrame({"time": times, "status": [400, 404] * 1500})
    frame = frame.with_columns(hour=pl.col("time").dt.hour())
    assert not sapwood.allow_list(frame, frame["hour"] < 5)


@pytest.mark.parametrize(("target", "rules"), [("splunk", 0), ("sigma", 0), ("kusto", 1)])
def test_a_list_rests_on_case_only_where_the_target_minds_it(target, rules):
    frame = {"image": ["C:/Windows/a.exe"] * 300 + ["C:/windows/a.exe"] * 40}
    assert len(sapwood.allow_list(frame, np.arange(340) >= 300, target=target)) == rules


def test_a_scanners_failed_logins_do_not_allow_its_success(tmp_path):
    def line(n, text):
        return f"Mar  3 {n // 60:02}:{n % 60:02}:00 web1 sshd[{1000 + n}]: {text}\n"

    def login(n, source, outcome="Failed"):
        return line(n, f"{outcome} password for root from {source} port {40000 + 37 * n} ssh2")

    labels = np.arange(600) % 7 == 0
    lines = [
        login(n, f"203.0.113.{n % 200}" if bad else "10.0.9.9") for n, bad in enumerate(labels)
    ]
    (path := tmp_path / "auth.log").write_text("".join(lines))
    rules = sapwood.allow_list(path, labels)
    same = login(5, "10.0.9.9")
    new = [same, login(5, "10.0.9.9", "Accepted"), same.replace("web1", "db7"), "garbled\n"]
    path.write_text("".join([*new, same.replace("root", "ann")]))
    assert rules.predict(path).tolist() == [True, False, False, False, False]


def test_many_absent_keys_are_all_closed_but_not_all_printed():
    frame, labels = queue(**{f"key{n}": [None] * 300 + ["x"] * 40 for n in range(9)})
    rules = sapwood.allow_list(frame, labels)
    assert len(rules[0].conditions) == 10
    assert "… 7 more" in repr(rules)


@pytest.mark.filterwarnings("ignore::sapwood.DataWarning")
def test_a_saved_list_and_its_sql_select_the_same_alerts(tmp_path):
    texts = [f"job {n * 7} failed in {n} ms" for n in range(340)]
    frame, labels = queue(empty=[None], text=texts, port=[22, 443], ok=[True])
    frame.write_csv(path := tmp_path / "alerts.csv")
    sapwood.allow_list(path, labels).save(tmp_path / "rules.json")
    rules = sapwood.load(tmp_path / "rules.json")
    ((count,),) = duckdb.sql(
        f"SELECT count(*) FROM '{path}' WHERE {rules.to_sql('duckdb')}"
    ).fetchall()
    assert count == rules.predict(path).sum() > 290
    assert "empty" in rules[0].columns
    assert "empty=*" in rules.to_query("splunk")
