from itertools import product

import naive
import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood import Explainer

WORDS = ["started", "stopped", "services", "cache", "flushed", "disk", "checked", "user", "login"]


def messages(rows, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join([*random.choice(WORDS, 4), str(random.integers(10**6))]) for _ in range(rows)]


def test_a_new_word_is_quoted_and_a_word_inside_a_normal_one_is_not():
    explainer = Explainer({"line": messages(400)})
    (reason,) = explainer.why({"line": "service login ComSvcs 8271 started"})
    assert (str(reason.rule), reason.strong) == ('line contains "comsvcs"', True)
    assert reason.evidence == 'line contains "comsvcs", as none of 400 normal rows does.'
    assert list(reason.counterfactual) == ["line"]


def test_new_words_are_no_reason_where_every_line_has_some():
    random = np.random.default_rng(0)
    lines = [f"{line} {''.join(random.choice(list('abcdefgh'), 9))}" for line in messages(700)]
    reasons = Explainer({"line": lines[:500]}).why({"line": lines[500:]})
    tests = [c for reason in reasons if reason.rule for c in reason.rule.conditions]
    assert {c.value[0] for c in tests if c.op == "contains"} <= set(WORDS)
    assert np.mean([reason.strong for reason in reasons]) <= 0.1


@pytest.mark.parametrize(
    ("normal", "odd", "rule"),
    [
        (
            [f"10.1.{n % 7}.{n % 50}" for n in range(300)],
            "10.9.0.1:443",
            "c in network 10.9.0.0/16",
        ),
        (
            [f"2001:db8::{n % 50:x}" for n in range(300)],
            "fe80::1",
            "c not in network 2001:db8::/48",
        ),
        ([f"10.{n % 7}.0.{n % 50}" for n in range(300)], "8.8.8.8", "c not in network 10.0.0.0/8"),
        ([f"{10 + n % 2}.0.0.{n % 50}" for n in range(300)], "8.8.8.8", "c in network 8.0.0.0/8"),
        ([[80, 443][: n % 3] for n in range(300)], [443, 4444], "c contains 4444"),
        ([["a", "b"][: n % 3] for n in range(300)], ["a", "B"], 'c contains "B"'),
        (
            [f"{w}{v}{u}.com" for w in WORDS for v in WORDS for u in WORDS[:4]],
            "diskuserdisk.ru",
            'c ends with ".ru"',
        ),
    ],
)
def test_networks_list_items_and_endings_with_exact_counts(normal, odd, rule):
    frame = pl.DataFrame({"c": [odd] * 3 + normal})
    reason = sapwood.explain(frame, np.arange(len(frame)) < 3).reasons[0]
    assert (str(reason.rule), reason.other_anomalies, reason.normal_matched) == (rule, 2, 0)
    assert np.flatnonzero(naive.matches(reason.rule, frame)).tolist() == [0, 1, 2]


def test_the_shape_of_a_string_where_no_word_is_new():
    (reason,) = Explainer({"line": messages(400)}).why({"line": " ".join(WORDS * 9)})
    assert reason.rule.conditions[0].term == "length"


def test_a_line_equals_a_normal_row_only_if_its_text_does():
    lines = messages(300)
    same, other = Explainer({"line": lines}).why(
        {"line": [lines[7], " ".join(lines[7].split()[::-1])]}
    )
    assert (same.equals, other.equals) == (7, None)


def test_the_built_in_detector_finds_the_odd_lines_of_a_log():
    lines = messages(1000)
    lines[5], lines[600] = "kernel panic disk checked 18273", "user login refused cache 99812"
    result = sapwood.explain({"line": lines}, top=4)
    assert result.flagged[[5, 600]].all()
    assert str(result.reasons[600].rule) == 'line contains "refused"'


def test_a_common_word_in_the_wrong_company():
    level = np.resize(["info", "info", "error"], 600)
    lines = [
        f"{m} {'failed' * (its == 'error')}" for m, its in zip(messages(600), level, strict=True)
    ]
    row = {"level": "info", "line": "disk cache user 17265 failed"}
    (reason,) = Explainer({"level": level, "line": lines}).why(row)
    assert (str(reason.rule), reason.strong) == ('level = info and line contains "failed"', True)
    assert (
        reason.evidence
        == 'Among the 400 normal rows with level = info, line contains "failed" in none.'
    )


def test_a_word_that_ends_the_cell_is_named_as_its_ending():
    names = [f"{w}{v}{u}" for w in WORDS for v in WORDS for u in WORDS]
    ending = np.resize([".com", ".com", ".biz"], len(names))
    normal = {"paid": ending == ".com", "domain": np.char.add(names, ending)}
    (reason,) = Explainer(normal).why({"paid": True, "domain": "usercachedisked.biz"})
    assert str(reason.rule) == 'paid = true and domain ends with ".biz"'


def test_a_new_beginning_is_no_reason_where_every_name_has_one():
    names = [f"{w}{v}{u}.com" for w in WORDS for v in WORDS for u in WORDS]
    (reason,) = Explainer({"domain": names}).why({"domain": "disky.login.users.com"})
    assert "starts with" not in str(reason.rule)


def test_addresses_from_outside_are_counted_together():
    odd = ["8.8.8.8", "9.9.9.9", "fe80::1", "10.1.0.1", None]
    addresses = odd + [f"10.{n % 7}.0.{n % 50}" for n in range(300)]
    reason = sapwood.explain({"c": addresses}, np.arange(305) < 5).reasons[0]
    assert reason.other_anomalies + 1 == reason.rule.matches({"c": addresses}).sum() == 3


def test_a_table_with_no_feature_for_a_box():
    lists = pl.DataFrame({"c": [[]] * 30 + [[n] for n in range(9)]})
    assert sapwood.explain(lists, np.arange(39) == 0).reasons[0].equals == 1


def test_a_token_is_not_quoted():
    line = "user login Bearer 9fK2LmQ8xZ7Tt0aB refused"
    (reason,) = Explainer({"line": [f"{m} bearer" for m in messages(400)]}).why({"line": line})
    assert str(reason.rule) == 'line contains "refused"'


def test_a_counterfactual_changes_the_cell_that_has_the_new_word():
    lines = messages(405)
    for at, (first, second) in enumerate(product(WORDS, WORDS[:7])):  # so a new word is not strong
        lines[at] += f" {first}x{second}"
    explainer = Explainer({"line": lines, "x": np.random.default_rng(0).normal(size=405)})
    (reason,) = explainer.why({"line": "disk cache user login 182736 refused", "x": 9.0})
    assert (str(reason.rule), set(reason.counterfactual)) == (
        'line contains "refused"',
        {"line", "x"},
    )


def test_a_cell_that_is_no_number_is_quoted_as_it_was_written(saved):
    doses = [str(100 + 7 * n % 800) if n != 13 else "1xx19" for n in range(400)]
    path = saved("dose,x\n" + "".join(f"{dose},{n % 7}\n" for n, dose in enumerate(doses)))
    evidence = sapwood.explain(path, np.arange(400) == 13).reasons[13].evidence
    assert evidence.startswith("dose is 1xx19, which is read as missing")
