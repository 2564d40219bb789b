"""Sigma rules are parsed by pySigma, and run in SQLite through its backend."""

import json
import re
import warnings
from dataclasses import replace

import awkward
import numpy as np
import polars as pl
import pytest
import yaml
from databases import in_sqlite
from sigma.backends.elasticsearch import EqlBackend, ESQLBackend, LuceneBackend
from sigma.backends.kusto import KustoBackend
from sigma.backends.splunk import SplunkBackend
from sigma.backends.sqlite import sqliteBackend
from sigma.collection import SigmaCollection

import sapwood
from sapwood import Condition, DataWarning, InputError, Rule, RuleSet
from sapwood.export.exporting import export
from sapwood.export.targets import expresses, window_for
from sapwood.rules.condition import on_window

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(would not quote .real.|looks like a code|look back)"
)

TABLE = awkward.siem_table()


def parsed(rule):
    return SigmaCollection.from_yaml(RuleSet([rule]).to_sigma())


def selected(rule, run):
    (query,) = sqliteBackend().convert(parsed(rule))
    where = query.partition(" WHERE ")[2]
    return [at for (at,) in run(f"SELECT at FROM rows WHERE {where} ORDER BY at")]


def assert_same_rows(rules):
    run = in_sqlite(TABLE)
    wrong = [r for r in rules if selected(r, run) != np.flatnonzero(r.matches(TABLE)).tolist()]
    assert not wrong


EXPRESSED = [condition for condition in awkward.siem_conditions() if expresses("sigma", condition)]


@pytest.mark.filterwarnings("error:.*may select other rows")
def test_sigma_selects_the_rows_that_python_does():
    assert {c.op for c in EXPRESSED} == {c.op for c in awkward.conditions()} - {"consists of"}
    pairs = list(zip(EXPRESSED, EXPRESSED[::-1], strict=True))[::5]
    assert_same_rows([*(Rule([c]) for c in EXPRESSED), *map(Rule, pairs)])


@pytest.mark.parametrize(
    "backend", [SplunkBackend, ESQLBackend, KustoBackend, LuceneBackend, EqlBackend]
)
def test_other_backends_convert_each_kind_of_rule(backend):
    known = [c for c in EXPRESSED if c.op != "is present" or backend is not EqlBackend]
    kinds = {(c.op, c.kind, any(c.missing)): c for c in known}
    rules = RuleSet(Rule([condition]) for condition in kinds.values())
    queries = backend().convert(SigmaCollection.from_yaml(rules.to_sigma()))
    assert all(rule.columns[0] in query for rule, query in zip(rules, queries, strict=True))


@pytest.mark.filterwarnings("ignore::sapwood.DataWarning")
def test_what_only_some_backends_keep_is_right_in_one_that_does():
    doubted = [
        c for c in awkward.siem_conditions() if c.term in ("hour", "length") and c.op[0] in "<>"
    ]
    doubted += [
        c
        for c in awkward.siem_conditions()
        if c.kind == "text" and re.search(r"[*]|\\[nx]", str(c.value))
    ]
    doubted += [c for c in awkward.siem_conditions() if c.op == "consists of"]
    assert_same_rows(Rule([c]) for c in doubted if c.value != 0)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (Condition("t", "<=", 3, term="hour"), r"drop \|hour"),
        (Condition("a", ">=", 3, term="length"), "wildcard"),
        (Condition("a", "contains", "*"), "wildcard"),
        (Condition("a", "contains", "é"), "only in ASCII"),
        (Condition("a", "contains", "x", kind="list"), "in a list"),
        (Condition("a", "in", "x", sources=[{"padded": True}]), "spaces"),
        (Condition("a", "in network", "10.0.0.0/8", sources=[{"ports": True}]), "port"),
        (Condition("a", "in", ["CA", "OR"]), "an operator"),
        (Condition("a", "contains", "\n"), "line ends"),
        (Condition("a", "not in", "x", sources=[{"empty": True}]), "empty texts"),
    ],
)
def test_what_a_backend_would_change_is_named(condition, cause):
    rules = RuleSet([Rule([Condition("b", ">", 1)]), Rule([condition])])
    with pytest.warns(DataWarning, match=f"Rule 2 .*{cause}.*target='sigma'"):
        rules.to_sigma()
    assert not expresses("sigma", condition)


