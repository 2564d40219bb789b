import pickle

import naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import SEEDS, mixed, numbers

import sapwood
from sapwood import Explainer
from sapwood.reasons.holes import HoleSearch
from sapwood.report.words.reason_influence import influence_sentences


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


def test_a_strong_row_that_one_or_two_bounds_set_apart_gets_no_more():
    normal, rows = numbers(0, 300, 4), 1.6 * numbers(1, 150, 4)
    reasons = Explainer(normal, max_conditions=2).why(rows)
    strong = [(row, reason) for row, reason in zip(rows, reasons, strict=True) if reason.strong]
    assert len(strong) > 30
    for row, reason in strong:
        if fewest := naive.fewest_sides(row, normal, 2):
            assert (reason.normal_matched, len(reason.rule.columns) <= fewest) == (0, True)


def test_a_spike_names_its_column_and_what_is_usual():
    normal = {"age": np.arange(500) % 94 + 1, "weight": numbers(rows=500)[:, 0]}
    reason = why(normal, {"age": 455, "weight": 0.1})
    assert (str(reason.rule), reason.strong, reason.normal_matched) == ("age >= 300", True, 0)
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
    assert (str(unseen.rule), str(gap.rule)) == ("proto = gre", "size is missing")
    assert unseen.strong
    assert gap.strong


def test_an_interval_needs_a_stretch_far_wider_than_the_gaps_around_it():
    spread = numbers(rows=600)[:, 0]
    assert len(why({"a": spread + 20 * (np.arange(600) % 2)}, {"a": 10}).rule.conditions) == 2
    assert why({"a": spread}, {"a": 0.01234}).rule is None


def test_one_more_decimal_is_no_empty_stretch():
    assert not why({"a": numbers()[:, 0].round(1)}, {"a": 0.15}).strong


def test_a_reading_beyond_the_scale_is_shown_as_one(tmp_path):
    cells = [">1000", *map(str, range(20, 220))]
    pl.DataFrame({"level": cells}).write_csv(path := tmp_path / "levels.csv")
    reason = sapwood.explain(path, np.arange(201) == 0).reasons[0]
    assert reason.evidence == "level is over 1000; normal rows run from 20 to 219."
    assert "not over 1000," in influence_sentences(reason)[-1]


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
    rows[:, :2] = np.linspace(3, 4, 40).reshape(20, 2)  # odd together, and seldom apart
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


def test_a_whole_number_in_a_gap_is_its_own_reason():
    normal = pl.DataFrame(numbers(rows=300)).with_columns(
        level=np.resize([1, 2, 3, 4, 6, 7, 8], 300)
    )
    reason = why(normal, normal.row(0, named=True) | {"level": 5})
    assert (str(reason.rule), reason.strong) == ("level = 5", True)
    assert reason.evidence == "level is 5; no normal row lies between 4 and 6."


def test_a_hole_in_five_columns_is_found_among_five_hundred():
    random = np.random.default_rng(0)
    normal, hidden = random.random((1000, 500)), np.array([3, 77, 150, 301, 499])
    normal[np.arange(1000), random.choice(hidden, 1000)] *= 0.02  # one of the five is always low
    row = random.random(500)
    row[hidden] = 0.7
    reason = why(normal, row, max_conditions=5)
    assert reason.rule.columns == tuple(f"x{column}" for column in hidden)


def test_a_shop_in_the_wrong_town():
    shop = np.arange(2000) % 100
    normal = pl.DataFrame(numbers()).with_columns(
        shop=pl.Series([f"s{n}" for n in shop]), town=pl.Series([f"t{n % 10}" for n in shop])
    )
    rows = pl.DataFrame(numbers(1, 10) / 2).with_columns(shop=pl.lit("s71"), town=pl.lit("t4"))
    for reason in Explainer(normal).why(rows):
        assert (str(reason.rule), reason.strong) == ("shop = s71 and town = t4", True)
    assert reason.evidence == "Among the 200 normal rows with town = t4, shop is never s71."


def test_evidence_counts_identifiers_and_keeps_every_digit_of_the_rows_own_values():
    normal = {
        "shop": [f"{n % 90:x}z" for n in range(900)],
        "fee": np.linspace(0, 9, 900, dtype="f4"),
    }
    new, dear = Explainer(normal).why({"shop": ["new", "1z"], "fee": np.array([1, 441.15], "f4")})
    assert new.evidence == "shop is new; that is none of the 90 values that normal rows have."
    assert dear.evidence == "fee is 441.15; normal rows run from 0 to 9."


def test_like_rows_share_a_rule_whichever_are_explained_with_them():
    rows = numbers(0, 40_000, 5)
    rows[:, 1] = (10 * rows[:, 1]).round()
    labels = (rows[:, 0] > 1) & (rows[:, 1] < -10)
    explainer, odd = Explainer(rows[~labels]), rows[labels]
    reasons = explainer.why(odd)
    rules = [reason.rule for reason in reasons]
    assert max(map(rules.count, set(rules))) > 0.8 * len(odd)
    for rule in set(rules):
        assert not rule.matches(rows[~labels]).any()
        assert rule.matches(odd[[other == rule for other in rules]]).all()
    assert [explainer.why(row)[0] for row in odd[::100]] == reasons[::100]


def test_a_rare_category_needs_no_lucky_second_condition():
    normal = {"x": numbers(rows=1000)[:, 0], "tool": ["ftp"] + ["web", "dns", "ssh"] * 333}
    (reason,) = Explainer(normal).why({"x": normal["x"][0] + 0.3, "tool": "ftp"})
    assert (str(reason.rule), reason.normal_matched) == ("tool = ftp", 1)


