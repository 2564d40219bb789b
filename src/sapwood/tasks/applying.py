"""Existing rules on new data: which rows they match, and how they hold up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Bools
from sapwood.base.errors import InputError, require_columns
from sapwood.base.options import FileOptions, FlagOptions, Keywords, LabelKeywords
from sapwood.base.running import Run
from sapwood.base.words import option
from sapwood.engines.duck import DuckEngine, batches
from sapwood.engines.opening import (
    Opened,
    belongs_outside,
    is_relation,
    must_stay_outside,
    open_outside,
)
from sapwood.engines.population import InEngine
from sapwood.rules.dialects import DIALECTS
from sapwood.rules.matching import all_hold, columns_needed
from sapwood.rules.measures import Tally
from sapwood.rules.rule import Rule
from sapwood.rules.ruleset import RuleSet, found_rules, origin_of
from sapwood.rules.sql import first_rule_sql, rule_sql
from sapwood.search.population import InMemory, Population, Sample, measure
from sapwood.table.frames import is_spark, open_sheet, with_columns
from sapwood.table.reader import Reader
from sapwood.table.sheet import Sheet
from sapwood.table.table import Table
from sapwood.tasks.study import labels_in_engine, read_labels


@dataclass
class NewData:
    """Data opened for a rule set, in memory as `sheet` and `table`, or else in an engine."""

    rules: RuleSet
    flags: FlagOptions
    notes: list[str]
    sheet: Sheet | None = None
    table: Table | None = None
    opened: Opened | None = None

    @classmethod
    def open(
        cls,
        rules: RuleSet,
        data: Any,
        files: FileOptions,
        flags: FlagOptions,
        *,
        in_memory: bool = False,
    ) -> "NewData":
        needed = columns_needed(c for rule in _with_alternatives(rules) for c in rule.conditions)
        label = [flags.labels] if isinstance(flags.labels, str) else []

        def reader(names: Sequence[str]) -> Reader:
            require_columns([*(name for rule in rules for name in rule.columns), *label], names)
            known = Reader.from_columns(
                {n: c for n, c in needed.items() if n in names}, files, origin_of(rules).habits
            )
            expected = dict.fromkeys(set(names) - set(needed), "category") | dict(known.expected)
            return replace(known, expected=expected)  # type: ignore[arg-type]

        by_column = flags.labels is None or bool(label)
        if must_stay_outside(data) and not by_column:
            raise InputError("For a folder or a Spark frame, labels must be a column of the data.")
        if by_column and not in_memory and belongs_outside(data):
            opened = open_outside(data, files, reader)
            return cls(rules, flags, opened.notes, opened=opened)
        sheet = open_sheet(data, files)
        notes, used = (
            list(sheet.notes),
            [name for name in sheet.cells if name in needed or name in label],
        )
        return cls(
            rules,
            flags,
            notes,
            sheet,
            reader(list(sheet.cells)).table(sheet.select(used), notes)[0],
        )

    def measured(self) -> tuple[RuleSet, Tally, str]:
        """The rules with stats, their tally, and which label was taken as anomalous."""
        population, flagged_by = self.population()
        present = self.table.cells if self.table else self.opened.engine.names  # type: ignore[union-attr]
        usable = [
            replace(
                rule,
                alternatives=tuple(o for o in rule.alternatives if set(o.columns) <= set(present)),
            )
            for rule in self.rules
        ]
        rules, tally = measure(usable, population)
        return found_rules(rules, self.notes, origin_of(self.rules)), tally, flagged_by

    def marked(self) -> Iterator[pl.DataFrame]:
        """The rows as the file has them, in batches, with the marks added."""
        if self.sheet is not None:
            yield pl.DataFrame(self.sheet.cells).hstack(self.marks())
        elif self.opened is not None and isinstance(self.opened.engine, DuckEngine):
            yield from batches(_marked_in_engine(self.rules, self.opened.engine.relation))

    def marks(self) -> pl.DataFrame:
        assert self.sheet is not None
        assert self.table is not None
        matches = [all_hold(rule.conditions, self.table) for rule in self.rules]
        return _marks(matches, self.table.height, _mark_names(list(self.sheet.cells)))

    def population(self) -> tuple[Population, str]:
        earlier, unlabelled = origin_of(self.rules).labels, self.flags.labels is None
        if self.opened is not None:
            flag, _, words = (
                ("(1 = 0)", None, "")
                if unlabelled
                else labels_in_engine(self.opened, self.flags, earlier)
            )
            names = list(dict.fromkeys(name for rule in self.rules for name in rule.columns))
            return InEngine(self.opened.engine, flag, names, self.opened.typing, 0), words
        assert self.table is not None
        nobody = np.zeros(self.table.height, dtype=bool)
        flags, _, words = (
            (nobody, None, "") if unlabelled else read_labels(self.table, self.flags, earlier)
        )
        return InMemory.of(self.table, flags, Run()), words


def _with_alternatives(rules: RuleSet) -> list[Rule]:
    return [rule for main in rules for rule in (main, *main.alternatives)]


def label_options(labels: object, options: dict[str, Any]) -> tuple[FileOptions, FlagOptions]:
    if labels is None:
        raise InputError(
            f"This needs {option('labels')}: a column's name, or one label for each row."
        )
    keywords = Keywords.checked(options, LabelKeywords)
    keywords.given["labels"] = labels
    return keywords.take(FileOptions), keywords.take(FlagOptions)


def measure_rules(rules: RuleSet, data: Any, labels: object, options: dict[str, Any]) -> RuleSet:
    return NewData.open(rules, data, *label_options(labels, options)).measured()[0]


def sample_for(rule: Rule, data: Any, labels: object, options: dict[str, Any]) -> Sample:
    """Labelled rows with the rule's columns, to draw it on."""
    return (
        NewData.open(RuleSet([Rule(rule.conditions)]), data, *label_options(labels, options))
        .population()[0]
        .sample()
    )


