"""An ordered set of rules: a row matches the set if it matches any of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

import polars as pl

from sapwood.api.exporting import exported
from sapwood.api.monitoring import Monitoring
from sapwood.api.rule import Rule, public_rule
from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError, require_choice
from sapwood.base.notes import Severity, worded
from sapwood.base.options import (
    FileOptions,
    MatchOptions,
    MeasureOptions,
    Names,
    SearchOptions,
    resolve,
    with_options,
)
from sapwood.base.output import PathLike, refuse_overwrite, write_text
from sapwood.export.backends import BACKENDS
from sapwood.export.dialects import DIALECTS
from sapwood.monitor.alerts import alerts_of
from sapwood.monitor.applying import apply_rules, predict
from sapwood.monitor.comparing import monitor
from sapwood.monitor.new_data import measured, only_settled, open_labelled
from sapwood.prepare.flagging import has_labels
from sapwood.report.charts.plots import plot_rule_set
from sapwood.report.records.findings import rules_frame
from sapwood.report.terminal.cards import rule_set_html, rule_set_text
from sapwood.rules import rules_text
from sapwood.rules.measures import MEASURES, HeldOut
from sapwood.rules.rule import are_typed, windows_in
from sapwood.rules.rule_set import Origin, PlainRuleSet, require_detecting
from sapwood.summary.reworking import rework

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class RuleSet(Sequence[Rule]):
    """An immutable sequence of rules, or of their texts. Sets are equal when their rules are."""

    def __init__(self, rules: str | Iterable[Rule | str] = ()) -> None:
        if isinstance(rules, str):
            rules = public_rules(rules_text.parse_lines(rules))
        self._rules = tuple(Rule(rule) if isinstance(rule, str) else rule for rule in rules)
        if not all(isinstance(rule, Rule) for rule in self._rules):
            raise InputError("A rule set takes a list of rules, or of their texts.")
        origins = {id(rule._origin): rule._origin for rule in self._rules}.values()
        if len({origin.is_allow_list for origin in origins}) > 1:
            raise InputError("Rules of an allow-list cannot be in one set with rules that detect.")
        self._plain = PlainRuleSet(self._rules, reduce(Origin.plus, origins or [Origin()]))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, assumed or found suspect on the way to these rules."""
        return worded(self._plain.notes)

    @property
    def held_out(self) -> HeldOut | None:
        """Precision and recall of the search that made this set, on rows that it did not see."""
        return self._plain.held_out

    def rank(self, by: str = "lift") -> "RuleSet":
        """The rules from best to worst by lift, precision, support, recall or boost."""
        scored = zip(self._measured(by), self._measured("recall"), self, strict=True)
        ranked = [rule for *_, rule in sorted(scored, key=lambda row: (-row[0], -row[1]))]
        held_out = self.held_out
        if held_out and held_out.times_found:
            found = dict(zip(self, held_out.times_found, strict=True))
            held_out = replace(held_out, times_found=tuple(found[rule] for rule in ranked))
        return public_rules(replace(self._plain, rules=ranked, held_out=held_out, tally=None))

    def filter(self, by: str, *, above: float) -> "RuleSet":
        """The rules whose measure is greater than `above`."""
        scored = zip(self._measured(by), self, strict=True)
        return self._part(rule for score, rule in scored if score > above)

    @with_options
    def predict(self, data: Any, **options: Unpack[MatchOptions]) -> Bools:
        """For each row of the data, whether any rule matches it."""
        return predict(self._plain, data, resolve(options)) > 0

    @with_options
    def apply(self, data: Any, **options: Unpack[MatchOptions]) -> Any:
        """The data with two more columns: `rule`, the first rule that matches, and `rules`, all."""
        return apply_rules(self._plain, data, resolve(options))

    @with_options
    def alerts(
        self,
        data: Any,
        history: Any = None,
        *,
        per: str | None = None,
        time: str | None = None,
        **options: Unpack[FileOptions],
    ) -> pl.DataFrame:
        """A row for each entity and day that a rule matches: entity, start, end, rows, rules.

        The entity and the clock are those that the rules were found by, or `per` and `time`.
        """
        resolved = resolve({**options, "history": history, "per": per, "time": time})
        return alerts_of(self._detecting("alerts"), data, resolved)[0]

    @with_options
    def measure(
        self, data: Any, labels: Any = None, **options: Unpack[MeasureOptions]
    ) -> "RuleSet":
        """The same rules, with their stats counted on this data.

        Typed rules are settled against it. With no labels, that is all that is done.
        """
        resolved = resolve(options, labels)
        if are_typed(self) and not has_labels(resolved):
            return public_rules(only_settled(self._plain, data, resolved))
        return public_rules(measured(open_labelled(self._plain, data, resolved))[0])

    @with_options
    def monitor(
        self,
        data: Any,
        labels: Any = None,
        *,
        every: str | timedelta | None = None,
        ignore: Names = None,
        **options: Unpack[MeasureOptions],
    ) -> "Monitoring[RuleSet]":
        """How often each rule fires and, with labels, how precise it is, then and now.

        `every` is a period such as "1d", by the column `time` or else the likeliest. Rules that
        are suggested for uncovered anomalies do not use the columns in `ignore`.
        """
        resolved = resolve({**options, "ignore": ignore}, labels)
        return Monitoring(monitor(self._detecting("monitor"), data, resolved, every), public_rules)

    @with_options
    def select(self, data: Any, labels: Any = None, **options: Unpack[SearchOptions]) -> "RuleSet":
        """A few of these rules, each chosen for anomalies that those before it do not cover."""
        return public_rules(
            rework("select", self._detecting("select"), data, resolve(options, labels))
        )

    @with_options
    def refine(self, data: Any, labels: Any = None, **options: Unpack[SearchOptions]) -> "RuleSet":
        """These rules joined, tightened and pruned into fewer and more precise ones."""
        return public_rules(
            rework("refine", self._detecting("refine"), data, resolve(options, labels))
        )

    @with_options
    def with_alternatives(
        self, data: Any, labels: Any = None, **options: Unpack[SearchOptions]
    ) -> "RuleSet":
        """The same rules, each with others that describe its anomalies by different columns."""
        return public_rules(
            rework(
                "alternatives", self._detecting("with_alternatives"), data, resolve(options, labels)
            )
        )

    def to_frame(self) -> pl.DataFrame:
        """A row for each rule: its counts, and the recall and precision of the rules up to it."""
        self._measured("recall")
        return rules_frame(self._tallied)

    def to_sql(self, dialect: str, table: str | None = None) -> str:
        """A boolean expression, never NULL. With `table`, a query that says which rule fired."""
        require_choice("The dialect", dialect, DIALECTS)
        return exported(self, self._plain.origin, dialect, table=table)

    def to_sigma(self, logsource: dict[str, str] | None = None) -> str:
        """One Sigma rule for each rule, as YAML documents."""
        return exported(self, self._plain.origin, "sigma", logsource=logsource)

    def to_query(
        self,
        name: str,
        pipeline: PathLike | None = None,
        *,
        logsource: dict[str, str] | None = None,
        table: str | None = None,
    ) -> str:
        """Queries for splunk, esql or kusto. `pipeline` is a pySigma file that maps field names."""
        require_choice("The query language", name, BACKENDS)
        settings = {"table": table, "pipeline": pipeline, "logsource": logsource}
        return exported(self, self._plain.origin, name, **settings)

    def save(self, path: PathLike) -> None:
        """Write the complete record as JSON or, if the name ends in .txt, a rule on each line."""
        refuse_overwrite(path, self._plain.origin.path)
        write_text(path, rules_text.contents_for(Path(path), self._plain))

    @with_options
    def plot(
        self,
        data: Any = None,
        labels: Any = None,
        ax: "Axes | None" = None,
        **options: Unpack[MeasureOptions],
    ) -> "Axes":
        """Draw each rule's anomalies and normal rows, by its stats or in this data."""
        counted = self if data is None else self.measure(data, labels, **options)
        counted._measured("recall")
        return plot_rule_set(counted, ax)

    @cached_property
    def _tallied(self) -> PlainRuleSet:
        """What each rule adds depends on their order, so a set in a new order is counted again."""
        plain, rows = self._plain, self._plain.origin.rows
        if plain.tally or rows is None or not all(rule.stats for rule in self):
            return plain
        return replace(plain, tally=rows.with_windows(windows_in(self)).tally(self._rules))

    def _detecting(self, method: str) -> PlainRuleSet:
        return require_detecting(self._plain, method)

    def _measured(self, by: str) -> list[float]:
        require_choice("The measure", by, MEASURES)
        if any(rule.stats is None for rule in self):
            raise InputError("These rules have no stats. Call measure(data, labels) first.")
        scores = [getattr(rule.stats, MEASURES[by]) for rule in self]
        if None in scores:
            raise InputError("Only a forest's aggregated rules have a confidence boost.")
        return scores

    def _part(self, rules: Iterable[Rule]) -> "RuleSet":
        """A part keeps the notes on columns, but no figure or note that is about the whole set."""
        rules = tuple(rules)
        if rules == self._rules:
            return self
        notes = [
            n for n in self._plain.notes if n.columns and n.template.severity > Severity.OUTCOME
        ]
        tally, is_head = self._plain.tally, rules == self._rules[: len(rules)]
        tally = tally.head(len(rules)) if tally and is_head else None
        part = replace(self._plain, rules=rules, notes=notes, tally=tally)
        return public_rules(replace(part, held_out=None, together=None))

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> "RuleSet": ...
    def __getitem__(self, index: int | slice) -> "Rule | RuleSet":
        return self._part(self._rules[index]) if isinstance(index, slice) else self._rules[index]

    def __len__(self) -> int:
        return len(self._rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleSet) and self._rules == other._rules

    def __hash__(self) -> int:
        return hash(self._rules)

    @property
    def _shown(self) -> PlainRuleSet:
        """A forest's rules are many and ranked, and are shown by the measures that rank them."""
        is_forest = any(rule.stats and rule.stats.confidence_boost is not None for rule in self)
        return self._plain if is_forest else self._tallied

    def __repr__(self) -> str:
        return rule_set_text(self._shown)

    def _repr_html_(self) -> str:
        return rule_set_html(self._shown)


def public_rules(plain: PlainRuleSet) -> RuleSet:
    public = RuleSet(public_rule(rule, plain.origin) for rule in plain.rules)
    public._plain = plain
    return public


def load(path: PathLike) -> RuleSet:
    """Read a rules file, as JSON or as text. Loading it runs no code."""
    return public_rules(rules_text.load(Path(path)))
