"""Explains rows against a fixed set of normal rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.running import Run
from sapwood.base.table import TIME_KINDS, Table
from sapwood.engines.population import NO_POSITION
from sapwood.features.feature import encode
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.boxes import BoxFinder, FoundBox
from sapwood.reasons.causes import Cause, Causes
from sapwood.reasons.drafts import AnomalyIndex, Doubt, Drafter, ReasonDraft, in_order, of_part
from sapwood.reasons.evidence import Evidence, Readings, Remark
from sapwood.reasons.importance import Importance, Inquiry, MeasuredRows
from sapwood.reasons.influence import Influence
from sapwood.reasons.normal import BoxCounts
from sapwood.reasons.picked import PickedExtremes
from sapwood.reasons.reason import ExplainedRow, PlainReason, is_precise
from sapwood.reasons.tuning import TUNING
from sapwood.reasons.words import NewPart
from sapwood.rules.rule import windows_in


class Background(NamedTuple):
    """What a study knows of the rows to be explained."""

    positions: Ints
    inquiry: Inquiry
    anomalies: AnomalyIndex | None = None
    causes: Causes | None = None
    picked: PickedExtremes | None = None  # if the rows were flagged as the extremes
    flagged: bool = True  # whether the rows are among the anomalies


class _DraftedRow(NamedTuple):
    drafts: list[ReasonDraft]  # the reason and its alternatives
    found: FoundBox  # the first box, even if it makes no rule
    twin: int | None  # an equal normal row's position
    cause: Cause | None = None

    def _bears_out(self, cause: Cause) -> bool:
        """Whether the rule found for the row is on the same columns, and is precise by itself."""
        first = self.drafts[0]
        is_precise_too = is_precise(first.support().anomalies or 0, first.matched)
        same_columns = set(first.columns) == set(cause.draft.columns)
        return is_precise_too and not first.matched and same_columns

    def explained_by(self, cause: Cause) -> "_DraftedRow":
        """No rule sets a row apart from its twin, unless by the date, which boxes leave out."""
        if self.drafts and self._bears_out(cause):
            return self
        conditions = cause.draft.rule.conditions
        dated = any(c.term == "column" and c.kind in TIME_KINDS for c in conditions)
        return self._replace(drafts=[cause.draft] * (self.twin is None or dated), cause=cause)


@dataclass(frozen=True)
class Reasoner:
    baseline: Baseline
    run: Run

    def single_threaded(self) -> "Reasoner":
        """For a process that is itself one of many workers."""
        return replace(self, run=replace(self.run, n_jobs=1))

    def anomaly_index(self, anomalies: Table) -> AnomalyIndex:
        patterns = [search.pattern for search in self.baseline.searches]
        return AnomalyIndex(self.baseline.encodings, patterns, anomalies)

    def explain(self, table: Table, background: Background | None = None) -> list[PlainReason]:
        """A reason for each row. The table needs the columns of any terms over earlier rows."""
        if not table.height:
            return []
        baseline = self.baseline
        known = background or Background(np.arange(table.height), Inquiry(None))
        values = np.ascontiguousarray(encode(baseline.encodings, table).T)
        novelty, new_parts = self._new_parts(table, known.anomalies)
        finder = BoxFinder(baseline, counts := BoxCounts(baseline.rows))
        drafter = Drafter(counts, baseline.encodings, table, known.anomalies)
        chances, least_chances = np.zeros((2, table.height))
        weights = np.hstack([values, 2 * novelty])

        def draft(part: slice) -> list[_DraftedRow]:
            standing = baseline.measurer.measure(values[part], novelty[part])
            chances[part] = baseline.calibration.chance(standing.measures)
            least_chances[part] = known.picked.chance(standing) if known.picked else 0
            weights[part, : values.shape[1]] = standing.surprise
            boxes = finder.find(standing, baseline.calibration.favours_hole(standing.measures))
            return [
                self._drafted(table, values, at, found, new_parts[at], drafter)
                for at, found in enumerate(boxes, part.start)
            ]

        parts = self.run.map("Explaining rows", draft, baseline.batches(table.height))
        rows = [row for part in parts for row in part]
        chances = np.where([bool(row.drafts) for row in rows], chances.clip(least_chances), 1.0)
        if known.causes and known.flagged:
            _follow_summary(rows, chances > TUNING.strong_chance, known.causes, table)
        _add_dependence(weights, baseline.measurer.residuals.squares(values), rows, chances)
        measured = MeasuredRows(
            table,
            known.positions,
            values,
            novelty,
            weights,
            boxes=[row.drafts[0].box if row.drafts else () for row in rows],
            named=[[name for draft in row.drafts for name in draft.columns] for row in rows],
            caused=np.array([bool(row.cause and row.drafts) for row in rows]),
        )
        importance = Importance(baseline, measured, known.inquiry)
        _follow_detector(rows, importance)
        summary = known.causes.summary if known.causes else ()
        influence = Influence(importance, summary, self.run, known.flagged)
        readings, is_tail = Readings(table), (least_chances > TUNING.strong_chance).tolist()
        return [
            self._reason(row, at, chance, influence, readings, is_tail=is_tail[at])
            for at, (row, chance) in enumerate(zip(rows, chances.tolist(), strict=True))
        ]

    def _new_parts(
        self, table: Table, anomalies: AnomalyIndex | None
    ) -> tuple[Floats, list[list[NewPart]]]:
        novelty = np.empty((table.height, len(self.baseline.searches)))
        by_row: list[list[NewPart]] = [[] for _ in novelty]
        for at, search in enumerate(self.baseline.searches):
            cells = table.cells[search.pattern.names[0]]
            novelty[:, at], found = search.search(
                cells, anomalies.matchers[at] if anomalies else None
            )
            for row, new in found.items():
                by_row[row].append(new)
        return novelty, by_row

    def _drafted(
        self,
        table: Table,
        values: Floats,
        at: int,
        boxes: list[FoundBox],
        new: list[NewPart],
        drafter: Drafter,
    ) -> _DraftedRow:
        first = boxes[0]
        drafts = [of_part(part) for part in sorted(new, key=lambda part: part.rank)]
        twin = self._twin(table, values[at], at, first) if first.matched and not new else None
        if twin is not None:
            return _DraftedRow([], first, twin)
        if first.box and first.matched <= max(1, TUNING.most_matched * self.baseline.rows.size):
            drafts += [drafter.of_box(at, found) for found in boxes]
        drafts = drafts if len(drafts) < 2 else in_order(drafts)[: TUNING.most_rules]
        return _DraftedRow(drafts, first, None)

    def _twin(self, table: Table, row: Floats, at: int, found: FoundBox) -> int | None:
        equal = self.baseline.rows.rows(found.box)
        for value, column in zip(row, self.baseline.rows.columns, strict=True):
            equal = equal[np.isnan(column[equal]) if np.isnan(value) else column[equal] == value]
            if not len(equal):
                return None
        for name, cells in self.baseline.texts.cells.items():
            text = table.cells[name].slice(at, 1).cast(cells.dtype, strict=False)
            equal = equal[cells.gather(equal).eq_missing(text).to_numpy()]
        return int(self.baseline.positions[equal[0]]) if len(equal) else None

    def _reason(
        self,
        row: _DraftedRow,
        at: int,
        chance: float,
        influence: Influence,
        readings: Readings,
        *,
        is_tail: bool,
    ) -> PlainReason:
        checked = self.baseline.rows.size
        fitted = row.cause and (row.cause.number, row.cause.precision)
        if not row.drafts:
            alike = Remark.AMONG_THE_NORMAL_ROWS if row.twin is None else Remark.EQUALS_A_NORMAL_ROW
            return PlainReason(
                None,
                Evidence(alike),
                row.found.matched,
                checked,
                chance,
                ExplainedRow(influence, at, ()),
                equals=None if row.twin == NO_POSITION else row.twin,
                _summary_rule=fitted,
            )
        best, *others = row.drafts
        usual, anomalies = best.support()
        return PlainReason(
            best.rule,
            Evidence(usual, () if usual is Remark.NEW_PART else readings.of(best.rule, at)),
            best.matched,
            checked,
            chance,
            ExplainedRow(influence, at, best.columns),
            tuple(other.rule for other in others),
            None if anomalies is None else anomalies - influence.flagged,
            _summary_rule=fitted,
            _is_tail=is_tail,
        )


def _add_dependence(
    weights: Floats, residuals: Floats, rows: Sequence[_DraftedRow], chances: Floats
) -> None:
    """Columns that are odd only together have small z-scores, but a large residual or a rare rule.

    That counts in as far as it is more surprising than any value of the row is by itself.
    """
    surprises = (-2 * np.log(chances)).tolist()
    for at, row in enumerate(rows):
        if row.drafts and row.drafts[0].doubt < Doubt.BY_CHANCE:
            for feature, _, _ in row.drafts[0].box:
                residuals[at, feature] = max(residuals.item(at, feature), surprises[at])
    oddest = weights.max(axis=1, keepdims=True, initial=0)
    weights[:, : residuals.shape[1]] += (residuals - oddest).clip(0)


def _follow_summary(rows: list[_DraftedRow], weak: Bools, causes: Causes, table: Table) -> None:
    """A precise rule of the summary replaces a weak reason.

    One that looks at earlier rows also comes before an address or a lucky box, which won't recur.
    """
    doubtful = np.array([bool(row.drafts and row.drafts[0].doubt) for row in rows])
    asked = weak | (doubtful & bool(windows_in(causes.summary)))
    for at, cause in causes.of_rows(table, np.flatnonzero(asked)).items():
        if weak[at]:
            rows[at] = rows[at].explained_by(cause)
        elif windows_in([cause.draft.rule]):
            drafts = in_order([cause.draft, *rows[at].drafts])[: TUNING.most_rules]
            rows[at] = rows[at]._replace(drafts=drafts, cause=cause)


def _follow_detector(rows: Sequence[_DraftedRow], importance: Importance) -> None:
    """Of equally good rules, the one on the columns that the detector responds to comes first."""
    tied = [at for at, row in enumerate(rows) if len(row.drafts) > 1 and not row.cause]
    if tied and (asked := importance.by_detector(np.array(tied))):
        for at, shares in zip(tied, asked.shares, strict=True):
            share = dict(zip(asked.names, shares.round(6).tolist(), strict=True))
            rows[at].drafts.sort(
                key=lambda draft: -sum(share.get(name, 0) for name in draft.columns)
            )
