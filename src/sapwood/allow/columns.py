"""The columns that an allow-list closes, each with the tests that can close it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sapwood.allow.limits import MOST, Alerts, Limit, Limits, ListedNumbers, ListedValues, Ranged
from sapwood.allow.texts import Composed, beginnings, fixed_parts
from sapwood.base.arrays import Bools
from sapwood.base.extract import Extract
from sapwood.base.secrets import MASK
from sapwood.base.table import Column, Table
from sapwood.engines.population import Sample
from sapwood.export.targets import ignores_case
from sapwood.features.feature import Tie
from sapwood.prepare.study import Study
from sapwood.rules.addresses import (
    IPV4_START,
    PRIVATE_NETWORKS,
    has_ports,
    in_networks,
    network_of,
    parse_addresses,
)
from sapwood.rules.condition import Condition
from sapwood.rules.evaluate import all_hold
from sapwood.rules.text import fold_case
from sapwood.schema.roles import TESTED_ROLES, Role

_NETWORK_BITS = ((24, 64), (16, 48))  # of IPv4 and IPv6, the narrowest first
_BEGINNING_WORDS = (3, 2, 1)
_MANY_TEXTS, _OFTEN_NEW = 100, 0.1  # with more, or this share seen once, parts of them are tried


@dataclass(frozen=True)
class AlertColumn:
    """One column of the alerts. This class closes numbers and booleans."""

    name: str
    column: Column
    cells: pl.Series
    is_false: Bools
    allows: Callable[[Condition], bool]  # whether the target can express it
    may_split: bool  # whether a rule may rest on it, or is only closed by it

    @cached_property
    def ladder(self) -> Sequence[Limits]:
        """The sorts of test that can each close the column alone, from the tightest."""
        if self.column.kind == "boolean":
            return [ListedValues.of(self.cells, "in", self.condition)]
        numbers = self._range.values
        is_whole = pl.Series(np.isfinite(numbers) & (numbers == np.round(numbers)))
        listed = ListedNumbers.of(self.cells.set(~is_whole, None), "in", self.condition)
        return [listed, self._range]

    @property
    def _range(self) -> Ranged:
        return Ranged(self.cells.cast(pl.Float64).to_numpy(), self.condition)

    @property
    def splitters(self) -> Sequence[Limits]:
        return self.ladder

    def condition(self, op: str, value: Any = None, term: str = "column") -> Condition:
        column = self.column
        stored = {"missing": [column.missing], "sources": [column.source]}
        return Condition(self.name, op, value, term=term, kind=column.kind, **stored)  # type: ignore[arg-type]

    def presence(self, alerts: Alerts) -> Limit:
        """One rule cannot take both a gap and a value, so it takes what most alerts have."""
        present = Limit((self.condition("is present"),), self._is_present.__getitem__)
        if alerts.false.keeps_most(present):
            return present
        return Limit((self.condition("is missing"),), lambda rows: ~self._is_present[rows])

    def enclose(self, alerts: Alerts) -> Limit | None:
        """The first rung of the ladder that suits the false alerts, which all have a value."""
        limits = (rung.enclose(alerts) for rung in self.ladder)
        return next((limit for limit in limits if limit and self.may_say(limit)), None)

    def close(self, alerts: Alerts) -> Limit | None:
        """The limit that lets through only what the false alerts show, if there is one."""
        return self.enclose(alerts)

    def lies_within(self, other: "AlertColumn") -> bool:
        """Whether both are fields of one line, and this is taken out of the other's text."""
        inner, outer = self.column.source.extract, other.column.source.extract
        if not (inner and outer and other.column.kind == "text"):
            return False
        start = Extract(inner.column, inner.steps[: len(outer.steps)])
        return start == outer and inner != outer

    def may_say(self, limit: Limit) -> bool:
        return all(map(self.allows, limit.conditions))

    def _limit(self, conditions: Sequence[Condition]) -> Limit:
        table = Table({self.name: self.cells}, {self.name: self.column}, len(self.cells))
        return Limit(tuple(conditions), lambda rows: all_hold(conditions, table.take(rows)))

    @cached_property
    def _is_present(self) -> Bools:
        return self.cells.is_not_null().to_numpy()


