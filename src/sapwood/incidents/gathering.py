"""A study's anomalies, gathered by time and entity. What changed is worked out on demand."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.base.errors import InputError
from sapwood.detect.cases import Case, Oddity
from sapwood.engines.population import Sample, Span
from sapwood.features.clock import seconds_of
from sapwood.incidents.change import Comparison
from sapwood.incidents.comparing import Comparer
from sapwood.incidents.ordered import entities_of
from sapwood.incidents.traces import Trace, traces_of
from sapwood.prepare.study import Study
from sapwood.rules.condition import tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule
from sapwood.rules.tree import Field

LARGEST = 50  # incidents or cases, which are compared first, and among which like ones are sought
_BLOCK = 150  # further incidents that are compared at a time
_FITTING = 0.25  # a rule fits an incident if it matches this share of its anomalies


class Gathering:
    """All the incidents of a table that has a clock, in arrays. Numbers count from 1."""

    def __init__(self, study: Study, rules: Sequence[PlainRule], clock: Field) -> None:
        population, episodes = study.population, study.episodes
        tested = tested_columns(*(c for rule in rules for c in rule.conditions))
        odd = episodes.notable_anomalies(population, tested)
        odd = odd.take(~np.isnan(seconds_of(odd.table.cells[clock.name])))
        ids, self.is_counted = episodes.of(odd), episodes.weight is not None
        self.clock, self.in_steps = clock, study.schema.who_and_when.in_steps
        self.has_positions = population.has_positions
        self.seconds: Floats = seconds_of(odd.table.cells[clock.name])  # of each anomaly
        self.weights = odd.weights
        self._ids, self._positions = ids, odd.positions
        self.counts: Ints = np.bincount(ids, odd.weights).round().astype(np.int64)
        self.lengths = np.bincount(ids)  # in rows of the table, which may be counted
        self._ends = self.lengths.cumsum()
        order = np.lexsort([self.seconds, ids])
        self._first, self._last = order[self._ends - self.lengths], order[self._ends - 1]
        self._order = order
        self.starts = odd.table.cells[clock.name].gather(self._first)
        self.ends = odd.table.cells[clock.name].gather(self._last)
        # The built-in detector's cases may be of several keys, and know what was unusual in them.
        firsts, self.are_cases = odd.table.take(self._first), episodes.cases is not None
        self.cases: list[Case | None] = [None] * firsts.height
        if episodes.cases:
            known = [*episodes.cases.each, None]  # NO_CASE is the last place
            self.cases = [known[place] for place in episodes.cases.of(firsts)]
        self.keys = [case.key if case else episodes.key for case in self.cases]
        entities = {key: entities_of(firsts, key).to_list() for key in set(self.keys)}
        self.entities = [entities[key][at] for at, key in enumerate(self.keys)]
        self._fits = np.array([_shares(rule, odd, ids) >= _FITTING for rule in rules], dtype=bool)
        self._comparer = cache(partial(Comparer, study, clock))
        self._compared: dict[int, Comparison] = {}

    @cached_property
    def ranked(self) -> Ints:
        """The numbers, from that of the most surprising case, or else of the largest incident."""
        surprises = np.array([case.surprise if case else 0 for case in self.cases])
        return np.lexsort([-self.counts, -surprises]) + 1

    @cached_property
    def ranks(self) -> Ints:
        return np.argsort(self.ranked)

    def rules_of(self, number: int) -> tuple[int, ...]:
        return tuple(at for at, fits in enumerate(self._fits, 1) if fits[number - 1])

    def oddities(self, number: int) -> tuple[Oddity, ...]:
        case = self.cases[number - 1]
        return case.oddities if case else ()

    def positions_of(self, number: int) -> list[int]:
        if not self.has_positions:
            raise InputError(
                "Rows in Spark have no positions, which `rows` needs. "
                "Filter by the incident's start, end and entity."
            )
        end = self._ends[number - 1]
        return sorted(self._positions[self._order[end - self.lengths[number - 1] : end]].tolist())

    def numbers_at(self, positions: Ints) -> Ints:
        """The incident of the anomaly at each position, or 0."""
        at = np.searchsorted(self._positions, positions).clip(max=len(self._ids) - 1)
        return np.where(self._positions[at] == positions, self._ids[at] + 1, 0)

    def span(self, number: int) -> Span:
        start, end = self.seconds[[self._first[number - 1], self._last[number - 1]]].tolist()
        return Span(start, end, self.entities[number - 1])

    def comparison(self, number: int) -> Comparison:
        """The blocks are fixed, so that the order of asking cannot change an answer."""
        if number not in self._compared:
            end = self.ranks[number - 1] + 1
            end += (LARGEST - end) % _BLOCK
            numbers = self.ranked[max(end - _BLOCK, 0) : end].tolist()
            for key, some in self._by_key(numbers).items():
                found = self._comparer(key).compare(*self._spans_and_lengths(some))
                for other, comparison in zip(some, found, strict=True):
                    # A case has already been judged beside all the others.
                    strong = comparison.strong or bool(self.oddities(other))
                    self._compared[other] = replace(comparison, strong=strong)
        return self._compared[number]

    def alike(self, number: int) -> tuple[int, ...]:
        comparison, others = self.comparison(number), sorted(self.ranked[:LARGEST].tolist())
        return tuple(n for n in others if n != number and comparison.is_like(self.comparison(n)))

    def traces(self, numbers: Sequence[int], most: int) -> list[list[Trace]]:
        """For each incident, so many of its largest changes before, during and after it."""
        traces = {}
        for key, some in self._by_key(numbers).items():
            spans, lengths = self._spans_and_lengths(some)
            surroundings = self._comparer(key).surroundings(spans, lengths)
            for number, span in zip(some, spans, strict=True):
                traces[number] = traces_of(
                    surroundings, span, self.comparison(number).leading(most)
                )
        return [traces[number] for number in numbers]

    def _by_key(self, numbers: Sequence[int]) -> dict[Field | None, list[int]]:
        by_key = defaultdict(list)
        for number in numbers:
            by_key[self.keys[number - 1]].append(number)
        return by_key

    def _spans_and_lengths(self, numbers: Sequence[int]) -> tuple[list[Span], list[int]]:
        return list(map(self.span, numbers)), [int(self.lengths[n - 1]) for n in numbers]


def _shares(rule: PlainRule, odd: Sample, ids: Ints) -> Floats:
    matched = np.bincount(ids, odd.weights * all_hold(rule.conditions, odd.table))
    return matched / np.bincount(ids, odd.weights)
