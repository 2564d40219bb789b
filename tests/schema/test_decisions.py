"""Values decide what a column is. A name only hints."""

import hashlib
import json

import numpy as np
import polars as pl
import pytest
from tables import texts

import sapwood
from sapwood.base.options import resolve
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.schema.facts import tells_values_apart

ROWS, START = 4_000, 1_700_006_400


@pytest.fixture
def random():
    return np.random.default_rng(0)


def schema_of(columns, labels=None, **options):
    frame = pl.DataFrame(columns)
    labels = np.arange(len(frame)) % 97 == 0 if labels is None else labels
    return prepare(frame, Request(resolve(options, labels))).schema


def keys_of(columns, **options):
    return [key.name for key in schema_of(columns, **options).who_and_when.keys]


def times(seconds):
    return pl.from_epoch(pl.Series((1e3 * (START + seconds)).astype(int)), "ms")


@pytest.mark.parametrize("name", ["customer", "buyer", "c07"])
def test_ids_are_a_key_under_any_name(random, name):
    buyers, odd = random.integers(40, size=ROWS), random.random(ROWS) < 0.02
    amounts = random.lognormal(3, 1.2, 40)[buyers] * random.uniform(0.7, 1.3, ROWS) * (1 + 3 * odd)
    rows = {"time": times(600 * np.arange(ROWS)), name: buyers, "amount": amounts}
    assert texts(sapwood.summarize(rows, odd))[0].startswith(f"over_usual(amount per {name}) >")


@pytest.mark.parametrize("name", ["user", "targetusername", "c07"])
def test_names_that_recur_are_a_key_under_any_name(random, name):
    names = random.choice([a + b for a in "bdkl" for b in ("an", "el", "im", "ob", "us")], ROWS)
    assert keys_of({"time": times(np.arange(ROWS)), name: names}) == [name]


@pytest.mark.parametrize("name", ["heater_pid", "sensor_1", "uv_index", "port_count", "user_id"])
def test_no_name_takes_a_measurement_away(random, name):
    values = random.normal(50, 10, ROWS)
    (rule,) = sapwood.summarize({name: values, "x": random.random(ROWS)}, values > 68)
    assert (rule.columns, rule.conditions[0].op, rule.cautions) == ((name,), ">", ())


def test_a_column_named_as_a_code_can_still_be_bounded(random):
    codes = random.integers(60, size=ROWS)
    assert texts(sapwood.summarize({"risk_code": codes}, codes >= 35)) == ["risk_code >= 35"]


def test_numbers_are_names_if_neighbours_differ_and_not_if_they_follow_a_trend(random):
    numbers, noise = pl.Series(random.integers(50, size=ROWS)), random.normal(size=ROWS)
    own_levels = random.normal(size=50)[numbers]
    measures = (own_levels + noise, numbers.to_numpy() / 10 + noise, noise, None)
    assert [tells_values_apart(numbers, m) for m in measures] == [True, False, False, False]


