"""Runs the caller's detector, which is never changed, and reads its answer the right way up."""

import copy
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.words import option
from sapwood.data.labels import choose_labels, count_labels, flag_labels
from sapwood.detect.scores import as_scores, describe_cut, flag_scores
from sapwood.io.frames import to_series

# Where scikit-learn and PyOD keep them.
_INNER_MODELS, _TRAINING_ROWS = ("neigh_", "detector_"), ("_fit_X", "X_train", "X_train_")


def run_detector(
    data: Any, rows: int, options: Options, seed: int, notes: list[Note]
) -> tuple[Bools, str]:
    """The flags, and a few words on where they came from."""
    detector = options["detector"]
    if isinstance(detector, type) or not (hasattr(detector, "fit") or callable(detector)):
        raise InputError(
            f"{option('detector')} takes a scikit-learn or PyOD model, such as IsolationForest(), "
            f"or a function that gives scores; got {detector!r}."
        )
    wants_scores = options["top"] is not None or options["threshold"] is not None
    if not hasattr(detector, "fit"):
        name, answer = getattr(detector, "__name__", "the detector"), to_series(detector(data))
        _check_length(name, len(answer), rows)
        if answer.dtype == pl.Boolean and not wants_scores:
            return answer.fill_null(False).to_numpy(), f"flagged by {name}"
        return flag_scores(as_scores(answer), options, notes), describe_cut(options, name)

    name = type(_last_step(detector)).__name__
    try:
        scores, labels = _ask(detector, data, seed, wants_scores=wants_scores)
    except (ValueError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name} could not take the data: {cause}") from error
    _check_length(name, len(scores if labels is None else labels), rows)  # type: ignore[arg-type]
    if labels is not None:
        return labels, f"flagged by {name}"
    assert scores is not None
    # A threshold is on the model's own scale, where scikit-learn's odd rows score low.
    cut = options | {"low": not _is_pyod(_last_step(detector))}
    return flag_scores(scores, cut, notes), describe_cut(cut, f"{name}'s score")


def _check_length(name: str, answers: int, rows: int) -> None:
    if answers != rows:
        raise InputError(f"{name} gave {answers:,} answers for {rows:,} rows.")


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def _is_pyod(model: Any) -> bool:
    return any(base.__module__.startswith("pyod.") for base in type(model).__mro__)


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


def _ask(
    detector: Any, data: Any, seed: int, *, wants_scores: bool
) -> tuple[Floats | None, Bools | None]:
    """The model's scores or its own flags. It runs on a copy, since some change as they score."""
    model = copy.deepcopy(detector)
    last = _last_step(model)
    # LocalOutlierFactor without novelty=True can only judge the rows that it is fitted on.
    fits = not _is_fitted(last) or not any(
        hasattr(last, name) for name in ("predict", "score_samples")
    )
    if fits and hasattr(model, "get_params"):
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, seed))
    while hasattr(model, "steps"):
        if len(model.steps) > 1:
            data = model[:-1].fit_transform(data) if fits else model[:-1].transform(data)
        model = model.steps[-1][1]
    if fits:
        model.fit(data)
    own_rows = fits or _was_fitted_on(model, data)
    if _is_pyod(model):
        return _ask_pyod(model, data, own_rows=own_rows, wants_scores=wants_scores)
    return _ask_sklearn(model, data, own_rows=own_rows, wants_scores=wants_scores)


def _ask_pyod(
    model: Any, data: Any, *, own_rows: bool, wants_scores: bool
) -> tuple[Floats | None, Bools | None]:
    # Asked about its training rows again, a model would find each to be its own neighbour.
    if wants_scores:
        return np.asarray(
            model.decision_scores_ if own_rows else model.decision_function(data), float
        ), None
    return None, np.asarray(model.labels_ if own_rows else model.predict(data)) == 1


def _ask_sklearn(
    model: Any, data: Any, *, own_rows: bool, wants_scores: bool
) -> tuple[Floats | None, Bools | None]:
    if own_rows and hasattr(model, "negative_outlier_factor_"):
        factors = model.negative_outlier_factor_
        return (factors, None) if wants_scores else (None, factors < model.offset_)
    is_density = hasattr(model, "score_samples") and not hasattr(model, "decision_function")
    if wants_scores or is_density:
        if not hasattr(model, "score_samples"):
            raise InputError(
                f"it has no score_samples, which {option('top')} and {option('threshold')} need."
            )
        return np.asarray(model.score_samples(data), float), None
    answers = to_series(model.predict(data) if hasattr(model, "predict") else model.labels_)
    if not hasattr(model, "classes_"):
        return None, answers.to_numpy() == -1  # outliers, and the noise of a clustering
    counts = count_labels(answers)
    return None, flag_labels(answers, counts, choose_labels(counts, None, None, None))


def _was_fitted_on(model: Any, data: Any) -> bool:
    """Models whose answers differ for their training rows are those that keep a copy of them."""
    holders = [model, *(getattr(model, name, None) for name in _INNER_MODELS)]
    copies = (getattr(holder, name, ()) for holder in holders for name in _TRAINING_ROWS)
    return any(np.array_equal(kept, data) for kept in copies)
