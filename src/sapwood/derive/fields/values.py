"""From a field's text to its typed value. `export/sql_extracts.py` does the same in SQL."""

from collections.abc import Callable

import polars as pl

from sapwood.base.extract import (
    CEF_ESCAPE,
    DURATION,
    MONTHS,
    NO_VALUE,
    NUMERAL,
    PER_SECOND,
    QUOTING,
    Escaping,
    Extract,
    Quantity,
    Stamp,
    StampPart,
)
from sapwood.base.table import Kind

_FEW_ROWS = 20_000


def groups_of(texts: pl.Series, pattern: str) -> list[pl.Series]:
    """Each group of the pattern's first match."""
    found = pl.first().str.extract_groups(f"(?s){pattern}").struct.unnest()
    return once_each(
        texts, lambda part: part.to_frame().lazy().select(found).collect()
    ).get_columns()


def once_each(texts: pl.Series, parse: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """Where texts repeat, parse each distinct one once."""
    if len(texts) <= _FEW_ROWS or texts.head(_FEW_ROWS).n_unique() > _FEW_ROWS * 3 / 4:
        return parse(texts)
    distinct = texts.unique().alias("text")
    parsed = parse(distinct).rename(lambda name: f"parsed {name}").with_columns(distinct)
    return texts.to_frame("text").join(parsed, "text", "left", maintain_order="left").drop("text")


def decoded(texts: pl.Series, encoding: Escaping) -> pl.Series:
    """Without quotes and escapes, and null where the log has no value."""
    text = pl.first()
    if encoding == Escaping.QUOTED:
        bare = text.str.replace_all(QUOTING, "$1")
        text = pl.when(text.str.starts_with('"')).then(bare).otherwise(text)
    elif encoding == Escaping.CEF:
        text = text.str.replace_all(CEF_ESCAPE, "$1")
    return texts.to_frame().lazy().select(pl.when(~text.is_in(NO_VALUE)).then(text)).collect()[:, 0]


def typed(texts: pl.Series, kind: Kind, extract: Extract) -> pl.Series:
    """Decoded text as values of the kind."""
    if kind == "text":
        return texts
    if kind == "boolean":
        truths = {"true": True, "false": False}
        return texts.str.to_lowercase().replace_strict(
            truths, default=None, return_dtype=pl.Boolean
        )
    if stamp := extract.stamp:
        return once_each(texts, lambda part: read_times(part, stamp).to_frame()).to_series()
    numbers = once_each(texts, lambda part: _numbers(part, extract.quantity).to_frame()).to_series()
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


def read_times(texts: pl.Series, stamp: Stamp) -> pl.Series:
    """Null where a text does not have the stamp's form."""
    parts = pl.DataFrame(dict(zip(stamp.parts, groups_of(texts, stamp.pattern), strict=True)))

    def written(part: StampPart) -> pl.Expr:
        return pl.col(part.value) if part in stamp.parts else pl.lit(None, pl.String)

    def number(part: StampPart) -> pl.Expr:
        return written(part).cast(pl.Int64)

    if StampPart.UNIX_SECOND in stamp.parts:
        seconds = number(StampPart.UNIX_SECOND)
    else:
        name = written(StampPart.MONTH_NAME).str.to_lowercase()
        numbers = {MONTHS[3 * at : 3 * at + 3]: at + 1 for at in range(12)}
        by_name = name.replace_strict(numbers, default=None, return_dtype=pl.Int64)
        month, day = pl.coalesce(number(StampPart.MONTH), by_name), number(StampPart.DAY)
        year = pl.coalesce(number(StampPart.YEAR), number(StampPart.SHORT_YEAR) + 2000)
        if first := stamp.first_day:
            year = first.year + (month * 100 + day < first.month * 100 + first.day).cast(pl.Int64)
        hour, half = number(StampPart.HOUR), written(StampPart.HALF).str.to_lowercase()
        hour = pl.coalesce(hour % 12 + 12 * (half == "pm").cast(pl.Int64), hour, 0)
        days = pl.date(year, month, 1).cast(pl.Int64) + day - 1
        minutes = (days * 24 + hour) * 60 + number(StampPart.MINUTE).fill_null(0)
        if stamp.offset is not None:
            minutes += (stamp.offset - minutes_east(written(StampPart.OFFSET))).fill_null(0)
        seconds = minutes * 60 + number(StampPart.SECOND).fill_null(0)
    fraction = written(StampPart.FRACTION).str.pad_end(6, "0").str.head(6).cast(pl.Int64)
    within = pl.coalesce(fraction, number(StampPart.MILLISECOND) * 1000, 0)
    return parts.select((seconds * 1_000_000 + within).cast(pl.Datetime("us"))).to_series()


def minutes_east(offsets: pl.Expr) -> pl.Expr:
    """Of offsets such as +0200 and -03:30."""
    size = offsets.str.slice(1, 2).cast(pl.Int64) * 60 + offsets.str.tail(2).cast(pl.Int64)
    return pl.when(offsets.str.starts_with("-")).then(-size).otherwise(size)
