"""Runs the caller's detector, which is never changed, and reads its answer the right way up."""

import copy
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.words import option
from sapwood.detect.labels import choose_labels, count_labels
from sapwood.detect.scores import as_scores, describe_cut, flag_scores
from sapwood.read.frames import to_series

Score: TypeAlias = Callable[[Any], Floats]

# Where scikit-learn and PyOD keep them.
_INNER_MODELS, _TRAINING_ROWS = ("neigh_", "detector_"), ("_fit_X", "X_train", "X_train_")


class Answer(NamedTuple):
    flags: Bools
    flagged_by: str
    name: str
    score: Score | None  # of other rows, higher for odder; None if it cannot
    oddness: Floats | None = None  # of the rows that it was given, if that was asked for


def run_detector(data: Any, rows: int, options: Options, seed: int, notes: list[Note]) -> Answer:
    detector = options["detector"]
    if isinstance(detector, type) or not (hasattr(detector, "fit") or callable(detector)):
        raise InputError(
            f"{option('detector')} takes a scikit-learn or PyOD model, such as IsolationForest(), "
            f"or a function that gives scores; got {detector!r}."
        )
    owner, method = getattr(detector, "__self__", None), getattr(detector, "__name__", "")
    if _comes_from(_last_step(owner), "sklearn", "pyod"):
        if method in ("predict", "fit_predict") or _is_classifier(owner):
            detector = owner
        elif method == "predict_proba" and _is_pyod(_last_step(owner)):
            detector = update_wrapper(partial(_outlier_probability, detector), detector)
        elif method in ("decision_function", "score_samples") and not _is_pyod(_last_step(owner)):
            options = options | {"low": True}
    wants_scores = options["top"] is not None or options["threshold"] is not None
    if not hasattr(detector, "fit"):
        return _run_function(detector, data, rows, options, notes, wants_scores=wants_scores)

    name = type(_last_step(detector)).__name__
    try:
        model = _Fitted(detector, data, seed)
        scores, labels = model.verdicts(wants_scores=wants_scores)
    except (ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name} could not take the data: {cause}") from error
    _check_length(name, len(scores if labels is None else labels), rows)  # type: ignore[arg-type]
    score = model.oddness if model.can_score else None
    if labels is not None:
        return Answer(labels, f"flagged by {name}", name, score)
    assert scores is not None
    cut = options | {"low": model.low}  # a threshold is on the model's own scale
    flags, source = flag_scores(scores, cut, notes), describe_cut(cut, f"{name}'s score")
    return Answer(flags, source, name, score, -scores if model.low else scores)


def _run_function(
    function: Any, data: Any, rows: int, options: Options, notes: list[Note], *, wants_scores: bool
) -> Answer:
    name, answer = getattr(function, "__name__", "the detector"), to_series(function(data))
    _check_length(name, len(answer), rows)
    gives_flags = answer.dtype == pl.Boolean and not wants_scores
    sign = -1 if options["low"] and not gives_flags else 1
    score = partial(_signed, function, sign)
    if gives_flags:
        flags = answer.fill_null(False).to_numpy()
        return Answer(flags, f"flagged by {name}", name, score, flags.astype(float))
    scores = as_scores(answer)
    flags = flag_scores(scores, options, notes)
    return Answer(flags, describe_cut(options, name), name, score, sign * scores)


def _outlier_probability(predict_proba: Any, data: Any) -> Any:
    return predict_proba(data)[:, 1]


def _signed(function: Any, sign: int, data: Any) -> Floats:
    return sign * as_scores(to_series(function(data)))


def _check_length(name: str, answers: int, rows: int) -> None:
    if answers != rows:
        raise InputError(f"{name} gave {answers:,} answers for {rows:,} rows.")


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def _comes_from(model: Any, *libraries: str) -> bool:
    return any(base.__module__.split(".")[0] in libraries for base in type(model).__mro__)


def _is_pyod(model: Any) -> bool:
    return _comes_from(model, "pyod")


