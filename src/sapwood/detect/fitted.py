"""A copy of the caller's model, fitted if it was not, and which way its scores run."""

import copy
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.base.errors import InputError
from sapwood.base.options import Options
from sapwood.base.words import option
from sapwood.detect.conventions import anomalous_classes, flags_in, names_classes
from sapwood.read.frames import to_series

# Where scikit-learn and PyOD keep them.
_INNER_MODELS, _TRAINING_ROWS = ("neigh_", "detector_"), ("_fit_X", "X_train", "X_train_")
_COLUMN_NAMES = ("feature_names_in_", "feature_names", "feature_names_")  # also XGBoost, CatBoost
_UNSUPERVISED = {"OutlierMixin", "ClusterMixin", "DensityMixin"}  # of scikit-learn


def last_step(model: Any) -> Any:
    """The model that gives the answers, inside any pipelines, searches and freezers."""
    inner = model.steps[-1][1] if hasattr(model, "steps") else _wrapped(model)
    return model if inner is None else last_step(inner)


def _wrapped(model: Any) -> Any:
    if _base_names(model) & {"FrozenEstimator", "BaseSearchCV"}:
        return vars(model).get("best_estimator_", model.estimator)
    return None


def _base_names(model: Any) -> set[str]:
    return {base.__name__ for base in type(model).__mro__}


def comes_from(model: Any, *libraries: str) -> bool:
    """Whether its class, or one that it inherits from, is from one of these."""
    return any(base.__module__.split(".")[0] in libraries for base in type(model).__mro__)


def is_classifier(model: Any) -> bool:
    """Whether it is a fitted one."""
    return hasattr(model, "classes_") and not comes_from(model, "pyod")


def fitted_columns(detector: Any) -> tuple[list[str], int | None]:
    """The names and the number of the columns that a model, or a method's model, was fitted on."""
    model = getattr(detector, "__self__", detector)
    holders = [model, *(getattr(model, name, None) for name in _INNER_MODELS)]
    kept = (getattr(model, name, None) for name in _COLUMN_NAMES)
    names = next((list(one) for one in kept if isinstance(one, list | np.ndarray)), [])
    counts = (getattr(holder, "n_features_in_", None) for holder in holders)
    widths = (
        np.shape(getattr(holder, name, ()))[1:] for holder in holders for name in _TRAINING_ROWS
    )
    return names, next(filter(None, [*counts, *(width[0] for width in widths if width)]), None)


def scores_odd_rows_low(model: Any, predictions: Callable[[], pl.Series]) -> bool:
    """Whether its `decision_function` and `score_samples` do, as a likelihood does.

    Its predictions show whose convention it follows: −1 and 1 are scikit-learn's, 0 and 1 are
    PyOD's, and isotree's are themselves scores. That it inherits from scikit-learn shows nothing.
    """
    if comes_from(model, "pyod") or is_classifier(model):
        return False
    if _UNSUPERVISED & _base_names(model):
        return True
    if not hasattr(model, "predict"):
        return hasattr(model, "score_samples")
    return set(predictions().unique().head(3)) <= {-1, 1}


