"""Saved rules then and now, and rules for the anomalies that they leave uncovered."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from sapwood.base.arrays import Ints
from sapwood.base.notes import Note
from sapwood.monitor.drift import Drift
from sapwood.monitor.new_rows import NewRows
from sapwood.monitor.uncovered import rules_for_uncovered
from sapwood.rules.alert_rates import AlertRates
from sapwood.rules.measures import Stats
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.alerting import ALL, ANY

Measure: TypeAlias = Literal["support", "precision", "recall", "alerts"]

CHANCES_A_DAY = 1e9  # a rate is tested as a share: alerts among so many chances of one


class Standing(StrEnum):
    BLIND = "blind"
    DRIFT = "drift"
    BURST = "burst"
    TOO_FEW = "too few to tell"
    NO_DRIFT = "no drift"
    UNKNOWN = "unknown"


class Finding(NamedTuple):
    rule: int  # its position, or ANY for the rules as a whole
    measure: Measure
    change: Drift
    since: datetime | None  # None where it holds for the whole file

    @property
    def then_and_now(self) -> tuple[float, float]:
        """What was expected and what came: shares, or alerts a day."""
        then, now = self.change.then, self.change.now
        scale = min(now.whole, CHANCES_A_DAY) if self.measure == "alerts" else 1
        return then.value * scale, now.value * scale


class Periods(NamedTuple):
    starts: list[datetime]
    counts: Ints  # by period, then as in a timeline
    firsts: Ints  # each one's place in the timeline


@dataclass
class ThenAndNow:
    saved: PlainRuleSet
    labelled: bool
    flagged_by: str
    counts: Ints  # by rule, then ANY and ALL; normal rows and anomalies
    clock: str | None
    periods: Periods | None
    findings: list[Finding]
    undecided: set[int]  # rules with a large change, on rows too few to tell it from chance
    notes: list[Note]
    new: NewRows
    alerts: AlertRates | None  # where there is an entity and a clock

    @property
    def drifted(self) -> bool:
        return bool(self.blind) or any(finding.change.lasting for finding in self.findings)

    @property
    def blind(self) -> list[int]:
        return self.new.blind

    @property
    def uncovered(self) -> int | None:
        return int(self.counts[ALL, 1] - self.counts[ANY, 1]) if self.labelled else None

    @cached_property
    def suggested(self) -> PlainRuleSet:
        return rules_for_uncovered(self.new, self.uncovered or 0)

    def stats(self, rule: int) -> Stats:
        return as_stats(self.counts, rule)

    def verdict(self, rule: int) -> Standing:
        if rule in self.blind:
            return Standing.BLIND
        lasting = [f.change.lasting for f in self.findings if f.rule == rule]
        if lasting:
            return Standing.DRIFT if any(lasting) else Standing.BURST
        if rule in self.undecided:
            return Standing.TOO_FEW
        return Standing.NO_DRIFT if self.saved.rules[rule].stats else Standing.UNKNOWN


def as_stats(counts: Ints, rule: int) -> Stats:
    return Stats(*(int(n) for row in (rule, ALL) for n in (counts[row].sum(), counts[row, 1])))
