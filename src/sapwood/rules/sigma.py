"""Rules as Sigma detections."""

import re
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.words import exact, percent, shorten
from sapwood.rules.condition import BOUNDS, Condition
from sapwood.rules.rule import Rule
from sapwood.table.table import TICKS_PER_SECOND, number_codes
from sapwood.table.terms import PAIR_SIGNS

_MODIFIERS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
_ID_SPACE = uuid.uuid5(uuid.NAMESPACE_OID, "sapwood")

Search = dict[str, Any]


def to_sigma(rules: Sequence[Rule], logsource: dict[str, str] | None) -> str:
    import yaml

    refusals = [
        f"rule {number} ({condition}): {cause}"
        for number, rule in enumerate(rules, 1)
        for condition in rule.conditions
        if (cause := _inexpressible(condition))
    ]
    if refusals:
        raise InputError(f"Sigma cannot express {'; '.join(refusals)}.")
    documents = [_document(rule, logsource or {"category": "application"}) for rule in rules]
    return yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True, width=1000)


def _inexpressible(condition: Condition) -> str | None:
    values = condition.value if isinstance(condition.value, tuple) else (condition.value,)
    causes = {
        f"it has no {condition.term} of two fields": condition.term in PAIR_SIGNS,
        "it has no weekday": condition.term == "weekday",
        "it has no hour of a Unix time": condition.term == "hour"
        and condition.kind in TICKS_PER_SECOND,
        "it has no time zones": condition.term == "hour" and condition.zone not in (None, "UTC"),
        "it does not compare times": isinstance(condition.value, datetime),
        "a field name cannot be empty or hold '|'": "|" in condition.columns[0]
        or not condition.columns[0],
        "its numbers are not exact past 2^53": any(
            isinstance(v, int) and abs(v) > 2**53 for v in values
        ),
    }
    return next((cause for cause, applies in causes.items() if applies), None)


def _document(rule: Rule, logsource: dict[str, str]) -> dict[str, Any]:
    searches: dict[str, Search | list[Search]] = {}
    terms = []
    for number, condition in enumerate(rule.conditions, 1):
        wanted, unwanted = _searches(condition)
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


def _searches(condition: Condition) -> tuple[Search | list[Search], list[Search]]:
    """What must match, and what must not. In a list, any one search is a match."""
    name, codes = condition.columns[0], condition.missing[0]
    field = name + "|hour" * (condition.term == "hour")
    gaps = [exact(code) for code in codes] if condition.kind == "text" else number_codes(codes)
    coded = [_equals(name, gaps)] if gaps else []
    present = {f"{name}|exists": True}
    if condition.op == "is missing":
        return [{name: None}, *coded], []
    if condition.op in BOUNDS:
        return {f"{field}|{_MODIFIERS[condition.op]}": condition.value}, coded
    if condition.op == "in":
        return _equals(field, condition.value), coded
    # A field can exist and be null, and a null must fail `not in`.
    listed = [_equals(field, condition.value)] if condition.op == "not in" else []
    return present, [{name: None}, *listed, *coded]


def _equals(field: str, values: Sequence[Any]) -> Search:
    if not isinstance(values[0], str):
        return {field: list(values)}
    # Sigma's strings ignore case unless told otherwise, and * and ? are wildcards.
    return {f"{field}|cased": [re.sub(r"([\\*?])", r"\\\1", value) for value in values]}
