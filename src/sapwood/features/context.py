"""The terms over earlier rows that are worth trying on a table. No labels have a say in them."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from sapwood.base.options import Options
from sapwood.base.table import Table
from sapwood.derive.window_order import MICROSECOND, OrderedRows, value_codes
from sapwood.features import naming
from sapwood.features.feature import Feature, Tie
from sapwood.features.roles import Roles
from sapwood.rules.tree import Field
from sapwood.rules.window import FEWEST_EARLIER, Season, Statistic, Window, as_span

Item = TypeVar("Item")

LADDER = tuple(
    map(as_span, ("10ms", "100ms", "1s", "10s", "1m", "10m", "1h", "6h", "1d", "7d", "30d"))
)

_MOST_KEYS, _MOST_KINDS, _MOST_AMOUNTS, _MOST_READINGS = 3, 4, 3, 16
_MOST_SPANS, _SPANS_PER_COLUMN = 6, 3
_SHORT_GAPS = 0.01  # the share of an entity's gaps that are short
# A window fits so many times into the table's time. With no key, a long one is a date in disguise.
_WINDOWS_WITH_KEY, _WINDOWS_WITHOUT_KEY = 5, 100
_FEW_VALUES = 10  # a number with no more is a kind, and has no useful mean
_SMALLEST_AVERAGED = 1e-3  # a mean counts to six decimals
_CYCLES = {Season.HOUR_OF_WEEK: timedelta(days=7), Season.HOUR_OF_DAY: timedelta(days=1)}
_JUDGED_ROWS = 20_000


class _Operands(NamedTuple):
    kinds: list[Field]  # whose different values are worth counting
    amounts: list[Field]  # which have a mean and a usual value


def wants_context(options: Options) -> bool:
    """A row that stands for many has no earlier rows of its own."""
    return options["context"] and options["weight"] is None


def candidate_windows(table: Table, roles: Roles) -> list[Window]:
    """Key by key, from the likeliest, and then those that take all rows for one entity."""
    clock, keys = roles.who_and_when.clock, roles.who_and_when.keys[:_MOST_KEYS]
    if clock is None:
        return []
    by_time = OrderedRows.by_time(clock, table)
    if len(by_time) <= FEWEST_EARLIER or by_time.times[0] == by_time.times[-1]:
        return []
    duration = int(by_time.times[-1] - by_time.times[0]) * MICROSECOND
    judged = table.take(by_time.rows[:: len(by_time) // _JUDGED_ROWS + 1])
    operands, windows = _operands(judged, roles), list[Window]()
    for key in keys:
        spans = _spans(by_time.split_by(value_codes(key, table)), duration / _WINDOWS_WITH_KEY)
        memory = [span for span in LADDER if span <= duration / 2][-1:]
        windows += _of_entity(key, clock, spans, memory, operands, judged)
    spans = _spans(by_time, duration / _WINDOWS_WITHOUT_KEY)
    if not _is_regular(by_time):
        windows += [Window(Statistic.COUNT, None, None, clock, span) for span in spans]
        windows.append(Window(Statistic.SINCE_PREVIOUS, None, None, clock))
    if not keys:
        windows += _of_series(clock, duration, operands.amounts[:_MOST_READINGS])
    if roles.who_and_when.in_steps:  # a span or a gap would be printed as seconds
        windows = [window for window in windows if window.statistic.is_about_usual]
    return [window for window in windows if window.name not in table.cells]


def _of_entity(
    key: Field,
    clock: Field,
    spans: Sequence[timedelta],
    memory: Sequence[timedelta],
    operands: _Operands,
    judged: Table,
) -> Iterator[Window]:
    """`memory` holds the span, if any, within which a value is not new."""

    def varying(fields: Sequence[Field], most: int) -> list[Field]:
        return [field for field in fields if _varies_within(key, field, judged)][:most]

    kinds, amounts = varying(operands.kinds, _MOST_KINDS), varying(operands.amounts, _MOST_AMOUNTS)
    longer = _spread(spans[len(spans) > _SPANS_PER_COLUMN :], _SPANS_PER_COLUMN)
    yield from (Window(Statistic.COUNT, None, key, clock, span) for span in spans)
    for amount in amounts:
        is_size = (judged.cells[amount.name] > 0).mean() > 0.9  # type: ignore[operator]
        yield Window(Statistic.OVER_USUAL if is_size else Statistic.MINUS_USUAL, amount, key, clock)
    for kind in kinds:
        yield from (Window(Statistic.DISTINCT, kind, key, clock, span) for span in longer)
    yield Window(Statistic.SINCE_PREVIOUS, None, key, clock)
    for kind in kinds:
        yield from (Window(Statistic.FIRST_SEEN, kind, key, clock, span) for span in memory)
    for amount in amounts:
        if judged.cells[amount.name].cast(pl.Float64).abs().mean() > _SMALLEST_AVERAGED:  # type: ignore[operator]
            yield from (Window(Statistic.MEAN, amount, key, clock, span) for span in longer)


def _of_series(clock: Field, duration: timedelta, readings: Sequence[Field]) -> Iterator[Window]:
    """A reading against its level in the longest cycle that has come round often, and of late."""
    cycles = [season for season, cycle in _CYCLES.items() if duration >= 2 * FEWEST_EARLIER * cycle]
    for season in [*(cycles[:1] if clock.column.kind != "number" else []), None]:
        for reading in readings:
            yield Window(Statistic.MINUS_USUAL, reading, None, clock, season=season)


def _spans(ordered: OrderedRows, longest: timedelta) -> list[timedelta]:
    """A shorter window than these would nearly always hold one moment alone."""
    gaps = ordered.since(1)
    if not len(gaps := gaps[gaps > 0]):
        return []
    short = float(np.quantile(gaps, _SHORT_GAPS)) * MICROSECOND
    return _spread([span for span in LADDER if short < span <= longest], _MOST_SPANS)


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    """The first, the last, and others at even steps between them."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[at] for at in places]


