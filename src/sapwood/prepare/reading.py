"""The first two stages: read the data, and derive further columns from it."""

from collections.abc import Collection
from dataclasses import dataclass

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Table
from sapwood.engines.loading import Loaded
from sapwood.engines.opening import open_population
from sapwood.engines.population import Population
from sapwood.prepare.as_before import under_saved_names
from sapwood.prepare.clocks import on_saved_clocks, tested_fields
from sapwood.prepare.deriving import with_line_fields, with_moments
from sapwood.prepare.flagging import flagged_by_labels
from sapwood.prepare.request import Purpose, Request, spelled_options
from sapwood.read.spelling.decide import Conventions
from sapwood.rules.condition import fields_read
from sapwood.rules.rule import conditions_in, windows_in
from sapwood.rules.window import Window

_SEEN_ANOMALIES = 200

SAVED_INDEX = NoteTemplate(
    Severity.INFO, "Left out, as a saved index: {columns}. To use it, name it in {--keep}."
)


@dataclass(frozen=True)
class ReadRows:
    """Rows that have been read and derived, with the request as their columns settle it."""

    request: Request
    population: Population
    conventions: Conventions
    notes: list[Note]


def read_columns(loaded: Loaded, request: Request) -> ReadRows:
    """The data's own columns, the fields of its lines, and the windows of any saved rules."""
    opened = open_population(loaded, request.options, request.reader)
    rows, notes = opened.population, list(opened.notes)
    saved = fields_read(*conditions_in(request.saved.rules))
    rows = under_saved_names(rows, saved)
    if request.purpose is not Purpose.FOREST:
        lines = request.possible_lines(list(rows.columns))
        rows = with_line_fields(
            rows, saved, lines, request.options, notes, _labelled(rows, lines, request)
        )
        may_be_clock = [] if request.options["time"] else request.possible_lines(list(rows.columns))
        rows = with_moments(rows, saved, may_be_clock)
    request = request.settled(list(rows.columns), opened.row_numbers)
    notes += [SAVED_INDEX(*request.row_numbers)] if request.row_numbers else []
    usable = [w for w in windows_in(request.saved.rules) if _can_derive(w, rows.columns)]
    rows = on_saved_clocks(rows.with_windows(usable), tested_fields(request.saved.rules), notes)
    return ReadRows(request, rows, opened.conventions, notes)


def _labelled(rows: Population, lines: Collection[str], request: Request) -> Table | None:
    """Some lines of the anomalies, if labels tell them before the lines have any fields."""
    options = spelled_options(request.options, rows.columns) | {"weight": None}
    labels = options["labels"]
    texts = [name for name in lines if rows.columns[name].kind == "text"]
    if labels is None or not texts or (isinstance(labels, str) and labels not in rows.columns):
        return None
    try:
        flagged = flagged_by_labels(rows, options, request.saved.origin.labels)
    except InputError:  # they may be counts; if they are wrong, flagging will say so
        return None
    return flagged.population.anomaly_columns(texts, _SEEN_ANOMALIES).table


def _can_derive(window: Window, names: Collection[str]) -> bool:
    return all(operand.name in names for operand in window.operands)
