"""Each column's share of a row's oddness.

It comes from the detector if that can be asked, and otherwise from the normal rows alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.running import stage
from sapwood.base.table import Table
from sapwood.detect.probing import Ask, Detector, DetectorError, Probes, responses
from sapwood.kernels.index import Box
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.tuning import TUNING

Result = TypeVar("Result")

NOT_ASKED = NoteTemplate(
    Severity.INFO,
    "Importance and counterfactuals come from the normal rows, not from {name}: {cause}",
)


@dataclass
class Inquiry:
    """A detector to ask, until it fails."""

    detector: Detector | None
    notes: list[Note] = field(default_factory=list)

    def attempt(self, work: Callable[[Detector], Result]) -> Result | None:
        if (detector := self.detector) is None:
            return None
        try:
            with stage("Asking the detector"):
                return work(detector)
        except DetectorError as error:
            self.detector = None
            self.notes.append(NOT_ASKED(name=detector.name, cause=str(error)))
            return None


class MeasuredRows(NamedTuple):
    """Rows that were explained together."""

    table: Table
    positions: Ints
    values: Floats  # [row, feature]
    novelty: Floats  # [row, pattern]
    weights: Floats  # [row, feature and then pattern]: importance by the normal rows alone
    boxes: Sequence[Box]  # of the rows' rules
    named: Sequence[Sequence[str]]  # the columns of each row's rule, and then of its alternatives
    caused: Bools  # the rows whose rule is one of the summary's


class ColumnShares(NamedTuple):
    names: Sequence[str]
    shares: Floats  # [row, column]


class Importance:
    """It is worked out for all the rows when it is first asked for."""

    def __init__(self, baseline: Baseline, rows: MeasuredRows, inquiry: Inquiry) -> None:
        self.baseline, self.rows, self.inquiry = baseline, rows, inquiry
        self._drops: dict[int, Floats] = {}  # in the detector's score, for each row asked about

    def of_row(self, row: int, most: int | None = None) -> dict[str, float]:
        names, shares = self.of_all
        return {names[at]: shares.item(row, at) for at in self._ranked[row, :most].tolist()}

    @cached_property
    def of_all(self) -> ColumnShares:
        asked, names = self.by_detector(np.arange(self.rows.table.height)), self.baseline.columns
        return asked or ColumnShares(names, self.by_normal_rows(names))

    @cached_property
    def _ranked(self) -> Ints:
        return np.argsort(-self.of_all.shares, axis=1, kind="stable")

    def by_detector(self, rows: Ints) -> ColumnShares | None:
        """How far its score falls as each column takes its usual value. None if it cannot say."""

        def work(detector: Detector) -> ColumnShares:
            names, plain = detector.columns, self.by_normal_rows(detector.columns)
            new = np.array([row for row in rows.tolist() if row not in self._drops], dtype=np.int64)
            tried = np.argsort(-plain[new], axis=1, kind="stable")[:, : TUNING.probed_columns]
            found = responses(self.ask(detector), new, self.usual_donors(names), tried)
            self._drops.update(zip(new.tolist(), found, strict=True))
            drops = np.array([self._drops[row] for row in rows.tolist()]).reshape(plain[rows].shape)
            # The normal rows break ties, and stand in where no single column moves the detector.
            return ColumnShares(names, _as_shares(_as_shares(drops, 0) + 1e-9 * plain[rows]))

        return self.inquiry.attempt(work)

    def by_normal_rows(self, names: Sequence[str]) -> Floats:
        """[row, column]. A column weighs as much as the oddest of its features."""
        weights = np.zeros((self.rows.table.height, len(names) + 1))
        for place, of_feature in zip(self.places(names), self.rows.weights.T, strict=True):
            np.maximum(weights[:, place], of_feature, out=weights[:, place])
        weights = weights[:, :-1]
        # A number's z-score shows its part in a summary's rule, but a common category has none.
        numbers = {e.feature.names[0] for e in self.baseline.encodings if e.feature.is_plain_number}
        places = {name: at for at, name in enumerate(names) if name not in numbers}
        most = weights.max(axis=1) + 1
        for row in np.flatnonzero(self.rows.caused).tolist():
            for name in places.keys() & self.rows.named[row]:
                weights[row, places[name]] += most[row]
        return _as_shares(weights, 1 / len(names))

    def places(self, names: Sequence[str]) -> Ints:
        """Among these names, the column of each feature and then of each pattern.

        It is one past the last for a term over earlier rows that the detector is not given.
        """
        baseline, places = self.baseline, {name: at for at, name in enumerate(names)}
        features = [e.feature for e in baseline.encodings] + [s.pattern for s in baseline.searches]
        return np.array([places.get(f.names[0], len(names)) for f in features], dtype=np.int64)

    def usual_donors(self, names: Sequence[str]) -> Ints:
        return np.array([self.baseline.usual_donors[name] for name in names])

    def ask(self, detector: Detector) -> Ask:
        return lambda rows, donors: detector.oddness(self.probes(rows, donors))

    def probes(self, rows: Ints, donors: Ints) -> Probes:
        normal = self.baseline.donors, self.baseline.donor_positions
        return Probes(self.rows.table, self.rows.positions, *normal, rows, donors)


def _as_shares(weights: Floats, otherwise: float = 0.0) -> Floats:
    total, shares = weights.sum(axis=1, keepdims=True), np.full(weights.shape, float(otherwise))
    np.divide(weights, total, out=shares, where=total > 0)
    return shares
