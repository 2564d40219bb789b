"""Zeek's escapes: a doubled backslash, and `\\x` with two digits for a byte."""

import re

import polars as pl

_ESCAPE = re.compile(rb"\\\\|\\x([0-9a-fA-F]{2})")


def unescaped(text: pl.Series) -> pl.Series:
    r"""The values that Zeek saw. Bytes that are no UTF-8 stay as it wrote them.

    >>> unescaped(pl.Series([r"C:\\caf\xc3\xa9", r"\xff"])).to_list()
    ['C:\\café', '\\xff']
    """
    escaped = text.filter(text.str.contains("\\", literal=True)).unique()
    return text.replace(escaped, [_unescaped(cell) for cell in escaped]) if len(escaped) else text


def _unescaped(cell: str) -> str:
    raw = _ESCAPE.sub(lambda m: bytes([int(m[1], 16)]) if m[1] else b"\\", cell.encode())
    return raw.decode(errors="backslashreplace")
