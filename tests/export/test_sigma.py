"""Sigma rules are parsed by pySigma, and run in SQLite through its backend."""

import awkward
import numpy as np
import polars as pl
import pytest
import yaml
from databases import in_sqlite
from sigma.backends.sqlite import sqliteBackend
from sigma.collection import SigmaCollection

from sapwood import Condition, InputError, Rule, RuleSet

# Logs have no NaN, and pySigma's backend does not escape a backtick in a field's name.
TABLE = awkward.table().rename({awkward.NAME: "user name"}).fill_nan(None)


def selected(rule, run):
    (query,) = sqliteBackend().convert(SigmaCollection.from_yaml(RuleSet([rule]).to_sigma()))
    where = query.partition(" WHERE ")[2]
    return [at for (at,) in run(f"SELECT at FROM rows WHERE {where} ORDER BY at")]


def expressible():
    for c in awkward.conditions():
        if c.term == "column" and c.columns[0] in ("real", "tiny", "whole", "select"):
            yield c
        elif c.columns[0] == awkward.NAME:
            yield Condition("user name", c.op, c.value, kind=c.kind, missing=c.missing)
        elif c.term == "hour" and c.columns[0] == "moment":
            yield c


def test_sigma_selects_the_rows_that_python_does():
    run, conditions = in_sqlite(TABLE), list(expressible())
    rules = [Rule([c]) for c in conditions]
    rules += map(Rule, zip(conditions, conditions[::-1], strict=True))
    wrong = [r for r in rules if selected(r, run) != np.flatnonzero(r.matches(TABLE)).tolist()]
    assert not wrong


def test_a_summary_exports_one_document_for_each_rule(flows, explained):
    rules = RuleSet(r for r in explained.rules if all(len(c.columns) == 1 for c in r.conditions))
    documents = list(yaml.safe_load_all(rules.to_sigma(logsource={"product": "zeek"})))
    assert [d["logsource"] for d in documents] == [{"product": "zeek"}] * len(rules)
    assert len({d["id"] for d in documents}) == len(rules) > 1
    run = in_sqlite(flows.with_columns(at=pl.int_range(pl.len())))
    assert [len(selected(rule, run)) for rule in rules] == [rule.stats.matched for rule in rules]


def test_text_that_looks_like_yaml_stays_text():
    values = ["no", "null", "1e3", "a: b", "#c", "!!python/object", "- d"]
    (document,) = yaml.safe_load_all(RuleSet([Rule([Condition("x", "in", values)])]).to_sigma())
    assert document["detection"]["selection_1"] == {"x|cased": sorted(values)}


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (Condition(["a", "b"], ">", 1, term="product"), "no product"),
        (Condition("t", "in", 1, term="weekday"), "no weekday"),
        (Condition("t", ">", 1, term="hour", zone="Asia/Tokyo"), "no time zones"),
        (Condition("a|re", ">", 1), "field name"),
        (Condition("a", ">", 2**53 + 1), r"2\^53"),
    ],
)
def test_what_sigma_cannot_express_is_refused_by_name(condition, cause):
    with pytest.raises(InputError, match=f"rule 1 .*{cause}"):
        RuleSet([Rule([condition])]).to_sigma()
