"""New data that is written differently gives the right rows, a warning or an error."""

import json

import duckdb
import numpy as np
import polars as pl
import pytest
from monitored import FLOW_RULES, fitted, without_profile

import sapwood
from sapwood import Condition, DataWarning, InputError, Rule, RuleSet

pytestmark = pytest.mark.filterwarnings("error::sapwood.DataWarning")
col = pl.col


@pytest.fixture(scope="module")
def rules(flows_path):
    return fitted(FLOW_RULES, flows_path, "alert")


def one(*condition, **keywords):
    return Rule([Condition(*condition, **keywords)])


@pytest.mark.parametrize(
    ("change", "cause", "needs_profile"),
    [
        (col("time").dt.date(), "'time' has no time of day", False),
        (col("time").dt.truncate("1d"), "'time' has no time of day", False),
        (pl.lit(None, pl.Int64).alias("ports_tried"), "'ports_tried' is empty", False),
        (col("service").str.to_uppercase(), "'DNS' where a rule has 'dns'", False),
        (col("service").rank("dense"), "'service' is a number .* coded", True),
        (col("service").replace("dns", "domain"), "no longer has 'dns'.* 'domain'", True),
        (col("failed_logins") * 0, "'failed_logins' is 0 in 100%", True),
        (col("bytes_out") * 8, "'bytes_out' is typically .* unit", True),
        (col("bytes_out") / 2.2, "'bytes_out' is typically .* unit", True),
        (col("bytes_out") // 1024, "'bytes_out' is .* unit", True),
        (-col("bytes_out"), "'bytes_out' is beyond the range", True),
    ],
)
def test_a_changed_column_is_named(rules, flows, tmp_path, change, cause, needs_profile):
    flows.with_columns(change).write_csv(path := tmp_path / "new.csv")
    rules.save(tmp_path / "rules.json")
    for some in [sapwood.load(tmp_path / "rules.json"), without_profile(rules)][
        : 2 - needs_profile
    ]:
        with pytest.warns(DataWarning, match=cause) as caught:
            some.predict(path)
        assert [warning.filename for warning in caught] == [__file__]


def test_every_way_of_applying_warns(rules, flows, command, tmp_path):
    changed = flows.with_columns(col("service").str.to_uppercase())
    (tmp_path / "parts").mkdir()
    changed.write_parquet(path := tmp_path / "parts" / "a.parquet")
    relation = duckdb.connect().read_parquet(str(path))
    calls = [(rules[2].matches, changed), *((rules.apply, x) for x in (path.parent, relation))]
    for call, data in calls:
        with pytest.warns(DataWarning, match="'DNS'"):
            call(data)
    assert "'DNS'" in rules.measure(changed, "alert").notes[0]
    rules.save(tmp_path / "rules.json")
    assert "Note: 'service' has 'DNS'" in command("apply", tmp_path / "rules.json", path).err


def test_the_same_data_a_fresh_sample_and_small_batches_raise_no_warning(rules, flows, flows_path):
    assert rules.predict(flows_path).sum() == without_profile(rules).predict(flows).sum() == 134
    for part in flows.partition_by("kind") + flows.partition_by("service"):
        rules.predict(part)
    earlier, fresh = fitted(FLOW_RULES, flows[::2], "alert"), flows[1::2]
    for size in (1, 3, 20, 100, 2000):
        for start in range(0, 2000, 250):
            earlier.predict(fresh[start : start + size])


def test_a_gap_as_long_as_any_before_is_no_news():
    level = [None if 100 <= at < 160 else float(at % 50) for at in range(1000)]
    rules = fitted([[Condition("a", ">", 45)]], {"a": level}, np.arange(1000) % 50 > 45)
    rules.predict({"a": [None] * 60})
    with pytest.warns(DataWarning, match="No row has 'a'"):
        assert not rules.predict([{"b": 1}]).any()
    with pytest.warns(DataWarning, match="empty in 100% of the rows, against 6%"):
        rules.predict({"a": [None] * 200})


def test_the_readers_notes_are_warnings_unless_the_old_data_drew_them(saved):
    clean = "a,y\n" + "".join(f"{n % 50},{int(n % 50 > 45)}\n" for n in range(200))
    strays, conditions = saved(clean + "oops,0\n", "strays.csv"), [[Condition("a", ">", 45)]]
    with pytest.warns(DataWarning, match="1 other cell as missing: 'oops'"):
        fitted(conditions, saved(clean), "y").predict(strays)
    assert fitted(conditions, strays, "y").predict(strays).sum() == 16


def test_the_files_own_decimal_mark_overrules_the_saved_one(saved):
    old = saved("a;y\n" + "".join(f"{n},5;{int(n > 20)}\n" for n in range(30)), "old.csv")
    rules = fitted([[Condition("a", ">", 20)]], old, "y")
    assert rules.predict(saved("a,b\n1.250,0.5\n30.125,2.25\n")).tolist() == [False, True]
    assert rules.predict(saved("a;b\n1,250;0,5\n30,125;2,25\n")).tolist() == [False, True]


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("Yes", "no"), ("t", "f")])
def test_a_boolean_rule_reads_other_spellings(saved, tmp_path, yes, no):
    path, rule = saved(f"a,b\n{yes},1\n{no},1\n,1\n"), one("a", "in", True)
    for data in (path, tmp_path, pl.read_csv(path)):
        assert rule.matches(data).tolist() == [True, False, False]
    with pytest.raises(InputError, match="'a' should hold"):
        rule.matches(saved("a\nred\ngreen\n"))


