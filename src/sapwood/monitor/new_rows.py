"""Data opened for existing rules, in memory or outside, with notes on what has changed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError, require_columns
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.options import Options
from sapwood.base.running import Run
from sapwood.base.table import Table
from sapwood.engines.duck import DuckEngine, batches
from sapwood.engines.in_sql import InEngine
from sapwood.engines.opening import (
    Opened,
    belongs_outside,
    must_stay_outside,
    open_outside,
)
from sapwood.engines.population import InMemory
from sapwood.monitor.changes import changes_in
from sapwood.monitor.list_rules import fitted_to_lists
from sapwood.monitor.marks import marked_in_engine, marks_for
from sapwood.prepare.study import labels_in_engine, read_labels
from sapwood.read.frames import open_sheet
from sapwood.read.reader import Reader
from sapwood.read.sheet import Sheet
from sapwood.read.spelling.decide import MARK_OF_OTHERS, ORDER_OF_OTHERS, Expected
from sapwood.read.spelling.survey import Survey
from sapwood.rules.evaluate import first_rules
from sapwood.rules.rule_set import PlainRuleSet, saved_reader

ABSENT_KEYS = NoteKind(Severity.WARNING, "No row has {columns}, so the rules take it as missing.")


@dataclass
class NewRows:
    saved: PlainRuleSet
    options: Options
    notes: list[Note]
    sheet: Sheet
    reader: Reader
    table: Table  # only the columns that the rules and the labels need

    def population(self) -> tuple[InMemory, str]:
        """The rows, and which label was taken as anomalous."""
        if self.options["labels"] is None:
            return InMemory.of(self.table, np.zeros(self.table.height, dtype=bool), Run()), ""
        flags, _, words = read_labels(self.table, self.options, self.saved.origin.labels)
        return InMemory.of(self.table, flags, Run()), words

    def first_rules(self) -> Ints:
        return first_rules(self.saved.rules, self.table)

    def marks(self) -> pl.DataFrame:
        return marks_for(self.saved.rules, self.table, list(self.sheet.cells))

    def marked(self, *, typed: bool) -> Iterator[pl.DataFrame]:
        """The rows with their marks. Unless `typed`, a text file's cells stay as written."""
        retyped = typed and self.sheet.all_text
        cells = self.reader.table(self.sheet, [])[0].cells if retyped else self.sheet.cells
        yield pl.DataFrame(cells).hstack(self.marks())


@dataclass
class NewRowsOutside:
    saved: PlainRuleSet
    options: Options
    notes: list[Note]
    opened: Opened

    def population(self) -> tuple[InEngine, str]:
        flag, words = "(1 = 0)", ""
        if self.options["labels"] is not None:
            flag, _, words = labels_in_engine(self.opened, self.options, self.saved.origin.labels)
        return self.rows(columns_of(self.saved), flag), words

    def rows(self, names: Sequence[str], flag: str = "(1 = 0)") -> InEngine:
        return InEngine(self.opened.engine, flag, names, self.opened.typing, 0)

    def first_rules(self) -> Ints:
        numbers = pl.concat(batch.to_series(-2) for batch in self.marked(typed=True))
        return numbers.fill_null(0).to_numpy()

    def marked(self, *, typed: bool) -> Iterator[pl.DataFrame]:  # noqa: ARG002
        if not isinstance(self.opened.engine, DuckEngine):
            raise InputError("This call needs rows in memory, not in Spark. Use rules.apply.")
        yield from batches(marked_in_engine(self.saved.rules, self.opened.engine.relation))


NewData: TypeAlias = NewRows | NewRowsOutside


def open_new(
    saved: PlainRuleSet,
    data: Any,
    options: Options,
    *,
    in_memory: bool = False,
    clock: str | None = None,
) -> NewData:
    """Alternatives on columns that the data lacks are dropped. A `clock` is typed if present."""
    label = [options["labels"]] if isinstance(options["labels"], str) else []
    by_column = options["labels"] is None or bool(label)
    if must_stay_outside(data) and not by_column:
        raise InputError("For a folder or a Spark frame, labels must be a column of the data.")
    stays = must_stay_outside(data) or (by_column and not in_memory and belongs_outside(data))
    sheet = None if stays else open_sheet(data, options)
    saved = fitted_to_lists(saved, sheet or data)
    known, needed = saved_reader(saved, options), columns_of(saved)

    def reader_for(names: Sequence[str]) -> Reader:
        require_columns([*needed, *label], names)
        others: dict[str, Expected] = {name: "lossless" for name in names if name != clock}
        others.update(dict.fromkeys(label, "category"))
        return replace(known, expected={**others, **known.expected})

    if sheet is None:
        opened = open_outside(data, options, reader_for)
        outside = NewRowsOutside(_usable(saved, opened.engine.names), options, opened.notes, opened)
        outside.notes += changes_in(outside.rows(needed).sample().table, saved)
        return outside
    absent = [n for n in needed if n not in sheet.cells and _is_optional(n, sheet, saved)]
    nothing = pl.Series("", [None] * sheet.height if absent else [])
    filled = replace(sheet, cells=sheet.cells | dict.fromkeys(absent, nothing))
    notes, reader = list(sheet.notes), reader_for(list(filled.cells))
    table = _read_columns(reader, filled, {*known.expected, *label}, notes)
    notes += [ABSENT_KEYS(*absent)] if absent else []
    notes += changes_in(table.select(name for name in needed if name not in absent), saved)
    return NewRows(_usable(saved, filled.cells), options, notes, sheet, reader, table)


def _is_optional(name: str, sheet: Sheet, saved: PlainRuleSet) -> bool:
    """Any key of a JSON file. In a list of dicts, one that the rules' own data lacked at times."""
    profile = saved.origin.profiles.get(name)
    gaps = profile.forms.get("missing") if profile else None
    return sheet.sparse or (isinstance(sheet.native, list) and bool(gaps and gaps.run))


def _read_columns(reader: Reader, sheet: Sheet, names: Collection[str], notes: list[Note]) -> Table:
    """Where their cells can be read two ways, the other columns count before the saved spelling."""
    wanted = sheet.select(name for name in sheet.cells if name in names)
    surveys = reader.surveys(wanted)
    if any(map(_is_ambiguous, surveys.values())):
        surveys |= reader.surveys(sheet.without(names))
    spellings, conventions = reader.spellings(surveys, sheet, found := list[Note]())
    as_before = (MARK_OF_OTHERS, ORDER_OF_OTHERS) if conventions == reader.remembered else ()
    notes += (n for n in found if set(n.columns) <= set(names) and n.kind not in as_before)
    return reader.convert(wanted, spellings)


def _is_ambiguous(found: Survey) -> bool:
    either_mark = bool(found.two_ways) and found.reads["."] == found.reads[","]
    return either_mark or found.reads["swappable"] > 0


def columns_of(saved: PlainRuleSet) -> list[str]:
    return list(dict.fromkeys(name for rule in saved.rules for name in rule.columns))


def _usable(saved: PlainRuleSet, names: Iterable[str]) -> PlainRuleSet:
    present = set(names)
    rules = [
        replace(rule, alternatives=tuple(r for r in rule.alternatives if present >= {*r.columns}))
        for rule in saved.rules
    ]
    return replace(saved, rules=rules)


def without_alternatives(saved: PlainRuleSet) -> PlainRuleSet:
    return _usable(saved, ())
