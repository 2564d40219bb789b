"""What the report shows beyond the findings themselves, within limits that keep it quick."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Ints
from sapwood.base.notes import Note
from sapwood.base.options import as_names
from sapwood.base.table import Table
from sapwood.findings import Findings
from sapwood.incidents.finding import gathering_of
from sapwood.reasons.reason import PlainReason
from sapwood.report.page.excerpts import Cells, Excerpt, derived_values
from sapwood.report.words.notes import warnings_in
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule

MOST_LISTED = 20_000
MOST_WEIGHED = 5_000  # anomalies with importance and a counterfactual
MOST_CELLS = 300_000
_EXAMPLES = 3
_SHOWN_KEYS = 2


class Listed(NamedTuple):
    """An anomaly in the list."""

    place: int
    reason: PlainReason
    rules: list[int]  # the numbers of all that match
    incident: int  # its number, or 0
    weighed: bool
    named: list[str]  # the columns that its reason and its rules read
    values: dict[str, Excerpt]


@dataclass
class Report:
    findings: Findings

    @cached_property
    def _matches(self) -> Bools:
        """[rule, anomaly]"""
        table, rules = self.findings.anomalies.rows.table, self.findings.rules
        matches = [all_hold(rule.conditions, table) for rule in rules]
        return np.array(matches, dtype=bool).reshape(len(rules), table.height)

    @cached_property
    def _places(self) -> Ints:
        return _spread(np.arange(self._matches.shape[1]), MOST_LISTED)

    @cached_property
    def weighed(self) -> list[int]:
        """Their reasons are made first, by themselves, as importance is worked out by the batch."""
        self.findings.reasons.at(weighed := _spread(self._places, MOST_WEIGHED).tolist())
        return list(weighed)

    @cached_property
    def columns(self) -> list[str]:
        """An ignored column may be one that the user would not share."""
        options = self.findings.study.options
        hidden = set(as_names(options["ignore"])) - {options["id"], options["check"]}
        return [name for name in self.findings.anomalies.rows.table.cells if name not in hidden]

    @cached_property
    def when_and_who(self) -> list[str]:
        """The clock and the first keys, which the list shows of every row."""
        found = self.findings.study.schema.who_and_when
        fields = [found.clock, *found.keys[:_SHOWN_KEYS]] if found.clock else []
        return [field.name for field in fields if field.name in self.columns]

    @property
    def has_all_values(self) -> bool:
        """If not, a row comes with only the columns that explain it."""
        return len(self._places) * len(self.columns) <= MOST_CELLS

    @property
    def _incidents(self) -> list[int]:
        """For each listed anomaly. One that is an incident by itself is not said to be in one."""
        gathering, anomalies = gathering_of(self.findings.incidents), self.findings.anomalies
        if gathering is None or not anomalies.has_positions:
            return [0] * len(self._places)
        numbers = gathering.numbers_at(anomalies.rows.positions[self._places])
        return list((numbers * (gathering.lengths[numbers - 1] > 1)).tolist())

    @cached_property
    def listed(self) -> list[Listed]:
        findings, weighed, places = self.findings, set(self.weighed), self._places.tolist()
        table, listed = findings.anomalies.rows.table.take(self._places), []
        cells, incidents = self._cells(table), self._incidents
        for at, (place, reason) in enumerate(zip(places, findings.reasons.at(places), strict=True)):
            numbers = (np.flatnonzero(self._matches[:, place]) + 1).tolist()
            rules = [reason.rule, *reason.alternatives, *(findings.rules[n - 1] for n in numbers)]
            conditions = [c for rule in rules if rule for c in rule.conditions]
            named = list(dict.fromkeys(name for c in conditions for name in tested_columns(c)))
            shown = self.columns if self.has_all_values else [*named, *self.when_and_who]
            values = cells.of(at, shown, conditions)
            listed.append(
                Listed(place, reason, numbers, incidents[at], place in weighed, named, values)
            )
        return listed

    def _cells(self, table: Table) -> Cells:
        return Cells(table, self.findings.study.guard)

    def examples(self, number: int) -> dict[int, dict[str, Excerpt]]:
        """A few of a rule's anomalies by their place, first those that no earlier rule has."""
        rule, matched = self.findings.rules[number - 1], self._matches[number - 1]
        new = matched & ~self._matches[: number - 1].any(axis=0)
        places = _spread(np.flatnonzero(new if new.sum() >= _EXAMPLES else matched), _EXAMPLES)
        names = dict.fromkeys([*rule.columns, *tested_columns(*rule.conditions)])
        table = self.findings.anomalies.rows.table.select(names).take(places)
        cells, derived = self._cells(table), derived_values(rule.conditions, table)
        return {
            place: cells.of(at, names, rule.conditions)
            | {name: values[at] for name, values in derived.items()}
            for at, place in enumerate(places.tolist())
        }


def warnings_on(rule: PlainRule, notes: Sequence[Note]) -> list[Note]:
    """The warnings about the rule's columns, each narrowed to those."""
    shared = (
        (note, [c for c in note.columns if c in tested_columns(*rule.conditions)])
        for note in warnings_in(notes)
    )
    return [replace(note, columns=tuple(columns)) for note, columns in shared if columns]


def _spread(places: Ints, most: int) -> Ints:
    """At even steps, since the first rows of a file are often all of one kind."""
    steps: Ints = np.linspace(0, len(places) - 1, min(len(places), most)).round().astype(int)
    return places[steps]
