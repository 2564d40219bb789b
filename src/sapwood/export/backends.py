"""What pySigma's backends would change in a valid Sigma rule, or fail on.

It needs no pySigma, since a search asks it of each condition. The tests hold it to the backends.
"""

import re
from collections.abc import Callable

from sapwood.base.words import UNPRINTABLE
from sapwood.rules.text import folded, other_cases
from sapwood.rules.tree import (
    CharacterCount,
    Compare,
    Field,
    HasItem,
    HasText,
    InNetwork,
    OneOf,
    Predicate,
    TimePart,
    fields_in,
)


def sigma_doubt(test: Predicate) -> str | None:
    """Why the choice of backend could matter to which rows a Sigma rule selects."""
    if isinstance(test.value, CharacterCount):
        return "the Splunk and Kusto backends turn the wildcard ? into *"
    if any("*" in text for text in _texts(test)):
        return "Splunk reads * as a wildcard, even escaped"
    return _in_every_backend(test)


def backend_fault(backend: str, test: Predicate) -> str | None:
    """Why the backend's query would not select the test's rows. Field names are judged apart."""
    if any(map(UNPRINTABLE.search, _texts(test))):
        return "the backend does not escape control characters"
    if any("*" in text for text in _texts(test)):
        return "the backend cannot match a literal *"
    if any(isinstance(value, int | float) and abs(value) >= 2**63 for value in _values(test)):
        return "the backend writes a number past 2^63 as a whole number, which overflows"
    return _in_every_backend(test) or BACKENDS[backend](test)


def name_fault(backend: str, name: str) -> str | None:
    if backend == "kusto":
        return None if is_plain_name(name) else f"the backend would read {name!r} as text"
    if UNPRINTABLE.search(name) or re.search(r'["\\*]' if backend == "splunk" else "`", name):
        return f"the backend cannot quote the name {name!r}"
    if backend == "esql" and re.fullmatch(r"[\w.]+", name):  # which it leaves bare
        return None if all(map(is_plain_name, name.split("."))) else f"ES|QL must quote {name!r}"
    return None


def is_plain_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def _in_every_backend(test: Predicate) -> str | None:
    source = fields_in(test.value)[0].column.source
    match test:
        case Predicate(TimePart()):
            return "most backends drop |hour, and compare the time itself"
        case HasItem():
            return "Sigma does not define a match in a list"
        case InNetwork() if source.ports:
            return "|cidr matches no address that is written with a port or brackets"
        case HasText(parts=parts) if any(map(_has_wide_case, folded(parts))):
            return "backends ignore case only in ASCII"
        case OneOf(Field(column=column)) | HasText(Field(column=column), "start" | "end"):
            if source.padded and column.kind == "text":
                return "the rule reads its values without the spaces around them"
    return None


def _splunk(test: Predicate) -> str | None:
    if isinstance(test.value, CharacterCount):
        return "the backend turns the wildcard ? into *"
    return "a Splunk search takes an empty text for a missing one" if _seeks_empty(test) else None


def _esql(test: Predicate) -> str | None:
    if any("?" in text for text in _texts(test)):
        return "the backend's escape for ? is not valid in ES|QL"
    if isinstance(test, HasText) and test.place == "anywhere" and "\\" in "".join(test.parts):
        return "the backend does not escape a backslash for LIKE"
    return None


def _kusto(test: Predicate) -> str | None:
    match test:
        case Predicate(CharacterCount()):
            return "the backend turns the wildcard ? into *"
        case InNetwork(_, networks, negated) if negated or ":" in "".join(networks):
            return "the backend reads every address as IPv4"
        case OneOf(_, (bool(), *_)):
            return "the backend compares a boolean as text"
    return "Kusto takes an empty text for a missing one" if _seeks_empty(test) else None


BACKENDS: dict[str, Callable[[Predicate], str | None]] = {
    "splunk": _splunk,
    "esql": _esql,
    "kusto": _kusto,
}


def _values(test: Predicate) -> tuple[object, ...]:
    """All that the Sigma rule compares the field with."""
    codes = fields_in(test.value)[0].column.missing
    match test:
        case OneOf(_, values) | HasItem(_, values) | HasText(_, _, values):
            return (*values, *codes)
        case Compare(_, _, limit):
            return (limit, *codes)
    return codes


def _texts(test: Predicate) -> list[str]:
    return [value for value in _values(test) if isinstance(value, str)]


def _seeks_empty(test: Predicate) -> bool:
    return isinstance(test, OneOf) and "" in test.choices


def _has_wide_case(part: str) -> bool:
    return any(other_cases(letter) for letter in part if not letter.isascii())
