"""PostgreSQL, where a nested field lies in a `json` or `jsonb` column."""

from collections.abc import Sequence
from typing import ClassVar

from sapwood.base.extract import QUOTED
from sapwood.base.table import Kind
from sapwood.export.dialects.standard import Dialect, refuse_nul, unicode_escapes
from sapwood.rules.text import Place


class Postgres(Dialect):
    title = "PostgreSQL"
    double = "DOUBLE PRECISION"
    names_ignore_case = False
    lowers_rightly = ""
    in_patterns: ClassVar[dict[str, str]] = {r"\b": r"\y"}
    finders: ClassVar[dict[Place, str]] = {
        "anywhere": "strpos({}, {}) > 0",
        "start": "starts_with({}, {})",
        "end": "right({0}, length({1})) = {1}",
    }

    def string(self, text: str) -> str:
        refuse_nul(text)
        escaped = unicode_escapes(text.replace("\\", "\\\\"))
        # E'' means the same whatever standard_conforming_strings is set to.
        literal = "'" + escaped.replace("'", "''") + "'"
        return literal if escaped == text else f"E{literal}"

    def number(self, number: float) -> str:
        return super().number(number).removesuffix("e0")

    def let(self, name: str, value: str, body: str) -> str:
        # OFFSET keeps the planner from copying the value to each place that uses it.
        return f"(SELECT {body} FROM (SELECT {value} AS {name} OFFSET 0) AS bound)"

    def in_stored_order(self, table: str) -> str:
        return f"SELECT *, __stored, row_number() OVER () AS __order FROM {table} AS __stored"

    def stored_columns(
        self,
        table: str,  # noqa: ARG002
        rows: str,
        working: Sequence[str],  # noqa: ARG002
        rule: str,
        alias: str,
    ) -> str:
        return f"SELECT (__stored).*,\n  {rule} AS {alias}\nFROM {rows}\nORDER BY __order"

    def nested(self, path: Sequence[str], kind: Kind) -> str:
        keys = ", ".join(map(self.string, path[1:]))
        text = f"({self.name(path[0])} #>> ARRAY[{keys}])"
        if kind in ("list", "number"):  # as a double, a long whole number would lose digits
            return f"CAST({text} AS {'JSONB' if kind == 'list' else 'NUMERIC'})"
        return self.from_text(text, kind)

    def as_text(self, value: str) -> str:
        return f"concat({value})"  # a cast would add /32 to an inet

    def as_json(self, objects: str) -> str:
        return f"CAST({objects} AS TEXT)"

    def seconds(self, duration: str) -> str:
        return f"EXTRACT(EPOCH FROM {duration})"

    def has_item(self, items: str, literals: Sequence[str]) -> str:
        choices = ", ".join(f"jsonb_build_array({literal})" for literal in literals)
        return f"(to_jsonb({items}) @> ANY (ARRAY[{choices}]))"

    def json_value(self, text: str, keys: Sequence[str]) -> str:
        value = f"CAST(cell AS JSON) #>> ARRAY[{', '.join(map(self.string, keys))}]"
        found = f"CASE WHEN {self._is_whole_json('cell')} THEN {value} END"
        return self.let("cell", f"CAST({text} AS TEXT)", found)

    def json_items(self, text: str) -> str:
        items = f"ARRAY(SELECT json_array_elements_text(CAST({text} AS JSON)))"
        return f"CASE WHEN left({text}, 1) = '[' AND {self._is_whole_json(text)} THEN {items} END"

    def compact_json(self, value: str) -> str:
        return self.replace_all(value, rf"({QUOTED})|[ \t\r\n]")

    def _is_whole_json(self, text: str) -> str:
        """PostgreSQL 15 cannot try a cast. This turns away words, and JSON that was cut short."""
        bare = f"regexp_replace({text}, {self.string(f'{QUOTED}|true|false|null')}, '0', 'g')"
        only_json = self.matches("bare", r"\s*[\[{][-+0-9.eE,:{}\[\]\s]*")
        balanced = "length(translate(bare, '{[', '')) = length(translate(bare, '}]', ''))"
        return self.let("bare", bare, f"{only_json} AND {balanced}")

    def is_nan(self, value: str) -> str:
        return f"({value} = {self.as_double(self.string('NaN'))})"

    def floor(self, value: str) -> str:
        return f"CASE WHEN ABS({value}) < 9e18 THEN CAST(FLOOR({value}) AS BIGINT) END"

    def gathered(self, value: str, over: str) -> str:
        return f"array_agg({value}) {over}"

    def median(self, gathered: str) -> str:
        middle = (f"percentile_disc({share}) WITHIN GROUP (ORDER BY x)" for share in (0.5, 0.505))
        return f"(SELECT ({' + '.join(middle)}) / 2 FROM unnest({gathered}) AS x)"

    def microseconds(self, time: str, *, as_written: bool) -> str:  # noqa: ARG002
        return f"CAST(EXTRACT(EPOCH FROM {time}) * 1000000 AS BIGINT)"

    def time_in_month(self, year: str, month: str, microseconds: str) -> str:
        start = f"make_timestamp({year}, {month}, 1, 0, 0, 0)"
        return f"{start} + ({microseconds}) * INTERVAL '1 microsecond'"

    def is_instant(self, value: str) -> str:
        return f"pg_typeof({value}) = CAST('timestamptz' AS REGTYPE)"

    def sessionless(self, value: str) -> str:
        return value  # a time with no zone may have been loaded on the session's clock

    def as_timestamp(self, value: str) -> str:
        return f"CAST({value} AS {self.naive})"

    def failure(self, message: str) -> str:
        return f"CAST(concat({self.string(message)}) AS TIMESTAMP)"  # the error quotes it

    def lower(self, text: str) -> str:
        return f'lower({text} COLLATE "C")'  # whatever the database's locale

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.string(f'^{pattern}$')}"

    def nth_match(self, text: str, pattern: str, number: int) -> str:
        return f"regexp_substr({text}, {self.pattern(pattern)}, 1, {number:d})"

    def group(self, text: str, pattern: str, number: int) -> str:
        return self.among_groups(f"({self.groups(text, pattern, number)})", number)

    def groups(self, text: str, pattern: str, count: int) -> str:  # noqa: ARG002
        return f"regexp_match({text}, {self.pattern(pattern)})"

    def among_groups(self, groups: str, number: int) -> str:
        return f"{groups}[{number:d}]"

    def two_groups(self, octets: Sequence[str]) -> str:
        return "to_hex({} * 256 + {}) || ':' || to_hex({} * 256 + {})".format(*octets)
