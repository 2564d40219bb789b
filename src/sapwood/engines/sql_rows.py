"""Rows in a SQL engine, and the few kinds of query that fetch and count them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import stage
from sapwood.base.table import Column, Table, without_codes
from sapwood.engines.engine import ROW, ROWS, Engine
from sapwood.engines.population import (
    Weights,
)
from sapwood.export.dialects import DIALECTS, Dialect
from sapwood.export.sql import any_sql
from sapwood.features.clock import ticks_per_second
from sapwood.read.reader import Reader
from sapwood.read.sheet import Sheet, cells_of
from sapwood.rules.rule import PlainRule

_EXTRA = "__sapwood_extra"
_HASH_RANGE = 2**30
_NO_ROW = "(1 = 0)"


@dataclass(frozen=True)
class Typing:
    """Turns rows fetched from an engine into a table. It is small, so it can go to executors."""

    reader: Reader
    columns: dict[str, Column]
    stored: dict[str, str] = field(default_factory=dict)  # the engine's names for windows' columns

    def __call__(self, frame: pl.DataFrame) -> Table:
        frame = frame.rename({stored: name for name, stored in self.stored.items()}, strict=False)
        cells = {name: values for name, values in cells_of(frame).items() if name in self.columns}
        typed = replace(self.reader, codes={}).convert(Sheet(cells, height=frame.height), {}).cells
        columns = {name: self.columns[name] for name in cells}
        cells = {name: without_codes(typed[name], columns[name].missing)[0] for name in cells}
        return Table(cells, columns, frame.height)


@dataclass(frozen=True)
class SqlRows:
    engine: Engine
    typing: Typing
    seed: int = 0
    flag: str = _NO_ROW  # SQL, never NULL
    where: str = "TRUE"
    weights: Weights | None = None
    unsampled: frozenset[str] = frozenset()
    windows: frozenset[str] = frozenset()  # adding one does not change which rows are sampled

    @property
    def columns(self) -> Mapping[str, Column]:
        return self.typing.columns

    @property
    def has_positions(self) -> bool:
        return self.engine.has_positions

    @property
    def _sides(self) -> tuple[str, str]:
        """SQL for the normal rows and the anomalies that a row stands for."""
        rows = self._sql.as_double(self._name(self.weights.rows)) if self.weights else "1"
        odd = f"CASE WHEN {self.flag} THEN {rows} ELSE 0 END"
        if self.weights and self.weights.anomalies:
            odd = self._sql.as_double(self._name(self.weights.anomalies))
        return f"({rows} - {odd})", odd

    @property
    def _sampled(self) -> list[str]:
        return [name for name in self.columns if name not in self.unsampled]

    @property
    def _sql(self) -> Dialect:
        return DIALECTS[self.engine.dialect]

    def _name(self, column: str) -> str:
        return self._sql.name(self.typing.stored.get(column, column))

    def _names(self, columns: Iterable[str]) -> str:
        return ", ".join(map(self._name, columns))

    def _any(self, rules: Sequence[PlainRule]) -> str:
        return any_sql([rule.conditions for rule in rules], self.engine.dialect)

    def _chance(self, salt: int) -> str:
        """A number from 0 to 1 that is random, but fixed for each row."""
        return f"({self.engine.hashed(ROW, 3 * self.seed + salt)} / {_HASH_RANGE}e0)"

    def _seconds(self, clock: str) -> str:
        """Since 1970. The session's time zone must play no part."""
        values, name = self._head(1_000, [clock]).cells[clock], self._name(clock)
        if values.dtype.is_numeric():
            return f"({self._sql.as_double(name)} / {ticks_per_second(values)})"
        if self.engine.dialect == "duckdb":
            return f"epoch({name})"
        if self.columns[clock].zone:
            return f"(unix_micros({name}) / 1e6)"
        local = f"CAST({name} AS TIMESTAMP_NTZ)"
        return f"(timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {local}) / 1e6)"

    def _head(self, rows: int, names: Iterable[str]) -> Table:
        query = f"SELECT {self._names(names)} FROM {ROWS} LIMIT {rows}"
        return self.typing(self.engine.fetch(query))

    def _select(self, columns: Sequence[str], rest: str = "") -> pl.DataFrame:
        named = ", ".join(f"{column} AS c{at}" for at, column in enumerate(columns))
        return self.engine.fetch(f"SELECT {named} FROM {ROWS} WHERE {self.where} {rest}")

    def _fetch(
        self, where: str, extra: Sequence[str], names: Sequence[str] | None = None
    ) -> tuple[Table, Ints, Floats]:
        """The rows in order, their ROW, and the values of the extra SQL."""
        aliases = [f"{_EXTRA}{at}" for at in range(len(extra))]
        values = [f"{self._sql.as_double(v)} AS {a}" for v, a in zip(extra, aliases, strict=True)]
        columns = [*map(self._name, self._sampled if names is None else names), ROW, *values]
        with stage("Sampling rows"):
            query = f"SELECT {', '.join(columns)} FROM {ROWS} WHERE {self.where} AND {where}"
            frame = self.engine.fetch(query).sort(ROW)
        return self.typing(frame), frame[ROW].to_numpy(), frame.select(aliases).to_numpy()

    def _count(self, where: str) -> int:
        return max(int(self._select(["COUNT(*)"], f"AND {where}").item()), 1)

    def _counts(
        self, key: str | None, tests: Sequence[str], rest: str = ""
    ) -> tuple[pl.Series, Ints]:
        """In one pass: the key's values, and counts [value, test, normal or anomalous].

        With no key, it is the index of the first test that holds, which runs no test twice.
        """
        tested = [f"{test} AS t{at}" for at, test in enumerate(tests)]
        sides = [f"{side} AS s{at}" for at, side in enumerate(self._sides)]
        keyed = [f"{key} AS k"] if key else []
        rows = f"SELECT {', '.join(keyed + tested + sides)} FROM {ROWS} WHERE {self.where}"
        first = " ".join(f"WHEN t{at} THEN {at}" for at in range(len(tests)))
        group = "k" if key else f"CASE {first} END AS k"
        sums = [
            f"CAST(SUM(CASE WHEN t{test} THEN s{side} ELSE 0 END) AS {self._sql.double}) "
            f"AS c{test}_{side}"
            for test in range(len(tests))
            for side in (0, 1)
        ]
        with stage("Counting rows"):
            query = f"SELECT {group}, {', '.join(sums)} FROM ({rows}) AS t GROUP BY 1 {rest}"
            frame = self.engine.fetch(query)
        counts = np.rint(frame.drop("k").to_numpy()).astype(np.int64)
        return frame["k"], counts.reshape(frame.height, len(tests), 2)
