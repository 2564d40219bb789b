"""What cannot be exported of a typed rule until it has met data."""

from collections.abc import Iterable
from datetime import datetime

from sapwood.base.calendars import is_placeholder
from sapwood.base.words import on_command_line
from sapwood.rules.condition import Condition, typed_of, window_of
from sapwood.rules.rule import PlainRule


def require_exportable(rules: Iterable[PlainRule], *, to_sql: bool) -> None:
    """Refuse typed conditions that cannot be written without knowing the data."""
    for condition in (c for rule in rules for c in rule.conditions):
        typed, doubt = typed_of(condition), _doubt(condition, to_sql=to_sql)
        if typed and doubt:
            remedy = "give --data FILE" if on_command_line.get() else "call measure() first"
            raise typed.error(f"Only the data can say {doubt}, so {remedy}.")


def _doubt(condition: Condition, *, to_sql: bool) -> str | None:
    typed, window = typed_of(condition), window_of(condition)
    if typed is None:
        return None
    # A SIEM has its own clock, but a count with no key has no other field to go by.
    if window and (to_sql or not window.per):
        return "which column is the clock"
    if to_sql and any(name.startswith("line.") for name in condition.columns):
        return "how this field is taken from a line"
    if isinstance(condition.value, datetime) and is_placeholder(condition.value):
        return "which year this is"
    if any(amount.unit for amount in typed.amounts):
        return "which unit this is in, unless it is a text in quotes"
    if condition.kind == "list":
        return "whether this is a list, unless the value is a text in quotes"
    doubts = (_doubt(inner, to_sql=to_sql) for inner in (window.where if window else ()))
    return next(filter(None, doubts), None)