def test_a_strong_row_that_normal_rows_match_is_like_few_of_them():
    normal = {"tool": ["ftp"] * 2 + ["web", "dns", "ssh"] * 666, "x": numbers()[:, 0]}
    rare, new = Explainer(normal).why({"tool": ["ftp", "irc"], "x": [2.0, 0.0]})
    assert (rare.strong, rare.normal_matched, rare.verdict) == (True, 2, "like few normal rows")
    assert (new.strong, new.normal_matched, new.verdict) == (True, 0, "like no normal row")


@pytest.mark.parametrize(("weeks", "named"), [(2, False), (10, True)])
def test_a_weekday_counts_once_it_has_come_round_a_few_times(weeks, named):
    times = np.datetime64("2024-01-01T12:00") + np.arange(1400) % (7 * weeks) * np.timedelta64(
        1, "D"
    )
    jobs = np.where((np.arange(1400) % 7 > 1) & (np.arange(1400) % 3 > 0), "backup", "report")
    (reason,) = Explainer({"time": times.astype("M8[us]"), "job": jobs}).why(
        {"time": times[:1].astype("M8[us]"), "job": ["backup"]}
    )
    assert ("weekday" in str(reason.rule)) == named


def test_a_fortnight_of_dates_alone_is_explained():
    days = np.datetime64("2024-01-01") + np.arange(160) % 16
    result = sapwood.explain({"day": days}, np.arange(160) % 16 == 15)
    assert {str(reason.rule) for reason in result.reasons.values()} == {str(result.rules[0])}
    assert result.to_frame()["importance"].str.starts_with("day").all()


def test_an_hour_that_no_normal_row_has_is_one_condition():
    hours = np.array([3, *(hour for hour in range(24 * 60) if hour % 24 != 3)])
    times = np.datetime64("2024-01-01", "ms") + hours.astype("m8[h]")
    assert str(sapwood.explain({"time": times}, hours == 3).reasons[0].rule) == "hour(time) = 3"


@pytest.mark.parametrize("labelled", [True, False])
def test_the_order_of_the_columns_changes_neither_flags_nor_reasons(labelled):
    frame, labels = mixed(3, rows=400)
    frame = frame.with_columns(twin=pl.col("count"))
    one, other = (
        sapwood.explain(table, labels if labelled else None).to_frame()
        for table in (frame, frame.select(frame.columns[::-1]))
    )
    assert one.equals(other)


def test_a_pickled_reason_holds_neither_ignored_columns_nor_other_rows():
    frame = pl.DataFrame({"x": numbers(rows=200)[:, 0]}).with_columns(
        patient=pl.format("PATIENT{}", pl.int_range(200)),
        ward=pl.format("WARD{}", pl.int_range(200) % 5),
    )
    for options in ({"labels": frame["x"] > 1.5}, {"top": 5}):
        reason = next(iter(sapwood.explain(frame, ignore="patient", **options).reasons.values()))
        saved = pickle.dumps(reason)
        assert b"patient" not in saved.lower()
        assert saved.count(b"WARD") <= 2
        assert repr(pickle.loads(saved)) == repr(reason)


def test_a_code_is_shown_as_it_is_and_never_proposed():
    rows = numbers(rows=600, columns=2).round(2)
    rows[:300:2, 0], rows[1:60:2, 1] = -999, -888
    labels = (rows[:, 0] > 1.5) | (rows[:, 1] == -888)
    reasons = sapwood.explain(rows, labels).reasons
    assert reasons[1].evidence == "x1 is -888; every normal row has a real value."
    assert all(min(reason.counterfactual.values()) > -9 for reason in reasons.values())


def test_a_printed_reason_shows_its_verdict_and_an_ordinary_row_has_no_rule():
    spike, *others = Explainer(numbers()).why(np.vstack([[0, 9, 0, 0, 0], numbers(1, 100)]))
    assert str(spike) == f"{spike.rule}  [strong: like no normal row]"
    ordinary = {str(reason) for reason in others if not reason.strong}
    assert ordinary == {"no rule sets this row apart  [weak: looks ordinary]"}


def test_a_row_beyond_a_handful_of_normal_rows_keeps_its_rule():
    reason = why({"age": [31, 45, 27, 60, 52, 38]}, {"age": 455})
    assert (reason.rule.columns, reason.verdict) == (("age",), "somewhat unusual")


@pytest.mark.parametrize("count", [10, 11])
def test_a_result_prints_its_reasons_if_they_are_few(count):
    rows = numbers(rows=400)
    rows[:count, 1] += 12
    result = sapwood.explain(rows, np.arange(400) < count)
    for shown in (repr(result), result._repr_html_()):
        assert shown.count("like no normal row") == (count if count <= 10 else 0)


def test_copies_of_a_row_are_searched_for_holes_once(monkeypatch):
    normal = numbers(columns=4)
    normal[:, 1] = normal[:, 0] + 0.2 * normal[:, 1]
    explainer, searched, best = Explainer(normal), [], HoleSearch.best

    def counting(search, rows):
        searched.append(len(rows.values))
        return best(search, rows)

    monkeypatch.setattr(HoleSearch, "best", counting)
    spikes = numbers(1, 50, 4) + np.array([0, 0, 0, 30])
    reasons = explainer.why(np.vstack([np.tile([1.3, -1.3, 0, 0], (50, 1)), spikes]))
    assert {reason.rule.columns for reason in reasons} == {("x0", "x1"), ("x3",)}
    assert searched == [1]
