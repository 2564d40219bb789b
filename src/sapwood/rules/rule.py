"""A rule as a plain value. The public `Rule` adds the methods that need data or an export."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from sapwood.base.errors import InputError
from sapwood.rules.condition import Condition, columns_read, typed_of, windows_of
from sapwood.rules.export_facts import ExportFacts
from sapwood.rules.measures import Stats
from sapwood.rules.phrases import phrases
from sapwood.rules.window import Window


@dataclass(frozen=True, repr=False, init=False, eq=False)
class PlainRule:
    conditions: tuple[Condition, ...]
    stats: Stats | None
    alternatives: tuple["PlainRule", ...]
    cautions: tuple[str, ...]
    _export_facts: ExportFacts

    def __init__(
        self,
        conditions: Iterable[Condition],
        stats: Stats | None = None,
        alternatives: Iterable["PlainRule"] = (),
        cautions: Iterable[str] = (),
        _export_facts: ExportFacts | None = None,
    ) -> None:
        conditions = tuple(conditions)
        if not conditions or not all(isinstance(item, Condition) for item in conditions):
            raise InputError("A rule needs its text, or a list of one or more conditions.")
        vars(self).update(
            conditions=conditions,
            stats=stats,
            alternatives=tuple(alternatives),
            cautions=tuple(cautions),
            _export_facts=_export_facts or ExportFacts(),
        )

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the rule reads, each once."""
        return tuple(columns_read(*self.conditions))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlainRule) and self.conditions == other.conditions

    def __hash__(self) -> int:
        return hash(self.conditions)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:  # thousands of reasons may share a rule
        return " and ".join(phrase.text for phrase in phrases(self.conditions))

    def __repr__(self) -> str:
        return f"Rule({self})"


def export_facts_of(rule: PlainRule) -> ExportFacts:
    return rule._export_facts


def with_export_facts(rule: PlainRule, facts: ExportFacts) -> PlainRule:
    return replace(rule, _export_facts=facts)


def conditions_in(rules: Iterable[PlainRule]) -> list[Condition]:
    """Those of the rules and of their alternatives."""
    return [c for main in rules for rule in (main, *main.alternatives) for c in rule.conditions]


def are_typed(rules: Iterable[PlainRule]) -> bool:
    """Test whether some condition is yet to be settled against data."""
    return any(map(typed_of, conditions_in(rules)))


def windows_in(rules: Iterable[PlainRule]) -> list[Window]:
    """The terms over earlier rows that the rules and their alternatives test, each once."""
    return list(dict.fromkeys(windows_of(*conditions_in(rules))))
