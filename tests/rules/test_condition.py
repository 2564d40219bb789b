import dataclasses
import math
import pickle
from datetime import UTC, date, datetime

import pytest

from sapwood import Condition, InputError, Rule, RuleSet, Stats
from sapwood.rules.addresses import PRIVATE_NETWORKS
from sapwood.rules.phrases import abridged


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (Condition("n", ">=", 8), "n >= 8"),
        (Condition("x", "<", 0.1 + 0.2), "x < 0.30000000000000004"),
        (Condition("flag", "in", ["S0", "REJ"]), "flag in {REJ, S0}"),
        (Condition("flag", "not in", "S0"), "flag != S0"),
        (Condition("ok", "in", True), "ok = true"),
        (Condition("city", "in", ["a, b", ""]), 'city in {"", "a, b"}'),
        (Condition("id", "in", range(30)), "id in {" + ", ".join(map(str, range(30))) + "}"),
        (Condition("t", "in", [6, 7], term="weekday"), "weekday(t) in {Sat, Sun}"),
        (Condition(["a", "b"], "<", 2, term="ratio"), "a ÷ b < 2"),
        (Condition("\x1b[31m", "is missing"), r'e"\x1b[31m" is missing'),
        (Condition("p", "ends with", r"\cmd.exe"), r'p ends with "\cmd.exe"'),
        (Condition("m", "contains", ["panic", "failed"]), 'm contains {"failed", "panic"}'),
        (Condition("m", "not contains", 'a "b"'), "m not contains 'a \"b\"'"),
        (Condition("ports", "contains", 22), "ports contains 22"),
        (Condition("ip", "in network", "::ffff:10.0.0.0/104"), "ip in network 10.0.0.0/8"),
        (Condition("ip", "not in network", PRIVATE_NETWORKS[::-1]), "ip not in a private network"),
        (Condition("d", "<", 0.25, term="vowel_share"), "vowel_share(d) < 0.25"),
        (
            Condition("t", "<", datetime(2024, 3, 4, 15, tzinfo=UTC), zone="Asia/Tokyo"),
            "t < 2024-03-05",
        ),
    ],
)
def test_text(condition, text):
    assert str(condition) == text


@pytest.mark.parametrize(
    ("arguments", "keywords", "cause"),
    [
        (("a", "==", 1), {}, "op must be one of"),
        (("a", ">", "x"), {}, "takes a number"),
        (("a", ">", math.nan), {}, "finite"),
        (("a", "in", []), {}, "one or more"),
        (("a", "in", [1, "x"]), {}, "one or more"),
        (("a", "contains", ""), {}, "empty text"),
        (("a", "starts with", 1), {}, "cannot take"),
        (("a", "in network", "10.0.0.1/8"), {}, "host bits"),
        (("a", "in network", "private"), {}, "not a network"),
        (("a", ">", 1), {"sources": [{"path": "a.b"}]}, '"path": expected `array`'),
        (("a", "is missing", 1), {}, "takes no value"),
        (("a", ">", 1), {"term": "ratio"}, "takes 2"),
        (("a", ">", 1), {"term": "hour", "zone": "Mars/Olympus"}, "not a time zone"),
    ],
)
def test_nonsense_is_refused(arguments, keywords, cause):
    with pytest.raises(InputError, match=cause):
        Condition(*arguments, **keywords)


def test_two_bounds_on_one_term_read_as_a_range():
    days = [Condition("t", "<", date(2024, 3, 6)), Condition("t", ">=", date(2024, 3, 4))]
    others = [Condition("t", ">", 3, term="hour"), Condition("a", ">", 3), Condition("a", "<=", 7)]
    rule = Rule([days[0], *others, days[1]])
    assert str(rule) == "2024-03-04 <= t < 2024-03-06 and hour(t) > 3 and 3 < a <= 7"
    assert len(rule.conditions) == 5


def test_rules_are_frozen_values_whose_stats_are_outside_equality():
    rule = Rule([Condition("a", ">", 1)])
    measured = Rule(rule.conditions, Stats(5, 4, 100, 10))
    assert len({rule, measured}) == 1
    assert pickle.loads(pickle.dumps(RuleSet([measured])))[0].stats == measured.stats
    with pytest.raises(dataclasses.FrozenInstanceError):
        rule.conditions[0].value = 2


def test_ranking_and_filtering():
    counts = {"exact": (2, 2), "broad": (20, 8), "useless": (50, 1)}
    rules = RuleSet(Rule([Condition(n, ">", 0)], Stats(*c, 100, 10)) for n, c in counts.items())

    def names(found):
        return [rule.columns[0] for rule in found]

    assert names(rules.rank("confidence")) == ["exact", "broad", "useless"]
    assert names(rules.rank("support")[:2]) == ["useless", "broad"]
    assert names(rules.filter("lift", above=1)) == ["exact", "broad"]
    with pytest.raises(InputError, match="Only a forest's"):
        rules.rank("boost")
    with pytest.raises(InputError, match="no stats"):
        RuleSet([Rule(rules[0].conditions)]).rank("lift")


def test_a_list_is_cut_only_for_a_table_and_quotes_in_one_way():
    assert str(Condition("id", "in", range(500))).endswith("498, 499}")
    assert abridged([Condition("id", "in", range(500))]).endswith("81, … 418 more}")
    assert str(Condition("a", "in", ["b", "c, d", "e\\f"])) == r'a in {"b", "c, d", "e\f"}'
    assert str(Condition("a", "contains", ["b", 'c"'])) == """a contains {'b', 'c"'}"""
