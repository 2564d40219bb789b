"""How well rules do on a table."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Ints

MEASURES = {
    "lift": "lift",
    "precision": "precision",
    "confidence": "precision",
    "support": "support",
    "recall": "recall",
    "boost": "confidence_boost",
    "confidence_boost": "confidence_boost",
}


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@dataclass(frozen=True)
class Stats:
    """A rule's exact counts on one table, and the measures that follow from them."""

    matched: int
    anomalies: int
    total_rows: int
    total_anomalies: int
    confidence_boost: float | None = None

    @property
    def support(self) -> float:
        """The share of all rows that the rule matches."""
        return _share(self.matched, self.total_rows)

    @property
    def precision(self) -> float:
        """The share of the matched rows that are anomalies."""
        return _share(self.anomalies, self.matched)

    @property
    def confidence(self) -> float:
        """The paper's name for precision."""
        return self.precision

    @property
    def recall(self) -> float:
        """The share of all anomalies that the rule matches."""
        return _share(self.anomalies, self.total_anomalies)

    @property
    def lift(self) -> float:
        """How many times likelier a matched row is to be an anomaly than any row."""
        return _share(self.anomalies * self.total_rows, self.matched * self.total_anomalies)


class Unit(StrEnum):
    """What was held out whole."""

    ROWS = "rows"
    DUPLICATES = "duplicates"
    TIME = "time"
    ORDER = "order"
    GROUP = "group"


@dataclass(frozen=True)
class EpisodeRecall:
    """Of the held-out episodes, how many had a row that the rules matched, and how soon."""

    episodes: int
    caught: int
    rows_before: float | None = None
    """The median number of a caught episode's anomalies that come before its first match."""
    seconds_before: float | None = None
    """The median time from its first anomaly to its first match, if the clock tells seconds."""

    @property
    def recall(self) -> float:
        """The share of the episodes that were caught."""
        return _share(self.caught, self.episodes)


@dataclass(frozen=True)
class AlertCounts:
    """What rules raise, where an alert is the rows of one value of `entity` on one day."""

    entity: str
    incidents: int
    """The alerts that there should be: those that hold an anomaly."""
    caught: int
    """Those of them in which the rules match an anomaly."""
    false: int
    """The alerts that the rules raise, and that hold no anomaly."""
    days: float


@dataclass(frozen=True)
class HeldOut:
    """How the whole search did on rows that it had not seen, `anomalies` of them anomalous."""

    precision: float
    recall: float
    anomalies: int
    by: Unit = Unit.ROWS
    """What was held out: "rows", "duplicates" (clusters of them), "time", "group", or "order" (the
    later rows of a series that has no clock)."""
    precision_range: tuple[float, float] | None = None
    """The (low, high) to expect on the next file. Files from earlier releases have none."""
    recall_range: tuple[float, float] | None = None
    """The same for recall."""
    key: str | None = field(default=None, compare=False)
    """The column, such as a host, whose values were held out whole."""
    by_episode: EpisodeRecall | None = None
    """Where anomalies come in episodes, the recall that counts each episode once."""
    folds: int = 0
    """How many times the search ran without some of the rows."""
    times_found: tuple[int, ...] = ()
    """For each rule, how many of those searches found much the same one."""
    suppressed: float | None = None
    """For an allow-list, the share of the false alerts that it matched. `recall` is then the share
    of the true anomalies that it hid."""
    alerts: AlertCounts | None = None
    """Where rows have an entity and a time, the same test counted in alerts."""


def unseen_units(by: str, group: str | None = None) -> str:
    """What was held out, in words.

    >>> unseen_units("group", "run")
    'runs it had not seen'
    """
    groups = "groups" if group is None else f"values of {group}"
    if group and re.fullmatch("[a-z]+[^hsxy]", group) and group.isalpha():
        groups = f"{group}s"
    units = {
        "duplicates": "distinct rows",
        "time": "stretches of time",
        "order": "later rows",
        "group": groups,
    }
    return f"{units.get(by, 'rows')} it had not seen"


def wilson_interval(hits: float, rows: float, z: float = 1.96) -> tuple[float, float]:
    half = z * math.sqrt(max(hits * (rows - hits), 0) / rows + z**2 / 4)
    return (hits + z**2 / 2 - half) / (rows + z**2), (hits + z**2 / 2 + half) / (rows + z**2)


class Tally(NamedTuple):
    """Counts of normal rows (column 0) and anomalies (column 1). They add up across parts."""

    matched: Ints  # one row for each rule
    first: Ints  # the same, but a row counts only for the first rule that matches it
    totals: Ints

    @classmethod
    def of(cls, matches: Iterable[Bools], flags: Bools) -> "Tally":
        def split(rows: Bools) -> tuple[int, int]:
            odd = int(np.count_nonzero(rows & flags))
            return int(np.count_nonzero(rows)) - odd, odd

        unmatched = np.ones_like(flags)
        totals, counts = split(unmatched), []
        for rows in matches:
            counts.append([split(rows), split(rows & unmatched)])
            unmatched &= ~rows
        table = np.array(counts, dtype=np.int64).reshape(-1, 2, 2)
        return cls(table[:, 0], table[:, 1], np.array(totals))

    def head(self, count: int) -> "Tally":
        return self._replace(matched=self.matched[:count], first=self.first[:count])

    def stats(self, position: int) -> Stats:
        return self._as_stats(self.matched[position])

    def together(self, count: int | None = None) -> Stats:
        """The first rules as one: a row matches if any of them does."""
        return self._as_stats(self.first[:count].sum(axis=0))

    def _as_stats(self, counts: Ints) -> Stats:
        return Stats(int(counts.sum()), int(counts[1]), int(self.totals.sum()), int(self.totals[1]))


def f_score(hits: float, false_alarms: float, anomalies: float, beta: float = 1.0) -> float:
    return _share((1 + beta**2) * hits, hits + false_alarms + beta**2 * anomalies)
