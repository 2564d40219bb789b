"""Rules as Sigma detections."""

import re
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import yaml

from sapwood.base.errors import InputError
from sapwood.base.table import TICKS_PER_SECOND, number_codes
from sapwood.base.words import exact, percent, shorten
from sapwood.data.rule_set import PlainRuleSet
from sapwood.expr.condition import lower
from sapwood.expr.rule import PlainRule
from sapwood.expr.tree import (
    Arithmetic,
    Compare,
    Field,
    IsMissing,
    OneOf,
    Predicate,
    TimePart,
    Value,
    fields_in,
    unknown,
)

_MODIFIERS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_ID_SPACE = uuid.uuid5(uuid.NAMESPACE_OID, "sapwood")

Search = dict[str, Any]


def to_sigma(saved: PlainRuleSet, logsource: dict[str, str] | None) -> str:
    rules, refusals = saved.rules, []
    for number, rule in enumerate(rules, 1):
        for condition in rule.conditions:
            try:
                _searches(lower(condition))
            except InputError as error:
                refusals.append(f"rule {number} ({condition}): {error}")
    if refusals:
        raise InputError(f"Sigma cannot express {'; '.join(refusals)}.")
    documents = [_document(rule, logsource or {"category": "application"}) for rule in rules]
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True, width=1000)


def _document(rule: PlainRule, logsource: dict[str, str]) -> dict[str, Any]:
    searches: dict[str, Search | list[Search]] = {}
    terms = []
    for number, condition in enumerate(rule.conditions, 1):
        wanted, unwanted = _searches(lower(condition))
        searches[f"selection_{number}"] = wanted
        terms.append(f"selection_{number}")
        if unwanted:
            searches[f"filter_{number}"] = unwanted
            terms.append(f"not filter_{number}")
    description = f"Rows where {rule}."
    if rule.stats:
        description += (
            f" It matched {rule.stats.matched:,} rows, {percent(rule.stats.precision)} anomalous."
        )
    return {
        "title": shorten(str(rule), 200),
        "id": str(uuid.uuid5(_ID_SPACE, repr(searches))),
        "status": "experimental",
        "description": description,
        "logsource": dict(logsource),
        "detection": searches | {"condition": " and ".join(terms)},
        "level": "medium",
    }


def _searches(test: Predicate) -> tuple[Search | list[Search], list[Search]]:
    """What must match, and what must not. In a list, any one search is a match."""
    key, field = _key(test.value), fields_in(test.value)[0]
    name, codes = field.name, field.column.missing
    gaps = [exact(code) for code in codes] if field.column.kind == "text" else number_codes(codes)
    coded = [_equals(name, gaps)] if gaps else []
    # A field can exist and be null, and a null must fail a negated test.
    present, null = {f"{name}|exists": True}, {name: None}
    match test:
        case IsMissing(_, negated):
            return (present, [null, *coded]) if negated else ([null, *coded], [])
        case Compare(_, sign, limit):
            return {f"{key}|{_MODIFIERS[sign]}": _number(limit)}, coded
        case OneOf(_, choices, False):
            return _equals(key, choices), coded
        case OneOf(_, choices, True):
            return present, [null, _equals(key, choices), *coded]
    raise unknown(test, "it")


def _key(node: Value) -> str:
    match node:
        case Field(name):
            if not name or "|" in name:
                raise InputError("a field name cannot be empty or hold '|'")
            return name
        case TimePart("hour", field):
            if field.column.kind in TICKS_PER_SECOND:
                raise InputError("it has no hour of a Unix time")
            if field.column.zone not in (None, "UTC"):
                raise InputError("it has no time zones")
            return f"{_key(field)}|hour"
        case TimePart(part):
            raise InputError(f"it has no {part}")
        case Arithmetic():
            raise InputError("it has no product, ratio or difference of two fields")
    raise unknown(node, "it")


def _number(value: object) -> object:
    if isinstance(value, datetime):
        raise InputError("it does not compare times")
    if isinstance(value, int) and abs(value) > 2**53:
        raise InputError("its numbers are not exact past 2^53")
    return value


def _equals(field: str, values: Sequence[Any]) -> Search:
    if not isinstance(values[0], str):
        return {field: list(map(_number, values))}
    # Sigma's strings ignore case unless told otherwise, and * and ? are wildcards.
    return {f"{field}|cased": [re.sub(r"([\\*?])", r"\\\1", value) for value in values]}
