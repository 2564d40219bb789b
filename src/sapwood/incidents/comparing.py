"""Sets incidents beside their baselines, at a cost that does not grow with the table."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.detect.actions import SILENCE, as_log
from sapwood.engines.population import Span
from sapwood.features.feature import Feature, Tie
from sapwood.incidents.change import Change, ChangeOf, Comparison, UsualFrom
from sapwood.incidents.cycles import UsualCycle, find_cycle
from sapwood.incidents.departures import Found, Gauge, as_floats, gauges_of, small_amount
from sapwood.incidents.healthy import SELDOM, Yardstick, healthy_stretches
from sapwood.incidents.ordered import (
    MOST_BASELINE_ROWS,
    MOST_ROWS,
    EntityRows,
    Stretches,
    at_even_steps,
    baseline_length,
)
from sapwood.prepare.study import Study
from sapwood.rules.tree import Field
from sapwood.schema.schema import Schema

_REFERENCE_CELLS, _REFERENCE_ROWS = 2_000_000, (10_000, 100_000)
# An entity with so many normal rows, and such a share of all, is measured by its own stretches.
_OWN_ROWS, _OWN_SHARE = 250, 0.02
_LEAST_SIZE = 0.25  # of a change that is listed


class Surroundings(NamedTuple):
    """Some incidents' rows, and those before and after them."""

    rows: EntityRows
    gauges: list[Gauge]
    is_counted: bool
    is_log: bool


class _YardstickKey(NamedTuple):
    """Incidents of one kind share a yardstick."""

    length: int
    own_baseline: bool
    entity_range: tuple[int, int] | None  # in the reference, if it has enough of the entity's rows


