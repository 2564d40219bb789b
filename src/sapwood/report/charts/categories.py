"""An axis of values, words or networks, as conditions that any population can count."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Floats
from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.report.charts.scale import Conditions, presence, values_of
from sapwood.rules.addresses import PRIVATE_NETWORKS
from sapwood.rules.condition import Condition, term_text, tested_columns
from sapwood.rules.evaluate import all_hold, holds
from sapwood.rules.quoting import quoted
from sapwood.rules.terms import TERMS, WEEKDAYS
from sapwood.rules.tests import TESTS, Containment, value_text

_NAMED, _OTHERS = 7, 4  # categories that the condition names, and that it does not
_COMMON, _FEWEST = 0.03, 5  # of the other rows; a rarer value of many says nothing
_LONGEST_VALUE = 300


class Category(NamedTuple):
    """The rows that pass `test`, less those of each `unless`: parts of them that do not overlap."""

    label: str
    inside: bool  # the rule
    test: Conditions
    unless: Conditions = ()

    def rows(self, table: Table) -> Bools:
        rows = all_hold(self.test, table)
        for condition in self.unless:
            rows &= ~holds(condition, table)
        return rows


@dataclass(frozen=True)
class Categories:
    """For one condition that is no bound. Those inside the rule come first, but for weekdays."""

    condition: Condition
    each: tuple[Category, ...]

    @classmethod
    def of(cls, condition: Condition, table: Table, odd: Bools, guard: Guard) -> "Categories":
        present, negated = presence(condition), condition.op.startswith("not ")
        gaps = Category("(missing)", condition.op == "is missing", (), (present,))
        if condition.value is None:
            each = [Category("(present)", not gaps.inside, (present,)), gaps]
            return cls(condition, tuple(sorted(each, key=lambda one: not one.inside)))
        named = replace(condition, op=condition.op.removeprefix("not "))
        if condition.term == "weekday":
            days = (_one_of(named, day, (day in named.value) != negated) for day in WEEKDAYS)
            return cls(condition, (*days, gaps))
        rest = Category("all others", negated, (present,), (named,))
        if named.op == "consists of":  # its value is one alphabet, and not several choices
            return cls(condition, (Category("only these characters", True, (named,)), rest, gaps))
        if named.op == "in network":
            rest = rest._replace(test=(replace(named, op="not in network"),), unless=())
            gaps = Category("(no address)", False, (), (named, *rest.test))
        each = [
            *_named(named, table.take(odd != negated), not negated),
            *_others(named, rest, table, guard),
        ]
        return cls(condition, (*sorted(each, key=lambda one: not one.inside), gaps))

    @property
    def name(self) -> str:
        return term_text(self.condition)

    @property
    def spans(self) -> list[tuple[float, float]]:
        """The runs of categories that the rule takes."""
        ends = np.flatnonzero(np.diff([0, *(one.inside for one in self.each), 0])) - 0.5
        return list(zip(ends[::2].tolist(), ends[1::2].tolist(), strict=True))

    def place(self, table: Table) -> Floats:
        """A text may have several of the words, and goes with the first."""
        return np.array(np.argmax([one.rows(table) for one in self.each], axis=0), dtype=float)

    def only(self, kept: Bools) -> "Categories":
        return replace(self, each=tuple(one for at, one in enumerate(self.each) if kept[at]))


def _named(condition: Condition, table: Table, inside: bool) -> list[Category]:
    """The condition's own values, from the commonest in the table."""
    if condition.value == PRIVATE_NETWORKS:
        return [Category("private", inside, (condition,))]
    each = [_one_of(condition, value, inside) for value in condition.value]
    each.sort(key=lambda one: -np.count_nonzero(one.rows(table)))
    if len(each) > _NAMED + 1:
        rest = [one.test[0].value[0] for one in each[_NAMED:]]
        each[_NAMED:] = [Category(f"{len(rest):,} more", inside, (replace(condition, value=rest),))]
    return each


def _others(condition: Condition, rest: Category, table: Table, guard: Guard) -> list[Category]:
    """The commonest values that the condition does not name, and then the rest."""
    if condition.kind == "list":
        return [rest]
    values = values_of(condition, table).filter(rest.rows(table)).alias("value")
    counts = values.value_counts().sort("count", "value", descending=[True, False])
    least = max(_COMMON * len(values), _FEWEST)
    common = [
        value
        for value, rows in counts.head(_OTHERS).iter_rows()
        if (counts.height <= _OTHERS or rows >= least) and _fits(condition, value, guard)
    ]
    if not common:
        return [rest]
    equal = replace(condition, op="in", value=common)
    each = [_one_of(equal, value, rest.inside) for value in common]
    return [*each, rest._replace(unless=(*rest.unless, equal))]


def _fits(condition: Condition, value: Any, guard: Guard) -> bool:
    """Whether a value from the data can be put into a query, and shown as it is."""
    if any(guard.shown(column, value) != value for column in tested_columns(condition)):
        return False
    if isinstance(value, str) and (len(value) > _LONGEST_VALUE or not value.isprintable()):
        return False
    finite = not isinstance(value, float) or math.isfinite(value)
    return finite and TESTS["in"].accepts(TERMS[condition.term].gives(condition.kind), [value])


def _one_of(condition: Condition, value: Any, inside: bool) -> Category:
    label = value_text(TERMS[condition.term], value)
    if condition.op in Containment.ops:
        label = f"{condition.op} {quoted(value)}"
    return Category(label, inside, (replace(condition, value=[value]),))
