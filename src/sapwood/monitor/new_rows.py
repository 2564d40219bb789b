"""Data opened for existing rules, with notes on what has changed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import require_columns
from sapwood.base.notes import Note, NoteTemplate, Severity, topics_of
from sapwood.base.options import Options, missing_codes
from sapwood.base.words import option
from sapwood.detect.indexes import with_labels_in_order
from sapwood.engines.loading import Loaded, load, load_whole
from sapwood.engines.marks import marks_for
from sapwood.engines.population import Population
from sapwood.monitor.changes import blinded_columns, changes_in
from sapwood.prepare.as_before import Known, open_as_before, refuse_own_history, with_history
from sapwood.prepare.clocks import tested_fields
from sapwood.prepare.flagging import Flagged, flagged_by_labels
from sapwood.prepare.request import as_spelled, spelled_options
from sapwood.prepare.settling import settled
from sapwood.read.sheet import Sheet
from sapwood.rules.condition import fields_read
from sapwood.rules.evaluate import first_rules
from sapwood.rules.rule import PlainRule, are_typed, conditions_in, windows_in
from sapwood.rules.rule_set import PlainRuleSet, columns_needed
from sapwood.rules.tree import Field

_UNPARSED = "mostly unfit lines"  # the topic of that note, as rules files save it

ABSENT_KEYS = NoteTemplate(
    Severity.WARNING, "No row has {columns}, so the rules take it as missing."
)
ALREADY_SETTLED = NoteTemplate(
    Severity.WARNING,
    "{option} is for typed rules. These know how their columns are read, so it has no effect.",
)


@dataclass(frozen=True)
class NewRows:
    saved: PlainRuleSet
    options: Options
    notes: list[Note]
    loaded: Loaded
    known: Known
    population: Population  # with at least the columns that the rules and the options need
    names: list[str]  # of its columns, those that are not derived
    blinded: set[str]  # the columns that have been lost, emptied or written in another way

    def _is_blind(self, rule: PlainRule) -> bool:
        """Whether the rule can no longer see what it was written for."""
        return not self.blinded.isdisjoint(columns_needed(fields_read(*rule.conditions)))

    @property
    def blind(self) -> list[int]:
        """The positions of the rules whose columns have been lost or changed."""
        return [at for at, rule in enumerate(self.saved.rules) if self._is_blind(rule)]

    @property
    def all_names(self) -> list[str]:
        """The data's own columns, with those that the rules do not need."""
        return self.loaded.own_names(self.names)

    def require_columns(self, names: Iterable[str]) -> None:
        require_columns(names, dict.fromkeys([*self.population.columns, *self.all_names]))

    def flagged(self) -> Flagged:
        return flagged_by_labels(self.population, self.options, self.saved.origin.labels)

    def first_rules(self) -> Ints:
        tables = (table for _, table in self.population.batches())
        numbers = [first_rules(self.saved.rules, table) for table in tables]
        return np.concatenate([np.zeros(0, dtype=np.int64), *numbers])

    def marked(self, *, typed: bool) -> Iterator[pl.DataFrame]:
        """The rows with their marks. Unless `typed`, a text file's cells stay as written."""
        for stored, table in self.population.batches():
            rows = self.loaded.own_rows(stored[self.names])
            if typed and self.loaded.sheet.all_text:
                rows = self._typed(self.loaded.sheet)
            yield rows.hstack(marks_for(self.saved.rules, table, rows.columns))

    def _typed(self, sheet: Sheet) -> pl.DataFrame:
        reader = replace(self.known, needed=(), wanted=self.known.needed).reader
        return pl.DataFrame(reader(list(sheet.cells), self.options, ()).table(sheet, [])[0].cells)


def load_new(data: Any, options: Options) -> Loaded:
    refuse_own_history(data, options["history"])
    if isinstance(options["labels"], str | None):
        return load(data, options)
    refusal = "For a folder or a Spark frame, labels must be a column of the data."
    return load_whole(data, options, refusal)


