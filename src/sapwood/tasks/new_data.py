"""Data opened for existing rules, which say how its columns are to be read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from sapwood.base.errors import InputError, require_columns
from sapwood.base.options import FileOptions, FlagOptions
from sapwood.base.running import Run
from sapwood.engines.duck import DuckEngine, batches
from sapwood.engines.opening import Opened, belongs_outside, must_stay_outside, open_outside
from sapwood.engines.population import InEngine
from sapwood.rules.matching import columns_needed
from sapwood.rules.ruleset import RuleSet, origin_of
from sapwood.search.population import InMemory, Population
from sapwood.table.frames import open_sheet
from sapwood.table.reader import Reader
from sapwood.table.sheet import Sheet
from sapwood.table.spelling.decide import Expected
from sapwood.table.table import Table
from sapwood.tasks.marks import marked_in_engine, marks_for
from sapwood.tasks.study import labels_in_engine, read_labels


@dataclass
class NewRows:
    rules: RuleSet
    flags: FlagOptions
    notes: list[str]
    sheet: Sheet
    reader: Reader
    table: Table  # only the columns that the rules and the labels need

    @property
    def names(self) -> list[str]:
        return list(self.sheet.cells)

    def population(self) -> tuple[Population, str]:
        """The rows, and which label was taken as anomalous."""
        if self.flags.labels is None:
            return InMemory.of(self.table, np.zeros(self.table.height, dtype=bool), Run()), ""
        flags, _, words = read_labels(self.table, self.flags, origin_of(self.rules).labels)
        return InMemory.of(self.table, flags, Run()), words

    def marks(self) -> pl.DataFrame:
        return marks_for(self.rules, self.table, self.names)

    def marked(self, *, typed: bool) -> Iterator[pl.DataFrame]:
        """The rows with their marks. Unless `typed`, a text file's cells stay as written."""
        retyped = typed and self.sheet.all_text
        cells = self.reader.table(self.sheet, [])[0].cells if retyped else self.sheet.cells
        yield pl.DataFrame(cells).hstack(self.marks())


@dataclass
class NewRowsOutside:
    rules: RuleSet
    flags: FlagOptions
    notes: list[str]
    opened: Opened

    @property
    def names(self) -> list[str]:
        return self.opened.engine.names

    def population(self) -> tuple[Population, str]:
        flag, words = "(1 = 0)", ""
        if self.flags.labels is not None:
            flag, _, words = labels_in_engine(self.opened, self.flags, origin_of(self.rules).labels)
        used = list(dict.fromkeys(name for rule in self.rules for name in rule.columns))
        return InEngine(self.opened.engine, flag, used, self.opened.typing, 0), words

    def marked(self, *, typed: bool) -> Iterator[pl.DataFrame]:  # noqa: ARG002
        assert isinstance(self.opened.engine, DuckEngine)
        yield from batches(marked_in_engine(self.rules, self.opened.engine.relation))


NewData: TypeAlias = NewRows | NewRowsOutside


def open_new(
    rules: RuleSet, data: Any, files: FileOptions, flags: FlagOptions, *, in_memory: bool = False
) -> NewData:
    shown = [rule for main in rules for rule in (main, *main.alternatives)]
    needed = columns_needed(condition for rule in shown for condition in rule.conditions)
    label = [flags.labels] if isinstance(flags.labels, str) else []

    def reader_for(names: Sequence[str]) -> Reader:
        require_columns([*(name for rule in rules for name in rule.columns), *label], names)
        known = Reader.from_columns(needed, files, origin_of(rules).habits)
        others: dict[str, Expected] = dict.fromkeys(names, "lossless")
        others.update(dict.fromkeys(label, "category"))
        return replace(known, expected={**others, **known.expected})

    by_column = flags.labels is None or bool(label)
    if must_stay_outside(data) and not by_column:
        raise InputError("For a folder or a Spark frame, labels must be a column of the data.")
    if must_stay_outside(data) or (by_column and not in_memory and belongs_outside(data)):
        opened = open_outside(data, files, reader_for)
        return NewRowsOutside(rules, flags, opened.notes, opened)
    sheet = open_sheet(data, files)
    notes, reader = list(sheet.notes), reader_for(list(sheet.cells))
    used = sheet.select(name for name in sheet.cells if name in needed or name in label)
    return NewRows(rules, flags, notes, sheet, reader, reader.table(used, notes)[0])
