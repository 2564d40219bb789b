"""Explains rows against a fixed set of normal rows, and a detector if one can be asked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.running import stage
from sapwood.base.table import Table
from sapwood.detect.probing import Detector, DetectorError
from sapwood.engines.population import Rows
from sapwood.features.feature import Feature
from sapwood.prepare.study import Study
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.by_detector import DetectorSearch
from sapwood.reasons.by_normal_rows import by_normal_rows
from sapwood.reasons.causes import Causes
from sapwood.reasons.drafts import AnomalyIndex
from sapwood.reasons.evidence import Evidence
from sapwood.reasons.finding import Finding, Workbench
from sapwood.reasons.influence import Influence
from sapwood.reasons.reason import ExplainedRow, PlainReason
from sapwood.rules.rule import PlainRule

NOT_ASKED = NoteTemplate(
    Severity.INFO, "Reasons come from the normal rows, not from {name}: {cause}"
)


class Background(NamedTuple):
    """What is known of the rows to be explained."""

    positions: Ints | None = None  # in the study, if they are its own rows
    anomalies: AnomalyIndex | None = None
    summary: Sequence[PlainRule] = ()
    causes: Causes | None = None  # if the rows are among the anomalies
    shown: Table | None = None  # new rows, in the types in which the caller's detector takes them


class Reasoner:
    def __init__(
        self, study: Study, normal: Rows, features: Sequence[Feature], detector: Detector | None
    ) -> None:
        self._name, asked = (detector.name, detector.columns) if detector else ("", ())
        features = [*features, *_for_other_columns(normal.table, asked, features)]
        most, guard = study.options["max_conditions"], study.guard
        with stage("Preparing the normal rows"):
            self.baseline = baseline = Baseline(normal, features, most, guard, study.run, asked)
        self._asked, self._odd_cells = asked, detector and detector.odd_cells
        self.notes: list[Note] = []
        self._search, totals = None, study.population.totals
        if detector:
            with self._noting_failure(self.notes):
                self._search = DetectorSearch(detector, baseline, totals[1] / totals.sum())
        else:
            _ = baseline.judge  # made now, so that a service's first row does not wait for it

    def explain(self, table: Table, known: Background, notes: list[Note]) -> list[PlainReason]:
        """A reason for each row. The table needs the columns of any terms over earlier rows."""
        if not table.height:
            return []
        bench, rows = Workbench(self.baseline, table, known.anomalies), np.arange(table.height)
        found: dict[int, Finding] = {}
        # The rule's own evidence tells of a far value, but not of what another cell led to expect.
        odd = self._odd_cells(table) if self._odd_cells else {}
        cells = {row: c for row, c in odd.items() if c.given and not c.feature.window}
        if self._search:
            positions = rows if known.positions is None else known.positions
            with self._noting_failure(notes):
                found = self._search.findings(bench, positions, known.shown, cells)
        others = np.setdiff1d(rows, list(found))
        found |= by_normal_rows(
            bench, others, known.causes.of_rows(table, others) if known.causes else {}
        )
        findings = list(map(found.__getitem__, range(table.height)))
        influence = Influence(bench.subjects, findings, known.summary, self._asked)
        reasons = [
            self._reason(finding, row, influence, known) for row, finding in enumerate(findings)
        ]
        for row, cell in cells.items():
            evidence = reasons[row]._evidence._replace(oddities=(cell,))
            reasons[row] = replace(reasons[row], _evidence=evidence)
        return reasons

    @contextmanager
    def _noting_failure(self, notes: list[Note]) -> Iterator[None]:
        try:
            yield
        except DetectorError as error:
            notes.append(NOT_ASKED(name=self._name, cause=str(error)))

    def _reason(
        self, finding: Finding, row: int, batch: Influence, known: Background
    ) -> PlainReason:
        checked, chance, equals = self.baseline.rows.size, finding.chance, finding.equals
        source = partial(ExplainedRow, batch.table, row, batch.effects, batch.rarest_first)
        if not finding.drafts:
            evidence = Evidence(finding.remark)
            return PlainReason(None, evidence, checked, checked, chance, source(()), equals=equals)
        best, *others = finding.drafts
        usual, focus, anomalies = best.support()
        position = row if known.positions is None else int(known.positions[row])
        readings = tuple(batch.subjects.readings.of(term, row, position) for term in best.terms)
        return PlainReason(
            best.rule,
            Evidence(usual, focus, readings),
            best.matched,
            checked,
            chance,
            source(best.columns),
            tuple(other.rule for other in others),
            None if anomalies is None else anomalies - bool(known.causes),
            equals,
            finding.cause and (finding.cause.number, finding.cause.precision),
        )


def _for_other_columns(
    table: Table, asked: Sequence[str], features: Sequence[Feature]
) -> list[Feature]:
    """A rule must be able to name whatever the detector sees, even a counter or an identifier."""
    covered = {n for f in features for n in (f.names[0], *f.columns[0].source.derived_from)}
    others = {name: table.columns[name] for name in asked if name not in covered}
    return [
        Feature("column", (name,), (column,), categorical=column.kind in ("text", "boolean"))
        for name, column in others.items()
        if column.kind not in ("list", "other")
    ]
