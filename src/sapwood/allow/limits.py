"""Positive tests of one column: a few values, a range, or what a text is made of.

Each sort of test can `split` rows, to leave true anomalies out, and can `enclose` false alerts,
to leave out whatever is unlike them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.rules.alphabet import CHARACTER_CLASSES, SEPARATOR, SEPARATOR_FIRST
from sapwood.rules.condition import Condition

HIDING_COST = 200  # one hidden anomaly outweighs so many suppressed false alerts
SURPRISE = 2.0  # nats of evidence, beyond those that picking the best of many accounts for
MOST_LISTED = 20  # values or separators
_FEWEST_OF_A_VALUE = 5
_ENCLOSING_VALUES = 10
_ENCLOSED = 0.98  # of the false alerts
_RARE = 0.005  # a separator, or a number far from the rest, in so few false alerts is left out
_RARELY_FIRST = 0.05  # paths and options begin with a separator, so that needs more support

MakeCondition = Callable[[str, Any], Condition]


class Alerts(NamedTuple):
    """Some rows of a sample, with how many false alerts and true anomalies each stands for."""

    rows: Ints
    false: Floats
    true: Floats

    def take(self, kept: Bools) -> "Alerts":
        return Alerts(self.rows[kept], self.false[kept], self.true[kept])

    def within(self, limits: Sequence["Limit"]) -> "Alerts":
        alerts = self
        for limit in limits:
            alerts = alerts.take(limit.holds(alerts.rows))
        return alerts


class Limit(NamedTuple):
    conditions: tuple[Condition, ...]
    holds: Callable[[Ints], Bools]  # for rows of the sample
    choices: float = 0.0  # the log of how many such limits it was picked from


class Limits(Protocol):
    def split(self, alerts: Alerts, *, lists: bool) -> list[Limit]:
        """Limits that keep many false alerts and few anomalies. With `lists`, of many values."""

    def enclose(self, alerts: Alerts) -> Limit | None:
        """The tightest limit that keeps nearly all the false alerts, if a short one does."""


def gain(false: Any, true: Any, among: Alerts) -> Any:
    """FOIL's: the false alerts kept, times how much likelier a row is then to be one."""
    before = among.false.sum() / (among.false.sum() + among.true.sum())
    return false * np.log(np.maximum(false, 1e-9) / np.maximum(false + true, 1e-9) / before)


@dataclass(frozen=True)
class ListedValues:
    """Categories, networks or beginnings of a text."""

    codes: Ints  # 0 is missing
    distinct: pl.Series  # by code, from 1
    op: str
    make: MakeCondition

    @classmethod
    def of(cls, values: pl.Series, op: str, make: MakeCondition) -> "ListedValues":
        codes = values.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        distinct = values.drop_nulls().unique().sort()
        return cls(codes, distinct, op, make)

    def split(self, alerts: Alerts, *, lists: bool) -> list[Limit]:
        codes = self.codes[alerts.rows]
        false, true = np.bincount(codes, alerts.false), np.bincount(codes, alerts.true)
        usual = np.flatnonzero(np.bincount(codes, alerts.false > 0) >= _FEWEST_OF_A_VALUE)
        usual = usual[usual > 0]
        best = usual[np.argsort(-gain(false[usual], true[usual], alerts), kind="stable")]
        clean = best[false[best] >= HIDING_COST * true[best]]
        if lists and len(clean):  # a value that luck left clean must not ride on the others
            rest = ~np.isin(codes, clean)
            rate = np.count_nonzero(alerts.true[rest]) / (np.count_nonzero(rest) + 1)
            evidence = -np.bincount(codes)[clean] * math.log1p(-rate)
            clean = clean[evidence >= math.log(len(usual)) + SURPRISE]
        clean = clean[: MOST_LISTED if lists else 1]
        picks = dict.fromkeys([tuple(best[:1]), tuple(best[1:2]), tuple(clean)])
        return [self._limit(p, math.log(math.comb(len(usual), len(p)))) for p in picks if p]

    def enclose(self, alerts: Alerts) -> Limit | None:
        false = np.bincount(self.codes[alerts.rows], alerts.false)
        commonest = np.argsort(-false[1:], kind="stable")[:_ENCLOSING_VALUES] + 1
        commonest = commonest[false[commonest] > _RARE * false.sum()]
        return self._limit(commonest) if false[commonest].sum() >= _ENCLOSED * false.sum() else None

    def commonest(self, alerts: Alerts) -> Limit | None:
        """The one value that most false alerts have."""
        false = np.bincount(self.codes[alerts.rows], alerts.false)[1:]
        return self._limit([false.argmax() + 1]) if false.any() else None

    def _limit(self, codes: Any, choices: float = 0.0) -> Limit:
        condition = self.make(self.op, [self.distinct[int(code) - 1] for code in codes])
        return Limit((condition,), lambda rows: np.isin(self.codes[rows], codes), choices)