class FittedModel:
    """It works on a copy, since some models change as they score."""

    def __init__(self, detector: Any, data: Any, seed: int, options: Options) -> None:
        model, self._transformers = copy.deepcopy(detector), []
        self._options = options | {"detector": None}
        fits = has_fitted = _needs_fitting(model)
        if fits and hasattr(model, "get_params"):
            unseeded = [
                key
                for key, value in model.get_params().items()
                if key.endswith("random_state") and value is None
            ]
            model.set_params(**dict.fromkeys(unseeded, seed))
        while model is not last_step(model):
            if _wrapped(model) is not None:
                model, fits = _wrapped(model.fit(data) if fits else model), False
                continue
            if len(model.steps) > 1:
                self._transformers.append(before := model[:-1])
                data = before.fit_transform(data) if fits else before.transform(data)
            model = model.steps[-1][1]
        if fits:
            model.fit(data)
        self._model, self._data = model, data
        self._are_training_rows = has_fitted or _was_fitted_on(model, data)
        self._method, low = self._scoring()
        self.low, self.can_score = low or options["low"], self._method is not None
        self.is_overruled = self.low != low  # its own flags then go by the wrong end of its scores
        self.picks_extremes = not (is_classifier(model) or "RegressorMixin" in _base_names(model))

    def flags(self) -> Bools | None:
        """The model's own, or None if it only gives scores."""
        model = self._model
        # Asked about its training rows again, a model would find each to be its own neighbour.
        if self._are_training_rows and hasattr(model, "negative_outlier_factor_"):
            answers = pl.Series(np.where(model.negative_outlier_factor_ < model.offset_, -1, 1))
        elif hasattr(model, "labels_") and (
            not hasattr(model, "predict") or (self._are_training_rows and comes_from(model, "pyod"))
        ):
            answers = to_series(model.labels_)
        elif hasattr(model, "predict") and "DensityMixin" not in _base_names(model):
            answers = self._predictions
        else:
            return None
        if is_classifier(model):
            return np.isin(answers.to_numpy(), model.classes_[self._anomalous])
        if names_classes(self._options) or not self._is_of_known_kind:
            labelling = flags_in(answers, self._options)
            return labelling(answers) if labelling else None
        return np.asarray(answers.to_numpy() == (1 if comes_from(model, "pyod") else -1))

    def scores(self) -> Floats:
        """Of the rows that it was given, on its own scale."""
        for kept in ("decision_scores_", "negative_outlier_factor_"):
            if self._are_training_rows and hasattr(self._model, kept):
                return np.asarray(getattr(self._model, kept))
        if not self.can_score:
            raise InputError(
                f"{type(self._model).__name__} gives no scores, "
                f"which {option('top')}, {option('threshold')} and {option('low')} need."
            )
        return self._scores(self._data)

    def oddness(self, data: Any) -> Floats:
        """Of other rows. Higher is odder."""
        for steps in self._transformers:
            data = steps.transform(data)
        return -self._scores(data) if self.low else self._scores(data)

    def _scoring(self) -> tuple[str | None, bool]:
        """The method that gives its scores, and whether the lower ones are odder."""
        model, methods = self._model, ["score_samples", "decision_function"]
        low = scores_odd_rows_low(model, lambda: self._predictions)
        if is_classifier(model):
            methods = ["predict_proba", "decision_function"]
        elif not hasattr(model, "predict"):
            if hasattr(model, "mahalanobis"):
                methods, low = ["mahalanobis"], False
        elif not low:
            gives_flags = comes_from(model, "pyod") or {*self._predictions.unique()} <= {0, 1}
            methods = ["decision_function" if gives_flags else "predict"]
        return next((method for method in methods if hasattr(model, method)), None), low

    @property
    def _is_of_known_kind(self) -> bool:
        return comes_from(self._model, "pyod") or bool(_UNSUPERVISED & _base_names(self._model))

    @cached_property
    def _predictions(self) -> pl.Series:
        return to_series(self._model.predict(self._data))

    @cached_property
    def _anomalous(self) -> Bools:
        return anomalous_classes(self._model.classes_.tolist(), self._options)

    def _scores(self, data: Any) -> Floats:
        scores = np.asarray(getattr(self._model, str(self._method))(data), float)
        if not is_classifier(self._model):
            return scores.reshape(-1)
        by_class = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
        return np.asarray(by_class[:, self._anomalous].sum(axis=1))


def _needs_fitting(model: Any) -> bool:
    model = last_step(model)
    # LocalOutlierFactor without novelty=True can only judge the rows that it is fitted on.
    if not any(hasattr(model, name) for name in ("predict", "score_samples", "mahalanobis")):
        return True
    if comes_from(model, "pyod"):
        return getattr(model, "decision_scores_", None) is None
    if hasattr(model, "is_fitted_"):  # isotree sets it, and other such names, before it is fitted
        return not model.is_fitted_
    if hasattr(model, "__sklearn_is_fitted__"):
        return not model.__sklearn_is_fitted__()
    # What fitting learns is named with a final underscore, and may be None until then.
    learned = (value for name, value in vars(model).items() if re.fullmatch("_?[^_].*_", name))
    return all(value is None for value in learned)


def _was_fitted_on(model: Any, data: Any) -> bool:
    """Models whose answers differ for their training rows are those that keep those rows."""
    holders = [model, *(getattr(model, name, None) for name in _INNER_MODELS)]
    kept = (getattr(holder, name, ()) for holder in holders for name in _TRAINING_ROWS)
    return any(np.array_equal(rows, data) for rows in kept)
