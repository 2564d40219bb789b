"""Kusto and ES|QL queries go to their makers' parsers, which also check names and types."""

import re

import awkward
import filtered
import pytest
from judges.programs import esql_parser, kusto_parser

from sapwood import Condition, Rule
from sapwood.export.exporting import export
from sapwood.export.targets import expresses
from sapwood.rules.condition import lower

PARSERS = {"kusto": kusto_parser, "esql": esql_parser}
TYPES = {
    "kusto": {"real": "real", "tiny": "real", "whole": "long", "select": "bool"}
    | {"line": "string", "user": "string", "ip": "string", "moment": "datetime"},
    "esql": {"real": "double", "tiny": "float", "whole": "long", "select": "boolean"}
    | {"line": "text", "user": "keyword", "ip": "ip", "moment": "date", "@timestamp": "date"},
}
TEXT = {"kusto": "string", "esql": "keyword"}


def judged(target, rules, columns):
    queries = [export([rule], target, table="rows").text for rule in rules]
    answers = PARSERS[target]({"columns": columns, "queries": queries})
    assert not {q: a["errors"] for q, a in zip(queries, answers, strict=True) if a["errors"]}
    return answers


def expressed(target):
    rules = [Rule([c]) for c in awkward.siem_conditions() if expresses(target, c)]
    assert len(rules) > 150
    return rules


@pytest.mark.parametrize("target", PARSERS)
def test_the_parser_can_object(target):
    start = {"kusto": "rows | where ", "esql": "from rows | where "}[target]
    queries = [start + test for test in ('in == "x"', 'usr == "x"', "user > 5")]
    answers = PARSERS[target]({"columns": TYPES[target], "queries": queries})
    assert all(answer["errors"] for answer in answers)


def test_kusto_reads_each_condition_with_its_own_column_and_texts():
    rules = expressed("kusto")
    for rule, answer in zip(rules, judged("kusto", rules, TYPES["kusto"]), strict=True):
        (condition,) = rule.conditions
        assert answer["columns"] == list(rule.columns)
        if condition.op == "consists of":
            assert answer["texts"] == [f"^{lower(condition).pattern}$"]
        elif condition.kind == "text" and condition.value and condition.term == "column":
            assert set(answer["texts"]) == {*condition.value, *condition.missing[0]}


@pytest.mark.parametrize("mapping", ["typed", "keyword"])
def test_esql_reads_each_condition_and_count_whatever_the_mapping(mapping):
    columns = TYPES["esql"]
    if mapping == "keyword":
        columns = {name: "date" if kind == "date" else "keyword" for name, kind in columns.items()}
    rules = [*expressed("esql"), *awkward.counting_rules(fixed=True)]
    rules += filtered.counting_rules(fixed=True)
    for rule, answer in zip(rules, judged("esql", rules, columns), strict=True):
        assert set(rule.columns) - {"moment"} <= set(answer["columns"])


@pytest.mark.parametrize("target", PARSERS)
def test_awkward_names_and_every_keyword_name_a_column(target):
    keywords = [word for word in PARSERS[target](None) if re.fullmatch(r"\w+", word)]
    assert len(keywords) > 40
    # Elastic's list of fields leaves out those that start with _, and drops a name's backticks.
    names = [name for name in awkward.NAMES if target == "kusto" or name[0] not in "_`"]
    conditions = [c for name in names for c in awkward.on_name(name)]
    conditions += [Condition(word, "not in", "x") for word in keywords]
    rules = [Rule([condition]) for condition in conditions]
    columns = dict.fromkeys([*names, *keywords], TEXT[target])
    for rule, answer in zip(rules, judged(target, rules, columns), strict=True):
        assert list(rule.columns) == answer["columns"]


def test_kusto_reads_a_nested_field_from_a_dynamic_column():
    def nested(op, value, *path):
        return Rule([Condition(".".join(path), op, value, sources=[{"path": path}])])

    rules = [
        nested(">", 5, "time", "taken"),
        nested("in", True, "time", "is late"),
        nested("not in", ["a", "b"], "time", "in", "zone"),
        nested("in network", "10.0.0.0/8", "_source", "time", "server"),
    ]
    assert all(a["columns"] == ["time"] for a in judged("kusto", rules, {"time": "dynamic"}))


@pytest.mark.parametrize("target", PARSERS)
def test_an_allow_list_parses(target):
    query = export(expressed(target)[::9], target, table="rows", allow=True).text
    (answer,) = PARSERS[target]({"columns": TYPES[target], "queries": [query]})
    assert not answer["errors"]
