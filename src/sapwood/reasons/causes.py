"""A precise rule of the summary as the reason for a row that looks ordinary by itself.

Such a row's own box is probably luck, whereas the other anomalies bear the summary's rule out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Ints
from sapwood.base.table import Table
from sapwood.base.words import exact, printable, rounded, shorten
from sapwood.engines.population import Rows, any_match
from sapwood.reasons.drafts import Draft, as_written, of_rule
from sapwood.reasons.reason import is_precise
from sapwood.rules.condition import Condition, lower, term_text, tested_columns
from sapwood.rules.evaluate import all_hold, evaluate
from sapwood.rules.rule import PlainRule
from sapwood.rules.terms import TERMS
from sapwood.rules.tests import value_text


class Cause(NamedTuple):
    draft: Draft  # the rule, with only the row's own value left in each list
    number: int  # in the summary
    precision: float


@dataclass(frozen=True)
class Causes:
    summary: Callable[[], Sequence[PlainRule]]  # it is found only if a row needs it
    normal: Rows
    anomalies: Table | None  # if they are all at hand

    @cached_property
    def _precise(self) -> dict[int, tuple[PlainRule, float]]:
        return {
            number: (rule, stats.precision)
            for number, rule in enumerate(self.summary(), 1)
            if (stats := rule.stats)
            and is_precise(stats.anomalies, stats.matched - stats.anomalies)
        }

    def any_fits(self, table: Table) -> Bools:
        return any_match([rule for rule, _ in self._precise.values()], table)

    def to_send(self) -> "Causes":
        """For another process, which needs only the normal rows that the rules match."""
        table, members = self.normal.table, self.normal.members
        kept = members[self.any_fits(table)[members]]
        normal = self.normal._replace(
            table=table.take(kept), positions=kept, members=np.arange(len(kept))
        )
        return Causes(partial(list, self.summary()), normal, None)

    def of_rows(self, table: Table, rows: Ints) -> dict[int, Cause]:
        """The first precise rule that each of these rows fits, if it fits one."""
        causes: dict[int, Cause] = {}
        for number, (rule, precision) in self._precise.items() if len(rows) else ():
            own = table.select(tested_columns(*rule.conditions)).take(rows)
            fits = all_hold(rule.conditions, own)
            if fitting := rows[fits].tolist():
                drafts = self._drafts(rule, own.take(np.flatnonzero(fits)))
                causes |= {fitting[at]: Cause(draft, number, precision) for at, draft in drafts}
            rows = rows[~fits]
        return causes

    def _drafts(self, rule: PlainRule, own: Table) -> Iterator[tuple[int, Draft]]:
        normal = _matched(rule, self.normal.table, self.normal.members)
        anomalies = None if self.anomalies is None else _matched(rule, self.anomalies)
        alike, evidence = defaultdict(list), _own_values(rule, own)
        narrowed = (_narrowed(condition, own) for condition in rule.conditions)
        for at, narrow in enumerate(zip(*narrowed, strict=True)):
            alike[narrow].append(at)
        for narrow, places in alike.items():
            matched = int(all_hold(narrow, normal).sum())
            count = None if anomalies is None else int(all_hold(narrow, anomalies).sum())
            for at in places:
                yield at, of_rule(PlainRule(narrow), evidence[at], matched, count)


def _matched(rule: PlainRule, table: Table, among: Ints | None = None) -> Table:
    fits = all_hold(rule.conditions, table)
    return table.select(tested_columns(*rule.conditions)).take(
        np.flatnonzero(fits) if among is None else among[fits[among]]
    )


def _narrowed(condition: Condition, rows: Table) -> list[Condition]:
    """For each row, a list cut down to the first of its values that the row has."""
    narrowed = [condition] * rows.height
    if isinstance(condition.value, tuple) and not condition.op.startswith("not"):
        for value in reversed(condition.value):
            single = replace(condition, value=(value,))
            for at in np.flatnonzero(all_hold([single], rows)):
                narrowed[at] = single
    return narrowed


def _own_values(rule: PlainRule, rows: Table) -> list[str]:
    said = []
    for condition in {(c.term, tested_columns(c)): c for c in rule.conditions}.values():
        values = evaluate(lower(condition).value, rows)
        name = shorten(term_text(condition))
        said.append([f"{name} is {_shown(condition, value)}" for value in as_written(values)])
    return [printable(f"In this row, {' and '.join(own)}.") for own in zip(*said, strict=True)]


def _shown(condition: Condition, value: object) -> str:
    if value is None:
        return "missing"
    if isinstance(value, str) or condition.term == "weekday":
        return shorten(value_text(TERMS[condition.term], value), 200)
    return shorten(exact(value), 200) if condition.term == "column" else rounded(value)[0]
