import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pyod.models.ecod import ECOD
from sklearn.cluster import DBSCAN
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from tables import noted, numbers

import sapwood
from sapwood import Explainer
from sapwood.report.words.reason_influence import influence_sentences
from sapwood.report.words.reasons import count_sentence

ROWS = numbers(rows=600, columns=4)
ROWS[:4] += 7 * np.eye(4)


def changed(frame, result):
    rows = frame.copy()
    for row, reason in result.reasons.items():
        for name, value in reason.counterfactual.items():
            rows.loc[row, name] = value
    return rows


def test_without_a_detector_a_spike_and_a_broken_pair_lead_the_ranking():
    normal = numbers(columns=6)
    normal[:, 5] = normal[:, 2] + 0.2 * normal[:, 5]
    explainer, rows = Explainer(normal), np.array([[0, 9, 0, 2, 0, 0], [2, 0, 1.3, 0, 0, -1.3]])
    spike, pair = explainer.why(rows)
    assert list(spike.importance)[:2] == ["x1", "x3"]
    assert set(list(pair.importance)[:2]) == {"x2", "x5"}
    assert (len(pair.importance), sum(pair.importance.values())) == (6, pytest.approx(1))
    for row, reason in zip(rows, (spike, pair), strict=True):
        ((name, value),) = reason.counterfactual.items()
        row[int(name[1])] = value
        assert value in normal[:, int(name[1])]
        assert not explainer.why(row)[0].strong
    assert influence_sentences(spike)[-1].endswith("not 9, it would look like the normal rows.")
    assert explainer.why(np.zeros(6))[0].counterfactual is None


@pytest.mark.parametrize(
    "model",
    [IsolationForest(n_estimators=30, random_state=0), LocalOutlierFactor(novelty=True), ECOD()],
    ids=lambda model: type(model).__name__,
)
def test_the_detector_accepts_the_counterfactuals(model):
    frame = pd.DataFrame(ROWS, columns=list("abcd"))
    model.fit(frame if isinstance(model, IsolationForest) else numbers(1, 600, 4))
    sign = 1 if isinstance(model, ECOD) else -1
    result = sapwood.explain(frame, detector=model, top=12, max_rules=1)
    before, after = (sign * model.decision_function(f) for f in (frame, changed(frame, result)))
    assert after[result.flagged].max() < before[result.flagged].min()
    assert np.mean([len(reason.counterfactual) for reason in result.reasons.values()]) < 1.5
    assert sum(result.importance.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "frame_of", [pd.DataFrame, pl.DataFrame, lambda c: pl.DataFrame(c).to_arrow()]
)
def test_a_detector_is_asked_late_in_batches_and_in_the_callers_own_types(frame_of):
    data = frame_of({"size": ROWS[:, 0], "kind": ["p", "q"] * 300, "count": np.arange(600) % 7})
    calls = []

    def by_size(rows):
        calls.append(type(rows))
        return np.array(rows["size"])

    result = sapwood.explain(data, detector=by_size, top=20)
    assert len(calls) == 1
    reasons = list(result.reasons.values())
    assert all(reason.importance["size"] == pytest.approx(1) for reason in reasons)
    assert all(list(reason.counterfactual) == ["size"] for reason in reasons)
    assert set(calls) == {type(data)}
    assert len(calls) <= 1 + 4 + 2 * 7  # to flag, to prepare, and for two batches


def test_of_two_spikes_the_rule_names_the_one_that_the_detector_saw():
    rows = numbers(rows=500, columns=3)
    rows[0, :2] = 40, 9
    reason = sapwood.explain(rows, detector=lambda rows: rows[:, 1], top=1).reasons[0]
    assert [rule.columns for rule in (reason.rule, *reason.alternatives)] == [("x1",), ("x0",)]


def test_scores_that_depend_on_the_other_rows_are_asked_for_among_them():
    def z_score(rows):
        return np.abs(rows[:, 2] - rows[:, 2].mean()) / rows[:, 2].std()

    result = sapwood.explain(ROWS, detector=z_score, top=5)
    assert all(list(reason.counterfactual) == ["x2"] for reason in result.reasons.values())


