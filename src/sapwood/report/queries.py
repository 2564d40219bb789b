"""One rule in every language that it can be exported to, with what each export has to say."""

import re
import warnings
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

from sapwood.base.errors import DataWarning, InputError
from sapwood.export.backends import BACKENDS
from sapwood.export.dialects import DIALECTS
from sapwood.export.siem import to_query
from sapwood.export.sigma import to_sigma
from sapwood.export.sql import rules_sql
from sapwood.rules.rule_set import PlainRuleSet

_FIRST_RULE = re.compile(r"(?:^Rule|^Cannot export rule|; rule) 1(?= \(|:)")


class Query(NamedTuple):
    text: str | None  # None where the export refuses
    messages: list[str]


def queries_for(saved: PlainRuleSet, number: int) -> dict[str, Query]:
    """The SIEM languages are there only with the extra `siem`."""
    alone = replace(saved, rules=[saved.rules[number - 1]])
    targets = [*DIALECTS, "sigma", *(BACKENDS if find_spec("sigma") else ())]
    return {target: _query(alone, target, number) for target in targets}


def _query(alone: PlainRuleSet, target: str, number: int) -> Query:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        try:
            text: str | None = _exported(alone, target)
            messages = [str(one.message) for one in caught if one.category is DataWarning]
        except InputError as error:
            text, messages = None, [str(error)]
    # Exported alone, every rule is the first.
    return Query(text, [_FIRST_RULE.sub(lambda m: f"{m[0][:-1]}{number}", s) for s in messages])


def _exported(alone: PlainRuleSet, target: str) -> str:
    if target in DIALECTS:
        return rules_sql(alone.rules, target)
    return to_sigma(alone, None) if target == "sigma" else to_query(alone, target)
