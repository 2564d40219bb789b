"""Existing rules on new data: which rows they match, and how they hold up."""

from dataclasses import replace
from typing import Any

import polars as pl

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError, require_columns, warn_caller
from sapwood.base.notes import Note, worded
from sapwood.base.options import DEFAULTS, Options
from sapwood.base.words import option
from sapwood.engines.marks import marks_sql
from sapwood.engines.population import Population, measure
from sapwood.export.dialects import DIALECTS
from sapwood.monitor.alerts import recounted, saved_columns
from sapwood.monitor.new_rows import NewRows, after_settling, open_new, without_alternatives
from sapwood.prepare.as_before import news_in
from sapwood.prepare.flagging import has_labels
from sapwood.prepare.settling import settled
from sapwood.read.duck import is_relation
from sapwood.read.frames import is_spark, with_columns
from sapwood.read.sheet import Sheet, flat_sheet
from sapwood.rules.measures import Tally
from sapwood.rules.rule import PlainRule, are_typed, conditions_in, windows_in, with_export_facts
from sapwood.rules.rule_set import Origin, PlainRuleSet
from sapwood.summary.export_facts import export_facts
from sapwood.summary.profiling import rows_to_draw, with_profile

_HEAD_ROWS = 10_000


def predict(saved: PlainRuleSet, data: Any, options: Options) -> Ints:
    """For each row, the number of the first rule that it matches, or 0."""
    return _open_and_warn(saved, data, options).first_rules()


def apply_rules(saved: PlainRuleSet, data: Any, options: Options) -> Any:
    is_lazy = is_spark(data) or is_relation(data)
    if is_lazy and are_typed(saved.rules):
        saved = settled(saved, data, options, notes := list[Note]())
        options = after_settling(options)
        warn_caller(worded(notes))
    if is_lazy and not _are_derived(saved):
        head = _open_and_warn(saved, _head(saved, data), DEFAULTS)
        dialect = "spark" if is_spark(data) else "duckdb"
        columns = ["*", *marks_sql(head.saved.rules, dialect, data.columns, as_loaded=True)]
        return data.selectExpr(*columns) if is_spark(data) else data.project(", ".join(columns))
    new = _open_and_warn(saved, data, options, in_memory=not is_lazy)
    if is_lazy:
        return new.population.marked(new.saved.rules, new.names)
    marked = pl.concat(new.marked(typed=True))
    if isinstance(new.loaded, Sheet) and new.loaded.native is not None:
        return with_columns(new.loaded, marked[:, -2:])
    return marked


def _are_derived(saved: PlainRuleSet) -> bool:
    """Whether they need more than one SQL expression on the caller's own rows."""
    rules = without_alternatives(saved).rules
    sources = (source for condition in conditions_in(rules) for source in condition.sources)
    return bool(windows_in(rules)) or any(source.derived_from for source in sources)


def _open_and_warn(
    saved: PlainRuleSet, data: Any, options: Options, *, in_memory: bool = True
) -> NewRows:
    new = open_new(without_alternatives(saved), data, options, in_memory=in_memory)
    warn_caller(worded(news_in(new.notes, new.known, saved.origin)))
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


def open_labelled(saved: PlainRuleSet, data: Any, options: Options) -> NewRows:
    if not has_labels(options):
        raise InputError(
            f"This needs {option('labels')}: a column's name, or one for each row; "
            f"or a condition in {option('flag')}."
        )
    return open_new(saved, data, options, asked=saved_columns(saved))


def measured(new: NewRows) -> tuple[PlainRuleSet, Tally, str]:
    """The rules with stats, their tally, and which label was taken as anomalous."""
    flagged = new.flagged()
    rows, origin = flagged.population, new.saved.origin
    rules, tally = measure([_with_facts(rule, rows, origin) for rule in new.saved.rules], rows)
    found = PlainRuleSet(rules, origin, [*new.notes, *flagged.notes], None, tally.together(), tally)
    if {field.name for field in new.known.needed} - origin.profiles.keys():
        origin = origin.plus(with_profile(found, rows).origin).with_names_taken(new.all_names)
    origin = replace(origin, labels=origin.labels or flagged.labels, rows=rows_to_draw(rules, rows))
    found = replace(found, origin=origin)
    return recounted(found, flagged.population), tally, flagged.by


def _with_facts(rule: PlainRule, rows: Population, origin: Origin) -> PlainRule:
    """A rule that is measured for the first time learns what the exports must know of it."""
    if rule.stats:
        return rule
    return with_export_facts(rule, export_facts(rule, rows, None, allow=origin.is_allow_list))


def only_settled(saved: PlainRuleSet, data: Any, options: Options) -> PlainRuleSet:
    """Settle typed rules, and count nothing, as there are no labels."""
    found = measured(open_new(saved, data, options | {"history": []}))[0]
    rules = [replace(rule, stats=None) for rule in found.rules]
    return replace(found, rules=rules, together=None, tally=None)
