"""DuckDB's spelling, which is near the standard. The other dialects override what differs."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import ClassVar

from sapwood.base.errors import InputError
from sapwood.base.extract import NUMERAL
from sapwood.base.table import Kind
from sapwood.base.words import UNPRINTABLE
from sapwood.rules.addresses import IPV4_PATTERN, IPV6_PATTERN
from sapwood.rules.alphabet import ConsistsOf
from sapwood.rules.text import Place, other_cases

_PIECE = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*\]|\$")  # an escape, a class, or the text's end
_NUMBERED_GROUPS = 9  # DuckDB gives later ones only by name


class Dialect:
    title = "DuckDB"
    quote = '"'
    double = "DOUBLE"
    text = "VARCHAR"
    naive = "TIMESTAMP"
    character = "chr"
    excluding = "EXCLUDE"
    names_ignore_case = True
    has_patterns = has_instants = True
    lowers_rightly = "İ\N{KELVIN SIGN}"  # of the two letters that fold into ASCII
    in_patterns: ClassVar[dict[str, str]] = {}  # what its regular expressions spell otherwise
    finders: ClassVar[dict[Place, str]] = {
        "anywhere": "contains({}, {})",
        "start": "starts_with({}, {})",
        "end": "ends_with({}, {})",
    }

    # Names and literals

    def name(self, name: str) -> str:
        refuse_nul(name)
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def string(self, text: str) -> str:
        """Control characters go by their numbers, so that the SQL is safe to print."""
        refuse_nul(text)
        pieces = [
            f"{self.character}({ord(piece)})" if at % 2 else "'" + piece.replace("'", "''") + "'"
            for at, piece in enumerate(UNPRINTABLE.split(text))
            if piece
        ]
        return f"({' || '.join(pieces)})" if len(pieces) > 1 else "".join(pieces) or "''"

    def number(self, number: float) -> str:
        if isinstance(number, int) and not 2**24 < abs(number) < 2**53:
            return str(number)
        if math.isinf(number):
            return self.as_double("'-Infinity'" if number < 0 else "'Infinity'")
        # An exponent makes the literal a double, so a float32 column is widened to meet it.
        written = repr(number)
        return written if "e" in written else f"{written}e0"

    def let(self, name: str, value: str, body: str) -> str:
        """The body, in which the name stands for the value."""
        return f"list_transform([{value}], lambda {name}: {body})[1]"

    # Queries

    def in_stored_order(self, table: str) -> str:
        """A query for the table's columns, and `__order`, which rises from row to row."""
        return f"SELECT *, row_number() OVER () AS __order FROM {table}"

    def stored_columns(
        self,
        table: str,  # noqa: ARG002
        rows: str,
        working: Sequence[str],
        rule: str,
        alias: str,
    ) -> str:
        """`rows` adds working columns to `in_stored_order`. Select the table's, then `rule`."""
        stored = f"* {self.excluding} ({', '.join(working)})"
        return f"SELECT {stored},\n  {rule} AS {alias}\nFROM {rows}\nORDER BY __order"

    # Columns

    def nested(self, path: Sequence[str], kind: Kind) -> str:  # noqa: ARG002
        return self.name(path[0]) + "".join(f"[{self.string(key)}]" for key in path[1:])

    def typed(self, value: str, kind: Kind, *, delimited: bool) -> str:  # noqa: ARG002
        """A column's value, where the engine leaves its type open."""
        return value

    def from_text(self, text: str, kind: Kind) -> str:
        types = {"text": None, "other": None, "time": self.naive, "boolean": "BOOLEAN"}
        name = types.get(kind, self.double)
        return f"CAST({text} AS {name})" if name else text

    def as_text(self, value: str) -> str:
        return f"CAST({value} AS {self.text})"

    def as_json(self, objects: str) -> str:
        """A list of objects as JSON text."""
        return self.as_text(f"to_json({objects})")

    def seconds(self, duration: str) -> str:
        return f"epoch({duration})"

    def has_item(self, items: str, literals: Sequence[str]) -> str:
        """Never NULL, unless the list is."""
        return f"list_has_any({items}, [{', '.join(literals)}])"

    # JSON

    def json_value(self, text: str, keys: Sequence[str]) -> str:
        """What the keys lead to, as text, or NULL if the text is no JSON."""
        value = f"json_extract_string({text}, {self.json_path(keys)})"
        return f"CASE WHEN json_valid({text}) THEN {value} END"

    def json_path(self, keys: Sequence[str]) -> str:
        return self.string("$" + "".join(f'."{key}"' for key in keys))

    def json_items(self, text: str) -> str:
        """An array's items as a list of texts, or NULL if the text is no array."""
        return self.if_array(text, f"json_extract_string({text}, '$[*]')")

    def if_array(self, text: str, items: str) -> str:
        return f"CASE WHEN substr({text}, 1, 1) = '[' AND json_valid({text}) THEN {items} END"

    def compact_json(self, value: str) -> str:
        """What `json_value` gives, with no white space between its tokens."""
        return value  # the engine has written it anew

    # Numbers

    def numeral(self, text: str) -> str:
        """The number that a text spells, or NULL."""
        return f"CASE WHEN {self.matches(text, NUMERAL)} THEN {self.as_double(text)} END"

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double})"

    def is_nan(self, value: str) -> str | None:
        """NaN is greater than every number in these engines, but missing in a rule."""
        return f"isnan({value})"

    def floor(self, value: str) -> str:
        """The whole number at or below a double, or NULL for NaN and infinity."""
        return f"TRY_CAST(FLOOR({value}) AS BIGINT)"

    def gathered(self, value: str, over: str) -> str:
        """A window function that keeps what `median` needs of a frame of at most 100 doubles."""
        return f"quantile_disc({value}, [0.5, 0.505]) {over}"  # the two middle values

    def median(self, gathered: str) -> str:
        """Half the sum of the two middle values. Engines' own medians round differently."""
        return f"({gathered}[1] + {gathered}[2]) / 2"

    # Times

    def clock(self, value: str, if_instant: str) -> str:
        """A time with no zone. Text and plain timestamps are taken as they are written."""
        written = f"CAST({value} AS {self.naive})"
        return f"CASE WHEN {self.is_instant(value)} THEN {if_instant} ELSE {written} END"

    def is_instant(self, value: str) -> str:
        return f"typeof({value}) = 'TIMESTAMP WITH TIME ZONE'"

    def in_zone(self, instant: str, zone: str) -> str:
        return f"CAST({instant} AS TIMESTAMPTZ) AT TIME ZONE {self.string(zone)}"

    def moved(self, time: str, from_zone: str, to_zone: str) -> str:
        """A time with no zone, from one zone's clock to another's."""
        instant = f"({time}) AT TIME ZONE {self.string(from_zone)}"
        return f"(({instant}) AT TIME ZONE {self.string(to_zone)})"

    def sessionless(self, value: str) -> str:
        """A time of no known zone. DuckDB loads an instant only where the file gave a zone."""
        return f"make_timestamp(epoch_us({value}))"

    def as_timestamp(self, value: str) -> str:
        """As `sessionless`, of a date or text too, but not of a time of day."""
        return self.clock(value, self.in_zone(value, "UTC"))

    def failure(self, message: str) -> str:
        """In place of a time: stops the query."""
        return f"error({self.string(message)})"

    def timestamp(self, moment: datetime) -> str:
        return f"{self.naive} '{moment}'"

    def time_in_month(self, year: str, month: str, microseconds: str) -> str:
        """The time that lies so long after the month's start."""
        return f"make_timestamp({year}, {month}, 1, 0, 0, 0) + to_microseconds({microseconds})"

    def comparable(self, time: str, *, as_written: bool) -> str:  # noqa: ARG002
        """A time, ready to be compared with `timestamp()`."""
        return time

    def microseconds(self, time: str, *, as_written: bool) -> str:  # noqa: ARG002
        """Since 1970, of what `clock` gives."""
        return f"epoch_us({time})"

    def hour(self, value: str) -> str:
        return f"EXTRACT(HOUR FROM {value})"

    def weekday(self, value: str) -> str:
        return f"EXTRACT(ISODOW FROM {value})"

    # Text

    def trim(self, text: str, characters: str, side: str = "BOTH") -> str:
        return f"TRIM({side} {self.string(characters)} FROM {text})"

    def without(self, text: str, characters: str) -> str:
        return f"translate({text}, {self.string(characters)}, '')"

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def has_text(self, text: str, place: Place, part: str) -> str:
        """The part is folded. Engines differ on letters outside ASCII, so those are spelt out."""
        cases = {a: b for a, b in other_cases(part).items() if a not in self.lowers_rightly}
        if cases:
            given, wanted = (self.string("".join(side)) for side in (cases, cases.values()))
            text = f"translate({text}, {given}, {wanted})"
        return self.finders[place].format(self.lower(text), self.string(part))

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_full_match({text}, {self.string(pattern)})"

    def consists_of(self, text: str, test: ConsistsOf) -> str:
        return self.matches(text, test.pattern)

    def before(self, text: str, mark: str) -> str:
        return f"split_part({text}, '{mark}', 1)"

    # The patterns of fields

    def pattern(self, pattern: str) -> str:
        """As a literal, in which `.` also matches a line break."""
        flags = "si" if pattern.startswith("(?i)") else "s"
        pattern = pattern.removeprefix("(?i)")
        respelled = _PIECE.sub(lambda piece: self.in_patterns.get(piece[0], piece[0]), pattern)
        return self.string(f"(?{flags}){respelled}")

    def nth_match(self, text: str, pattern: str, number: int) -> str:
        """The whole of that match, counted from 1, or NULL."""
        return f"regexp_extract_all({text}, {self.pattern(pattern)})[{number:d}]"

    def group(self, text: str, pattern: str, number: int) -> str:
        """NULL if the pattern does not match. A group that takes no part may be NULL or empty."""
        if number > _NUMBERED_GROUPS:
            return f"{self.groups(text, pattern, number)}.g{number}"
        return f"regexp_extract({text}, {self.pattern(pattern)}, {number:d})"

    def groups(self, text: str, pattern: str, count: int) -> str:
        """The first so many groups of one match, as one value for `among_groups`."""
        names = [f"g{number}" for number in range(1, count + 1)]
        return f"regexp_extract({text}, {self.pattern(pattern)}, {names})"

    def among_groups(self, groups: str, number: int) -> str:
        return f"{groups}['g{number}']"

    def replace_all(self, text: str, pattern: str) -> str:
        """Each match becomes its first group."""
        group = self.string(r"\1")
        return f"regexp_replace({text}, {self.string(pattern)}, {group}, 'g')"

    # Addresses

    def ipv4_in_hex(self, quad: str) -> str:
        """`10.0.0.1` as `0a00:0001`, or NULL if it is no address."""
        octets = [f"CAST(split_part({quad}, '.', {n}) AS INTEGER)" for n in (1, 2, 3, 4)]
        return f"CASE WHEN {self.matches(quad, IPV4_PATTERN)} THEN {self.two_groups(octets)} END"

    def two_groups(self, octets: Sequence[str]) -> str:
        return f"printf('%02x%02x:%02x%02x', {', '.join(octets)})"

    def is_grouped(self, text: str) -> str:
        """Whether it is groups of hex digits, with at most one `::`."""
        return self.matches(text, IPV6_PATTERN)

    def padded_groups(self, groups: str) -> str:
        """`a:b` as `000a000b`."""
        return self.replace_all(f"replace(':' || {groups}, ':', ':0000')", ":0*([0-9a-f]{4})")


def any_of(tests: Sequence[str], joint: str = " OR ") -> str:
    """Long chains are halved, since engines limit how deep an expression can be."""
    if len(tests) <= 100:
        return joint.join(tests)
    half = len(tests) // 2
    return f"({any_of(tests[:half], joint)}){joint}({any_of(tests[half:], joint)})"


def negation(is_negated: bool) -> str:
    return "NOT " if is_negated else ""


def refuse_nul(text: str) -> None:
    if "\0" in text:
        raise InputError(f"SQL text cannot hold the NUL character in {text!r}.")


def unicode_escapes(text: str) -> str:
    return UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04X}", text)
