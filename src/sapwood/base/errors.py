"""The exception and the warning that bad input raises, and the checks that many places need."""

import inspect
import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral

from sapwood.base.words import listing, printable


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class RuleError(InputError):
    """A fault in a typed rule. Its message is several lines, each safe for a terminal."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def require_whole(name: str, value: object, least: int, most: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or int(value) < least or (most is not None and int(value) > most):  # type: ignore[call-overload]
        span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}; got {value!r}.")


def nearest_column(name: str, present: Collection[str]) -> str | None:
    """Find the column that was likely meant: a field of this name, or one spelled much like it."""
    folded = {column.casefold(): column for column in present}
    fields = [column for column in folded if column.endswith(f".{name.casefold()}")]
    close = fields or get_close_matches(name.casefold(), folded, n=1)
    return folded[close[0]] if close else None


def require_columns(wanted: Iterable[str], present: Collection[str]) -> None:
    absent = [name for name in wanted if name not in present]
    if not absent:
        return
    close = nearest_column(absent[0], present)
    advice = (
        f"The columns are {listing(map(repr, present), most=20)}."
        if close is None
        else f"Did you mean {close!r}?"
    )
    raise InputError(f"There is no column {listing(map(repr, absent), joint='or')}. {advice}")


class DataWarning(UserWarning):
    """How calls that return no notes say what the command says in notes."""


def warn_caller(messages: Iterable[str]) -> None:
    """Each warning points at the first line outside Sapwood, so that it shows once for each."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("sapwood."):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(printable(message), DataWarning, stacklevel=level)
