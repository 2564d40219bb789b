"""Reasons for new rows, as they arrive."""

from typing import Any, Unpack

import numpy as np

from sapwood.api.reason import Reason, public_reason
from sapwood.base.errors import require_columns
from sapwood.base.notes import Note, worded
from sapwood.base.options import ExplainerOptions, FileOptions, resolve, with_options
from sapwood.engines.population import InMemory, Rows
from sapwood.features.roles import assign_roles
from sapwood.features.suspects import gap_code_notes
from sapwood.prepare.request import Request
from sapwood.prepare.study import read_table
from sapwood.read.frames import open_sheet, without_index
from sapwood.read.reader import Reader
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.reasoner import Reasoner
from sapwood.report.progress import showing_progress
from sapwood.rules.rule_set import Origin


class Explainer:
    """Explains new rows against fixed normal rows. Threads can share one, and it can be pickled."""

    @with_options
    def __init__(self, normal_rows: Any, **options: Unpack[ExplainerOptions]) -> None:
        request, notes = Request(resolve(options)), list[Note]()
        self._run = request.run
        with showing_progress(request.run):
            table, self._conventions, _ = read_table(without_index(normal_rows), request, notes)
            roles = assign_roles(table, request.options, request.aside, all_normal=True)
            rows, most = np.arange(table.height), request.options["max_conditions"]
            features = [*roles.features, *roles.patterns] or roles.dates
            baseline = Baseline(Rows(table, rows, rows), features, most, request.run)
        self._reasoner = Reasoner(baseline, request.run)
        self._columns = {feature.names[0]: feature.columns[0] for feature in features}
        self._normal = InMemory.of(
            table.select(self._columns), np.zeros_like(rows, bool), request.run
        )
        self._notes = (*notes, *roles.notes, *gap_code_notes(table, roles.features))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, assumed or found suspect in the normal rows."""
        return worded(self._notes)

    @with_options
    def why(self, rows: Any, **options: Unpack[FileOptions]) -> list[Reason]:
        """A reason for each row. Columns match by name. One row may also be given as a dict."""
        if isinstance(rows, np.ndarray) and rows.ndim == 1 and not rows.dtype.names:
            rows = rows[None]
        sheet, origin = open_sheet(rows, files := resolve(options)), Origin(None, self._conventions)
        require_columns(self._columns, sheet.cells)
        reader = Reader.from_columns(self._columns, files, self._conventions)
        table, _ = reader.table(sheet.select(self._columns), [])
        with showing_progress(self._run):
            reasons = self._reasoner.explain(table)
        return [public_reason(reason, origin, self._normal) for reason in reasons]

    def __repr__(self) -> str:
        return f"Explainer({len(self._columns):,} columns)"
