"""Labels, scores and a detector's answers in pandas are matched to the rows by their index."""

from typing import Any, cast

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Options
from sapwood.read.frames import to_series

REORDERED = NoteTemplate(
    Severity.INFO, "The {what} are in another order than the rows, and were matched by their index."
)
BY_POSITION = NoteTemplate(
    Severity.INFO, "The {what} have another index than the rows, and were matched by position."
)


def with_labels_in_order(data: Any, options: Options, notes: list[Note]) -> Options:
    """The options, with any labels or scores in the order of the data's rows."""
    labels = in_row_order(data, options["labels"], "labels", notes)
    scores = in_row_order(data, options["scores"], "scores", notes)
    return cast("Options", options | {"labels": labels, "scores": scores})


def in_row_order(data: Any, given: Any, what: str, notes: list[Note]) -> Any:
    """One value for each row, which is missing where the given index lacks the row.

    Anything without an index on both sides is returned as it is, and goes by position.
    """
    if is_pandas_dataframe(given) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if not (is_pandas_dataframe(data) and is_pandas_series(given)):
        return given
    if given.index.equals(data.index):
        return given
    is_found = data.index.isin(given.index)
    # `pd.Series(model.predict(frame))` numbers its rows anew, whatever the frame's index.
    is_renumbered = np.array_equal(given.index, np.arange(len(given))) and not is_found.all()
    if len(given) == len(data) and (is_renumbered or not is_found.any()):
        notes.append(BY_POSITION(what=what))
        return given
    if not is_found.any():
        raise InputError(f"The index of the {what} has none of the rows' index.")
    if not given.index.is_unique:
        raise InputError(
            f"The index of the {what} differs from that of the rows and has repeats, so they "
            "cannot be matched. If they are in the rows' order, give their .to_numpy()."
        )
    places = given.index.get_indexer(data.index)
    if np.any(np.diff(places[is_found]) < 0):
        notes.append(REORDERED(what=what))
    return to_series(given).gather(pl.Series(places).set(pl.Series(~is_found), None))
