"""Shows altered rows to the caller's detector, in the form in which it saw the data."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe

from sapwood.base.arrays import Floats, Ints
from sapwood.base.errors import require_columns
from sapwood.base.table import Table
from sapwood.detect.models import Answer
from sapwood.detect.probing import (
    Detector,
    DetectorError,
    Oddness,
    Probes,
    highest_unflagged,
)

_TRIAL_ROWS = 4


def as_detector(
    answer: Answer, data: Callable[[], Any], columns: Sequence[str], given: Sequence[bool]
) -> Detector:
    """`data` makes anew what the detector was given, and may have changed: the `given` columns."""
    scorer = _Scorer(answer, data, columns, np.flatnonzero(given))
    return Detector(
        answer.name,
        columns,
        scorer.oddness,
        scorer.limit,
        answer.picks_extremes,
        scorer.needs_company,
        scorer.for_new_rows,
    )


class _Scorer:
    def __init__(
        self, answer: Answer, data: Callable[[], Any], columns: Sequence[str], given: Ints
    ) -> None:
        self._columns = columns
        self._answer, self._make_data, self._given = answer, data, given

    def limit(self) -> float:
        return highest_unflagged(self._known, self._answer.flags)

    def needs_company(self) -> bool:
        return not self._judges_rows_alone

    def oddness(self, probes: Probes) -> Floats:
        return self._oddness_in(self._data, probes)

    def for_new_rows(self, normal: Ints, new: Table, altered: Sequence[str]) -> Oddness:
        """For probes of the `new` rows, whose donors are the `normal` ones in that order.

        The probes alter only some columns, where the model also takes one that is set aside.
        """
        given = [self._columns[at] for at in self._given]
        require_columns(given, new.cells)
        with _failing_politely():
            data = _followed_by(self._data, normal, [new.cells[name] for name in given])
        first, rows = np.split(np.arange(len(data)), [len(normal)])
        is_altered = np.isin(self._columns, altered)

        def oddness(probes: Probes) -> Floats:
            probes = probes.widened(is_altered)._replace(positions=rows, normal_positions=first)
            return self._oddness_in(data, probes)

        return oddness

    def _oddness_in(self, data: Any, probes: Probes) -> Floats:
        sources, places = probes.sources()[:, self._given], probes.positions[probes.rows]
        if self._judges_rows_alone:
            return self._score(data, sources)
        # Its scores depend on the other rows, so each probe takes its own row's place among them.
        turns = (
            pl.DataFrame({"at": places}).select(pl.int_range(pl.len()).over("at")).to_numpy()[:, 0]
        )
        answers = np.empty(len(places))
        for turn in range(turns.max() + 1):
            now, whole = turns == turn, self._whole(np.arange(len(data)))
            whole[places[now]] = sources[now]
            answers[now] = self._score(data, whole)[places[now]]
        return answers

    @cached_property
    def _data(self) -> Any:
        data = self._make_data()
        return _PandasColumns.of(data) if is_pandas_dataframe(data) else data

    @cached_property
    def _known(self) -> Floats:
        if self._answer.oddness is not None:
            return self._answer.oddness
        return self._score(self._data, self._whole(np.arange(len(self._answer.flags))))

    @cached_property
    def _judges_rows_alone(self) -> bool:
        """Whether the oddest rows score the same by themselves as beside other rows."""
        odd = np.argsort(-self._known, kind="stable")[:_TRIAL_ROWS]
        others = np.arange(min(len(self._known), 16 * _TRIAL_ROWS))
        try:
            with np.errstate(all="ignore"):
                alone = self._score(self._data, self._whole(odd))
                beside = self._score(self._data, self._whole(np.r_[others, odd]))
        except DetectorError:
            return False
        return bool(np.allclose(alone, beside[len(others) :], rtol=1e-5, atol=0))

    def _whole(self, positions: Ints) -> Ints:
        return positions[:, None].repeat(len(self._given), axis=1)

    def _score(self, data: Any, sources: Ints) -> Floats:
        assert self._answer.score
        rows = _assembled(data, sources)
        with _failing_politely(), warnings.catch_warnings(action="ignore"):  # it gave them before
            scores = self._answer.score(rows)
        if len(scores) != len(sources):
            raise DetectorError(f"it gave {len(scores):,} answers for {len(sources):,} rows.")
        return scores


@contextmanager
def _failing_politely() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the caller's own code may raise anything
        cause = str(error).partition("\n")[0]
        raise DetectorError(f"it raised {type(error).__name__}: {cause}") from error


@dataclass(frozen=True)
class _PandasColumns:
    """A pandas frame taken apart once, since reaching its columns costs more than copying them."""

    names: Any  # which need not be text, nor differ
    arrays: Sequence[Any]

    @classmethod
    def of(cls, frame: Any) -> "_PandasColumns":
        columns = (column for _, column in frame.items())
        arrays = [c.to_numpy() if isinstance(c.dtype, np.dtype) else c.array for c in columns]
        return cls(frame.columns, arrays)

    def __len__(self) -> int:
        return len(self.arrays[0])

    def frame(self, sources: Ints) -> Any:
        pandas, numbered = import_module("pandas"), {}
        for at, array in enumerate(self.arrays):
            cells = array[sources[:, at]]
            # Left alone, pandas would give Python objects a type of its own.
            numbered[at] = pandas.Series(cells, dtype=object) if cells.dtype == object else cells
        frame = pandas.DataFrame(numbered)
        frame.columns = self.names
        return frame


def _assembled(data: Any, sources: Ints) -> Any:
    """Rows like the data's, in which each cell comes from the row that `sources` names."""
    if isinstance(data, np.ndarray):
        return np.take_along_axis(data, sources, axis=0)
    if isinstance(data, _PandasColumns):
        return data.frame(sources)
    frame = nw.from_native(data, eager_only=True)
    cells = {c.name: c[picks] for c, picks in zip(frame.iter_columns(), sources.T, strict=True)}
    return nw.from_dict(cells).to_native()


def _followed_by(data: Any, kept: Ints, new: Sequence[pl.Series]) -> Any:
    """The `kept` rows of the data and then the new ones, in the data's types.

    Numbers widen instead, so that 2.5 does not become 2 where the data had only whole numbers.
    """
    if isinstance(data, np.ndarray):
        dtype = object if data.dtype == object else None
        return np.vstack([data[kept], np.column_stack([np.asarray(c, dtype) for c in new])])
    if isinstance(data, _PandasColumns):
        pairs = zip(data.arrays, new, strict=True)
        return replace(data, arrays=[_continued(old[kept], cells) for old, cells in pairs])
    old = pl.DataFrame(nw.from_native(data, eager_only=True)[kept].to_native())
    added = [
        (
            cells
            if column.dtype.is_numeric() and cells.dtype.is_numeric()
            else cells.cast(column.dtype)
        ).alias(column.name)
        for column, cells in zip(old, new, strict=True)
    ]
    both = pl.concat([old, pl.DataFrame(added)], how="vertical_relaxed")
    return both if isinstance(data, pl.DataFrame) else both.to_arrow()


def _continued(old: Any, new: pl.Series) -> Any:
    """A column of a pandas frame, followed by the new cells."""
    if isinstance(old, np.ndarray):
        return np.concatenate([old, new.to_numpy()])
    pandas = import_module("pandas")
    if isinstance(old, pandas.Categorical):  # a model may go by the codes, so those must stay
        unseen = [value for value in new.drop_nulls().unique() if value not in old.categories]
        old = old.add_categories(unseen)
    parts = [pandas.Series(cells, dtype=old.dtype) for cells in (old, new.to_list())]
    return pandas.concat(parts).array
