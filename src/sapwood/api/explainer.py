"""Reasons for new rows, as they arrive."""

import threading
from typing import Any, Unpack

import numpy as np

from sapwood.api.reason import Reason, public_reason
from sapwood.base.errors import warn_caller
from sapwood.base.notes import worded
from sapwood.base.options import ExplainerOptions, NewRowOptions, resolve, with_options
from sapwood.engines.opening import load
from sapwood.features.feature import Feature
from sapwood.prepare.as_before import Known, news_in, open_as_before, with_history
from sapwood.prepare.request import Purpose, Request
from sapwood.prepare.study import Study, prepare
from sapwood.read.frames import without_index
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.reasoner import Reasoner
from sapwood.report.progress import showing_progress
from sapwood.rules.tree import Field
from sapwood.schema.context import candidate_windows, wants_context

_MOST_WINDOWS = 12
_building = threading.Lock()


class Explainer:
    """Explains new rows against fixed normal rows. Threads can share one, and it can be pickled."""

    @with_options
    def __init__(self, normal_rows: Any, **options: Unpack[ExplainerOptions]) -> None:
        request = Request(resolve(options), purpose=Purpose.BASELINE)
        with showing_progress(request.run):
            self._study = study = prepare(without_index(normal_rows), request)
            self._alone = _reasoner_on(study), study
        self._in_context: tuple[Reasoner, Study] | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, assumed or found suspect in the normal rows."""
        return worded(self._study.notes)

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
        needed = plain + [operand for window in windows for operand in window.operands]
        known = Known(needed, study.origin.conventions)
        opened = open_as_before(load(rows, given, in_memory=True), given, known)
        table = with_history(opened.population, windows, given, known, opened.notes).glance()
        warn_caller(worded(news_in(opened.notes, known, study.origin)))
        with showing_progress(study.run):
            reasons = reasoner.explain(table)
        return [public_reason(reason, study.origin, study.population) for reason in reasons]

    def _with_context(self) -> tuple[Reasoner, Study]:
        with _building:
            if self._in_context is None:
                study = self._study
                if wants_context(study.options):
                    windows = candidate_windows(study.population.glance(), study.schema)
                    study = study.with_windows(windows[:_MOST_WINDOWS])
                self._in_context = _reasoner_on(study), study
            return self._in_context

    def __repr__(self) -> str:
        return f"Explainer({len({f.names[0] for f in _features(self._study)}):,} columns)"


def _features(study: Study) -> list[Feature]:
    return [*study.features, *study.schema.patterns] or study.schema.dates


def _reasoner_on(study: Study) -> Reasoner:
    normal, most = study.population.normal_rows(), study.options["max_conditions"]
    return Reasoner(Baseline(normal, _features(study), most, study.run), study.run)
