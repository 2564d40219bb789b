"""Fields that the user defines, each by a regular expression."""

import re
from collections.abc import Mapping

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.extract import Step
from sapwood.base.words import option, printable
from sapwood.derive.fields.sandbox import sealed_connection

# Engines differ on what these mean outside ASCII, so they are spelled out.
_SHORTHAND = {"d": "0-9", "w": "A-Za-z0-9_", "s": r" \t\r\n\f"}
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\?.|\{[0-9,]+\}|.", re.DOTALL)
_SAME_EVERYWHERE = re.compile(r"\\[^A-Za-z0-9]|\\[tnrfb]|\(\?:|[^\\(].*|\(", re.DOTALL)
_MOST_REPEATS = 255  # as PostgreSQL allows


def own_step(name: str, pattern: str) -> Step:
    """The step to the pattern's group, or to its whole match, as every engine can take it.

    >>> own_step("took", r"took (?P<ms>\\d+)").pattern
    'took ([0-9]+).*$'
    """
    import duckdb

    flags = "(?i)" if pattern.startswith("(?i)") else ""
    try:
        groups = re.compile(pattern).groups
        if groups > 1:
            raise ValueError("it has several groups. Write those that are not the value as (?:…)")
        portable = "".join(map(_portable, _PIECE.findall(pattern.removeprefix(flags))))
        portable = flags + (portable if groups else f"({portable})")
        pl.Series([""]).str.contains(portable)
        with sealed_connection() as connection:
            connection.execute("SELECT regexp_matches('', ?)", [portable])
    except (re.error, ValueError, OverflowError, pl.exceptions.PolarsError, duckdb.Error) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise _refusal(name, pattern, f"cannot be used: {cause}") from error
    # After a lazy repeat, PostgreSQL takes the whole of a value only if the match runs to the end.
    return Step(f"{portable}.*$")


def _portable(piece: str) -> str:
    if piece.startswith("(?P<"):
        return "("
    if piece.startswith("["):
        inside = re.sub(r"\\.|[\[&~]", _in_class, piece[1:-1])
        return f"[{inside}]"
    if piece[0] == "\\" and piece[1].lower() in _SHORTHAND:
        return f"[{'^' * piece[1].isupper()}{_SHORTHAND[piece[1].lower()]}]"
    is_long = piece[0] == "{" and max(map(int, re.findall("[0-9]+", f"0 {piece}"))) > _MOST_REPEATS
    if is_long or not _SAME_EVERYWHERE.fullmatch(piece):
        raise ValueError(
            f"{piece} does not run in every engine. Look-arounds and backreferences do not"
        )
    return {r"\<": "<", r"\>": ">"}.get(piece, piece).replace("{,", "{0,")


def _in_class(found: re.Match[str]) -> str:
    """Rust and Java give `[`, `&` and `~` a meaning within brackets."""
    piece = found[0]
    if len(piece) == 1:
        return f"\\{piece}"
    if piece[1] in "DWS":
        raise ValueError(f"{piece} within brackets does not run in every engine")
    return _SHORTHAND.get(piece[1]) or _portable(piece)


def column_for(name: str, pattern: str, step: Step, texts: Mapping[str, pl.Series]) -> str:
    """The column that the name begins with, or else the one where the pattern matches most."""
    named = [column for column in texts if name.startswith(f"{column}.")]
    matches = {c: texts[c].str.contains(f"(?s){step.pattern}").sum() for c in named or texts}
    if not any(matches.values()):
        raise _refusal(name, pattern, "matches no text")
    return max(sorted(matches), key=matches.__getitem__)


def _refusal(name: str, pattern: str, cause: str) -> InputError:
    return InputError(
        printable(f"In {option('fields')}, the pattern for {name!r}, {pattern}, {cause}.")
    )
