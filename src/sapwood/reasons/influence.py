"""Importance and counterfactuals where no detector can be asked. Both follow the row's rules.

Each rule that a row fits has a leading column, in which the row's value is rarest. Those are
changed first, and then the rarest others, until the row fits no rule and is not strong.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.detect.probing import UNCHANGED, Probes
from sapwood.engines.population import any_match
from sapwood.kernels.index import holds
from sapwood.reasons.copies import distinct, once_each, row_keys
from sapwood.reasons.donors import NO_DONOR, Donors
from sapwood.reasons.finding import Finding
from sapwood.reasons.probe import NO_COLUMN, marked, names_of
from sapwood.reasons.reason import CellChange, Effects
from sapwood.reasons.subjects import Subjects
from sapwood.reasons.tuning import TUNING
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule

_AS_REASON = 2  # the rank of a row's own rule; any other that it fits has 1
_LEADING = 1_000.0  # more than any rarity
_LEAST_RARITY = 0.01  # so that each column of a rule has some share


def shares_of(weights: Mapping[str, float]) -> dict[str, float]:
    """Turn the columns' weights into shares, the largest first."""
    total = sum(weights.values())
    return {name: weights[name] / total for name in sorted(weights, key=lambda n: -weights[n])}


def changes_to(
    subjects: Subjects, row: int, columns: Sequence[str], donor: int
) -> tuple[CellChange, ...]:
    """List the donor's cells in these columns that differ from the row's."""
    own, given = subjects.readings, subjects.baseline.donor_readings
    changes = []
    for name in columns if donor != NO_DONOR else ():
        actual, usual = own.cell(name, row), given.cell(name, donor)
        if actual != usual:
            changes.append(CellChange(name, actual, usual))
    return tuple(changes)


