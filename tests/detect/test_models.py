import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xgboost
from pyod.models.ecod import ECOD
from pyod.models.gmm import GMM
from pyod.models.kde import KDE
from pyod.models.knn import KNN
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.covariance import MinCovDet
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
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


def signs(rows):
    return np.where(rows.max(axis=1) > 10, -1, 1)


@pytest.mark.parametrize("options", [{}, {"top": 3}, {"threshold": 0}, {"low": True}])
def test_a_function_that_gives_minus_one_follows_scikit_learn(options):
    assert flagged(ROWS, detector=signs, **options) == [0, 1, 2]


def test_a_functions_flags_are_taken_at_their_word():
    many = np.flatnonzero(ROWS[:, 0] > 1).tolist()
    assert flagged(ROWS, detector=lambda rows: (rows[:, 0] > 1).astype(int)) == many

    def kinds(rows):
        return np.where(rows[:, 0] > 1, "scan", "web")

    assert flagged(ROWS, detector=kinds, normal="web") == many
    result = sapwood.explain(ROWS, detector=kinds, anomaly="scan")
    assert list(result.reasons[many[-1]].counterfactual) == ["x0"]


@pytest.mark.parametrize("classes", [("BENIGN", "dos"), ("card", "fraud"), (0, 1), (1, -1)])
def test_a_classifiers_anomalous_class_does_not_depend_on_the_batch(classes):
    model = LogisticRegression().fit(ROWS, np.where(ROWS[:, 0] > 0.8, classes[1], classes[0]))
    batch = ROWS[np.argsort(-ROWS[:, 0])[:80]]
    attacks = np.flatnonzero(model.predict(batch) == classes[1]).tolist()
    assert 40 < len(attacks) < 80
    assert flagged(batch, detector=model) == attacks


def test_classes_that_do_not_say_which_are_anomalous_must_be_named():
    model = LogisticRegression().fit(
        ROWS, np.array(["p", "q", "r"])[np.digitize(ROWS[:, 0], [1, 2])]
    )
    with pytest.raises(InputError, match=r"classes are 'p', 'q' and 'r'\. Say which"):
        sapwood.explain(ROWS, detector=model)
    predicted = model.predict(ROWS)
    assert flagged(ROWS, detector=model, normal="p") == np.flatnonzero(predicted != "p").tolist()
    assert flagged(ROWS, detector=model, anomaly="r") == np.flatnonzero(predicted == "r").tolist()


def searched(model):
    return GridSearchCV(model, {"contamination": [0.01]}, scoring=lambda *_: 0, cv=2)


@pytest.mark.parametrize(
    "wrap",
    [
        searched,
        lambda model: searched(model).fit(ROWS),
        lambda model: searched(model).fit(ROWS).decision_function,
        lambda model: FrozenEstimator(model.fit(ROWS)),
        lambda model: make_pipeline(FunctionTransformer(), FrozenEstimator(model.fit(ROWS))),
    ],
)
@pytest.mark.parametrize("kind", [KNN, partial(IsolationForest, n_estimators=20, random_state=0)])
def test_a_wrapped_model_is_read_as_the_model_itself(wrap, kind):
    assert flagged(ROWS, detector=wrap(kind(contamination=0.01))) == [0, 1, 2]


def test_low_overrules_the_way_that_a_model_is_read():
    model = KNN().fit(ROWS)
    lowest = np.flatnonzero(model.decision_scores_ <= np.sort(model.decision_scores_)[2]).tolist()
    assert set(flagged(ROWS, detector=model, low=True)) <= set(lowest)


class ScoresByPredict(BaseEstimator):
    """As in isotree: all methods score odd rows high, and `is_fitted_` is always there."""

    is_fitted_ = False

    def fit(self, rows):
        self.is_fitted_, self.centre_ = True, np.median(rows, axis=0)

    def decision_function(self, rows):
        return np.abs(rows - self.centre_).max(axis=1)

    predict = decision_function


class FlagsWithOne(ScoresByPredict):
    def predict(self, rows):
        return (self.decision_function(rows) > 8).astype(int)


@pytest.mark.parametrize("options", [{}, {"top": 3}])
@pytest.mark.parametrize("model", [ScoresByPredict(), FlagsWithOne(), MinCovDet(random_state=0)])
def test_other_models_that_score_odd_rows_high(model, options):
    assert flagged(ROWS, detector=model, **options) == [0, 1, 2]


def test_a_booster_is_given_its_own_kind_of_matrix():
    frame = pd.DataFrame(ROWS, columns=list("abc"))
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(frame, ROWS[:, 0] > 1), 5)
    for detector in (booster, booster.predict):
        result = sapwood.explain(frame, detector=detector, threshold=0.5)
        assert np.array_equal(result.flagged, ROWS[:, 0] > 1)
    assert next(iter(result.importance)) == "a"
    with pytest.raises(InputError, match="Booster could not take the data"):
        sapwood.explain(frame[["a", "b"]], detector=booster)


@pytest.mark.parametrize("kind", [ScoresByPredict, FlagsWithOne])
def test_a_method_is_read_by_what_its_model_does_and_not_by_its_bases(kind):
    (model := kind()).fit(ROWS)
    assert flagged(ROWS, detector=model.decision_function, top=3) == [0, 1, 2]


@pytest.mark.parametrize("kind", [GMM, KDE])
def test_a_model_whose_scores_are_none_is_not_yet_fitted(kind):
    assert flagged(ROWS, detector=kind(), top=3) == [0, 1, 2]


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    ("model", "fitted_on"),
    [(IsolationForest(n_estimators=20, random_state=0), "cab"), (KNN(), "abcd")],
)
def test_a_fitted_model_gets_the_columns_that_it_was_fitted_on(model, fitted_on, as_file, tmp_path):
    frame = pd.DataFrame(np.c_[ROWS, ROWS[::-1, 0]], columns=list("abcd"))
    model = clone(model).fit(frame[list(fitted_on)][3:] * 0.9)
    expected = model.predict(frame[list(fitted_on)]) == (1 if isinstance(model, KNN) else -1)
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    result = sapwood.explain(path if as_file else frame, detector=model, ignore="c")
    assert np.array_equal(result.flagged, expected)
    assert {"a", "b"} <= result.importance.keys() <= set(fitted_on) - {"c"}
    assert not noted(result, "normal rows")  # the model itself was asked
