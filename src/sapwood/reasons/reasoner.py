"""Explains rows against a fixed set of normal rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import Run
from sapwood.base.table import TIME_KINDS, Table
from sapwood.engines.population import NO_POSITION
from sapwood.features.feature import encode
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.boxes import MOST_BOXES, BoxFinder, Found
from sapwood.reasons.causes import Cause, Causes
from sapwood.reasons.drafts import BY_CHANCE, AnomalyIndex, Draft, Drafter, in_order, of_part
from sapwood.reasons.influence import Influence, Inquiry
from sapwood.reasons.normal import Counts
from sapwood.reasons.reason import STRONG_CHANCE, PlainReason, Source, is_precise
from sapwood.reasons.words import NewPart

_MOST_MATCHED = 0.05  # a rule that more of the normal rows match sets nothing apart


class Context(NamedTuple):
    """What a study knows of the rows to be explained."""

    positions: Ints
    anomalies: AnomalyIndex | None
    inquiry: Inquiry
    flagged: bool = True  # whether the rows are among the anomalies
    causes: Causes | None = None


class _Row(NamedTuple):
    drafts: list[Draft]  # the reason and its alternatives
    found: Found  # the first box, even if it makes no rule
    twin: int | None  # an equal normal row's position
    cause: Cause | None = None

    def _bears_out(self, cause: Cause) -> bool:
        """Whether the row's own rule is on the same columns, and is precise by itself."""
        own, told = self.drafts[0], cause.draft
        is_precise_too = is_precise(own.told()[1] or 0, own.matched)
        return is_precise_too and not own.matched and set(own.columns) == set(told.columns)

    def explained_by(self, cause: Cause) -> "_Row":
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

    def explain(self, table: Table, context: Context | None = None) -> list[PlainReason]:
        if not table.height:
            return []
        baseline = self.baseline
        context = context or Context(np.arange(table.height), None, Inquiry(None))
        values = np.ascontiguousarray(encode(baseline.encodings, table).T)
        novelty, new_parts = self._new_parts(table, context.anomalies)
        finder = BoxFinder(baseline, counts := Counts(baseline.rows))
        drafter = Drafter(counts, baseline.encodings, table, context.anomalies)
        chances, weights = np.empty(table.height), np.hstack([values, 2 * novelty])

        def draft(part: slice) -> list[_Row]:
            standing = baseline.measurer.measure(values[part], novelty[part])
            chances[part] = baseline.calibration.chance(standing.measures)
            weights[part, : values.shape[1]] = standing.surprise
            boxes = finder.find(standing, baseline.calibration.favours_hole(standing.measures))
            return [
                self._drafted(table, values, at, found, new_parts[at], drafter)
                for at, found in enumerate(boxes, part.start)
            ]

        parts = self.run.map("Explaining rows", draft, baseline.batches(table.height))
        rows = [row for part in parts for row in part]
        chances[[not row.drafts for row in rows]] = 1.0
        if context.causes:
            weak = np.flatnonzero(chances > STRONG_CHANCE)
            for at, cause in context.causes.of_rows(table, weak).items():
                rows[at] = rows[at].explained_by(cause)
        caused = np.array([bool(row.cause and row.drafts) for row in rows])
        boxes = [row.drafts[0].box if row.drafts else () for row in rows]
        _add_dependence(weights, baseline.measurer.residuals.squares(values), rows, chances)
        named = [[name for draft in row.drafts for name in draft.columns] for row in rows]
        influence = Influence(
            baseline, table, context.positions, values, novelty, weights, boxes, named,
            caused, context.causes, context.inquiry, self.run, context.flagged,
        )  # fmt: skip
        _follow_detector(rows, influence)
        return [
            self._reason(row, chance, at, influence, drafter)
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
        boxes: list[Found],
        new: list[NewPart],
        drafter: Drafter,
    ) -> _Row:
        first = boxes[0]
        drafts = [of_part(part) for part in sorted(new, key=lambda part: part.rank)]
        if (
            first.matched
            and not new
            and (twin := self._twin(table, values[at], at, first)) is not None
        ):
            return _Row([], first, twin)
        if first.box and first.matched <= max(1, _MOST_MATCHED * self.baseline.rows.size):
            drafts += [drafter.of_box(at, found) for found in boxes]
        return _Row(drafts if len(drafts) < 2 else in_order(drafts)[:MOST_BOXES], first, None)

    def _twin(self, table: Table, row: Floats, at: int, found: Found) -> int | None:
        equal = self.baseline.rows.rows(found.box)
        for value, column in zip(row, self.baseline.rows.columns, strict=True):
            equal = equal[np.isnan(column[equal]) if np.isnan(value) else column[equal] == value]
            if not len(equal):
                return None
        for name, cells in self.baseline.texts.cells.items():
            own = table.cells[name].slice(at, 1).cast(cells.dtype, strict=False)
            equal = equal[cells.gather(equal).eq_missing(own).to_numpy()]
        return int(self.baseline.positions[equal[0]]) if len(equal) else None

    def _reason(
        self, row: _Row, chance: float, at: int, influence: Influence, drafter: Drafter
    ) -> PlainReason:
        checked = self.baseline.rows.size
        fitted = row.cause and (row.cause.number, row.cause.precision)
        if not row.drafts:
            equals = None if row.twin == NO_POSITION else row.twin
            source = Source(influence, at, ())
            return PlainReason(
                None, _without_rule(row), row.found.matched, checked, chance, source,
                equals=equals, _summary_rule=fitted,
            )  # fmt: skip
        best, *others = row.drafts
        evidence, anomalies = best.told()
        return PlainReason(
            best.rule,
            evidence.of(partial(drafter.own_value, at)),
            best.matched,
            checked,
            chance,
            Source(influence, at, best.columns),
            tuple(other.rule for other in others),
            None if anomalies is None else anomalies - influence.flagged,
            _summary_rule=fitted,
        )


def _without_rule(row: _Row) -> str:
    if row.twin is None:
        return f"It lies among the normal rows: the best short rule matches {row.found.matched:,}."
    which = "a normal row" if row.twin == NO_POSITION else f"the normal row {row.twin}"
    return f"It equals {which} in every column used."


def _add_dependence(
    weights: Floats, residuals: Floats, rows: Sequence[_Row], chances: Floats
) -> None:
    """Columns that are odd only together have small z-scores, but a large residual or a rare rule.

    That counts in as far as it is more surprising than any value of the row is by itself.
    """
    surprises = (-2 * np.log(chances)).tolist()
    for at, row in enumerate(rows):
        if row.drafts and row.drafts[0].doubt < BY_CHANCE:
            for feature, _, _ in row.drafts[0].box:
                residuals[at, feature] = max(residuals.item(at, feature), surprises[at])
    oddest = weights.max(axis=1, keepdims=True, initial=0)
    weights[:, : residuals.shape[1]] += (residuals - oddest).clip(0)


def _follow_detector(rows: Sequence[_Row], influence: Influence) -> None:
    """Of equally good rules, the one on the columns that the detector responds to comes first."""
    tied = [at for at, row in enumerate(rows) if len(row.drafts) > 1]
    if tied and (asked := influence.asked(np.array(tied))):
        for at, shares in zip(tied, asked[1], strict=True):
            share = dict(zip(asked[0], shares.round(6).tolist(), strict=True))
            rows[at].drafts.sort(key=lambda draft: -sum(share[name] for name in draft.columns))
