"""Which rows a condition selects. Every export must agree with this module."""

import math
import operator
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats, Ints
from sapwood.base.calendars import HOUR
from sapwood.base.errors import InputError
from sapwood.base.table import (
    TICKS_PER_SECOND,
    Kind,
    Table,
    is_among,
    without_codes,
)
from sapwood.rules.addresses import in_networks, parse_addresses
from sapwood.rules.alphabet import ConsistsOf
from sapwood.rules.condition import Condition, lower, tested_columns
from sapwood.rules.rule import PlainRule
from sapwood.rules.tests import Containment
from sapwood.rules.text import fold_case, folded, has_text
from sapwood.rules.tree import (
    Arithmetic,
    CharacterCount,
    Compare,
    Field,
    HasItem,
    HasText,
    InNetwork,
    IsMissing,
    OneOf,
    Sign,
    TimePart,
    Value,
    unknown,
)
from sapwood.rules.window import Window

_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def evaluate(node: Value, table: Table) -> pl.Series:
    """The value in each row, null where it is missing."""
    match node:
        case Field(name, column):
            values = table.cells[name]
            if column.zone and getattr(values.dtype, "time_zone", None):
                values = values.dt.convert_time_zone(column.zone)
            return without_codes(values, column.missing)[0] if column.missing else values
        case Window():  # rows may since have been sampled, so it is never computed here
            return table.cells[node.name]
        case Arithmetic(sign, left, right):
            operands = (evaluate(side, table).cast(pl.Float64).to_numpy() for side in (left, right))
            return pl.Series("", combine(sign, *operands), nan_to_null=True)
        case TimePart(part, field):
            return _time_part(part, evaluate(field, table), field.column.kind)
        case CharacterCount(field, None):
            return evaluate(field, table).str.len_chars().cast(pl.Int64)
        case CharacterCount(field, among):
            return evaluate(field, table).str.count_matches(f"[{among}]").cast(pl.Int64)
    raise unknown(node, "Polars")


def holds(condition: Condition, table: Table) -> Bools:
    test = lower(condition)
    values = evaluate(test.value, table)
    match test:
        case IsMissing(_, negated):
            return (values.is_not_null() if negated else values.is_null()).to_numpy()
        case Compare(_, sign, limit):
            passes = _within_bound(values, sign, limit)
        case OneOf(_, choices, negated):
            passes = _listed(values, choices) != negated
        case HasText(_, place, parts, negated):
            passes = _true(has_text(fold_case(values), place, folded(parts))) != negated
        case HasItem(_, choices, negated):
            passes = _holds_item(values, choices) != negated
        case ConsistsOf():
            passes = _true(test.holds(values))
        case InNetwork(_, networks, negated):
            values = parse_addresses(values)
            passes = _true(in_networks(values, networks)) != negated
        case _:
            raise unknown(test, "Polars")
    return passes & values.is_not_null().to_numpy() if values.has_nulls() else passes


def all_hold(conditions: Iterable[Condition], table: Table) -> Bools:
    """Text is slow to search, so it is tested last, and only in the rows that are left."""
    matched = np.ones(table.height, dtype=bool)
    for condition in sorted(conditions, key=lambda condition: condition.op in Containment.ops):
        if condition.op in Containment.ops and not matched.all():
            left = table.select(tested_columns(condition)).take(matched)
            matched[matched] = holds(condition, left)
        else:
            matched &= holds(condition, table)
    return matched


def first_rules(rules: Sequence[PlainRule], table: Table) -> Ints:
    """For each row, the number of the first rule that it matches, or 0."""
    numbers = np.zeros(table.height, dtype=np.int64)
    for number in range(len(rules), 0, -1):
        numbers[all_hold(rules[number - 1].conditions, table)] = number
    return numbers


def combine(sign: Sign, left: Floats, right: Floats) -> Floats:
    with np.errstate(all="ignore"):
        if sign == "/":
            return np.where(right == 0, np.nan, left / right)
        return left - right if sign == "-" else left * right


def _time_part(part: str, values: pl.Series, kind: Kind) -> pl.Series:
    if kind in TICKS_PER_SECOND:
        with np.errstate(invalid="ignore"):
            hours = np.floor(values.cast(pl.Float64).to_numpy() / (HOUR * TICKS_PER_SECOND[kind]))
            # 1970 began on a Thursday.
            numbers = hours % 24 if part == "hour" else (hours // 24 + 3) % 7 + 1
        return pl.Series("", numbers, nan_to_null=True).cast(pl.Int64)
    if values.dtype == pl.Time and part == "weekday":
        raise InputError("A weekday needs a date, but the column holds only times of day.")
    if values.dtype == pl.Date:
        values = values.cast(pl.Datetime("us"))
    return (values.dt.hour() if part == "hour" else values.dt.weekday()).cast(pl.Int64)


def _within_bound(values: pl.Series, op: str, limit: Any) -> Bools:
    if isinstance(limit, datetime):
        values, limit = _on_one_clock(values, limit)
    if values.dtype.is_integer():
        limit = math.floor(limit) if op in (">", "<=") else math.ceil(limit)
        numbers = (values.fill_null(0) if values.has_nulls() else values).to_numpy()
    else:
        numbers, limit = values.cast(pl.Float64).to_numpy(), float(limit)
    passes: Bools = _COMPARE[op](numbers, limit)
    return passes


def _on_one_clock(values: pl.Series, limit: datetime) -> tuple[pl.Series, int]:
    """Microseconds on both sides. A limit without a zone is read off the column's own clock."""
    if values.dtype == pl.Time:
        raise InputError(f"Cannot compare times of day with {limit}.")
    stamps = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values
    if limit.tzinfo is None:
        stamps = stamps.dt.replace_time_zone(None)
    else:
        limit = limit.astimezone(UTC).replace(tzinfo=None)
    return stamps.to_physical(), int(np.datetime64(limit, "us").astype(np.int64))


def _listed(values: pl.Series, choices: tuple[Any, ...]) -> Bools:
    if isinstance(choices[0], bool) and values.dtype == pl.String:
        found = values.str.to_lowercase().is_in([str(value).lower() for value in choices])
    elif values.dtype.is_numeric():
        found = is_among(values, choices)
    else:
        found = values.is_in(choices)
    return _true(found)


def _holds_item(lists: pl.Series, choices: tuple[Any, ...]) -> Bools:
    rows = pl.DataFrame({"item": lists}).with_row_index()
    items = rows.explode("item", empty_as_null=True, keep_nulls=True).drop_nulls()
    held = np.zeros(len(lists), dtype=bool)
    if items.height:
        if items["item"].dtype.is_numeric() == isinstance(choices[0], str):
            raise InputError(f"A list of {items['item'].dtype} cannot hold {choices[0]!r}.")
        held[items["index"].to_numpy()[_listed(items["item"], choices)]] = True
    return held


def _true(found: pl.Series) -> Bools:
    return found.fill_null(False).to_numpy()
