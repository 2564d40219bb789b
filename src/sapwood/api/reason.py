"""Why one row is odd."""

from typing import TYPE_CHECKING, Any, Unpack

from sapwood.api.rule import Rule, opened_for, public_rule
from sapwood.base.errors import InputError
from sapwood.base.options import LabelOptions, resolve, with_options
from sapwood.base.output import plain
from sapwood.engines.memory import InMemory
from sapwood.engines.population import Population
from sapwood.reasons.reason import PlainReason, rule_text
from sapwood.report.charts.importance import plot_importance
from sapwood.report.charts.plots import plot_rule
from sapwood.report.records.reasons import describe_reason
from sapwood.report.terminal.reasons import reason_html
from sapwood.report.words.reason_evidence import evidence_text
from sapwood.report.words.reasons import strength
from sapwood.rules.rule_set import Origin

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Reason(PlainReason):
    """One short rule that holds for a row and for few or no normal rows, with its evidence."""

    rule: Rule | None
    alternatives: tuple[Rule, ...]
    _population: Population | None = None

    @property
    def evidence(self) -> str:
        """The row's values and the usual ones, in words."""
        return evidence_text(self)

    def to_dict(self) -> dict[str, Any]:
        """The whole reason, in the types of strict JSON."""
        return dict(plain(describe_reason(self)))

    @with_options
    def plot(
        self,
        data: Any = None,
        labels: Any = None,
        ax: "Axes | None" = None,
        **options: Unpack[LabelOptions],
    ) -> "Axes":
        """Draw the row and its rule over the rows that it was compared with, or over this data."""
        if self.rule is None:
            raise InputError("No rule sets this row apart, so there is nothing to draw.")
        row = self._source.cells
        rows = self._population or InMemory.of(row.take(slice(0)))
        guard = self.rule._origin.guard
        if data is not None:
            new = opened_for(self.rule, data, resolve(options, labels))
            rows, guard = new.flagged().population, new.saved.origin.guard
        return plot_rule(self.rule, rows, guard, ax, row)

    def plot_importance(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the columns that matter most for this row."""
        return plot_importance(self.importance, "What makes this row odd", ax)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no other rows."""
        return vars(self) | {"_population": None}

    def __str__(self) -> str:
        return f"{rule_text(self)}  [{strength(self)}]"

    def __repr__(self) -> str:
        return f"Reason({rule_text(self)}; {strength(self)}. {self.evidence})"

    def _repr_html_(self) -> str:
        return reason_html(self)


def public_reason(reason: PlainReason, origin: Origin, population: Population) -> Reason:
    rule = reason.rule and public_rule(reason.rule, origin)
    alternatives = tuple(public_rule(other, origin) for other in reason.alternatives)
    public = Reason(**vars(reason))
    vars(public).update(rule=rule, alternatives=alternatives, _population=population)
    return public
