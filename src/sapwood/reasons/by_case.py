"""The reason for a row that the built-in detector flagged with its whole case.

No cell of such a row need be odd. Its rule names the case, and its evidence is the case's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.table import Table
from sapwood.detect.cases import NO_CASE, Case, Cases
from sapwood.detect.cells import OddCell
from sapwood.engines.population import Rows
from sapwood.features.feature import Feature
from sapwood.features.thresholds import condition_on
from sapwood.reasons.evidence import Evidence, Remark
from sapwood.reasons.reason import Effects, ExplainedRow, PlainReason
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule
from sapwood.rules.tree import Field
from sapwood.stats.rarity import tail_probability


@dataclass(frozen=True)
class CaseReasons:
    cases: Cases
    normal: Table  # with the columns that tell the cases apart

    @classmethod
    def of(cls, cases: Cases, normal: Rows) -> "CaseReasons":
        return cls(cases, normal.table.select(cases.columns).take(normal.members))

    def explain(
        self, table: Table, by_themselves: Callable[[Ints], list[PlainReason]]
    ) -> list[PlainReason]:
        """Give each flagged row a reason. Those in no case are explained `by_themselves`."""
        places, found = self.cases.of(table), dict[int, PlainReason]()
        for place in np.unique(places[places != NO_CASE]).tolist():
            case = self.cases.each[place]
            if case.oddities and not isinstance(case.oddities[0], OddCell):
                found.update(self._of_case(case, table, np.flatnonzero(places == place)))
        if len(others := np.setdiff1d(np.arange(table.height), list(found))):
            found.update(zip(others.tolist(), by_themselves(others), strict=True))
        return [found[row] for row in range(table.height)]

    def _of_case(self, case: Case, table: Table, rows: Ints) -> Iterator[tuple[int, PlainReason]]:
        assert case.key
        conditions, clock = [_condition(case.key, "in", case.entity)], self.cases.log.clock
        own = self.normal.take(all_hold(conditions, self.normal))
        if own.height:
            conditions += [_condition(clock, ">=", case.start), _condition(clock, "<=", case.end)]
        matched, checked = int(all_hold(conditions, own).sum()), self.normal.height

        # What the case did is to blame. Where it only has too many rows, who did it is.
        names = [getattr(case.oddities[0], "column", None) or case.key.name]
        effects = Effects(dict.fromkeys(names, 1.0), (), by_detector=True)
        source = ExplainedRow(
            table, 0, lambda _: effects, lambda _: names, tested_columns(*conditions)
        )
        evidence = Evidence(Remark.IN_A_CASE, oddities=case.oddities)
        chance = min(float(np.exp(-case.surprise)), tail_probability(matched, checked).item())
        reason = PlainReason(PlainRule(conditions), evidence, matched, checked, chance, source)
        return ((row, replace(reason, _source=source._replace(row=row))) for row in rows.tolist())


def _condition(field: Field, op: str, value: object) -> Condition:
    return condition_on(Feature("column", (field.name,), (field.column,)), op, value)
