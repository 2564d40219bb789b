"""Why one row is odd."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sapwood.base.errors import InputError
from sapwood.base.options import LabelOptions, resolve, with_options
from sapwood.data.rule_set import Origin
from sapwood.public.rule import Rule, public_rule, sample_for
from sapwood.search.population import Sample
from sapwood.search.reasons.reason import PlainReason
from sapwood.views.importance import plot_importance
from sapwood.views.plots import plot_rule
from sapwood.views.reasons import reason_html

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Reason(PlainReason):
    """One short rule that holds for a row and for few or no normal rows, with its evidence."""

    rule: Rule | None
    alternatives: tuple[Rule, ...]

    @with_options
    def plot(
        self,
        data: Any = None,
        labels: Any = None,
        ax: "Axes | None" = None,
        **options: Unpack[LabelOptions],
    ) -> "Axes":
        """Draw the row and its rule over the normal rows, or over this data."""
        if self.rule is None:
            raise InputError("No rule sets this row apart, so there is nothing to draw.")
        batch, row, columns = self._source
        height = batch.normal.height
        sample = Sample.of(batch.normal.select(columns), np.zeros(height, dtype=bool), [height, 0])
        if data is not None:
            sample = sample_for(self.rule, data, resolve(options, labels))
        return plot_rule(self.rule, sample, ax, batch.table.take(np.array([row])))

    def plot_importance(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the columns that matter most for this row."""
        return plot_importance(self.importance, "What makes this row odd", ax)

    def _repr_html_(self) -> str:
        return reason_html(self)


def public_reason(reason: PlainReason, origin: Origin) -> Reason:
    rule = reason.rule and public_rule(reason.rule, origin)
    alternatives = tuple(public_rule(other, origin) for other in reason.alternatives)
    return replace(Reason(**vars(reason)), rule=rule, alternatives=alternatives)
