import hashlib
import uuid

import numpy as np
import polars as pl
import pytest
from tables import numbers, texts

import sapwood
from sapwood import InputError
from sapwood.base.options import resolve
from sapwood.features.feature import Tie
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare

RANDOM, ROWS = np.random.default_rng(0), 400
VALUE = numbers(rows=ROWS)[:, 0]
LABELS = VALUE > 1.5
SECONDS = np.sort(RANDOM.integers(1_700_000_000, 1_701_000_000, ROWS))


def explain(columns, **options):
    return sapwood.explain({"value": VALUE} | columns, LABELS, **options)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.arange(ROWS), "row numbers"),
        (RANDOM.permutation(ROWS) + 1000, "row numbers"),
        ([f"C{n:x}" for n in RANDOM.integers(2**40, size=ROWS)], "unique identifiers"),
        ([7] * ROWS, "constant"),
        ([None] * ROWS, "empty"),
    ],
)
def test_misleading_columns_are_left_out_with_a_note_unless_kept(values, cause):
    result = explain({"a": values})
    assert cause in result.kinds["a"]
    assert any(cause in note and "'a'" in note and "keep=" in note for note in result.notes)
    assert explain({"a": values}, keep="a").kinds["a"] in ("number", "category")


def test_distinct_measurements_and_repeating_codes_stay():
    gene, terminal = RANDOM.choice(30_000, ROWS, replace=False), RANDOM.integers(250, size=ROWS)
    kinds = explain({"gene": gene, "TERMINAL_ID": terminal}).kinds
    assert kinds == {"value": "number", "gene": "number", "TERMINAL_ID": "category"}


@pytest.mark.parametrize("times", [SECONDS, SECONDS * 1000, SECONDS.astype("M8[s]")])
def test_absolute_time_enters_a_rule_with_a_caution_unless_kept(times):
    frame, late = {"t": times, "value": VALUE}, np.arange(ROWS) >= 380
    (rule,), (kept,) = (sapwood.summarize(frame, late, keep=keep) for keep in (None, "t"))
    assert rule.matches(frame).tolist() == kept.matches(frame).tolist() == late.tolist()
    assert rule.columns == ("t",)
    assert "holds only for these dates in t" in set(rule.cautions) - set(kept.cautions)


