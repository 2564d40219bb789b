"""Tests of one column: a few values, or a range.

Each sort of test can `split` alerts, to leave true anomalies out, and can `enclose` false alerts,
to leave out whatever is unlike them.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.rules.condition import Condition

HIDING_COST = 200  # one hidden anomaly outweighs so many suppressed false alerts
SURPRISE = 2.0  # nats of evidence, beyond those that picking the best of many accounts for
RARE = 0.005  # what so few of a rule's false alerts have is left out, and still alerts
MOST = 0.5  # a tighter test is taken wherever it keeps this share of a rule's false alerts
_MOST_VALUES = 50
_FEWEST_OF_A_VALUE = 5

MakeCondition = Callable[[str, Any], Condition]


class Alerts(NamedTuple):
    """Some rows of a sample, with how many false alerts and true anomalies each stands for."""

    rows: Ints
    false: Floats
    true: Floats

    def take(self, kept: Bools) -> "Alerts":
        places = np.flatnonzero(kept)  # several times quicker than three passes with the mask
        return Alerts(self.rows[places], self.false[places], self.true[places])

    def within(self, limits: Iterable["Limit"]) -> "Alerts":
        alerts = self
        for limit in limits:
            alerts = alerts.take(limit.holds(alerts.rows))
        return alerts

    def keeps_most(self, limit: "Limit") -> bool:
        return bool(self.false[limit.holds(self.rows)].sum() >= MOST * self.false.sum())


class Limit(NamedTuple):
    conditions: tuple[Condition, ...]
    holds: Callable[[Ints], Bools]  # for rows of the sample
    choices: float = 0.0  # the log of how many such limits it was picked from
    is_listed: bool = False  # it names values, and so a kind of alert, where others cut one up


class Limits(Protocol):
    def split(self, alerts: Alerts) -> list[Limit]:
        """Limits that keep many false alerts and few anomalies."""

    def enclose(self, alerts: Alerts) -> Limit | None:
        """The tightest limit around the false alerts, or None if this sort does not suit them."""


def gain(false: Any, true: Any, among: Alerts) -> Any:
    """FOIL's: the false alerts kept, times how much likelier a row is then to be one."""
    before = among.false.sum() / (among.false.sum() + among.true.sum())
    return false * np.log(np.maximum(false, 1e-9) / np.maximum(false + true, 1e-9) / before)


@dataclass(frozen=True)
class ListedValues:
    """Categories, networks or beginnings of a text."""

    codes: Ints  # 0 is missing, or a value that no rule may name
    distinct: pl.Series  # by code, from 1
    op: str
    make: MakeCondition

    @classmethod
    def of(cls, values: pl.Series, op: str, make: MakeCondition) -> "ListedValues":
        codes = values.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        distinct = values.drop_nulls().unique().sort()
        return cls(codes, distinct, op, make)

    def split(self, alerts: Alerts) -> list[Limit]:
        """The two most gainful values, and the best that is clear of anomalies."""
        ranked, clear = self._ranked(alerts)
        picks = dict.fromkeys([*ranked[:2], *clear[:1]])
        return [self._limit([code], math.log(len(ranked))) for code in picks]

    def clear_values(self, alerts: Alerts, most_evidence: float) -> list[Limit]:
        """One list of the values that are clear of anomalies, if there are any."""
        ranked, clear = self._ranked(alerts)
        if not len(clear):
            return []
        # A value that luck left clear must not ride on the others.
        codes = self.codes[alerts.rows]
        rest = ~np.isin(codes, clear)
        rate = np.count_nonzero(alerts.true[rest]) / (np.count_nonzero(rest) + 1)
        evidence = -np.bincount(codes)[clear] * math.log1p(-rate)
        needed = min(math.log(len(ranked)) + SURPRISE, most_evidence)
        clear = clear[evidence >= needed][:_MOST_VALUES]
        choices = math.log(math.comb(len(ranked), len(clear)))
        return [self._limit(clear, choices)] if len(clear) else []

    def enclose(self, alerts: Alerts) -> Limit | None:
        """None where the values are open-ended, so that a list would miss most later alerts."""
        codes, counts = self._by_frequency(alerts)
        if counts[counts > 1].sum() < MOST * np.count_nonzero(alerts.false):
            return None
        return self._limit(codes[counts >= min(RARE * counts.sum(), counts[0])])

    def commonest(self, alerts: Alerts, most: int = _MOST_VALUES) -> Limit | None:
        codes, _ = self._by_frequency(alerts)
        return self._limit(codes[:most]) if len(codes) else None

    def _by_frequency(self, alerts: Alerts) -> tuple[Ints, Ints]:
        """The codes of the false alerts' commonest values, and how many alerts have each."""
        codes = self.codes[alerts.rows[alerts.false > 0]]
        codes, counts = np.unique(codes[codes > 0], return_counts=True)
        order = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
        return codes[order], counts[order]

    def _ranked(self, alerts: Alerts) -> tuple[Ints, Ints]:
        """The codes that several false alerts have, by gain, and those of them that are clear."""
        codes = self.codes[alerts.rows]
        false, true = np.bincount(codes, alerts.false), np.bincount(codes, alerts.true)
        usual = np.flatnonzero(np.bincount(codes, alerts.false > 0) >= _FEWEST_OF_A_VALUE)
        usual = usual[usual > 0]
        ranked = usual[np.argsort(-gain(false[usual], true[usual], alerts), kind="stable")]
        return ranked, ranked[false[ranked] >= HIDING_COST * true[ranked]]

    def _limit(self, codes: Any, choices: float = 0.0) -> Limit:
        condition = self.make(self.op, [self.distinct[int(code) - 1] for code in codes])
        is_named = np.zeros(len(self.distinct) + 1, dtype=bool)
        is_named[codes] = True
        return Limit((condition,), lambda rows: is_named[self.codes[rows]], choices, is_listed=True)


