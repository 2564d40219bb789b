"""Explains rows against a fixed set of normal rows."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import Run, chunks
from sapwood.base.table import Table
from sapwood.data.features import Encoding, Feature, encode
from sapwood.expr.rule import PlainRule
from sapwood.search.kernels.index import ALL, Index, build_index, count_in
from sapwood.search.population import Rows
from sapwood.search.reasons.boxes import Found, find_boxes
from sapwood.search.reasons.evidence import Counts, Side, round_box, tell
from sapwood.search.reasons.reason import PlainReason, PlotData
from sapwood.search.reasons.reference import build_reference
from sapwood.search.reasons.sides import NOBODY

NO_POSITION = -1  # rows in Spark have none

_CALIBRATION_ROWS = 200
_ALTERNATIVES = 2
_MOST_MATCHED = 0.05  # a rule that more of the normal rows match sets nothing apart
_PLOTTED_ROWS = 2_000
_BATCH = 32


@dataclass(frozen=True)
class AnomalyIndex:
    """The anomalies, indexed to count those that a reason matches."""

    encodings: Sequence[Encoding]
    index: Index
    includes_row: bool = True  # whether the rows to be explained are among them

    def others_in(self, box: Floats, sides: Sequence[Side]) -> int:
        own = box.copy()
        for at, side in enumerate(sides):
            if side.encoding.feature.categorical and side.value is not None:
                own[at, 1:] = self.encodings[side.feature].code_of(side.value)
        return count_in(self.index, own, ALL) - self.includes_row


class Reasoner:
    """Holds nothing that changes after it is built, so threads can share it."""

    def __init__(
        self, normal: Rows, features: Sequence[Feature], max_conditions: int, run: Run
    ) -> None:
        table, rows = normal.table, run.random(7).permutation(normal.members)
        self._positions = normal.positions[rows]
        self._max_conditions, self._run = int(max_conditions), run
        used = {name: None for feature in features for name in feature.names}
        self._backdrop = table.select(used).take(rows[:_PLOTTED_ROWS])
        self._encodings = [Encoding.fit(feature, table, rows) for feature in features]
        values = np.empty((len(features), len(rows)))
        for target, encoding in zip(values, self._encodings, strict=True):
            np.take(encoding.encode(table), rows, out=target, mode="clip")
        self._reference = build_reference(values, self._encodings, run)
        self._usual_distances = np.sort(self._calibrate(values))

    def single_threaded(self) -> "Reasoner":
        """For a process that is itself one of many workers."""
        lone = copy.copy(self)
        lone._run = replace(self._run, n_jobs=1)
        return lone

    def anomaly_index(self, anomalies: Table) -> AnomalyIndex:
        # Categories that no normal row has all share one code, so the anomalies need their own.
        encodings = [
            Encoding.fit(e.feature, anomalies) if e.feature.categorical else e
            for e in self._encodings
        ]
        return AnomalyIndex(encodings, build_index(encode(encodings, anomalies), self._run))

    def explain(self, table: Table, anomaly_index: AnomalyIndex | None = None) -> list[PlainReason]:
        rows = np.ascontiguousarray(encode(self._encodings, table).T)
        left_out, counts = np.full(len(rows), NOBODY), Counts(self._reference.rows)
        categories = {
            at: e.feature.values(table)
            for at, e in enumerate(self._encodings)
            if e.feature.categorical
        }

        def explain_part(part: slice) -> list[PlainReason]:
            found = self._find(rows[part], left_out[part], 1 + _ALTERNATIVES)
            reasons = []
            for at, row in enumerate(range(part.start, part.stop)):
                own = Found(*(array[at] for array in found))
                reason = self._reason(
                    own, rows[row], lambda f, row=row: categories[f][row], anomaly_index, counts
                )
                shown = PlotData(
                    self._backdrop, table, row, reason.rule.columns if reason.rule else ()
                )
                reasons.append(replace(reason, _plot_data=shown))
            return reasons

        parts = self._run.map("Explaining rows", explain_part, chunks(len(rows), _BATCH))
        return [reason for part in parts for reason in part]

    def _find(self, rows: Floats, left_out: Ints, ranks: int) -> Found:
        count = len(rows)
        found = Found(
            np.zeros((count, ranks, self._max_conditions, 3)),
            np.zeros((count, ranks), dtype=np.int64),
            np.zeros(count, dtype=np.int64),
            np.zeros(count, dtype=np.int64),
            np.zeros(count),
        )
        find_boxes(self._reference, rows, left_out, found)
        return found

    def _calibrate(self, values: Floats) -> Floats:
        """Explain some normal rows as if they were new, to learn how far an ordinary row stands."""
        rows = np.ascontiguousarray(values[:, :_CALIBRATION_ROWS].T)

        def distances(part: slice) -> Floats:
            found = self._find(rows[part], np.arange(part.start, part.stop), 1)
            return np.where(found.matched <= self._most_matched, found.distances, 0)

        return np.concatenate(self._run.map("Calibrating", distances, chunks(len(rows), _BATCH)))

    @property
    def _most_matched(self) -> float:
        return max(1, _MOST_MATCHED * len(self._positions))

    def _reason(
        self,
        found: Found,
        row: Floats,
        category: Any,
        anomaly_index: AnomalyIndex | None,
        counts: Counts,
    ) -> PlainReason:
        checked, matched = len(self._positions), int(found.matched)
        if found.twins >= 0:
            twin = int(self._positions[found.twins])
            which = "a normal row" if twin == NO_POSITION else f"the normal row {twin}"
            equals = None if twin == NO_POSITION else twin
            return PlainReason(
                None,
                f"It equals {which} in every column used.",
                matched,
                checked,
                1.0,
                equals=equals,
            )
        if matched > self._most_matched or not found.sizes[0]:
            evidence = f"It lies among the normal rows: the best short rule matches {matched:,}."
            return PlainReason(None, evidence, matched, checked, 1.0)
        boxes = [box[:size] for box, size in zip(found.boxes, found.sizes, strict=True) if size]
        sides, *others = (self._sides(box, row, category) for box in boxes)
        as_far = len(self._usual_distances) - np.searchsorted(
            self._usual_distances, found.distances
        )
        return PlainReason(
            _rule(sides),
            tell(self._reference, sides, boxes[0], matched, counts),
            matched,
            checked,
            chance=float(as_far + 1) / (len(self._usual_distances) + 1),
            alternatives=tuple(map(_rule, others)),
            other_anomalies=anomaly_index.others_in(boxes[0], sides) if anomaly_index else None,
        )

    def _sides(self, box: Floats, row: Floats, category: Any) -> list[Side]:
        box[:] = box[np.argsort(box[:, 0])]
        sides = round_box(self._reference, self._encodings, box, row, category)
        for feature, low, high in box.tolist():
            value = row[int(feature)]
            assert low <= value <= high or (np.isnan(low) and np.isnan(value)), (
                "a reason must hold for its row"
            )
        return sides


def _rule(sides: Sequence[Side]) -> PlainRule:
    return PlainRule(condition for side in sides for condition in side.conditions)
