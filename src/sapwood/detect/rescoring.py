"""Shows altered rows to the caller's detector, in the form in which it saw the data."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe

from sapwood.base.arrays import Floats, Ints
from sapwood.detect.models import Answer
from sapwood.detect.probing import Detector, DetectorError, Probes, highest_unflagged

_TRIAL_ROWS = 4


def as_detector(
    answer: Answer, data: Callable[[], Any], columns: Sequence[str], given: Sequence[bool]
) -> Detector:
    """`data` makes anew what the detector was given, and may have changed: the `given` columns."""
    scorer = _Scorer(answer, data, np.flatnonzero(given))
    return Detector(answer.name, columns, scorer.oddness, scorer.limit, answer.picks_extremes)


class _Scorer:
    def __init__(self, answer: Answer, data: Callable[[], Any], given: Ints) -> None:
        self._answer, self._make_data, self._given = answer, data, given

    def limit(self) -> float:
        return highest_unflagged(self._known, self._answer.flags)

    def oddness(self, probes: Probes) -> Floats:
        sources, places = probes.sources()[:, self._given], probes.positions[probes.rows]
        if self._judges_rows_alone:
            return self._score(sources)
        # Its scores depend on the other rows, so each probe takes its own row's place among them.
        turns = (
            pl.DataFrame({"at": places}).select(pl.int_range(pl.len()).over("at")).to_numpy()[:, 0]
        )
        answers = np.empty(len(places))
        for turn in range(turns.max() + 1):
            now, whole = turns == turn, self._whole(np.arange(len(self._answer.flags)))
            whole[places[now]] = sources[now]
            answers[now] = self._score(whole)[places[now]]
        return answers

    @cached_property
    def _data(self) -> Any:
        return self._make_data()

    @cached_property
    def _known(self) -> Floats:
        if self._answer.oddness is not None:
            return self._answer.oddness
        return self._score(self._whole(np.arange(len(self._answer.flags))))

    @cached_property
    def _judges_rows_alone(self) -> bool:
        """Whether some flagged rows score the same by themselves as beside normal rows."""
        odd, normal = (np.flatnonzero(self._answer.flags == side) for side in (True, False))
        odd, normal = odd[:_TRIAL_ROWS], normal[: 16 * _TRIAL_ROWS]
        try:
            with np.errstate(all="ignore"):
                alone, beside = (self._score(self._whole(r)) for r in (odd, np.r_[normal, odd]))
        except DetectorError:
            return False
        return bool(np.allclose(alone, beside[len(normal) :], rtol=1e-5, atol=0))

    def _whole(self, positions: Ints) -> Ints:
        return positions[:, None].repeat(len(self._given), axis=1)

    def _score(self, sources: Ints) -> Floats:
        assert self._answer.score
        rows = _assembled(self._data, sources)
        try:
            with warnings.catch_warnings(action="ignore"):  # its first run has given them
                scores = self._answer.score(rows)
        except Exception as error:  # the caller's own code may raise anything
            cause = str(error).partition("\n")[0]
            raise DetectorError(f"it raised {type(error).__name__}: {cause}") from error
        if len(scores) != len(sources):
            raise DetectorError(f"it gave {len(scores):,} answers for {len(sources):,} rows.")
        return scores


def _assembled(data: Any, sources: Ints) -> Any:
    """Rows like the data's, in which each cell comes from the row that `sources` names."""
    if isinstance(data, np.ndarray):
        return np.take_along_axis(data, sources, axis=0)
    if is_pandas_dataframe(data):  # its columns' names need not be text, nor differ
        rows = data.iloc[sources[:, 0]].reset_index(drop=True)
        for at, picks in enumerate(sources.T):
            rows.isetitem(at, data.iloc[picks, at].reset_index(drop=True))
        return rows
    frame = nw.from_native(data, eager_only=True)
    cells = {c.name: c[picks] for c, picks in zip(frame.iter_columns(), sources.T, strict=True)}
    return nw.from_dict(cells).to_native()
