"""Everything found in one study. Each part is worked out when it is first asked for."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError
from sapwood.base.output import plain
from sapwood.base.running import stage
from sapwood.base.words import exact, option
from sapwood.engines.population import InEngine
from sapwood.rules.condition import Condition
from sapwood.rules.document import describe_rule
from sapwood.rules.matching import all_hold
from sapwood.rules.measures import Tally
from sapwood.rules.rule import Rule
from sapwood.rules.ruleset import RuleSet
from sapwood.search.population import Rows
from sapwood.search.reasons.reason import Reason, describe_reason
from sapwood.search.reasons.reasoner import Company, Reasoner
from sapwood.search.summary.codes import with_serial_codes
from sapwood.table.features import Feature
from sapwood.table.table import Table, as_number
from sapwood.tasks.study import Study
from sapwood.tasks.summarizing import summarize_study

_BLOCK = 512

REASON_COLUMNS = {
    "rule": pl.Int64,
    "reason": pl.String,
    "evidence": pl.String,
    "strong": pl.Boolean,
    "chance": pl.Float64,
    "normal_matched": pl.Int64,
    "normal_checked": pl.Int64,
    "other_anomalies": pl.Int64,
    "alternatives": pl.String,
}


class Findings:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.rows, self.anomalies = (
            int(study.population.totals.sum()),
            int(study.population.totals[1]),
        )
        self._reasons: dict[int, Reason] = {}  # by place among the anomalies

    @cached_property
    def summary(self) -> tuple[RuleSet, Tally]:
        return summarize_study(self.study)

    @property
    def rules(self) -> RuleSet:
        return self.summary[0]

    @cached_property
    def checks(self) -> list[dict[str, int]] | None:
        """For each rule, its rows counted by the check column's value, commonest first."""
        if (column := self.study.request.check) is None:
            return None
        named = [
            [
                ("(missing)" if value is None else exact(value), rows)
                for value, rows in counts.items()
            ]
            for counts in (
                self.study.population.breakdown(self.rules, column) if self.rules else []
            )
        ]
        return [dict(sorted(counts, key=lambda item: (-item[1], item[0]))) for counts in named]

    @property
    def has_positions(self) -> bool:
        population = self.study.population
        return not isinstance(population, InEngine) or population.engine.has_positions

    @cached_property
    def odd(self) -> Rows:
        """Every anomaly or, from a cluster, a sample of them."""
        return self.study.population.anomalous_rows()

    @cached_property
    def ids(self) -> list[Any] | None:
        column = self.study.request.columns.id
        return None if column is None else self.odd.table.cells[column].to_list()

    @cached_property
    def first_rules(self) -> list[int | None]:
        return first_rules(self.rules, self.odd.table)

    @cached_property
    def reasoner(self) -> Reasoner:
        return self._reasoner_on(self._normal)

    @cached_property
    def _normal(self) -> Rows:
        return self.study.population.normal_rows()

    @cached_property
    def _features(self) -> list[Feature]:
        return with_serial_codes(
            self.study.features, self.study.population.sample(), self.study.request.columns.numeric
        )

    @cached_property
    def _company(self) -> Company | None:
        return self.reasoner.company(self.odd.table) if self.has_positions else None

    def _reasoner_on(self, normal: Rows) -> Reasoner:
        request = self.study.request
        with stage("Preparing the normal rows"):
            return Reasoner(normal, self._features, request.search.max_conditions, request.run)

    def reasons_at(self, places: Sequence[int]) -> list[Reason]:
        if new := [place for place in places if place not in self._reasons]:
            found = self.reasoner.explain(self.odd.table.take(np.array(new)), self._company)
            self._reasons.update(zip(new, found, strict=True))
        return [self._reasons[place] for place in places]

    def all_reasons(self) -> list[Reason]:
        return self.reasons_at(range(self.odd.table.height))

    def place_of(self, position: object) -> int | None:
        """Where a row is among the anomalies, if it is one."""
        if not isinstance(position, Integral):
            return None
        place = int(np.searchsorted(self.odd.positions, int(position)))
        return (
            place
            if place < len(self.odd.positions) and self.odd.positions[place] == position
            else None
        )

    def why(self, position: int) -> Reason:
        if not isinstance(position, Integral) or not 0 <= position < self.rows:
            raise InputError(
                f"There is no row {position!r}: rows are numbered from 0 to {self.rows - 1}."
            )
        if (place := self.place_of(position)) is not None:
            return self.reasons_at([place])[0]
        normal = self._normal
        others = normal.members[normal.positions[normal.members] != position]
        if not len(others):
            raise InputError(
                f"Row {position} is the only normal row, so there is nothing to compare it with."
            )
        company = self._company and replace(self._company, includes_row=False)
        reasoner = self._reasoner_on(normal._replace(members=others))
        return reasoner.explain(self.study.population.row_at(position), company)[0]

    def id_of(self, position: int) -> object:
        if (column := self.study.request.columns.id) is None:
            return None
        place = self.place_of(position)
        return (
            self.study.population.row_at(position).cells[column][0]
            if place is None
            else self.odd.table.cells[column][place]
        )

    def locate(self, typed: str) -> list[int]:
        """The rows that have this id or, if none has, the one at this position."""
        column = self.study.request.columns.id
        if column is not None:
            kind = self.study.population.sample().table.columns[column].kind
            value = as_number(typed) if kind == "number" else typed
            comparable = kind == "text" or (isinstance(value, int | float) and math.isfinite(value))
            if comparable and (
                found := self.study.population.positions_of(Rule([Condition(column, "in", value)]))
            ):
                return found
        if not typed.isdecimal():
            advice = (
                f"No row has that value in {column!r}."
                if column
                else f"To name rows by a column, use {option('id')}."
            )
            raise InputError(f"{typed!r} is not a row number. {advice}")
        return [int(typed)]

    def reason_columns(self, places: Sequence[int] | None = None) -> dict[str, int]:
        reasons = self.all_reasons() if places is None else self.reasons_at(places)
        counts = Counter(name for reason in reasons if reason.rule for name in reason.rule.columns)
        return dict(counts.most_common())

    def frame(self) -> pl.DataFrame:
        frame = reasons_frame(self.first_rules, self.all_reasons())
        keys = [pl.Series("row", self.odd.positions)]
        if (column := self.study.request.columns.id) is not None:
            keys.append(self.odd.table.cells[column].alias(id_name(column)))
        return pl.DataFrame(keys).hstack(frame)

    def describe(self) -> dict[str, Any]:
        rules, tally = self.summary
        described = [
            describe_rule(rule) | {"new": int(new)}
            for rule, new in zip(rules, tally.first[:, 1], strict=True)
        ]
        for entry, counts in zip(described, self.checks or (), strict=False):
            entry["check"] = counts
        together = tally.together()
        reasons = [
            {"row": int(self.odd.positions[at]) if self.has_positions else None}
            | ({} if self.ids is None else {"id": self.ids[at]})
            | {"rule": self.first_rules[at]}
            | describe_reason(reason)
            for at, reason in enumerate(self.all_reasons())
        ]
        document = {
            "rows": self.rows,
            "anomalies": self.anomalies,
            "flagged_by": self.study.flagged_by,
            "notes": rules.notes,
            "kinds": self.study.kinds,
            "rules": described,
            "precision": together.precision,
            "recall": together.recall,
            "uncovered": self.anomalies - together.anomalies,
            "held_out": rules.held_out and asdict(rules.held_out),
            "reason_columns": self.reason_columns(),
            "reasons": reasons,
        }
        return dict(plain(document))


