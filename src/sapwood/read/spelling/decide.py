"""From a column's survey to the one way that it is read."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.words import exact, listing, option
from sapwood.read.spelling import numbers, times
from sapwood.read.spelling.spelling import Spelling
from sapwood.read.spelling.survey import GAPS_IN_NUMBERS, GAPS_IN_TEXT, MOSTLY, Survey

# "lossless" is for a column that only passes through: it is typed if that changes no cell.
Expected = Literal["number", "time", "category", "text", "list", "boolean", "lossless"] | None

_FEW_WORDS = 3

STRAY_WORDS = NoteKind(
    Severity.INFO,
    "{columns} is read as numbers, with {count:#other cell} as missing: {words}. For categories, "
    "use {--categorical}.",
    details=("count", "words"),
)
ASSUMED_POINT = NoteKind(
    Severity.INFO,
    "In {columns}, {example} is read as a decimal. If the point groups thousands, use {--decimal}.",
    details=("example",),
)
STRAY_TIMES = NoteKind(
    Severity.INFO,
    "{columns} is read as times, with {count:#other cell} as missing. To name their format, use "
    "{--date_format}.",
    details=("count",),
)
DIGITS_AS_TIMES = NoteKind(
    Severity.INFO,
    "Read as a year, a month, a day and a time run together: {columns}. To overrule that, use "
    "{--numeric}.",
)
NO_YEAR = NoteKind(Severity.INFO, "Times in {columns} have no year, so only the clock is read.")
CREDITS = NoteKind(Severity.INFO, "In {columns}, CR is read as negative and DR as positive.")
OFFSETS_DROPPED = NoteKind(
    Severity.INFO, "Times in {columns} are read as written, without their offsets."
)
MIXED = NoteKind(
    Severity.INFO,
    "{columns} mixes numbers with words such as {words}, and is read as categories. To read the "
    "words as missing, use {--numeric}.",
    details=("words",),
)
GAP_WORDS = NoteKind(
    Severity.INFO,
    "In {columns}, {words} is read as missing. To keep it as a category, use {--categorical}.",
    details=("words",),
)
CURRENCIES = NoteKind(
    Severity.WARNING,
    "{columns} mixes the currencies {currencies}, so it is read as text. To compare the amounts as "
    "they are, use {--numeric}.",
)
CURRENCIES_COMPARED = NoteKind(
    Severity.WARNING, "{columns} mixes the currencies {currencies}, and none is converted."
)
MARK_OF_OTHERS = NoteKind(
    Severity.INFO,
    "In {columns}, {example} is read as {value}, like the numbers in other columns. If that is "
    "wrong, use {--decimal}.",
    details=("example", "value"),
)
ORDER_OF_OTHERS = NoteKind(
    Severity.INFO,
    "Dates in {columns} are read {first} first, like those in other columns. If that is wrong, "
    "use {--date_format}.",
)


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
        if self.expected != "number" and (time := self._as_time()):
            return time
        return self._as_number() or self._as_text()

    def _lossless(self) -> Spelling:
        trial = replace(self, expected=None, notes=[])
        try:
            spelling = trial.spelling()
        except InputError:
            return Spelling()
        return Spelling() if trial.notes or spelling.dtype == pl.String else spelling

    def _as_number(self) -> Spelling | None:
        found, reads = self.found, self.found.reads
        best, currencies = found.numbers, listing(sorted(found.currencies))
        if self.expected == "number":
            if found.holds_addresses and self.conventions.decimal != ",":
                raise InputError(f"{self.name!r} should hold numbers, but has addresses.")
            if found.filled and not best:
                raise InputError(f"{self.name!r} should hold numbers, but has {self._words()}.")
        elif not best or found.holds_addresses or not self._words_are_strays(best):
            return None
        elif reads["digits"] == best and (reads["padded"] or reads["unsigned"] < best):
            return None  # leading zeros, or more digits than any count has: these are codes
        if len(found.currencies) > 1:
            kind = CURRENCIES_COMPARED if self.expected else CURRENCIES
            self.notes.append(kind(self.name, currencies=currencies, numeric=self.name))
            if not self.expected:
                return None
        if reads["credited"]:
            self.notes.append(CREDITS(self.name))
        mark = self._decimal_mark()
        if strays := found.filled - best:
            if not found.words:
                raise InputError(
                    f"{self.name!r} mixes decimal points and decimal commas. Mend the file, "
                    f"or leave the column out with {option('ignore', self.name)}."
                )
            self.notes.append(
                STRAY_WORDS(self.name, count=strays, words=self._words(), categorical=self.name)
            )
        wide = pl.UInt64 if reads["unsigned"] == best else pl.Float64
        respelled = reads["plain"] < best or (mark == "," and bool(found.two_ways))
        return Spelling(
            pl.Int64 if reads[f"whole{mark}"] == best else wide, mark, respelled=respelled
        )

    def _words_are_strays(self, numerals: int) -> bool:
        found = self.found
        if numerals >= MOSTLY * found.filled or numerals == found.filled - 1 > 1:
            return True
        # One word, such as "off", may fill most cells. Several would lose their differences.
        most_words = _FEW_WORDS if 2 * numerals > found.filled else 1
        return len(found.words) <= most_words and len(found.numerals) > 3 * _FEW_WORDS

    def _decimal_mark(self) -> str:
        point, comma, example = self.found.reads["."], self.found.reads[","], self.found.two_ways
        if point != comma or not example:
            return "," if comma > point else "."
        if mark := self.conventions.decimal:
            if self.by_others.decimal and (mark == "," or "," in example):
                value = exact(numbers.read_numbers(pl.Series([example]), mark, pl.Float64)[0])
                other = "." if mark == "," else ","
                self.notes.append(
                    MARK_OF_OTHERS(self.name, example=example, value=value, decimal=other)
                )
            return mark
        if self.likely_decimal == "." and "." in example:
            self.notes.append(ASSUMED_POINT(self.name, example=example, decimal=","))
            return "."
        raise InputError(
            f"In {self.name!r}, {example} could be a decimal or a number with a thousands "
            f"separator. Name the decimal mark: "
            f"{option('decimal', '.')} or {option('decimal', ',')}."
        )

    def _as_time(self) -> Spelling | None:
        found, reads = self.found, self.found.reads
        formats = [*times.date_formats(), times.CLOCK_ONLY]
        # The usual formats also see zones and plain dates, so they go before a pattern like them.
        is_usual = times.standard_format(self.conventions.date_format or "") in formats
        formats.insert(len(formats) if is_usual else 0, times.PATTERN)
        best = max(reads[form] for form in formats)
        if not best or (best < MOSTLY * found.filled and self.expected != "time"):
            return None
        form = self._date_format([form for form in formats if reads[form] == best])
        if strays := found.filled - best:
            self.notes.append(STRAY_TIMES(self.name, count=strays))
        respelled = reads["plain time"] < best
        if form == times.CLOCK_ONLY:
            if reads["yearless"]:
                self.notes.append(NO_YEAR(self.name))
            return Spelling(pl.Time, respelled=respelled)
        if form == times.PATTERN:
            return Spelling(pl.Datetime, self.conventions.date_format or "", respelled=True)
        if reads["digits"] >= best and not self.expected:
            self.notes.append(DIGITS_AS_TIMES(self.name))
        offsets: tuple[int, ...] = ()
        if reads["utc"] < reads["zoned"]:
            offsets = times.offsets(found.zones)
            self.notes.append(OFFSETS_DROPPED(self.name))
        dtype = pl.Datetime if reads["past midnight"] else pl.Date
        return Spelling(dtype, form, utc=reads["utc"] >= best, respelled=respelled, offsets=offsets)

    def _date_format(self, fitting: list[str]) -> str:
        dates, reads = [form for form in fitting if form != times.CLOCK_ONLY], self.found.reads
        if len(dates) < 2 or dates[0] not in times.EITHER_ORDER or not reads["swappable"]:
            return fitting[0]
        convention = times.standard_format(self.conventions.date_format or "")
        for form in dates:
            if form[:2] == convention[:2]:
                if self.by_others.date_format:
                    first = "day" if form.startswith("%d") else "month"
                    self.notes.append(ORDER_OF_OTHERS(self.name, first=first))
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
            self.notes.append(MIXED(self.name, words=self._words(), numeric=self.name))
        if gaps := tuple(sorted(found.gaps & set(GAPS_IN_TEXT))):
            self.notes.append(
                GAP_WORDS(self.name, words=listing(map(repr, gaps)), categorical=self.name)
            )
        return Spelling(gaps=gaps)

    def _words(self) -> str:
        return listing(map(repr, sorted(self.found.words)[:3]))
