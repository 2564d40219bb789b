"""Reasons for new rows, as they arrive."""

import threading
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from sapwood.api.reason import Reason, public_reason
from sapwood.base.errors import warn_caller
from sapwood.base.notes import worded
from sapwood.base.options import (
    DetectorOptions,
    ExplainerOptions,
    NewRowOptions,
    defaults,
    resolve,
    with_options,
)
from sapwood.base.table import Kind, Table, kind_of, standardized
from sapwood.detect.probing import Detector
from sapwood.engines.loading import Loaded, load_whole
from sapwood.features.feature import Feature
from sapwood.prepare.as_before import Known, news_in, open_as_before, with_history
from sapwood.prepare.detecting import by_model
from sapwood.prepare.reading import read_columns
from sapwood.prepare.request import Purpose, Request
from sapwood.prepare.study import Study, prepare
from sapwood.read.frames import without_index
from sapwood.read.sheet import Sheet
from sapwood.reasons.reasoner import Background, Reasoner
from sapwood.report.terminal.progress import showing_progress
from sapwood.rules.tree import Field
from sapwood.schema.context import candidate_windows, wants_context

_MOST_WINDOWS = 12
_building = threading.Lock()


class Explainer:
    """Explains new rows against fixed normal rows. Threads can share one, and it can be pickled.

    With `detector`, the reason for a row that it flags names the columns that it responds to.
    """

    @with_options
    def __init__(self, normal_rows: Any, **options: Unpack[ExplainerOptions]) -> None:
        given, data = resolve(options), without_index(normal_rows)
        # The rows are normal whatever the detector makes of them, so it has no say in the study.
        of_detector = {*defaults(DetectorOptions), "anomaly"}
        plain = resolve({name: value for name, value in options.items() if name not in of_detector})
        request = Request(plain, purpose=Purpose.BASELINE)
        self._detector: Detector | None = None
        self._raw_kinds: dict[str, Kind] = {}
        with showing_progress(request.run):
            if given["detector"] is None:
                self._study = prepare(data, request)
            else:
                refusal = "A detector needs the normal rows in memory, not in a folder or Spark."
                loaded = load_whole(data, plain, refusal)
                self._study = prepare(loaded, request)
                self._adopt_detector(loaded, {name: given.get(name) for name in of_detector})
            self._alone = self._reasoner_on(self._study), self._study
        self._in_context: tuple[Reasoner, Study] | None = None

    def _adopt_detector(self, loaded: Loaded, options: Any) -> None:
        """Run it on the normal rows, which shows how it scores and where it cuts."""
        study, sheet = self._study, loaded.sheet
        request = replace(study.request, options=study.options | options)
        rows = read_columns(loaded, study.request).population  # a model may need an ignored column
        self._detector = by_model(rows, sheet, request, study.notes).detector
        if sheet.native is not None and not isinstance(sheet.native, dict | list):
            self._raw_kinds = {name: _kind(cells) for name, cells in sheet.cells.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, assumed or found suspect in the normal rows."""
        return worded([*self._study.notes, *self._alone[0].notes])

    @with_options
    def why(self, rows: Any, **options: Unpack[NewRowOptions]) -> list[Reason]:
        """A reason for each row. Columns match by name. One row may also be given as a dict.

        With `history`, or if `time` or `per` was given, rows are judged beside those before them.
        """
        if isinstance(rows, np.ndarray) and rows.ndim == 1 and not rows.dtype.names:
            rows = rows[None]
        given, told = resolve(options), self._study.options
        in_context = given["history"] is not None or told["time"] or told["per"]
        reasoner, study = self._with_context() if in_context else self._alone
        features = _features(study)
        windows = [feature.window for feature in features if feature.window]
        plain = [Field(f.names[0], f.columns[0]) for f in features if not f.window]
        asked = self._detector.columns if self._detector else ()
        needed = plain + [operand for window in windows for operand in window.operands]
        needed += [Field(name, study.population.columns[name]) for name in asked]
        known, loaded = Known(needed, study.origin.conventions), load_whole(rows, given)
        opened = open_as_before(loaded, given, known)
        table = with_history(opened.population, windows, given, known, opened.notes).glance()
        notes = news_in(opened.notes, known, study.origin)
        shown = self._as_detector_takes(table.select(asked), loaded.sheet) if asked else None
        with showing_progress(study.run):
            reasons = reasoner.explain(table, Background(shown=shown), notes)
        warn_caller(worded(notes))
        return [public_reason(reason, study.origin, study.population) for reason in reasons]

    def _as_detector_takes(self, typed: Table, sheet: Sheet) -> Table:
        """A detector that was given a frame knows its cells as they were, and not as read."""
        raw = {
            name: cells
            for name, cells in sheet.cells.items()
            if name in typed.cells and _kind(cells) == self._raw_kinds.get(name)
        }
        return replace(typed, cells=sheet.cells | typed.cells | raw)

    def _with_context(self) -> tuple[Reasoner, Study]:
        with _building:
            if self._in_context is None:
                study = self._study
                if wants_context(study.options):
                    windows = candidate_windows(study.population.glance(), study.schema)
                    study = study.with_windows(windows[:_MOST_WINDOWS])
                self._in_context = self._reasoner_on(study), study
            return self._in_context

    def _reasoner_on(self, study: Study) -> Reasoner:
        return Reasoner(study, study.population.normal_rows(), _features(study), self._detector)

    def __repr__(self) -> str:
        return f"Explainer({len({f.names[0] for f in _features(self._study)}):,} columns)"


def _features(study: Study) -> list[Feature]:
    return [*study.features, *study.schema.patterns] or study.schema.dates


def _kind(cells: pl.Series) -> Kind:
    return kind_of(standardized(cells).dtype)
