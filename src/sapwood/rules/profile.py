"""What a column was like, in a few figures from which no row can be recovered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools, Floats
from sapwood.base.options import Code
from sapwood.base.table import without_codes
from sapwood.base.words import exact
from sapwood.rules.addresses import parse_addresses
from sapwood.rules.condition import Condition
from sapwood.rules.tests import Bound, Membership, NetworkMembership

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_MOST_CATEGORIES = 200
_ENOUGH_VALUES = 4_000


class Extent(NamedTuple):
    share: float
    run: int  # the most such cells in a row


@dataclass(frozen=True)
class Profile:
    rows: int  # that it was taken from
    forms: Mapping[str, Extent] = field(default_factory=dict)
    span: tuple[float, ...] = ()  # the lowest value, the highest, and the nearest to 0 but 0
    sizes: tuple[float, ...] = ()  # QUANTILES of the absolute values other than 0
    distinct: int = 0  # how many values it had, if new ones seldom came
    listed: Mapping[str, float] = field(default_factory=dict)  # the shares of those that rules list
    respelled: tuple[str, ...] = ()  # those of them that it also spelled in other ways


class Form(NamedTuple):
    """A way for a cell to be. A column in which every cell is that way has lost something."""

    matters_to: Callable[[Condition], bool]
    cells: Callable[[pl.Series], pl.Series]  # null for a cell that does not count


def _at_midnight(times: pl.Series) -> pl.Series:
    stamps = times.cast(pl.Datetime) if times.dtype == pl.Date else times
    return stamps.dt.time().to_physical() == 0


def _no_address(texts: pl.Series) -> pl.Series:
    return parse_addresses(texts.drop_nulls()).is_null()


FORMS = {
    "missing": Form(lambda _: True, pl.Series.is_null),
    "zero": Form(lambda c: c.kind == "number", lambda values: values == 0),
    "digits": Form(lambda c: c.kind == "text", lambda texts: texts.str.contains(r"^-?[0-9.]+$")),
    "no address": Form(lambda c: c.op in NetworkMembership.ops, _no_address),
    "midnight": Form(
        lambda c: c.kind == "time" and (c.term == "hour" or c.op in Bound.ops), _at_midnight
    ),
}


def profile_of(values: pl.Series, weights: Floats, conditions: Sequence[Condition]) -> Profile:
    """As much as it takes to notice the changes that would mislead these conditions."""
    forms = {name: _extent(cells) for name, cells in forms_in(values, conditions).items()}
    amounts = without_codes(values, codes_in(conditions))[0]
    span, sizes = _scale(amounts, weights) if is_amount(conditions) else ((), ())
    listed = listed_values(conditions)
    return Profile(
        len(values),
        forms,
        span,
        sizes,
        *(_categories(items(values), listed) if listed else (0, {})),
        tuple(sorted(set(variants_in(values, listed).values()))),
    )


def forms_in(values: pl.Series, conditions: Sequence[Condition]) -> dict[str, Bools]:
    return {
        name: form.cells(values).drop_nulls().to_numpy()
        for name, form in FORMS.items()
        if any(map(form.matters_to, conditions))
    }


def is_amount(conditions: Sequence[Condition]) -> bool:
    return any(c.kind == "number" and c.op in Bound.ops for c in conditions)


def codes_in(conditions: Sequence[Condition]) -> list[Code]:
    return [code for condition in conditions for codes in condition.missing for code in codes]


def listed_values(conditions: Sequence[Condition]) -> set[object]:
    """Those that a cell must equal exactly."""
    exacting = (c for c in conditions if c.op in Membership.ops or c.kind == "list")
    return {value for c in exacting if c.term == "column" for value in c.value or ()}


def items(values: pl.Series) -> pl.Series:
    """The values that are present, those in lists one by one."""
    flat = values.explode(empty_as_null=True) if values.dtype == pl.List else values
    return flat.drop_nulls()


def variants_in(values: pl.Series, listed: set[object]) -> dict[str, str]:
    """Each value that is a listed one but for case, spaces or leading zeros, with that one."""
    wanted = pl.Series(sorted(value for value in listed if isinstance(value, str)), dtype=pl.String)
    if wanted.is_empty() or (present := items(values)).dtype != pl.String:
        return {}
    meant = dict(zip(_loosely(wanted), wanted, strict=True))
    others = present.unique().sort()
    others = others.filter(_loosely(others).is_in(list(meant)) & ~others.is_in(wanted.implode()))
    return {value: meant[key] for value, key in zip(others, _loosely(others), strict=True)}


def finite(values: pl.Series) -> tuple[Floats, Bools]:
    numbers = values.cast(pl.Float64).to_numpy()
    kept = np.isfinite(numbers)
    return (numbers if kept.all() else numbers[kept]), kept


def sizes_of(numbers: Floats, weights: Floats) -> Floats:
    sized = np.flatnonzero(numbers != 0)
    if len(sized) > _ENOUGH_VALUES:
        sized = sized[np.random.default_rng(0).integers(len(sized), size=_ENOUGH_VALUES)]
    sizes = np.abs(numbers[sized])
    return np.quantile(sizes, QUANTILES, weights=weights[sized], method="inverted_cdf")


def _loosely(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.to_lowercase().str.replace(r"^0*([0-9]+?)(\.0+)?$", "$1")


def _extent(cells: Bools) -> Extent:
    if not cells.any():
        return Extent(0.0, 0)
    edges = np.flatnonzero(np.diff(cells, prepend=False, append=False))
    return Extent(_two_digits(cells.mean(), ROUND_CEILING), int((edges[1::2] - edges[::2]).max()))


def _scale(values: pl.Series, weights: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    numbers, kept = finite(values)
    if not numbers.any():
        return (), ()
    span = (
        _two_digits(numbers.min(), ROUND_FLOOR),
        _two_digits(numbers.max(), ROUND_CEILING),
        _two_digits(np.abs(numbers[numbers != 0]).min(), ROUND_FLOOR),
    )
    return span, tuple(map(_two_digits, sizes_of(numbers, weights[kept])))


def _categories(present: pl.Series, listed: set[object]) -> tuple[int, dict[str, float]]:
    """Nothing for an open-ended column, where new values are no news."""
    counts = present.alias("value").value_counts()
    if counts.height > _MOST_CATEGORIES or (counts["count"] == 1).sum() > len(present) / 20:
        return 0, {}
    named = ((exact(value), rows) for value, rows in counts.rows() if value in listed)
    return counts.height, {value: _two_digits(rows / len(present)) for value, rows in sorted(named)}


def _two_digits(number: float, rounding: str = ROUND_HALF_EVEN) -> float:
    rounded = float(Context(2, rounding).create_decimal(repr(float(number))))
    return rounded if np.isfinite(rounded) else float(number)
