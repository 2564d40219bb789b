"""Tests of one column: a few values, or a range.

Each sort of test can `split` alerts, to leave true anomalies out, and can `enclose` false alerts,
to leave out whatever is unlike them.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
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
RowTest = Callable[[Ints], Bools]  # for rows of the sample


@dataclass(frozen=True)
class Side:
    """Some rows of a sample, with how many of the table's each stands for."""

    rows: Ints
    weights: Floats

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    def where(self, holds: RowTest) -> "Side":
        places = np.flatnonzero(holds(self.rows))  # quicker than two passes with the mask
        return Side(self.rows[places], self.weights[places])

    def within(self, limits: Iterable["Limit"]) -> "Side":
        return reduce(Side.where, (limit.holds for limit in limits), self)

    def keeps_most(self, limit: "Limit") -> bool:
        return self.where(limit.holds).total >= MOST * self.total


class Alerts(NamedTuple):
    false: Side
    true: Side

    @classmethod
    def of(cls, flags: Bools, weights: Floats) -> "Alerts":
        return cls._make(Side(np.flatnonzero(side), weights[side]) for side in (~flags, flags))

    def where(self, holds: RowTest) -> "Alerts":
        return Alerts(self.false.where(holds), self.true.where(holds))

    def within(self, limits: Iterable["Limit"]) -> "Alerts":
        return reduce(Alerts.where, (limit.holds for limit in limits), self)

    def outside(self, limits: Iterable["Limit"]) -> "Alerts":
        inside = np.concatenate([side.rows for side in self.within(limits)])
        return self.where(lambda rows: ~np.isin(rows, inside))

    def only_false(self) -> "Alerts":
        return self._replace(true=Side(self.true.rows[:0], self.true.weights[:0]))

    def by_value(self, values: Any) -> tuple[Any, Any, Any]:
        """List these rows' different values in order, with each one's false and true alerts."""
        distinct, codes = np.unique(
            values[np.r_[self.false.rows, self.true.rows]], return_inverse=True
        )
        sides = zip(np.split(codes, [len(self.false)]), self, strict=True)
        false, true = (np.bincount(own, side.weights, len(distinct)) for own, side in sides)
        return distinct, false, true


class Limit(NamedTuple):
    conditions: tuple[Condition, ...]
    holds: RowTest
    choices: float = 0.0  # the log of how many such limits it was picked from
    is_listed: bool = False  # it names values, and so a kind of alert, where others cut one up


class Limits(Protocol):
    def split(self, alerts: Alerts) -> list[Limit]:
        """Limits that keep many false alerts and few anomalies."""

    def enclose(self, alerts: Alerts) -> Limit | None:
        """The tightest limit around the false alerts, or None if this sort does not suit them."""


def gain(false: Any, true: Any, among: Alerts) -> Any:
    """FOIL's: the false alerts kept, times how much likelier a row is then to be one."""
    before = among.false.total / (among.false.total + among.true.total)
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
        false, true = (self._sums(side.rows)[clear] for side in alerts)
        other_true = len(alerts.true) - true.sum()
        rate = other_true / (other_true + len(alerts.false) - false.sum() + 1)
        evidence = -(false + true) * math.log1p(-rate)
        needed = min(math.log(len(ranked)) + SURPRISE, most_evidence)
        clear = clear[evidence >= needed][:_MOST_VALUES]
        choices = math.log(math.comb(len(ranked), len(clear)))
        return [self._limit(clear, choices)] if len(clear) else []

    def enclose(self, alerts: Alerts) -> Limit | None:
        """None where the values are open-ended, so that a list would miss most later alerts."""
        codes, counts = self._by_frequency(alerts.false)
        if counts[counts > 1].sum() < MOST * len(alerts.false):
            return None
        return self._limit(codes[counts >= min(RARE * counts.sum(), counts[0])])

    def commonest(self, false: Side, most: int = _MOST_VALUES) -> Limit | None:
        codes, _ = self._by_frequency(false)
        return self._limit(codes[:most]) if len(codes) else None

    def _sums(self, rows: Ints, weights: Floats | None = None) -> Any:
        """Count the rows that have each code, or sum their weights."""
        return np.bincount(self.codes[rows], weights, len(self.distinct) + 1)

    def _by_frequency(self, false: Side) -> tuple[Ints, Ints]:
        """The codes of the false alerts' commonest values, and how many alerts have each."""
        counts = self._sums(false.rows)
        codes = 1 + np.flatnonzero(counts[1:])
        codes = codes[np.argsort(-counts[codes], kind="stable")[:_MOST_VALUES]]
        return codes, counts[codes]

    def _ranked(self, alerts: Alerts) -> tuple[Ints, Ints]:
        """The codes that several false alerts have, by gain, and those of them that are clear."""
        false, true = (self._sums(side.rows, side.weights) for side in alerts)
        usual = 1 + np.flatnonzero(self._sums(alerts.false.rows)[1:] >= _FEWEST_OF_A_VALUE)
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
        codes, counts = self._by_frequency(alerts.false)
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
        finite = alerts.where(lambda rows: np.isfinite(self.values[rows]))
        if not finite.false or not self.has_floor:
            return []
        distinct, false, true = finite.by_value(self.values)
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
        values = self.values[alerts.false.rows]
        finite = np.sort(values[np.isfinite(values)])
        if not len(finite):
            return None
        # A few strays far from the rest would stretch the range over much that was never seen.
        strays = int(RARE / 2 * len(finite))
        low, high = finite[strays], finite[-1 - strays]
        near = finite[(finite >= low - (high - low) / 2) & (finite <= high + (high - low) / 2)]
        return self._limit(near[0], near[-1], alerts)

    def _limit(self, low: float, high: float, alerts: Alerts, choices: float = 0.0) -> Limit:
        true = self.values[alerts.true.rows]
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
