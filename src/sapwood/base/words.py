"""How numbers, lists, options and users' own text are put into sentences."""

import re
import shlex
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import date

from sapwood.base.calendars import is_placeholder

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)

# Control codes and direction overrides, which would act on a terminal instead of showing.
UNPRINTABLE = re.compile("([\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069])")


def option(keyword: str, value: object = None) -> str:
    """Name an option as this user would type it: `--skip-rows 2` or `skip_rows=2`."""
    if not on_command_line.get():
        return f"{keyword}=" + ("" if value is None else repr(value))
    if isinstance(value, bool):
        return flag_name(keyword if value else f"no_{keyword}")
    return flag_name(keyword) + ("" if value is None else f" {_shell_word(str(value))}")


def _shell_word(text: str) -> str:
    """SQL is full of single quotes, which read better inside double ones where that is safe."""
    return f'"{text}"' if "'" in text and not set(text) & set('"$`!\\') else shlex.quote(text)


def flag_name(keyword: str) -> str:
    singular = {"labels": "label", "scores": "score", "fields": "field"}
    return "--" + singular.get(keyword, keyword).replace("_", "-")


def printable(text: str) -> str:
    if text.isprintable():  # far quicker to test
        return text
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shorten(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def anomalies(count: int) -> str:
    return counted(count, "anomaly", "anomalies")


def listing(items: Iterable[str], most: int = 6, joint: str = "and") -> str:
    shown = [shorten(item) for item in items]
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(share: float) -> str:
    """A share in percent that never rounds to all or to none unless it is so."""
    if 0.999 < share < 1:
        return "99.9%"
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def exact(value: object) -> str:
    """A value with every digit that it has."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, date):
        text = str(value).removesuffix(" 00:00:00")
        if is_placeholder(value):
            return f"{value:%b} {value.day}{text.removeprefix(f'{value:%F}')}"
        return text
    return str(value)


def rounded(*values: object) -> list[str]:
    """Values to four digits, or to as many more as it takes to tell them apart."""
    for digits in range(4, 18):
        shown = [exact(_round(value, digits)) for value in values]
        if len(set(shown)) >= len(set(values)):
            break
    return shown


def _round(value: object, digits: int) -> object:
    if not isinstance(value, float):
        return value
    return round(value) if 10**digits <= abs(value) < 1e15 else float(f"{value:.{digits}g}")