class ListedNumbers(ListedValues):
    """Whole numbers, which are listed where a range would mostly hold others, as for ports."""

    def enclose(self, alerts: Alerts) -> Limit | None:
        codes, counts = self._by_frequency(alerts)
        if len(codes) == _MOST_VALUES or (counts == 1).sum() > RARE * counts.sum() + 1:
            return None
        numbers = self.distinct.gather(codes - 1).to_numpy()
        if len(codes) > 2 and len(codes) > MOST * np.ptp(numbers):
            return None
        return super().enclose(alerts)


@dataclass(frozen=True)
class Ranged:
    """Numbers. A range has both its ends, so that a new extreme is outside it."""

    values: Floats  # NaN is missing
    make: MakeCondition
    has_floor: bool = True  # a text's length needs none

    def split(self, alerts: Alerts) -> list[Limit]:
        finite = alerts.take(np.isfinite(self.values[alerts.rows]))
        if not finite.false.any() or not self.has_floor:
            return []
        distinct, codes = np.unique(self.values[finite.rows], return_inverse=True)
        false, true = np.bincount(codes, finite.false), np.bincount(codes, finite.true)
        spans = []
        for cost in (
            HIDING_COST * max(1, false.sum()),
            HIDING_COST,
            false.sum() / max(true.sum(), 1),
        ):
            sums = np.r_[0, np.cumsum(false - cost * true)]
            end = int(np.argmax(sums - np.minimum.accumulate(sums)))
            spans += [slice(int(np.argmin(sums[:end])), end)] if end else []
        if not spans:
            return []
        # Only the best, so that a gap that luck left between anomalies is judged among its like.
        best = max(spans, key=lambda span: gain(false[span].sum(), true[span].sum(), alerts))
        low, high = distinct[best][[0, -1]]
        return [self._limit(low, high, alerts, math.log(np.count_nonzero(true) + 1))]

    def enclose(self, alerts: Alerts) -> Limit | None:
        values = self.values[alerts.rows[alerts.false > 0]]
        finite = np.sort(values[np.isfinite(values)])
        if not len(finite):
            return None
        # A few strays far from the rest would stretch the range over much that was never seen.
        strays = int(RARE / 2 * len(finite))
        low, high = finite[strays], finite[-1 - strays]
        near = finite[(finite >= low - (high - low) / 2) & (finite <= high + (high - low) / 2)]
        return self._limit(near[0], near[-1], alerts)

    def _limit(self, low: float, high: float, alerts: Alerts, choices: float = 0.0) -> Limit:
        true = self.values[alerts.rows[alerts.true > 0]]
        width = high - low if self.has_floor else high
        top = _rounded_up(high, width, true[true > high].min(initial=math.inf))
        bottom = -_rounded_up(-low, width, -true[true < low].max(initial=-math.inf))
        if not self.has_floor:
            return Limit((self.make("<=", top),), lambda rows: self.values[rows] <= top)
        ends = [("in", top)] if top == bottom else [(">=", bottom), ("<=", top)]
        return Limit(
            tuple(self.make(*end) for end in ends),
            lambda rows: (self.values[rows] >= bottom) & (self.values[rows] <= top),
            choices,
        )


def _rounded_up(end: float, width: float, short_of: float) -> float:
    """To two digits of itself or of the range's width, or more if that would reach an anomaly.

    >>> _rounded_up(1234.5, 1000, math.inf), _rounded_up(1234.5, 1000, 1250), _rounded_up(7, 0, 9)
    (1300, 1240, 7)
    """
    size, rounded = min(abs(end), width), float(end)
    if size:
        coarsest = 1 - math.floor(math.log10(size))
        places = range(coarsest, min(coarsest + 12, 300))
        above = (round(math.ceil(end * 10.0**at) / 10.0**at, at) for at in places)
        rounded = next((value for value in above if end <= value < short_of), rounded)
    return int(rounded) if rounded.is_integer() and abs(rounded) < 2**53 else rounded
