import filtered
import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood import Condition
from sapwood.reasons.evidence import Reading
from sapwood.report.words.reason_context import in_context


@pytest.fixture(scope="module")
def log():
    """Ten days of clients, and 20 bursts of 30 requests, each from an address of its own."""
    random = np.random.default_rng(0)
    seconds = random.integers(864_000, size=4000)
    seconds[:600] = (np.arange(20)[:, None] * 40_000 + np.arange(30)).ravel()
    clients = np.r_[np.arange(600) // 30, random.integers(20, 170, size=3400)]
    clients = [f"{n + 11}.0.0.1" for n in random.permutation(170)[clients]]
    times = np.datetime64("2025-01-06", "ms") + seconds.astype("m8[s]")
    return pl.DataFrame({"time": times, "client": clients, "size": random.normal(size=4000)})


def test_a_burst_is_explained_by_its_pace_and_not_by_its_address(log):
    reasons = sapwood.explain(log, np.arange(4000) < 600).reasons
    for reason in (reasons[row] for row in range(5, 600, 30)):
        assert {condition.per for condition in reason.rule.conditions} == {"client"}
        assert "with this client" in reason.evidence


def test_a_detector_need_not_know_the_terms_of_the_summary(log):
    def is_listed(rows):
        return rows["client"].is_in(log["client"][:600].to_list())

    result = sapwood.explain(log, detector=is_listed)
    assert any(condition.per for rule in result.rules for condition in rule.conditions)
    reason = result.reasons[20]
    assert (next(iter(reason.importance)), list(reason.counterfactual)) == ("client", ["client"])


@pytest.mark.parametrize(
    ("term", "span", "reading", "words"),
    [
        ("distinct", "1h", [37], "37 different values of x with this ip in the last hour"),
        ("mean", "90s", [1234.5], "x averages 1,234 for this ip in the last 90 seconds"),
        ("first_seen", "7d", [True], "This x was not seen with this ip in the last 7 days"),
        ("over_usual", None, [8.0, 400], "x is 400, where this ip usually has 50 (8 times)"),
        ("minus_usual", None, [-3.5, 1], "x is 1, where this ip usually has 4.5"),
    ],
)
def test_each_term_in_words(term, span, reading, words):
    condition = Condition("x", "is present", term=term, per="ip", window=span, time="t")
    assert in_context(Reading(condition, *reading)) == words


def test_a_filtered_count_in_words():
    failures = filtered.count([Condition("event", "in", "failed")], 3, per="ip", window="10m")
    words = "5 rows with this ip where event = failed in the last 10 minutes"
    assert in_context(Reading(failures, 5)) == words
