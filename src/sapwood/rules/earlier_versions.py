"""Files of format versions 1 to 3, as version 4 would hold them.

In those versions a saved text that differs from its conditions marks a rule as edited, so a file is
judged by the wording of its own version. That is frozen here, and must not follow later wording.
"""

import json
import re
import zlib
from bisect import bisect
from collections.abc import Sequence
from datetime import datetime, time
from itertools import accumulate
from typing import Any
from zoneinfo import ZoneInfo

from sapwood.base.records import converted
from sapwood.base.words import exact, listing
from sapwood.read.spelling.clocks import zone_at
from sapwood.rules.condition import Condition, window_of
from sapwood.rules.export_facts import ExportFacts
from sapwood.rules.profile import listed_values
from sapwood.rules.rule import PlainRule, with_export_facts
from sapwood.rules.window import span_text

# The first such versions: with no digests of categories, and with a digest of each rule.
WITHOUT_DIGESTS, WITH_RULE_DIGESTS = 3, 4

_SIGNS = {"difference": " − ", "product": " × ", "ratio": " ÷ ", "column": ""}
_WEEKDAYS: dict[object, str] = dict(enumerate(("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"), 1))
_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|[,{}"]| and ')
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PRIVATE = (
    *("10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"),
    *("::1/128", "fc00::/7", "fe80::/10"),
)


def with_clocks(file: dict[str, Any]) -> dict[str, Any]:
    """Version 3 kept a field's calendar and its one clock in its stamp. Now its column has them."""
    if file.get("version") == WITHOUT_DIGESTS:
        for column in _objects(file):
            sources = column.get("sources", [column.get("source")])
            for source in sources if isinstance(sources, list) else ():
                _move_clock(column, source)
    return file


def _objects(value: Any) -> list[dict[str, Any]]:
    children = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    inner = [found for child in children for found in _objects(child)]
    return [value, *inner] if isinstance(value, dict) else inner


def _move_clock(column: dict[str, Any], source: Any) -> None:
    for stamp in (found for found in _objects(source) if "parts" in found):
        offset = stamp.pop("offset", None)
        if "first_day" in stamp:
            source["calendar"] = {"first_day": stamp.pop("first_day")}
        elif isinstance(offset, int):
            stamp["offset"], column["zone"] = offset, zone_at(offset)


def migrated_data(data: Any, conditions: Sequence[Condition]) -> Any:
    """Version 2 kept digests of categories and notes. Only those of listed values still serve."""
    if not isinstance(data, dict) or not isinstance(data.get("columns", {}), dict):
        return data
    columns = {
        name: _migrated_profile(entry, [c for c in conditions if name in c.columns])
        for name, entry in data.get("columns", {}).items()
    }
    return {key: data[key] for key in data if key != "cased"} | {"columns": columns, "noted": []}


def with_cased_columns(rule: PlainRule, data: Any) -> PlainRule:
    """Version 2 listed them once for the whole file."""
    cased = converted(
        {"cased": data.get("cased", [])} if isinstance(data, dict) else {}, ExportFacts
    ).cased
    return with_export_facts(rule, ExportFacts(cased=tuple(n for n in cased if n in rule.columns)))


def _migrated_profile(entry: Any, conditions: Sequence[Condition]) -> Any:
    if not isinstance(entry, dict) or not isinstance(shares := entry.get("categories", {}), dict):
        return entry
    listed = sorted(map(exact, listed_values(conditions)))
    digests = {text: f"{zlib.crc32(text.encode()) & 0xFFFF:04x}" for text in listed}
    return {key: value for key, value in entry.items() if key not in ("categories", "variants")} | {
        "distinct": len(shares),
        "listed": {text: shares[digest] for text, digest in digests.items() if digest in shares},
        "respelled": listed if entry.get("variants") else [],
    }


def rule_text(conditions: Sequence[Condition], version: int) -> str:
    left, phrases = list(conditions), []
    while left:
        first = left.pop(0)
        pairs = (pair for other in left for pair in ((first, other), (other, first)))
        if version > 1 and (bounds := next((p for p in pairs if _is_range(*p)), None)):
            low, high = bounds
            left.remove(high if low is first else low)
            sign = low.op.replace(">", "<")
            phrases.append(f"{_limit(low, 2)} {sign} {_term(low)} {high.op} {_limit(high, 2)}")
        elif first.term == "first_seen" and first.value and len(first.value) == 1:
            phrases.append("not " * (first.value[0] != (first.op == "in")) + _term(first))
        else:
            phrases.append(f"{_term(first)} {_test(first, version)}")
    text = " and ".join(phrases)
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _is_range(low: Condition, high: Condition) -> bool:
    return _term(low) == _term(high) and low.op[0] == ">" and high.op[0] == "<"


def _term(condition: Condition) -> str:
    if window := window_of(condition):
        subject = " ".join(
            [*condition.columns, *([f"per {window.per.name}"] if window.per else [])]
        )
        span = window.span and "fixed " * window.fixed + span_text(window.span)
        parts = [subject, span, window.season and f"by {window.season}"]
        return f"{condition.term}({', '.join(part for part in parts if part)})"
    if condition.term in _SIGNS:
        return _SIGNS[condition.term].join(condition.columns)
    return f"{condition.term}({', '.join(condition.columns)})"


def _test(condition: Condition, version: int) -> str:
    op, value = condition.op, condition.value
    if not isinstance(value, tuple):
        return op if value is None else f"{op} {_limit(condition, version)}"
    if op.endswith("network"):
        private = op.replace("network", "a private network")
        return private if value == _PRIVATE else f"{op} {_list(list(value), version)}"
    if op == "consists of":
        return f"{op} {_alphabet(value)}"
    texts = [item for item in value if isinstance(item, str)]
    if version > 2 and (not op.endswith("in") or any(map(_NEEDS_QUOTES.search, texts))):
        shown = [_quoted(item, "".join(texts)) for item in value]
    elif not op.endswith("in"):
        shown = [_quoted(item, item) for item in value]
    else:
        names = _WEEKDAYS if condition.term == "weekday" else {}
        shown = [names.get(item) or _value(item) for item in value]
    sign = {"in": "=", "not in": "!="}.get(op, op) if len(value) == 1 else op
    return f"{sign} {_list(shown, version)}{_unit(condition)}"


def _alphabet(allowed: Sequence[str]) -> str:
    classes = listing(item for item in allowed if item.endswith(("letters", "digits")))
    runs = sorted(item for item in allowed if not item.endswith(("letters", "digits", "first")))
    verb = "led or separated" if "separator first" in allowed else "separated"
    shown = ", ".join(_quoted(run, run) for run in runs)
    return f"{classes} {verb} by {{{shown}}}" if runs else classes


def _limit(bound: Condition, version: int) -> str:
    value = bound.value
    if version > 1 and isinstance(value, datetime) and value.tzinfo and bound.zone:
        local = value.astimezone(ZoneInfo(bound.zone))
        if local.time() == time.min:
            return str(local.date())
    return _value(value) + _unit(bound)


def _unit(condition: Condition) -> str:
    if window_of(condition):
        return " s" if condition.term == "since_previous" else ""
    if condition.term == "column" and condition.sources[0].unit:
        return f" {condition.sources[0].unit}"
    is_timed = all(source.duration for source in condition.sources)
    return " s" if is_timed and condition.term in ("column", "difference") else ""


def _list(shown: list[str], version: int) -> str:
    kept, most = 5, 8
    if version > 2:
        kept = max(bisect(list(accumulate(len(text) + 2 for text in shown)), 320), 5)
        most = kept + 1
    if len(shown) > most:
        shown[kept:] = [f"… {len(shown) - kept:,} more"]
    return shown[0] if len(shown) == 1 else f"{{{', '.join(shown)}}}"


def _quoted(value: object, deciding: str) -> str:
    """The mark is chosen by the quotes in the `deciding` text."""
    if not isinstance(value, str):
        return _value(value)
    if '"' in deciding and "'" not in deciding:
        return f"'{value}'"
    return '"' + value.replace('"', '""') + '"'


def _value(value: object) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if _NEEDS_QUOTES.search(value) else value
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return repr(value).lower().removesuffix(".0")
