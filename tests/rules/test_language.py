import pickle
from datetime import datetime

import awkward
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sapwood import Condition, InputError, Rule, RuleSet
from sapwood.rules.condition import on_window, window_of

KEYWORDS = [
    *("and", "OR", "not", "in", "is", "per", "where", "by", "fixed", "contains", "starts", "with"),
    *("missing", "network", "letters", "digits", "led", "separated", "count", "hour", "true", "e"),
    *("Dec", "30", "1", "1.10", "007", "1e5", "5s", "ms", "1h", "a", "b", "é"),
]
SYMBOLS = [*" -−*×/÷#&|+.,(){}[]<>=!'\"`\\…\n\t\x1b\xa0", " ", " ", " "]
TEXTS = st.one_of(
    st.sampled_from([*awkward.NAMES, *awkward.WORDS, *awkward.LINES, awkward.NAME]),
    st.lists(st.sampled_from(KEYWORDS), min_size=1, max_size=3).map(" ".join),
    st.lists(st.sampled_from(KEYWORDS + SYMBOLS), max_size=5).map("".join),
)
NUMBERS = st.one_of(st.integers(), st.floats(allow_nan=False, allow_infinity=False))


@st.composite
def conditions_on(draw, name):
    other, texts = draw(TEXTS), draw(st.lists(TEXTS, min_size=1, max_size=3))
    sign, number = draw(st.sampled_from([">", ">=", "<", "<="])), draw(NUMBERS)
    listed = Condition(name, draw(st.sampled_from(["in", "not in"])), texts)
    counting = {"per": other, "window": "1h", "time": "t"}
    choices = [
        listed,
        Condition(name, "in", draw(st.lists(NUMBERS, min_size=1, max_size=3))),
        Condition(name, sign, number),
        Condition(name, sign, draw(st.datetimes(max_value=datetime(2100, 1, 1)))),
        Condition(name, sign, datetime(2252, 12, 30, 4)),
        Condition(name, "not ends with", [text or "x" for text in texts]),
        Condition(name, "consists of", draw(st.sampled_from(awkward.ALPHABETS))),
        Condition(name, "is missing"),
        Condition(name, sign, number, term="length"),
        Condition((name, other), sign, number, term=draw(st.sampled_from(["ratio", "difference"]))),
        Condition(name, sign, number, term="distinct", where=listed, **counting),
        Condition([], sign, number, term="count", where=listed, window="1m", time="t"),
        Condition(name, "in", False, term="first_seen", **counting),
    ]
    return draw(st.sampled_from(choices))


def meaning(rule):
    """All that its text can say."""

    def of(c):
        window = window_of(c)
        value = c.value[0] == (c.op == "in") if c.term == "first_seen" and c.value else c.value
        op = "in" if c.term == "first_seen" and c.value else c.op
        more = window and (window.fixed, window.season, c.where and frozenset(meaning(c.where)))
        return c.term, c.columns, op, value, c.per, c.window, more

    return set(map(of, rule.conditions))


@settings(max_examples=400)
@given(st.lists(TEXTS, min_size=1, max_size=2), st.data())
def test_any_rule_reads_back_from_its_text(names, data):
    rule = Rule(data.draw(conditions_on(name)) for name in names * 2)
    typed = Rule(str(rule))
    assert meaning(typed) == meaning(rule)
    assert str(rule).isprintable() or "\xa0" in str(rule)


def test_every_term_and_test_of_the_conformance_suite_reads_back():
    bounds = [on_window(window, "is present") for window in awkward.windows()]
    for condition in [*awkward.window_conditions(), *bounds]:
        assert meaning(Rule(str(condition))) == meaning(Rule([condition]))
    for rule in awkward.lone_rules():
        assert meaning(Rule(str(rule))) == meaning(rule)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("a*b>3 AND c/d <= 1e3 and e - f < -2", "a × b > 3 and c ÷ d <= 1000 and e − f < -2"),
        ("city == 'Oslo' && `Source IP` <> \"x\"", "city = Oslo and Source IP != x"),
        ("(port IN (22, 23)) & (c-ip not in ['a'])", "port in {22, 23} and c-ip != a"),
        ("p NOT STARTS WITH /api", 'p not starts with "/api"'),
        ("p not ends with '.js'", 'p not ends with ".js"'),
        ("50 < fare  # long trips", "fare > 50"),
        ("9 >= x > 2", "2 < x <= 9"),
        ("500ms < took < 2 s", "500ms < took < 2 s"),
        ("5xx > 3 and 0 > 1", '"5xx" > 3 and "0" > 1'),
        ("x is null and y IS NOT NULL", "x is missing and y is present"),
        ("WEEKDAY(t) in {saturday, Sun}", "weekday(t) in {Sat, Sun}"),
        ("t >= '2024-03-01T18:00Z'", "t >= 2024-03-01 18:00:00+00:00"),
        ("since_previous(per ip) < 500 ms", "since_previous(per ip) < 0.5 s"),
        ("count(where ok = False per ip, 60s) >= 5", "count(where ok = false, per ip, 1m) >= 5"),
        ("version = 1.10 and zip = 01234", "version = 1.10 and zip = 01234"),
        ("status = not found and state = OR", "status = not found and state = OR"),
    ],
)
def test_what_people_type(typed, printed):
    assert str(Rule(typed)) == printed


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("", "", "Expected a column"),
        ("fare >", "", "Expected a value"),
        ("fare > 5 and", "", "Expected a column"),
        ("fare", "", "Expected a test"),
        ("fare =", "> 5", "Expected a value"),
        ("a = 1 ", "or b = 2", "no `or`"),
        ("a = x b ", "> 2", "Expected `and`"),
        ("名前 = ", "'x", "never closed"),
        ("city = ", "“Oslo”", "curled"),
        ("a in {1, 2", "", "comma or }"),
        ("a in ", "10.0.0.0/8", "Expected a list"),
        ("a in {1, ", "… 5 more}", "shortened"),
        ("a > ", "b", "compare two columns"),
        ("a ", "between 1 and 2", "range"),
        ("a > 1 and ", "lenght(b) > 2", "Did you mean 'length'"),
        ("", "CO(GT) > 2", "goes in quotes"),
        ("hour(t)", " and a > 1", "Expected a test"),
        ("a > 1 and ", "count(per ip) > 2", "takes a window"),
        ("", "count(per ip, 10min) > 2", "such as 500ms"),
        ("", "mean(x where a = 1, 1h) > 2", "takes no where"),
        ("", "ip in network 10.0.0.1/8", "host bits"),
        ("", "a > 1e999", "finite"),
    ],
)
def test_an_error_points_at_the_fault(before, after, cause):
    with pytest.raises(InputError, match=cause) as error:
        Rule(before + after)
    _, line, mark = str(error.value).split("\n")
    assert line.strip() == (before + after).strip()
    assert mark == " " * (2 + len(before) + 2 * before.count("名")) + "^"


def test_a_set_takes_texts_or_lines():
    rules = RuleSet(["a > 1", Rule("b = x")])
    assert rules == RuleSet("a > 1\n\n# another\nb = x") == pickle.loads(pickle.dumps(rules))
    assert rules[0] == Rule([Condition("a", ">", 1)])
    assert Rule("count(where a = 1, per ip, 1m) > 2").conditions[0].where == Rule("a = 1")
    assert Rule("count(where a = 1, per ip, 1m) > 2").columns == ("a", "ip")
