"""SQLite, which has no patterns, zones or lists, and where any column may hold text."""

import itertools
import json
import math
import re
from collections.abc import Sequence
from datetime import datetime

from sapwood.base.errors import InputError
from sapwood.base.table import Kind
from sapwood.export.dialects.standard import Dialect
from sapwood.rules.alphabet import ConsistsOf
from sapwood.rules.text import Place, other_cases

_NOT_GROUPED = ("*[^0-9a-f:]*", f"*{'[^:]' * 5}*", "*::*::*", "*:::*", ":[^:]*", "*[^:]:")


class Sqlite(Dialect):
    title = "SQLite"
    quote = "`"  # a misspelt name in double quotes would be read as a string
    double = "REAL"
    text = "TEXT"
    character = "char"
    has_patterns = has_instants = False

    def number(self, number: float) -> str:
        infinite = isinstance(number, float) and math.isinf(number)
        return "-" * (number < 0) + "9e999" if infinite else super().number(number)

    def let(self, name: str, value: str, body: str) -> str:
        return f"(SELECT {body} FROM (SELECT {value} AS {name}))"

    def in_stored_order(self, table: str) -> str:
        # In some builds a view's rowid is NULL. The bad path then stops the query, and is quoted.
        failure = "json_extract('{}', 'This query needs a table, not a view')"
        return f"SELECT *, COALESCE(_rowid_, {failure}) AS __order FROM {table}"

    def stored_columns(
        self,
        table: str,
        rows: str,
        working: Sequence[str],  # noqa: ARG002
        rule: str,
        alias: str,
    ) -> str:
        return (
            f"SELECT __stored.*, __fired.{alias}\n"
            f"FROM (SELECT __order,\n  {rule} AS {alias}\n  FROM {rows}) AS __fired\n"
            f"JOIN {table} AS __stored ON __stored._rowid_ = __order\nORDER BY __order"
        )

    def nested(self, path: Sequence[str], kind: Kind) -> str:  # noqa: ARG002
        if any(json.dumps(key, ensure_ascii=False) != f'"{key}"' for key in path[1:]):
            raise InputError("SQLite cannot name a JSON key that holds a quote or a backslash.")
        return f"json_extract({self.name(path[0])}, {self.json_path(path[1:])})"

    def typed(self, value: str, kind: Kind, *, delimited: bool) -> str:
        """After `.import` every cell is text, and text is greater than every number."""
        if kind == "boolean":
            truths = {"TRUE": "'1', 'true', 't', 'yes'", "FALSE": "'0', 'false', 'f', 'no'"}
            cases = (f"WHEN lower({value}) IN ({words}) THEN {b}" for b, words in truths.items())
            return f"CASE {' '.join(cases)} END"
        if kind == "number" or kind.startswith("epoch"):
            # A cast turns any word into 0. The comparison converts only what is a number.
            number = f"CAST({value} AS NUMERIC)"
            return f"CASE WHEN {number} = {value} THEN {number} END"
        return f"NULLIF({value}, '')" if delimited and kind != "time" else value

    def from_text(self, text: str, kind: Kind) -> str:  # noqa: ARG002
        return text

    def seconds(self, duration: str) -> str:
        return duration  # it has no intervals

    def has_item(self, items: str, literals: Sequence[str]) -> str:
        # Bound first, or json_each's own columns would hide one named `value` or `type`.
        rows = f"(SELECT {items} AS items), json_each(items)"
        return f"EXISTS (SELECT 1 FROM {rows} WHERE value IN ({', '.join(literals)}))"

    def json_value(self, text: str, keys: Sequence[str]) -> str:
        path = self.json_path(keys)
        sort, found = f"json_type({text}, {path})", f"CAST(json_extract({text}, {path}) AS TEXT)"
        value = f"CASE WHEN {sort} IN ('true', 'false') THEN {sort} ELSE {found} END"  # not 1 and 0
        return f"CASE WHEN json_valid({text}) THEN {value} END"

    def json_items(self, text: str) -> str:
        items = f"(SELECT json_group_array(CAST(value AS TEXT)) FROM json_each({text}))"
        return self.if_array(text, items)

    def numeral(self, text: str) -> str:
        return self.typed(text, "number", delimited=False)

    def is_nan(self, value: str) -> None:  # noqa: ARG002
        return None  # SQLite stores NaN as NULL

    def floor(self, value: str) -> str:
        whole = f"CAST({value} AS INTEGER)"
        return f"CASE WHEN ABS({value}) < 9e18 THEN {whole} - ({value} < {whole}) END"

    def gathered(self, value: str, over: str) -> str:
        # json_group_array would keep only 15 digits.
        return f"group_concat(replace(printf('%!.20e', {value}), 'Inf', '9e999')) {over}"

    def median(self, gathered: str) -> str:
        place = "2 * row_number() OVER (ORDER BY value) - count(*) OVER ()"
        ranked = f"SELECT value, {place} AS place FROM json_each('[' || {gathered} || ']')"
        return f"(SELECT (min(value) + max(value)) / 2 FROM ({ranked}) WHERE place BETWEEN 0 AND 2)"

    def clock(self, value: str, if_instant: str) -> str:  # noqa: ARG002
        return value  # it knows no zones, so the text must be written on the column's own clock

    def as_timestamp(self, value: str) -> str:
        return value

    def sessionless(self, value: str) -> str:
        return value

    def timestamp(self, moment: datetime) -> str:
        return f"julianday('{moment}')"

    def comparable(self, time: str, *, as_written: bool) -> str:
        return f"julianday({_without_offset(time) if as_written else time})"

    def microseconds(self, time: str, *, as_written: bool) -> str:
        # Its own functions round to the millisecond, so the fraction is read apart.
        written = _without_offset(time)
        whole = f"substr({written}, 1, 19)" + ("" if as_written else f" || {_offset(time)}")
        fraction = f"CAST(substr(substr({written}, 21) || '000000', 1, 6) AS INTEGER)"
        return f"(strftime('%s', {whole}) * 1000000 + {fraction})"

    def hour(self, value: str) -> str:
        return _part("%H", value)

    def weekday(self, value: str) -> str:
        return f"(({_part('%w', value)} + 6) % 7 + 1)"

    def trim(self, text: str, characters: str, side: str = "BOTH") -> str:
        return f"{'trim' if side == 'BOTH' else 'rtrim'}({text}, {self.string(characters)})"

    def without(self, text: str, characters: str) -> str:
        for character in characters:
            text = f"replace({text}, {self.string(character)}, '')"
        return text

    def has_text(self, text: str, place: Place, part: str) -> str:
        def either_case(found: re.Match[str]) -> str:
            others = "".join(other_cases(found[0]))
            return f"[{found[0]}{others}]" if others or found[0] in "*?[" else found[0]

        pattern = "*" * (place != "start") + re.sub(".", either_case, part) + "*" * (place != "end")
        return f"lower({text}) GLOB {self.string(pattern)}"

    def consists_of(self, text: str, test: ConsistsOf) -> str:
        """Each separator becomes one mark, so two marks in a row are a run that is not listed."""
        unused = (chr(code) for code in itertools.count(1) if chr(code) not in test.pattern)
        mark = self.string(next(unused))
        marked = text
        for run in test.separators:
            marked = f"replace({marked}, {self.string(run)}, {mark})"
        tests = [
            f"marked GLOB '*[{test.ranges}]*'",
            f"marked NOT GLOB ('*[^{test.ranges}' || {mark} || ']*')",
            f"instr(marked, {mark} || {mark}) = 0",
            *([] if test.separator_first else [f"instr(marked, {mark}) <> 1"]),
        ]
        # GLOB stops reading at a NUL.
        is_clean = f"instr(CAST({text} AS BLOB), x'00') = 0 AND instr({text}, {mark}) = 0"
        return f"{is_clean} AND {self.let('marked', marked, ' AND '.join(tests))}"

    def before(self, text: str, mark: str) -> str:
        return f"substr({text}, 1, instr({text} || '{mark}', '{mark}') - 1)"

    def ipv4_in_hex(self, quad: str) -> str:
        octets = [f"json_extract(octets, '$[{n}]') & 255" for n in range(4)]
        is_address = f"printf('%d.%d.%d.%d', {', '.join(octets)}) = {quad}"
        body = f"CASE WHEN {is_address} THEN {self.two_groups(octets)} END"
        return self.let("octets", _split(quad, "."), body)

    def is_grouped(self, text: str) -> str:
        return " AND ".join(f"{text} NOT GLOB '{pattern}'" for pattern in _NOT_GROUPED)

    def padded_groups(self, groups: str) -> str:
        padded = "group_concat(substr('0000' || value, -4), '')"
        return f"(SELECT {padded} FROM json_each({_split(groups, ':')}))"


def _offset(time: str) -> str:
    return f"ltrim(substr({time}, 12), '0123456789:.')"


def _without_offset(time: str) -> str:
    return f"substr({time}, 1, length({time}) - length({_offset(time)}))"


def _part(pattern: str, value: str) -> str:
    # The offset is cut off, or strftime would move the time to UTC.
    return f"CAST(strftime('{pattern}', substr({value}, 1, 16)) AS INTEGER)"


def _split(text: str, mark: str) -> str:
    """A JSON array of the pieces, which must hold no quote or backslash."""
    return f"""'["' || replace({text}, '{mark}', '","') || '"]'"""
