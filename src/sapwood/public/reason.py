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
        if self.rule is None or (shown := self._plot_data) is None:
            raise InputError("No rule sets this row apart, so there is nothing to draw.")
        height = shown.normal.height
        sample = Sample.of(shown.normal, np.zeros(height, dtype=bool), [height, 0])
        if data is not None:
            sample = sample_for(self.rule, data, resolve(options, labels))
        return plot_rule(self.rule, sample, ax, shown.explained.take(np.array([shown.row])))

    def _repr_html_(self) -> str:
        return reason_html(self)


def public_reason(reason: PlainReason, origin: Origin) -> Reason:
    rule = reason.rule and public_rule(reason.rule, origin)
    alternatives = tuple(public_rule(other, origin) for other in reason.alternatives)
    return replace(Reason(**vars(reason)), rule=rule, alternatives=alternatives)
