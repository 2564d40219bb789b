"""Data opened for existing rules: which rows they match, and how they hold up."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError, require_columns
from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.running import Run
from sapwood.base.table import Table
from sapwood.base.words import option
from sapwood.data.reader import Reader
from sapwood.data.rule_set import PlainRuleSet, saved_reader
from sapwood.data.spelling.decide import Expected
from sapwood.engines.duck import DuckEngine, batches
from sapwood.engines.opening import (
    Opened,
    belongs_outside,
    is_relation,
    must_stay_outside,
    open_outside,
)
from sapwood.engines.population import InEngine
from sapwood.expr.evaluate import first_rules
from sapwood.expr.measures import Tally
from sapwood.io.frames import is_spark, open_sheet, with_columns
from sapwood.io.sheet import Sheet
from sapwood.search.population import InMemory, Population, measure
from sapwood.tasks.marks import marked_in_engine, marks_for
from sapwood.tasks.study import labels_in_engine, read_labels


@dataclass
class NewRows:
    saved: PlainRuleSet
    options: Options
    notes: list[Note]
    sheet: Sheet
    reader: Reader
    table: Table  # only the columns that the rules and the labels need

    def population(self) -> tuple[Population, str]:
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

    def population(self) -> tuple[Population, str]:
        flag, words = "(1 = 0)", ""
        if self.options["labels"] is not None:
            flag, _, words = labels_in_engine(self.opened, self.options, self.saved.origin.labels)
        used = list(dict.fromkeys(name for rule in self.saved.rules for name in rule.columns))
        return InEngine(self.opened.engine, flag, used, self.opened.typing, 0), words

    def first_rules(self) -> Ints:
        numbers = pl.concat(batch.to_series(-2) for batch in self.marked(typed=True))
        return numbers.fill_null(0).to_numpy()

    def marked(self, *, typed: bool) -> Iterator[pl.DataFrame]:  # noqa: ARG002
        if not isinstance(self.opened.engine, DuckEngine):
            raise InputError("This call needs rows in memory, not in Spark. Use rules.apply.")
        yield from batches(marked_in_engine(self.saved.rules, self.opened.engine.relation))


NewData: TypeAlias = NewRows | NewRowsOutside


def open_new(
    saved: PlainRuleSet, data: Any, options: Options, *, in_memory: bool = False
) -> NewData:
    """Alternatives on columns that the data lacks are dropped."""
    label = [options["labels"]] if isinstance(options["labels"], str) else []
    known = saved_reader(saved, options)

    def reader_for(names: Sequence[str]) -> Reader:
        require_columns([*(name for rule in saved.rules for name in rule.columns), *label], names)
        others: dict[str, Expected] = dict.fromkeys(names, "lossless")
        others.update(dict.fromkeys(label, "category"))
        return replace(known, expected={**others, **known.expected})

    by_column = options["labels"] is None or bool(label)
    if must_stay_outside(data) and not by_column:
        raise InputError("For a folder or a Spark frame, labels must be a column of the data.")
    if must_stay_outside(data) or (by_column and not in_memory and belongs_outside(data)):
        opened = open_outside(data, options, reader_for)
        return NewRowsOutside(_usable(saved, opened.engine.names), options, opened.notes, opened)
    sheet = open_sheet(data, options)
    notes, reader = list(sheet.notes), reader_for(list(sheet.cells))
    used = sheet.select(name for name in sheet.cells if name in known.expected or name in label)
    table = reader.table(used, notes)[0]
    return NewRows(_usable(saved, sheet.cells), options, notes, sheet, reader, table)


def _usable(saved: PlainRuleSet, names: Iterable[str]) -> PlainRuleSet:
    present = set(names)
    rules = [
        replace(rule, alternatives=tuple(r for r in rule.alternatives if present >= {*r.columns}))
        for rule in saved.rules
    ]
    return replace(saved, rules=rules)


def without_alternatives(saved: PlainRuleSet) -> PlainRuleSet:
    return _usable(saved, ())


def predict(saved: PlainRuleSet, data: Any, options: Options) -> Ints:
    """For each row, the number of the first rule that it matches, or 0."""
    return open_new(without_alternatives(saved), data, options, in_memory=True).first_rules()


def apply_rules(saved: PlainRuleSet, data: Any, options: Options) -> Any:
    if is_spark(data) or is_relation(data):
        require_columns([name for rule in saved.rules for name in rule.columns], data.columns)
        return marked_in_engine(saved.rules, data)
    new = open_new(without_alternatives(saved), data, options, in_memory=True)
    if isinstance(new, NewRows) and new.sheet.native is not None:
        return with_columns(new.sheet, new.marks())
    return pl.concat(new.marked(typed=True))


def open_labelled(saved: PlainRuleSet, data: Any, options: Options) -> NewData:
    if options["labels"] is None:
        raise InputError(f"This needs {option('labels')}: a column's name, or one for each row.")
    return open_new(saved, data, options)


def measured(new: NewData) -> tuple[PlainRuleSet, Tally, str]:
    """The rules with stats, their tally, and which label was taken as anomalous."""
    population, flagged_by = new.population()
    rules, tally = measure(new.saved.rules, population)
    rules = [
        replace(rule, cautions=old.cautions)
        for rule, old in zip(rules, new.saved.rules, strict=True)
    ]
    return PlainRuleSet(rules, new.saved.origin, new.notes), tally, flagged_by
