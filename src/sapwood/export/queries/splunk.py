"""Splunk's search language."""

import re
from collections.abc import Sequence
from typing import Any

from sigma.backends.splunk.splunk import SplunkBackend

from sapwood.base.notes import Note
from sapwood.export.queries.mended import MendedBackend, string_literal
from sapwood.export.siem_notes import SPLUNK_OWN, SPLUNK_RENAMES

_DEFAULT_FIELDS = ("host", "index", "source", "sourcetype")
_SEVERAL = "| multisearch"  # it must come first, so each of its searches names the index
_KEYWORDS = ("and", "as", "by", "in", "not", "or")


class SplunkQueries(MendedBackend, SplunkBackend):
    count_on_each_event = (
        "\n| bin span={span} _time as bucket_{number}"
        "\n| eventstats {function} as count_{number} by {by}"
    )
    count_functions = {"event_count": "count", "value_count": "dc({})"}  # noqa: RUF012

    def commented(self, query: str, lines: Sequence[str]) -> str:
        return query + "".join(f"\n```{line}```" for line in lines)

    def notes(self) -> list[Note]:
        template = SPLUNK_OWN if self.has_pipeline else SPLUNK_RENAMES
        return [template(name) for name in sorted(self.written) if self._is_shadowed(name)]

    def _is_shadowed(self, name: str) -> bool:
        """In a search that was saved from Splunk, such a column is Splunk's own."""
        field = self.fields.get(name)
        return name in _DEFAULT_FIELDS and field is not None and not field.column.source.enveloped

    def _indexed_name(self, name: str) -> str:
        """A pipeline has the last word on names."""
        return f"extracted_{name}" if self._is_shadowed(name) and not self.has_pipeline else name

    def quoted_name(self, name: str) -> str:
        name = self._indexed_name(name)
        is_bare = re.fullmatch(r"[\w.]+", name, re.ASCII) and name.lower() not in _KEYWORDS
        return name if is_bare else f'"{name}"'

    def _name_in_eval(self, name: str) -> str:
        self.written.add(name)
        return "'" + self._indexed_name(name).replace("'", "\\'") + "'"

    def convert_condition_field_eq_val_re(self, cond: Any, state: Any) -> Any:
        """pySigma's own step filters all events, even where the test stands under a NOT."""
        pattern = re.sub(r"(?<!\\)\$\Z", r"\\z", str(cond.value.regexp))
        flags = "".join(f"(?{self.re_flags[flag]})" for flag in cond.value.flags)
        name = self._name_in_eval(cond.field)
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

    def marking(
        self, counted: Sequence[tuple[str, str | None]], others: Sequence[str]
    ) -> tuple[str, Sequence[str]]:
        """An event that several searches find comes once from each, with only that one's mark."""
        marks = [
            (search, f"counted_{number}={self._name_in_eval(field) if field else 1}")
            for number, (search, field) in enumerate(counted, 1)
        ]
        marks += [(search, "may_alert=1") for search in others]
        each = (f"\n[ search {self._index}{search} | eval {mark} ]" for search, mark in marks)
        return _SEVERAL + "".join(each), ["may_alert=1"] * len(others)

    @property
    def _index(self) -> str:
        return f"index={string_literal(self.table)} " if self.table else ""

    def keeping(self, tests: Sequence[str]) -> str:
        return "\n| search " + " ".join(tests)  # OR binds more tightly than AND

    def finalize_query_default(self, rule: Any, query: str, index: int, state: Any) -> str:
        where = "" if query.startswith(_SEVERAL) else self._index
        return f"{where}{super().finalize_query_default(rule, query, index, state)}"


BACKEND = SplunkQueries
