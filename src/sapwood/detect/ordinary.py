"""Notices scores that were read the wrong way up."""

from collections.abc import Sequence

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Table
from sapwood.base.words import on_command_line, option
from sapwood.features.feature import Feature, encode, fit_encodings, spreads

_FEWEST_FLAGGED = 8
_NEARLY_ALL = 0.9
_MOST_FEATURES = 200

MOST_ORDINARY = NoteTemplate(
    Severity.WARNING,
    "The flagged rows are nearer the middle of the data than most others. If the scores are the "
    "wrong way up, {advice} {flag}.",
)


def ordinary_notes(
    table: Table, features: Sequence[Feature], flags: Bools, *, low: bool
) -> list[Note]:
    numbers = [feature for feature in features if feature.is_plain_number][:_MOST_FEATURES]
    if not numbers or flags.sum() < _FEWEST_FLAGGED:
        return []
    values = encode(fit_encodings(numbers, table), table)
    present = (column[np.isfinite(column)] for column in values)
    middles = [np.median(column) if len(column) else 0 for column in present]
    with np.errstate(all="ignore"):
        distance = np.nansum(np.abs(values.T - middles) / spreads(values), axis=1)
    if np.mean(distance[flags] < np.median(distance[~flags])) < _NEARLY_ALL:
        return []
    flag = option("low", None if on_command_line.get() else True)
    return [MOST_ORDINARY(advice="drop" if low else "add", flag=flag)]
