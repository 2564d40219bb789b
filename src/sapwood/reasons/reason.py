"""Why one row is odd."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from sapwood.base.table import Table
from sapwood.rules.rule import PlainRule
from sapwood.rules.rules_file import describe_condition

STRONG_CHANCE = 0.05
UNLIKE, PRECISE, ORDINARY = "like no normal row", "fits a precise rule", "looks ordinary"

_PRECISE_SHARE = 0.8
_PRECISE_ANOMALIES = 5
_DESCRIBED_COLUMNS = 50


class Change(NamedTuple):
    column: str
    own: Any
    usual: Any


class Effects(NamedTuple):
    """The changes that make a row normal, if any were found, and whether a detector says so."""

    changes: tuple[Change, ...]
    by_detector: bool


class Batch(Protocol):
    """Rows that were explained together, and what their reasons work out when asked."""

    @property
    def normal(self) -> Table: ...
    @property
    def table(self) -> Table: ...
    def importance(self, row: int, most: int | None = None) -> dict[str, float]: ...
    def effects(self, row: int) -> Effects: ...


@dataclass(frozen=True)
class _Detached:
    normal: Table
    table: Table
    shares: dict[str, float]
    known: Effects

    def importance(self, _: int, most: int | None = None) -> dict[str, float]:
        return dict(islice(self.shares.items(), most))

    def effects(self, _: int) -> Effects:
        return self.known


class Source(NamedTuple):
    batch: Batch
    row: int
    columns: tuple[str, ...]  # of the rule

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the row's own values in its rule's columns, and no other rows."""
        own = self.batch.table.select(self.columns).take(np.array([self.row]))
        known = self.batch.importance(self.row), self.batch.effects(self.row)
        detached = _Detached(own.take(slice(0, 0)), own, *known)
        return Source, (detached, 0, self.columns)


@dataclass(frozen=True, repr=False)
class PlainReason:
    """One short rule that holds for a row and for few or no normal rows, with its evidence."""

    rule: PlainRule | None
    """None where no rule sets the row apart."""
    evidence: str
    normal_matched: int
    normal_checked: int
    chance: float
    """About the share of normal rows that stand as far from the others as this row does."""
    _source: Source = field(compare=False)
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
        return self.chance <= STRONG_CHANCE

    @property
    def verdict(self) -> str:
        """One of "like no normal row", "fits a precise rule" and "looks ordinary"."""
        if self.strong:
            return UNLIKE
        precise = is_precise((self.other_anomalies or 0) + 1, self.normal_matched)
        return PRECISE if precise or self._summary_rule else ORDINARY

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

    def __repr__(self) -> str:
        return f"Reason({self}; {strength(self)}. {self.evidence})"


def is_precise(anomalies: int, normal: int) -> bool:
    return anomalies >= max(_PRECISE_ANOMALIES, _PRECISE_SHARE * (anomalies + normal))


def strength(reason: PlainReason) -> str:
    return {UNLIKE: "strong: ", PRECISE: "", ORDINARY: "weak: "}[reason.verdict] + reason.verdict


def most_important(reason: PlainReason, columns: int) -> dict[str, float]:
    return reason._source.batch.importance(reason._source.row, columns)


def effects_of(reason: PlainReason) -> Effects:
    """A row that looks ordinary needs no change, unless it is to satisfy a detector."""
    effects = reason._source.batch.effects(reason._source.row)
    return effects if effects.by_detector or reason.verdict != ORDINARY else Effects((), False)


def describe_reason(reason: PlainReason) -> dict[str, Any]:
    def describe(rule: PlainRule | None) -> list[dict[str, Any]]:
        return [] if rule is None else list(map(describe_condition, rule.conditions))

    names = (
        *("evidence", "normal_matched", "normal_checked", "other_anomalies"),
        *("chance", "strong", "verdict", "equals", "counterfactual"),
    )
    return {
        "text": str(reason),
        "conditions": describe(reason.rule),
        **{name: getattr(reason, name) for name in names},
        "importance": most_important(reason, _DESCRIBED_COLUMNS),
        "alternatives": [
            {"text": str(other), "conditions": describe(other)} for other in reason.alternatives
        ],
    }