class Reasons(Mapping[int, Reason]):
    """Row position → reason, for each anomaly. Reasons are worked out as they are asked for."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._next = findings, -1

    def __getitem__(self, position: int) -> Reason:
        place = self._findings.place_of(position)
        if place is None:
            raise KeyError(position)
        # Someone who asks for two in a row is going through them all, and a block uses every core.
        if place == self._next:
            self._findings.reasons_at(range(place, min((place // _BLOCK + 1) * _BLOCK, len(self))))
        self._next = place + 1 if place != self._next else (place // _BLOCK + 1) * _BLOCK
        return self._findings.reasons_at([place])[0]

    def __contains__(self, position: object) -> bool:
        return self._findings.place_of(position) is not None

    def __iter__(self) -> Iterator[int]:
        return map(int, self._findings.odd.positions)

    def __len__(self) -> int:
        return self._findings.anomalies

    def __repr__(self) -> str:
        return f"Reasons({len(self):,})"


def first_rules(rules: Sequence[Rule], table: Table) -> list[int | None]:
    """For each row, the number of the first rule that it matches."""
    numbers: Ints = np.zeros(table.height, dtype=np.int64)
    for number in range(len(rules), 0, -1):
        numbers[all_hold(rules[number - 1].conditions, table)] = number
    return [number or None for number in numbers.tolist()]


def id_name(column: str) -> str:
    return "id" if column in ("row", *REASON_COLUMNS) else column


def reasons_frame(rules: Sequence[int | None], reasons: Sequence[Reason]) -> pl.DataFrame:
    rows = [
        (
            rule,
            None if reason.rule is None else str(reason.rule),
            *(getattr(reason, name) for name in list(REASON_COLUMNS)[2:-1]),
            "; ".join(map(str, reason.alternatives)) or None,
        )
        for rule, reason in zip(rules, reasons, strict=True)
    ]
    return pl.DataFrame(rows, REASON_COLUMNS, orient="row")
