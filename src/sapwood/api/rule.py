"""A rule: conditions that must all hold."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

from sapwood.api.exporting import exported
from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError, require_choice
from sapwood.base.options import MatchOptions, MeasureOptions, Options, resolve, with_options
from sapwood.export.dialects import DIALECTS
from sapwood.monitor.applying import predict
from sapwood.monitor.new_data import open_labelled
from sapwood.monitor.new_rows import NewRows
from sapwood.report.charts.plots import plot_rule
from sapwood.rules.condition import Condition
from sapwood.rules.export_facts import ExportFacts
from sapwood.rules.language import parse_rule
from sapwood.rules.measures import Stats
from sapwood.rules.rule import PlainRule, windows_in
from sapwood.rules.rule_set import Origin, PlainRuleSet

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Rule(PlainRule):
    """Conditions joined by `and`, given as text or one by one. Rules are equal when those are.

    >>> Rule("fare > 50 AND city == 'Oslo'")
    Rule(fare > 50 and city = Oslo)

    `stats` holds counts on some table, if the rule was measured. `alternatives` are rules on
    other columns that describe the same anomalies.
    """

    alternatives: tuple["Rule", ...]
    _origin = Origin()

    def __init__(
        self,
        conditions: str | Iterable[Condition],
        stats: Stats | None = None,
        alternatives: Iterable[PlainRule] = (),
        cautions: Iterable[str] = (),
        _export_facts: ExportFacts | None = None,
    ) -> None:
        if isinstance(conditions, str):
            conditions = parse_rule(conditions)
        super().__init__(conditions, stats, alternatives, cautions, _export_facts)

    @with_options
    def matches(self, data: Any, **options: Unpack[MatchOptions]) -> Bools:
        """For each row of the data, whether all the conditions hold."""
        return predict(PlainRuleSet([self], self._origin), data, resolve(options)) > 0

    def to_sql(self, dialect: str, table: str | None = None) -> str:
        """A boolean expression, never NULL, for duckdb, sqlite, postgres or spark.

        With `table`, a query on it, which a term over earlier rows needs.
        """
        require_choice("The dialect", dialect, DIALECTS)
        return exported([self], self._origin, dialect, table=table)

    @with_options
    def plot(
        self,
        data: Any = None,
        labels: Any = None,
        ax: "Axes | None" = None,
        **options: Unpack[MeasureOptions],
    ) -> "Axes":
        """Draw normal rows against anomalies, with the rule's threshold or box.

        With no data, they are the rows that the rule was found on, or last measured on.
        """
        if data is not None:
            new = opened_for(self, data, resolve(options, labels))
            guard = new.saved.origin.guard
            return plot_rule(new.saved.rules[0], new.flagged().population, guard, ax)
        if self._origin.rows is None:
            raise InputError("This rule comes with no rows, so give the data and its labels.")
        rows = self._origin.rows.with_windows(windows_in([self]))
        return plot_rule(self, rows, self._origin.guard, ax)


def public_rule(rule: PlainRule, origin: Origin) -> Rule:
    public = Rule(rule.conditions)
    alternatives = tuple(public_rule(other, origin) for other in rule.alternatives)
    vars(public).update(vars(rule), alternatives=alternatives, _origin=origin)
    return public


def opened_for(rule: Rule, data: Any, options: Options) -> NewRows:
    """Open labelled rows with the rule's columns, to draw it on."""
    return open_labelled(PlainRuleSet([PlainRule(rule.conditions)], rule._origin), data, options)
