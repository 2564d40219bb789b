"""Rules as Sigma's documents: detections, correlations and filters."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sapwood.base.words import percent, shorten
from sapwood.export.correlations import (
    correlation,
    counted_events,
    counts_of_others,
    is_chain,
    own_conditions,
)
from sapwood.export.sigma_searches import field_key, hides_empty, searches
from sapwood.rules.condition import Condition, lower, window_of, windows_of
from sapwood.rules.rule import PlainRule, export_facts_of
from sapwood.rules.tree import HasText, IsMissing, Predicate, fields_in
from sapwood.rules.window import Window, span_text

Document = dict[str, Any]
LogSource = dict[str, str] | None

NOISY_RULE = "id-of-the-noisy-rule"  # a filter lists the rules that it applies to

_LONGEST_DESCRIPTION = 65_535
_ID_SPACE = uuid.uuid5(uuid.NAMESPACE_OID, "sapwood")


def document_groups(
    rules: Sequence[PlainRule], logsource: LogSource, target: str, *, allow: bool
) -> list[list[Document]]:
    """The documents of each rule. An allow-list is one document for all its rules."""
    if allow and rules:
        return [[_allow_list(rules, logsource, target)]]
    return [_documents(rule, logsource, target) for rule in rules]


def _documents(rule: PlainRule, logsource: LogSource, target: str) -> list[Document]:
    """The last is the one that alerts."""
    found: list[Document] = []

    def add(title: str, body: Document) -> str:
        found.append(_document(title, body, [rule.conditions, len(found)]))
        return str(found[-1]["id"])

    def add_detection(title: str, tests: Sequence[Predicate]) -> str:
        named, condition = _named_searches(tests, target)
        return add(title, _source(logsource) | {"detection": named | {"condition": condition}})

    parts = []
    for condition in rule.conditions:
        if window := window_of(condition):
            passing = (_test(each, rule, target) for each in window.where)
            tests = [*counted_events(window), *passing]
            counted = add_detection(f"Events for {window.name}", tests)
            section = {"rules": [counted], **correlation(condition, window)}
            parts.append(add(str(condition), {"correlation": section}))
    if plain := own_conditions(rule):
        parts.append(add_detection(str(PlainRule(plain)), [_test(c, rule, target) for c in plain]))
    if is_chain(rule):
        add(str(rule), {"correlation": _together(parts, rule, target)})
    *used, last = found
    heading = {key: last.pop(key) for key in ("title", "id")}
    about = {"status": "experimental", "description": _description(rule)}
    return [*used, heading | about | last | {"level": "medium"}]


def _allow_list(rules: Sequence[PlainRule], logsource: LogSource, target: str) -> Document:
    """A filter that keeps what no rule matches or, for a query, a detection of the same."""
    section: Document = {}
    allowed = []
    for number, rule in enumerate(rules, 1):
        tests = [_test(condition, rule, target) for condition in rule.conditions]
        named, condition = _named_searches(tests, target, f"_{number}")
        # Where a test of a missing field gives null, so would its negation, and hide the alert.
        fields = (fields_in(test.value)[0] for test in tests if not isinstance(test, IsMissing))
        guarded = (field for field in fields if not hides_empty(field, target))
        if present := {f"{field_key(field)}|exists": True for field in guarded}:
            named[f"present_{number}"], condition = present, f"present_{number} and {condition}"
        section |= named
        allowed.append(f"({condition})")
    section["condition"] = f"not ({' or '.join(allowed)})"
    description = f"Suppresses the alerts where {', or where '.join(map(str, rules))}."
    if target == "sigma":
        section = {"rules": [NOISY_RULE], **_with_selection(section)}
    body = {"filter" if target == "sigma" else "detection": section}
    about = {"description": shorten(description, _LONGEST_DESCRIPTION)}
    return _document("Allow-list", about | _source(logsource) | body)


def _with_selection(section: Document) -> Document:
    """A filter must have a search that is named just `selection`, so the first one gets it."""
    first = next(iter(section))
    renamed = {"selection" if name == first else name: value for name, value in section.items()}
    return renamed | {"condition": re.sub(rf"\b{first}\b", "selection", section["condition"])}


def _document(title: str, body: Document, salt: object = None) -> Document:
    """The same content always gets the same id."""
    identity = uuid.uuid5(_ID_SPACE, repr([salt, body]))
    return {"title": shorten(title, 200), "id": str(identity), **body}


def _source(logsource: LogSource) -> Document:
    return {"logsource": dict(logsource or {"category": "application"})}


def _named_searches(
    tests: Sequence[Predicate], target: str, mark: str = ""
) -> tuple[Document, str]:
    """And the condition on their names under which all the tests hold."""
    named, terms = {}, []
    for number, test in enumerate(tests, 1):
        wanted, unwanted = searches(test, target)
        for sign, name, some in (("", "selection", wanted), ("not ", "filter", unwanted)):
            if some:
                named[f"{name}{mark}_{number}"] = some if len(some) > 1 else some[0]
                terms.append(f"{sign}{name}{mark}_{number}")
    return named, " and ".join(terms)


def _test(condition: Condition, rule: PlainRule, target: str) -> Predicate:
    """Sigma ignores case, but an engine may not. So a text is sought as the data spells it."""
    test = lower(condition)
    if target != "sigma" or not isinstance(test, HasText):
        return test
    known = export_facts_of(rule).spellings.get(fields_in(test.value)[0].name, {})
    parts = (spelling for part in test.parts for spelling in known.get(part, (part,)))
    return replace(test, parts=tuple(dict.fromkeys(parts)))


def _together(parts: list[str], rule: PlainRule, target: str) -> Document:
    """A count takes in events that fail the other conditions, so those cannot go in its detection.

    They must hold at the same time as it does, which is within Sigma's shortest span. But a bucket
    lasts, and so does a count that was reached by earlier events than the one that alerts.
    """
    windows = windows_of(*rule.conditions)
    lasting = [*(window for window in windows if window.fixed), *counts_of_others(rule)]
    spans = [window.span for window in lasting if window.span]
    is_ordered = target == "sigma" and len(windows) == 1 and _comes_after(rule, windows[0])
    return {
        "rules": parts,
        "type": "temporal_ordered" if is_ordered else "temporal",
        "group-by": list(dict.fromkeys(field_key(window.per) for window in windows if window.per)),
        "timespan": span_text(max(spans)) if spans else "1s",
    }


def _comes_after(rule: PlainRule, window: Window) -> bool:
    """Whether the event that alerts is sure to follow those counted, as it cannot be among them."""
    listed = {c.columns: set(c.value) for c in window.where if (c.term, c.op) == ("column", "in")}
    return not window.fixed and any(
        (c.term, c.op) == ("column", "in")
        and c.columns in listed
        and listed[c.columns].isdisjoint(c.value)
        for c in rule.conditions
    )


def _description(rule: PlainRule) -> str:
    sentences = [f"Rows where {rule}."]
    if stats := rule.stats:
        sentences.append(
            f"It matched {stats.matched:,} rows, {percent(stats.precision)} anomalous."
        )
    if (facts := export_facts_of(rule)).missed_by_buckets:
        sentences.append(
            f"A backend that counts in fixed buckets would miss {facts.missed_by_buckets:,} of the "
            f"{facts.episodes:,} incidents that it caught."
        )
    sentences += [f"Caution: {caution}." for caution in rule.cautions]
    return " ".join(sentences)
