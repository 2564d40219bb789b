"""From a column's survey to the one way that it is read."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.secrets import Guard
from sapwood.base.words import exact, listing, option
from sapwood.read.spelling import assumptions, numbers, times, units
from sapwood.read.spelling.clocks import Clock
from sapwood.read.spelling.spelling import Spelling
from sapwood.read.spelling.survey import GAPS_IN_NUMBERS, GAPS_IN_TEXT, MOSTLY, Survey

# "lossless" is for a column that only passes through: it is typed if that changes no cell.
Expected = Literal["number", "time", "category", "text", "list", "boolean", "lossless"] | None

_FEW_WORDS = 3
_MANY_NUMERALS = 10  # distinct ones: fewer, with words or units, may be the names of categories


@dataclass(frozen=True)
class Conventions:
    """How a file writes numbers and dates. It settles only what the cells leave open."""

    decimal: str | None = None
    date_format: str | None = None

    def over(self, weaker: "Conventions") -> "Conventions":
        return Conventions(self.decimal or weaker.decimal, self.date_format or weaker.date_format)


@dataclass
class Decision:
    """One column's case: its survey, what is known from outside, and where notes go."""

    name: str
    found: Survey
    expected: Expected
    conventions: Conventions
    likely_decimal: str | None
    notes: list[Note]
    by_others: Conventions = Conventions()  # those conventions that only other columns show
    mark_is_certain: bool = False  # the user or the format has named the decimal mark
    unit: str = ""  # that saved rules count the column in
    year: int | None = None  # in which times without one begin

    def spelling(self) -> Spelling:
        found, reads = self.found, self.found.reads
        if self.expected in ("text", "list"):
            return Spelling()
        if self.expected == "lossless":
            return self._lossless()
        if self.expected == "boolean":
            if reads["truth"] < found.filled:
                others = self._words() or "other values"
                raise InputError(f"{self.name!r} should hold true or false, but has {others}.")
            return Spelling(pl.Boolean)
        if self.expected != "number" and reads["boolean"] == found.filled > 0:
            return Spelling(pl.Boolean)
        if self.expected == "category":
            plain = reads["digits"] == reads["whole."] == found.filled and not reads["padded"]
            return Spelling(pl.Int64, ".") if plain and not found.gaps else Spelling()
        if self.expected != "number" and (time := self._as_time() or self.as_sheet_days()):
            return time
        return self._as_quantity() or self._as_number() or self._as_text()

    def as_sheet_days(self) -> Spelling | None:
        """Dates, if all the cells are day numbers. Only a column of dates has any counted."""
        reads = self.found.reads
        if not reads["sheet day"] or reads["sheet day"] < max(self.found.numbers, 1):
            return None
        if (strays := self.found.filled - reads["sheet day"]) > (1 - MOSTLY) * self.found.filled:
            return None
        self.notes += [assumptions.STRAY_TIMES(self.name, count=strays)] if strays else []
        self.notes.append(assumptions.SHEET_DAYS(self.name))
        return Spelling(pl.Datetime if reads["sheet time"] else pl.Date, respelled=True)

    def _as_quantity(self) -> Spelling | None:
        """Numbers, if the cells' units all measure one thing."""
        amounts, written_in = self.found.amounts, self.found.units
        if not amounts:
            return None
        measured = written_in.total()
        converted = units.conversion(written_in, amounts.numbers - measured, self.unit)
        is_known, shown = units.are_known(written_in), listing(map(repr, sorted(written_in)))
        if not converted and self.expected == "number" and 2 * measured > amounts.filled:
            wanted = repr(self.unit) if self.unit else "one unit"
            raise InputError(
                f"{self.name!r} has amounts in {shown}, which cannot be put in {wanted}."
            )
        if not converted or (not is_known and 2 * measured <= amounts.numbers and converted[0]):
            return None
        is_plain = is_known and amounts.numbers == amounts.filled
        if not (self.expected or is_plain or len(amounts.numerals) >= _MANY_NUMERALS):
            return None
        if not (spelling := replace(self, found=amounts)._as_number()):
            return None
        unit, sizes = converted
        if scaled := set(sizes.values()) != {1}:
            self.notes.append(
                assumptions.UNITS(self.name, units=shown, unit=unit or "plain numbers")
            )
        dtype = pl.Float64 if scaled else spelling.dtype
        return replace(spelling, dtype=dtype, respelled=True, unit=unit, unit_sizes=sizes)

    def _lossless(self) -> Spelling:
        trial = replace(self, expected=None, notes=[])
        try:
            spelling = trial.spelling()
        except InputError:
            return Spelling()
        is_altered = trial.notes or spelling.clock.offsets or spelling.clock.calendar
        return Spelling() if is_altered or spelling.dtype == pl.String else spelling

    def _as_number(self) -> Spelling | None:
        found, reads = self.found, self.found.reads
        best, currencies = found.numbers, listing(sorted(found.currencies))
        if self.expected == "number":
            if found.holds_addresses and self.conventions.decimal != ",":
                raise InputError(f"{self.name!r} should hold numbers, but has addresses.")
            if found.filled and not best:
                raise InputError(f"{self.name!r} should hold numbers, but has {self._words()}.")
        elif (
            not best
            or found.holds_addresses
            or not self._words_are_strays(best)
            or self._are_bands()
        ):
            return None
        elif reads["digits"] == best and (reads["padded"] or reads["unsigned"] < best):
            return None  # leading zeros, or more digits than any count has: these are codes
        if len(found.currencies) > 1:
            kind = assumptions.CURRENCIES_COMPARED if self.expected else assumptions.CURRENCIES
            self.notes.append(kind(self.name, currencies=currencies, numeric=self.name))
            if not self.expected:
                return None
        if reads["credited"]:
            self.notes.append(assumptions.CREDITS(self.name))
        mark = self._decimal_mark()
        if strays := found.filled - best:
            if not found.words:
                raise InputError(
                    f"{self.name!r} mixes decimal points and decimal commas. Mend the file, "
                    f"or leave the column out with {option('ignore', self.name)}."
                )
            self.notes.append(
                assumptions.STRAY_WORDS(
                    self.name, count=strays, words=self._words(), categorical=self.name
                )
            )
        if reads["beyond"]:
            self.notes.append(assumptions.BEYOND_SCALE(self.name, count=reads["beyond"]))
            return Spelling(pl.Float64, mark, respelled=True, beyond_scale=True)
        wide = pl.UInt64 if reads["unsigned"] == best else pl.Float64
        respelled = reads["plain"] < best or (mark == "," and bool(found.two_ways))
        return Spelling(
            pl.Int64 if reads[f"whole{mark}"] == best else wide, mark, respelled=respelled
        )

    def _are_bands(self) -> bool:
        """As `<30` and `>30` are, or `0`, `1-4` and `5+`."""
        found = self.found
        if not found.reads["beyond"] or len(found.numerals) >= _MANY_NUMERALS:
            return False
        return bool(found.words) or found.reads["beyond"] == found.numbers

    def _words_are_strays(self, numerals: int) -> bool:
        found = self.found
        if numerals >= MOSTLY * found.filled or numerals == found.filled - 1 > 1:
            return True
        # One word, such as "off", may fill most cells. Several would lose their differences.
        most_words = _FEW_WORDS if 2 * numerals > found.filled else 1
        return len(found.words) <= most_words and len(found.numerals) >= _MANY_NUMERALS

    def _decimal_mark(self) -> str:
        point, comma, example = self.found.reads["."], self.found.reads[","], self.found.two_ways
        if point != comma or not example:
            return "," if comma > point else "."
        # The column's own cells outweigh what other columns or files show, if there are enough.
        is_clear = len(self.found.unmarked) >= _MANY_NUMERALS or not self.conventions.decimal
        implied = None if self.mark_is_certain else self.found.mark_implied
        if implied and (is_clear or implied == self.conventions.decimal):
            value = numbers.read_numbers(pl.Series([example]), implied, pl.Float64)[0]
            other = "." if implied == "," else ","
            self.notes.append(
                assumptions.GROUPED(self.name, example=example, value=exact(value), decimal=other)
            )
            return implied
        if mark := self.conventions.decimal:
            if self.by_others.decimal and (mark == "," or "," in example):
                value = exact(numbers.read_numbers(pl.Series([example]), mark, pl.Float64)[0])
                other = "." if mark == "," else ","
                self.notes.append(
                    assumptions.MARK_OF_OTHERS(
                        self.name, example=example, value=value, decimal=other
                    )
                )
            return mark
        if self.likely_decimal == "." and "." in example:
            self.notes.append(assumptions.ASSUMED_POINT(self.name, example=example, decimal=","))
            return "."
        raise InputError(
            f"In {self.name!r}, {example} could be a decimal or a number with a thousands "
            f"separator. Name the decimal mark: "
            f"{option('decimal', '.')} or {option('decimal', ',')}."
        )

    def _as_time(self) -> Spelling | None:
        found, reads = self.found, self.found.reads
        formats = [*times.FORMS, times.CLOCK_ONLY]
        # The usual formats also see zones and plain dates, so they go before a pattern like them.
        is_usual = times.standard_format(self.conventions.date_format or "") in formats
        formats.insert(len(formats) if is_usual else 0, times.PATTERN)
        best = max(reads[form] for form in formats)
        days = reads["sheet day"]  # a sheet may have turned only some of the dates into numbers
        if not best or (best + days < MOSTLY * found.filled and self.expected != "time"):
            return None
        form = self._date_format([form for form in formats if reads[form] == best])
        if (strays := found.filled - best - days) > 0:
            self.notes.append(assumptions.STRAY_TIMES(self.name, count=strays))
        respelled = reads["plain time"] < best + days
        if form == times.CLOCK_ONLY:
            return Spelling(pl.Time, respelled=respelled)
        clock = found.clock.clock(self.year)
        if form == times.PATTERN:
            pattern = self.conventions.date_format or ""
            return Spelling(pl.Datetime, pattern, clock, respelled=True, sheet_days=bool(days))
        if reads["digits"] >= best and not self.expected:
            self.notes.append(assumptions.DIGITS_AS_TIMES(self.name))
        has_clock = reads["past midnight"] or reads["sheet time"] or clock.calendar
        dtype, clock = (pl.Datetime, clock) if has_clock else (pl.Date, Clock())
        return Spelling(dtype, form, clock, respelled=respelled, sheet_days=bool(days))

    def _date_format(self, fitting: list[str]) -> str:
        dates, reads = [form for form in fitting if form != times.CLOCK_ONLY], self.found.reads
        if len(dates) < 2 or dates[0] not in times.EITHER_ORDER or not reads["swappable"]:
            return fitting[0]
        convention = times.standard_format(self.conventions.date_format or "")
        for form in dates:
            if form[:2] == convention[:2]:
                if self.by_others.date_format:
                    first = "day" if form.startswith("%d") else "month"
                    self.notes.append(assumptions.ORDER_OF_OTHERS(self.name, first=first))
                return form
        raise InputError(
            f"Dates in {self.name!r}, such as {min(self.found.words)}, could be day first or month "
            f"first. Say which: "
            f"{option('date_format', dates[0])} or {option('date_format', dates[1])}."
        )

    def _as_text(self) -> Spelling:
        found = self.found
        if not found.filled:
            return Spelling(gaps=tuple(sorted(found.gaps & set(GAPS_IN_NUMBERS) - {"NA"})))
        if found.words and found.numbers - found.reads["address"] > found.filled / 2:
            self.notes.append(assumptions.MIXED(self.name, words=self._words(), numeric=self.name))
        # No address is written "-" or "None", whereas a category may be.
        are_addresses = found.reads["address"] + found.reads["ipv6"] > found.filled / 2
        if gaps := tuple(
            sorted(found.gaps & set(GAPS_IN_NUMBERS if are_addresses else GAPS_IN_TEXT))
        ):
            self.notes.append(
                assumptions.GAP_WORDS(
                    self.name, words=listing(map(repr, gaps)), categorical=self.name
                )
            )
        return Spelling(gaps=gaps)

    def _words(self) -> str:
        words = sorted(self.found.words)[:3]
        return listing(repr(Guard().shown(self.name, word)) for word in words)
