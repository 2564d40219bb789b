"""Rules for the anomalies that saved rules miss, searched among the rows that they do not match."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.notes import NoteKind, Severity
from sapwood.base.options import as_names, resolve
from sapwood.engines.duck import DuckEngine
from sapwood.engines.spark import SparkEngine
from sapwood.export.sql import any_sql
from sapwood.monitor.new_rows import NewData, NewRows, NewRowsOutside
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.read.spelling.decide import Expected
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.summarizing import summarize_study

_FEWEST_ANOMALIES = 5

NOT_SEARCHED = NoteKind(Severity.INFO, "The uncovered anomalies could not be searched. {cause}")


def rules_for_uncovered(new: NewData, uncovered: int) -> PlainRuleSet:
    """A column that no saved rule reads must not stop the monitor, so an error becomes a note."""
    if uncovered < _FEWEST_ANOMALIES:
        return PlainRuleSet(())
    origin = new.saved.origin
    try:
        rows, options = _in_memory(new) if isinstance(new, NewRows) else _outside(new)
        request = Request(resolve(options), PlainRuleSet((), origin))
        found, _ = summarize_study(prepare(rows, request))
    except InputError as error:
        return PlainRuleSet((), notes=[NOT_SEARCHED(cause=str(error))])
    origin = replace(found.origin, conventions=origin.conventions, labels=origin.labels)
    return replace(found, origin=origin)


def _in_memory(new: NewRows) -> tuple[Any, dict[str, Any]]:
    """The rows are typed as a whole, before the matched ones are taken out."""
    ignored, left = _ignored(new, new.sheet.cells), new.first_rules() == 0
    expected: dict[str, Expected] = dict.fromkeys(ignored, "category")
    expected |= {name: kind for name, kind in new.reader.expected.items() if kind != "lossless"}
    table = replace(new.reader, expected=expected).table(new.sheet, [])[0].take(left)
    label = new.options["labels"]
    return table.cells, {
        "labels": new.population()[0].flags[left],
        "anomaly": True,
        "ignore": [*ignored, *[label] * isinstance(label, str)],
        "missing": {name: column.missing for name, column in table.columns.items()},
    }


def _outside(new: NewRowsOutside) -> tuple[Any, dict[str, Any]]:
    engine, options = new.opened.engine, new.options
    assert isinstance(engine, DuckEngine | SparkEngine)
    rows = engine.relation if isinstance(engine, DuckEngine) else engine.frame
    matched = any_sql([rule.conditions for rule in new.saved.rules], engine.dialect)
    return rows.filter(f"NOT {matched}"), {
        "labels": options["labels"],
        "anomaly": options["anomaly"],
        "normal": options["normal"],
        "ignore": _ignored(new, engine.names),
    }


def _ignored(new: NewData, names: Iterable[str]) -> list[str]:
    remembered = (name for name in names if name in new.saved.origin.ignored)
    return [*remembered, *as_names(new.options["ignore"])]
