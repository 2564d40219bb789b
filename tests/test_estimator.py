import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import numbers

from sapwood import SaplingRuleClassifier

ROWS = numbers(rows=900)
LABELS = (ROWS[:, 0] > 1.5) | (ROWS[:, 1] < -1.5)


@parametrize_with_checks([SaplingRuleClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_under_cross_validation():
    model = make_pipeline(StandardScaler(), SaplingRuleClassifier())
    assert cross_val_score(model, ROWS, LABELS, scoring="f1", cv=3).min() > 0.9


def test_in_a_grid_search():
    search = GridSearchCV(SaplingRuleClassifier(), {"max_rules": [1, 2]}, scoring="roc_auc", cv=2)
    assert len(search.fit(ROWS, LABELS).best_estimator_.rules_) == 2


@pytest.mark.parametrize("classes", [(-1, 1), ("attack", "normal"), (1, 0)])
def test_rules_describe_the_anomalous_class_in_the_users_columns(flows, classes):
    rows = flows.drop("alert", "kind").to_pandas()
    model = SaplingRuleClassifier().fit(rows, np.where(flows["alert"], *classes))
    assert model.rules_[0].columns == ("ports_tried",)
    assert np.array_equal(model.predict(rows) == classes[0], model.rules_.predict(rows))
