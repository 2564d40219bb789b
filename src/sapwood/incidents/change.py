"""What changed in an incident, as plain values."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

NOTABLE = 1.5  # the size from which a change is told
_PLAIN = 10  # a change of this size is beyond doubt, and a larger one counts for no more
_ALIKE = 0.75  # the cosine between two incidents' changes


class ChangeOf(StrEnum):
    """What a change is a change of."""

    LEVEL = "level"  # of a number
    VALUE = "value"  # the share of the rows that have this value, or none
    WORD = "word"  # the share of the rows whose text or list has this word
    PACE = "pace"  # rows a second, which is no column's value


class UsualFrom(StrEnum):
    """The normal rows that say what is usual: the first of these that there are enough of."""

    BEFORE = "before"  # the entity's own, just before the incident
    AFTER = "after"
    TABLE = "table"  # of all entities and times


class Change(NamedTuple):
    column: str
    aspect: ChangeOf
    value: object  # the value or the word that the shares are of
    usual: float
    during: float
    size: float  # 1 is as far as the column moves in one healthy stretch of ten
    is_peak: bool = False  # `during` is the highest or the lowest value, and not the median
    by_hour: bool = False  # `usual` is what that time of day has, and not what the baseline had
    of_anomalies: bool = False  # `during` leaves out the normal rows that lie among them


@dataclass(frozen=True)
class Comparison:
    """An incident beside its baseline."""

    changes: tuple[Change, ...] = ()  # largest first
    strong: bool = False
    baseline: UsualFrom = UsualFrom.TABLE
    # In a log, its rows and the most that healthy cases commonly have, if it has more.
    crowding: tuple[int, int] | None = None

    @property
    def notable(self) -> list[Change]:
        """The changes that healthy stretches seldom have."""
        return [change for change in self.changes if change.size > NOTABLE]

    def leading(self, most: int) -> list[Change]:
        """The changes worth telling: the notable ones or, failing those, the largest."""
        return self.notable[:most] or list(self.changes[:1])

    def is_like(self, other: "Comparison") -> bool:
        """Whether much the same columns moved the same way."""
        mine, theirs = self._directions, other._directions
        if mine.keys().isdisjoint(theirs):
            return False
        shared = sum(size * theirs.get(direction, 0) for direction, size in mine.items())
        return shared > _ALIKE * math.hypot(*mine.values()) * math.hypot(*theirs.values())

    @cached_property
    def _directions(self) -> dict[object, float]:
        return {
            (change.column, change.value, change.during > change.usual): math.log(
                min(change.size, _PLAIN)
            )
            for change in self.notable
        }
