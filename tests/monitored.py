"""Rules with counts and a profile, made without the search."""

from sapwood import Condition, Rule, RuleSet
from sapwood.api.ruleset import public_rules
from sapwood.base.options import resolve
from sapwood.engines.population import measure
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.profiling import with_profile

FLOW_RULES = [
    [Condition("ports_tried", ">=", 10)],
    [Condition("failed_logins", ">=", 4)],
    [Condition("service", "in", "dns"), Condition("bytes_out", ">=", 200)],
    [Condition("time", "<=", 3, term="hour"), Condition("bytes_out", ">=", 30_000)],
]


def fitted(conditions, data, labels, held_out=None, **options):
    study = prepare(data, Request(resolve(options, labels)))
    rules, _ = measure(list(map(Rule, conditions)), study.population)
    found = PlainRuleSet(rules, study.origin, study.notes, held_out)
    return public_rules(with_profile(found, study.population, study.request.aside))


def without_profile(rules):
    """As a file of version 1 gives them."""
    return RuleSet(Rule(rule.conditions, rule.stats) for rule in rules)
