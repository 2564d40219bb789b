"""Incidents as a caller sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self, overload

from sapwood.incidents.change import ChangeOf
from sapwood.incidents.gathering import Gathering
from sapwood.prepare.study import Study
from sapwood.rules.rule import PlainRule


class UsualAndDuring(tuple[float, float]):
    """A number's two levels. For a category or a word, the two shares of the rows with `value`."""

    value: object

    def __new__(cls, pair: tuple[float, float], value: object = None) -> Self:
        made = super().__new__(cls, pair)
        made.value = value
        return made


@dataclass(frozen=True)
class Incident:
    """Anomalies that came together in time, from one entity if the table has entities."""

    number: int
    """From 1, in the order in which the incidents start."""
    start: Any
    end: Any
    entity: Any
    anomalies: int
    rules: tuple[int, ...]
    """The numbers of the summary's rules that match at least a quarter of its anomalies."""
    _among: Gathering = field(repr=False, compare=False)

    @property
    def rows(self) -> list[int]:
        """The positions of its anomalies."""
        return self._among.positions_of(self.number)

    @property
    def changes(self) -> dict[str, UsualAndDuring]:
        """Column → (usual, during), for every column that moved, largest first."""
        return {
            change.column: UsualAndDuring((change.usual, change.during), change.value)
            for change in self._among.comparison(self.number).changes
            if change.aspect != ChangeOf.PACE
        }

    @property
    def strong(self) -> bool:
        """Whether healthy stretches of its length seldom change as much. A case always is."""
        return self._among.comparison(self.number).strong

    @property
    def alike(self) -> tuple[int, ...]:
        """The numbers of the incidents, among the 50 largest, with much the same changes."""
        return self._among.alike(self.number)


class Incidents(Sequence[Incident]):
    """In the order in which they start."""

    def __init__(self, gathering: Gathering | None) -> None:
        self._gathering = gathering

    def __len__(self) -> int:
        return 0 if self._gathering is None else len(self._gathering.counts)

    @overload
    def __getitem__(self, at: int) -> Incident: ...

    @overload
    def __getitem__(self, at: slice) -> list[Incident]: ...

    def __getitem__(self, at: int | slice) -> Incident | list[Incident]:
        found = range(len(self))[at]
        if isinstance(found, range):
            return [self[one] for one in found]
        assert self._gathering is not None
        return incident_of(self._gathering, found + 1)

    def __repr__(self) -> str:
        return f"Incidents({len(self):,})"


def find_incidents(study: Study, rules: Sequence[PlainRule]) -> Incidents:
    """There are none where the table has no clock. An anomaly with no time is in none."""
    if (clock := study.schema.who_and_when.clock) is None or not study.population.totals[1]:
        return Incidents(None)
    return Incidents(Gathering(study, rules, clock))


def gathering_of(incidents: Incidents) -> Gathering | None:
    """All that is known of the incidents, if there are any."""
    return incidents._gathering if incidents else None


def incident_of(among: Gathering, number: int) -> Incident:
    at = number - 1
    facts = (among.starts[at], among.ends[at], among.entities[at], int(among.counts[at]))
    return Incident(number, *facts, among.rules_of(number), among)
