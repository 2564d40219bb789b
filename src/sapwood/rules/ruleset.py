"""An ordered set of rules: a row matches the set if it matches any of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np

from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError, require_choice
from sapwood.base.options import FileKeywords, FileOptions, LabelKeywords, SearchKeywords
from sapwood.base.output import PathLike, refuse_overwrite, to_json, write_text
from sapwood.rules import document, sigma, sql
from sapwood.rules.matching import all_hold, columns_needed, read_columns
from sapwood.rules.measures import MEASURES, HeldOut
from sapwood.rules.rule import Rule
from sapwood.table.labels import LabelChoice
from sapwood.table.spelling.decide import Habits

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Origin:
    """What reading new data takes from the data that rules were found on."""

    labels: LabelChoice | None = None
    habits: Habits = Habits()
    path: Path | None = None


class RuleSet(Sequence[Rule]):
    """An immutable sequence of rules. Sets are equal when their rules are."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._rules = tuple(rules)
        if not all(isinstance(rule, Rule) for rule in self._rules):
            raise InputError("A rule set takes a list of rules.")
        self._notes: tuple[str, ...] = ()
        self._held_out: HeldOut | None = None
        self._origin = Origin()

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, assumed or found suspect on the way to these rules."""
        return self._notes

    @property
    def held_out(self) -> HeldOut | None:
        """Precision and recall of the search that made this set, on rows that it did not see."""
        return self._held_out

    def rank(self, by: str = "lift") -> "RuleSet":
        """The rules from best to worst by lift, precision, support, recall or boost."""
        scored = zip(self._measured(by), self._measured("recall"), self, strict=True)
        ranked = [rule for *_, rule in sorted(scored, key=lambda row: (-row[0], -row[1]))]
        return found_rules(ranked, self._notes, self._origin, self._held_out)

    def filter(self, by: str, *, above: float) -> "RuleSet":
        """The rules whose measure is greater than `above`."""
        scored = zip(self._measured(by), self, strict=True)
        return self._part(rule for score, rule in scored if score > above)

    def predict(self, data: Any, **options: Unpack[FileKeywords]) -> Bools:
        """For each row of the data, whether any rule matches it."""
        needed = columns_needed(condition for rule in self for condition in rule.conditions)
        table = read_columns(data, needed, FileOptions(**options), self._origin.habits)
        matched = np.zeros(table.height, dtype=bool)
        for rule in self:
            matched |= all_hold(rule.conditions, table)
        return matched

    def apply(self, data: Any, **options: Unpack[FileKeywords]) -> Any:
        """The data with two more columns: `rule`, the first rule that matches, and `rules`, all."""
        from sapwood.tasks.applying import apply_rules

        return apply_rules(self, data, FileOptions(**options))

    def measure(self, data: Any, labels: Any, **options: Unpack[LabelKeywords]) -> "RuleSet":
        """The same rules, with their stats counted on this data."""
        from sapwood.tasks.applying import measure_rules

        return measure_rules(self, data, labels, dict(options))

    def select(self, data: Any, labels: Any = None, **options: Unpack[SearchKeywords]) -> "RuleSet":
        """A few of these rules, each chosen for anomalies that those before it do not cover."""
        from sapwood.tasks.summarizing import rework

        return rework("select", self, data, labels, dict(options))

    def refine(self, data: Any, labels: Any = None, **options: Unpack[SearchKeywords]) -> "RuleSet":
        """These rules joined, tightened and pruned into fewer and more precise ones."""
        from sapwood.tasks.summarizing import rework

        return rework("refine", self, data, labels, dict(options))

    def with_alternatives(
        self, data: Any, labels: Any = None, **options: Unpack[SearchKeywords]
    ) -> "RuleSet":
        """The same rules, each with others that describe its anomalies by different columns."""
        from sapwood.tasks.summarizing import rework

        return rework("alternatives", self, data, labels, dict(options))

    def to_sql(self, dialect: str, *, table: str | None = None) -> str:
        """A boolean expression, never NULL. With `table`, a query that says which rule fired."""
        conditions = [rule.conditions for rule in self]
        return (
            sql.any_sql(conditions, dialect)
            if table is None
            else sql.query(conditions, dialect, table)
        )

    def to_sigma(self, *, logsource: dict[str, str] | None = None) -> str:
        """One Sigma rule for each rule, as YAML documents."""
        return sigma.to_sigma(self._rules, logsource)

    def save(self, path: PathLike) -> None:
        """Write the rules file, which `sapwood.load` reads."""
        origin = self._origin
        refuse_overwrite(path, origin.path)
        saved = document.Saved(
            self._rules, self._notes, self._held_out, origin.labels, origin.habits
        )
        write_text(path, to_json(document.write(saved)))

    def plot(
        self,
        data: Any = None,
        labels: Any = None,
        ax: "Axes | None" = None,
        **options: Unpack[LabelKeywords],
    ) -> "Axes":
        """Draw each rule's anomalies and normal rows, by its stats or in this data."""
        from sapwood.views.plots import plot_rule_set

        measured = self if data is None else self.measure(data, labels, **options)
        measured._measured("recall")
        return plot_rule_set(measured, ax)

    def _measured(self, by: str) -> list[float]:
        require_choice("The measure", by, MEASURES)
        if any(rule.stats is None for rule in self):
            raise InputError("These rules have no stats. Call measure(data, labels) first.")
        scores = [getattr(rule.stats, MEASURES[by]) for rule in self]
        if None in scores:
            raise InputError("Only a forest's aggregated rules have a confidence boost.")
        return scores

    def _part(self, rules: Iterable[Rule]) -> "RuleSet":
        """The held-out figures belong to the whole set, so a part does not keep them."""
        rules = tuple(rules)
        return found_rules(
            rules, self._notes, self._origin, self._held_out if rules == self._rules else None
        )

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

    def __repr__(self) -> str:
        from sapwood.views.notebook import rule_set_text

        return rule_set_text(self)

    def _repr_html_(self) -> str:
        from sapwood.views.notebook import rule_set_html

        return rule_set_html(self)


def found_rules(
    rules: Iterable[Rule], notes: Iterable[str], origin: Origin, held_out: HeldOut | None = None
) -> RuleSet:
    found = RuleSet(rules)
    found._notes, found._origin, found._held_out = tuple(notes), origin, held_out
    return found


def origin_of(rules: RuleSet) -> Origin:
    return rules._origin


def load(path: PathLike) -> RuleSet:
    """Read a rules file. It is plain JSON, and loading it runs no code."""
    saved = document.read(Path(path).expanduser())
    return found_rules(saved.rules, saved.notes, Origin(saved.labels, saved.habits), saved.held_out)
