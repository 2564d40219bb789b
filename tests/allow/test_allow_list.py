import json

import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.allow.aspects import aspects_of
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
    assert "noise" not in {name for rule in allowed for name in rule.columns}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"signature": "new"},
        {"source": "10.9.9.10"},
        {"bytes": 10**9},
        {"bytes": -1},
        {"bytes": None},
    ],
)
def test_anything_new_still_alerts(allowed, change):
    row = {"signature": "port scan", "source": "10.9.9.9", "bytes": 100} | change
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
    table, flags, weights, _ = study.population.sample()
    rows = Alerts(np.arange(len(flags)), weights * ~flags, weights * flags)
    aspects = aspects_of([*study.schema.features, *study.schema.patterns], table, ~flags)
    limits = [
        limit
        for a in aspects
        for limit in (*a.limits.split(rows, lists=True), a.limits.enclose(rows))
        if limit
    ]
    assert {c.op for limit in limits for c in limit.conditions} == POSITIVE
    for limit in limits:
        assert (limit.holds(rows.rows) == all_hold(limit.conditions, table)).all(), limit.conditions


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


def test_anomalies_that_later_look_like_false_alerts_draw_a_warning():
    later = alerts(seed=1).filter(kind="scanner").head(60).with_columns(true=True)
    frame = pl.concat([alerts(), later]).with_row_index("order").drop("kind")
    rules = sapwood.allow_list(frame, "true", split_by="order")
    assert rules.held_out.recall > 0.5
    assert any("Do not deploy" in note for note in rules.notes)
