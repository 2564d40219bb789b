"""Fields of JSON objects, named as nested JSON is when it is read from a file."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from sapwood.base.extract import Escaping, Extract
from sapwood.derive.fields.pairs import MOST_FIELDS
from sapwood.derive.fields.sample import Fields, LineSample, Steps, as_column

JSON_OBJECT = r'[ \t\r\n]*\{[ \t\r\n]*".*'
_DEEPEST = 6
_NAMEABLE = re.compile(r"""[^"'\\?*$\[\]\x00-\x1f\ud800-\udfff]+""")  # in every engine's paths


def json_fields(sample: LineSample, steps: Steps) -> Fields:
    """A field for each path to a value, the commonest first."""
    found: defaultdict[tuple[str, ...], list[Any]] = defaultdict(list)
    for text in sample.texts(steps):
        for keys, value in _leaves(_parsed(text), ()):
            found[keys].append(value)
    fields = {}
    for keys, _ in Counter({k: len(v) for k, v in found.items()}).most_common(MOST_FIELDS + 1):
        values, extract = found[keys], Extract(sample.column, steps, keys)
        if all(isinstance(value, list) and all(map(_is_scalar, value)) for value in values):
            column = as_column("list", extract)
        elif all(map(_is_scalar, values)):
            texts = [_as_text(value).encode(errors="replace").decode() for value in values]
            column = sample.by_values(extract, pl.Series(texts))
        else:
            column = as_column("text", Extract(sample.column, steps, keys, Escaping.JSON))
        fields[".".join(keys)] = column
    return fields


def _parsed(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _leaves(
    record: dict[str, Any], above: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in record.items():
        if value is None or not _NAMEABLE.fullmatch(key):
            continue
        if isinstance(value, dict) and len(above) + 1 < _DEEPEST:
            yield from _leaves(value, (*above, key))
        else:
            yield (*above, key), value


def _is_scalar(value: object) -> bool:
    return not isinstance(value, list | dict)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
