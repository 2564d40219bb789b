"""Checks on JSON that a person may have edited. Each error names its place."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.words import listing

NUMBER = (int, float)
NOTHING = type(None)


def parse(content: bytes) -> Any:
    """Raises ValueError also for what Python's parser lets pass, and others do not."""
    document = json.loads(content, object_pairs_hook=_distinct, parse_constant=_refuse_constant)
    try:
        json.dumps(document, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{error.object[error.start]!a} is half of a character") from None
    return document


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entry := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {json.dumps(key)} appears twice in one object")
    return entry


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it has no {name}")


def each(entry: dict[str, Any], key: str, kind: Any, count: int | None = None) -> tuple[Any, ...]:
    """The items of a list that may be empty or absent."""
    found = entry.get(key, [])
    if not isinstance(found, list) or not all(isinstance(item, kind) for item in found):
        raise _cannot_be(key, found)
    if found and count not in (None, len(found)):
        raise InputError(f'"{key}" takes {count} values.')
    return tuple(found)


def _cannot_be(key: str, value: object) -> InputError:
    return InputError(f'"{key}" cannot be {json.dumps(value)[:60]}.')


def check(entry: Any, types: dict[str, Any], required: Any = ()) -> Any:
    """A mistyped key must not pass for an absent one."""
    if not isinstance(entry, dict):
        raise InputError(f"expected an object with {listing(map(json.dumps, types))}.")
    for key, value in entry.items():
        if key not in types:
            raise InputError(f'"{key}" is unknown. The keys are {", ".join(types)}.')
        if not isinstance(value, types[key]):
            raise _cannot_be(key, value)
    for key in required:
        if key not in entry:
            raise InputError(f'"{key}" is missing.')
    return entry


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