def _is_regular(ordered: OrderedRows) -> bool:
    """Readings that come at a fixed pace, so that counting them says nothing."""
    gaps = ordered.since(1)[1:]
    return bool(np.mean(gaps == np.median(gaps)) > 0.99)


def _varies_within(key: Field, field: Field, table: Table) -> bool:
    """A customer's gender does not, so a term of it would only repeat the column."""
    pairs = pl.DataFrame({"key": table.cells[key.name], "value": table.cells[field.name]})
    pairs = pairs.drop_nulls()
    return pairs.n_unique() > pairs["key"].n_unique()


def _operands(table: Table, roles: Roles) -> _Operands:
    """Ranked by their names and values, so that the order of the columns has no say."""
    keys = [key.name for key in roles.who_and_when.keys]
    kinds, amounts = list[tuple[tuple[float, ...], str]](), list[tuple[tuple[float, ...], str]]()
    columns = {f.names[0]: f for f in (*roles.patterns, *roles.features) if _is_operand(f)}
    for name, feature in columns.items():
        values = table.cells[name]
        count, is_port = values.drop_nulls().n_unique(), naming.mentions(name, naming.PORT)
        if feature.is_plain_number and not (feature.tied_to or is_port or name in keys):
            if count > _FEW_VALUES:
                amounts.append(((not naming.mentions(name, naming.AMOUNT), -count), name))
        elif 2 < count < 0.9 * values.count():
            kinds.append(((not (is_port or name in keys), -count), name))
    return _Operands(
        *([Field(name, table.columns[name]) for _, name in sorted(f)] for f in (kinds, amounts))
    )


def _is_operand(feature: Feature) -> bool:
    """A source port is new in every row, so counting its values would only count rows."""
    is_plain = feature.term == "column" and feature.columns[0].kind in ("number", "text")
    return is_plain and feature.tied_to not in (Tie.DATES, Tie.PORTS)
