"""Queries come from pySigma's real backends, and `expresses` knows what those can write."""

import sys
from unittest.mock import ANY

import awkward
import pytest
import yaml
from sigma.backends.elasticsearch import ESQLBackend
from sigma.backends.kusto import KustoBackend
from sigma.backends.splunk import SplunkBackend
from sigma.collection import SigmaCollection

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.base.extract import Extract
from sapwood.base.source import Source
from sapwood.export.exporting import export
from sapwood.export.targets import expresses
from sapwood.report.page.queries import queries_for
from sapwood.rules.rule_set import PlainRuleSet

BACKENDS = {"splunk": SplunkBackend, "esql": ESQLBackend, "kusto": KustoBackend}
PIPELINE = """
name: zeek
transformations:
  - type: field_name_mapping
    mapping: {id.resp_p: DestinationPort}
    rule_conditions: [{type: logsource, product: zeek}]
"""


def query(name, *conditions, **keywords):
    text = export([Rule(conditions)], name, **keywords).text
    start = "from * metadata _id, _index, _version | where "
    return text.removeprefix(start).removesuffix(" | limit 10000")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "splunk",
            (
                r'image="*\\CMD.exe" line IN ("*comsvcs*", "*lsass*") port IN (22, 3389) '
                'user=* NOT user="root" src="10.0.0.0/8"'
            ),
        ),
        (
            "esql",
            (
                r'ends_with(to_lower(to_string(image)), "\\cmd.exe") and '
                '(to_lower(to_string(line)) like "*comsvcs*" or '
                'to_lower(to_string(line)) like "*lsass*") and (to_double(port) in (22, 3389)) and '
                'user is not null and not user=="root" and cidr_match(to_ip(src), "10.0.0.0/8")'
            ),
        ),
        (
            "kusto",
            (
                r'image endswith "\\CMD.exe" and (line contains "comsvcs" or line contains "lsass")'
                ' and (port in (22, 3389)) and isnotempty(user) and (not(user == "root"))'
                ' and ipv4_is_in_range(src, "10.0.0.0/8")'
            ),
        ),
    ],
)
def test_a_rule_on_logs(name, text):
    conditions = [
        Condition("image", "ends with", r"\CMD.exe"),
        Condition("line", "contains", ["comsvcs", "lsass"]),
        Condition("port", "in", [22, 3389]),
        Condition("user", "not in", "root"),
        Condition("src", "in network", "10.0.0.0/8"),
    ]
    assert query(name, *conditions) == text


@pytest.mark.parametrize("name", BACKENDS)
def test_a_target_allows_exactly_what_its_export_does(name):
    for condition in list(awkward.conditions())[::3]:
        if expresses(name, condition):
            assert query(name, condition)
        else:
            with pytest.raises(InputError, match=f"rule 1 .*target='{name}'"):
                query(name, condition)


@pytest.mark.parametrize(
    ("name", "condition", "written"),
    [
        *((name, Condition("t", "<=", 3, term="hour"), "t<=3") for name in BACKENDS),
        ("kusto", Condition("a", "in network", "fc00::/7"), 'ipv4_is_in_range(a,"fc00::/7")'),
    ],
)
def test_what_is_refused_is_what_the_backend_gets_wrong(name, condition, written):
    """When a backend is mended this fails, and the refusal can go."""
    rule = SigmaCollection.from_yaml(export([Rule([condition])], "sigma").text)
    assert written in BACKENDS[name]().convert(rule)[0].replace(" ", "")
    assert not expresses(name, condition)


def test_a_pipeline_maps_names(command, saved, tmp_path):
    rules = [Rule([Condition("id.resp_p", "in", port)]) for port in (22, 23)]
    RuleSet(rules).save(tmp_path / "rules.json")
    arguments = ("export", tmp_path / "rules.json", "--to", "kusto", "--pipeline", saved(PIPELINE))
    mapped = command(*arguments, "--logsource", "product=zeek")
    assert mapped == (0, "DestinationPort == 22\n\nDestinationPort == 23\n", "")
    assert command(*arguments).out == '["id.resp_p"] == 22\n\n["id.resp_p"] == 23\n'


