import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import SEEDS, noted, numbers

import sapwood
from sapwood import Explainer
from sapwood.reasons.probe import NO_COLUMN, Swaps


def trips(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    miles = random.lognormal(0.5, 0.8, rows).round(2)
    fare = (3 + 2.5 * miles + random.random(rows)).round(2)
    return pd.DataFrame(
        {
            "miles": miles,
            "fare": fare,
            "tip": (fare * random.uniform(0, 0.3, rows)).round(2),
            "riders": random.integers(1, 5, rows),
            "payment": random.choice(["card", "cash"], rows),
        }
    )


def off_the_tariff(rows):
    return np.abs(np.asarray(rows["fare"]) - 2.5 * np.asarray(rows["miles"]) - 3.5)


def columns_of(reason):
    """Those of its rule, its importance and its counterfactual."""
    important = {name for name, share in reason.importance.items() if share}
    return set(reason.rule.columns), important, set(reason.counterfactual or ())


@pytest.mark.parametrize(
    "model", [None, IsolationForest(n_estimators=30, random_state=0)], ids=["built in", "forest"]
)
def test_the_rule_the_importance_and_the_counterfactual_name_the_same_columns(model):
    reasons = sapwood.explain(trips().drop(columns="payment"), detector=model, top=30).reasons
    named = [columns_of(reason) for reason in reasons.values()]
    assert all(rule == important >= changed for rule, important, changed in named)
    assert np.mean([rule == changed for rule, _, changed in named]) >= 0.9


def test_the_rule_follows_the_detector_and_not_the_oddest_value():
    alert = {"miles": 0.0, "fare": 20.0, "tip": 300.0, "riders": 2, "payment": "card"}
    (reason,) = Explainer(trips(), detector=off_the_tariff, threshold=1).why(alert)
    assert columns_of(reason) == ({"fare", "miles"},) * 3
    assert [rule.columns for rule in reason.alternatives] == [("tip",)]
    assert off_the_tariff(alert | reason.counterfactual) < 1


def test_a_rule_that_normal_rows_match_is_called_rare():
    frame = trips()
    result = sapwood.explain(frame, detector=lambda rows: rows.fare + rows.riders, top=40)
    rare = [reason for reason in result.reasons.values() if reason.normal_matched]
    assert {reason.verdict for reason in rare} == {"like few normal rows"}
    assert f"rare: {rare[0].normal_matched} of 1,960 normal rows" in rare[0]._repr_html_()


def test_a_flag_on_a_common_value_is_explained_but_is_not_strong():
    rows = numbers(rows=500, columns=3)
    rows[0, :2] = 40, 0.25
    reason = sapwood.explain(rows, detector=lambda rows: rows[:, 1] == 0.25).reasons[0]
    assert (columns_of(reason), reason.verdict) == (({"x1"},) * 3, "somewhat unusual")
    assert [rule.columns for rule in reason.alternatives] == [("x0",)]


def test_every_column_that_a_flag_needs_is_named():
    rows = numbers(rows=3000, columns=12)
    rows[:5, [2, 7, 9]] = 2.5, 2.2, -2.4
    result = sapwood.explain(
        rows, detector=lambda r: (r[:, 2] > 2) & (r[:, 7] > 2) & (r[:, 9] < -2)
    )
    assert columns_of(result.reasons[0]) == ({"x2", "x7", "x9"},) * 3


def test_a_word_that_a_few_normal_rows_have_can_be_named():
    notes = [f"order {n} sent to depot {n % 7}" for n in range(600)]
    notes[:4] = [f"order {n} refund to depot 1" for n in range(4)]
    frame = pl.DataFrame({"note": notes, "amount": [90.0] + [n % 50 for n in range(599)]})

    def is_large_refund(rows):
        return rows["note"].str.contains("refund") & (rows["amount"] > 60)

    reason = sapwood.explain(frame, detector=is_large_refund, text="note").reasons[0]
    assert 'note contains "refund"' in str(reason.rule)
    assert "as only 3 of 599 normal rows do" in reason.evidence
    assert reason.normal_matched == reason.rule.matches(frame[1:]).sum()


def test_the_calls_are_bounded_and_copies_cost_nothing():
    normal, calls = numbers(columns=40), []

    def largest(rows):
        calls.append(len(rows))
        return np.abs(rows).max(axis=1)

    explainer, row = Explainer(normal, detector=largest), np.r_[[9.0] * 5, np.zeros(35)]
    calls.clear()
    explainer.why(row)
    alone = calls.copy()
    assert len(alone) <= 7
    calls.clear()
    explainer.why(np.tile(row, (300, 1)))
    assert calls == alone


@given(SEEDS)
def test_swapped_scores_equal_those_of_rows_put_together_by_hand(seed):
    random, weights = np.random.default_rng(seed), 10.0 ** np.arange(4)
    normal = random.integers(3, size=(60, 4)).astype(float)  # so that many altered rows are equal
    explainer = Explainer(normal, detector=lambda rows: rows @ weights, threshold=1e9)
    prober = explainer._alone[0]._search._prober
    swaps = Swaps(prober, prober.donors, prober.donor_positions, prober.oddness)
    rows, donors = random.integers(60, size=(2, 200))
    columns = np.array([random.permutation([0, 1, 2, 3, NO_COLUMN])[:2] for _ in rows])
    kept, table = random.random(200) < 0.5, normal[prober.donor_positions]
    is_given = (columns[:, :, None] == np.arange(4)).any(axis=1) != kept[:, None]
    expected = np.where(is_given, table[donors], table[rows]) @ weights
    assert np.array_equal(swaps.scores(rows, donors, columns, kept), expected)


@pytest.mark.parametrize("form", ["pandas", "categories", "polars", "arrow", "path"])
def test_an_explainers_detector_gets_new_rows_in_the_types_of_the_normal_ones(form, tmp_path):
    frame, seen = trips(300), []
    frame.to_csv(path := tmp_path / "trips.csv", index=False)
    normal = {
        "pandas": frame,
        "categories": frame.astype({"payment": "category"}),
        "polars": pl.read_csv(path),
        "arrow": pl.read_csv(path).to_arrow(),
        "path": path,
    }[form]

    def by_riders(rows):
        seen.append((type(rows), str(getattr(rows["payment"], "dtype", ""))))
        return np.asarray(rows["riders"], float) + 9 * (np.asarray(rows["payment"]) == "gold")

    explainer = Explainer(normal, detector=by_riders, threshold=4.2)
    usual = {"payment": "cash", "riders": 1, "miles": 1, "fare": 6.0, "tip": 0.0}
    half, gold = explainer.why([usual | {"riders": 4.5}, usual | {"payment": "gold"}])
    assert (half.rule.columns, str(gold.rule)) == (("riders",), "payment = gold")
    assert list(half.counterfactual) == ["riders"]
    assert len(set(seen)) == 1


def test_an_explainer_with_a_pipeline_agrees_singly_and_after_pickling():
    frame = trips()
    coder = make_column_transformer((OneHotEncoder(), ["payment"]), remainder="passthrough")
    model = make_pipeline(coder, LocalOutlierFactor(novelty=True, contamination=0.01)).fit(frame)
    alerts = trips(seed=1)
    alerts = alerts[model.predict(alerts) == -1].reset_index(drop=True)
    explainer = Explainer(frame, detector=model)
    reasons = explainer.why(alerts)
    assert "looks ordinary" not in {reason.verdict for reason in reasons}
    changed = pd.DataFrame(
        [
            alerts.loc[at].to_dict() | r.counterfactual
            for at, r in enumerate(reasons)
            if r.counterfactual
        ]
    )
    assert len(changed) >= 0.8 * len(alerts)
    assert (model.predict(changed) == 1).all()
    copy = pickle.loads(pickle.dumps(explainer))
    singly = [copy.why(row)[0].to_dict() for row in alerts.to_dict("records")[:4]]
    assert [one["text"] for one in singly] == [str(reason.rule) for reason in reasons[:4]]
    assert [one["counterfactual"] for one in singly] == [r.counterfactual for r in reasons[:4]]


def test_an_explainers_model_gets_an_ignored_column_that_no_reason_names():
    frame = trips(400).drop(columns="payment")
    forest = IsolationForest(n_estimators=30, contamination=0.02, random_state=0).fit(frame)
    explainer = Explainer(frame, detector=forest, ignore="tip")
    alert = {"tip": 9.0, "miles": 30.0, "fare": 80.0, "riders": 2}
    (reason,) = explainer.why(alert)
    assert set(reason.importance) == {"miles", "fare", "riders"}
    assert forest.predict(pd.DataFrame([alert | reason.counterfactual])[frame.columns]) == 1
    with pytest.raises(sapwood.InputError, match="no column 'tip'"):
        explainer.why({"miles": 30.0, "fare": 80.0, "riders": 2})


def test_a_row_that_the_detector_passes_is_judged_by_the_normal_rows():
    explainer = Explainer(trips(), detector=off_the_tariff, threshold=1)
    usual = {"miles": 2.0, "fare": 8.5, "tip": 1.0, "riders": 2, "payment": "card"}
    plain, generous = explainer.why([usual, usual | {"tip": 300.0}])
    assert (plain.rule, plain.verdict, plain.counterfactual) == (None, "looks ordinary", None)
    assert generous.rule.columns == ("tip",)


def test_a_detector_that_fails_on_a_new_row_warns_and_is_asked_again_next_time():
    normal = numbers(rows=300, columns=3)
    explainer = Explainer(normal, detector=LocalOutlierFactor(novelty=True))
    with pytest.warns(sapwood.DataWarning, match="not from LocalOutlierFactor.*NaN"):
        (gap,) = explainer.why(np.array([np.nan, 0, 0]))
    assert str(gap.rule) == "x0 is missing"
    assert "not be flagged" in explainer.why(np.array([9.0, 0, 0]))[0]._repr_html_()
    assert noted(Explainer(normal, detector=LocalOutlierFactor()), "cannot score new rows")


def test_a_rare_gap_is_no_extreme_of_noise():
    rows = numbers(rows=2000, columns=3)
    rows[:4, 1] = np.nan
    model = make_pipeline(SimpleImputer(strategy="constant", fill_value=50), IsolationForest())
    reason = sapwood.explain(rows, detector=model, top=10).reasons[0]
    assert (str(reason.rule), reason.strong) == ("x1 is missing", True)


def test_a_worker_asks_the_built_in_detector_too():
    findings = sapwood.explain(trips(500), top=5)._findings
    explain = pickle.loads(pickle.dumps(findings.reasons.for_workers()))
    here, there = findings.reasons.all(), explain(findings.anomalies.rows.table)
    assert [(r.rule, r.counterfactual) for r in there] == [(r.rule, r.counterfactual) for r in here]


def test_a_reason_as_strict_json():
    normal = {"x": numbers(rows=200)[:, 0], "tags": [["a"], ["b"]] * 100}
    (reason,) = Explainer(normal).why({"x": [np.inf], "tags": [["c"]]})
    described = reason.to_dict()
    assert json.loads(json.dumps(described, allow_nan=False)) == described
    assert (described["text"], described["verdict"]) == (str(reason.rule), "like no normal row")
