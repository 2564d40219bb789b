"""Spark SQL."""

from collections.abc import Sequence
from typing import ClassVar

from sapwood.base.errors import InputError
from sapwood.export.dialects.standard import Dialect, refuse_nul, unicode_escapes
from sapwood.rules.alphabet import ConsistsOf
from sapwood.rules.text import Place


class Spark(Dialect):
    title = "Spark"
    quote = "`"
    text = "STRING"
    excluding = "EXCEPT"
    naive = "TIMESTAMP_NTZ"
    lowers_rightly = "\N{KELVIN SIGN}"
    in_patterns: ClassVar[dict[str, str]] = {"$": r"\z"}  # $ also matches before a last line break
    finders: ClassVar[dict[Place, str]] = {
        "anywhere": "contains({}, {})",
        "start": "startswith({}, {})",
        "end": "endswith({}, {})",
    }

    def name(self, name: str) -> str:
        if "${" in name:
            raise InputError(f"Spark would read the column {name!r} as a variable. Rename it.")
        return super().name(name)

    def string(self, text: str) -> str:
        refuse_nul(text)
        escaped = unicode_escapes(text.replace("\\", "\\\\").replace("'", "\\'"))
        return "'" + escaped.replace("${", "$\\u007B") + "'"  # ${…} is substituted even in quotes

    def let(self, name: str, value: str, body: str) -> str:
        return f"transform(array({value}), {name} -> {body})[0]"

    def in_stored_order(self, table: str) -> str:
        return f"SELECT *, monotonically_increasing_id() AS __order FROM {table}"

    def seconds(self, duration: str) -> str:
        return self.as_double(f"CAST({duration} AS DECIMAL(38, 6))")

    def has_item(self, items: str, literals: Sequence[str]) -> str:
        return f"exists({items}, item -> item IS NOT NULL AND item IN ({', '.join(literals)}))"

    def json_value(self, text: str, keys: Sequence[str]) -> str:
        path = self.string("$" + "".join(f"['{key}']" for key in keys))
        return f"get_json_object({text}, {path})"

    def json_items(self, text: str) -> str:
        return f"from_json({text}, 'array<string>')"

    def floor(self, value: str) -> str:
        return f"CASE WHEN ABS({value}) < 9e18 THEN FLOOR({value}) END"

    def gathered(self, value: str, over: str) -> str:
        return f"sort_array(collect_list({value}) {over})"

    def median(self, gathered: str) -> str:
        middle = (f"get({gathered}, shiftright(size({gathered}) - {n}, 1))" for n in (1, 0))
        return f"({' + '.join(middle)}) / 2"

    def microseconds(self, time: str, *, as_written: bool) -> str:  # noqa: ARG002
        elapsed = f"CAST({time} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01'"
        return f"CAST(CAST({elapsed} AS DECIMAL(20, 6)) * 1000000 AS BIGINT)"

    def time_in_month(self, year: str, month: str, microseconds: str) -> str:
        start = f"make_timestamp_ntz({year}, {month}, 1, 0, 0, 0)"
        return f"timestampadd(MICROSECOND, {microseconds}, {start})"

    def is_instant(self, value: str) -> str:
        return f"typeof({value}) = 'timestamp'"

    def in_zone(self, instant: str, zone: str) -> str:
        # By way of the epoch, so that the session's own zone plays no part.
        ticks = f"unix_micros(CAST({instant} AS TIMESTAMP))"
        utc = f"timestampadd(MICROSECOND, {ticks}, TIMESTAMP_NTZ '1970-01-01')"
        return utc if zone == "UTC" else f"convert_timezone('UTC', {self.string(zone)}, {utc})"

    def moved(self, time: str, from_zone: str, to_zone: str) -> str:
        return f"convert_timezone({self.string(from_zone)}, {self.string(to_zone)}, {time})"

    def sessionless(self, value: str) -> str:
        return value  # Spark loads a time with no zone on the session's clock

    def as_timestamp(self, value: str) -> str:
        return f"CAST({value} AS {self.naive})"

    def failure(self, message: str) -> str:
        return f"raise_error({self.string(message)})"

    def weekday(self, value: str) -> str:
        return f"(weekday({value}) + 1)"

    def matches(self, text: str, pattern: str) -> str:
        anchored = self.string(rf"^{pattern}\z")
        return f"{text} RLIKE {anchored}"

    def consists_of(self, text: str, test: ConsistsOf) -> str:
        # Unless the loop is possessive, Java's stack overflows on a long text.
        return self.matches(text, test.pattern.replace("]+)*", "]+)*+"))

    def pattern(self, pattern: str) -> str:
        # Java's stack grows with each round of a group unless that is possessive, which changes no
        # match of a quoted string.
        return super().pattern(pattern.replace(r"\\]*)*", r"\\]*)*+"))

    def nth_match(self, text: str, pattern: str, number: int) -> str:
        return f"get(regexp_extract_all({text}, {self.pattern(pattern)}, 0), {number - 1:d})"

    def group(self, text: str, pattern: str, number: int) -> str:
        return f"regexp_extract({text}, {self.pattern(pattern)}, {number:d})"

    def groups(self, text: str, pattern: str, count: int) -> str:
        each = f"regexp_extract({text}, {self.pattern(pattern)}, n)"
        return f"transform(sequence(0, {count}), n -> {each})"

    def among_groups(self, groups: str, number: int) -> str:
        return f"{groups}[{number:d}]"

    def replace_all(self, text: str, pattern: str) -> str:
        pattern = pattern.replace("$", self.in_patterns["$"])
        return f"regexp_replace({text}, {self.string(pattern)}, '$1')"