@dataclass(frozen=True)
class TextColumn(AlertColumn):
    """It is closed by its values or, if those keep changing, by its wording and its symbols."""

    masked: pl.Series  # the cells without their secrets
    ignores_case: bool

    @cached_property
    def ladder(self) -> Sequence[Limits]:
        return [self._values]

    @cached_property
    def splitters(self) -> Sequence[Limits]:
        counts = self.cells.filter(self.is_false).drop_nulls().unique_counts().to_numpy()
        is_open = len(counts) > _MANY_TEXTS or (counts == 1).sum() > _OFTEN_NEW * counts.sum()
        if not is_open and self.cells.equals(self.masked):
            return self.ladder
        # Cut short at a secret, a text has no beginning that reaches into it.
        texts = fold_case(self.masked.str.replace(f"(?s){re.escape(MASK)}.*", ""))
        starts = (beginnings(texts, words) for words in _BEGINNING_WORDS)
        listed = (ListedValues.of(start, "starts with", self.condition) for start in starts)
        return [self._values, *listed, self._composed]

    def close(self, alerts: Alerts) -> Limit | None:
        return self.enclose(alerts) or self._shape(alerts) or self._values.commonest(alerts.false)

    def _shape(self, alerts: Alerts) -> Limit | None:
        # Wording alone would let anything stand between its parts.
        symbols, length = self._composed.enclose(alerts), self._lengths.enclose(alerts)
        if not (symbols and length and self.may_say(symbols)):
            return None
        parts = fixed_parts(self.masked.gather(alerts.false.rows))
        conditions = [*(self.condition(*part) for part in parts), *symbols.conditions]
        return self._limit(list(filter(self.allows, [*conditions, *length.conditions])))

    @cached_property
    def _values(self) -> ListedValues:
        values = self.cells.set((self.cells != self.masked).fill_null(False), None)
        if self.ignores_case:  # a true anomaly in another case then counts as hidden
            counts = values.filter(self.is_false).alias("value").value_counts().drop_nulls()
            usual = counts.sort("count", "value", descending=True)["value"]
            usual = usual.filter(fold_case(usual).is_first_distinct())
            values = fold_case(values).replace(fold_case(usual), usual)
        return ListedValues.of(values, "in", self.condition)

    @cached_property
    def _composed(self) -> Composed:
        return Composed.of(self.cells, self.is_false, self.condition)

    @cached_property
    def _lengths(self) -> Ranged:
        lengths = self.cells.str.len_chars().cast(pl.Float64).to_numpy()
        return Ranged(lengths, lambda op, value: self.condition(op, value, "length"), False)


class CodeColumn(AlertColumn):
    """Numbers that name things, as ports do. Only open-ended ones are closed by a range."""

    @cached_property
    def ladder(self) -> Sequence[Limits]:
        cells = self.cells.set(~self.cells.is_finite().fill_null(True), None)
        return [ListedValues.of(cells, "in", self.condition), self._range]


class AddressColumn(TextColumn):
    """It is closed by its addresses, by their networks, or by their being public."""

    @cached_property
    def ladder(self) -> Sequence[Limits]:
        addresses = parse_addresses(self.cells)
        networks = [*(_networks(addresses, *bits) for bits in _NETWORK_BITS), _private(addresses)]
        return [self._values, *(ListedValues.of(n, "in network", self.condition) for n in networks)]

    @property
    def splitters(self) -> Sequence[Limits]:
        return self.ladder

    def _shape(self, alerts: Alerts) -> Limit | None:
        public = self._limit([self.condition("not in network", PRIVATE_NETWORKS)])
        if self.may_say(public) and alerts.false.keeps_most(public):
            return public
        return super()._shape(alerts)


