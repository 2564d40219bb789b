"""Adds fields to a table, from their definitions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from sapwood.base.errors import InputError, require_columns
from sapwood.base.extract import QUOTED, Extract, Step, Take
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.secrets import Guard
from sapwood.base.table import Column, Table, without_codes
from sapwood.base.words import shorten
from sapwood.derive.fields.sandbox import sealed_connection, selected
from sapwood.derive.fields.values import decoded, typed
from sapwood.read.spelling.stamps import groups_of, parsed_once

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BEFORE_KEY = r"[ \t,;|'(\[{>]"
# What comes before a key. Someone else may have written a text in quotes, so no key counts there.
OUTSIDE_QUOTES = f'^(?:(?:[^"]*{QUOTED})*?(?:[^"]*?{BEFORE_KEY})??'

UNFIT_LINES = NoteTemplate(
    Severity.INFO,
    "In {columns}, the fields are missing for {count:#line} with another layout. The first is in "
    "row {row}.",
    details=("count", "row"),
    topic="unfit lines",
)
MOSTLY_UNFIT = NoteTemplate(
    Severity.WARNING,
    "Most lines in {columns} ({count:,}) have another layout than the one that the fields were "
    "found in, so their fields are missing.",
    details=("count",),
    topic="mostly unfit lines",
)
STRAY_VALUES = NoteTemplate(
    Severity.INFO,
    "In {columns}, a value of another kind, such as {example!r}, is missing in {count:#row}.",
    details=("count", "example"),
    topic="stray values of a field",
)
YEAR_RESTARTS = NoteTemplate(
    Severity.WARNING,
    "{columns} has no year, and its times start over on {day:%d %B}, within these rows. Rows "
    "after that day do not see those before it. Give under a year of them at a time.",
    topic="year restarts",
)


class Lines:
    """A column of text, on which each pattern runs once for all the fields that share it."""

    def __init__(self, texts: pl.Series) -> None:
        self._texts = texts
        self._found: dict[tuple[tuple[Step, ...], str, Take], list[pl.Series]] = {}
        self._inside: dict[Extract, Lines] = {}
        self._written: dict[Extract, pl.Series] = {}

    def after(self, steps: tuple[Step, ...]) -> pl.Series:
        """What the steps leave of each line."""
        if not steps:
            return self._texts
        texts, step = self.after(steps[:-1]), steps[-1]
        key = steps[:-1], step.pattern, step.take
        if key not in self._found:
            self._found[key] = _found_by(step, texts)
        found = self._found[key]
        if step.take == Take.MATCH:
            return found[0].list.get(step.group - 1, null_on_oob=True)
        return found[step.group - 1]

    def match(self, step: Step) -> pl.Series:
        """Whether each line has the step's pattern."""
        self.after((step,))
        groups = self._found[(), step.pattern, step.take]
        return pl.select(pl.any_horizontal(group.is_not_null() for group in groups)).to_series()

    def inside(self, outer: Extract | None) -> "Lines":
        """The texts of a field that has fields of its own."""
        if outer is None:
            return self
        if outer not in self._inside:
            self._inside[outer] = Lines(self.written([outer])[outer])
        return self._inside[outer]

    def written(self, extracts: Iterable[Extract]) -> dict[Extract, pl.Series]:
        """The decoded text of each field. JSON is parsed once for all of its fields."""
        wanted, alike = list(extracts), defaultdict(list)
        for extract in wanted:
            if extract not in self._written:
                alike[extract.within, extract.steps, bool(extract.keys)].append(extract)
        # The outer fields come first, so that the inner ones find theirs written.
        for within, steps, in_json in sorted(alike, key=lambda place: place[0] is not None):
            same, text = alike[within, steps, in_json], self.inside(within).after(steps)
            texts = self._json_values(text, same) if in_json else [text] * len(same)
            for extract, text in zip(same, texts, strict=True):
                self._written[extract] = decoded(text, extract.encoding)
        return {extract: self._written[extract] for extract in wanted}

    def json_lists(self, texts: pl.Series) -> pl.Series:
        is_array = "starts_with(text, '[') AND json_valid(text)"
        return self._selected(
            texts, f"CASE WHEN {is_array} THEN json_extract_string(text, '$[*]') END"
        )

    def _json_values(self, texts: pl.Series, extracts: Sequence[Extract]) -> list[pl.Series]:
        """The text at each field's path."""
        pointers = (
            "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in extract.keys)
            for extract in extracts
        )
        listed = ", ".join("'" + pointer.replace("'", "''") + "'" for pointer in pointers)
        found = f"CASE WHEN json_valid(text) THEN json_extract_string(text, [{listed}]) END"
        values = self._selected(texts, found)
        return [values.list.get(at, null_on_oob=True) for at in range(len(extracts))]

    def _selected(self, texts: pl.Series, sql: str) -> pl.Series:
        def select(some: pl.Series) -> pl.DataFrame:
            return selected(self._connection, some.to_frame("text"), sql)

        return parsed_once(texts, select).to_series()

    @cached_property
    def _connection(self) -> "DuckDBPyConnection":
        """Opening one takes longer than most of its queries."""
        return sealed_connection()