class Influence:
    """For the rows of one table. It is worked out for all of them when first asked for."""

    def __init__(
        self,
        subjects: Subjects,
        findings: Sequence[Finding],
        summary: Sequence[PlainRule],
        asked: Sequence[str],
    ) -> None:
        """`asked` are the columns of the detector, if there is one."""
        self._asked, columns = set(asked), list(dict.fromkeys([*subjects.baseline.columns, *asked]))
        self.subjects, self._findings, self._summary = subjects, findings, summary
        self._baseline, self._names, self.table = subjects.baseline, columns, subjects.table
        self._places = {name: at for at, name in enumerate(columns)}

    def rarest_first(self, row: int) -> list[str]:
        """The columns that an importance lists. A detector's has only those that it sees."""
        names = names_of(np.argsort(-self._rarity[row], kind="stable"), self._names)
        effects = self._findings[row].effects
        if effects and effects.by_detector:
            return [name for name in names if name in self._asked]
        return names

    def effects(self, row: int) -> Effects:
        if by_detector := self._findings[row].effects:
            return by_detector
        columns, donors = self._changes
        changed = names_of(columns[row], self._names)
        changes = changes_to(self.subjects, row, changed, donors.item(row))
        return Effects(self._shares[row], changes, by_detector=False)

    @cached_property
    def _shares(self) -> list[dict[str, float]]:
        """Each row's shares: of its rule's columns, or else its rarest, and of those to change."""
        width = max((len(names) for names, _ in self._fitted), default=1)
        own = np.full((self.table.height, width), NO_COLUMN)
        own[:, 0] = self._rarity.argmax(axis=1)
        for (names, rank), rows in self._fitted.items():
            if rank == _AS_REASON:
                own[rows, : len(names)] = [self._places[name] for name in names]
        columns = np.hstack([own, self._changes[0]])
        rarity = np.take_along_axis(self._rarity, columns, axis=1) * (columns != NO_COLUMN)
        # The rule's columns lead, though a column that must change too may be rarer.
        weights = np.minimum(rarity, rarity[:, :width].max(axis=1, keepdims=True)) + _LEAST_RARITY

        def shares(row: int) -> dict[str, float]:
            used = weights[row, columns[row] != NO_COLUMN].tolist()
            return shares_of(dict(zip(names_of(columns[row], self._names), used, strict=True)))

        return once_each(row_keys(columns, weights), shares)

    @cached_property
    def _rarity(self) -> Floats:
        return self.subjects.rarity(self._names)

    @cached_property
    def _changes(self) -> tuple[Ints, Ints]:
        """For each row, the columns to change and the donor to take them from."""
        donors, values = Donors(self._baseline, self._names), self.subjects.values
        urgency, named = self._urgency(donors.movable)
        order = np.argsort(-urgency, axis=1, kind="stable")[:, : TUNING.most_changes]
        order[np.take_along_axis(urgency, order, axis=1) <= 0] = NO_COLUMN
        fewest = np.count_nonzero(urgency >= _LEADING, axis=1).clip(max=order.shape[1])
        columns, chosen = np.full_like(order, NO_COLUMN), np.full(len(order), NO_DONOR)
        is_open = np.array([bool(found.drafts and not found.effects) for found in self._findings])
        for size in range(1, order.shape[1] + 1):
            rows = np.flatnonzero(is_open & (fewest <= size) & (order[:, size - 1] != NO_COLUMN))
            changed = marked(order[rows, :size], len(self._names))
            for near in donors.nearest(
                values[rows], changed, named[rows], TUNING.nearest_without
            ).T:
                tried = np.flatnonzero(is_open[rows] & (near != NO_DONOR))
                done = tried[self._look_normal(rows[tried], changed[tried], near[tried])]
                is_open[rows[done]], chosen[rows[done]] = False, near[done]
                columns[rows[done], :size] = order[rows[done], :size]
        return columns, chosen

    def _urgency(self, movable: Bools) -> tuple[Floats, Bools]:
        """[row, column]: how soon to change it, and whether a rule that the row fits names it."""
        rarity = np.where(movable, self._rarity, -np.inf)
        urgency, named = rarity.copy(), np.zeros(rarity.shape, dtype=bool)
        for rows, names, rank in self._rules_fitted():
            places = np.array([self._places[name] for name in names if name in self._places], int)
            named[np.ix_(rows, places)] = True
            if len(places):
                leading = rows, places[rarity[np.ix_(rows, places)].argmax(axis=1)]
                urgency[leading] = np.maximum(urgency[leading], rarity[leading] + _LEADING * rank)
        return np.where(named, 2 * urgency, urgency), named

    @cached_property
    def _fitted(self) -> dict[tuple[tuple[str, ...], int], list[int]]:
        """The rows that have a rule on these columns, as their reason or as an alternative."""
        alike = defaultdict(list)
        for row, finding in enumerate(self._findings):
            for draft in finding.drafts:
                alike[draft.columns, 1 + (draft is finding.drafts[0])].append(row)
        return alike

    def _rules_fitted(self) -> Iterator[tuple[Ints, tuple[str, ...], int]]:
        """Some rows, the columns of a rule that they fit, and 2 if it is their reason, else 1."""
        for (names, rank), rows in self._fitted.items():
            yield np.array(rows), names, rank
        for rule in self._summary:
            fits = np.flatnonzero(all_hold(rule.conditions, self.table))
            yield fits, tested_columns(*rule.conditions), 1

    def _look_normal(self, rows: Ints, changed: Bools, donors: Ints) -> Ints:
        """Which of the rows fit no rule and are not strong, with those cells from their donors."""
        baseline, subjects = self._baseline, self.subjects
        in_features, in_patterns = np.hsplit(
            changed[:, baseline.places(self._names)], [len(baseline.encodings)]
        )
        values = np.where(in_features, baseline.reference.values.T[donors], subjects.values[rows])
        novelty = subjects.novelty[rows] * ~in_patterns
        boxes = (self._findings[row].drafts[0].box for row in rows.tolist())
        in_box = [bool(box) and holds(box, values, at) for at, box in enumerate(boxes)]
        is_odd = self._fit_summary(rows, changed, donors) | np.array(in_box, dtype=bool)
        free = np.flatnonzero(~is_odd)
        originals, copied = distinct(row_keys(values[free], novelty[free]))
        strong = np.zeros(len(originals), dtype=bool)

        def judge(part: slice) -> None:
            some = free[originals[part]]
            strong[part] = baseline.judge.is_strong(baseline.standing(values[some], novelty[some]))

        baseline.run.map("Trying changes", judge, baseline.batches(len(originals)))
        return free[~strong[copied]]

    def _fit_summary(self, rows: Ints, changed: Bools, donors: Ints) -> Bools:
        tested = tested_columns(*(c for rule in self._summary for c in rule.conditions))
        names = [name for name in tested if name in self._places]
        given = changed[:, [self._places[name] for name in names]]
        sources = np.where(given, donors[:, None], UNCHANGED)
        probes = Probes(self.table, rows, self._baseline.donors, donors, rows, sources)
        table = self.table.select(tested).take(rows).plus(probes.as_table(names))
        return any_match(self._summary, table)
