"""What is saved with rules about the data that they were found on."""

from sapwood.data.rule_set import PlainRuleSet
from sapwood.search.population import Population


def with_profile(found: PlainRuleSet, population: Population) -> PlainRuleSet:  # noqa: ARG001
    return found
