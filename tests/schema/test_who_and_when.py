import numpy as np
import polars as pl
import pytest

from sapwood import InputError
from sapwood.base.options import resolve
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare

ROWS = 2000
TIMES = np.datetime64("2025-01-01", "ms") + np.arange(ROWS) * np.timedelta64(37, "s")


def drawn(count, pattern="{}", seed=0):
    return [pattern.format(at) for at in np.random.default_rng(seed).integers(count, size=ROWS)]


def found(columns, **options):
    frame = pl.DataFrame({"x": np.random.default_rng(9).normal(size=ROWS), **columns})
    frame = frame.with_columns(label=pl.col("x") > 2)
    return prepare(frame, Request(resolve(options, "label"))).schema.who_and_when


def keys(columns, **options):
    return [key.name for key in found(columns, **options).keys]


@pytest.mark.parametrize(
    ("name", "values", "kind", "in_steps"),
    [
        ("c1", TIMES, "time", False),
        ("c1", TIMES[::-1], "time", False),
        ("c1", 1_700_000_000 + np.arange(ROWS) // 3, "epoch seconds", False),
        ("elapsed", np.arange(ROWS) * 0.25, "number", False),
        ("ts", np.random.default_rng(0).random(ROWS) * 100, "number", False),
        ("step", np.arange(ROWS) % 500, "number", True),
    ],
)
def test_the_clock_is_found(name, values, kind, in_steps):
    who_and_when = found({name: values})
    clock = who_and_when.clock
    assert (clock.name, clock.column.kind, who_and_when.in_steps) == (name, kind, in_steps)


@pytest.mark.parametrize("name", ["response_time", "odometer"])
def test_a_measurement_in_order_is_no_clock(name):
    assert found({name: np.sort(np.random.default_rng(0).lognormal(size=ROWS))}).clock is None


def test_the_clock_is_the_finest_time_that_the_rows_follow_in_any_order_of_columns():
    shuffled = np.random.default_rng(0).permutation(TIMES)
    columns = {"born": shuffled, "day": TIMES.astype("M8[h]").astype("M8[ms]"), "seen": TIMES}
    for names in (list(columns), list(columns)[::-1]):
        assert found({name: columns[name] for name in names}).clock.name == "seen"


def test_keys_are_ranked_and_kinds_and_amounts_are_none():
    columns = {
        "TERMINAL_ID": np.random.default_rng(1).integers(90, size=ROWS),
        "c3": drawn(40, "n{}", 2),
        "cc_num": 4 * 10**15 + 7919 * np.random.default_rng(3).integers(60, size=ROWS),
        "c1": drawn(200, "10.0.0.{}", 4),
        "server": drawn(3, "web{}", 5),
        "status_code": drawn(12, "E{}", 6),
        "path": drawn(50, "/page/{}", 7),
        "age": np.random.default_rng(8).integers(18, 80, size=ROWS),
        "dst_port": np.random.default_rng(9).integers(20, 90, size=ROWS),
    }
    expected = ["c1", "cc_num", "TERMINAL_ID"]
    assert keys(columns) == keys(dict(reversed(columns.items()))) == expected


def test_an_address_is_a_key_where_most_rows_have_none():
    addresses = [None if at % 10 else ip for at, ip in enumerate(drawn(20, "10.0.0.{}"))]
    assert keys({"peer": addresses}) == ["peer"]


def test_unsigned_ids_are_a_key():
    assert keys({"user_id": 2**63 + np.arange(ROWS, dtype=np.uint64) % 50}) == ["user_id"]


def test_a_host_and_its_address_are_one_key():
    assert keys({"host": drawn(20, "web{}"), "ip": drawn(20, "10.0.0.{}")}) == ["ip"]


def test_numbers_are_a_key_if_each_has_usual_values_of_its_own():
    random = np.random.default_rng(0)
    number, noise = random.integers(50, size=ROWS), random.normal(0, 0.2, (2, ROWS))
    usual = random.normal(size=(2, 50))[:, number] + noise
    assert keys({"c1": number, "a": usual[0], "b": usual[1]}) == ["c1"]
    assert keys({"c1": number, "a": number / 20 + noise[0], "b": number / 9 + noise[1]}) == []


def test_options_overrule():
    columns = {"seen": TIMES, "clock": np.arange(ROWS) / 2, "user": drawn(20), "tier": drawn(3)}
    who_and_when = found(columns, time="clock", per="tier")
    assert (who_and_when.clock.name, [key.name for key in who_and_when.keys]) == ("clock", ["tier"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time": "user"}, "needs times with their dates"),
        ({"time": "sen"}, "Did you mean 'seen'"),
        ({"per": "seen"}, "say who a row is about"),
        ({"per": "label"}, "'label'"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(InputError, match=words):
        found({"seen": TIMES, "user": drawn(20, "u{}")}, **options)
