"""The summary as a scikit-learn classifier."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from sapwood.api.ruleset import public_rules
from sapwood.base.arrays import Floats
from sapwood.base.errors import InputError
from sapwood.base.options import (
    DEFAULTS,
    EstimatorOptions,
    defaults,
    resolve,
    with_options,
)
from sapwood.detect.labels import choose_labels
from sapwood.engines.loading import Loaded
from sapwood.monitor.applying import predict
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.read.frames import open_sheet, to_series, without_index
from sapwood.summary.summarizing import summarize_study


class SaplingRuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts the anomalous class where any of a few short rules matches.

    The parameters are those of `summarize`. Of the two classes, the anomalous one is `anomaly`
    if given, else 1 of 0/1, -1 of ±1, True or yes, else the rarer. After `fit`, `rules_` holds
    the rules and `anomaly_class_` that class.
    """

    anomaly: object

    @with_options
    def __init__(self, **options: Unpack[EstimatorOptions]) -> None:
        self.__dict__.update(defaults(EstimatorOptions), **options)

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Find the rules that describe the anomalous class.

        `groups` names each row's unit, and `sample_weight` says how many rows each stands for.
        """
        if y is None:
            raise InputError(
                "SaplingRuleClassifier requires y to be passed, but the target y is None."
            )
        data, y = self._checked(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(X, y, groups)
        weights = None if sample_weight is None else _checked_weights(sample_weight, y)
        check_classification_targets(y)
        self.classes_, sides = np.unique(y, return_inverse=True)
        counts = np.bincount(sides, weights)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes."
            )
        if np.count_nonzero(counts) < 2:
            raise InputError("y has one class only, so there is nothing to tell apart.")
        classes = self.classes_.tolist()
        # The extra row breaks a tie in favour of the second class.
        choice = choose_labels(
            {classes[0]: counts[0] + 0.5, classes[1]: counts[1]}, None, self.anomaly, None
        )
        self.anomaly_class_ = self.classes_[int(choice.is_anomalous(classes[1]))]

        options = self.get_params()
        state = options.pop("random_state")
        options["seed"] = (
            state if isinstance(state, Integral) else int(check_random_state(state).randint(2**31))
        )
        del options["anomaly"]
        sheet = open_sheet(data, DEFAULTS)
        for keyword, values in (("group", groups), ("weight", weights)):
            if values is not None:
                name = keyword
                while name in sheet.cells:
                    name += "_"
                options[keyword] = name
                sheet = replace(sheet, cells=sheet.cells | {name: to_series(values)})
        request = Request(resolve(options | {"context": False}, y == self.anomaly_class_))
        found, tally = summarize_study(prepare(Loaded(data, sheet), request))
        self.rules_ = public_rules(found)
        # The share of anomalies among rows that match no rule, and then that first match each rule.
        normal, odd = np.vstack([tally.totals - tally.first.sum(axis=0), tally.first]).T
        shares = (odd + 0.5) / (normal + odd + 1)
        self._shares = np.r_[min(shares[0], 0.499), np.maximum(shares[1:], 0.501)]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The share of anomalies among training rows with the same first rule, or with none.

        It is kept on the side of one half that `predict` is on.
        """
        check_is_fitted(self)
        odd = self._shares[predict(self.rules_._plain, self._checked(X, reset=False), DEFAULTS)]
        return np.column_stack(
            [odd, 1 - odd] if self.anomaly_class_ == self.classes_[0] else [1 - odd, odd]
        )

    def predict(self, X: Any) -> Any:
        """The anomalous class where any rule matches, and the other class elsewhere."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """Frames keep their types. As everywhere in scikit-learn, columns then go by position."""
        is_frame = hasattr(X, "columns")
        data = validate_data(
            self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite=False
        )
        data = without_index(data)
        cells = open_sheet(data, DEFAULTS).cells
        if reset:
            self._names = list(cells)
            return data
        return dict(zip(self._names, cells.values(), strict=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags


def _checked_weights(given: Any, y: Any) -> Floats:
    """Whole numbers are counts. Other weights only say how rows compare, so they average 1."""
    weights = np.asarray(given, dtype=np.float64)
    if weights.shape != y.shape:
        raise InputError(f"sample_weight has shape {weights.shape}, and y has {y.shape}.")
    if not weights.any():
        raise InputError("sample_weight must have at least one weight that is not zero.")
    is_counts = np.array_equal(weights, weights.round()) or not np.all(weights >= 0)
    return weights if is_counts else weights / weights.mean()
