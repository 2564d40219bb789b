"""Why one row is odd."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sapwood.base.table import Table
from sapwood.export.rules_file import describe_condition
from sapwood.expr.rule import PlainRule

STRONG_CHANCE = 0.05


@dataclass(frozen=True)
class PlotData:
    """What a picture of a reason shows. All the reasons of one call share its tables."""

    normal: Table  # a sample
    explained: Table
    row: int
    columns: tuple[str, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the row's own values in its rule's columns, and no other data."""
        own = self.explained.select(self.columns).take(np.array([self.row]))
        return PlotData, (own.take(slice(0, 0)), own, 0, self.columns)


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
    alternatives: tuple[PlainRule, ...] = ()
    """Rules on other columns that set the row apart as well."""
    other_anomalies: int | None = None
    """How many other anomalies the rule matches. None from an Explainer, which knows of none."""
    equals: int | None = None
    """The position of a normal row that equals this one."""
    _plot_data: PlotData | None = field(default=None, compare=False)

    @property
    def strong(self) -> bool:
        """Whether the row is unusual among the normal rows. That does not make it harmful."""
        return self.chance <= STRONG_CHANCE

    def __str__(self) -> str:
        return "no rule sets this row apart" if self.rule is None else str(self.rule)

    def __repr__(self) -> str:
        return f"Reason({self}; {strength(self)}. {self.evidence})"


def strength(reason: PlainReason) -> str:
    return "strong" if reason.strong else "weak"


def describe_reason(reason: PlainReason) -> dict[str, Any]:
    def describe(rule: PlainRule | None) -> list[dict[str, Any]]:
        return [] if rule is None else list(map(describe_condition, rule.conditions))

    names = (
        "evidence",
        "normal_matched",
        "normal_checked",
        "other_anomalies",
        "chance",
        "strong",
        "equals",
    )
    return {
        "text": str(reason),
        "conditions": describe(reason.rule),
        **{name: getattr(reason, name) for name in names},
        "alternatives": [
            {"text": str(other), "conditions": describe(other)} for other in reason.alternatives
        ],
    }
