"""Numbers as people write them."""

import numpy as np
import polars as pl

_GROUPING = "[ \u00a0\u202f\u2009'’]"
# Any three capitals would make amounts of identifiers such as INV1042.
_CODES = (
    "AED|ARS|AUD|BGN|BRL|BTC|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|"
    "KES|KRW|MXN|MYR|NGN|NOK|NZD|PHP|PKR|PLN|QAR|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_SYMBOL = r"(?:US|AU?|CA?|HK|MX|NT|NZ|R|S)\$|\p{Sc}|kr\.?|zł|Kč|Rs\.?"
_CURRENCY = f"(?:{_CODES}|{_SYMBOL})"
_USUAL_CODES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_GROUPED = (
    r"^[-+]?(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|{lakhs}|\d*)(?:{mark}\d*)?(?:[eE][-+]?\d+)?$"
)
_LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}"  # 12,34,567
_SIDE = "CR|Cr|DR|Dr"
CREDIT_OR_DEBIT = rf"(?:{_SIDE})$"
_AROUND = rf"(?:[-+\u2212(\s]|{_CURRENCY})*"
# An instrument writes >1000 for a reading beyond its scale, and a form has 5+ for five or more.
BEYOND_SCALE = r"^[<>≤≥]|\d\+$"
LOOKS_NUMERIC = (
    rf"^(?:[<>]=?|[≤≥])?{_AROUND}(?:(?:[\d.,\s]|{_GROUPING})+(?:[eE][-+\u2212]?\d+)?|(?i:inf(?:inity)?)|[-–—])"
    rf"(?:[-\u2212)%\s]|{_CURRENCY})*(?:{_SIDE}|\+)?$"
)


def bare_numbers(text: pl.Series) -> pl.Series:
    """Without currency or percent signs, and with an accountant's negatives and zeros spelled out.

    >>> bare_numbers(pl.Series(["$ (5.10)", "5.10- EUR", "$ -", "12 %", "5 CR"])).to_list()
    ['-5.10', '-5.10', '0', '12', '-5']
    """
    if not text.str.contains(r"[^\d.,-]|.-$").any():
        return text
    return (
        text.str.replace_all("\u2212", "-", literal=True)
        .str.replace(r"^(?:[<>]=?|[≤≥])\s*", "")
        .str.replace(r"(\d)\+$", "$1")
        .str.replace(r"\s*D[Rr]$", "")
        .str.replace(r"C[Rr]$", "-")
        .str.replace(rf"^{_CURRENCY}\s*[-–—]\s*$|^[-–—]\s*{_CURRENCY}$", "0")
        .str.replace(rf"^([-+(\s]*)(?:{_CURRENCY}\s*)+", "$1")
        .str.replace(rf"(?:\s*(?:{_CURRENCY}|%))+([-)\s]*)$", "$1")
        .str.replace(r"^\(\s*(.*\d.*?)\s*\)$|^(.*\d)\s*-$", "-$1$2")
    )


def plain_digits(bare: pl.Series, decimal: str) -> pl.Series:
    """Each bare cell as a computer would write it, or null if it is no number with this mark."""
    other, lakhs = (",", _LAKHS) if decimal == "." else (".", "")
    pattern = _GROUPED.format(group=f"(?:[{other}]|{_GROUPING})", lakhs=lakhs, mark=f"[{decimal}]")
    valid = bare.str.contains(rf"{pattern}|^(?i)[-+]?inf(inity)?$")
    digits = bare.set(~valid.fill_null(False), None).str.replace_all(f"[{other}]|{_GROUPING}", "")
    return digits.str.replace(",", ".", literal=True)


def read_numbers(text: pl.Series, decimal: str, dtype: type[pl.DataType]) -> pl.Series:
    if (
        decimal == "."
        and (direct := text.cast(dtype, strict=False)).null_count() == text.null_count()
    ):
        return direct
    return plain_digits(bare_numbers(text), decimal).cast(dtype, strict=False)


def past_the_limits(values: pl.Series, text: pl.Series) -> pl.Series:
    """The values, with `>1000` as the next float above 1000, so that every bound is right on it."""
    above, below = (text.str.contains(f"^{sign}[^=]").fill_null(False) for sign in "><")
    numbers = values.to_numpy()
    towards = np.select([above.to_numpy(), below.to_numpy()], [np.inf, -np.inf], numbers)
    return pl.Series("", np.nextafter(numbers, towards), nan_to_null=True)


def currencies(amounts: pl.Series) -> set[str]:
    """Those that the amounts are in. A code says more than a symbol beside it."""
    code, symbol = (amounts.str.extract(f"({pattern})") for pattern in (_CODES, _SYMBOL))
    written = code.zip_with(code.is_not_null(), symbol).drop_nulls().unique()
    return {_USUAL_CODES.get(currency, currency) for currency in written}
