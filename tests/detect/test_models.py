import pickle

import numpy as np
import pandas as pd
import pytest
from pyod.models.ecod import ECOD
from pyod.models.knn import KNN
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import OneClassSVM
from tables import noted, numbers

import sapwood
from sapwood import InputError

ROWS = numbers(rows=300, columns=3)
ROWS[:3] = 9 * np.eye(3) + 4
DETECTORS = [
    IsolationForest(contamination=0.05, random_state=0),
    LocalOutlierFactor(contamination=0.05),
    LocalOutlierFactor(contamination=0.05, novelty=True),
    OneClassSVM(nu=0.1, gamma=0.02),
    KNN(contamination=0.05),
    ECOD(contamination=0.05),
    make_pipeline(StandardScaler(), IsolationForest(contamination=0.05, random_state=0)),
    make_pipeline(StandardScaler(), KNN(contamination=0.05)),
]


def flagged(data, **options):
    return np.flatnonzero(sapwood.explain(data, max_rules=1, **options).flagged).tolist()


def training_labels(fitted):
    last = fitted[-1] if hasattr(fitted, "steps") else fitted
    if hasattr(last, "labels_"):
        return last.labels_ == 1
    if hasattr(last, "negative_outlier_factor_"):
        return last.negative_outlier_factor_ < last.offset_
    return fitted.predict(ROWS) == -1


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize("detector", DETECTORS, ids=lambda model: type(model).__name__)
def test_real_detectors_are_read_the_right_way_up_and_left_alone(detector, is_fitted):
    fitted = clone(detector).fit(ROWS)
    given, rows = fitted if is_fitted else detector, ROWS.copy()
    before = pickle.dumps(given)
    assert flagged(rows, detector=given, top=3) == [0, 1, 2]
    assert flagged(rows, detector=given) == np.flatnonzero(training_labels(fitted)).tolist()
    assert pickle.dumps(given) == before
    assert np.array_equal(rows, ROWS)


@pytest.mark.parametrize("detector", [KNN(), LocalOutlierFactor(novelty=True)], ids=["KNN", "LOF"])
def test_a_detector_fitted_on_other_rows_is_not_fitted_again(detector):
    predicted = detector.fit(numbers(1, 300, 3) * 0.7).predict(ROWS)
    expected = predicted == (1 if isinstance(detector, KNN) else -1)
    assert flagged(ROWS, detector=detector) == np.flatnonzero(expected).tolist()


def test_a_function_gets_a_copy_of_the_original_columns():
    frame = pd.DataFrame(ROWS, columns=list("abc")).assign(key=range(300), site="x", city="y")
    seen = []

    def oddness(rows):
        seen.append(list(rows))
        rows["a"] *= -1
        return rows["a"]

    assert flagged(frame, detector=oddness, top=1, low=True, id="key", ignore="city") == [0]
    assert seen == [["a", "b", "c", "site"]]
    assert frame["a"][0] == 13


def test_a_pipeline_can_pick_columns_by_name(flows, flows_path):
    encoder = make_column_transformer((OneHotEncoder(), ["service"]), ("passthrough", ["bytes_in"]))
    model = make_pipeline(encoder, IsolationForest())
    found = [flagged(data, detector=model, top=20) for data in (flows.to_pandas(), flows_path)]
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("detector", "cause"),
    [
        (IsolationForest, r"such as IsolationForest\(\)"),
        (lambda _: [1.0, 2.0], "2 answers for 4,000 rows"),
        (IsolationForest(), "IsolationForest could not take the data"),
    ],
)
def test_a_detector_that_cannot_be_used(flows, detector, cause):
    with pytest.raises(InputError, match=cause):
        sapwood.explain(flows, detector=detector)


@pytest.mark.parametrize("method", ["decision_function", "score_samples", "predict", "fit_predict"])
def test_a_known_models_method_is_read_the_right_way_up(method):
    forest = make_pipeline(StandardScaler(), IsolationForest(n_estimators=30, random_state=0)).fit(
        ROWS
    )
    assert flagged(ROWS, detector=getattr(forest, method), top=3) == [0, 1, 2]


def test_scores_that_flag_the_most_ordinary_rows_get_a_warning():
    middling = -np.abs(ROWS).sum(axis=1)
    assert noted(sapwood.explain(ROWS, scores=middling, top=15), "wrong way up, add low=True.")
    assert not noted(sapwood.explain(ROWS, scores=middling, top=15, low=True), "wrong way up")


def test_a_classifier_takes_top_and_threshold_on_its_probability():
    model = LogisticRegression().fit(ROWS, np.where(ROWS[:, 0] > 1.2, "fraud", "fine"))
    risk = model.predict_proba(ROWS)[:, 1]
    assert flagged(ROWS, detector=model) == np.flatnonzero(risk > 0.5).tolist()
    assert flagged(ROWS, detector=model, threshold=0.9) == np.flatnonzero(risk >= 0.9).tolist()
    assert flagged(ROWS, detector=model.predict_proba, top=5) == sorted(np.argsort(-risk)[:5])


def test_pyods_probabilities_are_those_of_being_an_outlier():
    assert flagged(ROWS, detector=KNN().fit(ROWS[3:]).predict_proba, threshold=1)[:3] == [0, 1, 2]