def test_a_detector_that_fails_or_cannot_score_gives_a_note_and_the_plain_versions():
    answers = [np.abs(ROWS).max(axis=1)]
    failing = sapwood.explain(ROWS, detector=lambda _: answers.pop(), top=4)
    clustering = sapwood.explain(ROWS, detector=DBSCAN(2.5))
    for result in (failing, clustering):
        assert next(iter(result.reasons[2].importance)) == "x2"
        assert "look like the normal rows" in result.to_frame()["counterfactual"][2]
    assert noted(failing, "it raised IndexError")
    assert noted(clustering, "DBSCAN cannot score new rows")


def test_the_built_in_detector_is_asked_too():
    result = sapwood.explain(ROWS, top=4)
    assert [next(iter(r.importance)) for r in result.reasons.values()] == ["x0", "x1", "x2", "x3"]
    assert result.to_frame()["counterfactual"].str.ends_with("it would not be flagged.").all()
    assert list(result.to_dict()["reasons"][1]["counterfactual"]) == ["x1"]
    assert result.plot_importance().get_yticklabels()[0].get_text() == next(iter(result.importance))


def test_the_three_verdicts():
    rows = numbers(rows=2000, columns=3)
    rows[:, 2] = np.arange(2000) % 25 == 0
    labels = rows[:, 2] == 1
    labels[0:125:25] = False  # so the cause has a few normal rows
    rows[1], rows[2], labels[1:3] = (9, 0, 0), 0, True
    reasons = sapwood.explain(rows, labels).reasons
    assert (reasons[1].verdict, reasons[2].verdict) == ("like no normal row", "looks ordinary")
    caused = [reason for row, reason in reasons.items() if row > 2 and not reason.strong]
    assert {reason.verdict for reason in caused} == {"fits a precise rule"}
    assert any("rule 1 of the summary" in count_sentence(reason) for reason in caused)


def test_a_counterfactual_is_worded_by_the_kind_of_value():
    normal = {"x": numbers(rows=300)[:, 0], "kind": ["p", "p", "q"] * 100}
    spike, new = Explainer(normal).why({"x": [12.3456789, 0], "kind": ["p", "r"]})
    assert re.match(r"With x at about -?0\.0*\d{1,4}, not 12.35,", influence_sentences(spike)[-1])
    assert influence_sentences(new)[-1].startswith('With kind set to "p", not "r",')


def test_a_counterfactual_changes_a_column_that_is_odd_though_its_z_score_is_small():
    normal = numbers(rows=800, columns=6)
    normal[:, 1] = np.exp(2 * normal[:, 1]) + 5
    (reason,) = Explainer(normal).why(np.array([30, 0.001, 1, -1, 1, -1]))
    assert set(reason.counterfactual) == {"x0", "x1"}


def test_a_detectors_warning_is_given_once():
    def noisy(rows):
        warnings.warn("no feature names", stacklevel=1)
        return rows[:, 0]

    with pytest.warns(UserWarning, match="no feature names") as given:
        sapwood.explain(ROWS, detector=noisy, top=4).to_frame()
    assert len(given) == 1


def test_a_result_with_a_detector_can_be_pickled():
    result = sapwood.explain(ROWS, detector=IsolationForest(n_estimators=10), top=4)
    assert pickle.loads(pickle.dumps(result)).to_frame().equals(result.to_frame())


