"""Why one row is odd."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.table import Table
from sapwood.reasons.evidence import Evidence
from sapwood.reasons.tuning import TUNING
from sapwood.rules.rule import PlainRule


class ReasonVerdict(StrEnum):
    UNLIKE = "like no normal row"
    RARE = "like few normal rows"
    PRECISE = "fits a precise rule"
    UNSURE = "somewhat unusual"
    ORDINARY = "looks ordinary"


class CellChange(NamedTuple):
    column: str
    actual: Any
    usual: Any


class Effects(NamedTuple):
    """The columns that make a row odd, and the changes that would undo that, if any were found."""

    shares: dict[str, float]  # the largest first
    changes: tuple[CellChange, ...]
    by_detector: bool


class ExplainedRow(NamedTuple):
    """A row among those explained with it, for all of which more is worked out when asked for."""

    table: Table
    row: int
    effects: Callable[[int], Effects]
    rarest_first: Callable[[int], list[str]]
    columns: tuple[str, ...]  # that its rule tests

    @property
    def cells(self) -> Table:
        return self.table.select(self.columns).take(np.array([self.row]))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the row's values in its rule's columns, and no other rows."""
        effects, ranked = [self.effects(self.row)], [self.rarest_first(self.row)]
        return ExplainedRow, (self.cells, 0, effects.__getitem__, ranked.__getitem__, self.columns)


@dataclass(frozen=True)
class PlainReason:
    """One short rule that holds for a row and for few or no normal rows, with its evidence."""

    rule: PlainRule | None
    """None where the row looks ordinary, and any rule would probably be luck."""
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

    @property
    def strong(self) -> bool:
        """Whether the row is unusual among the normal rows. That does not make it harmful."""
        return self.chance <= TUNING.strong_chance

    @property
    def verdict(self) -> ReasonVerdict:
        """One of five strings, from "like no normal row" to "looks ordinary"."""
        if self.rule is None:
            return ReasonVerdict.ORDINARY
        if self.strong:
            return ReasonVerdict.RARE if self.normal_matched else ReasonVerdict.UNLIKE
        if self._summary_rule or is_precise((self.other_anomalies or 0) + 1, self.normal_matched):
            return ReasonVerdict.PRECISE
        return ReasonVerdict.UNSURE

    @property
    def importance(self) -> dict[str, float]:
        """Each column's share of the row's oddness, largest first. Those with none come last."""
        shares, columns = effects_of(self).shares, self._source.rarest_first(self._source.row)
        return shares | {name: shares.get(name, 0.0) for name in columns}

    @property
    def counterfactual(self) -> dict[str, Any] | None:
        """Values for a few columns that would make the row normal, or None."""
        return {change.column: change.usual for change in effects_of(self).changes} or None

    def __str__(self) -> str:
        return rule_text(self)


def rule_text(reason: PlainReason) -> str:
    return "no rule sets this row apart" if reason.rule is None else str(reason.rule)


def is_precise(anomalies: int, normal: int) -> bool:
    return anomalies >= max(TUNING.precise_anomalies, TUNING.precise_share * (anomalies + normal))


def effects_of(reason: PlainReason) -> Effects:
    return reason._source.effects(reason._source.row)
