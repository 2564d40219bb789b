"""Each column's part in a row's oddness, and the fewest changes that would make the row normal.

Both come from the detector if it can be asked, and otherwise from the normal rows alone.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.running import Run, chunks, stage
from sapwood.base.table import Table
from sapwood.detect.probing import (
    UNCHANGED,
    Ask,
    ChangeSearch,
    Detector,
    DetectorError,
    Effort,
    Probes,
    responses,
)
from sapwood.kernels.index import Box, holds
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.causes import Causes
from sapwood.reasons.drafts import as_written
from sapwood.reasons.reason import STRONG_CHANCE, Change, Effects

Result = TypeVar("Result")

_PROBED_COLUMNS = 128
_NEIGHBOURS = 3
_WITH_DETECTOR = Effort(steps=10, columns=8, reset=(), copied=(4, 8, 16, 32))
_WITHOUT = Effort(steps=1, columns=2, reset=(2, 3), copied=(2, 3, 6, 12))
_NOT_STRONG = -math.nextafter(STRONG_CHANCE, 1)

NOT_ASKED = NoteKind(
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


@dataclass
class Influence:
    """For the rows of one table. Each thing is worked out for all of them when first asked for."""

    baseline: Baseline
    table: Table
    positions: Ints
    values: Floats  # [row, feature]
    novelty: Floats  # [row, pattern]
    weights: Floats  # [row, feature and then pattern]: importance by the normal rows alone
    boxes: Sequence[Box]  # of the rows' rules
    named: Sequence[Collection[str]]  # the columns of each row's rule and alternatives, if any
    caused: Bools  # the rows whose rule is one of the summary's
    causes: Causes | None
    inquiry: Inquiry
    run: Run
    flagged: bool = True

    def __post_init__(self) -> None:
        self._drops: dict[int, Floats] = {}

    @property
    def normal(self) -> Table:
        return self.baseline.donors

    def importance(self, row: int, most: int | None = None) -> dict[str, float]:
        names, shares, ranked = self.shares
        return {names[at]: shares.item(row, at) for at in ranked[row, :most].tolist()}

    def effects(self, row: int) -> Effects:
        changes, by_detector = self._changes
        return Effects(changes[row], by_detector)

    @cached_property
    def shares(self) -> tuple[Sequence[str], Floats, Ints]:
        """The columns, each row's shares of them, and each row's columns from the largest."""
        asked = self.asked(np.arange(self.table.height))
        names, shares = asked or (self.baseline.columns, self._plain(self.baseline.columns))
        return names, shares, np.argsort(-shares, axis=1, kind="stable")

    def asked(self, rows: Ints) -> tuple[Sequence[str], Floats] | None:
        """The detector's columns, and these rows' shares of them. None if it cannot be asked."""

        def work(detector: Detector) -> tuple[Sequence[str], Floats]:
            plain = self._plain(detector.columns)
            new = np.array([row for row in rows.tolist() if row not in self._drops], dtype=np.int64)
            tried = np.argsort(-plain[new], axis=1, kind="stable")[:, :_PROBED_COLUMNS]
            found = responses(self._ask(detector), new, self._usual(detector.columns), tried)
            self._drops.update(zip(new.tolist(), found, strict=True))
            drops = np.array([self._drops[row] for row in rows.tolist()]).reshape(plain[rows].shape)
            # The normal rows break ties, and stand in where no single column moves the detector.
            return detector.columns, _as_shares(_as_shares(drops, 0) + 1e-9 * plain[rows])

        return self.inquiry.attempt(work)

    def _plain(self, names: Sequence[str]) -> Floats:
        weights = np.zeros((self.table.height, len(names)))
        for place, own in zip(self._places(names), self.weights.T, strict=True):
            np.maximum(weights[:, place], own, out=weights[:, place])
        # A number's z-score shows its part in a summary's rule, but a common category has none.
        numbers = {e.feature.names[0] for e in self.baseline.encodings if e.feature.is_plain_number}
        places = {name: at for at, name in enumerate(names) if name not in numbers}
        most = weights.max(axis=1) + 1
        for row in np.flatnonzero(self.caused).tolist():
            for name in places.keys() & self.named[row]:
                weights[row, places[name]] += most[row]
        return _as_shares(weights, 1 / len(names))

    def _places(self, names: Sequence[str]) -> Ints:
        """The column of each feature and then of each pattern."""
        baseline, places = self.baseline, {name: at for at, name in enumerate(names)}
        features = [e.feature for e in baseline.encodings] + [s.pattern for s in baseline.searches]
        return np.array([places[feature.names[0]] for feature in features], dtype=np.int64)

    def _usual(self, names: Sequence[str]) -> Ints:
        return np.array([self.baseline.usual_donors[name] for name in names])

    def _ask(self, detector: Detector) -> Ask:
        return lambda rows, donors: detector.oddness(self._probes(rows, donors))

    def _probes(self, rows: Ints, donors: Ints) -> Probes:
        known = self.table, self.positions, self.normal, self.baseline.donor_positions
        return Probes(*known, rows, donors)

    @cached_property
    def _changes(self) -> tuple[list[tuple[Change, ...]], bool]:
        names, shares, ranked = self.shares

        def by_detector(detector: Detector) -> Ints:
            search = self._search(self._ask(detector), detector.limit(), names, shares, ranked)
            return search.donors(np.arange(self.table.height * self.flagged), _WITH_DETECTOR)

        if (donors := self.inquiry.attempt(by_detector)) is not None:
            return self._described(names, ranked, donors), True
        if names is not self.baseline.columns:  # the detector has failed since
            shares = self._plain(names := self.baseline.columns)
        # Every rule that sets the row apart has to be broken, so their columns are tried first.
        urgency, places = shares.copy(), {name: at for at, name in enumerate(names)}
        for row, columns in enumerate(self.named):
            for name in places.keys() & columns:
                urgency[row, places[name]] += 1
        ranked = np.argsort(-urgency, axis=1, kind="stable")
        search = self._search(self._oddness, _NOT_STRONG, names, shares, ranked)
        odd = np.flatnonzero(list(map(bool, self.named)))
        return self._described(names, ranked, search.donors(odd, _WITHOUT)), False

    def _search(
        self, ask: Ask, limit: float, names: Sequence[str], shares: Floats, ranked: Ints
    ) -> ChangeSearch:
        weights = (shares + self._plain(names))[:, self._places(names)[: self.values.shape[1]]]
        nearest = partial(self._nearest, weights=weights)
        return ChangeSearch(ask, limit, ranked, self._usual(names), nearest)

    def _described(
        self, names: Sequence[str], ranked: Ints, donors: Ints
    ) -> list[tuple[Change, ...]]:
        @cache
        def cells(name: str) -> list[list[Any]]:
            return [as_written(table.cells[name]) for table in (self.table, self.normal)]

        changes: list[tuple[Change, ...]] = [()] * len(donors)
        changed, ranks = np.nonzero(np.take_along_axis(donors, ranked, axis=1) != UNCHANGED)
        for row, place in zip(changed.tolist(), ranked[changed, ranks].tolist(), strict=True):
            own, usual = cells(name := names[place])
            changes[row] += (Change(name, own[row], usual[donors[row, place]]),)
        return changes

    def _nearest(self, rows: Ints, weights: Floats) -> Ints:
        """The donors most like these rows in their important features, or in all but one."""
        reference = self.baseline.measurer.reference
        placed = map(reference.place, (reference.values.T[: self.normal.height], self.values[rows]))
        donors, own = ((p.first + p.last) / reference.size for p in placed)
        ranks = (-weights[rows]).argsort(axis=1, kind="stable").argsort(axis=1)
        nearest = np.empty((len(rows), _NEIGHBOURS), dtype=np.int64)
        with threadpool_limits(1):
            for part, ignored in product(chunks(len(rows), 512), range(-1, _NEIGHBOURS - 1)):
                heed = (weights[rows[part]] * (ranks[part] != ignored)) ** 2
                squares = heed @ (donors**2).T - 2 * (heed * own[part]) @ donors.T
                nearest[part, ignored] = squares.argmin(axis=1)
        return nearest

    def _oddness(self, rows: Ints, donors: Ints) -> Floats:
        """In the place of a detector: 1 while a row's rule holds, and then its chance, negated."""
        baseline, count = self.baseline, self.values.shape[1]
        fits = self._fit_a_cause(rows, donors)
        donors = donors[:, self._places(baseline.columns)]
        given = baseline.measurer.reference.values[np.arange(count), donors[:, :count]]
        values = np.where(donors[:, :count] == UNCHANGED, self.values[rows], given)
        novelty = self.novelty[rows] * (donors[:, count:] == UNCHANGED)
        boxes, oddness = (self.boxes[row] for row in rows.tolist()), np.ones(len(rows))
        fits |= np.array([bool(b and holds(b, values, at)) for at, b in enumerate(boxes)], bool)
        broken = np.flatnonzero(~fits)

        def judge(part: slice) -> None:
            own, calibration = broken[part], baseline.calibration
            oddness[own] = -baseline.measurer.chance_if_weak(values[own], novelty[own], calibration)

        self.run.map("Trying changes", judge, baseline.batches(len(broken)))
        return oddness

    def _fit_a_cause(self, rows: Ints, donors: Ints) -> Bools:
        fits = self.caused[rows]
        if self.causes and fits.any():
            changed = self._probes(rows[fits], donors[fits]).as_table(self.baseline.columns)
            own = self.table.take(rows[fits])
            fits[fits] = self.causes.any_fits(replace(own, cells={**own.cells, **changed.cells}))
        return fits


def _as_shares(weights: Floats, otherwise: float = 0.0) -> Floats:
    total, shares = weights.sum(axis=1, keepdims=True), np.full(weights.shape, float(otherwise))
    np.divide(weights, total, out=shares, where=total > 0)
    return shares
