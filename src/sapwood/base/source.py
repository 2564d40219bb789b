"""How the input wrote a column, which SQL that runs on that same input has to know."""

from dataclasses import dataclass, fields
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.extract import Extract


@dataclass(frozen=True)
class Source:
    path: tuple[str, ...] = ()  # the keys that lead to a nested field
    delimited: bool = False  # from a text file, where an empty cell is missing
    padded: bool = False  # spaces were trimmed from some cells
    respelled: bool = False  # in a form that engines do not read, such as 1.234,5 or 31/01/24
    offsets: tuple[int, ...] = ()  # the minutes east of UTC that its times were written with
    duration: bool = False  # a table holds it as seconds
    ports: bool = False  # some addresses come with a port or in brackets
    namesake: bool = False  # another column's name differs only by case
    enveloped: bool = False  # the first key of its path is a SIEM's wrapper around each event
    empty: bool = False  # some texts are empty, and are not missing
    empty_and_missing: bool = False  # it has both empty texts and missing values
    extract: Extract | None = None  # it is a field, taken out of another column's text


def describe_source(source: Source) -> dict[str, Any]:
    return {name: value for name, value in vars(source).items() if value}


def as_source(given: object) -> Source:
    """From a source, or from what `describe_source` made of one."""
    if isinstance(given, Source):
        return given
    names = [field.name for field in fields(Source)]
    if not isinstance(given, dict) or not all(_fits(key, given[key], names) for key in given):
        raise InputError(f"A source takes {', '.join(names)}; got {given!r}.")
    facts: dict[str, Any] = {k: v if isinstance(v, bool) else tuple(v) for k, v in given.items()}
    return Source(**facts)


def _fits(key: str, value: object, names: list[str]) -> bool:
    if item := {"path": str, "offsets": int}.get(key):
        return isinstance(value, list | tuple) and all(isinstance(part, item) for part in value)
    return key in names and isinstance(value, bool)
