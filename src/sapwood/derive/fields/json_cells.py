"""Fields of JSON objects, named as nested JSON is when it is read from a file."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from sapwood.base.extract import QUOTED, Escaping, Step
from sapwood.derive.fields.sample import Fields, LineSample, Steps, as_column

JSON_OBJECT = r'[ \t\r\n]*\{[ \t\r\n]*".*'
JSON_LIST = r'^\[[ \t\r\n]*\{[ \t\r\n]*"'
_IN_OBJECT = f'[^{{}}"]*(?:{QUOTED}[^{{}}"]*)*'  # of one that holds no other
_LISTED_NAME = re.compile(r"[-A-Za-z0-9_ .:@#/]{1,64}")
_DEEPEST = 6
_NAMEABLE = re.compile(r"""[^"'\\?*$\[\]\x00-\x1f\ud800-\udfff]+""")  # in every engine's paths


def json_fields(sample: LineSample, steps: Steps) -> Fields:
    """A field for each path to a value, the commonest first."""
    found: defaultdict[tuple[str, ...], list[Any]] = defaultdict(list)
    leaves = {text: dict(_leaves(_parsed(text, dict), ())) for text in sample.texts(steps)}
    for record in leaves.values():
        for keys, value in record.items():
            found[keys].append(value)
    fields = {}
    for keys in sample.commonest(steps, leaves.__getitem__):
        values, extract = found[keys], sample.extract(steps, keys=keys)
        if all(isinstance(value, list) and all(map(_is_scalar, value)) for value in values):
            column = as_column("list", extract)
        elif all(map(_is_scalar, values)):
            column = sample.by_values(extract, pl.Series(list(map(_as_text, values))))
        else:
            column = as_column("text", sample.extract(steps, Escaping.JSON, keys))
        fields[".".join(keys)] = column
    return fields


def listed_fields(sample: LineSample) -> Fields:
    """The fields of a list of objects that each hold one value: `{Name, Value}`, or one key."""
    fields, whole = {}, (Step(r"^(\[.*)$"),)
    for name, mark, key in sample.commonest(whole, _listed_values):
        holder = Step(f'^(?:[^"]*{QUOTED})*?[^"]*?(\\{{{_IN_OBJECT}{mark}{_IN_OBJECT}\\}})')
        values = (_parsed(text, dict).get(key) for text in sample.texts((*whole, holder)))
        texts = pl.Series([_as_text(v) for v in values if v is not None], dtype=pl.String)
        if len(texts):
            fields[name] = sample.by_values(sample.extract((*whole, holder), keys=(key,)), texts)
    return fields


def are_lists_of_values(texts: pl.Series) -> bool:
    """Whether each object in these lists names a value, so that their fields say it all."""
    items = (item for text in texts.unique() for item in _parsed(text, list))
    return all(any(_listed_values(json.dumps([item]))) for item in items)


def _listed_values(text: str) -> Iterator[tuple[str, str, str]]:
    """For each value: its name, a pattern that marks its object, and its key in that."""
    for item in _parsed(text, list):
        # Where objects have been given one shape, each has the keys of the others as nulls.
        held = {k: v for k, v in item.items() if v is not None} if isinstance(item, dict) else {}
        naming = next((key for key in held if key.lower().lstrip("@") in ("name", "key")), None)
        if naming and len(held) > 1:
            name = str(held.pop(naming))
            mark = f'"{naming}": ?"{name}"'
        elif len(held) == 1 and not naming:
            (name,) = held
            mark = f'"{name}": ?(?:{QUOTED}|[-0-9tf])'
        else:
            continue
        for key in filter(_LISTED_NAME.fullmatch, held if _LISTED_NAME.fullmatch(name) else ()):
            yield (
                name if len(held) == 1 else f"{name}.{key}",
                mark.replace(name, name.replace(".", "[.]")),
                key,
            )


def _parsed(text: str, expected: type) -> Any:
    """What the JSON holds, or an empty one if it is not as expected."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return expected()
    return value if isinstance(value, expected) else expected()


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
    return (
        (value if isinstance(value, str) else json.dumps(value)).encode(errors="replace").decode()
    )