def open_new(
    saved: PlainRuleSet, data: Any, options: Options, *, asked: Sequence[str] = ()
) -> NewRows:
    """Alternatives on columns that the data lacks are dropped. `asked` are typed if present."""
    loaded, ordering = load_new(data, options), list[Note]()
    options = with_labels_in_order(loaded.sheet.native, options, ordering)
    if loaded.sheet.weights and not options["weight"]:
        options = options | {"weight": loaded.sheet.weights}
    if not are_typed(saved.rules):
        ordering += [ALREADY_SETTLED(option=option(name)) for name in _settling(options)]
    saved = settled(saved, loaded, options, ordering)
    options = after_settling(options)
    needed = _fields(without_alternatives(saved).rules)
    known = Known(
        needed, saved.origin.conventions, _fields(saved.rules), tested_fields(saved.rules)
    )
    if (rates := saved.origin.alerts) and rates.entity.name in asked:
        known = replace(known, wanted=[*known.wanted, rates.entity])
    filled, absent = _with_absent_keys(loaded.sheet, needed, saved)
    named = [name for name in (options["labels"], options["weight"]) if isinstance(name, str)]
    opened = open_as_before(replace(loaded, sheet=filled), options, known, [*named, *asked])
    rows, notes = opened.population, opened.notes
    options = spelled_options(options, rows.columns)
    present = dict.fromkeys([*rows.columns, *loaded.sheet.cells])
    require_columns((as_spelled(name, present) for name in named), present)
    saved = _usable(saved, rows.columns)
    names = [name for name, column in rows.columns.items() if not column.source.derived_from]
    rows = with_history(rows, windows_in(saved.rules), options, known, notes)
    if absent:
        notes.append(ABSENT_KEYS(*absent))
    checked = dict.fromkeys(field.name for field in needed)
    changes = changes_in(rows.only(checked).glance(), saved) if checked else []
    unparsed = {name for topic, name in topics_of(notes) - saved.origin.noted if topic == _UNPARSED}
    notes += [note for note in changes if note.columns[0] not in absent]
    blinded = blinded_columns(changes) | unparsed
    return NewRows(saved, options, [*ordering, *notes], loaded, known, rows, names, blinded)


def after_settling(options: Options) -> Options:
    """The rules now carry what these options said."""
    return options | {"missing": {}, "numeric": (), "fields": None}


def _settling(options: Options) -> list[str]:
    given = {
        "missing": any(missing_codes(options).values()),
        "numeric": options["numeric"],
        "fields": options["fields"],
    }
    return [name for name in given if given[name]]


def _fields(rules: Sequence[PlainRule]) -> list[Field]:
    return fields_read(*conditions_in(rules))


def _with_absent_keys(
    sheet: Sheet, needed: Sequence[Field], saved: PlainRuleSet
) -> tuple[Sheet, list[str]]:
    """A key of JSON that no row has is a column of missing values."""
    plain = dict.fromkeys(field.name for field in needed if not field.column.source.derived_from)
    lacking = (name for name in plain if as_spelled(name, sheet.cells) not in sheet.cells)
    absent = [name for name in lacking if _is_optional(name, sheet, saved)]
    nothing = pl.repeat(None, sheet.height, eager=True).alias("")
    return replace(sheet, cells=sheet.cells | dict.fromkeys(absent, nothing)), absent


def _is_optional(name: str, sheet: Sheet, saved: PlainRuleSet) -> bool:
    """Any key of a JSON file. In a list of dicts, one that the rules' own data lacked at times."""
    profile = saved.origin.profiles.get(name)
    gaps = profile.forms.get("missing") if profile else None
    return sheet.sparse or (isinstance(sheet.native, list) and bool(gaps and gaps.run))


def columns_of(saved: PlainRuleSet) -> list[str]:
    return list(dict.fromkeys(name for rule in saved.rules for name in rule.columns))


def _usable(saved: PlainRuleSet, names: Collection[str]) -> PlainRuleSet:
    present = set(names)
    rules = [
        replace(rule, alternatives=tuple(r for r in rule.alternatives if present >= {*r.columns}))
        for rule in saved.rules
    ]
    return replace(saved, rules=rules)


def without_alternatives(saved: PlainRuleSet) -> PlainRuleSet:
    return _usable(saved, ())
