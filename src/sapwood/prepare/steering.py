"""The rules that `where=` and `start=` give, read and settled before the data is prepared."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sapwood.base.errors import InputError
from sapwood.base.options import as_tuple
from sapwood.base.words import option
from sapwood.engines.loading import Loaded
from sapwood.prepare.request import Request
from sapwood.prepare.settling import settled
from sapwood.rules import rules_text
from sapwood.rules.language import parse_rule
from sapwood.rules.rule import PlainRule
from sapwood.rules.rule_set import require_detecting


def with_given_rules(request: Request, loaded: Loaded) -> Request:
    """Put the rules to start from among the request's saved ones, and settle them all.

    The rule of `where` is saved too, and last, so that its columns are read and derived.
    """
    options = request.options
    where = [] if options["where"] is None else [_as_rule(options["where"], "where")]
    given = replace(request.saved, rules=[*request.saved.rules, *_start(options["start"]), *where])
    saved = settled(given, loaded, options, [])  # the schema will note the same guesses
    return replace(request, saved=saved, where=saved.rules[-1] if where else None)


def _start(given: object) -> Iterator[PlainRule]:
    for item in as_tuple(given):
        if is_rules_file(item):
            yield from require_detecting(rules_text.load(Path(item)), option("start")).rules
        else:
            yield _as_rule(item, "start")


def is_rules_file(given: object) -> bool:
    # Path.is_file() would raise on a rule that is too long to be a name.
    names_a_file = isinstance(given, str) and os.path.isfile(os.path.expanduser(given))  # noqa: PTH111, PTH113
    return names_a_file or isinstance(given, os.PathLike)


def _as_rule(given: object, keyword: str) -> PlainRule:
    if isinstance(given, str):
        return PlainRule(parse_rule(given, option(keyword).rstrip("=")))
    if isinstance(given, PlainRule):
        return PlainRule(given.conditions)
    raise InputError(f"{option(keyword)} takes a rule or its text; got {given!r}.")