def _found_by(step: Step, texts: pl.Series) -> list[pl.Series]:
    """The pattern's groups or, where the step takes a match, one list of all the matches."""
    pattern = step.pattern
    if step.take == Take.MATCH:
        every = pl.first().str.extract_all(f"(?s){pattern}")
        return parsed_once(texts, lambda some: some.to_frame().select(every)).get_columns()
    if step.take == Take.UNMATCHED:
        return [texts.set(texts.str.contains(f"(?s){pattern}").fill_null(False), None)]
    if pattern.startswith(OUTSIDE_QUOTES) and not texts.str.contains('"', literal=True).any():
        # This finds the same several times faster, as the search can leap to the key.
        pattern = pattern.replace(OUTSIDE_QUOTES, f"(?:(?:^|{BEFORE_KEY})").removesuffix(".*$")
    groups = groups_of(texts, pattern)
    if step.take == Take.GROUP_OR_ALL:
        return [group.zip_with(group.is_not_null(), texts) for group in groups]
    return groups


def with_fields(table: Table, fields: Mapping[str, Column], notes: list[Note]) -> Table:
    """The table with these fields added. Columns with no `source.extract` are ignored."""
    extracts = {name: e for name, column in fields.items() if (e := column.source.extract)}
    cells: dict[str, pl.Series] = {}
    for raw in dict.fromkeys(extract.column for extract in extracts.values()):
        require_columns([raw], table.cells)
        wanted = {name: extract for name, extract in extracts.items() if extract.column == raw}
        try:
            found, unfit = _fields_of(table.cells[raw].cast(pl.String), wanted, fields, notes)
        except (pl.exceptions.PolarsError, IndexError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"The fields of {raw!r} cannot be extracted: {cause}") from error
        cells |= found
        if count := int(unfit.sum()):
            kind = MOSTLY_UNFIT if 2 * count > table.height else UNFIT_LINES
            notes.append(kind(raw, count=count, row=unfit.arg_true()[0]))
    for name in extracts:
        notes += _restart_notes(name, cells[name], fields[name])
    return Table(
        table.cells | {name: cells[name] for name in extracts},
        table.columns | {name: fields[name] for name in extracts},
        table.height,
    )


def _fields_of(
    texts: pl.Series,
    extracts: Mapping[str, Extract],
    columns: Mapping[str, Column],
    notes: list[Note],
) -> tuple[dict[str, pl.Series], pl.Series]:
    """Each field's values, and which lines fit no layout."""
    lines, cells = Lines(texts), {}
    written = lines.written(extracts.values())
    for name, extract in extracts.items():
        column, text = columns[name], written[extract]
        value = lines.json_lists(text) if column.kind == "list" else typed(text, column, extract)
        if count := value.null_count() - text.null_count():
            example = Guard().shown(name, text.filter(value.is_null()).drop_nulls()[0])
            notes.append(STRAY_VALUES(name, count=count, example=shorten(example, 40)))
        cells[name] = without_codes(value, column.missing)[0].alias("")
    return cells, _unfit(lines, extracts.values())


def _unfit(lines: Lines, extracts: Iterable[Extract]) -> pl.Series:
    """The lines that lack the layout which the fields were found in, if there is one."""
    layouts = {layout.pattern: layout for layout in map(layout_of, extracts) if layout}
    unfit = lines.after(()).is_not_null() & bool(layouts)
    for layout in layouts.values():
        unfit &= ~lines.match(layout)
    return unfit


def layout_of(extract: Extract) -> Step | None:
    """What a whole line must match to have this field, if it comes from a layout."""
    if extract.is_partial:
        return None
    if not extract.steps:
        return Step(r"^([ \t\r\n]*\{.*\}[ \t\r\n]*)$")
    return extract.steps[0] if extract.steps[0].take == Take.GROUP else None


def _restart_notes(name: str, times: pl.Series, column: Column) -> list[Note]:
    """A definition that works row by row has to begin its year on some day."""
    if not column.source.calendar:
        return []
    day = column.source.calendar.first_day
    days = times.drop_nulls().diff().dt.total_days()
    return [YEAR_RESTARTS(name, day=day)] if (days.abs() >= 364).any() else []
