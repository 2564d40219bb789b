"""Frozen records to JSON's types and back. Each error names its place, as people edit the JSON."""

import json
import re
from collections import Counter
from dataclasses import MISSING, fields, is_dataclass
from datetime import date
from typing import Any, TypeVar

import msgspec

from sapwood.base.errors import InputError

Record = TypeVar("Record")

_PLACES = {"rules": "rule", "conditions": "condition", "alternatives": "alternative"}


def parse_json(content: bytes) -> Any:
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


def described(value: Any) -> Any:
    """A record as a dict of the fields that differ from their defaults, and that have a repr."""
    if is_dataclass(value):
        return {
            field.name: described(given)
            for field in fields(value)
            if field.repr
            for given in [getattr(value, field.name)]
            if field.default is MISSING or described(given) != described(field.default)
            if field.default_factory is MISSING or given != field.default_factory()
        }
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    return value.isoformat() if isinstance(value, date) else value


def converted(document: object, kind: type[Record]) -> Record:
    """The record that parsed JSON describes. A mistyped key must not pass for an absent one."""
    try:
        record = msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        steps = [key or int(at) for key, at in re.findall(r"\.(\w+)|\[(\d+)\]", path)]
        raise InputError(f"{_place(steps)}{cause[0].lower()}{cause[1:]}.") from None
    _refuse_unknown_keys(document, record, [])
    return record


def _refuse_unknown_keys(given: Any, record: Any, path: list[str | int]) -> None:
    if is_dataclass(record) and isinstance(given, dict):
        known = [field.name for field in fields(record)]
        for key, item in given.items():
            if key not in known:
                keys = ", ".join(known)
                raise InputError(f'{_place(path)}"{key}" is unknown. The keys are {keys}.')
            _refuse_unknown_keys(item, getattr(record, key), [*path, key])
    elif isinstance(record, list | tuple | dict):
        for step in record if isinstance(record, dict) else range(len(record)):
            _refuse_unknown_keys(given[step], record[step], [*path, step])


def _place(path: list[str | int]) -> str:
    """
    >>> _place(["rules", 0, "conditions", 1, "kind"])
    'rule 1: condition 2: "kind": '
    """
    words = []
    for step, following in zip(path, [*path[1:], None], strict=False):
        if isinstance(following, int) and step in _PLACES:
            words.append(f"{_PLACES[str(step)]} {following + 1}: ")
        elif isinstance(step, str):
            words.append(f'"{step}": ')
    return "".join(words)
