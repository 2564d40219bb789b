"""Splunk's search language."""

import re
from collections.abc import Sequence
from typing import Any

from sigma.backends.splunk.splunk import SplunkBackend

from sapwood.export.queries.mended import MendedBackend, string_literal

_KEYWORDS = ("and", "as", "by", "in", "not", "or")


class SplunkQueries(MendedBackend, SplunkBackend):
    count_on_each_event = (
        "\n| bin span={span} _time as bucket_{number}"
        "\n| eventstats {function} as count_{number} by {by}"
    )
    count_functions = {"event_count": "count", "value_count": "dc({})"}  # noqa: RUF012

    def quoted_name(self, name: str) -> str:
        is_bare = re.fullmatch(r"[\w.]+", name, re.ASCII) and name.lower() not in _KEYWORDS
        return name if is_bare else f'"{name}"'

    def convert_condition_field_eq_val_re(self, cond: Any, state: Any) -> Any:
        """pySigma's own step filters all events, even where the test stands under a NOT."""
        pattern = re.sub(r"(?<!\\)\$\Z", r"\\z", str(cond.value.regexp))
        flags = "".join(f"(?{self.re_flags[flag]})" for flag in cond.value.flags)
        self.escape_and_quote_field(cond.field)
        name = "'" + cond.field.replace("'", "\\'") + "'"
        steps = state.processing_state.setdefault("patterns", [])
        result = f"matches_{len(steps) + 1}"
        steps.append(
            f"\n| eval {result}=if(match({name}, {string_literal(flags + pattern)}), 1, 0)"
        )
        return f"{result}=1"

    def finish_query(self, rule: Any, query: Any, state: Any) -> Any:
        if steps := state.processing_state.get("patterns"):
            query = f"*{''.join(steps)}\n| search {query}"
        return super().finish_query(rule, query, state)

    def keeping(self, tests: Sequence[str]) -> str:
        return "\n| search " + " ".join(tests)  # OR binds more tightly than AND

    def finalize_query_default(self, rule: Any, query: str, index: int, state: Any) -> str:
        where = f"index={string_literal(self.table)} " if self.table else ""
        return f"{where}{super().finalize_query_default(rule, query, index, state)}"


BACKEND = SplunkQueries
