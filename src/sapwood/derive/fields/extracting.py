"""Adds fields to a table, from their definitions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from sapwood.base.errors import InputError, require_columns
from sapwood.base.extract import Extract, Step
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Column, Table, without_codes
from sapwood.base.words import shorten
from sapwood.derive.fields.sandbox import sealed_connection, selected
from sapwood.derive.fields.values import decoded, groups_of, typed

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
    "after that day do not see those before it. Find the rules again on newer rows.",
    topic="year restarts",
)


class Lines:
    """A column of text, on which each pattern runs once for all the fields that share it."""

    def __init__(self, texts: pl.Series) -> None:
        self._texts = texts
        self._groups: dict[tuple[tuple[Step, ...], str], list[pl.Series]] = {}

    def after(self, steps: tuple[Step, ...]) -> pl.Series:
        """What the steps leave of each line."""
        if not steps:
            return self._texts
        key = steps[:-1], steps[-1].pattern
        if key not in self._groups:
            self._groups[key] = groups_of(self.after(steps[:-1]), steps[-1].pattern)
        return self._groups[key][steps[-1].group - 1]

    def match(self, step: Step) -> pl.Series:
        """Whether each line has the step's pattern."""
        self.after((step,))
        groups = self._groups[(), step.pattern]
        return pl.select(pl.any_horizontal(group.is_not_null() for group in groups)).to_series()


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
    for name, extract in extracts.items():
        notes += _restart_notes(name, cells[name], extract)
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
    lines, fits = Lines(texts), texts.is_null()
    written = {name: lines.after(extract.steps) for name, extract in extracts.items()}
    in_json = defaultdict(list)
    for name, extract in extracts.items():
        if extract.keys:
            in_json[extract.steps].append(name)
    for steps, names in in_json.items():
        is_json, values = json_values(lines.after(steps), [extracts[name].keys for name in names])
        written |= dict(zip(names, values, strict=True))
        fits = fits if steps else fits | is_json
    for step in {e.steps[0].pattern: e.steps[0] for e in extracts.values() if e.steps}.values():
        fits |= lines.match(step)
    cells = {}
    for name, extract in extracts.items():
        column, text = columns[name], decoded(written[name], extract.encoding)
        value = _json_lists(text) if column.kind == "list" else typed(text, column.kind, extract)
        if count := value.null_count() - text.null_count():
            example = shorten(text.filter(value.is_null()).drop_nulls()[0], 40)
            notes.append(STRAY_VALUES(name, count=count, example=example))
        cells[name] = without_codes(value, column.missing)[0].alias("")
    return cells, ~fits


def json_values(
    texts: pl.Series, paths: Sequence[Iterable[str]]
) -> tuple[pl.Series, list[pl.Series]]:
    """Which texts are JSON, and the text at each path. Every text is parsed once for all paths."""
    pointers = ("".join("/" + k.replace("~", "~0").replace("/", "~1") for k in p) for p in paths)
    listed = ", ".join("'" + pointer.replace("'", "''") + "'" for pointer in pointers)
    found = f"CASE WHEN json_valid(text) THEN json_extract_string(text, [{listed}]) END"
    with sealed_connection() as connection:
        values = selected(connection, texts.to_frame("text"), found).to_series()
    return values.is_not_null(), [values.list.get(at, null_on_oob=True) for at in range(len(paths))]


def _json_lists(texts: pl.Series) -> pl.Series:
    is_array = "starts_with(text, '[') AND json_valid(text)"
    items = f"CASE WHEN {is_array} THEN json_extract_string(text, '$[*]') END"
    with sealed_connection() as connection:
        return selected(connection, texts.to_frame("text"), items).to_series()


def _restart_notes(name: str, times: pl.Series, extract: Extract) -> list[Note]:
    """A definition that works row by row has to begin its year on some day."""
    if not extract.stamp or not (day := extract.stamp.first_day):
        return []
    days = times.drop_nulls().diff().dt.total_days()
    return [YEAR_RESTARTS(name, day=day)] if (days.abs() >= 364).any() else []