class ListColumn(AlertColumn):
    """No test says that a list holds nothing else, so only the items seen so far are barred."""

    ladder: Sequence[Limits] = ()

    def close(self, alerts: Alerts) -> Limit | None:
        def items(cells: pl.Series) -> set[Any]:
            return set(cells.explode().drop_nulls().unique())

        shown = items(self.cells.gather(alerts.false.rows))
        tests = {"contains": shown, "not contains": items(self.cells) - shown}
        conditions = [self.condition(op, sorted(some)) for op, some in tests.items() if some]
        return self._limit(conditions or [self.condition("is present")])


class UnquotedColumn(AlertColumn):
    """It is empty or secret, so a rule says only whether it has a value."""

    ladder: Sequence[Limits] = ()

    def close(self, alerts: Alerts) -> Limit | None:  # noqa: ARG002
        return self._limit([self.condition("is present")])


def columns_to_close(
    study: Study, sample: Sample, allows: Callable[[Condition], bool]
) -> Iterator[AlertColumn]:
    """Every column whose values can recur, constant and empty ones too, in the data's order."""
    schema, guard, table = study.schema, study.guard, sample.table
    dated = {f.names[0] for f in schema.dates}
    dated |= {f.names[0] for f in schema.features if f.tied_to in (Tie.DATES, Tie.TIMES)}
    passing = {f.names[0] for f in schema.features if f.tied_to == Tie.PORTS}
    numbered = {f.names[0] for f in schema.features if f.numbering}
    for name, role in schema.kinds.items():
        if name not in table.cells or name in dated or role == Role.TIME:
            continue
        column, cells = table.columns[name], table.cells[name]
        is_used = role in TESTED_ROLES
        if not (is_used or (name in schema.left_out and _recurs(cells, sample))):
            continue
        may_split = is_used and name not in passing | schema.times_of_day
        given = (cells, ~sample.flags, allows, may_split)
        if not cells.count():  # later data may hold text where this has nothing
            yield UnquotedColumn(name, replace(column, kind="other"), *given)
        elif guard.is_secret(name, cells):
            yield UnquotedColumn(name, column, *given)
        elif column.kind == "list":
            yield ListColumn(name, column, guard.masked(name, cells), *given[1:])
        elif column.kind == "text":
            texts = (guard.masked(name, cells), ignores_case(study.options["target"]))
            if role == Role.ADDRESS:
                stored = replace(column, source=replace(column.source, ports=has_ports(cells)))
                yield AddressColumn(name, stored, *given, *texts)
            else:
                yield TextColumn(name, column, *given, *texts)
        elif column.kind == "number" and (role == Role.CATEGORY or name in numbered):
            yield CodeColumn(name, column, *given)
        elif column.kind in ("number", "boolean"):
            yield AlertColumn(name, column, *given)


def _recurs(cells: pl.Series, sample: Sample) -> bool:
    """Whether later rows mostly have earlier rows' values, as with hashes but not with ids."""
    if cells.dtype.is_object():
        return False
    in_order = cells.gather(np.argsort(sample.positions, kind="stable")).drop_nulls()
    earlier, later = in_order[: (len(in_order) + 1) // 2], in_order[(len(in_order) + 1) // 2 :]
    return later.is_in(earlier.implode()).sum() >= MOST * len(later)


def _networks(addresses: pl.Series, ipv4_bits: int, ipv6_bits: int) -> pl.Series:
    def network(address: int) -> str:
        is_ipv4 = IPV4_START <= address < IPV4_START + 2**32
        return network_of(address, 96 + ipv4_bits if is_ipv4 else ipv6_bits)

    known = {address: network(address) for address in addresses.drop_nulls().unique()}
    return pl.Series([known.get(address) for address in addresses], dtype=pl.String)


def _private(addresses: pl.Series) -> pl.Series:
    """The private network that each address is in, if any."""
    each = (pl.when(in_networks(addresses, [name])).then(pl.lit(name)) for name in PRIVATE_NETWORKS)
    return pl.select(pl.coalesce(each)).to_series()
