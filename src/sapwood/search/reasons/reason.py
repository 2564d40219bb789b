"""Why one row is odd."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from sapwood.base.options import LabelKeywords
from sapwood.rules.document import describe_condition
from sapwood.rules.rule import Rule
from sapwood.table.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STRONG_CHANCE = 0.05


class Scene(NamedTuple):
    """What a picture of a reason shows."""

    normal: Table  # a sample
    explained: Table
    row: int


@dataclass(frozen=True, repr=False)
class Reason:
    """One short rule that holds for a row and for few or no normal rows, with its evidence."""

    rule: Rule | None
    """None where no rule sets the row apart."""
    evidence: str
    normal_matched: int
    normal_checked: int
    chance: float
    """About the share of normal rows that stand as far from the others as this row does."""
    alternatives: tuple[Rule, ...] = ()
    """Rules on other columns that set the row apart as well."""
    other_anomalies: int | None = None
    """How many other anomalies the rule matches. None from an Explainer, which knows of none."""
    equals: int | None = None
    """The position of a normal row that equals this one."""
    _scene: Scene | None = field(default=None, compare=False)

    @property
    def strong(self) -> bool:
        """Whether the row is unusual among the normal rows. That does not make it harmful."""
        return self.chance <= STRONG_CHANCE

    def plot(
        self,
        data: Any = None,
        labels: Any = None,
        ax: "Axes | None" = None,
        **options: Unpack[LabelKeywords],
    ) -> "Axes":
        """Draw the row and its rule over the normal rows, or over this data."""
        from sapwood.views.plots import plot_reason

        return plot_reason(self.rule, self._scene, data, labels, ax, dict(options))

    def __str__(self) -> str:
        return "no rule sets this row apart" if self.rule is None else str(self.rule)

    def __repr__(self) -> str:
        return f"Reason({self}; {strength(self)}. {self.evidence})"

    def _repr_html_(self) -> str:
        from sapwood.views.notebook import reason_html

        return reason_html(self)


def strength(reason: Reason) -> str:
    return "strong" if reason.strong else "weak"


def describe_reason(reason: Reason) -> dict[str, Any]:
    def describe(rule: Rule | None) -> list[dict[str, Any]]:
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
