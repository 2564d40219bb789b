"""Sigma rules are parsed by pySigma, and run in SQLite through its backend."""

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
from sapwood.export.targets import expresses
from sapwood.rules.addresses import PRIVATE_NETWORKS

# As a SIEM holds logs: no NaN and only bare addresses. Sigma ignores case, so none differs by it.
BARE = ["10.0.0.1", "11.0.0.0", "172.31.0.9", "172.32.0.9", "192.168.1.7", "fd00::1", "2a00::1"]
TABLE = (
    awkward.table()
    .rename({awkward.NAME: "user"})
    .with_columns(
        pl.col(pl.Float64).fill_nan(None),
        pl.col("user").replace("TCP", "udp"),
        pl.col("line").replace({"İSTANBUL": "ISTANBUL", "\N{KELVIN SIGN}ey": "Key"}),
        ip=pl.Series([*BARE, None] * 40)[:300],
    )
)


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


def candidates():
    for c in awkward.conditions():
        if c.columns[0] == awkward.NAME and c.value != ("TCP",):
            yield replace(c, columns=("user",))
        elif c.columns[0] in ("real", "tiny", "whole", "select", "line", "moment"):
            yield c
    for op in ("in network", "not in network"):
        yield from (Condition("ip", op, nets) for nets in ("172.16.0.0/12", PRIVATE_NETWORKS))


EXPRESSED = [condition for condition in candidates() if expresses("sigma", condition)]


@pytest.mark.filterwarnings("error::sapwood.DataWarning")
def test_sigma_selects_the_rows_that_python_does():
    assert {c.op for c in EXPRESSED} == {c.op for c in awkward.conditions()}
    pairs = list(zip(EXPRESSED, EXPRESSED[::-1], strict=True))[::5]
    assert_same_rows([*(Rule([c]) for c in EXPRESSED), *map(Rule, pairs)])


@pytest.mark.parametrize(
    "backend", [SplunkBackend, ESQLBackend, KustoBackend, LuceneBackend, EqlBackend]
)
def test_other_backends_convert_each_kind_of_rule(backend):
    kinds = {(c.op, c.kind, any(c.missing)): c for c in EXPRESSED}
    rules = RuleSet(Rule([condition]) for condition in kinds.values())
    queries = backend().convert(SigmaCollection.from_yaml(rules.to_sigma()))
    assert all(rule.columns[0] in query for rule, query in zip(rules, queries, strict=True))


@pytest.mark.filterwarnings("ignore::sapwood.DataWarning")
def test_what_only_some_backends_keep_is_right_in_one_that_does():
    doubted = [c for c in candidates() if c.term in ("hour", "length") and c.op[0] in "<>"]
    doubted += [c for c in candidates() if c.kind == "text" and "*" in str(c.value)]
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