@pytest.mark.parametrize(
    ("name", "condition", "text"),
    [
        ("splunk", Condition("Source IP", "in network", "10.0.0.0/8"), '"Source IP"="10.0.0.0/8"'),
        ("splunk", Condition("s", "is present"), "s=*"),
        ("splunk", Condition("NOT", "in", 1), '"NOT"=1'),
        ("splunk", Condition("s", "not in", "x", sources=[{"empty": True}]), 'NOT s="x"'),
        ("kusto", Condition("s", "not in", "x", sources=[{"empty": True}]), 'not(s == "x")'),
        ("kusto", Condition("a", ">", 2, term="length"), 'a matches regex "(?s)^.{3}"'),
        ("kusto", Condition("a", "in", True), "a == true"),
        ("esql", Condition("`a`", "in", "x?\n"), r'```a```=="x?\n"'),
        ("esql", Condition("a", "contains", r"\X*"), r'to_lower(to_string(a)) like "*\\\\x\\**"'),
        ("esql", Condition("_source.event.code", "in", 4625), "to_double(event.code)==4625"),
        (
            "splunk",
            Condition("result.n", ">", 5, sources=[{"path": ["result", "n"], "enveloped": True}]),
            "n>5",
        ),
        (
            "splunk",
            awkward.count(9, "Dest Port", window="5m"),
            (
                'user=*\n| bin _time span=5m\n| stats dc("Dest Port") as value_count by _time user'
                "\n| search value_count >= 9"
            ),
        ),
    ],
)
def test_what_pysigmas_own_backends_get_wrong_is_mended(name, condition, text):
    assert query(name, condition) == text


def test_a_count_takes_in_all_of_a_keys_events_before_the_other_conditions_apply():
    assert query("splunk", awkward.count(6), Condition("a", "in", "x"), table="auth") == (
        'index="auth" user=*\n| bin span=1d _time as bucket_1\n'
        '| eventstats count as count_1 by bucket_1, user\n| search count_1>=6 a="x"'
    )


def test_an_allow_lists_pattern_stays_under_its_negation_in_splunk():
    assert query("splunk", Condition("q", "consists of", "digits"), allow=True) == (
        "*\n| eval matches_1=if(match('q', \"^[0-9]+\\\\z\"), 1, 0)\n| search NOT (q=* matches_1=1)"
    )


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (Condition(["a", "b"], ">", 1, term="ratio"), "the Splunk export has no product"),
        (Condition("a", "in", "x", sources=[{"padded": True}]), "cells of 'a' have spaces.*trim"),
        (Condition("a", "is present", sources=[{"empty": True}]), "empty texts.*missing=''"),
        (
            Condition("a", "not in", "x", sources=[{"empty": True, "empty_and_missing": True}]),
            "empty texts",
        ),
        (Condition("earliest", ">", 1), "time range.*pipeline="),
    ],
)
def test_a_refusal_names_the_target_the_data_and_the_remedy(condition, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        query("splunk", condition)
    assert "Sigma" not in str(refusal.value)
    assert not expresses("splunk", condition)


def test_a_field_of_a_line_is_named_until_a_pipeline_maps_it(saved):
    source = Source(extract=Extract("line"))
    rules = [Rule([Condition("id.resp_p", "in", 22, sources=[source])])]
    (note,) = export(rules, "splunk").notes
    assert "'id.resp_p'" in str(note)
    assert "pipeline" in str(note)
    assert not export(
        rules, "splunk", pipeline=saved(PIPELINE), logsource={"product": "zeek"}
    ).notes


def test_a_refusal_in_the_report_has_the_rules_own_number():
    rules = [Rule([Condition("a", ">", 1)]), Rule([Condition("t", "<=", 3, term="hour")])]
    queries = queries_for(PlainRuleSet(rules), 2)
    assert queries["sigma"].messages[0].startswith("Rule 2 ")
    assert queries["kusto"] == (None, [ANY])
    assert queries["kusto"].messages[0].startswith("Cannot export rule 2 ")


@pytest.mark.parametrize(
    "content", ["", "a: [", "- 1", "name: x\nmaping: 1", "transformations: [{type: no}]", b"\xff"]
)
def test_a_damaged_pipeline_is_named(content, saved):
    with pytest.raises(InputError, match=r"bad\.yml is not a pySigma pipeline"):
        query("splunk", Condition("a", ">", 1), pipeline=saved(content, "bad.yml"))


def test_without_the_extra_targets_work_and_queries_name_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sigma.backends.splunk.splunk", None)
    monkeypatch.delitem(sys.modules, "sapwood.export.queries.splunk", raising=False)
    assert expresses("splunk", Condition("a", ">", 1))
    with pytest.raises(InputError, match=r"pip install '\.\[siem\]"):
        query("splunk", Condition("a", ">", 1))


def test_the_command_prints_warnings_as_notes(command, tmp_path):
    RuleSet([Rule([Condition("t", "<=", 3, term="hour")])]).save(tmp_path / "rules.json")
    outcome = command("export", tmp_path / "rules.json", "--to", "sigma")
    assert yaml.safe_load(outcome.out)["title"] == "hour(t) <= 3"
    assert outcome.err.startswith("Note: Rule 1 (hour(t) <= 3)")
    assert "--target sigma" in outcome.err
