"""Queries come from pySigma's real backends, and `expresses` knows what those can write."""

import sys

import awkward
import pytest
import yaml
from sigma.backends.elasticsearch import ESQLBackend
from sigma.backends.kusto import KustoBackend
from sigma.backends.splunk import SplunkBackend
from sigma.collection import SigmaCollection

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.export.siem import to_query
from sapwood.export.sigma import document
from sapwood.export.targets import expresses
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
    text = to_query(PlainRuleSet([Rule(conditions)]), name, **keywords)
    return text.removeprefix("from * metadata _id, _index, _version | where ")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "splunk",
            (
                r'image="*\\cmd.exe" line IN ("*comsvcs*", "*lsass*") port IN (22, 3389) '
                'NOT (NOT user=* OR user="root") src="10.0.0.0/8"'
            ),
        ),
        (
            "esql",
            (
                r'ends_with(to_lower(image), "\\cmd.exe") and (to_lower(line) like "*comsvcs*" or '
                'to_lower(line) like "*lsass*") and (port in (22, 3389)) and '
                'not (user is null or user=="root") and cidr_match(src, "10.0.0.0/8")'
            ),
        ),
        (
            "kusto",
            (
                r'image endswith "\\cmd.exe" and (line contains "comsvcs" or line contains "lsass")'
                ' and (port == 22 or port == 3389) and (not((isempty(user) or user =~ "root")))'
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
        ("splunk", Condition("a", ">=", 2, term="length"), 'a="***"'),
        ("esql", Condition("a", "in", "x?"), r'a=="x\?"'),
        ("esql", Condition("a", "contains", r"\x"), r'alike"*\\x*"'),
        ("esql", Condition("1a", "in", 1), "1a==1"),
        ("kusto", Condition("a.b", "in", 1), "'a.b'==1"),
        ("kusto", Condition("a", "in", True), "a=~true"),
        ("kusto", Condition("a", "in network", "fc00::/7"), 'ipv4_is_in_range(a,"fc00::/7")'),
        ("kusto", Condition("a", "in", "x\ny"), '"x\ny"'),
    ],
)
def test_what_is_refused_is_what_the_backend_gets_wrong(name, condition, written):
    """When a backend is mended this fails, and the refusal can go."""
    rule = SigmaCollection.from_yaml(yaml.safe_dump(document(Rule([condition]), None)))
    assert written in BACKENDS[name]().convert(rule)[0].replace(" ", "")
    assert not expresses(name, condition)


def test_a_pipeline_maps_names(command, saved, tmp_path):
    rules = [Rule([Condition("id.resp_p", "in", port)]) for port in (22, 23)]
    RuleSet(rules).save(tmp_path / "rules.json")
    export = ("export", tmp_path / "rules.json", "--to", "kusto", "--pipeline", saved(PIPELINE))
    mapped = command(*export, "--logsource", "product=zeek")
    assert mapped == (0, "DestinationPort == 22\n\nDestinationPort == 23\n", "")
    unmapped = command(*export)
    assert (unmapped.status, unmapped.out) == (2, "")
    assert "rule 2 (id.resp_p = 23)" in unmapped.err
    assert "--target kusto" in unmapped.err


@pytest.mark.parametrize(
    "content", ["", "a: [", "- 1", "name: x\nmaping: 1", "transformations: [{type: no}]", b"\xff"]
)
def test_a_damaged_pipeline_is_named(content, saved):
    with pytest.raises(InputError, match=r"bad\.yml is not a pySigma pipeline"):
        query("splunk", Condition("a", ">", 1), pipeline=saved(content, "bad.yml"))


def test_without_the_extra_targets_work_and_queries_name_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sigma.backends.splunk", None)
    assert expresses("splunk", Condition("a", ">", 1))
    with pytest.raises(InputError, match=r"pip install '\.\[siem\]"):
        query("splunk", Condition("a", ">", 1))


def test_the_command_prints_warnings_as_notes(command, tmp_path):
    RuleSet([Rule([Condition("t", "<=", 3, term="hour")])]).save(tmp_path / "rules.json")
    outcome = command("export", tmp_path / "rules.json", "--to", "sigma")
    assert yaml.safe_load(outcome.out)["title"] == "hour(t) <= 3"
    assert outcome.err.startswith("Note: Rule 1 (hour(t) <= 3)")
    assert "--target sigma" in outcome.err
