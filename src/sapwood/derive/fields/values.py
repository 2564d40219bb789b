"""From a field's text to its typed value. `export/sql_extracts.py` does the same in SQL."""

import polars as pl

from sapwood.base.extract import (
    CEF_ESCAPE,
    DURATION,
    NO_VALUE,
    NUMERAL,
    PER_SECOND,
    QUOTINGS,
    XML_ENTITIES,
    Escaping,
    Extract,
    Quantity,
)
from sapwood.base.table import Column
from sapwood.read.spelling.clocks import Clock
from sapwood.read.spelling.stamps import groups_of, parsed_once, read_times


def decoded(texts: pl.Series, encoding: Escaping) -> pl.Series:
    """Without quotes and escapes, and null where the log has no value."""
    text = pl.first()
    if encoding in QUOTINGS:
        bare = text.str.replace_all(QUOTINGS[encoding], "$1")
        text = pl.when(text.str.starts_with('"')).then(bare).otherwise(text)
    elif encoding == Escaping.CEF:
        text = text.str.replace_all(CEF_ESCAPE, "$1")
    elif encoding == Escaping.XML:
        text = text.str.replace_many(XML_ENTITIES)
    return texts.to_frame().lazy().select(pl.when(~text.is_in(NO_VALUE)).then(text)).collect()[:, 0]


def typed(texts: pl.Series, column: Column, extract: Extract) -> pl.Series:
    """Decoded text as values of the column's kind."""
    if column.kind == "text":
        return texts
    if column.kind == "boolean":
        truths = {"true": True, "false": False}
        return texts.str.to_lowercase().replace_strict(
            truths, default=None, return_dtype=pl.Boolean
        )
    if stamp := extract.stamp:
        clock = Clock(column.zone, stamp.offset, calendar=column.source.calendar)
        return clock.placed(read_times(texts, stamp))
    numbers = parsed_once(
        texts, lambda part: _numbers(part, extract.quantity).to_frame()
    ).to_series()
    are_whole = ((numbers == numbers.floor()) & (numbers.abs() <= 2**53)).all()
    return numbers.cast(pl.Int64) if are_whole else numbers


def _numbers(texts: pl.Series, quantity: Quantity) -> pl.Series:
    if quantity == Quantity.SECONDS:
        *amounts, unit = groups_of(texts, DURATION)
        hours, minutes, last = (amount.cast(pl.Float64).fill_null(0) for amount in amounts)
        per_second = unit.replace_strict(PER_SECOND, default=1, return_dtype=pl.Float64)
        return _where(texts.str.contains(DURATION), hours * 3600 + minutes * 60 + last / per_second)
    numbers = _where(texts.str.contains(f"^{NUMERAL}$"), texts).cast(pl.Float64)
    if quantity == Quantity.AS_WRITTEN:
        return numbers
    return (numbers / 8).floor() if quantity == Quantity.FACILITY else numbers % 8


def _where(kept: pl.Series, values: pl.Series) -> pl.Series:
    return pl.select(pl.when(kept).then(values)).to_series()
