"""How many of a column's cells each spelling can read.

Surveys of batches add up to the survey of the whole, so a file of any size gets the same types.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sapwood.read.spelling import numbers, times, units
from sapwood.read.spelling.clocks import ClockSurvey

# No category is called this, whereas NA is Namibia and None can be a real answer.
GAPS_IN_TEXT = ("?", "#N/A", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "\\N")
GAPS_IN_NUMBERS = (
    *GAPS_IN_TEXT,
    *("", "NA", "na", "N.A.", "n.a.", "None", "none", "Null", "NAN", "-nan", "NaT", "-", "--", "."),
    *("–", "—", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)
MOSTLY = 0.9  # of a column's cells, for the rest to count as strays
_EXAMPLES = 20
_LONGEST_VALUE = 100  # bytes: a longer cell is words
_LONG_CELLS_SEEN = 1000
_OCTET, _PADDED_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)", r"(?:25[0-5]|2[0-4]\d|[01]\d\d)"
_IPV4 = "|".join(rf"{octet}(?:\.{octet}){{3}}" for octet in (_OCTET, _PADDED_OCTET))
_ADDRESS = rf"^(?:{_IPV4})(?:[:.]\d{{1,5}})?$"  # nothing takes IPv6 for a number or a time
_IPV6 = r"^\[?(?i:(?:[0-9a-f]{0,4}:){7}|[0-9a-f:]*::)[0-9a-fA-F:.]*(?:%\w+)?(?:\]:\d+|\])?$"
_TRUTH = f"^(?i:{'|'.join(TRUTHS)})$"
_MAY_BE_TYPED = "|".join(
    f"(?:{form})" for form in (numbers.LOOKS_NUMERIC, times.LOOKS_TIMELY, _TRUTH, _ADDRESS, _IPV6)
)


@dataclass
class Survey:
    filled: int = 0  # cells that are neither empty nor a usual word for a gap
    reads: Counter[str] = field(default_factory=Counter)
    gaps: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # some cells that are no number
    numerals: set[str] = field(default_factory=set)  # some that are
    two_ways: str = ""  # a cell that is one number with a decimal point, another with a comma
    currencies: set[str] = field(default_factory=set)
    clock: ClockSurvey = field(default_factory=ClockSurvey)
    unmarked: set[str] = field(default_factory=set)  # some whole numbers from 1 to 999
    units: Counter[str] = field(default_factory=Counter)
    amounts: "Survey | None" = None  # of the cells without their units, if any has one

    @property
    def numbers(self) -> int:
        """The cells that are numbers, with whichever decimal mark reads more."""
        return max(self.reads["."], self.reads[","])

    @property
    def holds_addresses(self) -> bool:
        """192.168.100.101 is a number only among others that need a decimal comma."""
        return self.reads["address"] > self.reads["only,"]

    @property
    def mark_implied(self) -> str | None:
        """The decimal mark, where each cell reads both ways but the column makes sense in one.

        Whatever wrote 245 would have written 1.5, so beside it 1.500 has a thousands separator.
        """
        if not self.two_ways or self.reads["."] != self.reads[","] or self.reads["ungrouped"]:
            return None
        has_hundreds = any(len(number) == 3 for number in self.unmarked)
        if not (has_hundreds or (self.unmarked and self.reads["ends in zero"])):
            return None
        return next((mark for mark in ".," if self.reads[f"whole{mark}"] == self.numbers), None)

    def __add__(self, other: "Survey") -> "Survey":
        has_units = self.amounts or other.amounts
        return Survey(
            self.filled + other.filled,
            self.reads + other.reads,
            self.gaps | other.gaps,
            set(sorted(self.words | other.words)[:_EXAMPLES]),
            set(sorted(self.numerals | other.numerals)[:_EXAMPLES]),
            self.two_ways or other.two_ways,
            self.currencies | other.currencies,
            self.clock + other.clock,
            set(sorted(self.unmarked | other.unmarked, key=int)[-_EXAMPLES:]),
            self.units + other.units,
            (self.amounts or self) + (other.amounts or other) if has_units else None,
        )


def survey(text: pl.Series, date_format: str | None) -> Survey:
    text = text.drop_nulls() if text.has_nulls() else text
    stamped = text.head(_EXAMPLES).str.contains(times.ONLY_DIGITS).any()
    if not (date_format or stamped) and (plain := _plain_numbers(text)):
        return plain
    is_long = text.str.len_bytes() > _LONGEST_VALUE
    counts = text.filter(~is_long).alias("cell").value_counts()
    is_gap = counts["cell"].is_in(GAPS_IN_NUMBERS)
    found = Survey(gaps=set(counts["cell"].filter(is_gap)))
    counts = counts.filter(~is_gap)
    found.filled = int(counts["count"].sum()) + int(is_long.sum())
    if _may_have_units(*counts):
        _survey_amounts(text, found)
    # One quick look spares a column of words all the tests below.
    likely = counts if date_format else counts.filter(pl.col("cell").str.contains(_MAY_BE_TYPED))
    found.words = _examples(text.filter(is_long).head(_LONG_CELLS_SEEN).unique())
    if likely.is_empty():
        found.words |= _examples(counts["cell"])
        return found
    cells, repeats = likely.get_columns()
    readable = {"address": cells.str.contains(_ADDRESS)}
    readable["ipv6"] = cells.str.contains(_IPV6)
    readable |= _numbers(cells, readable["address"], found)
    numerals = cells.filter(readable["."] | readable[","])
    found.numerals = _examples(numerals)
    if len(numerals) < counts.height:
        found.words |= _examples(counts["cell"].filter(~counts["cell"].is_in(numerals.implode())))
    if found.words or stamped:
        readable |= _times(cells.set(readable["address"], None), found)
    if date_format:
        told = times.read_by_pattern(cells, date_format)
        readable[times.PATTERN] = told.wall.is_not_null()
        if not found.clock.offsets:
            found.clock += ClockSurvey.of(told, lacks_year=False)
    folded = cells.str.to_lowercase()
    readable["boolean"] = folded.is_in(["true", "false"])
    readable["truth"] = folded.is_in(list(TRUTHS))
    found.reads = Counter({name: int(repeats.filter(ok).sum()) for name, ok in readable.items()})
    return found


def _may_have_units(cells: pl.Series, repeats: pl.Series) -> bool:
    if not (measured := cells.str.contains(units.LOOKS_MEASURED)).any():
        return False
    return (
        2 * repeats.filter(measured | cells.str.contains(numbers.LOOKS_NUMERIC)).sum()
        > repeats.sum()
    )


def _survey_amounts(text: pl.Series, found: Survey) -> None:
    amounts, written_in = units.split_units(text)
    if written_in.count():
        found.units = Counter(dict(written_in.drop_nulls().alias("unit").value_counts().rows()))
        found.amounts = survey(amounts, None)


def _plain_numbers(text: pl.Series) -> Survey | None:
    """A short cut for numbers as a computer writes them."""
    values, count = text.cast(pl.Float64, strict=False), len(text)
    if values.has_nulls() or math.isnan(values.sum()):
        return None
    whole = text.cast(pl.Int64, strict=False)
    if not whole.has_nulls() and whole.cast(pl.String).equals(text):
        reads = Counter(dict.fromkeys((".", ",", "whole.", "whole,", "plain"), count))
        ends: set[Any] = {whole.min(), whole.max()}
        reads["truth"] = count if ends <= {0, 1} else 0
        some = {abs(number) for number in whole[: 5 * _EXAMPLES].to_list()}
        reads["ungrouped"] = max(abs(end or 0) for end in ends) >= 1000
        unmarked = {str(number) for number in some if 0 < number < 1000}
        return Survey(count, reads, numerals=set(map(str, some)), unmarked=unmarked)
    if text.str.contains(r"\.([0-9]{1,2}|[0-9]{4,})$").any():  # so no point groups thousands
        reads = Counter({".": count, "plain": count})
        if {values.min(), values.max()} <= {0, 1}:
            reads["truth"] = int(text.is_in(list(TRUTHS)).sum())
        return Survey(count, reads, numerals=_examples(text.unique()))
    return None


def _examples(cells: pl.Series) -> set[str]:
    return set(cells.bottom_k(_EXAMPLES))


def _numbers(cells: pl.Series, is_address: pl.Series, found: Survey) -> dict[str, pl.Series]:
    if not (likely := cells.str.contains(numbers.LOOKS_NUMERIC)).any():
        return dict.fromkeys(".,", likely)
    cells = cells.set(~likely, None)
    readable, values, bare = {}, {}, numbers.bare_numbers(cells)
    for mark in ".,":
        digits = numbers.plain_digits(bare, mark)
        values[mark] = digits.cast(pl.Float64, strict=False)
        readable[mark] = values[mark].is_not_null()
        readable[f"whole{mark}"] = digits.cast(pl.Int64, strict=False).is_not_null()
    readable["only,"] = readable[","] & ~readable["."] & ~is_address
    readable["has,"] = cells.str.contains(",", literal=True)
    readable["plain"] = cells.cast(pl.Float64, strict=False).is_not_null()
    readable["unsigned"] = cells.cast(pl.UInt64, strict=False).is_not_null()
    readable["digits"] = cells.str.contains(r"^\d+$")
    readable["padded"] = cells.str.contains(r"^0\d+$")
    readable["credited"] = cells.str.contains(numbers.CREDIT_OR_DEBIT)
    readable["beyond"] = cells.str.contains(numbers.BEYOND_SCALE) & (readable["."] | readable[","])
    readable["ungrouped"] = bare.str.contains(r"^-?\d{4,}$")
    readable["ends in zero"] = bare.str.contains(r"[.,]\d\d0$")
    small = bare.filter(bare.str.contains(r"^-?[1-9][0-9]{0,2}$")).cast(pl.Int64).abs()
    found.unmarked = set(small.unique().top_k(_EXAMPLES).cast(pl.String))
    found.two_ways = min(_examples(cells.filter(values["."] != values[","])), default="")
    found.currencies = numbers.currencies(
        cells.filter((readable["."] | readable[","]) & (bare != cells))
    )
    return readable


def _times(cells: pl.Series, found: Survey) -> dict[str, pl.Series]:
    if not cells.str.contains(times.LOOKS_TIMELY).any():
        return {}
    readable = times.forms_of(cells)
    if readable:
        # Forms that fit as well differ only in the order of day and month, so one is parsed.
        form = max(readable, key=lambda name: readable[name].sum())
        read = times.read_cells(cells, form)
        readable[form] = read.wall.is_not_null()
        readable["past midnight"] = read.wall != read.wall.dt.truncate("1d")
        found.clock = ClockSurvey.of(read, lacks_year=form == times.YEARLESS)
        if form in times.EITHER_ORDER:
            readable["swappable"] = readable[form] & times.are_swappable(cells)
    readable[times.CLOCK_ONLY] = times.read_times_of_day(cells).is_not_null()
    readable["plain time"] = cells.str.contains(times.AS_ENGINES_WRITE)
    return readable
