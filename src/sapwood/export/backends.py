"""Why a condition cannot go to a SIEM as it is: what in the data is the matter, and what to do.

It needs no pySigma, since a search asks it of each condition. The tests hold it to the backends.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import polars as pl

from sapwood.base.words import UNPRINTABLE, option
from sapwood.export.correlations import correlation, event_tests
from sapwood.export.sigma_searches import UnsupportedError, searches
from sapwood.rules.alphabet import ConsistsOf
from sapwood.rules.condition import Condition, window_of
from sapwood.rules.text import fold_case, folded, has_text, other_cases
from sapwood.rules.tree import (
    CharacterCount,
    Compare,
    Field,
    HasItem,
    HasText,
    InNetwork,
    IsMissing,
    OneOf,
    Predicate,
    TimePart,
    fields_in,
)

_SPLUNK_TIME_MODIFIERS = ("earliest", "latest", "starttime", "endtime")


class Backend(NamedTuple):
    title: str
    fault: Callable[[Predicate], str | None]
    counts: bool = True


def sigma_fault(condition: Condition, title: str = "Sigma") -> str | None:
    """Why no Sigma rule says the condition. `title` is the export that the user chose."""
    try:
        if window := window_of(condition):
            correlation(condition, window)
        for test in event_tests(condition):
            searches(test)
    except UnsupportedError as error:
        return f"the {title} export {error}"
    return None


def sigma_doubt(condition: Condition) -> str | None:
    """Why the choice of pySigma's backend could matter to which rows a Sigma rule selects."""
    window = window_of(condition)
    if window and not window.statistic.is_count and condition.value % 1:
        return "pySigma drops the fraction of a bound on a mean"
    return _first(map(_doubt, event_tests(condition)))


def query_fault(name: str, condition: Condition) -> str | None:
    """Why the backend's query would not select the condition's rows. Names are judged apart."""
    backend = BACKENDS[name]
    if (window := window_of(condition)) and not (backend.counts and window.statistic.is_count):
        others = "only count and distinct" if backend.counts else "nor any term over earlier rows"
        return f"the {backend.title} export has no {window.statistic}, {others}"
    checks = (_unwritable, _in_every_siem, backend.fault)
    return sigma_fault(condition, backend.title) or _first(
        check(test) for test in event_tests(condition) for check in checks
    )


def name_fault(backend: str, name: str) -> str | None:
    """Why the query cannot name the field."""
    title = BACKENDS[backend].title
    if found := UNPRINTABLE.search(name) or (backend == "splunk" and re.search(r'["\\*]', name)):
        return f"{title} cannot quote the {found[0]!r} in the name {name!r}"
    if backend == "splunk" and name.lower() in _SPLUNK_TIME_MODIFIERS:
        return f"Splunk takes the name {name!r} for the search's time range"
    return None


def _first(causes: Iterable[str | None]) -> str | None:
    return next(filter(None, causes), None)


def _doubt(test: Predicate) -> str | None:
    if isinstance(test.value, CharacterCount):
        return "the Splunk and Kusto backends turn the wildcard ? into *"
    if isinstance(test, ConsistsOf):
        return "pySigma's Splunk, ES|QL and Lucene backends change what a regular expression means"
    if any(map(UNPRINTABLE.search, _texts(test))):
        return "pySigma's backends do not escape line ends and other control characters"
    for text in _texts(test) if isinstance(test, OneOf) else ():
        if text in ("AND", "OR", "NOT") or text.startswith(("<", ">")):
            return f"Lucene would read an operator in {text!r}, which pySigma does not quote"
    if any("*" in text for text in _texts(test)):
        return "Splunk reads * as a wildcard, even escaped"
    if _field(test).column.source.empty and _tells_empty_from_missing(test):
        return f"{_field(test).name!r} has empty texts, which Splunk and Kusto take for missing"
    return _in_every_siem(test)


