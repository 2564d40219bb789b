"""Numbers as people write them."""

import polars as pl

_GROUPING = "[ \u00a0\u202f\u2009'’]"
_CURRENCY = r"[$€£¥₹]"
_GROUPED = (
    r"^[-+]?(?:[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d*)"
    r"(?:{mark}\d*)?(?:[eE][-+]?\d+)?$"
)


def plain_digits(text: pl.Series, decimal: str) -> pl.Series:
    """Each cell as a computer would write it, or null if it is no number with this mark."""
    other = "," if decimal == "." else "."
    bare = (
        text.str.replace_all("\u2212", "-", literal=True)
        .str.replace(r"^\((.*\d.*)\)$", "-$1")
        .str.replace_all(rf"\s*(?:{_CURRENCY}|%$)\s*", "")
    )
    pattern = _GROUPED.format(group=f"(?:[{other}]|{_GROUPING})", mark=f"[{decimal}]")
    valid = bare.str.contains(pattern) | bare.str.contains(r"^(?i)[-+]?inf(inity)?$")
    digits = bare.str.replace_all(f"[{other}]|{_GROUPING}", "").str.replace(",", ".", literal=True)
    return digits.set(~valid.fill_null(False), None)


def read_numbers(text: pl.Series, decimal: str, dtype: type[pl.DataType]) -> pl.Series:
    if (
        decimal == "."
        and (direct := text.cast(dtype, strict=False)).null_count() == text.null_count()
    ):
        return direct
    return plain_digits(text, decimal).cast(dtype, strict=False)
