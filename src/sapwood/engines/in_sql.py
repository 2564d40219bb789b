"""Deriving, sampling and counting as SQL, the same for DuckDB and Spark."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.base.running import stage
from sapwood.base.table import Column, Table
from sapwood.engines.duck import DuckEngine, Workspace
from sapwood.engines.engine import ROW, ROWS, Engine
from sapwood.engines.marks import marks_sql
from sapwood.engines.population import (
    MOST_FALSE_ALARMS,
    NO_POSITION,
    Parts,
    Population,
    Rows,
    Sample,
    Span,
    Weights,
    any_match,
    sample_sizes,
)
from sapwood.engines.sql_rows import SqlRows, Typing
from sapwood.engines.stretches import chosen_cells, grid_size
from sapwood.export.sql import rule_sql
from sapwood.export.sql_conditions import column_name
from sapwood.export.sql_windows import with_windows_sql
from sapwood.read.sheet import cells_of
from sapwood.rules.condition import Condition
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule
from sapwood.rules.window import Window

REFERENCE_ROWS = 200_000
DRIVER_ANOMALIES = 1_000  # from a cluster, for the report
_MOST_CHECK_GROUPS = 100_000
_TICK = 4e-7  # under half a microsecond, for seconds that two engines round differently
_QUARTER_HOUR = 900  # seconds; in any time zone, a day begins at a multiple of it
_COMMONEST = "ORDER BY COUNT(*) DESC LIMIT"


@dataclass(frozen=True)
class InEngine(SqlRows):
    @property
    def height(self) -> int:
        return self._count("TRUE") if self.weights else int(self.totals.sum())

    @cached_property
    def totals(self) -> Ints:
        return self.tally([]).totals

    # Deriving

    def with_columns(self, compute: Callable[[Table], Table]) -> "InEngine":
        typing = self.typing
        added = compute(self._head(1, self.columns)).columns
        engine = self.engine.with_columns(lambda batch: pl.DataFrame(compute(typing(batch)).cells))
        return self._with(engine, typing.columns | added)

    def with_windows(
        self, windows: Sequence[Window], history: Population | None = None
    ) -> "InEngine":
        new = [window for window in windows if window.name not in self.columns]
        if not new:
            return self
        added = {window.name: window.column for window in new}
        for earlier in () if history else self._widened:
            if added.keys() <= earlier.windows:
                return earlier.only([*self.columns, *added])
        operands = list(dict.fromkeys(field.name for window in new for field in window.operands))
        carried = operands if self.has_positions else self.engine.names
        query = with_windows_sql(ROWS, [*carried, ROW], new, self.engine.dialect, ROW)
        before = _engine_of(history, operands) if history else None
        engine = self.engine.with_query(query, operands, before)
        stored = self.typing.stored | {window.name: column_name(window) for window in new}
        typing = replace(self.typing, columns=self.typing.columns | added, stored=stored)
        derived = replace(self, engine=engine, typing=typing, windows=self.windows | added.keys())
        if not history:
            self._widened.append(derived)
        return derived

    @cached_property
    def _widened(self) -> list["InEngine"]:
        """What `with_windows` has given, which is too dear to sort for again."""
        return []

    def renamed(self, names: Mapping[str, str]) -> "InEngine":
        if not names:
            return self
        aliases = (f"{self._name(n)} AS {self._name(names.get(n, n))}" for n in self.engine.names)
        columns = {names.get(name, name): column for name, column in self.columns.items()}
        expected = {names.get(n, n): kind for n, kind in self.typing.reader.expected.items()}
        typing = Typing(replace(self.typing.reader, expected=expected), columns, self.typing.stored)
        return replace(self, engine=self.engine.projected(", ".join(aliases)), typing=typing)

    def only(self, names: Iterable[str], unsampled: Iterable[str] = ()) -> "InEngine":
        kept = self._with(self.engine, {name: self.columns[name] for name in names})
        return replace(kept, unsampled=self.unsampled.union(unsampled))

    def matched_by(self, rules: Sequence[PlainRule]) -> "InEngine":
        return replace(self, where=f"{self.where} AND {self._any(rules)}")

    def unmatched_by(self, rules: Sequence[PlainRule]) -> "InEngine":
        return replace(self, where=f"{self.where} AND NOT {self._any(rules)}")

    def _with(self, engine: Engine, columns: dict[str, Column]) -> "InEngine":
        return replace(self, engine=engine, typing=replace(self.typing, columns=columns))

    # Flagging

    def flagged_where(self, condition: Condition) -> "InEngine":
        return replace(self, flag=rule_sql([condition], self.engine.dialect))

    def flagged_among(self, column: str, values: Sequence[Any]) -> "InEngine":
        plain = [v if isinstance(v, str | int | float) else float(v) for v in values]
        return self.flagged_where(Condition(column, "in", plain)) if plain else self

    def weighted(self, weights: Weights) -> "InEngine":
        flag = f"({self._name(weights.anomalies)} > 0)" if weights.anomalies else self.flag
        return replace(self, flag=flag, weights=weights)

    # Sampling

    def glance(self) -> Table:
        return self._sample.table

    def sample(self) -> Sample:
        return self._sample

    @cached_property
    def _sample(self) -> Sample:
        sizes = sample_sizes(len(set(self._sampled) - self.windows))
        rates = np.minimum(np.array(sizes) / np.maximum(self.totals, 1), 1)
        drawn = self._drawn("TRUE", rates.tolist(), salt=0)
        return Sample.of(drawn.table, drawn.flags, self.totals, drawn.positions)

    def false_alarms(self, rules: Sequence[PlainRule]) -> Sample:
        """The sample says about how many there are, which spares a pass to count them."""
        sample = self._sample
        expected = sample.weights[any_match(rules, sample.table) & ~sample.flags].sum()
        rate = min(MOST_FALSE_ALARMS / max(expected, 1), 1)
        alarms = self._drawn(self._any(list(dict.fromkeys(rules))), (rate, 0), salt=1)
        return alarms._replace(weights=alarms.weights / rate)

    def _drawn(self, where: str, rates: Sequence[float], salt: int) -> Sample:
        """Each side at its rate. A counted row is drawn as that many equal rows would be."""
        repeats = [
            f"FLOOR({side} * {self._sql.number(float(rate))} + {self._chance(salt)})"
            for side, rate in zip(self._sides, rates, strict=True)
        ]
        table, positions, drawn = self._fetch(f"{' + '.join(repeats)} > 0 AND {where}", repeats)
        rows, sides = np.repeat(np.nonzero(drawn), drawn[drawn > 0].astype(np.int64), axis=1)
        return Sample(table.take(rows), sides == 1, np.ones(len(rows)), positions[rows])

    def whole_entities(self, key: str | None, clock: str, most: int) -> Sample:
        if (rows := self.height) <= most:
            return self._standing_for("TRUE", "1", lambda ones: ones)
        buckets, pieces = grid_size(rows, keyed=key is not None)
        seconds = self._seconds(clock)
        quantile = "approx_quantile" if self.engine.dialect == "duckdb" else "approx_percentile"
        ends = self._select([f"{quantile}({seconds}, {share})" for share in (0.001, 0.999)])
        start, end = (float(end or 0) for end in ends.row(0))
        place = f"({seconds} - {start!r}) / {(end - start or 1) / pieces!r}"
        cell = f"CAST(FLOOR(GREATEST(0, LEAST(COALESCE({place}, 0), {pieces - 1}))) AS BIGINT)"
        if key is not None:
            entity = self.engine.hashed(self._name(key), self.seed)
            bucket = f"CASE WHEN {self._name(key)} IS NULL THEN {ROW} ELSE {entity} END % {buckets}"
            cell = f"({bucket} * {pieces} + {cell})"
        odd = f"COUNT(CASE WHEN {self.flag} THEN 1 END)"
        cells = self._select([cell, "COUNT(*)", odd], "GROUP BY 1")
        cells.columns = ["cell", "rows", "anomalies"]
        chosen = chosen_cells(cells, pieces, most, self.seed)
        listed = ", ".join(map(str, chosen["cell"]))
        if self.engine.dialect == "duckdb":  # which makes a hash table only of a subquery
            listed = f"SELECT unnest([{listed}])"
        return self._standing_for(
            f"{cell} IN ({listed})",
            cell,
            lambda of: pl.Series(of).cast(int).replace_strict(*chosen.get_columns()).to_numpy(),
        )

    def in_spans(self, clock: str, key: str | None, spans: Sequence[Span], most: int) -> Sample:
        seconds, tests, cases = self._seconds(clock), [], []
        for start, end, entity in spans:
            ends = (self._sql.number(float(edge)) for edge in (start - _TICK, end + _TICK))
            tests.append(f"{seconds} BETWEEN {' AND '.join(ends)}")
            if key is not None:
                who = Condition(key, *(("is missing",) if entity is None else ("in", [entity])))
                tests[-1] += f" AND {self._any([PlainRule([who])])}"
        near = self._near(seconds, key, spans)
        counted = replace(self, weights=None, where=f"{self.where} AND {near}")
        for sizes in counted._counts("1 = 1", tests)[1].sum(axis=0).T.tolist():
            # A row takes the chance of its smallest span, which is the greatest.
            by_size = sorted(zip(sizes, tests, strict=True))
            whens = (f"WHEN {test} THEN {min(1.0, most / max(n, 1)):e}" for n, test in by_size)
            cases.append(f"CASE WHEN FALSE THEN 0 {' '.join(whens)} ELSE 0 END")
        chance = f"CASE WHEN {self.flag} THEN {cases[1]} ELSE {cases[0]} END"
        where = f"CASE WHEN {near} THEN {self._chance(2)} < {chance} ELSE FALSE END"
        return self._standing_for(where, chance, np.reciprocal)

    def _near(self, seconds: str, key: str | None, spans: Sequence[Span]) -> str:
        """A cheap test that spares most rows those of all the spans."""
        width = max(sum(span.end - span.start for span in spans) / len(spans), 1.0)
        ends = ((start - 2 * _TICK, end + 2 * _TICK) for start, end, _ in spans)
        pieces = {at for a, b in ends for at in range(int(a // width), int(b // width) + 1)}
        piece = f"FLOOR({seconds} / {self._sql.number(float(width))})"
        near = f"{piece} IN ({', '.join(map(str, sorted(pieces)))})"
        entities = list(dict.fromkeys(span.entity for span in spans))
        if key is None or None in entities:
            return near
        return f"{near} AND {self._any([PlainRule([Condition(key, 'in', entities)])])}"

    def anomaly_columns(self, names: Sequence[str], most: int) -> Sample:
        rate = min(1.0, most / max(int(replace(self, weights=None).totals[1]), 1))
        where = f"{self.flag} AND {self._chance(2)} < {rate:e}"
        table, positions, counts = self._fetch(where, self._sides[1:], names)
        return Sample(table, np.ones(table.height, bool), counts[:, 0] / rate, positions)

    def _standing_for(self, where: str, value: str, weigh: Callable[[Floats], Floats]) -> Sample:
        """`weigh` turns the value of each row that is fetched into its weight."""
        table, positions, extra = self._fetch(where, [*self._sides, value])
        return Sample.of_counts(table, extra[:, :2] * weigh(extra[:, 2])[:, None], positions)

    def normal_rows(self) -> Rows:
        where = f"{self._sides[0]} > 0"
        return self._rows(where, REFERENCE_ROWS / self._count(where))

    def anomalous_rows(self) -> Rows:
        rate = 1 if self.has_positions else DRIVER_ANOMALIES / self._count(self.flag)
        return self._rows(self.flag, rate)

    def _rows(self, where: str, rate: float) -> Rows:
        drawn = f"{where} AND {self._chance(0)} < {rate:e}" if rate < 1 else where
        table, positions, _ = self._fetch(drawn, [], list(self.columns))
        known = positions if self.has_positions else np.full(table.height, NO_POSITION)
        return Rows(table, np.arange(table.height), known)

    def row_at(self, position: int) -> Table:
        return self._fetch(f"{ROW} = {int(position)}", [], list(self.columns))[0]

    def positions_of(self, rule: PlainRule) -> list[int]:
        return self._select([ROW], f"AND {self._any([rule])}").to_series().sort().to_list()

    def batches(self) -> Iterator[tuple[pl.DataFrame, Table]]:
        return ((batch, self.typing(batch)) for batch in self.engine.batches())

    def map_anomalies(self, work: Callable[[Table], pl.DataFrame], key: str, alias: str) -> Any:
        typing = self.typing

        def keyed(batch: pl.DataFrame) -> pl.DataFrame:
            return work(typing(batch)).insert_column(0, cells_of(batch)[key].alias(alias))

        return self.engine.lazily(self._names(self.columns), self.flag, keyed)

    def marked(self, rules: Sequence[PlainRule], names: Sequence[str]) -> Any:
        marks = marks_sql(rules, self.engine.dialect, names)
        return self.engine.lazily(", ".join([self._names(names), *marks]), self.where)

    # Counting

    def tally(self, rules: Sequence[PlainRule]) -> Tally:
        first, counts = self._counts(None, [*(self._any([rule]) for rule in rules), "TRUE"])
        firsts = np.zeros((len(rules) + 1, 2), dtype=np.int64)
        firsts[first.to_numpy()] = counts[:, -1]
        sums = counts.sum(axis=0)
        return Tally(sums[:-1], firsts[:-1], sums[-1])

    def by_minute(self, rules: Sequence[PlainRule], clock: str | None) -> tuple[pl.Series, Ints]:
        minute = (
            self._sql.floor(f"({self._seconds(clock)} / 60)") if clock else "CAST(NULL AS BIGINT)"
        )
        tests = [*(self._any([rule]) for rule in rules), self._any(rules), "TRUE"]
        return self._counts(minute, tests, "ORDER BY 1 NULLS LAST")

    def by_entity(self, rules: Sequence[PlainRule], key: str | None, clock: str) -> Parts:
        # Short names of its own keep the query clear of the user's.
        tests = {f"t{at}": self._any([rule]) for at, rule in enumerate(rules)}
        grouped = {
            "who": self._name(key) if key else "0",
            "part": f"FLOOR({self._seconds(clock)} / {_QUARTER_HOUR})",
            **tests,
        }
        normal, odd = map(self._sql.as_double, self._sides)
        columns = grouped | {"moment": self._name(clock), "normal": normal, "odd": odd}
        named = ", ".join(f"{sql} AS __{name}" for name, sql in columns.items())
        kept = f"{self.where} AND ({self._any(rules)} OR {self.flag})"
        groups = ", ".join(f"__{name}" for name in grouped)
        with stage("Counting alerts"):
            frame = self.engine.fetch(
                f"SELECT {groups}, MIN(__moment) AS __first, MAX(__moment) AS __last, "
                "SUM(__normal) AS __normal, SUM(__odd) AS __odd "
                f"FROM (SELECT {named} FROM {ROWS} WHERE {kept}) AS t GROUP BY {groups}"
            )
        who = {key: frame["__who"]} if key else {}
        table = self.typing(pl.DataFrame(who | {clock: frame["__first"]}))
        ends = self.typing(pl.DataFrame({clock: frame["__last"]})).cells[clock]
        matches = np.array([frame[f"__{name}"].to_numpy() for name in tests], dtype=bool)
        counts = frame.select("__normal", "__odd").to_numpy()
        return Parts(table, ends, matches.reshape(len(rules), frame.height), counts)

    def breakdown(self, rules: Sequence[PlainRule], column: str) -> list[Counter[object]]:
        part = self.matched_by(rules)
        tests, most = [self._any([rule]) for rule in rules], _MOST_CHECK_GROUPS
        values, counts = part._counts(self._name(column), tests, f"{_COMMONEST} {most}")
        by_rule = counts.sum(axis=2).T.tolist()
        return [+Counter(dict(zip(values, rows, strict=True))) for rows in by_rule]

    def sums(self, rules: Sequence[PlainRule], column: str) -> Floats:
        value, weight = self._sql.as_double(self._name(column)), " + ".join(self._sides)
        tests = [*(self._any([rule]) for rule in rules), "TRUE"]
        sums = [
            f"COALESCE(SUM(CASE WHEN {test} THEN ({weight}) * {added} END), 0e0)"
            for test in tests
            for added in (value, "1e0")
        ]
        is_finite = f"AND ABS({value}) < 1e308"  # in both engines, NaN is above every number
        return self._select(sums, is_finite).cast(pl.Float64).to_numpy().reshape(-1, 2)

    def value_counts(self, column: str, most: int, *, anomalies: bool = False) -> dict[Any, int]:
        part = replace(self, where=f"{self.where} AND {self.flag}") if anomalies else self
        values, counts = part._counts(self._name(column), ["TRUE"], f"{_COMMONEST} {most}")
        return dict(zip(values, counts[:, 0, int(anomalies) :].sum(axis=1).tolist(), strict=True))

    def distinct_shares(self, names: Sequence[str]) -> list[float]:
        shares = [f"approx_count_distinct({n}) / COUNT({n})" for n in map(self._name, names)]
        return list(self._select(shares).row(0))

    def nth(self, column: str, count: int, *, descending: bool) -> float:
        value, order = self._sql.as_double(self._name(column)), "DESC" if descending else "ASC"
        rows = f"FROM {ROWS} WHERE {self.where} AND NOT isnan({value})"
        first = f"SELECT {value} AS v {rows} ORDER BY 1 {order} LIMIT {count}"
        if self.weights:
            weight = self._name(self.weights.rows)
            before = f"SUM({weight}) OVER (ORDER BY {value} {order} ROWS UNBOUNDED PRECEDING)"
            first = f"SELECT v FROM (SELECT {value} AS v, {before} - {weight} AS n {rows}) AS t"
            first += f" WHERE n < {count}"
        last = f"SELECT {'MIN' if descending else 'MAX'}(v) FROM ({first}) AS t"
        return float(self.engine.fetch(last).item())


def _engine_of(rows: Population, names: Sequence[str]) -> Engine:
    if isinstance(rows, InEngine):
        return rows.engine
    workspace = Workspace()
    return DuckEngine(workspace.store(frame for frame, _ in rows.only(names).batches()), workspace)
