"""How many of a column's cells each spelling can read.

Surveys of batches add up to the survey of the whole, so a file of any size gets the same types.
"""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from sapwood.data.spelling import numbers, times

# No category is called this, whereas NA is Namibia and None can be a real answer.
GAPS_IN_TEXT = ("?", "#N/A", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "\\N")
GAPS_IN_NUMBERS = (
    *GAPS_IN_TEXT,
    *("", "NA", "na", "N.A.", "n.a.", "None", "none", "Null", "NAN", "-nan", "NaT", "-", "--", "."),
    *("–", "—", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
_EXAMPLES = 20


@dataclass
class Survey:
    filled: int = 0  # cells that are neither empty nor a usual word for a gap
    reads: Counter[str] = field(default_factory=Counter)
    gaps: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # some cells that are no number
    numerals: set[str] = field(default_factory=set)  # some that are
    two_ways: str = ""  # a cell that is one number with a decimal point, another with a comma

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.filled + other.filled,
            self.reads + other.reads,
            self.gaps | other.gaps,
            set(sorted(self.words | other.words)[:_EXAMPLES]),
            set(sorted(self.numerals | other.numerals)[:_EXAMPLES]),
            self.two_ways or other.two_ways,
        )


def survey(text: pl.Series, date_format: str | None) -> Survey:
    text = text.drop_nulls() if text.has_nulls() else text
    if not text.cast(pl.Float64, strict=False).has_nulls() and not date_format:
        whole = text.cast(pl.Int64, strict=False)
        if not whole.has_nulls() and whole.cast(pl.String).equals(text):
            count = len(text)
            return Survey(count, Counter(dict.fromkeys((".", ",", "whole.", "whole,"), count)))
    counts = text.alias("cell").value_counts().sort("cell")
    is_gap = counts["cell"].is_in(GAPS_IN_NUMBERS)
    found = Survey(gaps=set(counts["cell"].filter(is_gap)))
    cells, repeats = counts.filter(~is_gap).get_columns()
    found.filled = int(repeats.sum())
    readable = _numbers(cells, found) | _times(cells, date_format, bool(found.words))
    readable["boolean"] = cells.str.to_lowercase().is_in(["true", "false"])
    found.reads = Counter({name: int(repeats.filter(ok).sum()) for name, ok in readable.items()})
    return found


def _numbers(cells: pl.Series, found: Survey) -> dict[str, pl.Series]:
    readable, values = {}, {}
    for mark in ".,":
        digits = numbers.plain_digits(cells, mark)
        values[mark] = digits.cast(pl.Float64, strict=False)
        readable[mark] = values[mark].is_not_null()
        readable[f"whole{mark}"] = digits.cast(pl.Int64, strict=False).is_not_null()
    readable["unsigned"] = cells.cast(pl.UInt64, strict=False).is_not_null()
    readable["digits"] = cells.str.contains(r"^\d+$")
    readable["padded"] = cells.str.contains(r"^0\d+$")
    is_number = readable["."] | readable[","]
    found.words = set(cells.filter(~is_number).head(_EXAMPLES))
    found.numerals = set(cells.filter(is_number).head(_EXAMPLES))
    found.two_ways = next(iter(cells.filter(values["."] != values[","]).head(1)), "")
    return readable


def _times(cells: pl.Series, date_format: str | None, has_words: bool) -> dict[str, pl.Series]:
    readable = {}
    if date_format and times.standard_format(date_format) not in times.date_formats():
        readable["pattern"] = times.read_stamps(cells, date_format).is_not_null()
    if not has_words or not cells.str.contains(times.LOOKS_TIMELY).any():
        return readable
    parts = times.split_stamps(cells)
    days = parts.day.unique()
    for form in times.date_formats():
        valid = days.filter(times.read_days(days, form).is_not_null())
        readable[form] = parts.day.is_in(valid.implode())
    swapped = parts.day.str.replace(r"^(\d\d?)/(\d\d?)/", "$2/$1/")
    readable["swappable"] = swapped != parts.day
    readable[times.CLOCK_ONLY] = times.read_times_of_day(cells).is_not_null()
    readable["past midnight"] = parts.microseconds > 0
    readable["zoned"] = parts.zone.is_not_null()
    readable["utc"] = times.is_utc(parts.zone)
    return readable