def test_a_row_that_looks_ordinary_takes_the_summarys_rule_with_its_own_value():
    random = np.random.default_rng(0)
    shop, noise = random.integers(20, size=4000), random.random((3, 4000))
    frame = pl.DataFrame({"shop": [f"s{n}" for n in shop], "a": noise[0], "b": noise[1]})
    labels = (shop < 2) & (noise[2] < 0.85)
    result = sapwood.explain(frame, labels)
    weak = {row: reason for row, reason in result.reasons.items() if not reason.strong}
    assert len(weak) > 0.2 * labels.sum()
    for row, reason in weak.items():
        assert "rule 1 of the summary" in count_sentence(reason)
        its_shop = shop == shop[row]
        assert (str(reason.rule), reason.evidence) == (
            f"shop = s{shop[row]}",
            f"In this row, shop is s{shop[row]}.",
        )
        assert reason.normal_matched == np.sum(its_shop & ~labels)
        assert reason.other_anomalies == np.sum(its_shop & labels) - 1
        assert next(iter(reason.importance)) == "shop"
        assert reason.counterfactual["shop"] not in ("s0", "s1")


def test_a_counterfactual_leaves_every_rule_of_the_summary():
    frame = pd.DataFrame(numbers(rows=1500, columns=3), columns=list("abc"))
    frame.loc[:39, "a"] += 9
    frame.loc[:19, "b"] = 1.8  # these fit a second rule, which their own reasons do not name
    labels = (frame.a > 5) | ((frame.b > 1.5) & (frame.index % 8 > 0))
    result = sapwood.explain(frame, labels)
    assert result.rules.predict(frame.assign(a=frame.c))[:20].all()
    assert all(set(result.reasons[row].counterfactual) == {"a", "b"} for row in range(20))
    changes = {row: r.counterfactual for row, r in result.reasons.items() if r.counterfactual}
    after = pd.DataFrame([frame.loc[row].to_dict() | change for row, change in changes.items()])
    assert not result.rules.predict(pd.concat([after, frame]))[: len(after)].any()


def test_a_common_value_in_the_rule_neither_leads_nor_changes():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"treated": random.random(3000) < 0.3, "level": random.lognormal(0, 1, 3000).round(2)}
    )
    result = sapwood.explain(frame, ~frame["treated"] & (frame["level"] > 4))
    assert any("treated" in reason.rule.columns for reason in result.reasons.values())
    for reason in result.reasons.values():
        assert (next(iter(reason.importance)), list(reason.counterfactual)) == ("level", ["level"])


@pytest.mark.parametrize("labelled", [True, False])
def test_a_counterfactual_never_moves_a_time(labelled):
    random = np.random.default_rng(0)
    hours = 24 * random.integers(60, size=2000) + random.integers(8, 18, size=2000)
    hours[:6], size = hours[:6] // 24 * 24 + 3, random.lognormal(5, 0.3, 2000)
    size[:3] *= 50
    frame = pl.DataFrame(
        {"at": np.datetime64("2025-01-06", "ms") + hours.astype("m8[h]"), "size": size}
    )

    def is_odd(rows):
        return (rows["at"].dt.hour() == 3) | (rows["size"] > 2000)

    options = {"labels": np.arange(2000) < 6} if labelled else {"detector": is_odd}
    reasons = sapwood.explain(frame, context=False, **options).reasons
    assert "hour(at)" in str(reasons[4].rule)
    assert not any("at" in (reason.counterfactual or {}) for reason in reasons.values())


def test_a_row_that_is_odd_in_many_columns_gets_no_long_counterfactual():
    few, many = Explainer(numbers(columns=9)).why(np.array([[9.0] * 4 + [0] * 5, [9.0] * 9]))
    assert (set(few.counterfactual), many.counterfactual) == ({"x0", "x1", "x2", "x3"}, None)


def test_secrets_are_neither_named_nor_shown():
    urls = [f"/{page}?token={page}secret" for page in ("home", "cart", "help")] * 100
    frame = pl.DataFrame({"url": ["/home?token=tulipgarden"] * 3 + urls})
    for options in ({"labels": np.arange(303) < 3}, {"top": 3}):
        result = sapwood.explain(frame, **options)
        written = f"{[r.to_dict() for r in result.reasons.values()]} {result.to_frame().rows()}"
        assert not re.search("tulipgarden|homesecret|cartsecret|helpsecret", written)
