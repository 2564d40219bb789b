"""Why one row is odd."""

from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from sapwood.base.table import Table
from sapwood.reasons.evidence import Evidence
from sapwood.reasons.tuning import TUNING
from sapwood.rules.rule import PlainRule


class ReasonVerdict(StrEnum):
    UNLIKE = "like no normal row"
    RARE = "like few normal rows"
    PRECISE = "fits a precise rule"
    ORDINARY = "looks ordinary"


class CellChange(NamedTuple):
    column: str
    actual: Any
    usual: Any


class Effects(NamedTuple):
    """The changes that make a row normal, if any were found, and whether a detector says so."""

    changes: tuple[CellChange, ...]
    by_detector: bool


class ExplainedRows(Protocol):
    """Rows that were explained together, and what their reasons work out when asked."""

    @property
    def table(self) -> Table: ...
    def importance(self, row: int, most: int | None = None) -> dict[str, float]: ...
    def effects(self, row: int) -> Effects: ...


@dataclass(frozen=True)
class _Detached:
    table: Table
    shares: dict[str, float]
    known: Effects

    def importance(self, _: int, most: int | None = None) -> dict[str, float]:
        return dict(islice(self.shares.items(), most))

    def effects(self, _: int) -> Effects:
        return self.known


class ExplainedRow(NamedTuple):
    batch: ExplainedRows
    row: int
    columns: tuple[str, ...]  # that its rule tests

    @property
    def cells(self) -> Table:
        return self.batch.table.select(self.columns).take(np.array([self.row]))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the row's values in its rule's columns, and no other rows."""
        known = self.batch.importance(self.row), self.batch.effects(self.row)
        return ExplainedRow, (_Detached(self.cells, *known), 0, self.columns)


@dataclass(frozen=True)
class PlainReason:
    """One short rule that holds for a row and for few or no normal rows, with its evidence."""

    rule: PlainRule | None
    """None where no rule sets the row apart."""
    _evidence: Evidence
    normal_matched: int
    normal_checked: int
    chance: float
    """About the share of normal rows that stand as far from the others as this row does."""
    _source: ExplainedRow = field(compare=False, repr=False)
    alternatives: tuple[PlainRule, ...] = ()
    """Rules on other columns that set the row apart as well."""
    other_anomalies: int | None = None
    """How many other anomalies the rule matches. None from an Explainer, which knows of none."""
    equals: int | None = None
    """The position of a normal row that equals this one."""
    _summary_rule: tuple[int, float] | None = None  # a precise one: its number and its precision
    _is_tail: bool = False  # it was picked as an extreme, and noise has such extremes too

    @property
    def strong(self) -> bool:
        """Whether the row is unusual among the normal rows. That does not make it harmful."""
        return self.chance <= TUNING.strong_chance

    @property
    def verdict(self) -> ReasonVerdict:
        """One of four strings, from "like no normal row" to "looks ordinary"."""
        if self.strong:
            return ReasonVerdict.RARE if self.normal_matched else ReasonVerdict.UNLIKE
        # The extremes of a tail always share a precise rule, having been picked by it.
        precise = is_precise((self.other_anomalies or 0) + 1, self.normal_matched)
        if self._summary_rule or (precise and not self._is_tail):
            return ReasonVerdict.PRECISE
        return ReasonVerdict.ORDINARY

    @property
    def importance(self) -> dict[str, float]:
        """Each column's share of the row's oddness, largest first."""
        return self._source.batch.importance(self._source.row)

    @property
    def counterfactual(self) -> dict[str, Any] | None:
        """Values for a few columns that would make the row normal, or None."""
        return {change.column: change.usual for change in effects_of(self).changes} or None

    def __str__(self) -> str:
        return "no rule sets this row apart" if self.rule is None else str(self.rule)


def is_precise(anomalies: int, normal: int) -> bool:
    return anomalies >= max(TUNING.precise_anomalies, TUNING.precise_share * (anomalies + normal))


def most_important(reason: PlainReason, columns: int) -> dict[str, float]:
    return reason._source.batch.importance(reason._source.row, columns)


def effects_of(reason: PlainReason) -> Effects:
    """A row that looks ordinary needs no change, unless it is to satisfy a detector."""
    effects = reason._source.batch.effects(reason._source.row)
    needed = effects.by_detector or reason.verdict != ReasonVerdict.ORDINARY
    return effects if needed else Effects((), False)
