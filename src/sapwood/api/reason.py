"""Why one row is odd."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sapwood.api.rule import Rule, population_for, public_rule
from sapwood.base.errors import InputError
from sapwood.base.options import LabelOptions, resolve, with_options
from sapwood.base.running import Run
from sapwood.engines.population import InMemory, Population
from sapwood.reasons.reason import PlainReason
from sapwood.report.importance import plot_importance
from sapwood.report.plots import plot_rule
from sapwood.report.reasons import reason_html
from sapwood.rules.rule_set import Origin

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Reason(PlainReason):
    """One short rule that holds for a row and for few or no normal rows, with its evidence."""

    rule: Rule | None
    alternatives: tuple[Rule, ...]
    _population: Population | None = None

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
        batch, row, columns = self._source
        own = batch.table.select(columns).take(np.array([row]))
        rows = self._population or InMemory.of(own.take(slice(0)), np.zeros(0, dtype=bool), Run())
        if data is not None:
            rows = population_for(self.rule, data, resolve(options, labels))
        return plot_rule(self.rule, rows, ax, own)

    def plot_importance(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the columns that matter most for this row."""
        return plot_importance(self.importance, "What makes this row odd", ax)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no other rows."""
        return vars(self) | {"_population": None}

    def _repr_html_(self) -> str:
        return reason_html(self)


def public_reason(reason: PlainReason, origin: Origin, population: Population) -> Reason:
    rule = reason.rule and public_rule(reason.rule, origin)
    alternatives = tuple(public_rule(other, origin) for other in reason.alternatives)
    public = replace(Reason(**vars(reason)), rule=rule, alternatives=alternatives)
    vars(public).update(_population=population)
    return public
