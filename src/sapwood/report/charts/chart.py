"""A rule's chart: a histogram, bars or a scatter. Every count is of normal rows, then anomalies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.secrets import Guard
from sapwood.base.table import Table
from sapwood.engines.population import Population, Sample, draw
from sapwood.report.charts.categories import Categories
from sapwood.report.charts.scale import Conditions, Scale, presence
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule
from sapwood.rules.tests import Bound

MOST_DOTS = 2_000  # of each kind
MOST_RINGS = 200  # they go over the dots, and more would run together and hide them

Dimension: TypeAlias = Scale | Categories
Count: TypeAlias = Callable[[Conditions], Ints]


@dataclass(frozen=True)
class _Facts:
    dimensions: tuple[Dimension, ...]
    context: Conditions  # those on no axis; the chart is of the rows that pass them
    among: Ints  # those rows
    placed: Ints  # those of them that have a place on the axes
    matched: Ints
    row: Floats | None  # the place of a row to point out


@dataclass(frozen=True)
class Histogram(_Facts):
    dimensions: tuple[Scale]
    edges: Floats  # the outer bins also hold any row beyond them
    counts: Ints


@dataclass(frozen=True)
class Bars(_Facts):
    dimensions: tuple[Categories]
    counts: Ints


@dataclass(frozen=True)
class Scatter(_Facts):
    """Each kind of dot is drawn by itself, so that a rare kind is never lost."""

    normal: Floats  # [dot, dimension], outside the rule
    anomalies: Floats
    false_alarms: Floats


Chart: TypeAlias = Histogram | Bars | Scatter


def charts_of(
    rules: Sequence[PlainRule], population: Population, guard: Guard, row: Table | None = None
) -> list[Chart]:
    """All the counting takes one pass over the population."""
    layouts = [_Layout(rule, population, guard, row) for rule in rules]
    tests = list(dict.fromkeys(test for layout in layouts for test in layout.tests() if test))
    tally = population.tally(list(map(PlainRule, tests)))
    counts = {(): tally.totals, **dict(zip(tests, tally.matched, strict=True))}
    return [layout.chart(counts.__getitem__) for layout in layouts]


class _Layout:
    """The two terms that matter most go on the axes, or only the first if neither is a scale."""

    def __init__(
        self, rule: PlainRule, population: Population, guard: Guard, row: Table | None
    ) -> None:
        self.rule, self.population, self.rows = rule, population, [] if row is None else [row]
        self.guard = guard
        sample = population.sample()
        sample = sample._replace(table=sample.table.select(tested_columns(*rule.conditions)))
        terms = _terms_by_importance(rule, sample)
        shown = terms[: 2 if any(map(_is_scale, terms[:2])) else 1]
        self.context = tuple(c for c in rule.conditions if not any(c in term for term in shown))
        self.sample = sample.take(all_hold(self.context, sample.table))
        # Names read better beside a plot than under it.
        self.terms = sorted(shown, key=lambda term: not _is_scale(term))
        self.dimensions = [self._dimension(term, [self.sample.table]) for term in self.terms]
        self.placed = (*self.context, *(presence(t[0]) for t in self.terms if _is_scale(t)))

    def _dimension(self, term: Conditions, tables: Sequence[Table]) -> Dimension:
        if _is_scale(term):
            return Scale.of(term, [*tables, *self.rows])
        return Categories.of(term[0], self.sample.table, self.sample.flags, self.guard)

    def tests(self) -> list[Conditions]:
        """All that `chart` will want counted."""
        tests = [self.context, self.placed, self.rule.conditions]
        match self.dimensions:
            case [Scale() as scale]:
                tests += [(below,) for _, below in scale.cuts()]
            case [Categories() as categories]:
                for one in categories.each:
                    tests += [self.context + one.test, *((*self.context, c) for c in one.unless)]
        return tests

    def chart(self, count: Count) -> Chart:
        match self.dimensions:
            case [Scale() as scale]:
                places, tests = zip(*scale.cuts(), strict=True)
                below = [np.zeros(2, int), *(count((test,)) for test in tests), count(self.placed)]
                edges, counts = np.array([scale.first, *places, scale.last]), np.diff(below, axis=0)
                return Histogram((scale,), *self._facts(count, [scale]), edges, counts)
            case [Categories() as categories]:
                return self._bars(categories, count)
        return self._scatter(count)

    def _facts(
        self, count: Count, dimensions: Sequence[Dimension]
    ) -> tuple[Conditions, Ints, Ints, Ints, Floats | None]:
        row = _places(dimensions, self.rows[0])[0] if self.rows else None
        among, placed, matched = map(count, (self.context, self.placed, self.rule.conditions))
        return self.context, among, placed, matched, row

    def _bars(self, categories: Categories, count: Count) -> Bars:
        counts = np.array(
            [
                count(self.context + one.test) - sum(count((*self.context, c)) for c in one.unless)
                for one in categories.each
            ]
        )
        kept = counts.any(axis=1) | _occupied(categories, self.rows)
        shown = categories.only(kept)
        return Bars((shown,), *self._facts(count, [shown]), counts[kept])

    def _scatter(self, count: Count) -> Scatter:
        table, odd, random = self.sample.table, self.sample.flags, np.random.default_rng(0)
        inside, placed = all_hold(self.rule.conditions, table), all_hold(self.placed, table)
        wrong = table.take(inside & ~odd)
        if wrong.height < min(count(self.rule.conditions)[0], MOST_RINGS):
            wrong = self.population.false_alarms([self.rule]).table.select(
                tested_columns(*self.rule.conditions)
            )
        # The rule's categories may be rare, and their normal rows show why it has a threshold.
        named = all_hold((t[0] for t in self.terms if not _is_scale(t)), table)
        kinds = ([~odd & ~inside & named, ~odd & ~named], [odd & inside, odd & ~inside])
        drawn = ([draw(np.flatnonzero(r & placed), MOST_DOTS, random) for r in k] for k in kinds)
        tables = [table.take(np.concatenate(rows)) for rows in drawn]
        tables.append(wrong.take(draw(np.arange(wrong.height), MOST_RINGS, random)))
        dimensions = tuple(
            one.only(_occupied(one, [*tables, *self.rows]))
            if isinstance(one, Categories)
            else self._dimension(term, tables)
            for term, one in zip(self.terms, self.dimensions, strict=True)
        )
        normal, anomalies, false_alarms = (_places(dimensions, some) for some in tables)
        return Scatter(dimensions, *self._facts(count, dimensions), normal, anomalies, false_alarms)


def _is_scale(term: Conditions) -> bool:
    return term[0].op in Bound.ops


def _terms_by_importance(rule: PlainRule, sample: Sample) -> list[Conditions]:
    """First the terms without which the rule would match the most further rows."""
    terms: dict[object, Conditions] = {}
    for condition in rule.conditions:
        key = (
            (condition.term, tested_columns(condition)) if condition.op in Bound.ops else condition
        )
        terms[key] = (*terms.get(key, ()), condition)
    fails = {term: ~all_hold(term, sample.table) for term in terms.values()}
    only_one = np.sum(list(fails.values()), axis=0) == 1
    return sorted(fails, key=lambda term: -sample.weights[fails[term] & only_one].sum())


def _places(dimensions: Sequence[Dimension], table: Table) -> Floats:
    return np.column_stack([dimension.place(table) for dimension in dimensions])


def _occupied(categories: Categories, tables: Sequence[Table]) -> Bools:
    """The categories with a row of these tables, and those that show the rule even when empty."""
    kept = np.array(
        [categories.condition.term == "weekday" and not c.unless for c in categories.each]
    )
    kept[np.argmax([one.inside for one in categories.each])] = True
    for table in tables:
        kept[categories.place(table).astype(int)] = True
    return kept
