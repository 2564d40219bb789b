"""Rows in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.running import Run
from sapwood.base.table import Column, Table
from sapwood.derive.windows import with_windows
from sapwood.engines.marks import marks_for
from sapwood.engines.population import (
    MOST_FALSE_ALARMS,
    Parts,
    Population,
    Rows,
    Sample,
    Span,
    Weights,
    any_match,
    draw,
    row_hashes,
    sample_sizes,
    telling_columns,
)
from sapwood.engines.stretches import chosen_cells, grid_size
from sapwood.features.clock import minutes_of, seconds_of
from sapwood.rules.condition import Condition
from sapwood.rules.evaluate import all_hold, holds
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule
from sapwood.rules.window import Window

_SPAN_STREAM, _ANOMALY_STREAM = 11, 12  # of random numbers, one for each purpose


@dataclass(frozen=True)
class InMemory:
    table: Table
    flags: Bools
    run: Run
    counts: Floats | None = None  # in a counted table: [row, normal or anomalous]
    unsampled: frozenset[str] = frozenset()
    windows: frozenset[str] = frozenset()  # adding one does not change which rows are sampled

    has_positions = True

    @classmethod
    def of(cls, table: Table, flags: Bools | None = None, run: Run | None = None) -> "InMemory":
        return cls(table, np.zeros(table.height, bool) if flags is None else flags, run or Run())

    @property
    def columns(self) -> Mapping[str, Column]:
        return self.table.columns

    @property
    def height(self) -> int:
        return self.table.height

    @cached_property
    def totals(self) -> Ints:
        return self.tally([]).totals

    # Deriving

    def with_columns(self, compute: Callable[[Table], Table]) -> "InMemory":
        return replace(self, table=self.table.plus(compute(self.table)))

    def with_windows(
        self, windows: Sequence[Window], history: Population | None = None
    ) -> "InMemory":
        new = [window for window in windows if window.name not in self.columns]
        if not new:
            return self
        operands = list(dict.fromkeys(field.name for window in new for field in window.operands))
        earlier = [table for _, table in history.only(operands).batches()] if history else []
        parts = [table for table in earlier if table.height] + [self.table]
        cells = {name: _joined([part.cells[name] for part in parts]) for name in operands}
        both = Table(cells, self.table.select(operands).columns, sum(t.height for t in parts))
        added = with_windows(both, new).select(window.name for window in new)
        table = self.table.plus(added.take(slice(both.height - self.table.height, None)))
        widened = replace(self, table=table, windows=self.windows | added.columns.keys())
        if "_by_hash" in vars(self):  # windows have no part in it, and it takes a sort
            vars(widened)["_by_hash"] = self._by_hash
        return widened

    def renamed(self, names: Mapping[str, str]) -> "InMemory":
        return replace(self, table=self.table.renamed(names))

    def only(self, names: Iterable[str], unsampled: Iterable[str] = ()) -> "InMemory":
        table = self.table.select(names)
        return replace(self, table=table, unsampled=self.unsampled.union(unsampled))

    def matched_by(self, rules: Sequence[PlainRule]) -> "InMemory":
        return self._among(any_match(rules, self.table))

    def unmatched_by(self, rules: Sequence[PlainRule]) -> "InMemory":
        return self._among(~any_match(rules, self.table))

    def _among(self, rows: Bools) -> "InMemory":
        counts = None if self.counts is None else self.counts[rows]
        return replace(self, table=self.table.take(rows), flags=self.flags[rows], counts=counts)

    # Flagging

    def flagged_where(self, condition: Condition) -> "InMemory":
        return self._flagged(holds(condition, self.table))

    def flagged_among(self, column: str, values: Sequence[Any]) -> "InMemory":
        cells = self.table.cells[column]
        is_among = cells.is_in(pl.Series(values, dtype=cells.dtype).implode())
        return self._flagged(is_among.fill_null(False).to_numpy())

    def _flagged(self, flags: Bools) -> "InMemory":
        counts = None if self.counts is None else _by_side(self.counts.sum(axis=1), flags)
        return replace(self, flags=np.array(flags), counts=counts)

    def weighted(self, weights: Weights) -> "InMemory":
        rows = self.table.cells[weights.rows].cast(pl.Float64).to_numpy()
        counts = _by_side(rows, self.flags)
        if weights.anomalies:
            anomalies = self.table.cells[weights.anomalies].cast(pl.Float64).to_numpy()
            counts = np.column_stack([rows - anomalies, anomalies])
        return replace(self, flags=counts[:, 1] > 0, counts=counts)

    # Sampling

    def glance(self) -> Table:
        return self.table if self.counts is None else self._sample.table

    def sample(self) -> Sample:
        return self._sample

    @cached_property
    def _sampled(self) -> Table:
        return self.table.select(name for name in self.columns if name not in self.unsampled)

    @cached_property
    def _sample(self) -> Sample:
        normal, odd = sample_sizes(len(self._sampled.columns.keys() - self.windows))
        (usual_rows, usual), (odd_rows, unusual) = (
            self._drawn(self._has_normal, 0, normal),
            self._drawn(self.flags, 1, odd),
        )
        order = np.argsort(rows := np.r_[odd_rows, usual_rows], kind="stable")
        is_whole = self.counts is None and len(rows) == self.table.height
        table = self._sampled if is_whole else self._sampled.take(rows[order])
        return Sample(table, order < len(odd_rows), np.r_[unusual, usual][order], rows[order])

    def false_alarms(self, rules: Sequence[PlainRule]) -> Sample:
        wrong = any_match(rules, self.table) & self._has_normal
        rows, weights = self._drawn(wrong, 0, MOST_FALSE_ALARMS)
        return Sample(self._sampled.take(rows), np.zeros(len(rows), bool), weights, rows)

    @property
    def _has_normal(self) -> Bools:
        return ~self.flags if self.counts is None else self.counts[:, 0] > 0

    def _drawn(self, among: Bools, side: int, most: int) -> tuple[Ints, Floats]:
        """Rows and their weights, at even steps by their hash so that their order has no say.

        A counted row is drawn as that many equal rows would be.
        """
        if self.counts is None and np.count_nonzero(among) <= most:
            return np.flatnonzero(among), np.ones(np.count_nonzero(among))
        ordered = self._by_hash[among[self._by_hash]]
        if self.counts is None:
            steps = np.linspace(0, len(ordered) - 1, most).astype(int)
            return np.sort(ordered[steps]), np.full(most, len(ordered) / most)
        repeats = np.ceil(counts := self.counts[:, side])
        ends, total = np.cumsum(repeats[ordered]), int(repeats[ordered].sum())
        steps = np.arange(total) if total <= most else np.linspace(0, total - 1, most).astype(int)
        rows = np.sort(ordered[np.searchsorted(ends, steps, side="right")])
        return rows, counts[rows] / repeats[rows] * (total / max(len(rows), 1))

    @cached_property
    def _by_hash(self) -> Ints:
        plain = self._sampled.select(self._sampled.columns.keys() - self.windows)
        hashes = row_hashes(telling_columns(plain), self.run.seed)
        # Sorting each position in the low bits of its hash is far quicker than an argsort.
        keys = hashes << np.uint64(32) | np.arange(len(hashes), dtype=np.uint64)
        return np.sort(keys).astype(np.uint32).astype(np.int64)

    def whole_entities(self, key: str | None, clock: str, most: int) -> Sample:
        height = self.table.height
        if height <= most:
            return self._standing_for(np.arange(height), np.ones(height))
        buckets, pieces = grid_size(height, keyed=key is not None)
        times = self.table.cells[clock].to_physical().cast(pl.Float64)
        some = times.gather_every(height // 10_000 + 1)
        start, end = (some.quantile(share) or 0.0 for share in (0.001, 0.999))
        piece = ((times - start) * (pieces / (end - start or 1))).clip(0, pieces - 1).fill_null(0)
        cell = piece.to_numpy().astype(np.int64)
        if key is not None:
            keys = self.table.cells[key]
            bucket = (keys.hash() % buckets).to_numpy().astype(np.int64)
            keyless = keys.is_null().arg_true().to_numpy()
            bucket[keyless] = keyless % buckets
            cell += bucket * pieces
        sizes = np.bincount(cell)
        counted = {"rows": sizes, "anomalies": np.bincount(cell[self.flags], minlength=len(sizes))}
        cells = pl.DataFrame({"cell": np.arange(len(sizes)), **counted}).filter(sizes > 0)
        chosen, weights = chosen_cells(cells, pieces, most, self.run.seed), np.zeros(len(sizes))
        weights[chosen["cell"].to_numpy()] = chosen["weight"].to_numpy()
        rows = np.flatnonzero(weights[cell])
        return self._standing_for(rows, weights[cell[rows]])

    def in_spans(self, clock: str, key: str | None, spans: Sequence[Span], most: int) -> Sample:
        seconds, chances = seconds_of(self.table.cells[clock]), np.zeros(self.table.height)
        ordered = seconds[order := np.argsort(seconds, kind="stable")]
        for start, end, entity in spans:
            inside = order[np.searchsorted(ordered, start) : np.searchsorted(ordered, end, "right")]
            if key is not None:
                inside = inside[self.table.cells[key].gather(inside).eq_missing(entity).to_numpy()]
            sides = self.flags[inside].astype(int)
            chance = np.minimum(1, most / np.maximum(np.bincount(sides, minlength=2), 1))
            chances[inside] = np.maximum(chances[inside], chance[sides])
        taken = np.flatnonzero(self.run.random(_SPAN_STREAM).random(len(chances)) < chances)
        return self._standing_for(taken, 1 / chances[taken])

    def anomaly_columns(self, names: Sequence[str], most: int) -> Sample:
        rows = draw(every := np.flatnonzero(self.flags), most, self.run.random(_ANOMALY_STREAM))
        weights = np.ones(len(rows)) if self.counts is None else self.counts[rows, 1]
        scale = len(every) / max(len(rows), 1)
        return Sample(self.table.select(names).take(rows), self.flags[rows], weights * scale, rows)

    def _standing_for(self, rows: Ints, weights: Floats) -> Sample:
        table = self._sampled if len(rows) == self.table.height else self._sampled.take(rows)
        if self.counts is None:
            return Sample(table, self.flags[rows], weights, rows)
        return Sample.of_counts(table, self.counts[rows] * weights[:, None], rows)

    def normal_rows(self) -> Rows:
        return Rows(self.table, np.flatnonzero(self._has_normal), np.arange(self.table.height))

    def anomalous_rows(self) -> Rows:
        positions = np.flatnonzero(self.flags)
        return Rows(self.table.take(positions), np.arange(len(positions)), positions)

    def row_at(self, position: int) -> Table:
        return self.table.take(slice(position, position + 1))

    def positions_of(self, rule: PlainRule) -> list[int]:
        return list(np.flatnonzero(all_hold(rule.conditions, self.table)).tolist())

    def batches(self) -> Iterator[tuple[pl.DataFrame, Table]]:
        yield pl.DataFrame(self.table.cells), self.table

    def map_anomalies(self, work: Callable[[Table], pl.DataFrame], key: str, alias: str) -> Any:
        table = self.anomalous_rows().table
        return work(table).insert_column(0, table.cells[key].alias(alias))

    def marked(self, rules: Sequence[PlainRule], names: Sequence[str]) -> Any:
        frame = pl.DataFrame(self.table.select(names).cells)
        return frame.hstack(marks_for(rules, self.table, names))

    # Counting

    def tally(self, rules: Sequence[PlainRule]) -> Tally:
        matches = (all_hold(rule.conditions, self.table) for rule in rules)
        if self.counts is None:
            return Tally.of(matches, self.flags)
        left, sums = np.ones(self.table.height, bool), []
        for rows in matches:
            sums.append([self.counts[rows].sum(axis=0), self.counts[rows & left].sum(axis=0)])
            left &= ~rows
        table = _whole(np.reshape(sums, (-1, 2, 2)))
        return Tally(table[:, 0], table[:, 1], _whole(self.counts.sum(axis=0)))

    def by_minute(self, rules: Sequence[PlainRule], clock: str | None) -> tuple[pl.Series, Ints]:
        minutes = pl.repeat(None, self.table.height, dtype=pl.Int64, eager=True)
        if clock is not None:
            minutes = minutes_of(self.table.cells[clock])
        distinct = minutes.unique().sort(nulls_last=True)
        places = minutes.rank("dense").fill_null(len(distinct)).to_numpy().astype(np.int64) - 1
        matches = [all_hold(rule.conditions, self.table) for rule in rules]
        everything = np.ones(self.table.height, dtype=bool)
        matches += [np.any([~everything, *matches], axis=0), everything]
        sides = (~self.flags, self.flags) if self.counts is None else self.counts.T
        counts = [
            [np.bincount(places[rows], side[rows], len(distinct)) for side in sides]
            for rows in matches
        ]
        return distinct, _whole(np.array(counts)).transpose(2, 0, 1)

    def by_entity(self, rules: Sequence[PlainRule], key: str | None, clock: str) -> Parts:
        matches = np.zeros((len(rules), self.table.height), dtype=bool)
        for at, rule in enumerate(rules):
            matches[at] = all_hold(rule.conditions, self.table)
        kept = matches.any(axis=0) | self.flags
        table, flags = self.table.select(filter(None, (key, clock))).take(kept), self.flags[kept]
        counts = np.c_[~flags, flags].astype(float) if self.counts is None else self.counts[kept]
        return Parts(table, table.cells[clock], matches[:, kept], counts)

    def breakdown(self, rules: Sequence[PlainRule], column: str) -> list[Counter[object]]:
        weights = None if self.counts is None else self.counts.sum(axis=1)
        matches = (all_hold(rule.conditions, self.table) for rule in rules)
        return [Counter(dict(self._counted(column, rows, weights).rows())) for rows in matches]

    def sums(self, rules: Sequence[PlainRule], column: str) -> Floats:
        values = self.table.cells[column].cast(pl.Float64).to_numpy()
        weights = np.ones(self.height) if self.counts is None else self.counts.sum(axis=1)
        finite = np.isfinite(values)
        parts = [*(finite & all_hold(rule.conditions, self.table) for rule in rules), finite]
        return np.array([[values[rows] @ weights[rows], weights[rows].sum()] for rows in parts])

    def value_counts(self, column: str, most: int, *, anomalies: bool = False) -> dict[Any, int]:
        rows = self.flags if anomalies else np.ones_like(self.flags)
        weights = None if self.counts is None else self.counts[:, int(anomalies) :].sum(axis=1)
        return dict(self._counted(column, rows, weights).top_k(most, by="count").rows())

    def _counted(self, column: str, rows: Bools, weights: Floats | None) -> pl.DataFrame:
        values = self.table.cells[column].alias("value").filter(rows)
        if weights is None:
            return values.value_counts()
        sums = pl.DataFrame({"value": values, "count": weights[rows]}).group_by("value").sum()
        return sums.with_columns(pl.col("count").round().cast(pl.Int64))

    def distinct_shares(self, names: Sequence[str]) -> list[float]:
        rows = self.totals.sum()
        return [self.table.cells[name].n_unique() / rows for name in names]

    def nth(self, column: str, count: int, *, descending: bool) -> float:
        values = self.table.cells[column].cast(pl.Float64).to_numpy()
        present, sign = ~np.isnan(values), -1 if descending else 1
        if self.counts is None:
            return float(sign * np.partition(sign * values[present], count - 1)[count - 1])
        order = np.argsort(sign * values[present])
        reached = np.cumsum(self.counts.sum(axis=1)[present][order])
        return float(values[present][order][min(np.searchsorted(reached, count), len(order) - 1)])


def _by_side(weights: Floats, flags: Bools) -> Floats:
    return np.column_stack([weights * ~flags, weights * flags])


def _whole(counts: Floats) -> Ints:
    return np.rint(counts).astype(np.int64)


def _joined(parts: Sequence[pl.Series]) -> pl.Series:
    """Two files may hold one column as whole numbers and as fractions."""
    if len(parts) == 1:
        return parts[0]
    frames = [part.to_frame("cell") for part in parts]
    return pl.concat(frames, how="vertical_relaxed").to_series().alias("")