def test_ports_are_known_by_their_values(random):
    ports = np.r_[random.choice([22, 80, 443], ROWS // 2), random.integers(2**15, size=ROWS // 2)]
    assert schema_of({"c1": ports}).decisions["c1"].reason == "it holds ports"


def test_the_clock_is_when_events_happened_and_not_when_they_were_stored(random):
    happened = random.uniform(0, 86_400, ROWS)
    stored = happened + random.uniform(1, 3_600, ROWS)
    order = np.argsort(stored)
    columns = {
        "a": times(stored[order]),
        "b": times(happened[order]),
        "joined": times(-random.uniform(0, 1e8, ROWS)),
        "ts": stored[order] + 17,  # an uptime
    }
    assert schema_of(columns).who_and_when.clock.name == "b"


def test_a_sorted_number_with_no_name_is_a_clock_only_among_entities(random):
    columns = {"c0": np.sort(random.uniform(0, 60, ROWS)), "c1": random.normal(size=ROWS)}
    frames = [f"0x{n:X}" for n in random.integers(256, 290, ROWS)]
    assert schema_of(columns).who_and_when.clock is None
    assert schema_of(columns | {"c2": frames}).who_and_when.clock.name == "c0"


def test_hosts_that_take_turns_are_a_key_at_any_size(random):
    rows = 120_000
    columns = {"host": np.tile(["a", "b"], rows // 2), "x": random.random(rows)}
    assert keys_of(columns) == ["host"]


def test_a_pseudonym_is_a_key_and_a_version_is_none(random):
    digests = [hashlib.sha1(bytes([n])).hexdigest() for n in range(30)]
    columns = {
        "time": times(np.arange(ROWS)),
        "user": random.choice(digests, ROWS),
        "build": [f"10.0.{19_000 + n}" for n in random.integers(40, size=ROWS)],
    }
    assert keys_of(columns) == ["user"]


def test_the_event_type_predicts_the_gaps_and_is_no_key(random):
    types = random.integers(12, size=ROWS)
    fields = {f"f{n}": np.where(types % 4 == n, random.random(ROWS), np.nan) for n in range(4)}
    columns = {"time": times(np.arange(ROWS)), "c1": [f"e{n}" for n in types], **fields}
    columns["level"] = random.choice(["info", "warn"], ROWS)
    found = schema_of(columns).who_and_when
    assert (found.event_type.name, found.keys) == ("c1", ())
    assert schema_of(columns, event="level").who_and_when.event_type.name == "level"


def test_a_key_that_the_anomalies_lack_gives_way(random):
    odd = random.random(ROWS) < 0.02
    addresses = {
        name: [None if is_odd else f"10.0.0.{random.integers(40)}" for is_odd in odd]
        for name in "abc"
    }
    columns = addresses | {"user": random.choice(list("uvwxyz"), ROWS)}
    assert keys_of(columns, labels=odd)[0] == "user"


@pytest.mark.parametrize("far", [48_211_337, 99_999])
def test_a_rare_far_value_is_an_anomaly_whether_or_not_it_is_a_code(random, far):
    sizes = np.r_[[far] * 4, random.integers(200, 5_000, ROWS)]
    result = sapwood.explain({"bytes": sizes, "ms": random.integers(10, 90, len(sizes))})
    assert result.flagged[:4].all()
    assert result.reasons[0].rule.columns == ("bytes",)


def test_a_timeout_gets_a_bound(random):
    took = np.where(random.random(ROWS) < 0.03, 30_000, random.integers(10, 900, ROWS))
    (rule,) = sapwood.summarize({"took": took}, took > 900)
    assert rule.matches({"took": [45_000, 900]}).tolist() == [True, False]


def test_a_code_is_named_above_the_rules_and_its_absence_is_no_cause(random):
    failed = random.random(ROWS) < 0.8
    result = sapwood.explain({"temp": np.where(failed, -200, random.normal(20, 3, ROWS))}, ~failed)
    assert "In temp, -200 is a code for a missing reading." in repr(result).split("\n\n")[0]
    assert not any("-200" in text or "present" in text for text in texts(result.rules))


def test_every_guess_is_shown_with_its_reason_and_its_option(command):
    arguments = ("explain", "examples/processes.csv", "--label", "alert", "--ignore", "kind")
    out = command(*arguments, "--kinds").out
    assert "\nClock: time. Keys: source, host.\n" in out
    assert any(line.split()[:3] == ["source", "a", "key"] for line in out.splitlines())
    guesses = json.loads(command(*arguments, "--json").out)["schema"]
    (tier,) = (g["tier"] for g in guesses if (g["column"], g["role"]) == ("source", "address"))
    assert tier == "tied"
    assert all(guess["reason"] for guess in guesses)
    assert {g["overrule"] for g in guesses if g["role"] == "a key"} == {"per"}


def test_a_table_with_no_time_has_no_stretches_of_time(random):
    walks = random.normal(size=(ROWS, 4)).cumsum(axis=0)
    jumps = np.arange(ROWS) % 400 < 20
    walks[jumps, 0] += 500
    result = sapwood.explain(walks, jumps)
    assert result.rules.held_out.by == "order"
    assert "On later rows" in repr(result)
    assert "stretches of time" not in repr(result)