@dataclass(frozen=True)
class Ranged:
    """Numbers. A range has both its ends, so that a new extreme is outside it."""

    values: Floats  # NaN is missing
    make: MakeCondition
    has_floor: bool = True  # a text's length needs none

    def split(self, alerts: Alerts, *, lists: bool) -> list[Limit]:  # noqa: ARG002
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
        if len(finite) < _ENCLOSED * len(values):
            return None
        strays = int(_RARE / 2 * len(finite))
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


@dataclass(frozen=True)
class Composed:
    """Texts, by the items that `consists of` would need to let each through."""

    items: Sequence[str]
    needs: Ints  # a bit for each item, and the next one where no list of them would do
    make: MakeCondition

    @classmethod
    def of(cls, texts: pl.Series, is_false: Bools, make: MakeCondition) -> "Composed":
        runs = texts.str.extract_all(SEPARATOR).list.unique()
        counts = runs.filter(pl.Series(is_false)).explode().drop_nulls().alias("run").value_counts()
        counts = counts.filter(~pl.col("run").str.contains(r"[\x00-\x08]"))  # SQL cannot name all
        separators = (
            counts.sort(["count", "run"], descending=[True, False])["run"].head(55).to_list()
        )
        items = [*CHARACTER_CLASSES, SEPARATOR_FIRST, *separators]
        has = [texts.str.contains(f"[{ranges}]") for ranges in CHARACTER_CLASSES.values()]
        is_other = runs.list.eval(~pl.element().is_in(separators)).list.any()
        is_other |= ~(has[0] | has[1] | has[2])
        has += [texts.str.contains(f"^{SEPARATOR}"), *map(runs.list.contains, separators), is_other]
        bits = (
            found.fill_null(True).to_numpy().astype(np.int64) << at for at, found in enumerate(has)
        )
        return cls(items, sum(bits, np.zeros(len(texts), dtype=np.int64)), make)

    def split(self, alerts: Alerts, *, lists: bool) -> list[Limit]:  # noqa: ARG002
        """The usual items, less those that let through more anomalies than they are worth."""
        needs, codes = np.unique(self.needs[alerts.rows], return_inverse=True)
        worth = np.bincount(codes, alerts.false - HIDING_COST * alerts.true)
        false, true = np.bincount(codes, alerts.false), np.bincount(codes, alerts.true)
        tried = [self._usual(alerts)]
        while bits := [1 << at for at in range(len(self.items)) if tried[-1] >> at & 1]:
            passes = needs & ~tried[-1] == 0
            worst = min(bits, key=lambda bit: worth[passes & (needs & bit > 0)].sum())
            if worth[passes & (needs & worst > 0)].sum() >= 0:
                break
            tried.append(tried[-1] & ~worst)
        passing = [needs & ~allowed == 0 for allowed in tried]
        best = int(
            np.argmax([gain(false[rows].sum(), true[rows].sum(), alerts) for rows in passing])
        )
        limit = self._limit(tried[best], math.log(math.comb(tried[0].bit_count(), best)))
        return [limit] if limit else []

    def enclose(self, alerts: Alerts) -> Limit | None:
        limit = self._limit(self._usual(alerts))
        # Rare separators are many, and a text is what an attacker writes, so more may be lost.
        enough = (1 - 3 * (1 - _ENCLOSED)) * alerts.false.sum()
        return limit if limit and alerts.false[limit.holds(alerts.rows)].sum() >= enough else None

    def _usual(self, alerts: Alerts) -> int:
        needs = self.needs[alerts.rows[alerts.false > 0]]
        needs, rows = np.unique(needs[needs >> len(self.items) == 0], return_counts=True)
        counts = np.array([rows[needs >> at & 1 > 0].sum() for at in range(len(self.items))])
        least = np.array(
            [_RARELY_FIRST if item == SEPARATOR_FIRST else _RARE for item in self.items]
        )
        usual = np.flatnonzero(counts >= np.maximum(2, least * rows.sum()))
        commonest = usual[np.argsort(-counts[usual], kind="stable")][:MOST_LISTED]
        return sum(1 << int(at) for at in commonest)

    def _limit(self, allowed: int, choices: float = 0.0) -> Limit | None:
        items = [item for at, item in enumerate(self.items) if allowed >> at & 1]
        if not set(items) & CHARACTER_CLASSES.keys():
            return None
        condition = self.make("consists of", items)
        return Limit((condition,), lambda rows: self.needs[rows] & ~allowed == 0, choices)
