"""The terms over earlier rows that are worth trying on a table. No labels have a say in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import islice

import numpy as np

from sapwood.base.options import Options
from sapwood.base.table import Table
from sapwood.derive.window_order import ABSENT, MICROSECOND, OrderedRows, stable_order, value_codes
from sapwood.features.feature import Feature, Numbering, Tie
from sapwood.rules.statistics import Statistic
from sapwood.rules.tree import Field
from sapwood.rules.window import FEWEST_EARLIER, Season, Window, as_span
from sapwood.schema.schema import Schema
from sapwood.stats.sampling import random_rows

LADDER = tuple(
    map(as_span, ("10ms", "100ms", "1s", "10s", "1m", "10m", "1h", "6h", "1d", "7d", "30d"))
)

_MOST_COUNTED, _MOST_AMOUNTS, _MOST_READINGS = 4, 3, 32  # columns
_MOST_SPANS, _SPANS_PER_COLUMN = 6, 3
_SHORT_GAPS = 0.01  # the share of an entity's gaps that are short
# A window fits so many times into the table's time. With no key, a long one is a date in disguise.
_WINDOWS_WITH_KEY, _WINDOWS_WITHOUT_KEY = 5, 100
_FEW_VALUES = 10  # a number with no more is a level, and has no useful mean
_NEARLY_ALL = 0.9
_SMALLEST_AVERAGED = 1e-3  # a mean counts to six decimals
_CYCLES = {Season.HOUR_OF_WEEK: timedelta(days=7), Season.HOUR_OF_DAY: timedelta(days=1)}
_JUDGED_ROWS = 10_000


def wants_context(options: Options) -> bool:
    """A row that stands for many has no earlier rows of its own."""
    return options["context"] and options["weight"] is None


def context_keys(schema: Schema) -> list[Field | None]:
    """The likeliest first. The last is no key, which takes all rows for one entity."""
    found = schema.who_and_when
    return [*found.keys, None] if found.clock else []


def candidate_windows(table: Table, schema: Schema) -> list[Window]:
    """The terms of each key in turn."""
    return windows_per(context_keys(schema), table, schema)


def windows_per(keys: Sequence[Field | None], table: Table, schema: Schema) -> list[Window]:
    """The table may be a sample, if it holds whole entities of these keys."""
    if (clock := schema.who_and_when.clock) is None:
        return []
    by_time = OrderedRows.by_time(clock, table)
    if len(by_time) <= FEWEST_EARLIER or by_time.times[0] == by_time.times[-1]:
        return []
    offer = _Offer(table, schema, clock, by_time)
    windows = [w for key in keys for w in (offer.per_key(key) if key else offer.without_key())]
    if schema.who_and_when.in_steps:  # a span or a gap would be printed as seconds
        windows = [window for window in windows if window.statistic.is_about_usual]
    return [window for window in windows if window.name not in schema.decisions]


@dataclass
class _Offer:
    table: Table
    schema: Schema
    clock: Field
    by_time: OrderedRows

    def per_key(self, key: Field) -> Iterator[Window]:
        ordered, clock = self.by_time.split_by(value_codes(key, self.table)), self.clock
        spans = _spans(ordered, self._duration / _WINDOWS_WITH_KEY)
        longer = _spread(spans[len(spans) > _SPANS_PER_COLUMN :], _SPANS_PER_COLUMN)
        longest = [span for span in LADDER if span <= self._duration / 2][-1:]
        counted = self._varying_within(key, self._counted, _MOST_COUNTED)
        # The likeliest key may be a host or a sensor, each with its own level in every reading.
        most = _MOST_READINGS if key == self.schema.who_and_when.keys[0] else _MOST_AMOUNTS
        amounts = self._varying_within(key, self._amounts, most)
        numbers = {f: self._judged.cells[f.name].drop_nulls().to_numpy() for f in amounts}

        yield from (Window(Statistic.COUNT, None, key, clock, span) for span in spans)
        for amount in amounts:
            is_size = np.mean(numbers[amount] > 0) > _NEARLY_ALL
            statistic = Statistic.OVER_USUAL if is_size else Statistic.MINUS_USUAL
            yield Window(statistic, amount, key, clock)
        for column in counted:
            yield from (Window(Statistic.DISTINCT, column, key, clock, span) for span in longer)
        yield Window(Statistic.SINCE_PREVIOUS, None, key, clock)
        for column in counted:
            yield from (Window(Statistic.FIRST_SEEN, column, key, clock, span) for span in longest)
        for amount in amounts[:_MOST_AMOUNTS]:
            if np.abs(numbers[amount]).max() > _SMALLEST_AVERAGED:
                yield from (Window(Statistic.MEAN, amount, key, clock, span) for span in longer)

    def without_key(self) -> Iterator[Window]:
        """How fast rows come. In a series with no entities, how far a reading is from its level."""
        clock, gaps = self.clock, self.by_time.since(1)[1:]
        if np.mean(gaps == np.median(gaps)) < 0.99:
            for span in _spans(self.by_time, self._duration / _WINDOWS_WITHOUT_KEY):
                yield Window(Statistic.COUNT, None, None, clock, span)
            yield Window(Statistic.SINCE_PREVIOUS, None, None, clock)
        if self.schema.who_and_when.keys:
            return
        cycles = self._duration / (2 * FEWEST_EARLIER) if clock.column.kind != "number" else None
        seasons = [season for season, cycle in _CYCLES.items() if cycles and cycle <= cycles]
        for season in [*seasons[:1], None]:
            for reading in self._amounts[:_MOST_READINGS]:
                yield Window(Statistic.MINUS_USUAL, reading, None, clock, season=season)

    @cached_property
    def _duration(self) -> timedelta:
        """Without the first and last few rows, since an unset clock may have said 1970."""
        times, stray = self.by_time.times, len(self.by_time) // 1_000
        return int(times[-1 - stray] - times[stray]) * MICROSECOND

    @cached_property
    def _judged(self) -> Table:
        return self.table.take(self.by_time.rows[random_rows(len(self.by_time), _JUDGED_ROWS)])

    @cached_property
    def _values_in(self) -> dict[Feature, int]:
        """How many values each column has. A source port is new in each row, so it is left out."""
        columns = {
            feature.names: feature
            for feature in (*self.schema.patterns, *self.schema.features)
            if feature.term == "column"
            and feature.columns[0].kind in ("number", "text")
            and feature.tied_to not in (Tie.DATES, Tie.PORTS)
        }
        cells = self._judged.cells
        return {f: cells[name].drop_nulls().n_unique() for (name,), f in sorted(columns.items())}

    def _is_amount(self, feature: Feature) -> bool:
        is_name = feature.tied_to or feature.names[0] in self.schema.duties
        return feature.is_amount and not is_name and self._values_in[feature] > _FEW_VALUES

    @cached_property
    def _amounts(self) -> list[Field]:
        """The columns that have a mean and a usual value, from the one with most values."""
        amounts = filter(self._is_amount, self._values_in)
        return [_field(f) for f in sorted(amounts, key=lambda f: -self._values_in[f])]

    @cached_property
    def _counted(self) -> list[Field]:
        """The columns whose different values are worth counting. Ports and keys come first."""
        counts, cells = self._values_in, self._judged.cells

        def is_countable(feature: Feature) -> bool:
            recurs = 2 < counts[feature] < _NEARLY_ALL * cells[feature.names[0]].count()
            return recurs and not self._is_amount(feature)

        def rank(feature: Feature) -> tuple[bool, int]:
            leads = feature.numbering == Numbering.PORT or feature.names[0] in self.schema.duties
            return not leads, -counts[feature]

        return [_field(feature) for feature in sorted(filter(is_countable, counts), key=rank)]

    def _varying_within(self, key: Field, fields: Sequence[Field], most: int) -> list[Field]:
        """A customer's gender does not vary, so a term of it would only repeat the column."""
        entities = value_codes(key, self._judged)
        order = stable_order(entities + 1)[np.count_nonzero(entities == ABSENT) :]

        def varies(field: Field) -> bool:
            values = self._judged.cells[field.name].gather(order)
            owners, values = entities[order][values.is_not_null().to_numpy()], values.drop_nulls()
            differs = (values[1:] != values[:-1]).to_numpy()
            return bool(np.any(differs & (owners[1:] == owners[:-1])))

        return list(islice(filter(varies, fields), most))


def _field(feature: Feature) -> Field:
    return Field(feature.names[0], feature.columns[0])


def _spans(ordered: OrderedRows, longest: timedelta) -> list[timedelta]:
    """A shorter window than these would nearly always hold one moment alone."""
    gaps = ordered.since(1)
    if not len(gaps := gaps[gaps > 0]):
        return []
    short = float(np.quantile(gaps, _SHORT_GAPS)) * MICROSECOND
    return _spread([span for span in LADDER if short < span <= longest], _MOST_SPANS)


def _spread(spans: Sequence[timedelta], most: int) -> list[timedelta]:
    """The first, the last, and others at even steps between them."""
    places = np.linspace(0, len(spans) - 1, min(most, len(spans))).round().astype(int)
    return [spans[at] for at in places]