def apply_rules(rules: RuleSet, data: Any, files: FileOptions) -> Any:
    if is_spark(data) or is_relation(data):
        require_columns([name for rule in rules for name in rule.columns], data.columns)
        return _marked_in_engine(rules, data)
    new = NewData.open(rules, data, files, FlagOptions(), in_memory=not must_stay_outside(data))
    if new.sheet is None or new.table is None:
        return pl.concat(new.marked())
    if new.sheet.native is not None:
        return with_columns(new.sheet, new.marks())
    return pl.DataFrame(new.sheet.cells | new.table.cells).hstack(new.marks())


def _mark_names(taken: Sequence[str]) -> tuple[str, str]:
    prefix, folded = "", {name.casefold() for name in taken}
    while folded & {f"{prefix}rule", f"{prefix}rules"}:
        prefix += "sapwood_"
    return f"{prefix}rule", f"{prefix}rules"


def _marks(matches: Sequence[Bools], height: int, names: tuple[str, str]) -> pl.DataFrame:
    numbers = [
        pl.when(pl.lit(pl.Series(rows))).then(number) for number, rows in enumerate(matches, 1)
    ]
    nothing = pl.repeat(None, height, dtype=pl.Int64)
    every = pl.concat_str([*numbers, nothing], separator=" ", ignore_nulls=True).replace("", None)
    return pl.select(
        pl.coalesce(*numbers, nothing).cast(pl.Int64).alias(names[0]), every.alias(names[1])
    )


def _marked_in_engine(rules: RuleSet, rows: Any) -> Any:
    dialect = "spark" if is_spark(rows) else "duckdb"
    first, every = map(DIALECTS[dialect].name, _mark_names(rows.columns))
    numbers = [
        f"CASE WHEN {rule_sql(rule.conditions, dialect)} THEN '{n}' END"
        for n, rule in enumerate(rules, 1)
    ]
    columns = [
        "*",
        f"{first_rule_sql([rule.conditions for rule in rules], dialect)} AS {first}",
        f"NULLIF(concat_ws(' ', {', '.join(numbers or ['NULL'])}), '') AS {every}",
    ]
    return rows.selectExpr(*columns) if is_spark(rows) else rows.project(", ".join(columns))
