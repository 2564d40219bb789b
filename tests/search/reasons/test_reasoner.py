import naive
import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import SEEDS, mixed, numbers

import sapwood
from sapwood import Explainer


def why(normal, row, **options):
    (reason,) = Explainer(normal, **options).why(row)
    return reason


@settings(max_examples=40)
@given(SEEDS, st.integers(1, 4))
def test_a_reason_holds_for_its_row_and_its_counts_are_exact(seed, most):
    frame, labels = mixed(seed)
    reasons = sapwood.explain(frame, labels, max_conditions=most).reasons
    assert list(reasons) == np.flatnonzero(labels).tolist()
    for row, reason in reasons.items():
        assert reason.normal_checked == np.sum(~labels)
        if reason.rule is None:
            assert not reason.strong
            continue
        matched = naive.matches(reason.rule, frame)
        assert matched[row]
        assert len(reason.rule.conditions) <= most
        assert reason.normal_matched == matched[~labels].sum()
        assert reason.other_anomalies == matched[labels].sum() - 1
        for other in reason.alternatives:
            matched = naive.matches(other, frame)
            assert (matched[row], matched[~labels].sum()) == (True, 0)


@given(SEEDS)
def test_a_row_that_one_or_two_bounds_set_apart_gets_no_more(seed):
    row, *normal = numbers(seed, 120, 4)
    if fewest := naive.fewest_sides(row, np.array(normal), 2):
        reason = why(np.array(normal), row, max_conditions=2)
        assert (reason.normal_matched, len(reason.rule.columns) <= fewest) == (0, True)


def test_a_spike_names_its_column_and_what_is_usual():
    normal = {"age": np.arange(500) % 94 + 1, "weight": numbers(rows=500)[:, 0]}
    reason = why(normal, {"age": 455, "weight": 0.1})
    assert (str(reason), reason.strong, reason.normal_matched) == ("age >= 300", True, 0)
    assert reason.evidence == "age is 455; normal rows run from 1 to 94."


def test_a_broken_correlation_names_both_columns():
    normal = numbers(columns=8)
    normal[:, 5] = normal[:, 2] + 0.2 * normal[:, 5]
    reason = why(normal, np.array([0, 0, 1.3, 0, 0, -1.3, 0, 0]))
    assert (reason.rule.columns, reason.strong) == (("x2", "x5"), True)


def test_a_hole_that_shows_only_in_three_columns():
    points = np.random.default_rng(0).random((3000, 12))
    normal = points[~(points[:, [1, 4, 9]] > 0.6).all(axis=1)]
    row = np.where(np.isin(np.arange(12), [1, 4, 9]), 0.85, 0.5)
    assert why(normal, row).rule.columns == ("x1", "x4", "x9")


def test_evidence_gives_the_context():
    treated = np.arange(1000) % 4 == 0
    normal = {"treated": treated, "TSH": np.where(treated, 90, 5.9) * (np.arange(1000) % 7) / 6}
    assert why(normal, {"treated": False, "TSH": 45}).evidence == (
        "Among the 750 normal rows with treated = false, TSH is at most 5.9; here it is 45."
    )


def test_unseen_categories_and_gaps():
    normal = {"proto": ["tcp", "udp"] * 200, "size": numbers(rows=400)[:, 0]}
    unseen, gap = Explainer(normal).why({"proto": ["gre", "tcp"], "size": [0.0, None]})
    assert (str(unseen), str(gap)) == ("proto = gre", "size is missing")
    assert unseen.strong
    assert gap.strong


def test_an_interval_needs_a_stretch_far_wider_than_the_gaps_around_it():
    spread = numbers(rows=600)[:, 0]
    assert len(why({"a": spread + 20 * (np.arange(600) % 2)}, {"a": 10}).rule.conditions) == 2
    assert why({"a": spread}, {"a": 0.01234}).rule is None


def test_a_row_odd_in_two_ways_has_an_alternative():
    reason = why(numbers(), np.array([9, 0, 0, -30, 0]))
    assert [rule.columns for rule in (reason.rule, *reason.alternatives)] == [("x3",), ("x0",)]


def test_a_row_equal_to_a_normal_row_says_which():
    rows = numbers(rows=300)
    rows[7] = rows[211]
    reason = sapwood.explain(rows, np.arange(300) == 7).reasons[7]
    assert (reason.rule, reason.equals, reason.strong) == (None, 211, False)
    assert "row 211" in reason.evidence


def test_about_one_ordinary_row_in_twenty_is_strong():
    reasons = Explainer(numbers(0, 1500, 6)).why(numbers(1, 500, 6))
    assert 0.01 <= np.mean([reason.strong for reason in reasons]) <= 0.09


def test_a_wide_table_does_not_pass_chance_off_as_evidence():
    reasons = Explainer(numbers(0, 47, 1500)).why(numbers(1, 40, 1500))
    assert sum(reason.strong for reason in reasons) <= 5


def test_counts_are_of_all_normal_rows_not_of_the_sample():
    normal, rows = numbers(0, 60_000, 4), numbers(1, 20, 4)
    for row, reason in zip(rows, Explainer(normal).why(rows), strict=True):
        assert reason.rule.matches(row[None])[0]
        assert reason.normal_matched == reason.rule.matches(normal).sum()


def test_a_row_that_was_not_flagged_is_left_out_of_its_own_reference():
    frame = pl.DataFrame({"a": [*np.linspace(0, 1, 200), 40, -3]})
    result = sapwood.explain(frame, frame["a"] < 0)
    assert 200 not in result.reasons
    assert (result.why(200).normal_checked, result.why(200).strong) == (200, True)


def test_a_heavy_tail_does_not_hide_a_value_that_is_large_for_its_kind(explained, flows):
    tunnels = [explained.reasons[row] for row in np.flatnonzero(flows["kind"] == "dns tunnel")]
    assert all(reason.strong for reason in tunnels)
    assert "normal rows with service = dns, bytes_out is at most" in tunnels[0].evidence