def test_names_that_kusto_would_take_for_text_are_named():
    with pytest.warns(DataWarning, match=r"Rule 1.*Kusto.*'id\.resp_p'"):
        RuleSet([Rule([Condition("id.resp_p", "in", 22)])]).to_sigma()


def test_values_that_differ_only_by_case_are_named():
    methods = ["GET", "POST", "PUT", "get"] * 100
    rules = sapwood.summarize({"method": methods}, [method == "get" for method in methods])
    with pytest.warns(DataWarning, match="Rule 1 .*'method' has values that differ only by case"):
        assert "cased" not in rules.to_sigma()


def test_a_summary_exports_one_document_for_each_rule(flows, explained):
    rules = RuleSet(r for r in explained.rules if all(len(c.columns) == 1 for c in r.conditions))
    run = in_sqlite(flows.with_columns(at=pl.int_range(pl.len())))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        documents = list(yaml.safe_load_all(rules.to_sigma(logsource={"product": "zeek"})))
        counts = [len(selected(rule, run)) for rule in rules]
    assert [d["logsource"] for d in documents] == [{"product": "zeek"}] * len(rules)
    assert len({d["id"] for d in documents}) == len(rules) > 1
    assert counts == [rule.stats.matched for rule in rules]


@pytest.mark.filterwarnings("ignore:.*control characters")
def test_text_stays_text_in_yaml_and_on_a_terminal():
    values = ["no", "null", "1e3", "a: b", "#c", "!!python/object", "- d", "é"]
    values += ["a\x85b", "a\u2028b", "\x1b[2J", "\u202e"]
    text = RuleSet([Rule([Condition("x", "in", values)])]).to_sigma()
    assert yaml.safe_load(text)["detection"]["selection_1"] == {"x": sorted(values)}
    assert "- é" in text
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (Condition(["a", "b"], ">", 1, term="product"), "no product"),
        (Condition("t", "in", 1, term="weekday"), "no weekday"),
        (Condition("t", ">", 1, term="hour", zone="Asia/Tokyo"), "no time zones"),
        (Condition("a|re", ">", 1), "field name"),
        (Condition("a", ">", 2**53 + 1), r"2\^53"),
        (Condition("a", ">", 0.5, term="digit_share"), "no shares"),
        (Condition("a", ">", 5, sources=[{"duration": True}]), "no durations"),
    ],
)
def test_what_sigma_cannot_express_is_refused_by_name(condition, cause):
    with pytest.raises(InputError, match=f"rule 1 .*{cause}.*target='sigma'"):
        RuleSet([Rule([condition])]).to_sigma()
    assert not expresses("sigma", condition)


def alerts(rule, run):
    """The seconds at which SQLite's backend, whose windows slide, raises an alert, and for whom."""
    (query,) = sqliteBackend(table="rows", timestamp_field="moment").convert(parsed(rule))
    return {(seconds, *json.loads(keys).values()) for _, keys, seconds, *_ in run(query)}


@pytest.mark.filterwarnings("ignore:.*(chain of correlations|group-by is empty)")
@pytest.mark.parametrize("rule", awkward.counting_rules()[:-1], ids=str)
def test_a_correlation_alerts_when_and_for_whom_the_rule_matches(rule):
    # Each row gets a time of its own, so that an alert stands for one row.
    frame = TABLE.with_columns(pl.col("moment") + pl.duration(seconds=2 * pl.col("at")))
    frame = frame.with_columns(pl.col("user").str.to_lowercase())  # as the backend's keys are
    keys = dict.fromkeys(c.per for c in rule.conditions if c.per)
    matched = frame.filter(rule.matches(frame))
    if rule.conditions[0].columns and not keys:  # only rows with a value are its events
        matched = matched.drop_nulls(rule.conditions[0].columns)
    expected = set(matched.select(pl.col("moment").dt.epoch("s"), *keys).rows())
    assert 10 < len(expected) < 250
    assert alerts(rule, in_sqlite(frame)) == expected


