"""Explains rows against a fixed set of normal rows, and a detector if one can be asked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.running import stage
from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.detect.probing import Detector, DetectorError
from sapwood.engines.population import NO_POSITION, Rows
from sapwood.features.feature import Feature
from sapwood.prepare.study import Study
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.by_detector import by_detector
from sapwood.reasons.by_normal_rows import by_normal_rows
from sapwood.reasons.causes import Causes
from sapwood.reasons.donors import Donors
from sapwood.reasons.drafts import AnomalyIndex
from sapwood.reasons.evidence import Evidence, Readings, Remark
from sapwood.reasons.finding import Finding, Workbench
from sapwood.reasons.influence import Influence
from sapwood.reasons.picked import PickedExtremes
from sapwood.reasons.probe import Prober, Swaps
from sapwood.reasons.reason import ExplainedRow, PlainReason

NOT_ASKED = NoteTemplate(
    Severity.INFO, "Reasons come from the normal rows, not from {name}: {cause}"
)


class Background(NamedTuple):
    """What is known of the rows to be explained."""

    positions: Ints | None = None  # in the study, if they are its own rows
    anomalies: AnomalyIndex | None = None
    causes: Causes | None = None
    flagged: bool = False  # whether they are known to be among the anomalies
    shown: Table | None = None  # new rows, in the types in which the caller's detector takes them


class Reasoner:
    def __init__(
        self, study: Study, normal: Rows, features: Sequence[Feature], detector: Detector | None
    ) -> None:
        asked, run = detector.columns if detector else (), study.run
        features = [*features, *_for_other_columns(normal.table, asked, features)]
        most, guard = study.options["max_conditions"], Guard.of(study.options)
        with stage("Preparing the normal rows"):
            self.baseline = baseline = Baseline(normal, features, most, guard, run, asked)
        self._columns = list(dict.fromkeys([*baseline.columns, *asked]))
        self.notes: list[Note] = []
        self._asking, self._picked = None, None
        if detector:
            try:
                self._asking = Prober(detector, baseline), Donors(baseline, asked)
            except DetectorError as error:
                self.notes.append(NOT_ASKED(name=detector.name, cause=str(error)))
            usual, odd = study.population.totals
            if detector.picks_extremes and odd:
                self._picked = PickedExtremes(baseline, odd / (usual + odd))
        if not self._asking:
            _ = baseline.judge  # made now, so that a service's first row does not wait for it

    def explain(self, table: Table, known: Background, notes: list[Note]) -> list[PlainReason]:
        """A reason for each row. The table needs the columns of any terms over earlier rows."""
        if not table.height:
            return []
        bench = Workbench(self.baseline, table, known.anomalies)
        found = self._by_detector(bench, known, notes)
        others = np.setdiff1d(np.arange(table.height), list(found))
        if len(others):
            found |= by_normal_rows(bench, others, known.causes if known.flagged else None)
        findings = [found[row] for row in range(table.height)]
        summary = known.causes.summary if known.causes else ()
        influence = Influence(bench.subjects, findings, summary, self._columns)
        return [
            self._reason(finding, row, influence, bench.subjects.readings, known)
            for row, finding in enumerate(findings)
        ]

    def _by_detector(
        self, bench: Workbench, known: Background, notes: list[Note]
    ) -> dict[int, Finding]:
        if not self._asking:
            return {}
        (prober, donors), table = self._asking, bench.subjects.table
        positions = np.arange(table.height) if known.positions is None else known.positions
        try:
            oddness = prober.oddness
            if known.shown and prober.for_new_rows:
                oddness = prober.for_new_rows(prober.donor_positions, known.shown)
            swaps = Swaps(prober, table, positions, oddness)
            return by_detector(bench, swaps, donors, self._picked, flagged=known.flagged)
        except DetectorError as error:
            notes.append(NOT_ASKED(name=prober.name, cause=str(error)))
            return {}

    def _reason(
        self, finding: Finding, row: int, batch: Influence, readings: Readings, known: Background
    ) -> PlainReason:
        checked = self.baseline.rows.size
        equals = None if finding.twin == NO_POSITION else finding.twin
        if not finding.drafts:
            remark = (
                Remark.AMONG_THE_NORMAL_ROWS if finding.twin is None else Remark.EQUALS_A_NORMAL_ROW
            )
            evidence = Evidence(Remark.ONLY_AN_EXTREME if finding.is_tail else remark)
            source = ExplainedRow(batch, row, ())
            return PlainReason(
                None, evidence, checked, checked, finding.chance, source, equals=equals
            )
        best, *others = finding.drafts
        usual, focus, anomalies = best.support()
        return PlainReason(
            best.rule,
            Evidence(usual, focus, tuple(readings.of(term, row) for term in best.terms)),
            best.matched,
            checked,
            finding.chance,
            ExplainedRow(batch, row, best.columns),
            tuple(other.rule for other in others),
            None if anomalies is None else anomalies - known.flagged,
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
