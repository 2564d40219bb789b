"""Opens new rows as earlier ones were read: the same types, fields, clocks and windows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from sapwood.base.errors import InputError, require_columns
from sapwood.base.notes import Note, NoteTemplate, Severity, topics_of
from sapwood.base.options import FileOptions, Options, defaults, resolve
from sapwood.base.words import counted, listing, option
from sapwood.engines.loading import Loaded, load
from sapwood.engines.opening import Opened, open_population
from sapwood.engines.population import Population
from sapwood.prepare.clocks import on_one_clock, on_saved_clocks
from sapwood.prepare.deriving import with_line_fields, with_moments, without_cut_values
from sapwood.prepare.overlap import without_batch
from sapwood.prepare.request import as_spelled, source_of
from sapwood.read.files import as_path
from sapwood.read.frames import is_path
from sapwood.read.reader import Reader
from sapwood.read.spelling.decide import Conventions, Expected
from sapwood.rules.condition import fields_read
from sapwood.rules.rule_set import Origin, columns_needed
from sapwood.rules.tree import Field
from sapwood.rules.window import USUAL_ROWS, Window, span_text

NO_HISTORY = NoteTemplate(
    Severity.WARNING,
    "The rules look back {reach}, so the first rows are judged on too little. Give the rows "
    "before these with {--history}.",
)
SHORT_HISTORY = NoteTemplate(
    Severity.WARNING,
    "The rules look back {reach}, which is further than the history goes, so the first rows are "
    "judged on too little.",
)


@dataclass(frozen=True)
class Known:
    """What earlier data has taught about some columns."""

    needed: Sequence[Field]
    conventions: Conventions
    wanted: Sequence[Field] = ()  # read in the same way, if the data has them
    tested: Sequence[Field] | None = None  # those that are not only in windows; by default, all

    def reader(self, names: Sequence[str], options: Options, asked: Collection[str]) -> Reader:
        """The columns that are `asked` for are typed too, and the others stay as they are."""
        present = {
            spelled: column
            for name, column in columns_needed([*self.needed, *self.wanted]).items()
            if (spelled := as_spelled(name, names)) in names
        }
        require_columns(
            (name for field in self.needed for name in _columns_for(field, names)), names
        )
        typed = {as_spelled(name, names) for name in asked}
        typed |= {source_of(name, names) or "" for name in asked}
        flag = (options["flag"] or "").casefold()
        expected: dict[str, Expected] = {
            name: "lossless" for name in names if name not in typed and name.casefold() not in flag
        }
        if isinstance(label := options["labels"], str):
            expected[as_spelled(label, names)] = "category"
        reader = Reader.from_columns(present, options, self.conventions)
        return replace(reader, expected={**expected, **reader.expected})


def open_as_before(
    loaded: Loaded, options: Options, known: Known, asked: Sequence[str] = ()
) -> Opened:
    """`asked` names further columns or fields that the call needs, such as the label."""
    opened = open_population(
        loaded, options, lambda names: known.reader(names, options, asked), expected_only=True
    )
    notes, fields = list(opened.notes), [*known.needed, *known.wanted]
    rows = under_saved_names(opened.population, fields)
    lines = {source_of(name, rows.columns) for name in asked if name not in rows.columns}
    flag = options["flag"] or ""
    lines |= {name for name in rows.columns if f"{name}." in flag.replace('"', "")}
    rows = with_line_fields(rows, fields, [name for name in lines if name], options, notes)
    rows = without_cut_values(rows, known.needed, opened.open_lines, notes)
    return replace(opened, population=with_moments(rows, fields), notes=notes)


def under_saved_names(rows: Population, fields: Sequence[Field]) -> Population:
    """Rename the columns whose names differ only by case from those that the fields have."""
    spelled = {as_spelled(name, rows.columns): name for name in columns_needed(fields)}
    return rows.renamed({n: name for n, name in spelled.items() if n != name and n in rows.columns})


def with_history(
    rows: Population, windows: Sequence[Window], options: Options, known: Known, notes: list[Note]
) -> Population:
    """The rows with their windows, and then with their times on the clocks that were known."""
    rows = _with_windows(rows, windows, options, known, notes)
    tested = [*known.needed, *known.wanted] if known.tested is None else known.tested
    return on_saved_clocks(rows, tested, notes)


def _with_windows(
    rows: Population, windows: Sequence[Window], options: Options, known: Known, notes: list[Note]
) -> Population:
    """An empty history says that nothing came before."""
    if not windows:
        return rows
    # A filter on a time goes by the rules' own clock, as a plain condition does.
    filtered = [field for window in windows for field in fields_read(*window.where)]
    rows = on_saved_clocks(rows, filtered, notes)
    if (history := options["history"]) is None:
        notes.append(NO_HISTORY(reach=_reach(windows)))
        return rows.with_windows(windows)
    if isinstance(history, list | tuple) and not history:
        return rows.with_windows(windows)
    of_files = {key: options.get(key) for key in defaults(FileOptions)}
    options = resolve(of_files if is_path(history) else {})
    loaded = load(history, options)
    if loaded.is_empty:
        return rows.with_windows(windows)
    operands = [field for window in windows for field in window.operands]
    try:
        earlier = open_as_before(loaded, options, Known(operands, known.conventions)).population
    except InputError as error:
        raise InputError(f"In the history: {error}") from error
    earlier = on_saved_clocks(earlier, filtered, [])
    for clock in dict.fromkeys(window.time.name for window in windows):
        rows, earlier = on_one_clock(rows, earlier, clock)
        earlier = without_batch(earlier, rows, clock, notes)
    if short := [w for w in windows if w.span and not _reaches(earlier, rows, w.time.name, w.span)]:
        notes.append(SHORT_HISTORY(reach=_reach(short)))
    return rows.with_windows(windows, earlier)


def news_in(notes: Sequence[Note], known: Known, origin: Origin) -> list[Note]:
    """What the earlier data drew a note for is no news, and nor is another column's trouble."""
    used = columns_needed(known.needed).keys()
    # Earlier releases noted some topics of the whole file, which covers any column.
    unsaid = (note for note in notes if (note.template.topic, "") not in origin.noted)
    news = (
        note for note in unsaid if not (note.template.topic and topics_of([note]) <= origin.noted)
    )
    return [note for note in news if not note.columns or used & note.columns]


