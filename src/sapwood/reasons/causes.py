"""A precise rule of the summary as the reason for a row that looks ordinary by itself.

The box found for such a row is probably luck, whereas other anomalies bear the summary's rule out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.table import Table
from sapwood.engines.population import Rows, any_match
from sapwood.reasons.drafts import ReasonDraft, Support
from sapwood.reasons.evidence import Remark
from sapwood.reasons.reason import is_precise
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule


class Cause(NamedTuple):
    draft: ReasonDraft  # the rule, with only this row's value left in each list
    number: int  # in the summary
    precision: float


@dataclass(frozen=True)
class Causes:
    summary: Sequence[PlainRule]
    normal: Rows
    anomalies: Table | None  # if they are all at hand

    @cached_property
    def _precise(self) -> dict[int, tuple[PlainRule, float]]:
        return {
            number: (rule, stats.precision)
            for number, rule in enumerate(self.summary, 1)
            if (stats := rule.stats)
            and is_precise(stats.anomalies, stats.matched - stats.anomalies)
        }

    def to_send(self) -> "Causes":
        """For another process, which needs only the normal rows that the rules match."""
        table, members = self.normal.table, self.normal.members
        kept = members[any_match([rule for rule, _ in self._precise.values()], table)[members]]
        normal = self.normal._replace(
            table=table.take(kept), positions=kept, members=np.arange(len(kept))
        )
        return Causes(self.summary, normal, None)

    def of_rows(self, table: Table, rows: Ints) -> dict[int, Cause]:
        """The first precise rule that each of these rows fits, if it fits one."""
        causes: dict[int, Cause] = {}
        for number, (rule, precision) in self._precise.items() if len(rows) else ():
            tested = table.select(tested_columns(*rule.conditions)).take(rows)
            fits = all_hold(rule.conditions, tested)
            if fitting := rows[fits].tolist():
                drafts = self._drafts(rule, tested.take(np.flatnonzero(fits)))
                causes |= {fitting[at]: Cause(draft, number, precision) for at, draft in drafts}
            rows = rows[~fits]
        return causes

    def _drafts(self, rule: PlainRule, fitting: Table) -> Iterator[tuple[int, ReasonDraft]]:
        normal = _matched(rule, self.normal.table, self.normal.members)
        anomalies = None if self.anomalies is None else _matched(rule, self.anomalies)
        alike = defaultdict(list)
        narrowed = (_narrowed(condition, fitting) for condition in rule.conditions)
        for at, narrow in enumerate(zip(*narrowed, strict=True)):
            alike[narrow].append(at)
        for narrow, places in alike.items():
            matched = int(all_hold(narrow, normal).sum())
            count = None if anomalies is None else int(all_hold(narrow, anomalies).sum())
            support = partial(Support, Remark.FROM_SUMMARY, (), count)
            draft = ReasonDraft(PlainRule(narrow), (), matched, False, support)
            yield from ((at, draft) for at in places)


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