def _is_classifier(model: Any) -> bool:
    return hasattr(_last_step(model), "classes_") and not _is_pyod(_last_step(model))


def _is_fitted(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if _is_pyod(model):
        return hasattr(model, "decision_scores_")
    try:
        check_is_fitted(model)
    except (NotFittedError, AttributeError):
        return any(name.endswith("_") and not name.startswith("__") for name in vars(model))
    return True


class _Fitted:
    """A copy of the model, since some change as they score. It is fitted if it was not."""

    def __init__(self, detector: Any, data: Any, seed: int) -> None:
        model = copy.deepcopy(detector)
        last = _last_step(model)
        # LocalOutlierFactor without novelty=True can only judge the rows that it is fitted on.
        judges_others = any(hasattr(last, name) for name in ("predict", "score_samples"))
        fits = not _is_fitted(last) or not judges_others
        if fits and hasattr(model, "get_params"):
            unseeded = [
                key
                for key, value in model.get_params().items()
                if key.endswith("random_state") and value is None
            ]
            model.set_params(**dict.fromkeys(unseeded, seed))
        self._steps = []
        while hasattr(model, "steps"):
            if len(model.steps) > 1:
                self._steps.append(before := model[:-1])
                data = before.fit_transform(data) if fits else before.transform(data)
            model = model.steps[-1][1]
        if fits:
            model.fit(data)
        self._model, self._data, self._own_rows = model, data, fits or _was_fitted_on(model, data)
        self.low = not (_is_pyod(model) or _is_classifier(model))
        ways = ("predict_proba",) if _is_classifier(model) else ("score_samples",) * self.low
        self._method = next((w for w in (*ways, "decision_function") if hasattr(model, w)), None)
        self.can_score = self._method is not None

    def verdicts(self, *, wants_scores: bool) -> tuple[Floats | None, Bools | None]:
        """The model's scores or its own flags."""
        model, data = self._model, self._data
        # Asked about its training rows again, a model would find each to be its own neighbour.
        if self._own_rows and _is_pyod(model):
            return (model.decision_scores_, None) if wants_scores else (None, model.labels_ == 1)
        if self._own_rows and hasattr(model, "negative_outlier_factor_"):
            factors = model.negative_outlier_factor_
            return (factors, None) if wants_scores else (None, factors < model.offset_)
        is_density = self._method == "score_samples" and not hasattr(model, "decision_function")
        if wants_scores or is_density:
            if not self.can_score:
                raise InputError(
                    f"it gives no scores, which {option('top')} and {option('threshold')} need."
                )
            return self._scores(data), None
        answers = to_series(model.predict(data) if hasattr(model, "predict") else model.labels_)
        if _is_classifier(model):
            return None, np.isin(answers.to_numpy(), model.classes_[self._anomalous])
        return None, answers.to_numpy() == (1 if _is_pyod(model) else -1)  # -1 is also noise

    def oddness(self, data: Any) -> Floats:
        for steps in self._steps:
            data = steps.transform(data)
        return -self._scores(data) if self.low else self._scores(data)

    def _scores(self, data: Any) -> Floats:
        scores = np.asarray(getattr(self._model, str(self._method))(data), float)
        if not _is_classifier(self._model):
            return scores
        by_class = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
        return np.asarray(by_class[:, self._anomalous].sum(axis=1))

    @cached_property
    def _anomalous(self) -> Bools:
        """Which of a classifier's classes mean an anomaly."""
        classes = self._model.classes_.tolist()
        counts = dict.fromkeys(classes, 0) | count_labels(
            to_series(self._model.predict(self._data))
        )
        choice = choose_labels(counts, None, None, None)
        return np.array([choice.is_anomalous(label) for label in classes])


def _was_fitted_on(model: Any, data: Any) -> bool:
    """Models whose answers differ for their training rows are those that keep a copy of them."""
    holders = [model, *(getattr(model, name, None) for name in _INNER_MODELS)]
    copies = (getattr(holder, name, ()) for holder in holders for name in _TRAINING_ROWS)
    return any(np.array_equal(kept, data) for kept in copies)