class Comparer:
    def __init__(self, study: Study, clock: Field, key: Field | None) -> None:
        self._population, self._clock, self._key = study.population, clock, key
        self._key_name, self._is_counted = key.name if key else None, bool(study.options["weight"])
        self._features = _compared_features(study.schema, {clock.name, self._key_name})
        self._guard = study.guard
        self._most = int(np.clip(_REFERENCE_CELLS // (len(self._features) + 1), *_REFERENCE_ROWS))
        sampled = study.population.sample().table.cells
        self._gaps = {name: values.null_count() / len(values) for name, values in sampled.items()}
        self._schema = study.schema
        amounts = (f.names[0] for f in self._features if f.is_plain_number)
        self._small = {name: small_amount(sampled[name]) for name in amounts if key}
        self._yardsticks: dict[_YardstickKey, Yardstick | None] = {}

    @cached_property
    def _reference(self) -> Surroundings:
        return self._measured(self._reference_rows)

    @cached_property
    def _reference_rows(self) -> EntityRows:
        """All the rows or, of a large table, some entities or stretches of time."""
        sample = self._population.whole_entities(self._key_name, self._clock.name, self._most)
        if not self._is_counted:  # a row that stood for other entities' too would speed its own up
            sample = sample._replace(weights=np.ones(len(sample.flags)))
        return EntityRows.of(sample, self._clock, self._key)

    @cached_property
    def _is_log(self) -> bool:
        return bool(self._key and as_log(self._reference_rows.table, self._schema))

    @cached_property
    def _large_entities(self) -> dict[object, Ints]:
        """Those that are measured by their own normal rows, each with them in the reference."""
        rows = self._reference_rows
        ends = np.searchsorted(rows.normal, list(rows.ranges.values())).reshape(-1, 2).tolist()
        fewest = max(_OWN_ROWS, _OWN_SHARE * len(rows.normal))
        return {
            entity: rows.normal[first:end]
            for entity, (first, end) in zip(rows.ranges, ends, strict=True)
            if end - first >= fewest
        }

    @cached_property
    def _cycles(self) -> dict[str, dict[object, UsualCycle]]:
        rows, cycles = self._reference_rows, defaultdict[str, dict[object, UsualCycle]](dict)
        tells_hours = self._clock.column.kind != "number"
        for name in (f.names[0] for f in self._features if f.is_plain_number):
            numbers = as_floats(rows.table.cells[name])
            for entity, normal in self._large_entities.items():
                cycle = find_cycle(rows.seconds[normal], numbers[normal], tells_hours=tells_hours)
                if cycle:
                    cycles[name][entity] = cycle
        return cycles

    def surroundings(self, spans: Sequence[Span], lengths: Sequence[int]) -> Surroundings:
        """`lengths` has the number of anomalies in each span."""
        if self._population.totals.sum() <= self._most:
            return self._reference
        reference, wanted = self._reference.rows, []
        for (start, end, entity), length in zip(spans, lengths, strict=True):
            reach = 2 * baseline_length(length) * reference.mean_gap(entity)
            sides = ((start - reach, start), (start, end), (end, end + reach))
            wanted += [Span(*side, entity) for side in sides]
        sample = self._population.in_spans(
            self._clock.name, self._key_name, wanted, 2 * MOST_BASELINE_ROWS
        )
        rows = EntityRows.of(sample, self._clock, self._key)
        return self._measured(rows.with_ordinary_rows_of(reference))

    def compare(self, spans: Sequence[Span], lengths: Sequence[int]) -> list[Comparison]:
        rows, gauges, is_counted, is_log = self.surroundings(spans, lengths)
        arounds = [rows.around(span, is_counted=is_counted) for span in spans]
        during = [at_even_steps(around.during, MOST_ROWS) for around in arounds]
        baselines = list(map(partial(rows.baseline_of, is_log=is_log), spans, arounds))
        kinds = defaultdict(list)
        for at, span in enumerate(spans):
            if len(during[at]) and gauges:
                kinds[self._kind(span, len(during[at]), baselines[at][0])].append(at)
        comparisons = [Comparison()] * len(spans)
        for kind, members in kinds.items():
            if (yardstick := self._yardstick(kind)) is None:
                continue
            stretches = Stretches.of(
                [during[at] for at in members], [baselines[at][1] for at in members]
            )._replace(
                times_as_long=max(kind.length // yardstick.length, 1), pooled=yardstick.pooled
            )
            departures = [gauge.departures(stretches) for gauge in gauges]
            sizes, ways = yardstick.measure(gauges, departures)
            for line, at in enumerate(members):
                values = [some.values[line] for some in departures]
                found = list(map(Found, sizes[:, line].tolist(), ways[:, line].tolist(), values))
                changes = _changes(gauges, found, arounds[at].during, baselines[at][1])
                crowding = self._crowding(spans[at], rows, arounds[at].during)
                strong = any(change.size > yardstick.strong_above for change in changes)
                comparisons[at] = Comparison(
                    changes, strong or bool(crowding), baselines[at][0], crowding
                )
        return comparisons

    def _crowding(self, span: Span, rows: EntityRows, during: Ints) -> tuple[int, int] | None:
        """Healthy stretches are as long as the incident, so they cannot show that it is long."""
        if not self._is_log or span.entity is None:
            return None
        firsts, sizes = self._reference_rows.healthy_cases
        own = sizes[
            slice(*firsts.searchsorted(self._reference_rows.ranges.get(span.entity, (0, 0))))
        ]
        most = max(np.quantile(np.r_[some, 1], SELDOM, method="higher") for some in (sizes, own))
        # An incident that lasts for days is many cases, and each may be as small as any other.
        count, cases = rows.weights[during].sum(), 1 + np.sum(rows.gaps[during[1:]] > SILENCE)
        is_crowded = count // cases > most and len(sizes) * (1 - SELDOM) >= 1
        return (round(count), int(most)) if is_crowded else None

    def _measured(self, rows: EntityRows) -> Surroundings:
        # A counted row's anomalies and its normal rows have one time, so neither has a pace.
        clock = None if self._is_counted else self._clock.name
        gauges = gauges_of(
            self._features, clock, rows, self._cycles, self._gaps, self._small, self._guard
        )
        return Surroundings(rows, gauges, self._is_counted, self._is_log)

    def _kind(self, span: Span, length: int, baseline: UsualFrom) -> _YardstickKey:
        is_large = span.entity in self._large_entities
        entity_range = self._reference_rows.ranges[span.entity] if is_large else None
        rounded = round(2 ** (round(2 * math.log2(length)) / 2))  # to a power of √2
        return _YardstickKey(rounded, baseline != UsualFrom.TABLE, entity_range)

    def _yardstick(self, kind: _YardstickKey) -> Yardstick | None:
        if kind not in self._yardsticks:
            rows, gauges, *_ = self._reference
            named = [ends for entity, ends in rows.ranges.items() if entity is not None]
            ranges: Ints = np.array(kind.entity_range or named or list(rows.ranges.values()), int)
            stretches = healthy_stretches(
                rows, ranges, kind.length, own_baseline=kind.own_baseline
            ) or healthy_stretches(rows, ranges, kind.length, own_baseline=False)
            self._yardsticks[kind] = stretches and Yardstick.of(gauges, stretches)
        return self._yardsticks[kind]


def _compared_features(schema: Schema, left_out: set[str | None]) -> list[Feature]:
    """Whole columns, and the words in them. They go by name, so that their order has no say."""
    whole = [f for f in schema.features if f.term == "column" and f.tied_to != Tie.PORTS]
    whole = [f for f in whole if f.is_plain_number or (f.categorical and not f.sentinels)]
    words = [f for f in schema.patterns if f.names_words]
    features = [f for f in (*whole, *words) if f.names[0] not in left_out]
    return sorted(features, key=lambda feature: feature.names)


def _changes(
    gauges: Sequence[Gauge], found: Sequence[Found], during: Ints, baseline: Ints
) -> tuple[Change, ...]:
    """Each column's largest change, largest first. It is told from all the rows of the period."""
    changes: dict[str, Change] = {}
    for gauge, measured in sorted(zip(gauges, found, strict=True), key=lambda pair: -pair[1].size):
        least = 1 if gauge.aspect == ChangeOf.PACE else _LEAST_SIZE
        if measured.size > least and gauge.column not in changes:
            change = gauge.change(during, baseline, measured)
            if change.usual != change.during:
                changes[gauge.column] = change
    return tuple(changes.values())