@pytest.mark.parametrize(
    ("rule", "cells", "cause"),
    [
        (one("a", "in", "02134"), [2134, 10001], "'2134' where a rule has '02134'"),
        (one("a", "<", 4, term="hour", kind="epoch seconds"), [17 * 10**11], "epoch seconds"),
        (one("a", "in network", "10.0.0.0/8"), [167772161] * 20, "no IP address"),
        (one("a", "contains", "vpn", kind="list"), [["VPN"], []], "'VPN' where"),
    ],
)
def test_codes_times_addresses_and_lists(rule, cells, cause):
    with pytest.warns(DataWarning, match=cause):
        rule.matches(pl.DataFrame({"a": cells}))


def test_contains_written_by_hand_takes_a_list_as_a_list(tmp_path):
    data, rules = pl.DataFrame({"a": [["x"], ["xy"]]}), RuleSet([one("a", "contains", "x")])
    data.write_parquet(path := tmp_path / "a.parquet")
    assert rules.predict(data).tolist() == rules.predict(tmp_path).tolist() == [True, False]
    assert [row[1] for row in rules.apply(duckdb.read_parquet(str(path))).fetchall()] == [1, None]


def test_a_key_that_a_json_batch_lacks_is_missing(saved):
    absent = [
        one("n", ">", 1),
        one("s", "contains", "x"),
        one("b", "in", True),
        one("l", "contains", "x", kind="list"),
        one("t", "<", 4, term="hour"),
    ]
    rules = RuleSet([*absent, one("n", "is missing")])
    with pytest.warns(DataWarning, match="No row has 'n', 's'"):
        marked = rules.apply(saved('{"a": 1}\n{"a": 2}\n', "batch.jsonl"))
    assert marked.rows() == [(1, 6, "6"), (2, 6, "6")]
    with pytest.raises(InputError, match="no column 'n'"):
        rules.predict(saved("a\n1\n"))


def test_the_profile_quotes_no_cell(tmp_path):
    rows = range(300)
    data = pl.DataFrame(
        {
            "user": [("alice", "Alice", "bob")[n % 3] for n in rows],
            "line": [f"login secret{n}" for n in rows],
            "src": [f"172.16.9.{n % 7}" for n in rows],
            "tags": [["payroll", "vpn"][: n % 3] for n in rows],
            "pay": [51_234.5 + 7 * n for n in rows],
        }
    )
    conditions = [
        Condition("user", "in", "bob"),
        Condition("line", "contains", "login"),
        Condition("src", "in network", "172.0.0.0/8"),
        Condition("tags", "contains", "vpn", kind="list"),
        Condition("pay", ">", 0),
    ]
    fitted([conditions], data, np.arange(300) % 3 == 2).save(tmp_path / "rules.json")
    kept = json.loads((tmp_path / "rules.json").read_text("utf-8"))["data"]
    assert list(kept["columns"]) == data.columns
    assert kept["columns"]["pay"]["span"] == [51_000, 54_000, 51_000]
    assert not any(cell in str(kept) for cell in ("lice", "secret", "172.16", "payroll", "234"))
