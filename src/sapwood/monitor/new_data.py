"""Existing rules on new data: which rows they match, and how they hold up."""

from dataclasses import replace
from typing import Any

import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError, require_columns, warn_caller
from sapwood.base.notes import worded
from sapwood.base.options import DEFAULTS, Options
from sapwood.base.words import option
from sapwood.engines.population import measure
from sapwood.export.dialects import DIALECTS
from sapwood.monitor.marks import marked_in_engine
from sapwood.monitor.new_rows import NewData, NewRows, columns_of, open_new, without_alternatives
from sapwood.read.duck import is_relation
from sapwood.read.frames import is_spark, with_columns
from sapwood.read.sheet import flat_sheet
from sapwood.rules.measures import Tally
from sapwood.rules.profile import note_digest
from sapwood.rules.rule import conditions_in
from sapwood.rules.rule_set import PlainRuleSet

_HEAD_ROWS = 10_000


def predict(saved: PlainRuleSet, data: Any, options: Options) -> Ints:
    """For each row, the number of the first rule that it matches, or 0."""
    return _open_and_warn(saved, data, options).first_rules()


def apply_rules(saved: PlainRuleSet, data: Any, options: Options) -> Any:
    if is_spark(data) or is_relation(data):
        head = _open_and_warn(saved, _head(saved, data), DEFAULTS)
        return marked_in_engine(head.saved.rules, data, as_loaded=True)
    new = _open_and_warn(saved, data, options)
    if isinstance(new, NewRows) and new.sheet.native is not None:
        return with_columns(new.sheet, new.marks())
    return pl.concat(new.marked(typed=True))


def _open_and_warn(saved: PlainRuleSet, data: Any, options: Options) -> NewData:
    """What the rules' own data drew a note for is no news, and nor is another column's trouble."""
    new, used = (
        open_new(without_alternatives(saved), data, options, in_memory=True),
        columns_of(saved),
    )
    news = (note for note in new.notes if note_digest(note) not in saved.origin.noted)
    warn_caller(worded(n for n in news if not n.columns or set(n.columns).intersection(used)))
    return new


def _head(saved: PlainRuleSet, rows: Any) -> dict[str, pl.Series]:
    """The result is lazy, so only the first rows are looked at."""
    names = dict.fromkeys(
        source.path[0] if source.path and source.path[0] in rows.columns else name
        for condition in conditions_in(without_alternatives(saved).rules)
        for name, source in zip(condition.columns, condition.sources, strict=True)
    )
    require_columns(names, rows.columns)
    quote = DIALECTS["spark" if is_spark(rows) else "duckdb"].name
    head, columns = rows.limit(_HEAD_ROWS), list(map(quote, names)) or ["1"]
    few = head.selectExpr(*columns).toArrow() if is_spark(rows) else head.project(",".join(columns))
    return flat_sheet(pl.DataFrame(few)).cells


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