def test_a_counter_of_days_is_time_too():
    kinds = explain({"ts": SECONDS, "day": SECONDS // 86_400}).kinds
    assert (kinds["ts"], kinds["day"]) == ("time", "left out: another measure of time")


def test_a_copy_of_the_label_is_flagged_and_a_true_cause_is_not():
    result = explain({"attack": np.where(LABELS, RANDOM.choice(["a", "b"], ROWS), "none")})
    assert [note.split()[0] for note in result.notes if "likely leak" in note] == ["'attack'"]


def test_a_lone_rule_still_rejects_the_declared_code():
    (rule,) = sapwood.summarize(
        {"a": np.r_[VALUE[1:], -200]}, VALUE[np.r_[1:ROWS, 0]] < -1.5, missing=-200
    )
    assert rule.matches({"a": [-200, -5]}).tolist() == [False, True]


def test_nothing_to_explain_with():
    with pytest.raises(InputError, match=r"No column is left.*constant"):
        sapwood.explain(pl.DataFrame({"a": [1] * ROWS}), LABELS)


def roles_of(columns, **given):
    return prepare({"value": VALUE} | columns, Request(resolve(given, LABELS))).schema


def tie_of(name, columns, **options):
    schema = roles_of(columns, **options)
    return next(f.tied_to for f in [*schema.features, *schema.dates] if f.names == (name,))


def test_the_order_of_the_columns_shows_only_in_the_kinds():
    columns = {"z": VALUE**2, "word": RANDOM.choice(["a", "b"], ROWS), "at": SECONDS}
    one, other = roles_of(columns), roles_of(dict(reversed(columns.items())))
    assert (one.features, one.dates) == (other.features, other.dates)
    assert list(one.kinds) == ["value", *columns]


DIGESTS = np.array([hashlib.md5(bytes([n])).hexdigest() for n in range(ROWS // 4)])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("note", RANDOM.choice([str(uuid.UUID(digest)) for digest in DIGESTS], ROWS)),
        ("note", RANDOM.choice(["-", *DIGESTS[:3]], ROWS)),
        ("note", [f"SHA1={digest}" for digest in RANDOM.choice(DIGESTS, ROWS)]),
        ("note", [f"req-{n // 3:05}" for n in range(ROWS)]),
        ("trace_id", RANDOM.choice(10**9, ROWS // 4).repeat(4)),
        ("line.pid", RANDOM.choice(30_000, ROWS // 4).repeat(4)),
    ],
)
def test_identifiers_that_repeat_are_left_out_whatever_their_name(name, values):
    assert roles_of({name: values}).kinds[name] == "left out: identifiers"
    assert roles_of({name: values}, keep=name).kinds[name] in ("category", "number")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("shop", RANDOM.choice([f"shop-{n}" for n in range(80)], ROWS)),
        ("customer", [f"C{n // 3:05}" for n in range(ROWS)]),
        ("error", RANDOM.choice(["0xC000006A", "0xC0000064"], ROWS)),
        ("call", RANDOM.choice(["DescribeEC2Instances", "ListS3BucketObjects"], ROWS)),
    ],
)
def test_names_with_digits_are_no_identifiers(name, values):
    assert roles_of({name: values}).kinds[name] == "category"


@pytest.mark.parametrize("clock", [{}, {"at": SECONDS}])
def test_a_growing_measurement_is_kept_and_tied(clock):
    columns = {"odometer": np.cumsum(RANDOM.integers(1, 15, ROWS))} | clock
    assert tie_of("odometer", columns) == Tie.GROWTH
    assert tie_of("odometer", columns, keep="odometer") is None


MONTHS = RANDOM.choice(["Jan", "Feb", "Mar"], ROWS)


@pytest.mark.parametrize(
    ("values", "others", "tie"),
    [
        ({"when": MONTHS}, {}, Tie.TIMES),
        ({"month": RANDOM.integers(1, 13, ROWS)}, {}, Tie.TIMES),
        ({"Year": RANDOM.integers(1994, 1998, ROWS)}, {}, Tie.DATES),
        ({"billed": RANDOM.choice(["2024-Q1", "2024-Q2"], ROWS)}, {}, Tie.DATES),
        ({"year_built": RANDOM.integers(1950, 2020, ROWS)}, {}, None),
        ({"logins_per_month": RANDOM.integers(1, 13, ROWS)}, {}, None),
        ({"hour": RANDOM.integers(24, size=ROWS)}, {"at": SECONDS}, None),
    ],
)
def test_a_period_of_the_calendar_is_tied(values, others, tie):
    assert tie_of(*values, values | others) == tie


@pytest.mark.parametrize(
    ("name", "usual", "odd", "rule"),
    [
        ("status", [200, 206, 301, 304], [403, 404, 416, 500], "status >= 400"),
        ("x", [200, 301, 404], [502, 503, 504], "x >= 500"),
        ("dst_port", [22, 53, 80, 443], [4444, 5555, 6667, 8081], "dst_port >= 1024"),
    ],
)
def test_a_bound_on_a_status_or_a_port_begins_a_class(name, usual, odd, rule):
    codes = np.where(LABELS, RANDOM.choice(odd, ROWS), RANDOM.choice(usual, ROWS))
    assert texts(sapwood.summarize({name: codes}, LABELS)) == [rule]


def features_of(columns):
    study = prepare({"value": VALUE} | columns, Request(resolve({}, LABELS)))
    return [feature for feature in study.features if feature.names == tuple(columns)]


@pytest.mark.parametrize("name", ["pid", "RecordNumber"])
def test_an_id_that_seldom_recurs_is_no_amount(name):
    pids = np.random.default_rng(1).integers(300, 1_100, ROWS)
    assert [feature.tied_to for feature in features_of({name: pids})] == [Tie.VALUES]
    assert [feature.tied_to for feature in features_of({"size": pids})] == [None]


@pytest.mark.parametrize(
    ("form", "shapes"),
    [("{}.org", {"length", "digit_share", "vowel_share"}), ("/usr/bin/{}", {"length"})],
)
def test_names_have_shares_of_digits_and_vowels_and_paths_do_not(form, shapes):
    words = ["".join(word) for word in np.random.default_rng(1).choice([*"aeklmnos"], (100, 7))]
    values = list(map(form.format, words + words[:3] * 100))
    assert {f.term for f in features_of({"a": values}) if f.is_shape} == shapes


def test_the_clock_that_was_told_is_the_one_that_is_saved(tmp_path):
    times = pl.from_epoch(pl.Series(SECONDS))
    columns = {"happened": times, "settled": times.dt.truncate("1d").shuffle(0)}
    for clock in columns:
        explain(columns, time=clock).rules.save(path := tmp_path / "rules.json")
        assert f'"clock": "{clock}"' in path.read_text()


@pytest.mark.parametrize(("count", "kind"), [(24, "number"), (200, "category")])
def test_a_few_numbers_that_differ_one_by_one_are_no_entities(count, kind):
    random = np.random.default_rng(0)
    values = random.integers(count, size=5_000)
    rows = {"a": values, "b": random.normal(size=count)[values] + random.normal(size=5_000)}
    assert sapwood.explain(rows, rows["b"] > 3).kinds["a"] == kind
