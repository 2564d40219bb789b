"""From a sheet to a table: every column gets its type from all of its cells."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.options import Code, Options, as_names, missing_codes
from sapwood.base.source import Source
from sapwood.base.table import Column, Table, as_number, kind_of, standardized, without_codes
from sapwood.read.limits import MOST_CELL_CHARACTERS
from sapwood.read.objects import holds_objects, objects_as_json
from sapwood.read.sheet import Sheet
from sapwood.read.spelling.clocks import Clock, clock_notes, local_name, mixes_clocks
from sapwood.read.spelling.conventions import conventions_shown, require_fit
from sapwood.read.spelling.decide import Conventions, Decision, Expected
from sapwood.read.spelling.sheet_days import count_days, names_dates
from sapwood.read.spelling.spelling import Spelling
from sapwood.read.spelling.survey import Survey, survey
from sapwood.read.spelling.times import COMPACT, read_cells

LEFT_AS_TEXT = NoteTemplate(
    Severity.INFO, "{columns} is left as text. {cause}", details=("cause",), topic="left as text"
)
_EMPTY = {
    "text": pl.String(),
    "time": pl.Datetime("us"),
    "list": pl.List(pl.String),
    "boolean": pl.Boolean(),
}
_DECLARED: dict[str, type[pl.DataType]] = {
    "boolean": pl.Boolean,
    "whole": pl.Int64,
    "number": pl.Float64,
}


@dataclass(frozen=True)
class Reader:
    """What is known about columns before their cells are seen."""

    expected: Mapping[str, Expected] = field(default_factory=dict)
    codes: Mapping[str, tuple[Code, ...]] = field(default_factory=dict)
    told: Conventions = Conventions()  # by the user, about this file
    remembered: Conventions = Conventions()  # from the file that rules were found on
    checks_told: bool = False  # it sees every column, so what it is told must fit one
    units: Mapping[str, str] = field(default_factory=dict)  # that saved rules count columns in
    year: int | None = None  # in which times without one begin

    @classmethod
    def from_options(cls, names: Iterable[str], options: Options, aside: Iterable[str]) -> "Reader":
        """Columns set aside are never features, so nothing about them should stop the run."""
        categories = [*as_names(options["categorical"]), *aside]
        expected: dict[str, Expected] = dict.fromkeys(categories, "category")
        expected.update(dict.fromkeys(as_names(options["numeric"]), "number"))
        expected.update(dict.fromkeys(as_names(options["text"]), "text"))
        given = missing_codes(options)
        codes = {n: (*given.get(None, ()), *given.get(n, ())) for n in set(names) - set(aside)}
        told = Conventions(options["decimal"], options["date_format"])
        return cls(expected, codes, told, year=options["year"])

    @classmethod
    def from_columns(
        cls, columns: Mapping[str, Column], options: Options, remembered: Conventions
    ) -> "Reader":
        """Read new data as earlier data was read."""
        by_kind: dict[str, Expected] = {
            "text": "text",
            "time": "time",
            "list": "list",
            "boolean": "boolean",
            "other": None,
        }
        expected = {name: by_kind.get(column.kind, "number") for name, column in columns.items()}
        codes = {name: column.missing for name, column in columns.items()}
        units = {name: column.source.unit for name, column in columns.items()}
        told = Conventions(options["decimal"], options["date_format"])
        return cls(expected, codes, told, remembered, units=units, year=options["year"])

    def table(self, sheet: Sheet, notes: list[Note]) -> tuple[Table, Conventions]:
        spellings, conventions = self.spellings(self.surveys(sheet), sheet, notes)
        return self.convert(sheet, spellings), conventions

    def surveys(self, sheet: Sheet) -> dict[str, Survey]:
        found = {}
        for name, values in sheet.cells.items():
            expected = self._expected(name, sheet)
            is_dated = expected == "time" or (expected is None and names_dates(name))
            if values.dtype == pl.String:
                _check_cell_length(name, values)
                if expected not in ("text", "list") and not self._declared(name, sheet):
                    found[name] = survey(self._uncoded(name, values), self.told.date_format)
            elif is_dated and values.dtype.is_numeric():
                filled = without_codes(values, self.codes.get(name, ()))[0].count()
                found[name] = Survey(filled, Counter({".": filled}))
            if is_dated and name in found and found[name].numbers:
                found[name].reads += count_days(values)
        return found

    def spellings(
        self, surveys: Mapping[str, Survey], sheet: Sheet, notes: list[Note]
    ) -> tuple[dict[str, Spelling], Conventions]:
        texts = {n: found for n, found in surveys.items() if sheet.cells[n].dtype == pl.String}
        if self.checks_told:
            require_fit(self.told, texts.values())
        # A column of categories, or one that is set aside, says nothing of how amounts are written.
        witnesses = [s for name, s in texts.items() if self._expected(name, sheet) != "category"]
        shown = conventions_shown(witnesses, sheet.decimal)
        conventions = self.told.over(shown).over(self.remembered)
        by_others = Conventions(
            None if self.told.decimal else shown.decimal,
            None if self.told.date_format else shown.date_format,
        )
        spellings = {n: spelling for n in sheet.cells if (spelling := self._declared(n, sheet))}
        for name, found in surveys.items():
            expected = self._expected(name, sheet)
            decision = Decision(name, found, expected, conventions, sheet.decimal, notes, by_others)
            decision.mark_is_certain = bool(self.told.decimal)
            decision.unit, decision.year = self.units.get(name, ""), self.year
            if spelling := self._decided(decision, sheet):
                spellings[name] = spelling
                notes += clock_notes(name, spelling.clock.stored(Column("time")))
        return spellings, conventions

    def _decided(self, decision: Decision, sheet: Sheet) -> Spelling | None:
        name, declared = decision.name, sheet.declared.get(decision.name)
        if sheet.cells[name].dtype != pl.String:
            return decision.as_sheet_days()
        if declared and decision.expected == "number":
            plain = Conventions(".")
            return replace(
                decision, conventions=plain, by_others=Conventions(), mark_is_certain=True
            ).spelling()
        if not sheet.all_text:
            return _among_typed_columns(decision, from_json=sheet.sparse)
        spelling = decision.spelling()
        is_nominal = declared and name not in self.expected and spelling.dtype == pl.Int64
        return Spelling() if is_nominal else spelling

    def convert(self, sheet: Sheet, spellings: Mapping[str, Spelling]) -> Table:
        cells, columns, namesakes = {}, {}, Counter(map(str.lower, sheet.cells))
        for name in sheet.cells:
            values, codes = sheet.cells[name], self.codes.get(name, ())
            if spelling := spellings.get(name):
                codes = (*codes, *spelling.gaps)
                values = spelling.read(self._uncoded(name, values))
            if has_objects := holds_objects(values.dtype):
                values = objects_as_json(values)
            cells[name], codes = without_codes(self._as_expected(name, standardized(values)), codes)
            zone = getattr(values.dtype, "time_zone", None)
            source = replace(
                _source(name, sheet, spelling or Spelling(), cells[name]),
                duration=values.dtype == pl.Duration,
                namesake=namesakes[name.lower()] > 1,
            )
            source = replace(source, objects=True) if has_objects else source
            columns[name] = Column(kind_of(cells[name].dtype), codes, zone, source)
            if spelling and mixes_clocks(columns[name]):
                local = local_name(name)
                cells[local] = replace(spelling, clock=Clock()).read(sheet.cells[name])
                columns[local] = Column("time", source=replace(source, local_time_of=name))
        return Table(cells, columns, sheet.height)

    def _expected(self, name: str, sheet: Sheet) -> Expected:
        expected, declared = self.expected.get(name), sheet.declared.get(name)
        if declared and expected in (None, "lossless"):
            return "number" if declared.kind in ("whole", "number") else "category"
        return expected

    def _declared(self, name: str, sheet: Sheet) -> Spelling | None:
        """What the format lays down, unless the user or a saved rule says otherwise."""
        declared = sheet.declared.get(name)
        if not declared or self.expected.get(name) in ("text", "number", "time"):
            return None
        if declared.separator or declared.kind in ("text", "boolean"):
            return Spelling(_DECLARED.get(declared.kind, pl.String), separator=declared.separator)
        return None

    def _uncoded(self, name: str, text: pl.Series) -> pl.Series:
        """Words declared missing go before typing, so that they cannot sway it."""
        words = [code for code in self.codes.get(name, ()) if as_number(code) is None]
        return without_codes(text, words)[0]

    def _as_expected(self, name: str, values: pl.Series) -> pl.Series:
        """Bridge the differences that two frames of the same data can have."""
        expected, kind = self.expected.get(name), kind_of(values.dtype)
        if expected in (None, "category", "lossless", kind):
            return values
        if values.null_count() == len(values) or (
            values.dtype.is_float() and values.is_nan().all()
        ):
            return pl.Series("", [None] * len(values), _EMPTY.get(expected, pl.Float64()))
        if expected == "list" and kind != "other":
            return _as_lists(name, values)
        if expected == "text" and kind == "list":
            return values.cast(pl.List(pl.String)).list.join(",")
        if expected == "text" and kind != "other":
            text = without_codes(values, ())[0].cast(pl.String)
            return text.str.strip_suffix(".0") if kind == "number" else text
        if expected == "time" and values.dtype.is_integer():
            stamps = read_cells(values.cast(pl.String), COMPACT).wall
            if stamps.null_count() == values.null_count():
                return stamps
        if expected == "number" and kind == "boolean":
            return values.cast(pl.Int64)
        if expected == "boolean" and kind == "number":
            numbers = without_codes(values, ())[0]
            if not ((numbers == 0) | (numbers == 1)).all():
                raise InputError(f"{name!r} should hold true or false, but has other numbers.")
            return numbers == 1
        raise InputError(f"{name!r} should hold {expected}s, but its type is {values.dtype}.")


def _source(name: str, sheet: Sheet, spelling: Spelling, read: pl.Series) -> Source:
    """What the format says of a column, and what reading it has shown."""
    source = sheet.sources.get(name, Source())
    is_quoted = sheet.sparse and (spelling.dtype.is_numeric() or spelling.dtype == pl.Boolean)
    empty = read.dtype == pl.String and bool((read == "").any())
    is_spelled = spelling.dtype == pl.Boolean and sheet.cells[name].dtype == pl.String
    truths = sorted(sheet.cells[name].filter(read.is_not_null()).unique()) if is_spelled else []
    return replace(
        source,
        truths=() if {word.lower() for word in truths} <= {"true", "false"} else tuple(truths),
        padded=source.padded or is_quoted,
        respelled=source.respelled or spelling.respelled,
        offsets=spelling.clock.offsets,
        calendar=spelling.clock.calendar,
        unit=spelling.unit,
        empty=empty,
        empty_and_missing=empty and read.has_nulls(),
    )


def _among_typed_columns(decision: Decision, *, from_json: bool) -> Spelling:
    """A frame's strings of digits are codes, but tools that export JSON quote their numbers."""
    if decision.expected == "lossless":
        return Spelling()
    found = decision.found
    only_digits = found.reads["whole."] == found.filled and not found.gaps
    only_digits &= not (found.reads["beyond"] or found.mark_implied)
    may_be_codes = decision.expected in (None, "category") and not from_json
    if may_be_codes and (only_digits or found.reads["boolean"]):
        return Spelling()
    try:
        spelling = decision.spelling()
    except InputError as error:
        if decision.expected:
            raise
        decision.notes.append(LEFT_AS_TEXT(decision.name, cause=str(error)))
        return Spelling()
    return spelling


def _as_lists(name: str, values: pl.Series) -> pl.Series:
    """JSON often has a lone value where it had a list before."""
    if values.dtype == pl.String and values.str.contains(r"^\[.*\]$").any():
        raise InputError(f"{name!r} should hold lists, but has them as text. Use JSON or Parquet.")
    cell = pl.first()
    return values.to_frame().select(pl.when(cell.is_not_null()).then(pl.concat_list(cell)))[:, 0]


def _check_cell_length(name: str, text: pl.Series) -> None:
    if text.estimated_size() > MOST_CELL_CHARACTERS:
        rows = (text.str.len_bytes() > MOST_CELL_CHARACTERS).arg_true()  # far quicker to count
        if len(over := rows.filter(text[rows].str.len_chars() > MOST_CELL_CHARACTERS)):
            raise InputError(
                f"Row {over[0]} of {name!r} is over the limit of "
                f"{MOST_CELL_CHARACTERS:,} characters a cell."
            )
