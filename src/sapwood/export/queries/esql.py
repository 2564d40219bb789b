"""Elastic's ES|QL. An index may map a column to any type, so each test converts its field."""

import re
from collections.abc import Sequence
from typing import Any

from sigma.backends.elasticsearch.elasticsearch_esql import ESQLBackend
from sigma.conditions import ConditionFieldEqualsValueExpression
from sigma.types import SigmaNumber

from sapwood.export.queries.mended import MendedBackend, string_literal
from sapwood.export.siem_names import is_bare_in_esql

_MOST_ROWS = 10_000  # that Elasticsearch allows by default; a query with no limit gets 1,000


class EsqlQueries(MendedBackend, ESQLBackend):
    startswith_expression = "starts_with(to_lower(to_string({field})), {value})"
    endswith_expression = "ends_with(to_lower(to_string({field})), {value})"
    wildcard_match_expression = "to_lower(to_string({field})) like {value}"
    cidr_expression = 'cidr_match(to_ip({field}), "{value}")'
    compare_op_expression = "to_double({field}){operator}{value}"
    count_on_each_event = (
        "\n| eval bucket_{number}=date_trunc({span}, @timestamp)"
        "\n| inline stats count_{number}={function} by {by}"
    )
    count_functions = {"event_count": "count(*)", "value_count": "count_distinct({})"}  # noqa: RUF012

    def quoted_name(self, name: str) -> str:
        return name if is_bare_in_esql(name) else "`" + name.replace("`", "``") + "`"

    def convert_timespan(self, timespan: Any, *arguments: Any) -> str:
        """`7days` would start on a Monday. Hours count from 1970, as Sapwood's buckets do."""
        if timespan.unit == "d":
            return f"{24 * timespan.count}hours"
        return super().convert_timespan(timespan, *arguments)

    def in_pattern(self, text: str) -> str:
        return re.sub(r"[*?\\]", r"\\\g<0>", text)

    def convert_condition_field_eq_val_str(self, cond: Any, state: Any) -> Any:
        if cond.value.contains_special():
            cond = ConditionFieldEqualsValueExpression(cond.field, cond.value.lower())
        return super().convert_condition_field_eq_val_str(cond, state)

    def convert_condition_field_eq_val_re(self, cond: Any, state: Any) -> Any:
        """Lucene's patterns are always anchored, have only plain groups, and reserve more marks."""
        if not (anchored := re.fullmatch(r"\^(.*)\$", str(cond.value.regexp), re.DOTALL)):
            return super().convert_condition_field_eq_val_re(cond, state)
        pattern = string_literal(lucene_pattern(anchored[1]))
        return f"to_string({self.escape_and_quote_field(cond.field)}) rlike {pattern}"

    def convert_condition_field_eq_val_num(self, cond: Any, state: Any) -> str:  # noqa: ARG002
        return f"to_double({self.escape_and_quote_field(cond.field)})=={cond.value}"

    def convert_condition_field_eq_val_bool(self, cond: Any, state: Any) -> str:  # noqa: ARG002
        name = self.escape_and_quote_field(cond.field)
        return f"to_boolean({name})=={self.bool_values[cond.value.boolean]}"

    def convert_condition_as_in_expression(self, cond: Any, state: Any) -> Any:
        if not all(isinstance(choice.value, SigmaNumber) for choice in cond.args):
            return super().convert_condition_as_in_expression(cond, state)
        name = self.escape_and_quote_field(cond.args[0].field)
        return f"to_double({name}) in ({', '.join(str(choice.value) for choice in cond.args)})"

    def marking(
        self, counted: Sequence[tuple[str, str | None]], others: Sequence[str]
    ) -> tuple[str, Sequence[str]]:
        searches = dict.fromkeys([*(search for search, _ in counted), *others])
        text = " or ".join(f"({search})" for search in searches)
        for number, (search, field) in enumerate(counted, 1):
            value = self.escape_and_quote_field(field) if field else 1
            text += f"\n| eval counted_{number}=case({search}, {value})"
        return text, others

    def keeping(self, tests: Sequence[str]) -> str:
        return "\n| where " + " and ".join(f"({test})" for test in tests)

    def finalize_query_default(self, rule: Any, query: str, index: int, state: Any) -> str:
        if self.table:
            is_bare = re.fullmatch(r"[\w.*:,-]+", self.table)
            state.processing_state["index"] = self.table if is_bare else string_literal(self.table)
        return f"{super().finalize_query_default(rule, query, index, state)} | limit {_MOST_ROWS}"


def lucene_pattern(pattern: str) -> str:
    """Of a pattern for a whole text."""
    return re.sub('["#@&<>~]', r"\\\g<0>", pattern.replace("(?:", "("))


BACKEND = EsqlQueries
