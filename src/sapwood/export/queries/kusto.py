"""Microsoft's Kusto Query Language."""

from typing import Any

from sigma.backends.kusto.kusto import KustoBackend
from sigma.conversion.base import TextQueryBackend

from sapwood.export.queries.mended import MendedBackend, string_literal
from sapwood.export.siem_names import is_bare_in_kusto, siem_path

_FROM_DYNAMIC = {"number": "todouble", "boolean": "tobool"}


class KustoQueries(MendedBackend, KustoBackend):  # type: ignore[misc]
    # These mind case, as rules do, and compare numbers and booleans as what they are.
    eq_token = " == "
    or_in_operator = "in"
    convert_and_as_in = in_expressions_allow_wildcards = False

    def quoted_name(self, name: str) -> str:
        """A nested field lies in a dynamic column, and must be given its type."""
        field = self.fields.get(name)
        column, *keys = siem_path(field) if field else (name,)
        if not (field and keys):
            return _identifier(column)
        inner = "".join(f"[{string_literal(key)}]" for key in keys)
        return f"{_FROM_DYNAMIC.get(field.column.kind, 'tostring')}({_identifier(column)}{inner})"

    def convert_value_re(self, r: Any, state: Any) -> str:  # noqa: ARG002
        return string_literal(r.escape((), "", False, self.re_flag_prefix))[1:-1]

    def convert_condition_as_in_expression(self, cond: Any, state: Any) -> Any:
        # The backend's own puts numbers in quotes.
        return TextQueryBackend.convert_condition_as_in_expression(self, cond, state)

    def finalize_query_default(self, rule: Any, query: str, index: int, state: Any) -> str:
        where = f"{_identifier(self.table)}\n| where " if self.table else ""
        return f"{where}{super().finalize_query_default(rule, query, index, state)}"


def _identifier(name: str) -> str:
    return name if is_bare_in_kusto(name) else f"[{string_literal(name)}]"


BACKEND = KustoQueries
