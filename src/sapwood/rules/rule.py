"""A rule: conditions that must all hold."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError
from sapwood.base.options import FileKeywords, FileOptions, LabelKeywords
from sapwood.rules.condition import Condition
from sapwood.rules.matching import all_hold, columns_needed, read_columns
from sapwood.rules.measures import Stats
from sapwood.rules.sql import rule_sql
from sapwood.table.spelling.decide import Habits

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, init=False)
class Rule:
    """Conditions joined by `and`. Rules are equal when their conditions are.

    `stats` holds counts on some table, if the rule was measured. `alternatives` are rules on
    other columns that describe the same anomalies.
    """

    conditions: tuple[Condition, ...]
    stats: Stats | None = field(compare=False)
    alternatives: tuple["Rule", ...] = field(compare=False)

    def __init__(
        self,
        conditions: Iterable[Condition],
        stats: Stats | None = None,
        alternatives: Iterable["Rule"] = (),
    ) -> None:
        conditions = tuple(conditions)
        if not conditions or not all(isinstance(item, Condition) for item in conditions):
            raise InputError("A rule needs a list of one or more conditions.")
        vars(self).update(conditions=conditions, stats=stats, alternatives=tuple(alternatives))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the rule reads, each once."""
        return tuple(dict.fromkeys(name for item in self.conditions for name in item.columns))

    def matches(self, data: Any, **options: Unpack[FileKeywords]) -> Bools:
        """For each row of the data, whether all the conditions hold."""
        needed = columns_needed(self.conditions)
        return all_hold(
            self.conditions, read_columns(data, needed, FileOptions(**options), Habits())
        )

    def to_sql(self, dialect: str) -> str:
        """A boolean expression, never NULL, for duckdb, sqlite, postgres or spark."""
        return rule_sql(self.conditions, dialect)

    def plot(
        self, data: Any, labels: Any, ax: "Axes | None" = None, **options: Unpack[LabelKeywords]
    ) -> "Axes":
        """Draw normal rows against anomalies, with the rule's threshold or box."""
        from sapwood.views.plots import plot_rule

        return plot_rule(self, data, labels, ax, dict(options))

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))

    def __repr__(self) -> str:
        return f"Rule({self})"
