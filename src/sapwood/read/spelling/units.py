"""Amounts with their units, as dashboards export them: `21.5 °C`, or `870 ms` beside `5.20 s`."""

from collections import Counter
from collections.abc import Collection, Mapping

import polars as pl

from sapwood.read.spelling.numbers import LOOKS_NUMERIC

_PREFIXES = {"n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6}
_PREFIXES |= {"G": 1e9, "T": 1e12}
_LARGE = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_LARGE |= {f"{letter}i": 1024**power for power, letter in enumerate("KMGTP", 1)} | {"ki": 1024}


def _prefixed(unit: str, prefixes: Mapping[str, float]) -> dict[str, float]:
    return {prefix + unit: size for prefix, size in prefixes.items()}


def _spelled(sizes: Mapping[str, float]) -> dict[str, float]:
    return {unit: size for units, size in sizes.items() for unit in units.split()}


_SECONDS = _spelled(
    {
        "ns": 1e-9,
        "us µs μs usec": 1e-6,
        "ms msec millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3_600,
        "d day days": 86_400,
        "week weeks": 604_800,
        "year years": 31_536_000,
    }
)
_BYTES = _prefixed("B", _LARGE) | {"byte": 1, "bytes": 1, "Bytes": 1}
_COUNTS = _LARGE | {"Mil": 1e6, "Bil": 1e9, "Tri": 1e12}
# The units within a family convert into one another. Its first that has them all is taken.
_FAMILIES: list[Mapping[str, float]] = [
    _SECONDS,
    _BYTES,
    _COUNTS,
    _prefixed("B/s", _LARGE) | _prefixed("Bps", _LARGE),
    _prefixed("b/s", _LARGE) | _prefixed("bps", _LARGE) | _prefixed("bit/s", _LARGE),
    _prefixed("b", _LARGE) | _prefixed("bit", _LARGE),
    _prefixed("m", _PREFIXES | {"c": 1e-2}),
    _prefixed("Pa", _PREFIXES | {"h": 1e2}),
    *(
        _prefixed(unit, _PREFIXES)
        for unit in ("W", "Wh", "VA", "V", "A", "Ah", "Hz", "g", "J", "L", "l", "bar", "Ω", "N")
    ),
    *(
        {f"{prefix}{gap}{rate}": size for prefix, size in _COUNTS.items() for gap in ("", " ")}
        for rate in ("req/s", "ops/s", "rd/s", "wr/s", "io/s", "p/s", "c/s")
    ),
    *(
        {unit: 1}
        for unit in ("°", "°C", "°F", "℃", "dB", "dBm", "rpm", "ppm", "km/h", "m/s", "mph")
    ),
]
_KNOWN = sorted({unit for family in _FAMILIES for unit in family} - {""})
_AMOUNT = r"[<>≤≥]?=?\s*[-+\u2212]?(?:\d[\d.,]*|[.,]\d+)(?:\s\d{3}[\d.,]*)*(?:[eE][-+]\d+)?"
_UNIT = r"(?:[KMG] )?[\p{L}°℃][\p{L}°/²³%·]{0,11}"
_QUANTITY = rf"^(?P<amount>{_AMOUNT})(?P<gap>\s*)(?P<unit>{_UNIT})$"
_PART_OF_SPAN = r"\d+(?:\.\d+)? ?(?:ms|min|[dhms])"
_SPAN = rf"^{_PART_OF_SPAN}(?: ?{_PART_OF_SPAN})+$"  # 1h 30m, or Go's 1m5.2s
LOOKS_MEASURED = f"^{_AMOUNT}\\s*{_UNIT}$|{_SPAN}"


def split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell without its unit, and the unit. One that is not known must follow a space.

    >>> [part.to_list() for part in split_units(pl.Series(["5ms", "2 cups", "7f", "1m30s"]))]
    [['5', '2', '7f', '90.0'], ['ms', 'cups', None, 's']]
    """
    cell, unit = pl.col("cell"), pl.col("unit")
    cells = _spans_in_seconds(text).alias("cell").to_frame()
    parts = cells.with_columns(parts=cell.str.extract_groups(_QUANTITY)).unnest("parts")
    has_unit = ((pl.col("gap") != "") | unit.is_in(_KNOWN)) & ~cell.str.contains(LOOKS_NUMERIC)
    amounts, units = parts.select(
        pl.when(has_unit).then("amount").otherwise(cell), pl.when(has_unit).then(unit)
    )
    return amounts.alias(""), units.alias("")


def _spans_in_seconds(text: pl.Series) -> pl.Series:
    if not (is_span := text.str.contains(_SPAN).fill_null(False)).any():
        return text
    part = pl.element().str
    size = part.extract("([a-z]+)").replace_strict(_SECONDS, return_dtype=pl.Float64)
    parts = text.set(~is_span, None).str.extract_all(_PART_OF_SPAN)
    seconds = parts.list.eval(part.extract(r"([\d.]+)").cast(pl.Float64) * size).list.sum()
    return (seconds.round(9).cast(pl.String) + "s").zip_with(is_span, text)


def are_known(units: Collection[str]) -> bool:
    """Whether these are all units beyond doubt. A lone letter may as well be a seat or a grade."""
    return set(units) <= set(_KNOWN) and any(len(unit) > 1 for unit in units)


def conversion(units: Counter[str], bare: int, wanted: str) -> tuple[str, dict[str, float]] | None:
    """The unit for a column, and each unit's size in it; None if they measure different things.

    It is the `wanted` unit, or else the commonest. Numbers that are `bare` are in it already.
    """
    target = wanted or max(sorted(units), key=units.__getitem__)
    if bare and not wanted and units.keys() <= _COUNTS.keys():
        target = ""  # 950 beside 1.2 K
    needed = {*units, target}
    if len(needed) == 1:
        return target, {target: 1}
    family = next((family for family in _FAMILIES if needed <= family.keys()), None)
    return (target, {unit: family[unit] / family[target] for unit in units}) if family else None
