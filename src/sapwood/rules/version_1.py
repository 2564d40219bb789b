"""How format version 1 printed a rule.

A saved text that differs from its conditions marks a rule as edited, so a file is judged by the
wording of its own version. Version 2 otherwise only adds keys. This must not follow later wording.
"""

import json
import re
from datetime import datetime

from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule

_SIGNS = {"difference": " − ", "product": " × ", "ratio": " ÷ ", "column": ""}
_WEEKDAYS: dict[object, str] = dict(enumerate(("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"), 1))
_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|[,{}"]| and ')
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def rule_text(rule: PlainRule) -> str:
    text = " and ".join(f"{_term(item)} {_test(item)}" for item in rule.conditions)
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _term(condition: Condition) -> str:
    if condition.term in _SIGNS:
        return _SIGNS[condition.term].join(condition.columns)
    return f"{condition.term}({condition.columns[0]})"


def _test(condition: Condition) -> str:
    op, value = condition.op, condition.value
    if not isinstance(value, tuple):
        return op if value is None else f"{op} {_value(value)}"
    names = _WEEKDAYS if condition.term == "weekday" else {}
    shown = [names.get(item) or _value(item) for item in value]
    if len(shown) == 1:
        return f"{'=' if op == 'in' else '!='} {shown[0]}"
    if len(shown) > 8:
        shown[5:] = [f"… {len(shown) - 5:,} more"]
    return f"{op} {{{', '.join(shown)}}}"


def _value(value: object) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if _NEEDS_QUOTES.search(value) else value
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return repr(value).lower().removesuffix(".0")
