"""Which of a detector's answers mean an anomaly. How often each comes up in a batch has no say."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError
from sapwood.base.options import Options, as_tuple
from sapwood.base.words import listing, option
from sapwood.detect.labels import choose_labels
from sapwood.rules.label_choice import LabelChoice, label_key

_NORMAL_NAMES = re.compile(
    "normal|benign|clean|fine|genuine|good|ham|healthy|inlier|legit(imate)?|negative|nominal|ok"
    "|pass|safe|valid"
)
_ANOMALOUS_NAMES = re.compile(
    "abnormal|alert|anomal(y|ous)|attack|bad|bot|defect(ive)?|error|fail(ed|ure)?|faulty?"
    "|fraud(ulent)?|intrusion|malicious|malware|outlier|phishing|positive|spam|suspicious"
)


def names_classes(options: Options) -> bool:
    """Whether the caller has said which answers are anomalies."""
    return options["anomaly"] is not None or options["normal"] is not None


def anomalous_classes(classes: Sequence[object], options: Options) -> Bools:
    """For each of a classifier's classes: as the caller says, or by its name, or as in 0 and 1."""
    anomaly, normal = options["anomaly"], options["normal"]
    if not names_classes(options):
        normal = _called(_NORMAL_NAMES, classes) or None
        if normal is None and len(classes) == 2:
            anomaly = _called(_ANOMALOUS_NAMES, classes) or None
    try:
        choice = choose_labels(dict.fromkeys(classes, 1), None, anomaly, normal)
    except InputError:
        raise InputError(
            f"The classifier's classes are {listing(map(repr, classes), 10)}. "
            f"Say which are anomalies with {option('anomaly')} or {option('normal')}."
        ) from None
    return np.array([choice.is_anomalous(label) for label in classes])


def _called(names: re.Pattern[str], classes: Sequence[object]) -> list[object]:
    return [label for label in classes if names.fullmatch(label_key(label).rstrip("."))]


def flags_in(answers: pl.Series, options: Options) -> Callable[[pl.Series], Bools] | None:
    """How to read these answers, and later ones, as flags. None if they are scores.

    True and 1 mean an anomaly, except beside −1, which then does, as in scikit-learn.
    """
    if names_classes(options):
        if answers.dtype.is_nested():
            raise InputError("The detector must give one plain value for each row.")
        anomaly, normal = (as_tuple(options[side]) for side in ("anomaly", "normal"))
        choice = LabelChoice(_keys(anomaly, answers.dtype), _keys(normal, answers.dtype))
        return partial(_chosen, choice)
    if answers.dtype == pl.Boolean:
        return partial(_equal_to, True)
    if not answers.dtype.is_numeric() or answers.null_count() == len(answers):
        return None
    values = set(answers.drop_nulls().unique().head(3))
    if values <= {-1, 1}:
        return partial(_equal_to, -1)
    return partial(_equal_to, 0 if options["low"] else 1) if values <= {0, 1} else None


def _keys(labels: Sequence[object], dtype: pl.DataType) -> tuple[str, ...]:
    """True and 1 are one label."""
    as_given = bool if dtype == pl.Boolean else int
    return tuple(label_key(as_given(label) if label in (0, 1) else label) for label in labels)


def _equal_to(anomalous: object, answers: pl.Series) -> Bools:
    return (answers == anomalous).fill_null(False).to_numpy()


def _chosen(choice: LabelChoice, answers: pl.Series) -> Bools:
    anomalous = [value for value in answers.drop_nulls().unique() if choice.is_anomalous(value)]
    found = answers.is_in(pl.Series(anomalous, dtype=answers.dtype).implode())
    return found.fill_null(False).to_numpy()