def test_a_chain_and_buckets_are_named():
    with pytest.warns(DataWarning, match="Rule 1 is a chain"):
        RuleSet([Rule([awkward.count(2), Condition("a", ">", 1)])]).to_sigma()
    with pytest.warns(DataWarning, match="Rule 1 counts in fixed buckets"):
        RuleSet([Rule([awkward.count(2, fixed=True)])]).to_sigma()


@pytest.mark.parametrize("target", ["sigma", "splunk", "esql", "kusto"])
def test_other_terms_over_earlier_rows_are_refused_by_name(target):
    for window in awkward.windows():
        deployed = window_for(target, window)
        if window.statistic in ("count", "distinct") and target != "kusto":
            slides_or_not = target != "sigma" or not window.fixed
            names = [field.name for field in window.operands]
            if slides_or_not and not window.span.microseconds and awkward.NAME not in names:
                assert deployed == replace(window, fixed=target != "sigma")
            continue
        assert deployed is None
        with pytest.raises(InputError, match=f"(?i)the .* export has no {window.statistic}"):
            export([Rule([on_window(window, "is present")])], target)


def test_the_data_gives_a_word_its_spellings():
    words = ["Invoke-Mimikatz", "Invoke-Mimikatz", "INVOKE-MIMIKATZ"] * 8 + ["Invoke-Item"] * 400
    lines = [f"powershell -c {word} {n}" for n, word in enumerate(words)]
    rules = sapwood.summarize({"line": lines}, np.arange(len(lines)) < 24, target="sigma")
    with pytest.warns(DataWarning, match="'line' spells one text in several ways"):
        (sought,) = yaml.safe_load(rules.to_sigma())["detection"]["selection_1"].values()
    assert [any(part in line for part in sought) for line in lines] == [True] * 24 + [False] * 400


def test_an_allow_list_is_a_filter_that_keeps_every_other_alert():
    allowed = [
        Rule([Condition("line", "consists of", ["letters", "digits", " ", ".", " /"])]),
        Rule([Condition("whole", "<=", 2), Condition("user", "in", ["tcp", "a b", "abc"])]),
    ]
    detector = RuleSet([Rule([Condition("at", ">=", 20)])])
    text, notes = export(allowed, "sigma", allow=True)
    section = yaml.safe_load(text)["filter"]
    assert "selection" in section
    (placeholder,) = section["rules"]
    assert placeholder in str(notes[0])
    noisy = detector.to_sigma()
    both = f"{noisy}---\n{text.replace(placeholder, yaml.safe_load(noisy)['id'])}"
    (query,) = sqliteBackend().convert(SigmaCollection.from_yaml(both))
    rows = in_sqlite(TABLE)(f"SELECT at FROM rows WHERE {query.partition(' WHERE ')[2]}")
    kept = detector.predict(TABLE) & ~RuleSet(allowed).predict(TABLE)
    assert 100 < kept.sum() < 270
    assert np.ravel(rows).tolist() == np.flatnonzero(kept).tolist()


def test_a_count_without_a_key_has_an_empty_group_by_and_says_so():
    with pytest.warns(DataWarning, match="Rule 1 counts all events together"):
        *_, count = yaml.safe_load_all(RuleSet([Rule([awkward.count(6, per=None)])]).to_sigma())
    assert count["correlation"]["group-by"] == []


def test_a_mean_is_a_value_avg():
    def mean(limit):
        return Rule([Condition("bytes", ">", limit, term="mean", per="ip", window="1h", time="t")])

    correlation = parsed(mean(500.0)).rules[-1].to_dict()["correlation"]
    assert (correlation["type"], correlation["group-by"]) == ("value_avg", ["ip"])
    assert correlation["condition"] == {"gt": 500, "field": "bytes"}
    with pytest.warns(DataWarning, match="drops the fraction"):
        assert "gt: 0.5" in RuleSet([mean(0.5)]).to_sigma()