def _unwritable(test: Predicate) -> str | None:
    for text in [*_texts(test), *(test.separators if isinstance(test, ConsistsOf) else ())]:
        if found := UNPRINTABLE.search(re.sub("[\t\n\r]", "", text)):
            return f"the query language has no way to write {found[0]!r}"
    if any(isinstance(value, int | float) and abs(value) >= 2**63 for value in _values(test)):
        return "the query would hold a whole number past 2^63, which overflows"
    return None


def _in_every_siem(test: Predicate) -> str | None:
    name, column = _field(test).name, _field(test).column
    match test:
        case Predicate(TimePart()):
            return "most of pySigma's backends drop |hour, and compare the time itself"
        case HasItem():
            return f"{name!r} holds lists, and each SIEM matches in a list in its own way"
        case InNetwork() if column.source.ports:
            return (
                f"some addresses in {name!r} are written with a port or brackets, which a SIEM "
                "matches to no network; split the port off first"
            )
        case HasText(parts=parts) if any(map(_has_wide_case, folded(parts))):
            return "it ignores the case of letters outside ASCII, and SIEMs do so only in ASCII"
    if meets_padding(test):
        return (
            f"some cells of {name!r} have spaces around them, which the rule ignores and "
            "a SIEM would not; trim them where the events are loaded, and in this file"
        )
    return None


def meets_padding(test: Predicate) -> bool:
    """Whether the test may name a cell that had spaces around it before it was trimmed."""
    column = test.value.column if isinstance(test.value, Field) else None
    if not (column and column.kind == "text" and column.source.padded):
        return False
    source = column.source
    texts = pl.Series(source.padded_texts or (), dtype=pl.String)
    match test:
        case OneOf(_, choices):
            named = texts.is_in(choices)
        case HasText(_, "start" | "end" as place, parts):
            named = has_text(fold_case(texts), place, folded(parts))
        case ConsistsOf():
            named = test.holds(texts)
        case _:
            return False
    return source.padded_texts is None or named.any()


def _splunk(test: Predicate) -> str | None:
    for text in _texts(test):
        if found := re.search("[*\t\n\r]", text):
            return f"a Splunk search cannot match the {found[0]!r} in {text!r}"
    return _empty_fault(test, "Splunk")


def _kusto(test: Predicate) -> str | None:
    if isinstance(test, InNetwork) and (test.negated or ":" in "".join(test.networks)):
        return "the Kusto export reads every address as IPv4, so it only finds IPv4 networks"
    return _empty_fault(test, "Kusto")


def _empty_fault(test: Predicate, title: str) -> str | None:
    """Where a column has empty texts and nothing missing, a negated test needs no guard."""
    source = _field(test).column.source
    is_lost = source.empty if isinstance(test, IsMissing) else source.empty_and_missing
    seeks_empty = isinstance(test, OneOf) and "" in test.choices
    if not (seeks_empty or (is_lost and _tells_empty_from_missing(test))):
        return None
    return (
        f"{_field(test).name!r} has empty texts, which {title} cannot tell from missing values; "
        f"make them missing with {option('missing', '')}"
    )


BACKENDS = {
    "splunk": Backend("Splunk", _splunk),
    "esql": Backend("ES|QL", lambda _: None),
    "kusto": Backend("Kusto", _kusto, counts=False),
}


def _field(test: Predicate) -> Field:
    return fields_in(test.value)[0]


def _tells_empty_from_missing(test: Predicate) -> bool:
    if isinstance(test, OneOf) and "" in test.choices:
        return not test.negated
    if isinstance(test, Compare):
        return isinstance(test.value, CharacterCount) and test.sign in ("<", "<=")
    return isinstance(test, IsMissing) or (isinstance(test, OneOf | HasText) and test.negated)


def _values(test: Predicate) -> tuple[object, ...]:
    """All that the Sigma rule compares the field with."""
    codes = _field(test).column.missing
    match test:
        case OneOf(_, values) | HasItem(_, values) | HasText(_, _, values):
            return (*values, *codes)
        case Compare(_, _, limit):
            return (limit, *codes)
    return codes


def _texts(test: Predicate) -> list[str]:
    return [value for value in _values(test) if isinstance(value, str)]


def _has_wide_case(part: str) -> bool:
    return any(other_cases(letter) for letter in part if not letter.isascii())
