"""Runs the caller's detector, which is never changed, and reads its answer the right way up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe

from sapwood.base.arrays import Bools, Floats
from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.table import without_codes
from sapwood.base.words import option
from sapwood.detect.conventions import flags_in, names_classes
from sapwood.detect.fitted import (
    FittedModel,
    comes_from,
    is_classifier,
    last_step,
    scores_odd_rows_low,
)
from sapwood.detect.indexes import in_row_order
from sapwood.detect.scores import as_scores, describe_cut, flag_scores
from sapwood.read.frames import to_series

Score: TypeAlias = Callable[[Any], Floats]


class Answer(NamedTuple):
    flags: Bools
    flagged_by: str
    name: str
    score: Score | None  # of other rows, higher for odder; None if it cannot
    oddness: Floats | None = None  # of the rows that it was given, if that was asked for
    picks_extremes: bool = False  # it learned from no labels, so it flags some rows even in noise


def run_detector(data: Any, rows: int, options: Options, seed: int, notes: list[Note]) -> Answer:
    """`detector=` is a model, a method of one, or a function."""
    detector = options["detector"]
    usable = callable(detector) or hasattr(detector, "fit") or hasattr(detector, "predict")
    if isinstance(detector, type) or not usable:
        raise InputError(
            f"{option('detector')} takes a scikit-learn or PyOD model, such as IsolationForest(), "
            f"or a function that gives scores; got {detector!r}."
        )
    if hasattr(detector, "fit"):
        return _run_model(detector, data, rows, options, seed, notes)
    method = detector if callable(detector) else detector.predict
    owner, name = getattr(method, "__self__", None), getattr(method, "__name__", "the detector")
    if owner is None:
        return _run_function(method, name, data, rows, options, notes)
    model = last_step(owner)
    is_known = comes_from(model, "sklearn", "pyod") and hasattr(model, "fit")
    if is_known and (name in ("predict", "fit_predict") or is_classifier(model)):
        return _run_model(owner, data, rows, options, seed, notes)
    with _blaming(type(model).__name__):
        if name in ("decision_function", "score_samples"):
            low = scores_odd_rows_low(model, lambda: to_series(owner.predict(data)))
            options = options | {"low": options["low"] or low}
        elif name == "predict_proba" and comes_from(model, "pyod"):
            method = partial(_outlier_probability, method)
        elif name == "predict":
            name = type(model).__name__
            method = partial(_boosted, model) if comes_from(model, "xgboost") else method
        answer = _run_function(method, name, data, rows, options, notes)
    return answer._replace(picks_extremes=is_known)


def _run_model(
    detector: Any, data: Any, rows: int, options: Options, seed: int, notes: list[Note]
) -> Answer:
    name = type(last_step(detector)).__name__
    with _blaming(name):
        model = FittedModel(detector, data, seed, options)
        flags = None if _wants_scores(options) or model.is_overruled else model.flags()
        scores = model.scores() if flags is None else np.empty(rows)
    _check_length(name, len(scores if flags is None else flags), rows)
    score = model.oddness if model.can_score else None
    if flags is not None:
        return Answer(flags, f"flagged by {name}", name, score, None, model.picks_extremes)
    cut = options | {"low": model.low}  # a threshold is on the model's own scale
    flags, source = flag_scores(scores, cut, notes), describe_cut(cut, f"{name}'s score")
    oddness = -scores if model.low else scores
    return Answer(flags, source, name, score, oddness, model.picks_extremes)


def _run_function(
    function: Any, name: str, data: Any, rows: int, options: Options, notes: list[Note]
) -> Answer:
    answers = _answers(function, data, notes)
    _check_length(name, len(answers), rows)
    labelling = flags_in(answers, options)
    if labelling and (names_classes(options) or not _wants_scores(options)):
        flags, score = labelling(answers), partial(_labels_as_scores, function, labelling)
        oddness = np.where(answers.is_null(), np.nan, flags)
        return Answer(flags, f"flagged by {name}", name, score, oddness)
    scores = as_scores(answers)
    if labelling and (scores == -1).any():
        options = options | {"low": True}
    sign, flags = -1 if options["low"] else 1, flag_scores(scores, options, notes)
    score = partial(_signed, function, sign)
    return Answer(flags, describe_cut(options, name), name, score, sign * scores)


def _answers(function: Any, data: Any, notes: list[Note]) -> pl.Series:
    """One for each row. A function may sort the rows, or give none while its window fills."""
    rows = data.iloc[:, :0] if is_pandas_dataframe(data) else None  # it may change them, too
    answers = in_row_order(rows, function(data), "detector's answers", notes)
    return without_codes(to_series(answers), ())[0]


def _wants_scores(options: Options) -> bool:
    return options["top"] is not None or options["threshold"] is not None


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has exceptions of its own
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{name} could not take the data: {cause}") from error


def _outlier_probability(predict_proba: Any, data: Any) -> Any:
    return predict_proba(data)[:, 1]


def _boosted(booster: Any, data: Any) -> Any:
    """XGBoost's `Booster` takes only its own kind of matrix."""
    return booster.predict(import_module("xgboost").DMatrix(data, enable_categorical=True))


def _signed(function: Any, sign: int, data: Any) -> Floats:
    return sign * as_scores(_answers(function, data, []))


def _labels_as_scores(function: Any, labelling: Callable[[pl.Series], Bools], data: Any) -> Floats:
    return labelling(_answers(function, data, [])).astype(float)


def _check_length(name: str, answers: int, rows: int) -> None:
    if answers != rows:
        raise InputError(f"{name} gave {answers:,} answers for {rows:,} rows.")