def refuse_own_history(data: Any, history: Any) -> None:
    is_same_file = is_path(data) and is_path(history) and as_path(data) == as_path(history)
    if is_same_file or (history is data and history is not None):
        raise InputError(
            f"{option('history')} takes the rows before these. The same rows would count twice."
        )


def _columns_for(field: Field, names: Sequence[str]) -> list[str]:
    """A derived column needs those that it is made of, unless the data comes with it."""
    parts, name = field.column.source.derived_from, as_spelled(field.name, names)
    return [as_spelled(part, names) for part in parts] if parts and name not in names else [name]


def _reaches(history: Population, rows: Population, clock: str, span: timedelta) -> bool:
    """To within a tenth: a day's file does not begin at midnight sharp."""
    then, now = (part.by_minute([], clock)[0].drop_nulls() for part in (history, rows))
    if not len(then) or not len(now):
        return True
    return bool(np.int64(now[0] - then[0] + 1) >= 0.9 * span / timedelta(minutes=1))


def _reach(windows: Sequence[Window]) -> str:
    """How much history these need."""
    spans, rows = [window.span for window in windows if window.span], dict[str, int]()
    for window in windows:
        if not window.span:
            each = f" for each {window.per.name}" if window.per else ""
            each += f" at each {window.season}" if window.season else ""
            needed = USUAL_ROWS if window.statistic.is_about_usual else 1
            rows[each] = max(rows.get(each, 1), needed)
    parts = [counted(count, "row") + each for each, count in rows.items()]
    return listing([span_text(max(spans)), *parts] if spans else parts)
