"""A term or a test that a back end has left out must fail here, and never pass for another."""

from dataclasses import dataclass

import awkward
import pytest

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.rules.terms import TERMS, Hour
from sapwood.rules.tests import TESTS, Presence
from sapwood.rules.tree import Field, Predicate, Value


def test_the_conformance_suite_has_every_term_and_every_test():
    suite = [*awkward.registered_conditions(), *awkward.window_conditions()]
    covered = {(c.term, c.op) for c in suite}
    assert {term for term, _ in covered} == set(TERMS)
    assert {op for _, op in covered} == set(TESTS)


@dataclass(frozen=True)
class Minute(Value):
    field: Field


class IsPrime(Predicate):
    pass


@pytest.mark.parametrize(
    "back_end",
    [
        lambda rule: rule.matches(awkward.table()),
        lambda rule: rule.to_sql("duckdb"),
        lambda rule: RuleSet([rule]).to_sigma(),
    ],
)
def test_an_unknown_node_is_refused(back_end, monkeypatch):
    monkeypatch.setattr(Presence, "lower", lambda _, tested, __: IsPrime(tested))
    with pytest.raises(InputError, match="cannot express IsPrime"):
        back_end(Rule([Condition("whole", "is present")]))
    monkeypatch.setattr(Hour, "lower", lambda _, fields: Minute(*fields))
    with pytest.raises(InputError, match="cannot express Minute"):
        back_end(Rule([Condition("moment", ">", 3, term="hour")]))
