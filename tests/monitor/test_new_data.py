"""Rules read new data as the data that they were found on was read."""

import numpy as np
from tables import numbers, texts

import sapwood
from sapwood import Condition, Rule, RuleSet


def test_every_call_remembers_the_decimal_mark(saved):
    amounts = np.random.default_rng(0).integers(1000, 9999, 400)
    path = saved("a,y\n" + "".join(f"{n // 1000}.{n % 1000:03},{int(n > 9000)}\n" for n in amounts))
    rules, expected = sapwood.summarize(path, "y", decimal=","), (amounts > 9000).tolist()
    for some in (rules, RuleSet(list(rules)), rules.refine(path, "y")):
        assert some.predict(path).tolist() == some[0].matches(path).tolist() == expected
        assert some[0].conditions[0].value > 8900
    assert rules.measure(path, "y")[0].stats.matched == sum(expected)
    assert rules.apply(path)["rule"].count() == sum(expected)


def test_refine_keeps_lists_of_numbers():
    port = np.random.default_rng(0).choice([21, 22, 80, 443, 445, 8080], 900)
    rules = RuleSet([Rule([Condition("port", "in", [22, 445])])])
    assert texts(rules.refine({"port": port}, np.isin(port, [22, 445]))) == ["port in {22, 445}"]


def test_refine_keeps_missing_codes():
    values = np.where(np.arange(2000) % 9 == 0, -200, numbers()[:, 0])
    labels = (values < -1.5) & (values > -200)
    (rule,) = sapwood.summarize({"a": values}, labels, missing=-200).refine({"a": values}, labels)
    assert [c.missing for c in rule.conditions] == [((-200,),)]
    assert np.array_equal(rule.matches({"a": values}), labels)
