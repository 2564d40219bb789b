"""Sampling and counting as SQL, the same for DuckDB and Spark."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.running import stage
from sapwood.base.table import Table
from sapwood.engines.engine import ROW, Engine
from sapwood.engines.population import (
    MOST_FALSE_ALARMS,
    NO_POSITION,
    Rows,
    Sample,
    sample_sizes,
)
from sapwood.export.dialects import DIALECTS
from sapwood.export.sql import any_sql, first_rule_sql, rule_sql
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule

REFERENCE_ROWS = 200_000
DRIVER_ANOMALIES = 1_000  # from a cluster, for the report
_MOST_CHECK_GROUPS = 100_000
_FLAG = "__sapwood_flag"
_HASH_RANGE = 2**30


@dataclass(frozen=True)
class InEngine:
    engine: Engine
    flag: str  # SQL, never NULL
    names: Sequence[str]  # the columns to fetch
    to_table: Callable[[pl.DataFrame], Table]
    seed: int
    where: str = "TRUE"

    @cached_property
    def totals(self) -> Ints:
        return self.tally([]).totals

    def sample(self) -> Sample:
        return self._sample

    @cached_property
    def _sample(self) -> Sample:
        normal, odd = map(self._drawn, sample_sizes(len(self.names)), self.totals)
        table, frame = self._fetch(f"CASE WHEN {self.flag} THEN {odd} ELSE {normal} END")
        return Sample.of(table, frame[_FLAG].to_numpy(), self.totals, frame[ROW].to_numpy())

    def normal_rows(self) -> Rows:
        return self._rows(f"NOT {self.flag} AND {self._drawn(REFERENCE_ROWS, self.totals[0])}")

    def anomalous_rows(self) -> Rows:
        most = self.totals[1] if self.engine.has_positions else DRIVER_ANOMALIES
        return self._rows(f"{self.flag} AND {self._drawn(most, self.totals[1])}")

    def row_at(self, position: int) -> Table:
        return self._fetch(f"{ROW} = {int(position)}")[0]

    def positions_of(self, rule: PlainRule) -> list[int]:
        return (
            self.engine.select(ROW, f"WHERE {rule_sql(rule.conditions, self.engine.dialect)}")[ROW]
            .sort()
            .to_list()
        )

    def false_alarms(self, rules: Sequence[PlainRule]) -> Sample:
        wrong = int(self.tally(rules).first[:, 0].sum())
        matched = any_sql([rule.conditions for rule in rules], self.engine.dialect)
        table, frame = self._fetch(
            f"NOT {self.flag} AND {matched} AND {self._drawn(MOST_FALSE_ALARMS, wrong, salt=1)}"
        )
        totals = np.array([wrong, 0])
        return Sample.of(table, frame[_FLAG].to_numpy(), totals, frame[ROW].to_numpy())

    def tally(self, rules: Sequence[PlainRule]) -> Tally:
        first = first_rule_sql([rule.conditions for rule in rules], self.engine.dialect)
        counts, totals = np.zeros((2, len(rules), 2), dtype=np.int64), np.zeros(2, dtype=np.int64)
        for flag, number, rows, *matched in self._counts([self.flag, first], rules):
            totals[int(flag)] += rows
            counts[0, :, int(flag)] += np.array(matched, dtype=np.int64)
            if number is not None:
                counts[1, number - 1, int(flag)] += rows
        return Tally(counts[0], counts[1], totals)

    def breakdown(self, rules: Sequence[PlainRule], column: str) -> list[Counter[object]]:
        matched = any_sql([rule.conditions for rule in rules], self.engine.dialect)
        part = replace(self, where=f"{self.where} AND {matched}")
        groups = part._counts(
            [self._name(column)], rules, f"ORDER BY 2 DESC LIMIT {_MOST_CHECK_GROUPS}"
        )
        return [+Counter({group[0]: group[2 + at] for group in groups}) for at in range(len(rules))]

    def _drawn(self, most: int, among: int, salt: int = 0) -> str:
        """SQL that keeps about so many of so many rows."""
        if among <= most:
            return "TRUE"
        return f"({self.engine.hashed(3 * self.seed + salt)} < {int(most / among * _HASH_RANGE)})"

    def _name(self, column: str) -> str:
        return DIALECTS[self.engine.dialect].name(column)

    def _counts(
        self, keys: list[str], rules: Sequence[PlainRule], rest: str = ""
    ) -> list[tuple[Any, ...]]:
        """In one pass: each group's keys, its rows, and those that each rule matches."""
        tests = [rule_sql(rule.conditions, self.engine.dialect) for rule in rules]
        columns = [*keys, "COUNT(*)", *(f"CAST(count_if({test}) AS BIGINT)" for test in tests)]
        named = ", ".join(f"{column} AS c{at}" for at, column in enumerate(columns))
        groups = ", ".join(str(at + 1) for at in range(len(keys)))
        with stage("Counting rows"):
            return self.engine.select(named, f"WHERE {self.where} GROUP BY {groups} {rest}").rows()

    def _fetch(self, where: str) -> tuple[Table, pl.DataFrame]:
        columns = ", ".join([*map(self._name, self.names), ROW, f"{self.flag} AS {_FLAG}"])
        with stage("Sampling rows"):
            frame = self.engine.select(columns, f"WHERE {self.where} AND {where}").sort(ROW)
        return self.to_table(frame.drop(ROW, _FLAG)), frame

    def _rows(self, where: str) -> Rows:
        table, frame = self._fetch(where)
        positions = (
            frame[ROW].to_numpy()
            if self.engine.has_positions
            else np.full(table.height, NO_POSITION)
        )
        return Rows(table, np.arange(table.height), positions)
