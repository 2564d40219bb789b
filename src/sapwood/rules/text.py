"""What it means to ignore case. The search, the tests of text and every export share it."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, TypeAlias

import polars as pl

Place: TypeAlias = Literal["anywhere", "start", "end"]


def fold_case(texts: pl.Series) -> pl.Series:
    """Each letter in lower case, whatever its neighbours. The length never changes.

    >>> fold_case(pl.Series(["CMD.exe", "İÉ", "ΟΔΟΣ", "Straße"])).to_list()
    ['cmd.exe', 'ié', 'οδοσ', 'straße']
    """
    if not texts.str.contains("[İΣς]").any():
        return texts.str.to_lowercase()
    # Full lower case would give İ two characters, and Σ one of two forms.
    return texts.str.replace_many(["İ", "Σ", "ς"], ["i", "σ", "σ"]).str.to_lowercase()


def folded(texts: Iterable[str]) -> list[str]:
    """The distinct folded texts. ASCII is spared the cost of making a series."""
    each = (text.lower() if text.isascii() else fold_case(pl.Series([text]))[0] for text in texts)
    return list(dict.fromkeys(each))


def other_cases(part: str) -> dict[str, str]:
    """The letters outside ASCII that fold to one in this folded text, each with that one.

    >>> other_cases("né")
    {'É': 'é'}
    """
    return {other: letter for letter in part for other in _folding_to().get(letter, "")}


@cache
def _folding_to() -> dict[str, str]:
    letters = list(map(chr, (*range(0x80, 0xD800), *range(0xE000, 0x20000))))  # none later has case
    found: dict[str, str] = {}
    for letter, lowered in zip(letters, fold_case(pl.Series(letters)), strict=True):
        if lowered != letter:
            found[lowered] = found.get(lowered, "") + letter
    return found


def has_text(texts: pl.Series, place: Place, parts: Sequence[str]) -> pl.Series:
    """Whether each text has any of the parts. Both are already folded."""
    if place == "anywhere" and len(parts) > 1:
        return texts.str.contains_any(list(parts))
    if place == "anywhere":
        return texts.str.contains(parts[0], literal=True)
    test = texts.str.starts_with if place == "start" else texts.str.ends_with
    return pl.select(pl.any_horizontal(*map(test, parts))).to_series()
